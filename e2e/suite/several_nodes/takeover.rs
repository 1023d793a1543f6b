//! The leader's node stops, and the replica on the other node takes over.

use serde_json::json;

use super::power::PowerCut;
use crate::world::{HELD, World, chart, eventually, kubectl, name, shell, text};

#[test]
#[ignore = "needs two workers: make kind"]
fn the_replica_on_the_other_node_finishes_the_job_with_the_same_counts() {
    let world = World::alone_with_chart().under_chart();
    // An earlier power cut leaves both replicas on one node. New ones are placed as on a new installation.
    kubectl(&["--namespace", chart::NAMESPACE, "scale", "deployment/ejob", "--replicas=0"], "").unwrap();
    eventually("the replicas are gone", || chart::pods(&world.api).is_empty());
    kubectl(&["--namespace", chart::NAMESPACE, "scale", "deployment/ejob", "--replicas=2"], "").unwrap();
    chart::await_rollout();

    let leader = chart::leader(&world.api);
    let (leading, standing_by): (Vec<_>, Vec<_>) =
        chart::pods(&world.api).into_iter().partition(|pod| name(pod) == leader);
    let [doomed, spared] = [&leading[0], &standing_by[0]].map(|pod| text(&pod["spec"]["nodeName"]));
    assert_ne!(doomed, spared, "the chart puts its replicas on different nodes");

    for number in 0..5 {
        world.create_pod(&format!("web-{number}"), json!({"spec": {"nodeName": spared}}));
    }
    world.running_pods(5);
    let job = world.run(json!({"replicas": 4, "parallelism": 2}), shell(HELD));
    job.reaches(json!({"running": 2}));
    world.release(&world.entered_pods()[0]);
    job.reaches(json!({"succeeded": 1, "running": 2}));

    let _cut = PowerCut::at(&world, doomed);
    // Two commands now end with no leader to see it.
    world.release_all();
    job.ends(json!({"phase": "Succeeded", "match": 4, "succeeded": 4, "failed": 0}));
    assert_eq!(chart::leader(&world.api), name(&standing_by[0]));
    assert_eq!((world.entered_pods().len(), job.seen().most_in_flight), (4, 2));
}
