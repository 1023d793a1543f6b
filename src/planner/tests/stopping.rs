//! Stopping containers at a timeout, cancel or deletion.

use serde_json::{Value, json};

use super::rig::*;
use crate::{
    api::pod::{ContainerState, Exit, PodPhase},
    planner::Settings,
};

fn running_in_a(spec: Value) -> Rig {
    let mut rig = Rig::new(spec, [pod("a"), pod("b")]);
    rig.report("a", running());
    rig
}

#[track_caller]
fn assert_result(rig: &Rig, reason: &str, stopped: bool, saying: &str) {
    let record = rig.records().next().expect("a result");
    assert_eq!((record.reason.as_str(), record.stopped), (reason, Some(stopped)), "{record:?}");
    assert!(record.message.contains(saying), "{record:?}");
}

#[test]
fn a_timed_out_pod_keeps_its_slot_until_it_has_stopped_and_fails_even_with_exit_zero() {
    let mut rig = running_in_a(json!({"podTimeoutSeconds": 10}));
    rig.pass(9);
    assert!(rig.stoppers.is_empty());
    rig.pass(20);
    assert_eq!((rig.stoppers.len(), rig.patched.len()), (1, 1));
    rig.report("a", exited(0));
    assert_eq!(rig.patched.len(), 2);
    assert_result(&rig, "PodTimeout", true, "podTimeoutSeconds");
}

#[test]
fn a_cancelled_job_is_failed_at_once_and_finished_after_the_stop() {
    let mut rig = running_in_a(json!({}));
    rig.edit("cancel", json!(true));
    assert_eq!(rig.state(), "Failed/Cancelled");
    rig.report("a", exited(143));
    assert_eq!((rig.state().as_str(), rig.patched.len(), rig.job.finalizers.len()), ("Failed/Cancelled.", 1, 0));
    assert_result(&rig, "Cancelled", true, "cancelled");
}

#[test]
fn a_stop_is_given_up_after_30_seconds() {
    let mut rig = running_in_a(json!({}));
    rig.edit("cancel", json!(true));
    rig.pass(29);
    assert_eq!(rig.state(), "Failed/Cancelled");
    rig.pass(1);
    assert_eq!(rig.state(), "Failed/Cancelled.");
    assert_result(&rig, "Cancelled", false, "did not start the stopper");
}

#[test]
fn where_no_stopper_can_work_none_is_sent_and_the_result_says_why() {
    let untargeted = json!({"template": {"ephemeralContainers": [{"name": "probe", "image": "i"}]}});
    for (spec, state, why) in [
        (json!({"stopPolicy": "Leave"}), running(), "stopPolicy is Leave"),
        (untargeted, running(), "no shared PID namespace"),
        (json!({}), ContainerState::Running { started: None, id: "containerd://".into() }, "container ID"),
        (json!({}), waiting("ImagePullBackOff"), "had not started"),
    ] {
        let mut rig = Rig::new(spec, [pod("a")]);
        rig.report("a", state);
        rig.edit("cancel", json!(true));
        assert_eq!((rig.state().as_str(), rig.stoppers.len()), ("Failed/Cancelled.", 0), "{why}");
        assert_result(&rig, "Cancelled", false, why);
    }
}

#[test]
fn a_container_that_was_just_injected_is_stopped_if_it_starts() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.answer("a", Ok(()));
    rig.edit("cancel", json!(true));
    rig.pass(2);
    rig.report("a", running());
    assert_eq!(rig.stoppers.len(), 1);
}

#[test]
fn the_stop_image_is_used_when_the_containers_own_has_no_shell() {
    let mut rig = running_in_a(json!({"podTimeoutSeconds": 10}));
    rig.restart_with(Settings { stop_image: Some("shell".into()), ..settings("next") });
    rig.pass(10);
    rig.report_stopper(waiting("RunContainerError"));
    assert_eq!(rig.stoppers.iter().map(|(_, it)| it.image.as_str()).collect::<Vec<_>>(), ["i", "shell"]);
    rig.report_stopper(waiting("RunContainerError"));
    assert_result(&rig, "PodTimeout", false, "--stop-image");
}

#[test]
fn a_successor_knows_from_the_stopper_why_a_container_exited() {
    let mut rig = running_in_a(json!({"podTimeoutSeconds": 10}));
    rig.pass(10);
    rig.report_stopper(running());
    rig.unseen("a", exited(0));
    rig.restart();
    assert_result(&rig, "PodTimeout", true, "podTimeoutSeconds");
}

#[test]
fn the_finalizer_is_on_only_while_there_may_be_containers_to_stop() {
    let mut rig = Rig::new(json!({}), []);
    assert!(rig.job.finalizers.is_empty());
    rig.pods.insert("b".into(), pod("b"));
    rig.add(pod("a"));
    rig.change("b", |_| ());
    assert_eq!(rig.job.finalizers, ["ejob.dev/stop"]);
    rig.edit("paused", json!(true));
    rig.report("a", exited(0));
    assert!(rig.job.finalizers.is_empty());
    assert!(running_in_a(json!({"stopPolicy": "Leave"})).job.finalizers.is_empty());
}

#[test]
fn a_new_job_that_may_inject_gets_the_finalizer_while_a_slow_list_of_pods_comes() {
    for (spec, finalizers) in [(json!({}), 1), (json!({"paused": true}), 0), (json!({"stopPolicy": "Leave"}), 0)] {
        let mut rig = Rig::unlisted(spec.clone(), []);
        rig.run();
        assert!(rig.job.finalizers.is_empty());
        rig.pass(1);
        assert_eq!(rig.job.finalizers.len(), finalizers, "{spec}");
        rig.list();
        assert!(rig.job.finalizers.is_empty(), "there is no pod to enter");
    }
}

#[test]
fn a_refused_finalizer_is_the_cause_of_a_wait_only_while_a_pod_waits_for_it() {
    let mut rig = Rig::new(json!({}), []);
    rig.finalizer_error = Some(error(403));
    rig.add(pod("a"));
    rig.pass(10);
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Waiting/FinalizerNotWritten", 0));
    rig.delete("a");
    rig.pass(10);
    assert_eq!(rig.state(), "Waiting/MatchedEmpty");
}

#[test]
fn a_deletion_is_held_for_the_stop_but_not_for_ever_and_writes_no_page() {
    for ends in [true, false] {
        let mut rig = running_in_a(json!({"parallelism": 2}));
        rig.pass(2);
        let pages = rig.page_writes;
        rig.job.deleted = Some(rig.now);
        rig.edit("parallelism", json!(2));
        assert_eq!((rig.stoppers.len(), rig.job.finalizers.len()), (1, 1));
        if ends {
            rig.report("a", exited(143));
            rig.report("b", exited(0));
        } else {
            // The patch of b is never answered.
            rig.pass(44);
        }
        assert_eq!((rig.job.finalizers.len(), rig.page_writes), (0, pages));
    }
}

#[test]
fn a_command_whose_end_was_not_seen_is_not_called_stopped() {
    let guessed = |rig: &mut Rig| {
        let exit = Exit { code: 137, reason: "ContainerStatusUnknown".into(), ..Exit::default() };
        rig.report("a", ContainerState::Exited(exit));
    };
    let ways: [fn(&mut Rig); 3] =
        [|rig| rig.delete("a"), |rig| rig.change("a", |pod| pod.phase = PodPhase::Finished), guessed];
    for go in ways {
        let mut rig = running_in_a(json!({}));
        rig.edit("cancel", json!(true));
        go(&mut rig);
        assert_result(&rig, "Cancelled", false, "before its end was seen");
    }
}
