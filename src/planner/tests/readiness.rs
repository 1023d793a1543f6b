//! `readyTimeoutSeconds` and `maxUnavailable`.

use serde_json::{Value, json};

use super::rig::*;
use crate::api::pod::{AppEnd, ContainerState, Exit, Pod, PodPhase, Readiness};

/// Its probe needs 8 s, so it must stay Ready for 10.
fn ready(name: &str) -> Pod {
    let mut pod = Pod { readiness: Readiness { is_ready: true, changed: 1 }, ..pod(name) };
    pod.containers[0].probe_seconds = 8;
    pod
}

fn flip(pod: &mut Pod) {
    pod.readiness = Readiness { is_ready: !pod.readiness.is_ready, changed: pod.readiness.changed + 1 };
}

fn three(spec: Value) -> Rig {
    Rig::new(spec, ["a", "b", "c"].map(ready))
}

/// The command succeeds in pod a, and the wait begins.
fn waiting_for_a(mut spec: Value) -> Rig {
    spec["readyTimeoutSeconds"] = json!(60);
    let mut rig = three(spec);
    let times = Some(rig.now);
    rig.report("a", ContainerState::Exited(Exit { started: times, finished: times, ..Exit::default() }));
    rig
}

#[test]
fn a_pod_keeps_its_slot_until_it_has_stayed_ready_and_is_read_once() {
    let mut rig = waiting_for_a(json!({}));
    rig.pass(9);
    assert_eq!((rig.patched.len(), rig.pod_reads, rig.job.status.running), (1, 0, 1));
    assert_eq!(rig.state(), "Running/AwaitingReady");
    rig.pass(1);
    assert_eq!((rig.patched.len(), rig.pod_reads, rig.outcome("a")), (2, 1, "Succeeded/Completed".into()));
}

#[test]
fn a_pod_that_breaks_fails_at_the_timeout_whether_or_not_the_watch_says_so() {
    for is_watched in [true, false] {
        let mut rig = waiting_for_a(json!({"maxFailures": 0}));
        if is_watched {
            rig.change("a", flip)
        } else {
            flip(rig.pods.get_mut("a").unwrap())
        }
        rig.pass(59);
        assert_eq!(rig.outcome("a"), "");
        rig.pass(2);
        assert_eq!((rig.outcome("a"), rig.state()), ("Failed/NotReady".into(), "Failed/TooManyFailures.".into()));
        assert_eq!((rig.patched.len(), rig.record("a").containers[0].exit_code), (1, Some(0)));
    }
}

#[test]
fn a_fault_that_only_a_read_has_shown_counts_towards_max_unavailable() {
    let mut rig = waiting_for_a(json!({"maxUnavailable": 1, "parallelism": 3}));
    flip(rig.pods.get_mut("a").unwrap());
    rig.pass(100);
    assert_eq!((rig.outcome("a").as_str(), rig.patched.len(), rig.stall()), ("Failed/NotReady", 1, "PodsUnavailable"));
}

#[test]
fn whatever_ends_the_wait_is_named() {
    let restart: fn(&mut Rig) = |rig| {
        let end = AppEnd { at: rig.now, exit_code: Some(3), ..AppEnd::default() };
        rig.change("a", |pod| pod.containers[0].last_end = Some(end.into()));
    };
    let go_silent: fn(&mut Rig) = |rig| {
        rig.change("a", |pod| {
            flip(pod);
            pod.node_is_silent = true;
        })
    };
    for (event, outcome, says) in [
        (restart, "Failed/Restarted", "container app ended with exit code 3"),
        (go_silent, "Failed/NotReady", "node stopped reporting"),
        (|rig| rig.delete("a"), "Failed/PodGone", "deleted"),
        (|rig| rig.change("a", |pod| pod.phase = PodPhase::Finished), "Failed/PodGone", "evicted"),
        (|rig| rig.edit("cancel", json!(true)), "Failed/Cancelled", "the run ended"),
        (|rig| rig.read_error = Some(error(403)), "Failed/NotReady", "could not be read"),
    ] {
        let mut rig = waiting_for_a(json!({}));
        rig.pass(5);
        event(&mut rig);
        rig.pass(60);
        let message = &rig.record("a").message;
        assert_eq!(rig.outcome("a"), outcome);
        assert!(message.starts_with("the command succeeded, but ") && message.contains(says), "{message}");
    }
}

#[test]
fn a_pod_with_no_probe_gets_a_warning() {
    let mut rig = waiting_for_a(json!({}));
    rig.change("a", |pod| pod.containers[0].probe_seconds = 0);
    rig.pass(5);
    assert_eq!(rig.outcome("a"), "Succeeded/Completed");
    assert!(rig.record("a").message.starts_with("warning: the pod's container app has no readiness probe"));
}

#[test]
fn the_stay_outlasts_a_liveness_probe_that_is_slower() {
    let mut rig = waiting_for_a(json!({}));
    rig.change("a", |pod| pod.containers[0].liveness_seconds = 30);
    rig.pass(39);
    assert_eq!(rig.outcome("a"), "");
    rig.pass(1);
    assert_eq!(rig.outcome("a"), "Succeeded/Completed");
}

#[test]
fn a_pod_that_was_down_before_is_not_blamed_on_the_command_and_is_named_at_the_end() {
    let mut down = ready("a");
    flip(&mut down);
    let mut rig = Rig::new(json!({"readyTimeoutSeconds": 5, "maxUnavailable": 1}), [down]);
    rig.report("a", exited(0));
    rig.pass(7);
    assert!(rig.record("a").message.ends_with("as it had not been before the command"));
    assert!(rig.job.status.condition("Finished").unwrap().message.ends_with("; not Ready at the end: a"));
}

