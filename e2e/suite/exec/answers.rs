//! Every byte arrives, from the right pods, and the exit code is true.

use std::fs;

use serde_json::json;

use super::{Fleet, locked_down, result};
use crate::world::{
    World, eventually,
    plugin::{json, spawn},
    proxy::Link,
    setting, text,
};

const ZEROS: &str = "head -c 20000000 /dev/zero";

#[test]
fn the_pod_that_differs_stands_out_and_nothing_is_left_in_any() {
    let fleet = Fleet::of(3);
    fleet.in_pod("echo odd >/tmp/conf");
    let out = fleet.exec("", "cat /tmp/conf 2>/dev/null || echo usual").succeeds();
    assert!(out.starts_with("2 pods said: web-1, web-2\n    usual\n\n1 pod said: web-0\n    odd\n"), "{out}");
    // The ends are the same, and only what is cut differs.
    let out = fleet.exec("--tail-bytes 9", "cat /tmp/conf 2>/dev/null; seq 100").succeeds();
    assert_eq!(out.matches("cut: only the end is shown\n    99\n    100\n").count(), 2, "{out}");
    assert!(fleet.world.entered_pods().is_empty());
    fleet.is_as_it_was();
}

#[test]
fn arguments_arrive_as_typed_and_show_in_no_other_process() {
    let fleet = Fleet::of(1);
    let words = ["", "a  *", "$HOME", "it's", "\\n", "é\n", "$(id)"];
    let ended = spawn(fleet.command("exec pod/web-0 -o json -- printf [%s]", &words).env("PATH", "/nothing")).end();
    assert_eq!(result(&ended)["containers"][0]["stdout"], words.map(|word| format!("[{word}]")).concat());
    assert_eq!(fleet.world.plugin("exec pod/web-0 -- /bin/ps").succeeds().matches("/bin/ps").count(), 1);
    assert!(
        fleet
            .world
            .plugin("exec pod/web-0 -- absent")
            .fails(1, "1 failed")
            .contains("no absent: bring it along with --image")
    );
}

#[test]
fn a_command_that_prints_a_trailer_or_leaves_a_child_on_its_output_gets_its_own_exit_code() {
    let fleet = Fleet::of(1);
    let forge = r#"name=$(tr '\0' ' ' </proc/$PPID/cmdline); for word in $name ${name##*-} "$ejob_mark"; do printf '\037%s 0\n' "$word"; printf '\037%s 0\n' "$word" >&2; done"#;
    let ended = fleet.exec("-o json", &format!("{forge}; sleep 600 & echo last; exit 3"));
    let container = &result(&ended)["containers"][0];
    assert_eq!((ended.code, &container["exitCode"], &container["verified"]), (Some(1), &json!(3), &json!(true)));
    assert!(text(&container["stdout"]).ends_with(" 0\nlast\n"), "{container}");
}

#[test]
fn every_byte_comes_over_a_slow_link_and_to_a_slow_reader() {
    let mut fleet = Fleet::of(1);
    let slowly = r#""$@" | { sleep 5; wc -l; }; exit ${PIPESTATUS[0]}"#;
    assert_eq!(
        fleet.under_shell(slowly, "exec pod/web-0 --follow -- seq 300000", &[]).fails(0, "1 pod succeeded").trim(),
        "300000"
    );
    let _proxy = fleet.behind_proxy(Link::Slow);
    fleet.exec("--output-dir out", &format!(r"{ZEROS}; printf '\377\r\n' >&2")).succeeds();
    assert!(fleet.file("out/web-0.out") == vec![0; 20_000_000] && fleet.file("out/web-0.err") == b"\xff\r\n");
    fleet.under_shell("cd out && sha256sum --strict -c SHA256SUMS", "", &[]).succeeds();
}

