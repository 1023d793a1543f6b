//! A job that cannot go on says why, and carries on when it can. No limit gives way meanwhile.

use std::time::Duration;

use serde_json::json;

use super::rig::*;
use crate::planner::{Runner, Settings};

#[test]
fn a_job_finishes_though_every_page_write_takes_longer_than_a_patch_window() {
    let mut rig = Rig::new(json!({"parallelism": 2}), []);
    rig.page_takes = Duration::from_secs(11);
    pods(6).into_iter().for_each(|pod| rig.add(pod));
    for _ in 0..90 {
        rig.finish_all(|_| exited(0));
        rig.pass(1);
    }
    assert_eq!((rig.state().as_str(), rig.job.status.succeeded), ("Succeeded/Completed.", 6));
}

#[test]
fn a_successor_waits_for_the_whole_patch_window_of_a_write_that_is_dated_ahead() {
    let mut rig = Rig::new(json!({}), []);
    rig.page_takes = Duration::from_secs(11);
    rig.add(pod("a"));
    // The second write is stored at once, and its writer may patch until 21 s from now.
    rig.pass(11);
    rig.page_takes = Duration::ZERO;
    rig.pods.get_mut("a").unwrap().labels = Default::default();
    rig.pods.insert("b".into(), pod("b"));
    rig.restart();
    rig.pass(37);
    assert!(rig.patched.is_empty());
    rig.pass(1);
    assert_eq!(rig.patched, ["b"]);
}

#[test]
fn a_write_that_keeps_failing_is_a_stall_and_one_that_fails_once_is_not() {
    type Break = fn(&mut Rig, Option<crate::api::error::ApiError>);
    let ways: [(Break, _); 2] = [
        (|rig, error| rig.page_error = error, "ResultsNotStored"),
        (|rig, error| rig.finalizer_error = error, "FinalizerNotWritten"),
    ];
    for ((fail, reason), code) in ways.into_iter().zip([500, 409]) {
        let mut rig = Rig::new(json!({}), []);
        fail(&mut rig, Some(error(code)));
        rig.add(pod("a"));
        rig.pass(2);
        assert_eq!(rig.stall(), "");
        rig.pass(20);
        assert_eq!(rig.stall(), reason);
        assert!(rig.job.status.stall().unwrap().message.contains("the server said"));
        fail(&mut rig, None);
        rig.pass(20);
        assert_eq!((rig.stall(), rig.patched.len()), ("", 1));
    }
}

#[test]
fn a_status_that_cannot_be_written_is_said_once_in_an_event() {
    let mut rig = Rig::new(json!({}), []);
    rig.status_error = Some(error(500));
    rig.add(pod("a"));
    rig.pass(300);
    assert_eq!(rig.planner.take_notices().iter().filter(|it| it.reason == "Stalled").count(), 1);
}

#[test]
fn a_watch_that_keeps_failing_after_the_first_list_is_a_stall_until_it_is_back() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.report("a", running());
    for expected in ["", "PodsNotWatched", "PodsNotWatched"] {
        rig.planner.pods_unavailable(&error(403), rig.now);
        rig.run();
        rig.pass(8);
        assert_eq!(rig.stall(), expected);
    }
    rig.pass(6);
    assert_eq!((rig.stall(), rig.state().as_str()), ("", "Running/Running"));
}

#[test]
fn an_operator_without_its_rights_or_login_fails_no_pod_however_long_that_lasts() {
    for denial in [forbidden(), error(401)] {
        let mut rig = Rig::new(json!({"startTimeoutSeconds": 20}), [pod("a"), pod("b")]);
        for _ in 0..10 {
            rig.answer("a", Err(denial.clone()));
            rig.pass(11);
        }
        assert_eq!((rig.stall(), rig.job.status.failed), ("AccessDenied", 0));
        rig.answer("a", Err(error(500)));
        rig.pass(11);
        rig.finish_all(|_| exited(0));
        assert_eq!((rig.state().as_str(), rig.job.status.succeeded), ("Succeeded/Completed.", 2));
    }
}

