//! An answer is whole, or says that it is not.

use serde_json::json;

use super::{both_ways, fleet};
use crate::world::{
    HELD, World, eventually, items, name,
    plugin::{json, spawn},
    text,
};

#[test]
fn a_log_that_is_cut_begins_at_a_line_and_fails_a_job_that_requires_all() {
    let world = World::new();
    fleet(&world, &[""]);
    for (tail, kept) in [(14, "1999\n2000\n"), (15, "1998\n1999\n2000\n")] {
        let flags = format!("pod/web-0 --tail-bytes {tail} --require-all -o json");
        for ended in both_ways(&world, &flags, &["--sh", "seq 2000; sleep 1"]) {
            let data = json(&ended.fails(1, "output is cut or missing in 1 pod"));
            let container = &data["results"][0]["containers"][0];
            assert!(container["log"] == kept && container["logTruncated"] == true, "{data}");
        }
    }
    let job = name(&world.api.list(&world.jobs_path())[0]).to_owned();
    world.plugin(&format!("wait {job}")).fails(1, "output is cut");
}

#[test]
fn without_the_operator_a_log_may_be_longer_than_any_that_is_stored() {
    let world = World::new();
    fleet(&world, &[""]);
    let padding = "x".repeat(40);
    for (flags, lines) in [("", 20_000), ("--tail-bytes 2000000", 40_000)] {
        let ended = world.ask(
            &format!("pod/web-0 --local --require-all -o json {flags}"),
            &format!("seq {lines} | sed s/$/{padding}/; sleep 3"),
        );
        let whole: String = (1..=lines).map(|number| format!("{number}{padding}\n")).collect();
        assert!(json(&ended.succeeds())["results"][0]["containers"][0]["log"] == whole);
    }
    world.ask("pod/web-0 --tail-bytes 65537", "true").fails(2, "--local");
}

/// The flood comes well after the first line, and the end once the kubelet has rotated both away.
#[test]
fn a_log_whose_start_was_rotated_away_says_so_however_little_is_left() {
    let world = World::new();
    fleet(&world, &[""]);
    let script = format!(
        "echo first; sleep 12; yes {} | head -c 12000000; echo >>$TARGET_ROOT/tmp/flooded; \
         {HELD}; echo last; sleep 1",
        "x".repeat(999)
    );
    let runs = ["--local", "--name job"].map(|how| world.start_asking(&format!("pod/web-0 {how}"), &script));
    let has_flooded =
        || world.kubectl(&["exec", "web-0", "-c", "app", "--", "cat", "/tmp/flooded"], "").is_ok_and(|it| it == "\n\n");
    eventually("both logs are rotated", || {
        let pod = world.pod("web-0");
        let logs = items(&pod["spec"]["ephemeralContainers"]).iter().map(|container| {
            world.api.text(&format!(
                "{}/log?limitBytes=5&container={}",
                world.pod_path("web-0"),
                text(&container["name"])
            ))
        });
        has_flooded() && logs.filter(|log| log.as_ref().is_ok_and(|start| start != "first")).count() == 2
    });
    let following = spawn(&mut world.plugin_command("logs -f job", None));
    world.release("web-0");
    let said = following.end().err;
    assert!(said.contains("start") && said.contains("gone"), "{said}");
    for running in runs {
        let out = running.end().succeeds();
        assert!(out.contains("its start is gone") && out.contains("    last\n") && out.contains(" exec "), "{out}");
    }
    let folder = tempfile::tempdir().unwrap();
    world.plugin(&format!("logs job --output-dir {}", folder.path().display())).fails(2, "its start is gone");
    assert!(std::fs::read(folder.path().join("web-0.log")).unwrap().ends_with(b"last\n"));
}

#[test]
fn a_command_that_is_quiet_at_first_or_prints_the_kubelets_words_is_not_doubted() {
    let world = World::new();
    fleet(&world, &[""]);
    let words = "unable to retrieve container logs for containerd://0";
    for ended in both_ways(&world, "pod/web-0 --require-all", &["--sh", &format!("sleep 4; echo {words}; sleep 2")]) {
        assert!(ended.succeeds().starts_with(&format!("1 pod said: web-0\n    {words}\n\njob ")));
    }
}

#[test]
fn results_whose_page_was_deleted_are_counted_as_missing() {
    let world = World::new();
    fleet(&world, &["", ""]);
    world.ask("-l app=web --name job", "[ $(hostname) = web-0 ]").fails(1, "PodsFailed");
    world.ask("pod/web-0 --name good", "echo here").succeeds();
    world.kubectl(&["delete", "ejobresults", "--all"], "").unwrap();
    world.plugin("results job").fails(1, "2 of its 2 results are missing");
    world.plugin("rerun job --failed").fails(2, "are missing");
    let data = json(&world.plugin("results good -o json").fails(1, "1 of its 1 results is missing"));
    assert_eq!((&data["missingResults"], &data["results"]), (&json!(1), &json!([])));
    assert_eq!(world.plugin("logs good").fails(0, "missing"), "[web-0] here\n");
    world.kubectl(&["delete", "pod", "web-0"], "").unwrap();
    world.plugin("logs good").fails(2, "missing");
}

#[test]
fn a_pipe_on_standard_input_is_left_alone_and_asking_for_one_says_where_to_go() {
    let world = World::new();
    fleet(&world, &[""]);
    for flag in ["-i", "-it", "--stdin"] {
        world.ask(&format!("pod/web-0 {flag}"), "cat").fails(2, "exec -i");
    }
    let (reader, _open) = std::io::pipe().unwrap();
    spawn(world.plugin_command("run pod/web-0 --local", Some("true")).stdin(reader)).end().succeeds();
}
