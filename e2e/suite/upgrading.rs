//! This release beside the earlier ones. `make upgrade` builds those, and runs these on a cluster of their own.

use std::{path::Path, process::Command};

use regex::Regex;
use serde_json::{Value, json};

use crate::world::{
    World, eventually, image, install, items, name, operator,
    plugin::{Ended, json, spawn},
    run, setting, shell, text,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Release {
    First,
    Second,
    New,
}
use Release::{First, New, Second};

impl Release {
    fn program(self, name: &str) -> String {
        match self {
            First => format!("{}/first/bin/{name}", setting("EJOB_E2E_RELEASED")),
            Second => format!("{}/second/bin/{name}", setting("EJOB_E2E_RELEASED")),
            New => Path::new(operator::PROGRAM).with_file_name(name).display().to_string(),
        }
    }

    fn operator(self) -> String {
        self.program("ejob-operator")
    }

    fn install_definitions(self, world: &World) {
        let manifests = run(operator::command_of(&self.operator()).args(["manifests", "--api-group=ejob.dev"]), "");
        install(&String::from_utf8(manifests.stdout).unwrap());
        let (path, probe) = (
            format!("{}?dryRun=All", world.jobs_path()),
            world.manifest("probe", json!({"inherit": ["Env"]}), json!({})),
        );
        eventually("they are in force", || match world.api.try_call("POST", &path, &probe) {
            Ok(_) => self != First,
            Err(error) => self == First && error.starts_with("422"),
        });
    }

    fn start_operator(self, world: &mut World) {
        world.operator.program = self.operator();
        world.operator.start();
    }

    fn plugin(self, world: &World, words: &str) -> Ended {
        let new = world.plugin_command(
            &words.strip_prefix("run ").map_or(words.into(), |rest| format!("run --image {} {rest}", image())),
            None,
        );
        let mut command = Command::new(self.program("kubectl-ejob"));
        spawn(command.args(new.get_args()).env("KUBECONFIG", setting("EJOB_E2E_KUBECONFIG"))).end()
    }
}

#[test]
#[ignore = "needs the earlier releases' programs: make upgrade"]
fn a_job_keeps_its_counts_through_an_upgrade_and_a_rollback_in_either_order() {
    for (old, definitions_first) in [(First, true), (First, false), (Second, true), (Second, false)] {
        let mut world = World::alone_with_nothing();
        old.install_definitions(&world);
        old.start_operator(&mut world);
        // The API server's answer to a watch while it rebuilds its cache for a changed definition.
        world.operator.may_warn("storage is (re)initializing");
        let sidecar = json!({"name": "proxy", "image": image(), "command": ["sleep", "3600"]});
        let spec =
            json!({"containers": [{}, sidecar], "shareProcessNamespace": true, "terminationGracePeriodSeconds": 0});
        (0..7).for_each(|number| _ = world.create_pod(&format!("web-{number}"), json!({"spec": spec})));
        world.running_pods(7);
        let spec = json!({"replicas": 6, "parallelism": 2, "order": "Ordinal", "captureLogs": {}});
        let job = world.run(spec, shell("hostname; until [ -e /dev/shm/go ]; do sleep 0.2; done"));
        let mut released = 0;
        let mut let_one_end = |world: &World| {
            job.reaches(json!({"succeeded": released, "running": 2.min(6 - released)}));
            world
                .kubectl(&["exec", &format!("web-{released}"), "-c", "app", "--", "touch", "/dev/shm/go"], "")
                .unwrap();
            released += 1;
            job.reaches(json!({"succeeded": released}));
        };
        let replace_operator = |world: &mut World, release: Release| {
            assert!(world.operator.terminate().success());
            release.start_operator(world);
        };
        let_one_end(&world);
        for is_definitions in [definitions_first, !definitions_first] {
            if is_definitions {
                New.install_definitions(&world)
            } else {
                replace_operator(&mut world, New)
            }
            let_one_end(&world);
        }
        let before = job.results();
        replace_operator(&mut world, old);
        let_one_end(&world);
        world.operator.kill();
        New.start_operator(&mut world);
        (0..2).for_each(|_| let_one_end(&world));

        job.ends(json!({"phase": "Succeeded", "match": 6, "succeeded": 6}));
        assert_eq!((world.entered_pods().len(), job.seen().most_in_flight), (6, 2));
        assert!(job.results().starts_with(&before) && text(&before[2]["message"]).contains("warning: "), "{before:?}");
        for plugin in [old, New] {
            let data = json(&plugin.plugin(&world, "results job -o json").succeeds());
            let logs: Vec<_> = items(&data["results"]).iter().map(|it| text(&it["containers"][0]["log"])).collect();
            assert_eq!(logs.concat(), "web-0\nweb-1\nweb-2\nweb-3\nweb-4\nweb-5\n");
        }
    }
}

#[test]
#[ignore = "needs the earlier releases' programs: make upgrade"]
fn in_every_mix_what_worked_works_and_what_is_too_new_is_refused_by_name() {
    let mut world = World::alone_with_nothing();
    world.create_workload("deployments", "web", 1, json!({"app": "web"}));
    world.create_workload("deployments", "web-worker", 1, json!({"app": "web", "role": "worker"}));
    world.create_pod(
        "shared",
        json!({"metadata": {"labels": {"app": "other"}}, "spec": {"shareProcessNamespace": true}}),
    );
    world.running_pods(3);
    for (definitions, operator) in [(First, First), (First, New), (New, First), (New, New)] {
        definitions.install_definitions(&world);
        operator.start_operator(&mut world);
        let is_current = (definitions, operator) == (New, New);
        for plugin in [First, New] {
            eprintln!("definitions {definitions:?}, operator {operator:?}, plugin {plugin:?}");
            let ask = |words: &str| plugin.plugin(&world, words);
            let note = if plugin == New && !is_current { "too old for spec.owners" } else { "" };
            // The first plugin takes a Deployment for its selector.
            let pods = if plugin == New { 1 } else { 2 };
            let ran = ask("run deploy/web --name attended -o json -- hostname").fails(0, note);
            assert_eq!(items(&json(&ran)["results"]).len(), pods);
            ask("run deploy/web --dry-run -- true").fails(0, "");
            ask("run deploy/web-worker --name left --detach -- echo here").fails(0, note);
            for reader in [First, New] {
                assert!(reader.plugin(&world, "wait left").succeeds().contains("1 pod succeeded"));
                assert!(reader.plugin(&world, "results left").succeeds().contains("\n    here\n"));
                assert!(reader.plugin(&world, "logs left").succeeds().ends_with("] here\n"));
            }
            assert!(ask("rerun left").succeeds().contains("\n    here\n"));
            let is_warned = ask("run pod/shared -- true").succeeds().contains("$TARGET_ROOT");
            assert_eq!(is_warned, plugin == New || operator == New);
            world.kubectl(&["delete", "ephemeraljobs.ejob.dev", "--all"], "").unwrap();
        }
        let entries = |world: &World| items(&world.pod("shared")["spec"]["ephemeralContainers"]).len();
        let before = entries(&world);
        for (flags, feature) in [
            ("--sh true", "inherit Process"),
            ("--inherit Env -- true", "inherit Env"),
            ("--require-all -- true", "requireAll"),
        ] {
            for how in ["", "--detach"] {
                let ended = New.plugin(&world, &format!("run pod/shared {how} {flags}"));
                if is_current {
                    ended.succeeds()
                } else {
                    ended.fails(2, &format!("too old for {feature}"))
                };
            }
        }
        let jobs = world.api.list(&world.jobs_path());
        jobs.iter().for_each(|job| _ = world.job(name(job)).ends(json!({"succeeded": 1})));
        assert_eq!((jobs.len(), entries(&world) - before), if is_current { (6, 6) } else { (0, 0) });
        if definitions == New {
            let recipe = New.plugin(&world, "recipes processes -o yaml").succeeds().replace("busybox:1.37", &image());
            world.kubectl(&["apply", "-f", "-"], &recipe).unwrap();
        }
        let by_recipe = spawn(&mut world.plugin_command("run pod/shared --recipe processes", None)).end();
        match (definitions, operator) {
            (First, _) => by_recipe.fails(2, "recipe processes is not installed"),
            (_, First) => by_recipe.fails(2, "too old for recipes"),
            (_, Second | New) => by_recipe.succeeds(),
        };
        assert!(world.operator.terminate().success());
    }
}

#[test]
#[ignore = "needs the earlier releases' programs: make upgrade"]
fn every_flag_of_the_second_release_is_still_taken() {
    let plugin =
        |release: Release, words: &[&str]| spawn(Command::new(release.program("kubectl-ejob")).args(words)).end();
    let flags = Regex::new(r"(?m)^ +(?:(-\w), )?(--[\w-]+)").unwrap();
    for command in ["exec", "cp", "shell", "run", "rerun", "results", "logs", "recipes", "wait", "pause", "cancel"] {
        let help = plugin(Second, &[command, "--help"]).succeeds();
        let all = Vec::from_iter(flags.captures_iter(&help).flat_map(|it| [it.get(1), it.get(2)]).flatten());
        assert!(all.len() > 10, "{help}");
        for flag in all.iter().map(|it| it.as_str()) {
            let said = plugin(New, &[command, flag, "--help"]).err;
            assert!(!said.contains("unexpected argument"), "{command} {flag}: {said}");
        }
    }
}

#[test]
#[ignore = "needs the earlier releases' programs: make upgrade"]
fn the_second_releases_commands_give_the_same_manifests_fields_and_exit_codes_in_every_mix() {
    let mut world = World::alone_with_nothing();
    world.deployment(2);
    let folder = tempfile::tempdir().unwrap();
    let (file, spec) = (folder.path().join("job.json"), json!({"replicas": 1, "keep": true, "inherit": ["User"]}));
    std::fs::write(&file, world.manifest("saved", spec, shell("echo $TARGET_PID")).to_string()).unwrap();
    let limits =
        "--parallelism 3 --replicas 50% --max-per-node 2 --slow-start --max-failures 10% --order Newest --deadline 5m";
    let manifests = [
        "deploy/web -- ps".to_owned(),
        format!("-l app=web {limits} --pod-timeout 9 --require-all --sh true"),
        "deploy/web --no-target --env A=$(b) --profile netadmin --run-as-user 0 --container-name x --no-logs -- id"
            .into(),
        "--all-pods --target app --inherit Env,User --ttl 1 --ttl-after-failed 2 --tail-bytes 3 --paused -- id".into(),
        "deploy/web --profile restricted --image-pull-policy Never --stop-policy Leave --start-timeout 4 --keep -- id"
            .into(),
        format!("-f {} --parallelism 2", file.display()),
    ];
    let commands = [
        "run deploy/web -o json -- echo same",
        "run deploy/web --local --max-failures 0 --parallelism 1 -o json -- false",
        "exec deploy/web --expect-same -o json -- echo same",
        "exec deploy/web --failed --replicas 1 -o json -- false",
        "exec deploy/web --parallelism 0 -o json -- true",
    ];
    for (definitions, operator) in [(Second, Second), (Second, New), (New, Second), (New, New)] {
        definitions.install_definitions(&world);
        operator.start_operator(&mut world);
        for flags in &manifests {
            let words = format!("run --name same --dry-run -o json {flags}");
            let [old, new] = [Second, New].map(|plugin| json(&plugin.plugin(&world, &words).out));
            assert_eq!(old, new, "{flags}");
        }
        for words in commands {
            let [old, new] = [Second, New].map(|plugin| plugin.plugin(&world, words));
            let [old, new] =
                [old, new].map(|ended| (ended.code, lasting(serde_json::from_str(&ended.out).unwrap_or_default())));
            assert_eq!(old, new, "{words}");
        }
        // No mix runs the command and drops its files.
        let entries = |world: &World| {
            world.pods().iter().map(|it| items(&it["spec"]["ephemeralContainers"]).len()).sum::<usize>()
        };
        let before = entries(&world);
        if (definitions, operator) == (New, Second) {
            assert_eq!(New.plugin(&world, "run deploy/web --files --name held --detach -- true").code, Some(0));
            let status = world.job("held").reaches(json!({"reason": "UnknownField"}));
            assert!(status.to_string().contains("spec.files"), "{status}");
            world.kubectl(&["delete", "ephemeraljobs.ejob.dev", "held"], "").unwrap();
        } else {
            let ended = New.plugin(&world, "run deploy/web --files -- true");
            let cause = if definitions == New { "files.enabled" } else { "too old for files" };
            assert!(ended.code != Some(0) && format!("{ended:?}").contains(cause), "{ended:#?}");
        }
        assert_eq!(entries(&world), before);
        assert!(world.operator.terminate().success());
    }
}

/// Blanks the fields that differ from run to run.
fn lasting(value: Value) -> Value {
    let varies = |field: &str| ["job", "name", "startedAt", "finishedAt"].contains(&field);
    match value {
        Value::Object(all) => all
            .into_iter()
            .map(|(field, it)| (field.clone(), if varies(&field) { json!("") } else { lasting(it) }))
            .collect(),
        Value::Array(all) => all.into_iter().map(lasting).collect(),
        Value::String(text) => Regex::new("ejob-[0-9a-f]{8}").unwrap().replace_all(&text, "ejob").into(),
        other => other,
    }
}
