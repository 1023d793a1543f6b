//! The everyday runs: limits, ends, clean-up, and two jobs in one pod.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::world::{World, consistently, eventually, items, name, setting, shell, text, time, waiting::within};

#[test]
fn replicas_pods_are_entered_one_at_a_time() {
    let world = World::new();
    world.deployment(5);
    let job = world.run(json!({"replicas": 4, "parallelism": 1}), shell("sleep 3"));
    within(60, "four have succeeded", || job.shows(&json!({"succeeded": 4})));
    job.ends(json!({"phase": "Succeeded", "reason": "Completed", "match": 4, "succeeded": 4}));
    assert_eq!(world.entered_pods().len(), 4);
    assert_eq!(job.seen().most_in_flight, 1);
}

#[test]
fn a_command_that_does_not_exist_fails_in_every_pod() {
    let world = World::new();
    world.deployment(10);
    let job = world.run(json!({"replicas": 10, "parallelism": 10}), json!({"command": ["/no/such/program"]}));
    within(60, "ten have failed", || job.shows(&json!({"failed": 10})));
    let status = job.ends(json!({"phase": "Failed", "reason": "CannotStart", "failed": 10}));
    let [cause] = items(&status["failures"]) else { panic!("one cause is expected: {status}") };
    assert_eq!((text(&cause["reason"]), &cause["count"]), ("RunContainerError", &json!(10)));
    assert!(text(&cause["message"]).contains("/no/such/program"), "{cause}");
}

#[test]
fn a_command_that_exits_non_zero_fails_in_every_pod() {
    let mut world = World::with_process();
    let pods = world.deployment(10);
    let job =
        world.run(json!({"replicas": 10, "parallelism": 10}), shell("echo private >/dev/termination-log; exit 3"));
    let status = job.ends(json!({"phase": "Failed", "reason": "PodsFailed", "failed": 10}));

    let result = job.result(name(&pods[0]));
    assert_eq!((&result["uid"], &result["node"]), (&pods[0]["metadata"]["uid"], &pods[0]["spec"]["nodeName"]));
    let container = &result["containers"][0];
    assert_eq!((&container["exitCode"], text(&container["terminationMessage"])), (&json!(3), "private\n"));
    assert!(time(&container["startedAt"]) <= time(&container["finishedAt"]));

    assert!(world.operator.terminate().success());
    let mut reasons: Vec<_> = world.events().into_iter().map(|(reason, _)| reason).collect();
    reasons.sort();
    assert_eq!(reasons, ["PodFailed", "PodsFailed", "Started"]);
    let public = format!("{status} {:?} {}", world.events(), world.operator.log());
    assert!(!public.contains("private"), "the command's output is only in the results: {public}");
}

#[test]
fn a_deadline_fails_the_job_and_not_before_its_time() {
    let world = World::new();
    let pods = world.deployment(1);
    let created = Timestamp::now();
    let job = world.run(json!({"activeDeadlineSeconds": 20}), shell("sleep 600"));
    job.reaches(json!({"phase": "Failed"}));
    assert!(Timestamp::now().duration_since(created) >= SignedDuration::from_secs(20));
    job.ends(json!({"reason": "DeadlineExceeded", "failed": 1}));
    assert_eq!(job.outcome(name(&pods[0])), "Failed/DeadlineExceeded");
}

#[test]
fn two_jobs_with_different_container_names_share_a_pod() {
    let world = World::new();
    let pods = world.deployment(1);
    let jobs = ["one", "two"].map(|it| world.create_job(world.manifest(it, json!({}), json!({"name": it}))));
    jobs.iter().for_each(|job| _ = job.ends(json!({"succeeded": 1})));
    assert_eq!(items(&world.pod(name(&pods[0]))["status"]["ephemeralContainerStatuses"]).len(), 2);
}

#[test]
fn of_two_jobs_with_one_container_name_the_first_gets_the_pod() {
    let world = World::new();
    let pods = world.deployment(1);
    let [first, second] =
        ["job-1", "job-2"].map(|it| world.create_job(world.manifest(it, json!({}), shell("sleep 600"))));
    first.reaches(json!({"running": 1}));
    second.ends(json!({"match": 0, "skipped": 1, "reason": "NoTargets"}));
    assert_eq!(second.outcome(name(&pods[0])), "Skipped/NameTaken");
    assert_eq!(items(&world.pod(name(&pods[0]))["status"]["ephemeralContainerStatuses"]).len(), 1);
}

#[test]
fn changing_the_pods_image_in_place_causes_no_second_injection() {
    let world = World::new();
    restart_the_target(&world, |pod| {
        let containers = json!([{"name": "app", "image": setting("EJOB_E2E_OTHER_IMAGE")}]);
        world.api.patch(&world.pod_path(pod), json!({"spec": {"containers": containers}}));
    });
}

#[test]
fn killing_the_target_container_causes_no_second_injection() {
    let world = World::new();
    restart_the_target(&world, |pod| _ = world.kubectl(&["exec", pod, "-c", "app", "--", "kill", "1"], ""));
}

fn restart_the_target(world: &World, restart: impl FnOnce(&str)) {
    let before = &world.deployment(1)[0];
    let pod = name(before);
    let job = world.run(json!({}), shell("sleep 600"));
    job.reaches(json!({"running": 1}));
    restart(pod);
    job.ends(json!({"reason": "PodsFailed", "failed": 1}));
    assert_eq!(job.result(pod)["containers"][0]["exitCode"], 137);
    eventually("the app has restarted", || world.pod(pod)["status"]["containerStatuses"][0]["restartCount"] == 1);
    let after = world.pod(pod);
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(items(&after["spec"]["ephemeralContainers"]).len(), 1);
}

#[test]
fn the_workload_is_untouched() {
    let world = World::new();
    let before = &world.deployment(1)[0];
    let job = world.run(json!({}), shell("sleep 600"));
    job.reaches(json!({"phase": "Running", "running": 1}));
    consistently(3, "the pod is as it was", || {
        let after = world.pod(name(before));
        let app = ["containerID", "restartCount"].map(|it| format!("/status/containerStatuses/0/{it}"));
        let metadata = ["uid", "labels", "annotations", "finalizers"].map(|it| format!("/metadata/{it}"));
        app.iter().chain(&metadata).all(|field| after.pointer(field) == before.pointer(field))
    });
    let env = &world.pod(name(before))["spec"]["ephemeralContainers"][0]["env"];
    assert_eq!(*env, json!([{"name": "KRUISE_EJOB_ID", "value": job.uid}]));
}
