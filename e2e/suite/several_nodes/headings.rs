//! An answer that goes with the node is said to.

use serde_json::json;

use super::pods_on_each_worker;
use crate::world::{World, plugin::spawn};

#[test]
#[ignore = "needs two workers: make kind"]
fn a_heading_names_the_node_only_if_the_answer_goes_with_it() {
    let world = World::new();
    let node = json!({"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}});
    // With fewer pods, such a split could be chance.
    let [first, second] = pods_on_each_worker(&world, 5, json!({"containers": [{"env": [node]}]}));
    let exec = |script| spawn(world.plugin_command("exec -l app=web --sh", None).arg(script)).end().succeeds();

    let by_node = r"tr '\0' '\n' </proc/1/environ | grep ^NODE=";
    for out in [exec(by_node), world.ask("-l app=web --parallelism 10", by_node).succeeds()] {
        for (worker, pod) in [(&first, "a-0"), (&second, "b-0")] {
            assert!(out.contains(&format!("5 pods said (all on {worker}): {pod}")), "{out}");
        }
    }

    let across_nodes = exec("case $(hostname) in a-[012] | b-[01]) echo one ;; *) echo other ;; esac");
    assert_eq!(across_nodes.matches("5 pods said: ").count(), 2, "{across_nodes}");
}
