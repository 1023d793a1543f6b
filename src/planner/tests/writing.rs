//! How much is written, and how often.

use serde_json::json;

use super::rig::*;
use crate::api::pod::{ContainerState, Exit, Pod};

#[test]
fn a_freed_slot_is_refilled_at_once_while_results_ride_along_with_claims() {
    let mut rig = Rig::new(json!({"parallelism": 10}), pods(1000));
    rig.finish_all(|_| exited(0));
    assert_eq!((rig.job.status.succeeded, rig.status_writes), (1000, 2));
    assert!(rig.page_writes <= 30, "{} page writes", rig.page_writes);
}

#[test]
fn a_job_with_nothing_new_writes_nothing() {
    let mut rig = Rig::new(json!({}), pods(2));
    rig.report("p0000", running());
    rig.pass(2);
    let before = (rig.page_writes, rig.status_writes);
    rig.change("p0001", |_| ());
    rig.pass(3600);
    assert_eq!((rig.page_writes, rig.status_writes), before);
}

#[test]
fn pages_are_bounded_in_records_and_bytes() {
    let skipped = (0..2000).map(|number| Pod { terminating: true, ..pod(&format!("s{number}")) });
    let mut rig = Rig::new(json!({"parallelism": 300}), pods(600).into_iter().chain(skipped));
    rig.finish_all(|_| ContainerState::Exited(Exit { message: "\u{1}".repeat(4096).into(), ..Exit::default() }));
    assert_eq!((rig.state().as_str(), rig.records().count()), ("Succeeded/Completed.", 2600));
    for page in &rig.pages {
        assert!(page.results.len() <= 500 && json!(page).to_string().len() < 512 << 10);
    }
}

#[test]
fn the_status_is_bounded_however_many_and_long_the_causes() {
    let mut rig = Rig::new(json!({"parallelism": 16}), (0..16).map(|it| pod(&format!("{it:x}").repeat(253))));
    rig.finish_all(|name| ContainerState::Waiting { reason: name.into(), message: "\"".repeat(9000).into() });
    rig.pass(300);
    assert_eq!((rig.job.status.failed, rig.job.status.failures.len()), (16, 10));
    assert!(json!(rig.job.status).to_string().len() < 16 << 10);
}

#[test]
fn events_mark_the_start_each_new_cause_and_the_end() {
    let mut rig = Rig::new(json!({}), pods(30));
    rig.finish_all(|name| exited(if name < "p0020" { 1 } else { 2 }));
    let reasons: Vec<_> = rig.planner.take_notices().into_iter().map(|notice| notice.reason).collect();
    assert_eq!(reasons, ["Started", "PodFailed", "PodFailed", "PodsFailed"]);
    assert_eq!(rig.job.status.failures.iter().map(|it| it.count).collect::<Vec<_>>(), [20, 10]);
}
