//! The commands for a job that exists.

use std::fs;

use serde_json::json;

use super::{ASK, fleet};
use crate::world::{
    World, consistently, eventually, items,
    plugin::{json, spawn},
};

#[test]
fn a_detached_job_is_paused_resumed_awaited_read_and_rerun() {
    let world = World::new();
    fleet(&world, &["usual", "usual", "odd", ""]);
    let name = world.ask("-l app=web --detach --parallelism 0", ASK).succeeds();
    let (name, job) = (name.trim(), world.job(name.trim()));
    let plugin = |command: &str| world.plugin(&format!("{command} {name}"));
    plugin("pause").succeeds();
    job.edit(json!({"parallelism": 4}));
    plugin("wait --timeout 2s").fails(124, "has not finished after 2s");
    plugin("rerun").fails(2, "has not finished");
    plugin("results -o csv").fails(0, "has not finished");
    plugin("results --require-all").fails(1, "has not finished");
    assert!(plugin("results").succeeds().contains("has not finished") && world.entered_pods().is_empty());
    plugin("resume").succeeds();
    plugin("wait").fails(1, "PodsFailed");
    plugin("pause").fails(2, "already finished");

    let results = |flags| plugin(&format!("results {flags}")).fails(1, "PodsFailed");
    assert!(results("--diff").contains("web-2\n  - ANSWER=usual\n  + ANSWER=odd\n"));
    assert!(results("--failed").starts_with("1 pod failed (Error): web-3\n"));
    let row = results("-o wide").lines().nth(3).unwrap().split_whitespace().map(String::from).collect::<Vec<_>>();
    assert_eq!([&row[0], &row[2], &row[4], &row[6]], ["web-2", "Succeeded", "0", "ANSWER=odd"]);
    assert_eq!(serde_saphyr::from_str::<serde_json::Value>(&results("-o yaml")).unwrap(), json(&results("-o json")));

    for (flags, pods) in [("--failed", 1), ("--failed --local", 1), ("", 4)] {
        let again = json(&plugin(&format!("rerun -o json {flags}")).fails(1, "PodsFailed"));
        assert!(
            again["job"] != name
                && items(&again["results"]).len() == pods
                && again["results"][pods - 1]["pod"] == "web-3",
            "{again}"
        );
    }
}

#[test]
fn pods_that_a_job_did_not_reach_or_that_have_gone_are_not_left_out_in_silence() {
    let world = World::new();
    fleet(&world, &["", "", "", "", ""]);
    let flags = "-l app=web --name job --order Ordinal --parallelism 1 --max-failures 1 -o json";
    let first = json(&world.ask(flags, ASK).fails(1, "TooManyFailures"));
    assert_eq!((items(&first["results"]).len(), &first["notReached"]), (2, &json!(3)));
    world.kubectl(&["delete", "pod", "web-0"], "").unwrap();
    for note in ["before it reached 3 pods", "is named web-0"] {
        world.plugin("rerun job --failed --dry-run").fails(0, note);
    }
}

#[test]
fn logs_are_followed_as_they_come_until_the_job_is_cancelled() {
    let world = World::new();
    fleet(&world, &["", ""]);
    world.ask("-l app=web --detach --name job --paused", "echo begun; sleep 600").succeeds();
    let mut logs = spawn(&mut world.plugin_command("logs -f job", None));
    world.plugin("resume job").succeeds();
    eventually("both have begun", || {
        ["[web-0] begun\n", "[web-1] begun\n"].iter().all(|line| logs.out().contains(line))
    });
    assert_eq!(world.plugin("logs job").succeeds(), "[web-0] begun\n[web-1] begun\n");
    // Longer than any other response may be quiet.
    consistently(42, "it goes on following", || logs.process.exit().is_err());
    world.plugin("cancel ejob/job").succeeds();
    assert_eq!(logs.end().succeeds().matches("begun").count(), 2);
    world.plugin("wait job").fails(1, "(Cancelled)");
    assert!(world.plugin("cancel job").succeeds().contains("already finished"));
}

#[test]
fn following_ends_with_the_job_though_a_command_is_left_running() {
    let world = World::new();
    fleet(&world, &[""]);
    world.ask("-l app=web --detach --name job --stop-policy Leave", "echo begun; sleep 600").succeeds();
    let logs = spawn(&mut world.plugin_command("logs -f job", None));
    eventually("it has begun", || !logs.out().is_empty());
    world.plugin("cancel job").succeeds();
    assert_eq!(logs.end().fails(0, "may still run"), "[web-0] begun\n");
}

#[test]
fn cut_output_says_how_to_get_the_rest_and_a_pod_that_has_gone_leaves_its_stored_log() {
    let world = World::new();
    fleet(&world, &["", ""]);
    let script = r"printf 'first\033[2J\377\n'; echo 0123456789; sleep 1";
    let local = world.ask("pod/web-0 --tail-bytes 11 --local", script).succeeds();
    assert!(local.contains(&format!("kubectl logs -n {} web-0 -c ejob-", world.namespace)), "{local}");
    let out = world.ask("-l app=web --name job --tail-bytes 11", script).succeeds();
    assert!(!out.contains("first") && out.contains(&format!("kubectl ejob logs -n {} job", world.namespace)), "{out}");
    assert!(world.plugin("wait job").succeeds().contains("2 pods succeeded"));
    world.plugin("rerun job --failed").fails(2, "no pod failed");

    for resource in ["pods", "ephemeraljobs.apps.kruise.io", "ephemeraljobresults.ejob.dev"] {
        world.grant("visitor", "*", resource);
    }
    let refused = world.plugin("logs job --as visitor").fails(2, "2 of the logs could not be read in full");
    assert_eq!(refused, "[web-0] 0123456789\n[web-1] 0123456789\n");

    world.kubectl(&["delete", "pod", "web-1"], "").unwrap();
    let logs = world.plugin("logs job").fails(0, "web-1: the pod has gone; this is only the part that was stored");
    assert_eq!(logs, "[web-0] first\\x1b[2J\u{fffd}\n[web-0] 0123456789\n[web-1] 0123456789\n");
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(world.plugin(&format!("logs job --output-dir {}/new", folder.path().display())).fails(0, "web-1"), "");
    let read = |file: &str| fs::read(folder.path().join("new").join(file)).unwrap();
    assert_eq!([read("web-0.log"), read("web-1.log")], [&b"first\x1b[2J\xff\n0123456789\n"[..], b"0123456789\n"]);
}
