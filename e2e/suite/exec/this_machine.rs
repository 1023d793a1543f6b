//! What happens on the user's machine, such as a pager, `nohup` or `kill -9`, leaves nothing running in the pods.

use std::{fs, process::Stdio};

use serde_json::json;

use super::Fleet;
use crate::world::{Process, eventually, image, items, waiting::within};

#[test]
fn a_pager_that_is_not_read_holds_up_neither_a_limit_nor_a_signal() {
    let fleet = Fleet::of(2);
    for (limit, signal) in [("--pod-timeout 3", None), ("--deadline 4", None), ("", Some("TERM"))] {
        let mut plugin = fleet.command(&format!("exec -l app=web --follow {limit} -- yes forever"), &[]);
        let (_unread, pager) = std::io::pipe().unwrap();
        // With the signal, not even the last words can be written.
        let stderr = if signal.is_some() { Stdio::from(pager.try_clone().unwrap()) } else { Stdio::null() };
        let mut plugin = Process(plugin.stdout(pager).stderr(stderr).spawn().unwrap());
        if let Some(signal) = signal {
            eventually("it runs", || fleet.runs("yes forever"));
            plugin.signal(signal);
        }
        assert_eq!(eventually("the plugin exits", || plugin.exit()).code(), Some(1), "{limit}");
        assert!(!fleet.runs("forever"), "{limit}");
    }
    fleet.is_as_it_was();
}

#[test]
fn after_kill_9_the_command_is_stopped_and_a_toolbox_with_power_ends() {
    let fleet = Fleet::of(1);
    for flags in [String::new(), format!("--image {} --profile netadmin", image())] {
        let running = fleet.start(&flags, "exec yes forever");
        eventually("it runs", || fleet.runs("forever"));
        running.process.signal("KILL");
        eventually("it has ended", || !fleet.runs("forever"));
    }
    within(60, "the toolbox has ended", || {
        items(&fleet.world.pod("web-0")["status"]["ephemeralContainerStatuses"])[0]["state"]["terminated"].is_object()
    });
    fleet.is_as_it_was();
}

#[test]
fn under_nohup_a_terminal_that_closes_cancels_nothing() {
    let fleet = Fleet::of(1);
    let hang_up = r#"nohup "$@" & until [ -s nohup ]; do sleep 0.1; done; kill -HUP $!; wait $!"#;
    let flags = "exec pod/web-0 --follow --sh";
    let ended = fleet.under_shell(&format!("exec >nohup; {hang_up}"), flags, &["echo begun; sleep 3; echo finished"]);
    ended.fails(0, "1 pod succeeded");
    assert_eq!(fleet.file("nohup"), b"[web-0] begun\n[web-0] finished\n");
}

#[test]
fn a_reader_that_has_seen_enough_is_no_error_and_pods_that_were_not_reached_are_said() {
    let fleet = Fleet::of(2);
    let head = |flags: &str| {
        let words = format!("exec -l app=web --follow {flags} -- yes forever");
        fleet.under_shell(r#"set -o pipefail; "$@" | head -n 1"#, &words, &[])
    };
    assert!(head("").succeeds().ends_with("] forever\n"));
    head("--parallelism 1").fails(0, "closed before the command had run in 1 pod");
    head("--parallelism 1 --require-all").fails(1, "could not be written");
    fleet.under_shell(r#""$@" >/dev/full"#, "exec pod/web-0 -- hostname", &[]).fails(1, "cannot write the output");
    head("--output-dir out").fails(1, "could not be written");
    fleet.world.create_pod("pending", serde_json::json!({"spec": {"nodeSelector": {"no": "node"}}}));
    head("").fails(1, "skipped (NoNode): pending");
    head("--allow-skipped").succeeds();
    assert!(!fleet.runs("forever"));
    fleet.is_as_it_was();
}

#[test]
fn a_second_run_into_a_folder_says_what_it_replaces_and_keeps_what_it_cannot() {
    let fleet = Fleet::of(3);
    fleet.exec("--output-dir out", "echo old").succeeds();
    fleet.world.api.patch(&fleet.world.pod_path("web-2"), json!({"metadata": {"labels": {"app": "other"}}}));
    let second = fleet.exec("--output-dir out --pod-timeout 3", "echo new; [ $(hostname) = web-0 ] || sleep 300");
    assert!(second.err.contains("replaced an earlier run's output in out: web-0.out."), "{second:#?}");
    second.fails(1, "kept an earlier run's output in out: web-1.out, web-2.out.");
    let read = |name| fs::read_to_string(fleet.folder.path().join("out").join(name)).unwrap();
    assert_eq!(["web-0.out", "web-1.out", "web-1.out.partial"].map(read), ["new\n", "old\n", "new\n"]);
    assert_eq!(fleet.under_shell("cd out && sha256sum --strict -c SHA256SUMS", "", &[]).succeeds().lines().count(), 6);
}
