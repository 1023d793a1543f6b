//! The fields that limit the harm, and those that fit a job to real pods and workflows.

use serde_json::json;

use crate::world::{World, consistently, eventually, shell, text};

fn named_pods(world: &World, names: &[&str]) {
    names.iter().for_each(|name| _ = world.create_pod(name, json!({})));
    world.running_pods(names.len());
}

#[test]
fn a_canary_that_fails_keeps_a_bad_command_from_the_fleet() {
    let world = World::new();
    named_pods(&world, &["web-2", "web-9", "web-10"]);
    let job = world.run(
        json!({"parallelism": 3, "slowStart": true, "maxFailures": 0, "order": "ReverseOrdinal"}),
        shell("exit 1"),
    );
    job.ends(json!({"reason": "TooManyFailures", "match": 3, "failed": 1}));
    assert_eq!(world.entered_pods(), ["web-10"]);
}

#[test]
fn a_budget_in_percent_is_rounded_down() {
    let world = World::new();
    world.deployment(4);
    world.run(json!({"maxFailures": "49%"}), shell("exit 1")).ends(json!({"reason": "TooManyFailures", "failed": 2}));
}

#[test]
fn max_per_node_holds_below_parallelism() {
    let world = World::new();
    let node = world.running_pod("a", json!({}))["spec"]["nodeName"].take();
    ["b", "c", "d"].iter().for_each(|name| _ = world.create_pod(name, json!({"spec": {"nodeName": node}})));
    world.running_pods(4);
    let job = world.run(json!({"parallelism": 4, "maxPerNode": 2}), shell("sleep 2"));
    job.ends(json!({"succeeded": 4}));
    assert_eq!(job.seen().most_in_flight, 2);
}

#[test]
fn with_unique_names_one_manifest_runs_twice_in_the_named_pods() {
    let world = World::new();
    named_pods(&world, &["a", "b"]);
    for _ in 0..2 {
        let job = world.run(json!({"uniqueNames": true, "podNames": ["b"]}), json!({"name": "n".repeat(63)}));
        job.ends(json!({"match": 1, "succeeded": 1, "skipped": 0}));
        world.kubectl(&["delete", "ephemeraljobs.apps.kruise.io", "job"], "").unwrap();
    }
    assert_eq!(world.entered_pods(), ["b"]);
}

#[test]
fn inherit_reaches_a_non_root_apps_files_and_volumes() {
    let world = World::new();
    let app = json!({
        "command": ["sh", "-c", "umask 077; echo own >/tmp/own; echo shared >/data/shared; exec sleep 3600"],
        "securityContext": {"runAsUser": 1234, "runAsGroup": 1234},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}, {"name": "data", "mountPath": "/part", "subPath": "part"}],
    });
    let spec =
        json!({"containers": [app], "volumes": [{"name": "data", "emptyDir": {}}], "terminationGracePeriodSeconds": 1});
    world.running_pod("web", json!({"spec": spec}));
    let read = json!({"command": ["cat", "/proc/1/root/tmp/own", "/data/shared"]});
    let job = world.run(json!({"inherit": ["User", "VolumeMounts"], "captureLogs": {}}), read);
    job.ends(json!({"succeeded": 1}));
    let result = job.result("web");
    assert_eq!(text(&result["containers"][0]["log"]), "own\nshared\n");
    assert_eq!(result["message"], "subPath mounts were left out: /part");
}

#[test]
fn the_end_of_any_log_is_kept_in_bounded_size() {
    let world = World::new();
    named_pods(&world, &["binary", "empty", "endless", "lines", "short-lines"]);
    let script = r#"case $(hostname) in
        binary) printf 'a\377\000\033[2Jz' ;;
        endless) head -c 8000000 /dev/zero | tr '\0' x; printf END ;;
        lines) seq 1 200000 ;;
        short-lines) yes '' | head -n 300 ;;
    esac"#;
    let job = world.run(json!({"parallelism": 5, "captureLogs": {"tailBytes": 500}}), shell(script));
    job.ends(json!({"succeeded": 5}));
    let log = |pod| {
        let container = job.result(pod)["containers"][0].take();
        assert!(container["logError"].is_null(), "{container}");
        (container["log"].as_str().unwrap().to_owned(), container["logTruncated"] == true)
    };
    assert_eq!(log("binary"), ("a\u{fffd}\0\u{1b}[2Jz".into(), false));
    assert_eq!(log("empty"), (String::new(), false));
    // The runtime can drop the end of a burst, so the kubelet is asked what the log really ends with.
    let end = |pod, bytes: usize| {
        let whole = world.kubectl(&["logs", pod, "-c", "probe"], "").unwrap();
        assert!(whole.len() > 100_000);
        whole[whole.len() - bytes..].to_owned()
    };
    assert_eq!(log("endless"), (format!("…{}", end("endless", 497)), true));
    assert_eq!(log("lines"), (end("lines", 501).split_once('\n').unwrap().1.into(), true));
    assert_eq!(log("short-lines"), ("\n".repeat(300), false));
}

#[test]
fn a_failed_job_and_a_kept_one_outlive_the_ttl() {
    let world = World::new();
    let job = |name, mut spec: serde_json::Value| {
        (spec["ttlSecondsAfterFinished"], spec["ttlSecondsAfterFailed"]) = (json!(0), json!(3600));
        world.create_job(world.manifest(name, spec, json!({})))
    };
    let kept = [job("failed", json!({"cancel": true})), job("kept", json!({"replicas": 0, "keep": true}))];
    let succeeded = job("succeeded", json!({"replicas": 0}));
    eventually("the one that succeeded is gone", || world.api.is_gone(&succeeded.path));
    kept.iter().for_each(|job| _ = job.ends(json!({})));
    consistently(3, "the others stay", || kept.iter().all(|job| world.api.find(&job.path).is_ok()));
}
