//! One of the pod's own containers ends while the command runs.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::rig::*;
use crate::api::pod::{AppEnd, Cause, ContainerState, Exit};

fn oom_kill(at: Timestamp) -> AppEnd {
    AppEnd { run: 0, at, exit_code: Some(137), cause: Cause::Memory }
}

/// The command ran for the last ten seconds.
fn exit(rig: &Rig, code: i32) -> ContainerState {
    let (started, finished) = (Some(rig.now - Duration::from_secs(10)), Some(rig.now));
    ContainerState::Exited(Exit { code, started, finished, ..Exit::default() })
}

/// The kubelet reports the command's exit and the app's end together.
fn end_together(rig: &mut Rig, name: &str, code: i32, end: AppEnd) {
    rig.answer(name, Ok(()));
    rig.unseen(name, exit(rig, code));
    rig.change(name, |pod| pod.containers[0].last_end = Some(end.into()));
    rig.pass(2);
}

fn message(rig: &Rig) -> &str {
    &rig.records().next().unwrap().message
}

#[test]
fn an_app_that_is_killed_for_memory_fails_a_command_that_succeeded_and_ends_the_job() {
    let mut rig = Rig::new(json!({}), pods(3));
    let end = oom_kill(rig.now);
    end_together(&mut rig, "p0000", 0, end);
    assert_eq!(rig.outcome("p0000"), "Failed/AppKilled");
    assert_eq!(message(&rig), "the pod's container app was killed for memory while the command ran");
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Failed/TooManyFailures.", 1));
}

#[test]
fn sigkill_under_a_memory_limit_counts_as_that_unless_the_command_sends_it() {
    for (script, outcome) in [("sort big; kill -HUP 1", "Failed/AppKilled"), ("kill -9 $PID", "Succeeded/Completed")] {
        let container = json!({"name": "probe", "image": "i", "command": ["sh", "-c", script]});
        let mut rig = Rig::new(json!({"template": {"ephemeralContainers": [container]}}), pods(1));
        let end = AppEnd { cause: Cause::LikelyMemory, ..oom_kill(rig.now) };
        end_together(&mut rig, "p0000", 0, end);
        assert_eq!(rig.outcome("p0000"), outcome, "{script}");
    }
}

#[test]
fn with_max_failures_it_counts_as_one_failure_also_after_a_restart() {
    let mut rig = Rig::new(json!({"maxFailures": 1}), pods(3));
    let end = oom_kill(rig.now);
    end_together(&mut rig, "p0000", 0, end);
    assert_eq!((rig.outcome("p0000").as_str(), rig.patched.len()), ("Failed/AppKilled", 2));
    rig.restart();
    end_together(&mut rig, "p0001", 0, end);
    rig.pass(30);
    assert_eq!(rig.state(), "Failed/TooManyFailures.");
    assert!(!rig.patched.contains(&"p0002".into()));
}

#[test]
fn no_further_pod_is_entered_though_the_command_still_runs() {
    let mut rig = Rig::new(json!({"parallelism": 2}), pods(3));
    let now = rig.now;
    rig.report("p0000", ContainerState::Running { started: Some(now), id: "".into() });
    rig.change("p0000", |pod| pod.containers[0].last_end = Some(oom_kill(now).into()));
    rig.report("p0001", exited(0));
    rig.pass(60);
    assert_eq!(rig.patched.len(), 2);
}

#[test]
fn any_other_end_is_a_warning_and_the_job_goes_on() {
    let mut rig = Rig::new(json!({}), pods(2));
    let end = AppEnd { exit_code: Some(1), cause: Cause::Other, ..oom_kill(rig.now) };
    end_together(&mut rig, "p0000", 0, end);
    assert_eq!((rig.outcome("p0000").as_str(), rig.patched.len()), ("Succeeded/Completed", 2));
    assert_eq!(message(&rig), "warning: the pod's container app ended with exit code 1 while the command ran");
}

#[test]
fn an_end_before_or_after_the_command_is_not_held_against_it() {
    for seconds in [-13, 3] {
        let mut rig = Rig::new(json!({}), pods(1));
        let end = oom_kill(Timestamp::from_second(rig.now.as_second() + seconds).unwrap());
        end_together(&mut rig, "p0000", 0, end);
        assert_eq!((rig.outcome("p0000").as_str(), message(&rig)), ("Succeeded/Completed", ""), "{seconds}");
    }
}

#[test]
fn an_end_that_the_pod_showed_before_its_patch_is_not_held_against_the_command() {
    let mut rig = Rig::new(json!({}), pods(1));
    let end = oom_kill(rig.now);
    rig.change("p0000", |pod| pod.containers[0].last_end = Some(end.into()));
    end_together(&mut rig, "p0000", 0, end);
    assert_eq!(rig.outcome("p0000"), "Succeeded/Completed");
}

#[test]
fn a_success_does_not_wait_for_the_kubelet_and_a_killed_command_does() {
    let mut rig = Rig::new(json!({}), pods(3));
    rig.report("p0000", exit(&rig, 0));
    assert_eq!(rig.patched.len(), 2);
    rig.report("p0001", exit(&rig, 137));
    rig.pass(3);
    let end = oom_kill(rig.now - Duration::from_secs(3));
    rig.change("p0001", |pod| pod.containers[0].last_end = Some(end.into()));
    rig.pass(2);
    assert_eq!((rig.outcome("p0001").as_str(), rig.patched.len()), ("Failed/AppKilled", 2));
}

#[test]
fn a_container_whose_very_start_kills_the_app_waits_for_the_kubelet_too() {
    let mut rig = Rig::new(json!({}), pods(2));
    let (reason, message) = ("StartError".into(), "error during container init: procReady not received".into());
    rig.report(
        "p0000",
        ContainerState::Exited(Exit { code: 128, reason, message, started: None, finished: Some(rig.now) }),
    );
    rig.pass(3);
    let end = oom_kill(rig.now);
    rig.change("p0000", |pod| pod.containers[0].last_end = Some(end.into()));
    rig.pass(2);
    assert_eq!((rig.outcome("p0000").as_str(), rig.patched.len()), ("Failed/AppKilled", 1));
}

#[test]
fn a_restart_waits_a_while_for_its_cause() {
    let restarted = || {
        let mut rig = Rig::new(json!({}), pods(1));
        let end = AppEnd { at: rig.now, ..AppEnd::default() };
        end_together(&mut rig, "p0000", 0, end);
        (rig, end.at)
    };
    let (mut rig, at) = restarted();
    rig.change("p0000", |pod| pod.containers[0].last_end = Some(oom_kill(at).into()));
    rig.pass(2);
    assert_eq!(rig.outcome("p0000"), "Failed/AppKilled");

    let (mut rig, _) = restarted();
    rig.pass(5);
    assert_eq!(message(&rig), "warning: the pod's container app restarted while the command ran");
}