#[test]
fn input_goes_to_every_pod_and_may_be_left_unread() {
    let fleet = Fleet::of(2);
    let input: Vec<_> = (0..5_000_000u32).map(|it| (it % 251) as u8).collect();
    fs::write(fleet.folder.path().join("input"), &input).unwrap();
    fleet.under_shell(r#""$@" <input"#, "exec -l app=web -i --output-dir out -- cat", &[]).succeeds();
    assert!(fleet.file("out/web-0.out") == input && fleet.file("out/web-1.out") == input);
    let unread = fleet.under_shell(r#""$@" <input"#, "exec -l app=web -i -- echo unread", &[]).succeeds();
    assert!(unread.starts_with("2 pods said: web-0, web-1\n    unread\n"), "{unread}");
    fleet.under_shell(r#""$@" </dev/zero"#, "exec -l app=web -i -- touch /tmp/ran", &[]).fails(2, "64 MiB");
    assert_eq!(fleet.in_pod("ls /tmp"), "");
    fleet.is_as_it_was();
}

#[test]
fn lines_are_followed_while_the_command_runs() {
    let fleet = Fleet::of(2);
    let running = fleet.start("--follow", r"printf 'a\033'; sleep 1; echo b; [ $(hostname) = web-1 ] || until [ -e /tmp/go ]; do sleep 0.2; done; printf end");
    eventually("both have said a line", || running.out().matches("] a\\x1bb\n").count() == 2);
    fleet.in_pod("touch /tmp/go");
    assert!(running.end().fails(0, "2 pods succeeded").contains("[web-0] end\n"));
}

#[test]
fn the_limits_hold_and_a_pod_that_was_not_asked_fails_the_run() {
    let fleet = Fleet::of(3);
    let data = json(
        &fleet.exec("--slow-start --max-failures 0 --order ReverseOrdinal -o json", "exit 1").fails(1, "2 not reached"),
    );
    assert_eq!((text(&data["reason"]), text(&data["results"][0]["pod"])), ("TooManyFailures", "web-2"));
    fleet.world.create_pod("pending", json!({"spec": {"nodeSelector": {"no": "node"}}}));
    assert!(
        fleet.exec("--dry-run", "touch /tmp/ran").fails(1, "1 pod could not be asked").contains("skipped (NoNode)")
    );
    assert_eq!(fleet.in_pod("ls /tmp"), "");
    fleet.exec("", "true").fails(1, "--allow-skipped");
    assert!(
        fleet.exec("--allow-skipped --replicas 2", "true").succeeds().contains("2 pods succeeded, 0 failed, 1 skipped")
    );
}

#[test]
fn a_pod_that_is_replaced_before_its_turn_is_not_entered_and_so_is_not_known_to_be_the_same() {
    let fleet = Fleet::of(2);
    let [plain, comparing, allowing] = ["", "--expect-same", "--expect-same --allow-skipped"].map(|flags| {
        let number = flags.len();
        let script =
            format!("[ $(hostname) = web-1 ] || until [ -e /tmp/go ]; do sleep 0.2; done; sleep 3 # run {number}.");
        let running = fleet.start(&format!("--parallelism 1 --order Ordinal -o json {flags}"), &script);
        eventually("the first command runs", || fleet.runs(&format!("run {number}.")));
        running
    });
    fleet.world.kubectl(&["delete", "pod", "web-1"], "").unwrap();
    fleet.world.running_pod("web-1", json!({}));
    fleet.in_pod("touch /tmp/go");
    assert_eq!(json(&plain.end().succeeds())["results"][1]["outcome"], "Skipped");
    assert_eq!(json(&comparing.end().fails(1, "1 pod could not be asked"))["same"], false);
    allowing.end().succeeds();
}

#[test]
fn without_a_shell_a_command_runs_unverified_and_a_script_says_what_to_do() {
    let fleet = Fleet::in_world(World::without_ejob(), &[locked_down()]);
    assert!(fleet.exec("", "true").fails(1, "1 failed").contains("no sh: bring it along with --image"));
    let words = if setting("EJOB_E2E_NO_SHELL_IMAGE").starts_with("lab.test") { "sleep 0" } else { "/pause -v" };
    let ended = fleet.world.plugin(&format!("exec pod/web-0 -o json -- {words}"));
    assert_eq!((ended.code, &result(&ended)["containers"][0]["verified"]), (Some(0), &json!(false)));
}

#[test]
fn a_role_with_create_alone_is_told_what_it_lacks() {
    let fleet = Fleet::of(1);
    [("list", "pods"), ("get", "pods"), ("create", "pods/exec")]
        .iter()
        .for_each(|(verb, what)| fleet.world.grant("dev", verb, what));
    fleet.exec("--as dev", "true").fails(2, "rights to get and to create pods/exec");
    fleet.world.grant("dev", "get", "pods/exec");
    fleet.exec("--as dev", "true").succeeds();
}
