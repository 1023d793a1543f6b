//! A command that is cut off is stopped, with its children and nothing else, and never runs twice.

use serde_json::json;

use super::{Fleet, result};
use crate::world::{eventually, proxy::Link, text};

#[test]
fn a_timeout_stops_a_command_that_ignores_sigterm_and_all_that_it_started_and_nothing_else() {
    let fleet = Fleet::of(1);
    fleet.exec("", "sleep 701 >/dev/null 2>&1 &").succeeds();
    let script = "trap '' TERM; (setsid sleep 702 &); env -i sleep 703 & echo begun; sleep 704";
    for (limit, reason) in [("--pod-timeout 2", "PodTimeout"), ("--deadline 8", "DeadlineExceeded")] {
        let result = result(&fleet.exec(&format!("{limit} -o json"), script));
        assert_eq!((text(&result["reason"]), &result["stopped"]), (reason, &json!(true)), "{result}");
        assert_eq!(result["containers"][0]["stdout"], "begun\n");
        assert_eq!([701, 702, 703, 704].map(|it| fleet.runs(&format!("sleep {it}"))), [true, false, false, false]);
    }
    fleet.is_as_it_was();
}

#[test]
fn ctrl_c_and_a_closed_terminal_stop_a_command_that_prints_for_ever() {
    let fleet = Fleet::of(1);
    for signal in ["INT", "HUP"] {
        let running = fleet.start("-o json", "while :; do echo forever; done");
        eventually("it runs", || fleet.runs("forever"));
        running.process.signal(signal);
        let ended = running.end();
        assert_eq!((ended.code, &result(&ended)["stopped"], fleet.runs("forever")), (Some(1), &json!(true), false));
    }
    fleet.is_as_it_was();
}

#[test]
fn a_full_disk_stops_the_command_and_leaves_no_file_that_looks_whole() {
    let fleet = Fleet::of(1);
    let ended = fleet.under_shell(
        r#"trap '' XFSZ; ulimit -f 64; "$@""#,
        "exec pod/web-0 --output-dir out --tail-bytes 9 -- yes forever",
        &[],
    );
    assert!(ended.fails(1, "could not be written").contains("cannot write out/web-0.out"));
    assert!(
        fleet.has("out/web-0.out.partial") && !fleet.has("out/web-0.out") && fleet.file("out/SHA256SUMS").is_empty()
    );
    fleet.under_shell(r#""$@" >/dev/full"#, "exec pod/web-0 --follow -- yes forever", &[]).fails(1, "No space left");
    assert!(!fleet.runs("forever"));
    fleet.is_as_it_was();
}

#[test]
fn a_broken_stream_is_a_failure_and_the_command_is_not_sent_again() {
    let mut fleet = Fleet::of(1);
    let proxy = fleet.behind_proxy(Link::Open);
    let running = fleet.start("-o json --output-dir out", "echo once >>/tmp/runs; echo half; exec sleep 705");
    eventually("it has said something", || {
        fleet.has("out/web-0.out.partial") && !fleet.file("out/web-0.out.partial").is_empty()
    });
    proxy.set(Link::Open);
    let result = result(&running.end());
    assert_eq!((text(&result["reason"]), &result["stopped"]), ("Interrupted", &json!(true)), "{result}");
    assert_eq!(
        (fleet.in_pod("cat /tmp/runs").as_str(), fleet.runs("sleep 705"), fleet.has("out/web-0.out")),
        ("once\n", false, false)
    );
    fleet.is_as_it_was();
}

#[test]
fn a_pod_that_is_deleted_under_its_command_says_so() {
    let fleet = Fleet::of(1);
    let running = fleet.start("-o json", "sleep 706");
    eventually("it runs", || fleet.runs("sleep 706"));
    fleet.world.api.delete(&fleet.world.pod_path("web-0"));
    let ended = running.end();
    assert_eq!((ended.code, text(&result(&ended)["reason"])), (Some(1), "PodGone"), "{ended:#?}");
}
