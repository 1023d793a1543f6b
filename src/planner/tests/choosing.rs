//! Which pods are entered, awaited and skipped.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::rig::*;
use crate::api::pod::{Pod, PodPhase};

fn pending(name: &str) -> Pod {
    Pod { phase: PodPhase::Pending, ..pod(name) }
}

#[test]
fn the_oldest_pods_go_first_and_ties_go_by_name() {
    let newer = Pod { created: Timestamp::from_second(9).unwrap(), ..pod("a") };
    let mut rig = Rig::new(json!({}), [newer, pod("c"), pod("b")]);
    rig.finish_all(|_| exited(0));
    assert_eq!(rig.patched, ["b", "c", "a"]);
}

#[test]
fn each_obstacle_is_recorded_at_the_end_and_holds_nothing_up() {
    let blocked = [
        (Pod { terminating: true, ..pod("a") }, "Terminating"),
        (Pod { phase: PodPhase::Finished, containers: [].into(), ..pod("b") }, "Finished"),
        (Pod { is_static: true, ..pod("c") }, "Static"),
        (Pod { containers: [].into(), ..pod("d") }, "NoSuchContainer"),
        (Pod { ephemeral: probe("another-job", running()), ..pod("e") }, "NameTaken"),
        (Pod { node: "".into(), ..pending("f") }, "NoNode"),
    ];
    let mut rig = Rig::new(json!({}), blocked.iter().map(|(pod, _)| pod.clone()).chain([pod("good")]));
    assert_eq!((rig.job.status.matched, rig.job.status.skipped, rig.records().count()), (1, 6, 0));
    rig.report("good", exited(0));
    assert_eq!(rig.state(), "Succeeded/Completed.");
    for (pod, reason) in blocked {
        assert_eq!(rig.outcome(&pod.name), format!("Skipped/{reason}"));
    }
}

#[test]
fn a_pod_whose_target_container_is_down_takes_no_slot_and_is_entered_later() {
    let mut down = pod("a");
    down.containers[0].running = false;
    let mut rig = Rig::new(json!({}), [down, pod("b")]);
    rig.report("b", exited(0));
    rig.pass(29);
    rig.change("a", |pod| pod.containers[0].running = true);
    rig.report("a", exited(0));
    assert_eq!((rig.state().as_str(), rig.job.status.succeeded), ("Succeeded/Completed.", 2));
}

#[test]
fn pods_that_are_not_running_are_awaited_once_even_across_a_restart() {
    let mut rig = Rig::new(json!({}), [pod("a"), pending("b"), pending("c")]);
    rig.report("a", exited(0));
    rig.pass(20);
    rig.change("b", |pod| pod.phase = PodPhase::Running);
    rig.report("b", exited(0));
    rig.restart();
    rig.pass(9);
    assert_eq!(rig.state(), "Running/AwaitingPods");
    rig.pass(2);
    assert_eq!((rig.state().as_str(), rig.outcome("c").as_str()), ("Succeeded/Completed.", "Skipped/NotRunning"));
}

#[test]
fn until_a_first_target_comes_the_job_waits() {
    let hopeless = Pod { is_static: true, ..pod("static") };
    let finished = Pod { phase: PodPhase::Finished, ..pod("evicted") };
    for pods in [vec![], vec![finished], vec![hopeless, pending("a")]] {
        let mut rig = Rig::new(json!({}), pods);
        rig.pass(3600);
        assert_eq!(rig.state(), "Waiting/MatchedEmpty");
        rig.add(pod("late"));
        assert_eq!(rig.patched, ["late"]);
    }
}

#[test]
fn a_job_whose_live_pods_can_never_be_entered_has_no_targets() {
    let rig = Rig::new(json!({}), [Pod { containers: [].into(), ..pod("a") }, Pod { terminating: true, ..pod("b") }]);
    assert_eq!(rig.state(), "Failed/NoTargets.");
}

#[test]
fn a_pod_deleted_before_its_patch_is_forgotten_and_another_takes_its_place() {
    let mut rig = Rig::new(json!({"replicas": 2}), [pod("a"), pod("b"), pod("c")]);
    rig.delete("b");
    rig.finish_all(|_| exited(0));
    assert_eq!((rig.state().as_str(), rig.outcome("b").as_str()), ("Succeeded/Completed.", ""));
    assert_eq!(rig.patched, ["a", "c"]);
}

#[test]
fn a_claim_authorises_nothing() {
    let mut rig = Rig::new(json!({}), [pod("a"), pod("b")]);
    assert_eq!(rig.pages[0].journal.claims.len(), 2);
    rig.change("b", |pod| pod.labels = Default::default());
    rig.report("a", exited(0));
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Succeeded/Completed.", 1));
}

#[test]
fn lowering_replicas_gives_back_claims_and_match_stays_above_those_in_flight() {
    let mut rig = Rig::new(json!({"parallelism": 2}), pods(6));
    rig.edit("replicas", json!(1));
    rig.finish_all(|_| exited(0));
    assert_eq!((rig.state().as_str(), rig.job.status.matched, rig.patched.len()), ("Succeeded/Completed.", 2, 2));
}

#[test]
fn an_older_job_gets_a_moment_to_take_a_pod_but_cannot_hold_it() {
    let mut rig = Rig::new(json!({}), []);
    rig.contested = true;
    rig.add(pod("a"));
    rig.pass(1);
    assert!(rig.patched.is_empty());
    rig.pass(1);
    assert_eq!(rig.patched, ["a"]);
}

#[test]
fn a_job_contests_only_the_pods_that_it_has_a_slot_for() {
    let rig = Rig::new(json!({}), [pod("a"), pod("b")]);
    let same_names = rig.job.spec.as_ref().unwrap();
    assert!(rig.planner.contests(same_names, "uid-a") && !rig.planner.contests(same_names, "uid-b"));
}

#[test]
fn a_pod_that_leaves_the_watch_is_read_until_its_command_ends_and_one_not_yet_entered_is_let_go() {
    let mut rig = Rig::new(json!({}), ["a", "b", "c"].map(pod));
    rig.report("a", running());
    for uid in ["uid-a", "uid-b"] {
        rig.planner.pod_left(uid, rig.now);
    }
    rig.run();
    rig.pods.get_mut("a").unwrap().ephemeral = probe("job-uid", exited(3));
    rig.pass(3);
    rig.report("c", exited(0));
    assert_eq!((rig.outcome("a").starts_with("Failed/"), rig.records().count()), (true, 2));
    assert_eq!(rig.patched, ["a", "c"]);
}

#[test]
fn a_job_says_so_if_it_cannot_read_a_pod_that_has_left_the_watch() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.report("a", running());
    rig.read_error = Some(error(500));
    rig.planner.pod_left("uid-a", rig.now);
    rig.run();
    rig.pass(120);
    assert_eq!(rig.job.status.stall().map(|it| &*it.reason), Some("PodNotRead"));
}

#[test]
fn node_names_narrow_the_selector() {
    let mut rig = Rig::new(json!({"nodeNames": ["other"]}), [pod("a"), Pod { node: "other".into(), ..pod("b") }]);
    rig.finish_all(|_| exited(0));
    assert_eq!((rig.records().count(), rig.patched), (1, vec!["b".into()]));
}
