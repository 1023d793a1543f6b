//! The fields that limit the harm a job can do.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::rig::*;
use crate::api::pod::Pod;

fn on_two_nodes(count: usize) -> impl Iterator<Item = Pod> {
    pods(count)
        .into_iter()
        .enumerate()
        .map(move |(index, pod)| Pod { node: if index < count / 2 { "x" } else { "y" }.into(), ..pod })
}

#[test]
fn one_failure_past_the_budget_stops_the_job() {
    for (budget, entered) in [(json!(0), 1), (json!(4), 5), (json!("0%"), 1), (json!("29%"), 3)] {
        let mut rig = Rig::new(json!({"maxFailures": budget}), pods(10));
        rig.finish_all(|_| waiting("RunContainerError"));
        assert_eq!((rig.state().as_str(), rig.patched.len()), ("Failed/TooManyFailures.", entered), "{budget}");
    }
}

#[test]
fn failures_within_the_budget_still_fail_the_job_at_its_end() {
    let mut rig = Rig::new(json!({"maxFailures": "100%"}), pods(5));
    rig.finish_all(|_| waiting("RunContainerError"));
    assert_eq!((rig.state().as_str(), rig.job.status.failed), ("Failed/PodsFailed.", 5));
}

#[test]
fn a_pod_that_is_being_stopped_has_spent_the_budget_already() {
    let mut rig = Rig::new(json!({"maxFailures": 0, "parallelism": 2, "podTimeoutSeconds": 10}), pods(3));
    rig.report("p0000", running());
    rig.pass(5);
    rig.report("p0001", running());
    rig.pass(5);
    rig.report("p0001", exited(0));
    assert_eq!(rig.patched.len(), 2);
}

#[test]
fn a_slow_start_gains_a_slot_with_each_success_and_none_with_a_failure() {
    let mut rig = Rig::new(json!({"slowStart": true, "parallelism": 3}), pods(20));
    let mut patched = vec![rig.patched.len()];
    for (pod, code) in [("p0000", 1), ("p0001", 0), ("p0002", 0), ("p0003", 0)] {
        rig.report(pod, exited(code));
        patched.push(rig.patched.len());
    }
    assert_eq!(patched, [1, 2, 4, 6, 7]);
}

#[test]
fn a_full_node_is_passed_over_and_returned_to() {
    let mut rig = Rig::new(json!({"parallelism": 10, "maxPerNode": 2}), on_two_nodes(8));
    assert_eq!(rig.patched, ["p0000", "p0001", "p0004", "p0005"]);
    rig.delete("p0002");
    rig.report("p0001", exited(0));
    assert_eq!(rig.patched[4..], ["p0003"]);
    rig.edit("maxPerNode", json!(null));
    assert_eq!(rig.patched[5..], ["p0006", "p0007"]);
}

#[test]
fn max_per_node_applies_to_pods_that_were_claimed_before_it_was_set() {
    let mut rig = Rig::new(json!({"parallelism": 2}), on_two_nodes(8));
    rig.edit("maxPerNode", json!(1));
    rig.report("p0000", exited(0));
    assert_eq!(rig.patched[2..], ["p0004"]);
}

#[test]
fn each_order_takes_the_pods_as_it_says() {
    for (order, expected) in [
        ("Oldest", ["web-10", "lone", "db-2", "web-2"]),
        ("Newest", ["db-2", "web-2", "lone", "web-10"]),
        ("Ordinal", ["db-2", "web-2", "web-10", "lone"]),
        ("ReverseOrdinal", ["web-10", "db-2", "web-2", "lone"]),
    ] {
        let born = |(name, second)| Pod { created: Timestamp::from_second(second).unwrap(), ..pod(name) };
        let mut rig =
            Rig::new(json!({"order": order}), [("web-10", 1), ("lone", 2), ("web-2", 3), ("db-2", 3)].map(born));
        rig.finish_all(|_| exited(0));
        assert_eq!(rig.patched, expected, "{order}");
    }
}

#[test]
fn a_new_order_applies_to_pods_that_were_claimed() {
    let mut rig = Rig::new(json!({"order": "Ordinal"}), ["a-0", "a-1", "a-2", "a-3"].map(pod));
    rig.edit("order", json!("ReverseOrdinal"));
    rig.finish_all(|_| exited(0));
    assert_eq!(rig.patched, ["a-0", "a-3", "a-2", "a-1"]);
}

#[test]
fn pod_names_narrow_the_selector_and_do_not_widen_it() {
    let unlabelled = Pod { labels: Default::default(), ..pod("c") };
    let mut rig = Rig::new(json!({"podNames": ["b", "c", "absent"]}), [pod("a"), pod("b"), unlabelled]);
    rig.finish_all(|_| exited(0));
    assert_eq!((rig.state().as_str(), rig.patched.join(" ").as_str()), ("Succeeded/Completed.", "b"));
}

#[test]
fn a_pod_that_is_still_being_read_for_inherit_loses_its_slot_when_parallelism_is_lowered() {
    let mut rig = Rig::new(json!({"parallelism": 2, "inherit": ["User"]}), [pod("b")]);
    rig.read_error = Some(error(500));
    rig.add(pod("a"));
    rig.edit("parallelism", json!(1));
    rig.read_error = None;
    rig.pass(5);
    assert_eq!(rig.patched, ["b"]);
    rig.report("b", exited(0));
    assert_eq!(rig.patched, ["b", "a"]);
}

#[test]
fn a_failure_counts_towards_the_budget_while_its_result_waits_for_a_read() {
    let mut rig = Rig::new(json!({"parallelism": 2, "maxFailures": 0, "inherit": ["User"]}), pods(3));
    let [first, second] = <[String; 2]>::try_from(rig.patched.clone()).unwrap();
    [&first, &second].into_iter().for_each(|pod| rig.report(pod, running()));
    // The next planner has to read each pod for what its result says about inherit.
    rig.restart();
    rig.read_error = Some(error(500));
    rig.report(&first, exited(1));
    rig.read_error = None;
    rig.report(&second, exited(0));
    rig.pass(30);
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Failed/TooManyFailures.", 2));
}

#[test]
fn a_failure_that_is_not_stored_yet_counts_towards_a_limit_that_is_lowered() {
    for limit in ["parallelism", "maxPerNode"] {
        let mut rig = Rig::new(json!({"parallelism": 2, "inherit": ["User"]}), [pod("b")]);
        rig.read_error = Some(error(500));
        rig.add(pod("a"));
        rig.page_error = Some(error(500));
        rig.report("b", waiting("RunContainerError"));
        rig.edit(limit, json!(1));
        rig.read_error = None;
        rig.pass(5);
        assert_eq!(rig.patched, ["b"], "{limit}");
        rig.page_error = None;
        rig.pass(10);
        assert_eq!(rig.patched, ["b", "a"], "{limit}");
    }
}
