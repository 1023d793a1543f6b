//! `shell`: many questions to the same pods.

use std::{
    io::Write,
    process::{ChildStdin, Command, Stdio},
};

use super::Fleet;
use crate::world::{
    eventually,
    plugin::{Running, spawn},
    run,
};

#[test]
fn a_script_keeps_its_folder_and_variables_and_narrows_to_a_group() {
    let fleet = Fleet::of(3);
    fleet.in_pod("touch /tmp/odd");
    let script = "cd /tmp\r\nword=kept\r\nls\n:only 2\ncat <<END\n$(hostname) $word\nEND\n:all\nfor n in 1; do\necho $PWD\ndone\n";
    let output = run(&mut fleet.command("shell -l app=web", &[]), script);
    let out = String::from_utf8_lossy(&output.stdout);
    let end = "[2] 1 pod said: web-0\n    odd\n\n[1] 1 pod said: web-0\n    web-0 kept\n\n[1] 3 pods said: web-0, web-1, web-2\n    /tmp\n\n";
    assert!(output.status.success() && out.ends_with(end), "{output:?}");
    let output =
        run(&mut fleet.command("shell -l app=web", &[]), "false\n:>/dev/null\necho on\n:only 7\ntouch /tmp/too-many\n");
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stdout).contains("    on\n"),
        "{output:?}"
    );
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        said.starts_with("line 1: 0 pods succeeded") && said.contains("line 4: the last answer has no group"),
        "{said}"
    );
    let unfinished = run(&mut fleet.command("shell -l app=web", &[]), "true\nif true; then\n");
    assert_eq!(unfinished.status.code(), Some(1), "{unfinished:?}");
    let broken = run(&mut fleet.command("shell -l app=web", &[]), "if false; then\ndone\ntouch /tmp/inside\nfi\n");
    assert!(String::from_utf8_lossy(&broken.stderr).contains("ends at a syntax error"), "{broken:?}");
    let long = format!("wc -c <<'END'\n{}touch /tmp/text\nEND\n", "#########\n".repeat(14_000));
    let output = run(&mut fleet.command("shell -l app=web", &[]), &long);
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).ends_with("    140016\n\n"),
        "{output:?}"
    );
    assert_eq!(fleet.in_pod("ls /tmp"), "odd\n");
    fleet.is_as_it_was();
}

#[test]
fn a_script_ends_at_a_line_that_a_limit_has_cut_short() {
    let fleet = Fleet::of(3);
    for flags in ["--slow-start --max-failures 0", "--max-failures 0"] {
        let output = run(&mut fleet.command(&format!("shell -l app=web {flags}"), &[]), "cd /nope\ntouch /tmp/ran\n");
        assert_eq!(output.status.code(), Some(1), "{output:?}");
    }
    assert!(fleet.exec("--expect-same", "ls /tmp").succeeds().contains("(no output)"));
}

/// The plugin at a terminal.
struct Terminal {
    running: Running,
    keyboard: ChildStdin,
}

impl Terminal {
    fn open(fleet: &Fleet, words: &str) -> Terminal {
        let plugin = fleet.command(words, &[]);
        let words = std::iter::once(plugin.get_program()).chain(plugin.get_args()).map(|word| word.to_str().unwrap());
        let mut script = Command::new("script");
        script.args([
            "--quiet",
            "--return",
            "--command",
            &format!("exec {}", Vec::from_iter(words).join(" ")),
            "/dev/null",
        ]);
        script.envs(plugin.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut running =
            spawn(script.env("XDG_STATE_HOME", fleet.folder.path()).env("TERM", "dumb").stdin(Stdio::piped()));
        Terminal { keyboard: running.process.0.stdin.take().unwrap(), running }
    }

    /// Types once there have been this many prompts.
    fn press(&mut self, prompts: usize, keys: &str) {
        eventually("it prompts", || {
            if self.running.out().matches(")$ ").count() >= prompts { Ok(()) } else { Err(self.running.out()) }
        });
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }
}

#[test]
fn at_a_terminal_the_pods_that_missed_a_line_are_named_and_get_no_more() {
    let fleet = Fleet::of(3);
    let mut terminal = Terminal::open(&fleet, "shell -l app=web --slow-start --max-failures 0 --order ReverseOrdinal");
    for (prompts, keys) in (1..).zip(["cd /nope\n", "touch /tmp/ran\n", ":all\n", "\x04"]) {
        terminal.press(prompts, keys);
    }
    let out = terminal.running.end().succeeds();
    assert!(out.contains("did not run in 2 pods: web-0, web-1.") && out.contains("(1 of 3 pods)$ "), "{out}");
    assert_eq!(fleet.in_pod("ls /tmp"), "");
}

#[test]
fn at_a_terminal_ctrl_c_keeps_the_shells_and_a_pod_that_goes_is_reported_once() {
    let fleet = Fleet::of(2);
    let mut terminal = Terminal::open(&fleet, "shell -l app=web");
    terminal.press(1, "word=kept; f() { sleep 707; }; while :; do f; done\n");
    eventually("it runs", || fleet.runs("sleep 707"));
    terminal.press(1, "\x03");
    terminal.press(2, "");
    assert!(!fleet.runs("sleep 707"));
    fleet.world.kubectl(&["delete", "pod", "web-1"], "").unwrap();
    terminal.press(2, "echo is-$word\n");
    terminal.press(3, "true\n");
    terminal.press(4, "\x04");
    let out = terminal.running.end().succeeds();
    assert!(out.contains("is-kept") && out.matches("PodGone").count() == 1 && out.contains("(1 pod)$ "), "{out}");
    assert!(String::from_utf8(fleet.file("ejob/history")).unwrap().contains("echo is-$word"));
    fleet.is_as_it_was();
}

#[test]
fn more_pods_than_open_files_are_refused_before_any_is_entered() {
    let fleet = Fleet::of(2);
    fleet.under_shell(r#"ulimit -n 50; echo hostname | "$@""#, "shell -l app=web", &[]).fails(2, "ulimit -n");
    fleet.under_shell(r#"ulimit -S -n 50; echo hostname | "$@""#, "shell -l app=web", &[]).succeeds();
}
