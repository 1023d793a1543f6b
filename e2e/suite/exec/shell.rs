//! `shell`: many questions to the same pods.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use super::Fleet;
use crate::world::{eventually, plugin::spawn, run};

#[test]
fn a_script_keeps_its_folder_and_variables_and_narrows_to_a_group() {
    let fleet = Fleet::of(3);
    fleet.in_pod("touch /tmp/odd");
    let script = "cd /tmp\r\nword=kept\r\nls\n:only 2\ncat <<END\n$(hostname) $word\nEND\n:all\nfor n in 1; do\necho $PWD\ndone\n";
    let output = run(&mut fleet.command("shell -l app=web", &[]), script);
    let out = String::from_utf8_lossy(&output.stdout);
    let end = "[2] 1 pod said: web-0\n    odd\n\n[1] 1 pod said: web-0\n    web-0 kept\n\n[1] 3 pods said: web-0, web-1, web-2\n    /tmp\n\n";
    assert!(output.status.success() && out.ends_with(end), "{output:?}");
    let output = run(&mut fleet.command("shell -l app=web", &[]), "fi\necho on\n:only 7\ntouch /tmp/too-many\n");
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stdout).contains("    on\n"),
        "{output:?}"
    );
    assert_eq!(fleet.in_pod("ls /tmp"), "odd\n");
    fleet.is_as_it_was();
}

#[test]
fn at_a_terminal_ctrl_c_keeps_the_shells_and_a_pod_that_goes_is_reported_once() {
    let fleet = Fleet::of(2);
    let plugin = fleet.command("shell -l app=web", &[]);
    let words = std::iter::once(plugin.get_program()).chain(plugin.get_args()).map(|word| word.to_str().unwrap());
    let mut terminal = Command::new("script");
    terminal.args([
        "--quiet",
        "--return",
        "--command",
        &format!("exec {}", Vec::from_iter(words).join(" ")),
        "/dev/null",
    ]);
    terminal
        .envs(plugin.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .env("XDG_STATE_HOME", fleet.folder.path());
    let mut running = spawn(terminal.env("TERM", "dumb").stdin(Stdio::piped()));
    let mut keyboard = running.process.0.stdin.take().unwrap();
    let mut press = |prompts: usize, keys: &str| {
        eventually("it prompts", || {
            if running.out().matches(")$ ").count() >= prompts { Ok(()) } else { Err(running.out()) }
        });
        keyboard.write_all(keys.as_bytes()).unwrap();
    };
    press(1, "word=kept; while :; do sleep 707; done\n");
    eventually("it runs", || fleet.runs("sleep 707"));
    press(1, "\x03");
    press(2, "");
    assert!(!fleet.runs("sleep 707"));
    fleet.world.kubectl(&["delete", "pod", "web-1"], "").unwrap();
    press(2, "echo is-$word\n");
    press(3, "true\n");
    press(4, "\x04");
    let out = running.end().succeeds();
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
