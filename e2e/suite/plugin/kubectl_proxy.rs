//! The `kubectl proxy` that holds the connection is this user's alone, and lives exactly as long as the plugin.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::{Command, Stdio},
};

use serde_json::json;

use super::{
    fleet,
    login::{Kubectl, Login, processes_using},
};
use crate::world::{
    World, eventually, items,
    plugin::{Running, json, spawn},
    run, text,
};

/// In a process group of its own, as a shell would start it. Returns when its command runs.
fn start(world: &World, login: &Login, flags: &str) -> Running {
    let running_commands = || {
        let pod = world.pod("web-0");
        let statuses = items(&pod["status"]["ephemeralContainerStatuses"]).iter();
        let running = statuses.filter(|it| it["state"]["running"].is_object()).map(|it| text(&it["name"]).to_owned());
        running.filter(|name| !name.contains("-stop")).collect::<BTreeSet<_>>()
    };
    let (before, script) = (running_commands(), "trap 'exit 1' TERM; sleep 600 & wait");
    let running = spawn(login.asking(Kubectl::Installed, flags, script).process_group(0));
    eventually("the command runs", || !running_commands().is_subset(&before));
    running
}

fn signal_group(running: &Running, signal: &str) {
    let group = format!("-{}", running.process.0.id());
    assert!(run(Command::new("bash").args(["-c", r#"kill -s "$0" -- "$1""#, signal, &group]), "").status.success());
}

fn leaves_nothing(login: &Login) {
    eventually("no process and no folder is left", || match (processes_using(&login.file("ejob-")), login.folders()) {
        (processes, folders) if processes.is_empty() && folders.is_empty() => Ok(()),
        left => Err(format!("{left:?}")),
    });
}

#[test]
fn other_users_can_neither_reach_it_nor_read_a_token_and_it_ends_with_a_plugin_that_is_killed() {
    let world = World::without_operator();
    fleet(&world, &[""]);
    let mut login = Login::new(&world);
    login.user = json!({});
    for whole_group in [false, true] {
        let running = start(&world, &login, &format!("--token {}", login.token));
        let [folder] = &login.folders()[..] else { panic!("{:?}", login.folders()) };
        assert_eq!(fs::metadata(folder).unwrap().permissions().mode() & 0o777, 0o700);
        let processes = processes_using(folder);
        assert!(processes.iter().any(|line| line.starts_with("kubectl proxy")), "{processes:?}");
        assert!(processes.iter().all(|line| !line.contains(&login.token)), "{processes:?}");
        if whole_group {
            signal_group(&running, "KILL")
        } else {
            running.process.signal("KILL")
        }
        leaves_nothing(&login);
    }
}

#[test]
fn a_signal_to_the_whole_process_group_leaves_a_way_to_cancel_the_job() {
    let world = World::without_operator();
    fleet(&world, &[""]);
    let login = Login::new(&world);
    for signal in ["INT", "HUP", "TERM"] {
        let running = start(&world, &login, "-o json");
        signal_group(&running, signal);
        let ended = running.end();
        assert_eq!((ended.code, &json(&ended.out)["results"][0]["stopped"]), (Some(1), &json!(true)), "{ended:#?}");
        leaves_nothing(&login);
    }
}

#[test]
fn a_login_can_prompt_on_the_terminal() {
    let world = World::without_operator();
    fleet(&world, &[""]);
    let mut login = Login::new(&world);
    let script = r#"printf 'Password: ' >&2; read -r word; [ "$word" = sesame ] && credential $TOKEN"#;
    login.through_plugin(script, json!({"interactiveMode": "Always"}));
    let line = format!("{} run --local --dry-run -l app=web -- true", env!("CARGO_BIN_EXE_kubectl-ejob"));
    let mut terminal = login.equip(Command::new("script"), Kubectl::Installed);
    let mut running =
        spawn(terminal.args(["--quiet", "--return", "--command", &line, "/dev/null"]).stdin(Stdio::piped()));
    eventually("it prompts", || running.out().contains("Password: "));
    running.process.0.stdin.as_mut().unwrap().write_all(b"sesame\n").unwrap();
    assert!(running.end().succeeds().contains("web-0"));
    leaves_nothing(&login);
}
