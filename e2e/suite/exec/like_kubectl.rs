//! A command does what it does under `kubectl exec`, whichever shell the image has. `plugin::exec::scripts` makes the same
//! comparison on many more commands, with no cluster.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{Fleet, result};
use crate::world::{World, image, items, plugin::json, plugin::spawn, run, setting, text};

/// web-0 has busybox as its sh, web-1 dash, and web-2 bash.
fn three_shells(shares_processes: bool) -> Fleet {
    let env = json!([
        {"name": "cluster.name", "value": "it's\n\"shop\""}, {"name": "my-flag", "value": ""}, {"name": "SHLVL", "value": "7"},
    ]);
    let as_bash = "ln -sf bash /bin/sh; trap 'exit 0' TERM; sleep 3600 & wait";
    let debian = setting("EJOB_E2E_DEBIAN_IMAGE");
    let containers = [
        json!({"env": env, "workingDir": "/tmp"}),
        json!({"env": env, "image": debian, "securityContext": {"runAsUser": 1000, "readOnlyRootFilesystem": true}}),
        json!({"env": env, "image": debian, "command": ["sh", "-c", as_bash]}),
    ];
    let specs = containers.map(|app| json!({"containers": [app], "shareProcessNamespace": shares_processes}));
    Fleet::in_world(World::without_ejob(), &specs)
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

#[test]
fn what_a_command_inherits_and_how_it_ends_are_the_same() {
    let fleet = three_shells(false);
    let commands: [&[&str]; 6] = [
        &["env"],
        &["grep", "-E", "^(Umask|SigBlk|SigIgn|Uid|Gid|Groups|CapEff):", "/proc/self/status"],
        &["ls", "/proc/self/fd", "/proc/self/cwd/"],
        &["sh", "-c", "echo $0 $# ${BASH_VERSION+bash}; cat; echo err >&2; exit 3"],
        &["sh", "-c", "kill -TERM $$"],
        &["sh", "-c", "trap 'kill 0' EXIT; echo before"],
    ];
    for command in commands {
        let ours = json(&spawn(&mut fleet.command("exec -l app=web -o json --", command)).end().out);
        assert_eq!(items(&ours["results"]).len(), 3);
        for record in items(&ours["results"]) {
            let mut kubectl = Command::new("kubectl");
            kubectl.env("KUBECONFIG", setting("EJOB_E2E_KUBECONFIG"));
            let theirs =
                run(kubectl.args(["-n", &fleet.world.namespace, "exec", text(&record["pod"]), "--"]).args(command), "");
            let [stdout, stderr] = [&theirs.stdout, &theirs.stderr].map(|it| String::from_utf8_lossy(it));
            let stderr = stderr.split("command terminated with exit code").next().unwrap();
            let said = &record["containers"][0];
            assert_eq!(
                (&said["exitCode"], sorted_lines(text(&said["stdout"])), text(&said["stderr"])),
                (&json!(theirs.status.code()), sorted_lines(&stdout), stderr),
                "{command:?} in {}",
                record["pod"]
            );
        }
    }
}

#[test]
fn pods_are_the_same_exactly_if_their_variables_are() {
    let named = |value| json!({"containers": [{"env": [{"name": "cluster.name", "value": value}]}]});
    let fleet = Fleet::in_world(World::without_ejob(), &["a", "a", "b"].map(named));
    let compare = |pods: &str| fleet.world.plugin(&format!("exec {pods} --mask-pod --expect-same -- env"));
    compare("--pods web-0,web-1").succeeds();
    compare("-l app=web").fails(1, "the pods gave 2 answers");
    let limits = fleet.world.plugin("exec -l app=web --expect-same -- grep locks /proc/self/limits").succeeds();
    assert!(limits.contains("the limit on file locks is not the app's"), "{limits}");
}

#[test]
fn a_scripts_first_line_is_honoured_by_exec_and_by_run() {
    let fleet = three_shells(true);
    let script =
        "#!/bin/bash -eu\necho ${BASH_VERSION+bash} $1\ntest -d $TARGET_ROOT/etc\ncd /nope 2>/dev/null\necho on\n";
    fs::write(fleet.folder.path().join("script"), script).unwrap();
    let said = |how: &str| {
        let out =
            spawn(&mut fleet.command(&format!("{how} --script script -o json -- word"), &[])).end().fails(1, "failed");
        let answer = |record: &Value| {
            let (container, is_warned) = (&record["containers"][0], text(&record["message"]).contains("ran under sh"));
            assert!(container["terminationMessage"].as_str().is_none_or(str::is_empty), "{record}");
            (container["stdout"].as_str().or(container["log"].as_str()).unwrap().to_owned(), is_warned)
        };
        Vec::from_iter(items(&json(&out)["results"]).iter().map(answer))
    };
    let [under_sh, under_bash] = [("word\n".to_owned(), true), ("bash word\n".to_owned(), false)];
    assert_eq!(said("exec -l app=web"), [under_sh.clone(), under_bash.clone(), under_bash.clone()]);
    assert_eq!(said(&format!("run --local pod/web-0 --image {}", image())), [under_sh]);
    assert_eq!(said(&format!("run --local pod/web-0 --image {}", setting("EJOB_E2E_DEBIAN_IMAGE"))), [under_bash]);
}

#[test]
fn a_line_of_shell_does_the_same_in_each() {
    let fleet = three_shells(false);
    let script = "kept=yes\n(set -e; cd /nope; echo in $PWD) 2>/dev/null\nfalse\necho $? $kept\n{ echo ${x?}; } 2>/dev/null\n\
                  yes >/dev/null &\nkill $!; echo $kept\nexit 0\n";
    let output = run(&mut fleet.command("shell -l app=web", &[]), script);
    let out = String::from_utf8_lossy(&output.stdout);
    let by_all = |answer: &str| out.contains(&format!("3 pods said: web-0, web-1, web-2\n    {answer}\n"));
    assert!(by_all("1 yes") && by_all("yes") && !out.contains("in /") && !out.contains("Interrupted"), "{out}");
    assert!(String::from_utf8_lossy(&output.stderr).ends_with("not every line succeeded in every pod\n"), "{output:?}");
}

#[test]
fn a_file_that_is_redirected_in_without_i_is_warned_of_and_a_loop_over_lines_is_not() {
    let fleet = Fleet::of(1);
    fs::write(fleet.folder.path().join("lines"), "one\ntwo\n").unwrap();
    fleet.under_shell(r#""$@" <lines"#, "exec pod/web-0 -- cat", &[]).fails(0, "not sent without -i");
    let out = fleet
        .under_shell(r#"while read -r word; do "$@" $word; done <lines"#, "exec pod/web-0 -- echo", &[])
        .succeeds();
    assert!(out.contains("    one\n") && out.contains("    two\n"), "{out}");
}

#[test]
fn a_secret_that_has_changed_is_said_to_be_the_toolboxs_and_so_is_a_new_toolbox() {
    let world = World::without_ejob();
    world.api.create(&world.path("secrets"), json!({"metadata": {"name": "db"}, "stringData": {"KEY": "old"}}));
    let fleet = Fleet::in_world(world, &[json!({"containers": [{"envFrom": [{"secretRef": {"name": "db"}}]}]})]);
    let (flags, new_container) =
        (format!("--image {} --inherit Env", image()), "a new container stays in the spec of 1 pod");
    assert!(fleet.exec(&flags, "true").succeeds().contains(new_container));
    fleet.world.api.patch(&fleet.world.path("secrets/db"), json!({"stringData": {"KEY": "new"}}));
    let reused = fleet.exec(&flags, "echo $KEY").succeeds();
    let job = fleet.world.ask("--local pod/web-0 --inherit Env", "echo $KEY").succeeds();
    assert!(
        reused.contains("    old\n") && !reused.contains(new_container) && job.contains(new_container),
        "{reused}{job}"
    );
    assert!([&reused, &job].iter().all(|out| out.contains("when the ephemeral container started")), "{reused}{job}");
    assert_eq!(result(&fleet.exec("-o json", "echo $KEY"))["message"], "");
}
