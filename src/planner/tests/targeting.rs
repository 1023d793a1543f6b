//! Pods unlike the usual one: in init, on a silent node, on another runtime, or with PID 1 not the target's.

use serde_json::json;

use super::rig::*;
use crate::api::pod::{AppContainer, ContainerState, Exit, Pod, PodPhase, Processes, Role};

fn in_init(name: &str) -> Pod {
    let app = AppContainer { name: "app".into(), ..AppContainer::default() };
    let init = AppContainer { name: "wait".into(), running: true, role: Role::AwaitedInit, ..AppContainer::default() };
    Pod { phase: PodPhase::Pending, containers: [app, init].into(), ..pod(name) }
}

fn silent(name: &str) -> Pod {
    Pod { node_is_silent: true, ..pod(name) }
}

fn waiting_for(reason: &str, message: &str) -> ContainerState {
    ContainerState::Waiting { reason: reason.into(), message: message.into() }
}

fn message(rig: &Rig, pod: &str) -> String {
    rig.records().find(|it| it.pod == pod).unwrap().message.clone()
}

#[test]
fn a_running_init_container_can_be_the_target_and_is_named() {
    let container = json!({"name": "probe", "image": "i", "targetContainerName": "wait"});
    let mut rig = Rig::new(json!({"template": {"ephemeralContainers": [container]}}), [in_init("a")]);
    rig.report("a", waiting("PodInitializing"));
    rig.edit("cancel", json!(true));
    rig.pass(2);
    assert_eq!(rig.outcome("a"), "", "it may be about to start, and is then to be stopped");
    rig.report("a", exited(0));
    assert_eq!(message(&rig, "a"), "target container: wait");
}

#[test]
fn a_pod_that_is_stuck_in_init_is_skipped_with_the_container_to_target() {
    let untargeted = json!({"template": {"ephemeralContainers": [{"name": "probe", "image": "i"}]}});
    for spec in [json!({}), untargeted] {
        let mut rig = Rig::new(spec, [in_init("a"), pod("b")]);
        rig.report("b", exited(0));
        rig.pass(40);
        assert!(rig.outcome("a") == "Skipped/NotRunning" && message(&rig, "a").contains("init container wait"));
    }
}

#[test]
fn require_all_fails_a_job_for_a_skipped_pod_only_if_that_is_live() {
    let finished = Pod { phase: PodPhase::Finished, ..pod("b") };
    for (skipped, end) in [
        (Pod { terminating: true, ..pod("b") }, "Succeeded/Completed."),
        (finished, "Succeeded/Completed."),
        (silent("b"), "Failed/PodsSkipped."),
        (in_init("b"), "Failed/PodsSkipped."),
    ] {
        let mut rig = Rig::new(json!({"requireAll": true}), [pod("a"), skipped]);
        rig.report("a", exited(0));
        rig.pass(40);
        assert_eq!(rig.state(), end);
    }
}

#[test]
fn pods_on_a_silent_node_are_skipped_and_the_rest_run() {
    let mut rig = Rig::new(json!({"maxFailures": 0}), [silent("a"), silent("b"), silent("c"), pod("d")]);
    rig.finish_all(|_| exited(0));
    assert_eq!((rig.state().as_str(), rig.outcome("a").as_str()), ("Succeeded/Completed.", "Skipped/NodeNotReady"));
    assert_eq!(rig.patched, ["d"]);
}

#[test]
fn pods_whose_node_goes_silent_after_their_patch_count_towards_no_limit_even_across_a_restart() {
    for spec in [json!({}), json!({"maxFailures": 0})] {
        let mut rig = Rig::new(spec, pods(5));
        for name in ["p0000", "p0001", "p0002"] {
            rig.report(name, ContainerState::Unreported);
            rig.change(name, |pod| pod.node_is_silent = true);
            rig.pass(200);
            assert_eq!((rig.outcome(name).as_str(), rig.stall()), ("", "NodeNotReady"));
            rig.pass(101);
            assert_eq!(rig.outcome(name), "Failed/NodeNotReady");
        }
        rig.restart();
        rig.finish_all(|_| exited(0));
        assert_eq!((rig.state().as_str(), rig.job.status.succeeded), ("Failed/PodsFailed.", 2));
    }
}