#[test]
fn a_new_planner_waits_all_over_again() {
    let mut rig = waiting_for_a(json!({}));
    rig.pass(9);
    rig.restart();
    rig.pass(9);
    assert_eq!((rig.outcome("a").as_str(), rig.patched.len()), ("", 1));
    rig.pass(1);
    assert_eq!((rig.outcome("a").as_str(), rig.patched.len()), ("Succeeded/Completed", 2));
}

#[test]
fn a_slow_start_widens_only_for_a_pod_that_has_stayed_ready() {
    let mut rig = waiting_for_a(json!({"slowStart": true, "parallelism": 3}));
    rig.pass(9);
    assert_eq!(rig.patched, ["a"]);
    rig.pass(1);
    assert_eq!(rig.patched, ["a", "b", "c"]);
}

#[test]
fn a_member_that_is_down_holds_the_job_though_its_name_is_left_out() {
    let mut down = ready("c");
    flip(&mut down);
    let mut rig = Rig::new(json!({"maxUnavailable": 1, "podNames": ["a"]}), [ready("a"), ready("b"), down]);
    rig.pass(600);
    let writes = rig.page_writes;
    rig.pass(600);
    assert_eq!((rig.patched.len(), rig.stall(), rig.page_writes), (0, "PodsUnavailable", writes));
    assert!(rig.job.status.stall().unwrap().message.ends_with(": c"));
    rig.change("c", flip);
    assert_eq!(rig.patched, ["a"]);
}

#[test]
fn a_pod_that_is_not_ready_is_entered_whatever_the_limit() {
    let mut pods = ["a", "b", "c"].map(ready);
    pods[..2].iter_mut().for_each(flip);
    assert_eq!(Rig::new(json!({"maxUnavailable": 1, "parallelism": 3}), pods).patched, ["a", "b"]);
}

#[test]
fn a_workload_that_is_scaled_holds_the_job_until_it_has_settled() {
    let mut rig = three(json!({"maxUnavailable": 1, "parallelism": 3}));
    rig.add(Pod { phase: PodPhase::Pending, readiness: Readiness::default(), ..pod("d") });
    rig.report("a", exited(0));
    assert_eq!(rig.patched, ["a"]);
    rig.delete("d");
    rig.pass(9);
    assert_eq!(rig.patched, ["a"]);
    rig.pass(1);
    assert_eq!(rig.patched, ["a", "b"]);
}

#[test]
fn a_patch_is_not_sent_again_once_another_member_has_gone_down() {
    let mut rig = three(json!({"maxUnavailable": 1}));
    rig.change("c", flip);
    rig.answer("a", Err(error(429)));
    rig.pass(30);
    assert_eq!(rig.patched, ["a"]);
}

#[test]
fn two_pods_that_hold_slots_and_wait_for_their_patches_do_not_wait_for_each_other() {
    for errors in [[forbidden(), forbidden()], [forbidden(), error(500)], [error(500), error(500)]] {
        let mut pods = ["a", "b"].map(ready);
        flip(&mut pods[0]);
        let mut rig = Rig::new(json!({"maxUnavailable": 2, "parallelism": 2}), pods);
        rig.change("a", flip);
        rig.edit("maxUnavailable", json!(1));
        ["a", "b"].into_iter().zip(errors).for_each(|(pod, error)| rig.answer(pod, Err(error)));
        rig.pass(5);
        assert_eq!(rig.patched.len(), 3);
    }
}

#[test]
fn after_an_outage_the_kubelet_is_given_time_to_report_what_it_has_seen() {
    for (breaks, outcome) in [(false, "Succeeded/Completed"), (true, "Failed/NotReady")] {
        let mut rig = waiting_for_a(json!({}));
        rig.pass(5);
        rig.planner.pods_unavailable(&error(503), rig.now);
        rig.pass(5);
        rig.pass(14);
        assert_eq!((rig.outcome("a").as_str(), rig.patched.len()), ("", 1));
        if breaks {
            rig.change("a", flip);
        }
        rig.pass(60);
        assert_eq!(rig.outcome("a"), outcome);
    }
}

#[test]
fn no_pod_is_entered_while_the_watch_fails() {
    let mut rig = three(json!({"maxUnavailable": 2, "paused": true}));
    rig.planner.pods_unavailable(&error(500), rig.now);
    rig.edit("paused", json!(false));
    assert!(rig.patched.is_empty());
    rig.list();
    assert_eq!(rig.patched, ["a"]);
}

#[test]
fn a_job_cannot_loosen_its_recipes_limits() {
    let loose = json!({
        "recipe": {"name": "r"}, "parallelism": 3, "maxUnavailable": "100%", "readyTimeoutSeconds": 1, "minReadySeconds": 0,
    });
    let mut rig = Rig::unlisted(loose, ["a", "b", "c"].map(ready));
    let template = json!({"ephemeralContainers": [{"name": "probe", "image": "i"}]});
    let limits = json!({"maxUnavailable": 1, "readyTimeoutSeconds": 60});
    rig.recipe = Some(json!({"job": {"template": template, "defaultTarget": true}, "limits": limits}));
    rig.list();
    rig.report("a", exited(0));
    rig.pass(9);
    assert_eq!(rig.patched, ["a"]);
    rig.pass(1);
    assert_eq!(rig.patched, ["a", "b"]);
}
