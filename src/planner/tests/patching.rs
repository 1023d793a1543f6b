//! Patches that are refused, fail, or are never answered.

use std::time::Duration;

use serde_json::json;

use super::rig::*;
use crate::api::{error::ApiError, pod::Pod};

fn refused_while(behind_the_watch: impl FnOnce(&mut Rig)) -> Rig {
    let mut rig = Rig::new(json!({"replicas": 1}), [pod("a"), pod("b")]);
    behind_the_watch(&mut rig);
    rig.answer("a", Err(error(422)));
    rig.pass(1);
    rig
}

#[test]
fn a_refused_pod_fails_with_the_servers_message_and_keeps_its_place() {
    let rig = refused_while(|_| ());
    assert_eq!((rig.state().as_str(), rig.outcome("a").as_str()), ("Failed/PodsFailed.", "Failed/Refused"));
    assert_eq!(rig.job.status.failures[0].message, "the server said 422");
}

#[test]
fn a_refusal_from_a_pod_that_is_gone_or_replaced_is_forgotten() {
    let replacement = Pod { uid: "another".into(), ..pod("a") };
    for rig in [
        refused_while(|rig| _ = rig.pods.remove("a")),
        refused_while(|rig| _ = rig.pods.insert("a".into(), replacement)),
    ] {
        assert_eq!((rig.outcome("a"), rig.patched), (String::new(), vec!["a".to_owned(), "b".to_owned()]));
    }
}

#[test]
fn a_refusal_from_a_pod_that_has_our_container_means_injected() {
    let rig = refused_while(|rig| rig.unseen("a", running()));
    assert_eq!((rig.job.status.running, rig.job.status.failed, rig.patched.len()), (1, 0, 1));
}

#[test]
fn a_refusal_from_a_pod_that_has_anothers_container_means_name_taken() {
    let mut rig = refused_while(|rig| rig.pods.get_mut("a").unwrap().ephemeral = probe("another-job", running()));
    rig.report("b", exited(0));
    assert_eq!((rig.state().as_str(), rig.outcome("a").as_str()), ("Succeeded/Completed.", "Skipped/NameTaken"));
}

#[test]
fn other_errors_are_retried_in_the_same_slot_until_the_start_timeout() {
    for failure in [error(409), error(429), error(500), ApiError::unanswered("reset")] {
        let mut rig = Rig::new(json!({"startTimeoutSeconds": 20}), [pod("a"), pod("b")]);
        for _ in 0..2 {
            rig.answer("a", Err(failure.clone()));
            rig.pass(11);
        }
        assert_eq!(rig.patched, ["a", "a", "a"]);
        rig.answer("a", Err(failure.clone()));
        rig.pass(1);
        assert_eq!((rig.outcome("a").as_str(), rig.patched[3].as_str()), ("Failed/PatchFailed", "b"));
    }
}

#[test]
fn retry_after_rests_the_whole_job() {
    let mut rig = Rig::new(json!({"parallelism": 2}), pods(3));
    rig.answer("p0000", Err(ApiError { retry_after: Some(Duration::from_secs(5)), ..error(429) }));
    rig.report("p0001", exited(0));
    rig.pass(4);
    assert_eq!(rig.patched.len(), 2);
    rig.pass(1);
    assert_eq!(rig.patched[2..], ["p0000", "p0002"]);
}

#[test]
fn an_unanswered_patch_is_not_sent_again_while_paused_and_still_counts_if_it_landed() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.edit("paused", json!(true));
    rig.answer("a", Err(ApiError::unanswered("timed out")));
    rig.pass(10);
    rig.unseen("a", exited(0));
    rig.pass(10);
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Succeeded/Completed.", 1));
}

#[test]
fn a_pod_that_vanishes_after_an_unanswered_patch_is_lost() {
    let mut rig = Rig::new(json!({"replicas": 1}), [pod("a"), pod("b")]);
    rig.answer("a", Err(error(504)));
    rig.planner.pod_vanished("uid-a", rig.now);
    rig.run();
    assert_eq!((rig.outcome("a").as_str(), rig.patched.len()), ("Failed/Lost", 1));
}

#[test]
fn the_read_for_inherit_is_retried_until_the_start_timeout() {
    for (outage, state) in [(100, "Succeeded/Completed."), (301, "Failed/PodsFailed.")] {
        let mut rig = Rig::new(json!({"inherit": ["User"]}), []);
        rig.read_error = Some(error(503));
        rig.add(pod("a"));
        rig.pass(outage);
        rig.read_error = None;
        rig.pass(8);
        rig.finish_all(|_| exited(0));
        assert_eq!(rig.state(), state);
    }
}

#[test]
fn a_job_whose_patch_fails_does_not_contest_the_pod() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.answer("a", Err(error(500)));
    assert!(!rig.planner.contests(rig.job.spec.as_ref().unwrap(), "uid-a"));
}
