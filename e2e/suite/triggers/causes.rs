//! What fires a trigger, and what does not.

use serde_json::json;

use super::{patient, world_with_a_recipe};
use crate::{
    files::{Installation, saved},
    world::{World, consistently, eventually, image, items, merge, name, plugin::json, text},
};

#[test]
fn a_failing_liveness_probe_gets_the_pod_asked_before_its_restart_beside_a_healthy_one() {
    let mut world = world_with_a_recipe();
    world.operator.start();
    world.create_patients(&["web-0", "web-1"]);
    world.create_trigger(json!({"when": {"livenessFailing": {}}, "healthyPods": 1}));
    world.trigger_is("Watching");
    world.in_app("web-1", "touch /tmp/hung");
    let job = world.trigger_counts(1, 0);
    job.ends(json!({"succeeded": 2}));

    let job_name = name(&job.get()).to_owned();
    let shown = world.plugin(&format!("results {job_name} --diff")).succeeds();
    assert!(
        shown.starts_with("trigger watch fired because web-1 was failing its liveness probe (container app)\n"),
        "{shown}"
    );
    assert!(shown.contains("web-0 (healthy)\n    end\n") && shown.contains("web-1 (sick)\n  + hung\n"), "{shown}");
    let data = json(&world.plugin(&format!("results {job_name} -o json")).succeeds());
    assert_eq!((&data["firing"]["pod"], &data["firing"]["cause"]), (&json!("web-1"), &json!("LivenessFailing")));
    let listed = world.plugin("triggers").succeeds();
    assert!(listed.contains(&job_name) && listed.contains("Succeeded 2/2"), "{listed}");
    eventually("the pod has an event", || {
        world.kubectl(&["events", "--for=pod/web-1"], "").unwrap().contains(&job_name)
    });

    world.kubectl(&["delete", "ejobtrigger", "watch"], "").unwrap();
    assert_eq!(job.get()["metadata"]["annotations"]["ejob.dev/author"], world.user_name());
    assert!(job.get()["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_pod_that_flaps_gets_per_pod_containers_through_kills_and_deleted_jobs() {
    let mut world = world_with_a_recipe();
    world.create_pod("web", merge(patient(), json!({"spec": {"containers": [{"livenessProbe": null}]}})));
    world.await_readiness("web", true);
    world.in_app("web", "touch /tmp/unready");
    world.await_readiness("web", false);
    world.create_trigger(json!({"when": {"notReady": {"forSeconds": 0}}, "limits": {"perPod": 2}}));
    world.operator.start();
    for (fired, held) in [(1, 0), (2, 0), (2, 1)] {
        if (fired, held) != (1, 0) {
            world.in_app("web", "rm /tmp/unready");
            world.await_readiness("web", true);
            // What comes sooner after a job is put down to that job.
            consistently(if held == 0 { 11 } else { 0 }, "nothing fires", || {
                world.api.list(&world.jobs_path()).is_empty()
            });
            world.in_app("web", "touch /tmp/unready");
        }
        eventually("the cause is judged", || {
            world.trigger_status()["fired"] == fired && world.trigger_status()["held"] == held
        });
        if held == 0 {
            world.trigger_counts(fired, held).ends(json!({"succeeded": 1}));
        }
        world.kubectl(&["delete", "ephemeraljobs.ejob.dev", "--all"], "").unwrap();
        world.operator.kill();
        world.operator.start();
    }
    consistently(2, "no job comes", || world.api.list(&world.jobs_path()).is_empty());
    assert_eq!(items(&world.pod("web")["spec"]["ephemeralContainers"]).len(), 2);
    assert!(world.plugin("triggers watch").succeeds().contains("watch has held back 1 for PerPod (last in web)"));
}

#[test]
fn a_rollout_a_scale_down_and_a_node_that_stops_fire_nothing() {
    let mut world = world_with_a_recipe();
    world.operator.start();
    world.create_trigger(json!({"when": {"notReady": {"forSeconds": 0}, "livenessFailing": {}, "restarted": {}}}));
    assert!(world.trigger_is("NoPods").contains("no pod matches"));
    // It is slow to start, and fails its probes and exits with an error as it shuts down.
    let script = "touch /tmp/unready; trap 'touch /tmp/unready /tmp/hung; sleep 2; exit 1' TERM; sleep 2; rm /tmp/unready; sleep 3600 & wait";
    let app = json!({"spec": {"containers": [{"command": ["sh", "-c", script]}], "terminationGracePeriodSeconds": 5}});
    let template = crate::world::pods::template(merge(patient(), app));
    let spec = json!({"replicas": 1, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    world.api.create(&world.path("apps/v1/deployments"), json!({"metadata": {"name": "web"}, "spec": spec}));
    for step in ["rollout status", "rollout restart", "rollout status", "scale --replicas=0"] {
        world.kubectl(&Vec::from_iter(step.split(' ').chain(["deployment/web"])), "").unwrap();
    }
    eventually("the pods have gone", || world.pods().is_empty());

    // No kubelet serves this node, so the pod's status is what the node controller leaves of a silent one.
    world.create_pod("cut-off", merge(patient(), json!({"spec": {"schedulerName": "none"}})));
    for ready in ["True", "False"] {
        let conditions = json!([
            {"type": "Ready", "status": ready, "lastTransitionTime": "2026-01-02T00:00:00Z"},
            {"type": "ContainersReady", "status": "True"},
        ]);
        let status = json!({"phase": "Running", "startTime": "2026-01-01T00:00:00Z", "conditions": conditions});
        world.api.patch(&world.path("pods/cut-off/status"), json!({"status": status}));
    }
    world.trigger_is("Watching");
    consistently(2, "nothing fires", || world.trigger_status()["fired"] == 0 && world.trigger_status()["held"] == 0);
}

#[test]
fn crash_files_collects_the_dump_of_an_app_that_crash_loops() {
    let world = World::without_operator();
    let _installation = Installation::serving(&world, json!({}));
    let recipe = json(&world.plugin("recipes crash-files -o json").succeeds())["spec"].take();
    world.create_recipe(merge(recipe, json!({"job": {"template": {"ephemeralContainers": [{"image": image()}]}}})));
    world.create_trigger(json!({"when": {"restarted": {"reasons": ["Error"]}}, "limits": null}));
    let script = "[ -e /dumps/app.hprof ] || echo heap >/dumps/app.hprof; exit 3";
    let app = json!({"command": ["sh", "-c", script], "volumeMounts": [{"name": "dumps", "mountPath": "/dumps"}]});
    world.create_pod("web", json!({"spec": {"containers": [app], "volumes": [{"name": "dumps", "emptyDir": {}}]}}));
    eventually("it fires", || world.trigger_status()["firings"][0]["outcome"] == "Created");
    let job = text(&world.trigger_status()["firings"][0]["job"]).to_owned();
    world.job(&job).ends(json!({"succeeded": 1}));
    let folder = tempfile::tempdir().unwrap();
    world.plugin(&format!("files {job} --output-dir {}", folder.path().display())).succeeds();
    assert_eq!(saved(folder.path()), ["web/dumps/app.hprof"]);
    assert_eq!(world.trigger_status()["fired"], 1);
}

#[test]
fn slow_a_job_whose_pinned_pod_has_been_replaced_enters_nothing_and_ends() {
    let world = World::with_process();
    world.running_pod("web", json!({}));
    let job = world.run(json!({"podNames": ["web"], "podUids": ["an-earlier-pod"]}), json!({}));
    assert_eq!(job.ends(json!({"phase": "Failed"}))["reason"], "NoTargets");
    assert!(world.entered_pods().is_empty());
}

#[test]
#[ignore = "needs memory limits: make cgroup-v2"]
fn on_cgroup_v2_a_real_oom_kill_fires_and_an_exit_does_not() {
    let mut world = world_with_a_recipe();
    world.operator.start();
    world.create_trigger(json!({"when": {"restarted": {"reasons": ["OOMKilled"]}}}));
    for (name, end) in [("exits", "exit 1"), ("hungry", "exec dd if=/dev/zero of=/dev/null bs=100M count=1")] {
        let script = format!("[ -e /state/ran ] && exec sleep 3600; touch /state/ran; {end}");
        let app = json!({
            "command": ["sh", "-c", script],
            "resources": {"limits": {"memory": "32Mi"}},
            "volumeMounts": [{"name": "state", "mountPath": "/state"}],
        });
        world.create_pod(name, json!({"spec": {"containers": [app], "volumes": [{"name": "state", "emptyDir": {}}]}}));
        eventually("it has restarted", || world.pod(name)["status"]["containerStatuses"][0]["restartCount"] == 1);
    }
    world.trigger_counts(1, 0).ends(json!({"succeeded": 1}));
    assert_eq!(world.entered_pods(), ["hungry"]);
}
