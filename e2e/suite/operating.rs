//! Starting, stopping and killing the operator.

use serde_json::json;

use crate::world::{World, eventually, items, operator, run, shell};

#[test]
fn without_its_definitions_the_operator_says_how_to_install_them() {
    let world = World::alone();
    world.kubectl(&["delete", "crd", "ephemeraljobs.ejob.dev", "--ignore-not-found"], "").unwrap();
    let output = run(operator::command().args(["--api-group", "ejob.dev"]), "");
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{said}");
    assert!(said.contains("ejob-operator manifests --api-group ejob.dev | kubectl apply -f -"), "{said}");
}

#[test]
fn a_killed_operator_carries_on_where_it_was() {
    let mut world = World::new();
    world.deployment(4);
    let job = world.run(json!({"replicas": 3}), shell("sleep 2; hostname >/dev/termination-log"));
    job.reaches(json!({"succeeded": 1}));
    world.operator.kill();
    eventually("the command in flight has ended", || {
        let pods = world.pods();
        let mut statuses = pods.iter().flat_map(|pod| items(&pod["status"]["ephemeralContainerStatuses"]));
        statuses.clone().count() >= 2 && statuses.all(|it| !it["state"]["terminated"].is_null())
    });
    world.operator.start();
    job.ends(json!({"phase": "Succeeded", "succeeded": 3}));
    assert_eq!((job.seen().injected.len(), job.seen().most_in_flight), (3, 1));
    for result in job.results() {
        assert_eq!(result["containers"][0]["terminationMessage"], format!("{}\n", result["pod"].as_str().unwrap()));
    }
}

#[test]
fn a_pod_that_vanishes_while_the_operator_is_away_is_lost() {
    let mut world = World::new();
    world.running_pod("web-0", json!({}));
    let job = world.run(json!({"replicas": 1}), shell("sleep 600"));
    job.reaches(json!({"running": 1}));
    world.operator.kill();
    world.kubectl(&["delete", "pod", "web-0"], "").unwrap();
    world.running_pod("web-0", json!({}));
    world.operator.start();
    job.ends(json!({"reason": "PodsFailed", "match": 1, "failed": 1}));
    assert_eq!(job.outcome("web-0"), "Failed/Lost");
    assert!(world.entered_pods().is_empty(), "the successor of the same name is not entered");
}

#[test]
fn sigterm_gives_back_unused_claims_so_that_their_pods_are_not_lost() {
    let mut world = World::new();
    world.running_pod("web-0", json!({}));
    world.running_pod("web-1", json!({}));
    let job = world.run(json!({}), shell("sleep 6"));
    job.reaches(json!({"running": 1}));
    assert!(world.operator.terminate().success());
    world.kubectl(&["delete", "pod", "web-1"], "").unwrap();
    world.operator.start();
    job.ends(json!({"phase": "Succeeded", "match": 1, "succeeded": 1}));
}

#[test]
fn a_job_left_by_openkruise_is_adopted() {
    let mut world = World::without_operator();
    world.running_pod("web-0", json!({}));
    world.running_pod("web-1", json!({}));
    let finalizers = json!(["apps.kruise.io/ephemeralcontainers-cleanup", "example.com/other"]);
    let left_behind = |name, status| {
        let mut manifest = world.manifest(name, json!({}), shell("sleep 1"));
        manifest["metadata"]["finalizers"] = finalizers.clone();
        let job = world.create_job(manifest);
        world.api.patch(&format!("{}/status", job.path), json!({"status": status}));
        job
    };
    let conditions = json!([{"type": "JobFailed", "status": "True", "lastProbeTime": "2026-01-01T00:00:00Z"}]);
    let started = "2026-01-01T00:00:00Z";
    let job =
        left_behind("running", json!({"phase": "Unknown", "match": 2, "startTime": started, "conditions": conditions}));
    let done = left_behind("done", json!({"phase": "Succeeded", "completionTime": "2999-01-01T00:00:00Z"}));
    let mark = json!([{"name": "KRUISE_EJOB_ID", "value": job.uid}]);
    world.debug("web-1", json!({"name": "probe", "command": ["sleep", "4"], "env": mark}));

    world.operator.start();
    job.ends(json!({"phase": "Succeeded", "succeeded": 2, "startTime": started}));
    assert_eq!(job.seen().most_in_flight, 1);
    for job in [&job, &done] {
        eventually("only OpenKruise's finalizer is removed", || {
            job.get()["metadata"]["finalizers"] == json!(["example.com/other"])
        });
    }
    assert!(done.pages().is_empty(), "a finished job is not run again");
}
