//! Starting, stopping and killing the operator.

use serde_json::json;

use crate::world::{HELD, World, eventually, items, operator::Operator, shell};

#[test]
fn a_killed_operator_carries_on_where_it_was() {
    let mut world = World::with_process();
    world.deployment(4);
    let job = world.run(json!({"replicas": 3}), shell(&format!("{HELD}; hostname >/dev/termination-log")));
    job.reaches(json!({"running": 1}));
    world.release(&world.entered_pods()[0]);
    job.reaches(json!({"succeeded": 1, "running": 1}));
    world.operator.kill();
    world.release_all();
    eventually("the command in flight has ended", || {
        let pods = world.pods();
        let mut statuses = pods.iter().flat_map(|pod| items(&pod["status"]["ephemeralContainerStatuses"]));
        statuses.clone().count() >= 2 && statuses.all(|it| !it["state"]["terminated"].is_null())
    });
    world.operator.start();
    job.ends(json!({"phase": "Succeeded", "succeeded": 3}));
    assert_eq!((job.seen().injected.len(), job.seen().most_in_flight), (3, 1));
    for result in job.results() {
        assert_eq!(result["containers"][0]["terminationMessage"], format!("{}\n", result["pod"].as_str().unwrap()));
    }
}

#[test]
fn a_pod_that_vanishes_while_the_operator_is_away_is_lost() {
    let mut world = World::with_process();
    world.running_pod("web-0", json!({}));
    let job = world.run(json!({"replicas": 1}), shell("sleep 600"));
    job.reaches(json!({"running": 1}));
    world.operator.kill();
    world.kubectl(&["delete", "pod", "web-0"], "").unwrap();
    world.running_pod("web-0", json!({}));
    world.operator.start();
    job.ends(json!({"reason": "PodsFailed", "match": 1, "failed": 1}));
    assert_eq!(job.outcome("web-0"), "Failed/Lost");
    assert!(world.entered_pods().is_empty(), "the successor of the same name is not entered");
}

#[test]
fn sigterm_gives_back_unused_claims_so_that_their_pods_are_not_lost() {
    let mut world = World::with_process();
    world.running_pod("web-0", json!({}));
    world.running_pod("web-1", json!({}));
    let job = world.run(json!({}), shell(HELD));
    job.reaches(json!({"running": 1}));
    assert!(world.operator.terminate().success());
    world.kubectl(&["delete", "pod", "web-1"], "").unwrap();
    world.release("web-0");
    world.operator.start();
    job.ends(json!({"phase": "Succeeded", "match": 1, "succeeded": 1}));
}

#[test]
fn a_namespace_that_has_gone_with_its_role_does_not_keep_the_operator_from_the_others() {
    let mut world = World::without_operator();
    world.operator.flags.push("--namespace=deleted".into());
    world.operator.may_warn("is forbidden");
    world.operator.start();
    world.running_pod("web", json!({}));
    world.run(json!({}), json!({})).ends(json!({"succeeded": 1}));
    assert!(world.operator.log().contains("cannot list ephemeraljobs.ejob.dev"));
}

#[test]
fn the_charts_flow_schema_takes_the_lease_out_of_the_shared_queue() {
    let world = World::new();
    let series = r#"dispatched_requests_total{flow_schema="ejob-system.ejob",priority_level="leader-election"}"#;
    eventually("the API server counts renewals there", || world.api.text("/metrics").unwrap().contains(series));
}

#[test]
fn a_frozen_leader_is_replaced_and_writes_nothing_when_it_wakes() {
    let mut world = World::without_operator();
    let election = ["--leader-elect", "--lease-name=operator", "--lease-namespace", &world.namespace].map(String::from);
    let mut standby = Operator::new(&world.api, &world.namespace);
    standby.flags.extend(election.clone());
    world.operator.flags.extend(election);
    world.operator.may_warn("lost the lease");
    // If it is frozen in the middle of a renewal.
    world.operator.may_warn("cannot read or write the lease");
    world.operator.start();
    standby.start_until("standing by");
    world.deployment(3);
    let job = world.run(json!({}), shell(HELD));
    job.reaches(json!({"running": 1}));
    world.operator.signal("STOP");
    eventually("the standby leads", || standby.log().contains("leading"));
    let before = world.operator.log().len();
    world.operator.signal("CONT");
    eventually("the first stands by", || world.operator.log()[before..].contains("standing by"));
    world.release_all();
    job.ends(json!({"phase": "Succeeded", "succeeded": 3}));
    let since = world.operator.log().split_off(before);
    assert!(since.contains("lost the lease") && !since.contains("job="), "{since}");
    assert_eq!((job.seen().injected.len(), job.seen().most_in_flight), (3, 1));

    assert!(standby.terminate().success());
    eventually("the first leads again", || world.operator.log().matches("leading").count() == 2);
    world.operator.kill();
    assert_eq!(standby.stop_and_check(), [""; 0]);
}