#[test]
fn a_log_waits_for_the_right_to_read_it() {
    let mut rig = Rig::new(json!({"captureLogs": {}}), [pod("a")]);
    rig.report("a", exited(0));
    for _ in 0..10 {
        rig.answer_log(Err(forbidden()));
        rig.pass(10);
    }
    assert_eq!(rig.stall(), "AccessDenied");
    rig.answer_log(Ok(b"whole\n"));
    assert_eq!(rig.records().next().unwrap().containers[0].log.as_deref(), Some("whole\n"));
}

#[test]
fn a_cancel_ends_a_job_that_waits_for_its_rights() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.report("a", running());
    rig.read_error = Some(forbidden());
    rig.edit("cancel", json!(true));
    rig.pass(40);
    assert_eq!(rig.state(), "Failed/Cancelled.");
}

#[test]
fn the_plugin_does_not_wait_for_a_right() {
    let mut rig = Rig::unlisted(json!({}), [pod("a")]);
    rig.restart_with(Settings { runner: Runner::Plugin { tail_bytes: 1 }, ..settings("local") });
    rig.answer("a", Err(forbidden()));
    assert_eq!(rig.outcome("a"), "Failed/Refused");
}

#[test]
fn a_field_from_a_later_release_holds_the_job_until_a_deadline_or_cancel() {
    for (field, value, end) in
        [("cancel", json!(true), "Cancelled"), ("activeDeadlineSeconds", json!(5), "DeadlineExceeded")]
    {
        let mut rig = Rig::new(json!({"newLimit": 1}), [pod("a")]);
        rig.pass(3600);
        assert_eq!((rig.state().as_str(), rig.stall()), ("Paused/UnknownField", "UnknownField"));
        assert!(rig.job.status.stall().unwrap().message.starts_with("spec.newLimit "));
        rig.edit(field, value);
        assert_eq!((rig.state(), rig.patched.len()), (format!("Failed/{end}."), 0));
    }
}

#[test]
fn a_job_that_is_held_for_an_unknown_field_collects_its_results_and_does_not_call_them_all() {
    let mut rig = Rig::new(json!({}), [pod("a")]);
    rig.edit("newLimit", json!(1));
    rig.report("a", exited(0));
    rig.pass(60);
    assert_eq!((rig.state().as_str(), rig.job.status.succeeded), ("Paused/UnknownField", 1));
}

#[test]
fn a_job_whose_pages_and_entered_pods_are_deleted_enters_no_more_and_keeps_its_counts() {
    let mut rig = Rig::new(json!({"replicas": 6}), pods(12));
    for (name, code) in [("p0000", 0), ("p0001", 1), ("p0002", 0), ("p0003", 0)] {
        rig.report(name, exited(code));
        rig.pods.remove(name);
    }
    rig.report("p0004", running());
    rig.pass(2);
    rig.pages.clear();
    for _ in 0..2 {
        rig.restart();
        rig.pass(60);
    }
    rig.report("p0004", exited(0));
    let status = &rig.job.status;
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Failed/ResultsLost.", 5));
    assert_eq!((status.succeeded, status.failed, status.failures.len()), (4, 1, 1));
}

#[test]
fn a_page_that_is_missing_before_the_last_is_noticed() {
    let mut rig = Rig::new(json!({"parallelism": 10}), pods(400));
    (0..300).for_each(|number| rig.report(&format!("p{number:04}"), exited(0)));
    assert!(rig.pages.len() > 2 && rig.job.status.succeeded == 0, "only the numbers of the pages can show it");
    rig.pages.remove(1);
    let patched = rig.patched.len();
    rig.restart();
    rig.pass(60);
    assert_eq!((rig.state().as_str(), rig.patched.len()), ("Failed/ResultsLost.", patched));
}
