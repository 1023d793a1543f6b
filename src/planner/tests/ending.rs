//! Every job ends, and says why.

use serde_json::json;

use super::rig::*;

#[test]
fn three_failed_starts_in_a_row_stop_the_job_even_across_a_restart() {
    let mut rig = Rig::new(json!({}), pods(10));
    rig.report("p0000", waiting("InvalidImageName"));
    rig.report("p0001", waiting("InvalidImageName"));
    rig.restart();
    rig.finish_all(|_| waiting("InvalidImageName"));
    rig.pass(30);
    assert_eq!((rig.state().as_str(), rig.job.status.failed), ("Failed/CannotStart.", 3));
    assert!(!rig.patched.contains(&"p0003".into()));
}

#[test]
fn a_pod_that_starts_breaks_the_row() {
    let mut rig = Rig::new(json!({}), pods(8));
    rig.finish_all(|name| if ["p0002", "p0005"].contains(&name) { exited(1) } else { waiting("RunContainerError") });
    assert_eq!((rig.state().as_str(), rig.job.status.failed), ("Failed/PodsFailed.", 8));
}

#[test]
fn a_job_that_cannot_start_lets_those_in_flight_end() {
    let mut rig = Rig::new(json!({"parallelism": 4, "replicas": 4}), pods(9));
    rig.report("p0000", running());
    rig.finish_all(|_| waiting("RunContainerError"));
    rig.edit("replicas", json!(9));
    rig.pass(60);
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Running/CannotStart", 4));
    rig.report("p0000", exited(0));
    assert_eq!((rig.state().as_str(), rig.job.status.succeeded), ("Failed/CannotStart.", 1));
}

#[test]
fn a_deadline_fails_those_in_flight_and_leaves_the_rest_unreached() {
    let mut rig = Rig::new(json!({"activeDeadlineSeconds": 20, "parallelism": 2}), pods(5));
    rig.report("p0000", running());
    rig.report("p0001", running());
    rig.unseen("p0001", exited(0));
    rig.pass(19);
    assert_eq!(rig.state(), "Running/Running");
    rig.pass(1);
    rig.report("p0000", exited(143));
    assert_eq!(
        (rig.state().as_str(), rig.outcome("p0000").as_str()),
        ("Failed/DeadlineExceeded.", "Failed/DeadlineExceeded")
    );
    let message = &rig.job.status.conditions.last().unwrap().message;
    assert_eq!(message, "the deadline of 20s passed; 1 pod succeeded, 1 failed, 0 skipped, 3 not reached");
}

#[test]
fn at_a_deadline_the_phase_does_not_wait_for_a_patch_that_is_out() {
    let mut rig = Rig::new(json!({"activeDeadlineSeconds": 5}), [pod("a")]);
    rig.pass(5);
    assert_eq!(rig.state(), "Failed/DeadlineExceeded");
    rig.edit("activeDeadlineSeconds", json!(500));
    rig.answer("a", Ok(()));
    rig.pass(5);
    assert_eq!(
        (rig.state().as_str(), rig.outcome("a").as_str()),
        ("Failed/DeadlineExceeded.", "Failed/DeadlineExceeded")
    );
}

#[test]
fn an_end_outranks_a_pause() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.edit("paused", json!(true));
    rig.pass(1);
    assert_eq!(rig.state(), "Paused/Paused");
    rig.report("a", exited(0));
    assert_eq!(rig.state(), "Succeeded/Completed.");
}

#[test]
fn a_job_whose_pages_are_refused_injects_nothing_says_so_and_keeps_its_deadline() {
    let mut rig = Rig::new(json!({"activeDeadlineSeconds": 60}), []);
    rig.page_error = Some(error(403));
    rig.add(pod("a"));
    rig.pass(59);
    assert_eq!(rig.state(), "Waiting/ResultsNotStored");
    rig.pass(1);
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Failed/DeadlineExceeded.", 0));
    assert!(rig.job.status.conditions.last().unwrap().message.contains("the server said"));
    assert!(!format!("{:?}", rig.planner.take_notices()).contains("the server said"));
}

#[test]
fn a_spec_that_turns_invalid_ends_the_job() {
    let mut rig = Rig::new(json!({}), pods(2));
    rig.edit("selector", json!({"matchLabels": {"app": "db"}}));
    rig.report("p0000", exited(0));
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Failed/InvalidSpec.", 1));
}
