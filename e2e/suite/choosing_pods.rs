//! Which pods a job enters, waits for and skips.

use serde_json::{Value, json};

use crate::{
    status_rules::condition,
    world::{HELD, World, consistently, eventually, image, shell, text},
};

/// Bound to the node and Pending until the ConfigMap `gate` exists.
fn gated() -> Value {
    json!({"spec": {"containers": [{"envFrom": [{"configMapRef": {"name": "gate"}}]}]}})
}

#[test]
fn a_pod_that_the_kubelet_rejects_is_skipped() {
    let world = World::new();
    let node = world.running_pod("healthy", json!({}))["spec"]["nodeName"].take();
    world.create_pod(
        "rejected",
        json!({"spec": {"nodeName": node, "containers": [{"resources": {"requests": {"cpu": "9999"}}}]}}),
    );
    eventually("the kubelet has rejected it", || world.pod("rejected")["status"]["reason"] == "OutOfcpu");
    let job = world.run(json!({}), json!({}));
    let status = job.ends(json!({"phase": "Succeeded", "match": 1, "succeeded": 1, "skipped": 1}));
    assert_eq!(status["message"], "1 pod succeeded, 0 failed, 1 skipped");
    assert_eq!(job.outcome("rejected"), "Skipped/Finished");
    assert_eq!(world.entered_pods(), ["healthy"]);
}

#[test]
fn pods_that_cannot_be_entered_are_skipped_each_with_its_reason() {
    let world = World::new();
    world.create_pod("unscheduled", json!({"spec": {"nodeSelector": {"no": "such"}}}));
    world.create_pod("other", json!({"spec": {"containers": [{"name": "other"}]}}));
    world.create_pod("unselected", json!({"metadata": {"labels": {"app": "db"}}}));
    world.create_pod("leaving", json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    world.create_pod("taken", json!({}));
    world.create_pod("good", json!({}));
    world.running_pods(5);
    world.api.delete(&world.pod_path("leaving"));
    world.debug("taken", json!({"name": "probe", "command": ["true"]}));

    let job = world.run(json!({}), json!({}));
    job.ends(json!({"phase": "Succeeded", "match": 1, "skipped": 4}));
    assert_eq!(
        ["unscheduled", "other", "leaving", "taken", "good"].map(|pod| job.outcome(pod)),
        [
            "Skipped/NoNode",
            "Skipped/NoSuchContainer",
            "Skipped/Terminating",
            "Skipped/NameTaken",
            "Succeeded/Completed"
        ]
    );
}

#[test]
fn a_job_waits_for_its_first_target_and_takes_a_relabelled_pod() {
    let world = World::new();
    world.running_pod("late", json!({"metadata": {"labels": {"app": "db"}}}));
    let job = world.run(json!({}), shell(HELD));
    let status = job.reaches(json!({"phase": "Waiting", "reason": "MatchedEmpty", "match": 0}));
    assert_eq!(condition(&status, "MatchedEmpty")["status"], "True");

    let relabel = |app| world.api.patch(&world.pod_path("late"), json!({"metadata": {"labels": {"app": app}}}));
    relabel("web");
    eventually("the pod is entered", || world.entered_pods() == ["late"]);
    relabel("db");
    world.release("late");
    job.ends(json!({"phase": "Succeeded", "succeeded": 1}));
}

#[test]
fn a_pending_pod_is_awaited_and_entered_when_it_runs() {
    let world = World::new();
    world.create_pod("slow", gated());
    world.running_pod("ready", json!({}));
    let job = world.run(json!({}), json!({}));
    job.reaches(json!({"succeeded": 1, "reason": "AwaitingPods"}));
    world.api.create(&world.path("configmaps"), json!({"metadata": {"name": "gate"}}));
    job.ends(json!({"phase": "Succeeded", "succeeded": 2, "skipped": 0}));
}

#[test]
fn slow_a_pod_that_stays_pending_is_skipped_after_the_wait() {
    let world = World::new();
    world.create_pod("stuck", gated());
    world.running_pod("ready", json!({}));
    let job = world.run(json!({}), json!({}));
    job.reaches(json!({"succeeded": 1}));
    consistently(20, "the job waits", || job.shows(&json!({"finished": false})));
    job.ends(json!({"phase": "Succeeded", "succeeded": 1, "skipped": 1}));
    assert_eq!(job.outcome("stuck"), "Skipped/NotRunning");
}

#[test]
fn a_sidecar_can_be_the_target_and_all_pods_needs_no_selector() {
    let world = World::new();
    let sidecar = json!({"name": "proxy", "image": image(), "restartPolicy": "Always", "command": ["sleep", "3600"]});
    world.running_pod("meshed", json!({"spec": {"initContainers": [sidecar], "terminationGracePeriodSeconds": 1}}));
    let container = json!({"targetContainerName": "proxy", "command": ["cp", "/proc/1/comm", "/dev/termination-log"]});
    let job = world.run(json!({"selector": null, "allPods": true}), container);
    job.ends(json!({"succeeded": 1}));
    assert_eq!(job.result("meshed")["containers"][0]["terminationMessage"], "sleep\n");
}

#[test]
fn a_pod_that_refuses_its_patch_fails_alone() {
    let world = World::new();
    world.create_pod("a-without", json!({}));
    world.create_pod("b-with", json!({"spec": {"volumes": [{"name": "data", "emptyDir": {}}]}}));
    world.running_pods(2);
    let job = world.run(json!({}), json!({"volumeMounts": [{"name": "data", "mountPath": "/data"}]}));
    let status = job.ends(json!({"reason": "PodsFailed", "match": 2, "succeeded": 1, "failed": 1}));
    assert_eq!(job.outcome("a-without"), "Failed/Refused");
    assert!(text(&status["failures"][0]["message"]).contains(r#"Not found: "data""#), "{status}");
}

#[test]
fn pod_security_judges_the_injected_container() {
    let world = World::new();
    world.deployment(2);
    world.enforce("baseline");
    let job = world.run(json!({}), json!({"securityContext": {"privileged": true}}));
    let status = job.ends(json!({"reason": "PodsFailed", "failed": 2}));
    assert_eq!(status["failures"][0]["count"], 2);
    assert!(text(&status["failures"][0]["message"]).contains("violates PodSecurity"), "{status}");
    assert!(world.entered_pods().is_empty());
}

#[test]
fn a_job_that_matches_only_a_static_pod_has_no_targets() {
    let world = World::new();
    // A real kubelet deletes a mirror pod that it has no file for, so this one is on a node that has none.
    let mirror =
        json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "0"}}, "spec": {"nodeName": "absent"}});
    world.create_pod("mirror", mirror);
    let job = world.run(json!({}), json!({}));
    job.ends(json!({"phase": "Failed", "reason": "NoTargets", "skipped": 1}));
    assert_eq!(job.outcome("mirror"), "Skipped/Static");
}

#[test]
fn a_patch_that_keeps_failing_is_retried_until_the_start_timeout() {
    let mut world = World::new();
    world.operator.may_warn("patch failed");
    world.running_pod("web", json!({}));
    world.break_patches();
    let job = world.run(json!({}), json!({}));
    job.reaches(json!({"phase": "Waiting", "reason": "PatchFailed", "failed": 0}));
    job.edit(json!({"startTimeoutSeconds": 3}));
    let status = job.ends(json!({"reason": "PodsFailed", "failed": 1}));
    assert_eq!(job.outcome("web"), "Failed/PatchFailed");
    assert!(text(&status["failures"][0]["message"]).contains("failed calling webhook"), "{status}");
}
