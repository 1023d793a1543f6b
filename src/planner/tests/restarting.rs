//! What a planner makes of the claims of the one before it.

use serde_json::json;

use super::rig::*;
use crate::{
    api::pod::Pod,
    planner::{Past, Planner},
};

#[test]
fn a_successor_counts_the_injected_pods_before_it_patches_any() {
    let mut rig = Rig::new(json!({"parallelism": 2}), pods(4));
    rig.unseen("p0000", running());
    rig.unseen("p0001", exited(0));
    rig.restart();
    assert_eq!(rig.patched, ["p0000", "p0001", "p0002"]);
}

#[test]
fn a_successor_keeps_to_the_order_of_the_claims() {
    let mut rig = Rig::new(json!({}), [pod("b")]);
    rig.pods.insert("a".into(), pod("a"));
    rig.restart();
    assert_eq!(rig.patched, ["b", "b"], "the first patch may still land, so its slot is not given to a");
}

#[test]
fn an_inherited_claim_keeps_its_slot_until_its_patch_can_no_longer_land() {
    let mut rig = Rig::new(json!({}), [pod("a"), pod("b")]);
    rig.pods.insert("a".into(), Pod { labels: Default::default(), ..pod("a") });
    rig.restart();
    rig.pass(26);
    assert_eq!(rig.patched, ["a"]);
    rig.pass(1);
    assert_eq!(rig.patched, ["a", "b"]);
}

#[test]
fn a_pod_that_vanished_meanwhile_is_lost_and_keeps_its_place_in_replicas() {
    let mut rig = Rig::new(json!({"replicas": 1}), [pod("a"), pod("b")]);
    rig.pods.remove("a");
    rig.restart();
    assert_eq!(
        (rig.state().as_str(), rig.outcome("a").as_str(), rig.patched.len()),
        ("Failed/PodsFailed.", "Failed/Lost", 1)
    );
}

#[test]
fn a_restart_does_not_reset_a_start_timeout() {
    let mut rig = Rig::new(json!({"startTimeoutSeconds": 60}), [pod("a")]);
    rig.report("a", waiting("ImagePullBackOff"));
    rig.pass(50);
    rig.restart();
    rig.pass(9);
    assert_eq!(rig.outcome("a"), "");
    rig.pass(2);
    assert_eq!(rig.outcome("a"), "Failed/ImagePullBackOff");
}

#[test]
fn a_shutdown_stores_results_at_once_and_gives_back_unused_claims() {
    let mut rig = Rig::new(json!({"parallelism": 2}), pods(6));
    rig.report("p0000", exited(0));
    rig.planner.shut_down();
    rig.run();
    let claimed: Vec<_> = rig.pages[0].journal.claims.iter().map(|claim| claim.pod.as_str()).collect();
    assert_eq!((claimed, rig.job.status.succeeded), (vec!["p0001", "p0002"], 1));
}

#[test]
fn a_successor_that_has_only_the_status_left_to_write_counts_from_the_pages() {
    let mut rig = Rig::new(json!({"activeDeadlineSeconds": 5, "stopPolicy": "Leave"}), pods(3));
    rig.report("p0000", running());
    let before_the_end = rig.job.clone();
    rig.pass(5);
    let end = std::mem::replace(&mut rig.job, before_the_end).status;
    rig.planner = Planner::resume(rig.job.clone(), settings("next"), Past::none(rig.now));
    rig.run();
    assert_eq!((rig.job.status.matched, rig.job.status.failed), (3, 1));
    assert_eq!(rig.job.status, end);
}
