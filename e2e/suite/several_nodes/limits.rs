//! `maxPerNode` counts each node by itself.

use serde_json::json;

use super::{has_begun, marked_and_held, pods_on_each_worker};
use crate::world::{World, consistently, eventually, plugin::spawn, shell};

/// For `marked_and_held` in three pods on each worker, with a limit of two. It releases them all in the end.
fn each_node_has_two_slots_of_its_own(world: &World) {
    let begun_on = |worker: &str| {
        let pods = (0..3).map(|number| format!("{worker}-{number}"));
        Vec::from_iter(pods.filter(|pod| has_begun(world, pod)))
    };
    let have_begun = |expected: [usize; 2]| {
        let begun = ["a", "b"].map(begun_on);
        if begun.each_ref().map(Vec::len) == expected { Ok(()) } else { Err(format!("these have: {begun:?}")) }
    };
    eventually("two have begun on each worker", || have_begun([2, 2]));
    consistently(3, "no third begins", || have_begun([2, 2]));

    world.release(&begun_on("b")[0]);
    eventually("the slot goes to the third pod of the same worker", || have_begun([2, 3]));
    consistently(3, "the other worker stays full", || have_begun([2, 3]));
    world.release_all();
}

#[test]
#[ignore = "needs two workers: make kind"]
fn a_job_passes_over_a_full_node_and_fills_the_other() {
    let world = World::new();
    let workers = pods_on_each_worker(&world, 3, json!({}));
    let job = world.run(json!({"parallelism": 6, "maxPerNode": 2}), shell(&marked_and_held()));
    each_node_has_two_slots_of_its_own(&world);
    job.ends(json!({"phase": "Succeeded", "succeeded": 6}));
    assert_eq!(job.seen().most_in_flight, 4);
    assert_eq!(["a-2", "b-2"].map(|pod| job.result(pod)["node"].take()), workers);
}

#[test]
#[ignore = "needs two workers: make kind"]
fn exec_passes_over_a_full_node_and_fills_the_other() {
    let world = World::without_ejob();
    pods_on_each_worker(&world, 3, json!({}));
    let mut command = world.plugin_command("exec -l app=web --parallelism 6 --max-per-node 2 --sh", None);
    let running = spawn(command.arg(marked_and_held()));
    each_node_has_two_slots_of_its_own(&world);
    let out = running.end().succeeds();
    assert!(out.contains("6 pods succeeded, 0 failed, 0 skipped"), "{out}");
}
