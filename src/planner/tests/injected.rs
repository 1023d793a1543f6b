//! What becomes of an injected pod.

use serde_json::json;

use super::rig::*;
use crate::api::pod::{ContainerState, Exit, PodPhase};

fn in_flight() -> Rig {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.report("a", running());
    rig
}

#[test]
fn a_hopeless_waiting_reason_fails_at_once() {
    for reason in ["RunContainerError", "InvalidImageName", "ErrImageNeverPull"] {
        let mut rig = Rig::new(json!({}), [pod("a")]);
        rig.report("a", waiting(reason));
        assert_eq!(rig.outcome("a"), format!("Failed/{reason}"));
        assert_eq!(rig.job.status.failures[0].message, "says the kubelet");
    }
}

#[test]
fn a_waiting_container_keeps_its_slot_and_fails_with_its_last_reason() {
    let mut rig = Rig::new(json!({}), [pod("a"), pod("b")]);
    rig.report("a", waiting("ErrImagePull"));
    rig.pass(100);
    rig.report("a", waiting("ImagePullBackOff"));
    rig.pass(199);
    assert_eq!((rig.state().as_str(), rig.job.status.waiting, rig.patched.len()), ("Waiting/ImagePullBackOff", 1, 1));
    rig.pass(1);
    assert_eq!((rig.outcome("a").as_str(), rig.patched.len()), ("Failed/ImagePullBackOff", 2));
}

#[test]
fn a_silent_watch_does_not_make_a_start_time_out() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.answer("a", Ok(()));
    rig.unseen("a", exited(0));
    rig.pass(300);
    assert_eq!(rig.outcome("a"), "Succeeded/Completed");
}

#[test]
fn a_container_killed_with_its_pod_is_pod_gone() {
    let mut rig = in_flight();
    rig.change("a", |pod| pod.terminating = true);
    rig.report("a", exited(137));
    assert_eq!(rig.outcome("a"), "Failed/PodGone");
}

#[test]
fn a_pod_that_finishes_is_deleted_or_hangs_terminating_is_pod_gone() {
    let ways: [fn(&mut Rig); 3] = [
        |rig| rig.change("a", |pod| pod.phase = PodPhase::Finished),
        |rig| rig.delete("a"),
        |rig| rig.change("a", |pod| pod.terminating = true),
    ];
    for go in ways {
        let mut rig = in_flight();
        go(&mut rig);
        rig.pass(5);
        assert_eq!(rig.outcome("a"), "Failed/PodGone");
    }
}

#[test]
fn an_exit_of_zero_in_the_deletion_event_stands() {
    let mut rig = in_flight();
    rig.change("a", |pod| pod.terminating = true);
    rig.unseen("a", exited(0));
    rig.delete("a");
    assert_eq!(rig.outcome("a"), "Succeeded/Completed");
}

#[test]
fn an_injected_pod_stays_the_jobs_whatever_its_labels() {
    let mut rig = in_flight();
    rig.change("a", |pod| pod.labels = Default::default());
    rig.pass(60);
    rig.report("a", exited(0));
    assert_eq!(rig.outcome("a"), "Succeeded/Completed");
}

#[test]
fn the_first_result_stands_when_the_kubelet_runs_a_container_again() {
    let mut rig = Rig::new(json!({}), [pod("a"), pod("b")]);
    rig.report("a", exited(1));
    rig.report("a", running());
    rig.pass(1);
    rig.report("a", exited(0));
    rig.restart();
    rig.report("b", exited(0));
    assert_eq!((rig.outcome("a").as_str(), rig.records().count()), ("Failed/Error", 2));
}

#[test]
fn a_termination_message_that_the_index_left_out_is_read() {
    let mut rig = in_flight();
    rig.unseen("a", ContainerState::Exited(Exit { message: "the answer".into(), ..Exit::default() }));
    rig.restart();
    assert_eq!(rig.records().next().unwrap().containers[0].termination_message, "the answer");
}

#[test]
fn a_command_never_ends_before_it_starts() {
    let mut rig = in_flight();
    let (started, finished) = (Some(rig.now + std::time::Duration::from_secs(1)), Some(rig.now));
    rig.report("a", ContainerState::Exited(Exit { started, finished, ..Exit::default() }));
    let container = &rig.records().next().unwrap().containers[0];
    assert_eq!(
        (&container.started_at, container.finished_at.as_ref().map(|it| it.0)),
        (&container.finished_at, finished)
    );
}
