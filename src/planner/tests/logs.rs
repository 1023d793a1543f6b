//! Keeping logs with the results.

use std::time::Duration;

use serde_json::json;

use super::rig::*;
use crate::{
    api::pod::{ContainerState, Exit},
    time::after,
};

#[test]
fn a_log_holds_no_slot_and_a_failed_fetch_changes_no_outcome() {
    let mut rig = Rig::new(json!({"captureLogs": {}}), [pod("a"), pod("b")]);
    rig.finish_all(|_| exited(0));
    assert_eq!((rig.patched.len(), rig.logs.len(), rig.records().count()), (2, 2, 0));
    rig.answer_log(Ok(b"caf\xe9\n"));
    rig.answer_log(Err(error(500)));
    assert_eq!(rig.state(), "Succeeded/Completed.");
    let kept: Vec<_> =
        rig.records().map(|it| (it.containers[0].log.as_deref(), it.containers[0].log_error.as_str())).collect();
    assert_eq!(kept, [(Some("caf\u{fffd}\n"), ""), (None, "the server said 500")]);
}

#[test]
fn a_job_keeps_16_mib_of_logs_even_across_a_restart() {
    let mut rig = Rig::new(json!({"captureLogs": {"tailBytes": 65536}}), pods(300));
    let answer_logs = |rig: &mut Rig| {
        while !rig.logs.is_empty() {
            rig.answer_log(Ok(&[b'x'; 60_000]));
        }
    };
    for number in 0..100 {
        rig.report(&format!("p{number:04}"), exited(0));
        answer_logs(&mut rig);
    }
    rig.pass(1);
    rig.restart();
    rig.finish_all(|_| exited(0));
    answer_logs(&mut rig);
    let containers = || rig.records().map(|record| &record.containers[0]);
    assert_eq!(containers().filter_map(|it| it.log.as_ref()).map(String::len).sum::<usize>(), 16 << 20);
    assert!(containers().all(|it| it.log.as_ref().is_some_and(|log| log.len() == 60_000)
        || it.log_truncated
        || !it.log_error.is_empty()));
    assert_eq!(rig.job.status.succeeded, 300);
}

#[test]
fn logs_that_never_come_do_not_hold_results_back_for_long() {
    let mut rig = Rig::new(json!({"captureLogs": {}}), pods(20));
    rig.finish_all(|_| exited(0));
    rig.pass(62);
    assert_eq!(rig.job.status.succeeded as usize, 20 - rig.logs.len());
}

#[test]
fn a_log_that_was_altered_says_so() {
    let mut rig = Rig::new(json!({"captureLogs": {}}), [pod("a"), pod("b")]);
    rig.finish_all(|_| exited(0));
    rig.answer_log(Ok(b"caf\xe9"));
    rig.answer_log(Ok("caf\u{fffd}".as_bytes()));
    assert_eq!(rig.records().map(|it| it.message.contains("not UTF-8")).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_running_commands_first_line_is_looked_for_ever_more_slowly_and_until_it_is_found() {
    let mut rig = Rig::new(json!({"captureLogs": {}}), [pod("a")]);
    rig.report("a", running());
    rig.pass(60);
    assert_eq!(rig.first_line_reads, 9);
    rig.first_line = Some(rig.now);
    rig.pass(600);
    rig.report("a", exited(0));
    assert_eq!((rig.first_line_reads, rig.expected_first_line), (10, rig.first_line));
}

#[test]
fn after_a_restart_a_log_that_begins_late_gets_a_warning() {
    for (restarts, first_line, warns) in [(true, 50, true), (true, 1, false), (false, 50, false)] {
        let mut rig = Rig::new(json!({"captureLogs": {}}), [pod("a")]);
        let started = rig.now;
        rig.report("a", ContainerState::Running { started: Some(started), id: Default::default() });
        rig.pass(60);
        rig.first_line = Some(after(started, Duration::from_secs(first_line)));
        if restarts {
            rig.restart();
        }
        rig.pass(60);
        rig.report("a", ContainerState::Exited(Exit { started: Some(started), ..Exit::default() }));
        rig.answer_log(Ok(b"done\n"));
        rig.pass(2);
        assert_eq!(rig.records().next().unwrap().message.contains("not watched"), warns);
    }
}