#[test]
fn a_node_that_is_silent_for_a_moment_costs_no_pod() {
    let mut rig = Rig::new(json!({}), pods(2));
    let mark = |rig: &mut Rig, name, is_silent| rig.change(name, |pod| pod.node_is_silent = is_silent);
    mark(&mut rig, "p0000", true);
    mark(&mut rig, "p0001", true);
    rig.pass(15);
    mark(&mut rig, "p0000", false);
    rig.report("p0000", exited(0));
    rig.pass(110);
    mark(&mut rig, "p0001", false);
    rig.finish_all(|_| exited(0));
    assert_eq!((rig.state().as_str(), rig.job.status.succeeded), ("Succeeded/Completed.", 2));
}

#[test]
fn a_command_that_runs_on_a_silent_node_is_a_stall() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.report("a", running());
    rig.change("a", |pod| pod.node_is_silent = true);
    rig.pass(2);
    assert_eq!(rig.stall(), "NodeNotReady");
}

#[test]
fn what_a_runtime_will_never_start_fails_at_once_and_what_it_may_is_waited_for() {
    let runc = r#"container create failed: unable to start container process: exec: "nope": permission denied"#;
    let crun = "container create failed: executable file `nope` not found in $PATH";
    let root = "container has runAsNonRoot and image will run as root";
    for (reason, message, fails) in [
        ("CreateContainerError", runc, true),
        ("CreateContainerError", crun, true),
        ("CreateContainerError", "name is reserved", false),
        ("CreateContainerConfigError", root, true),
    ] {
        let mut rig = Rig::new(json!({}), [pod("a")]);
        rig.report("a", waiting_for(reason, message));
        assert_eq!(!rig.outcome("a").is_empty(), fails, "{message}");
    }
}

#[test]
fn a_secret_that_the_node_may_not_read_fails_soon_and_says_what_to_do() {
    for refusal in [
        "secrets \"s\" is forbidden: no relationship found between node 'n' and this object",
        "failed to sync secret cache: timed out waiting for the condition",
        "failed to sync configmap cache: timed out waiting for the condition",
    ] {
        let mut rig = Rig::new(json!({}), [pod("a")]);
        rig.report("a", waiting("ContainerCreating"));
        rig.pass(100);
        rig.report("a", waiting_for("CreateContainerConfigError", refusal));
        rig.pass(59);
        assert_eq!(rig.outcome("a"), "", "the time that the pull took does not count");
        rig.pass(3);
        assert!(message(&rig, "a").contains("before Kubernetes 1.33"));
    }
}

#[test]
fn a_job_without_a_target_says_what_keeps_a_pod_from_being_one() {
    let mut rig = Rig::new(json!({}), [in_init("a")]);
    rig.pass(2);
    let message = &rig.job.status.condition("Reconciling").unwrap().message;
    assert!(message.contains("pod a") && message.contains("init container wait"), "{message}");
}

#[test]
fn a_pod_whose_target_process_cannot_be_found_fails_and_is_not_entered() {
    let mut rig =
        Rig::new(json!({"inherit": ["Process"]}), [Pod { processes: Processes::OfPod, ..pod("a") }, pod("b")]);
    rig.finish_all(|_| exited(0));
    assert_eq!((rig.outcome("a").as_str(), rig.patched), ("Failed/TargetNotFound", vec!["b".to_owned()]));
}

#[test]
fn a_termination_message_at_the_kubelets_limit_gets_a_warning() {
    for (bytes, warns) in [(4095, false), (4096, true)] {
        let mut rig = Rig::new(json!({}), [pod("a")]);
        rig.report("a", ContainerState::Exited(Exit { message: "x".repeat(bytes).into(), ..Exit::default() }));
        assert_eq!(message(&rig, "a").contains("may have been cut"), warns);
    }
}
