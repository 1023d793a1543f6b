//! Really stopping a command, and saying so where that cannot be done.

use serde_json::{Value, json};

use crate::world::{Job, World, eventually, items, merge, setting, shell, text};

/// Runs a job in the pod `web` until its command is up.
fn start(world: &World, pod: Value, spec: Value, container: Value) -> (Value, Job) {
    let pod = world.running_pod("web", pod);
    let job = world.run(spec, merge(shell("sleep 777"), container));
    eventually("the command has started", || job.seen().statuses.iter().any(|status| status["running"] == 1));
    (pod, job)
}

fn untargeted(script: &str) -> Value {
    json!({"command": ["sh", "-c", script], "targetContainerName": null})
}

fn processes(world: &World) -> String {
    world.kubectl(&["exec", "web", "-c", "app", "--", "ps", "-o", "args"], "").unwrap()
}

/// Returns the container's exit code.
#[track_caller]
fn assert_stopped(world: &World, before: &Value, job: &Job, reason: &str) -> i64 {
    job.ends(json!({"phase": "Failed", "failed": 1}));
    let result = job.result("web");
    assert_eq!((text(&result["reason"]), &result["stopped"]), (reason, &json!(true)), "{result}");
    assert_only_the_command_ended(world, before);
    assert!(job.get()["metadata"]["finalizers"].is_null());
    result["containers"][0]["exitCode"].as_i64().unwrap()
}

#[track_caller]
fn assert_only_the_command_ended(world: &World, before: &Value) {
    let processes = processes(world);
    assert!(!processes.contains("sleep 777") && processes.contains("sleep 3600"), "{processes}");
    let app = |pod: &Value| ["containerID", "restartCount"].map(|it| pod["status"]["containerStatuses"][0][it].clone());
    assert_eq!(app(&world.pod("web")), app(before));
}

#[track_caller]
fn assert_not_stopped(job: &Job, why: &str) {
    job.edit(json!({"cancel": true}));
    let status = job.ends(json!({"reason": "Cancelled", "failed": 1}));
    assert!(text(&status["message"]).ends_with("the command was not stopped in 1 pod"), "{status}");
    let result = job.result("web");
    assert!(result["stopped"] == false && text(&result["message"]).contains(why), "{result}");
}

#[test]
fn a_deadline_stops_the_command() {
    let world = World::new();
    let (pod, job) = start(&world, json!({}), json!({}), json!({}));
    job.edit(json!({"activeDeadlineSeconds": 1}));
    assert_eq!(assert_stopped(&world, &pod, &job, "DeadlineExceeded"), 143);
}

#[test]
fn a_cancel_stops_a_non_root_command_under_restricted_pod_security() {
    let world = World::new();
    world.enforce("restricted");
    let restricted = json!({"securityContext": {
        "runAsUser": 1000, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    }});
    let mut without_user = restricted.clone();
    without_user["securityContext"].as_object_mut().unwrap().retain(|field, _| !field.starts_with("runAs"));
    let (pod, job) =
        start(&world, json!({"spec": {"containers": [restricted]}}), json!({"inherit": ["User"]}), without_user);
    job.edit(json!({"cancel": true}));
    assert_eq!(assert_stopped(&world, &pod, &job, "Cancelled"), 143);
    let taken_back = world.api.try_call("PATCH", &job.path, &json!({"spec": {"cancel": null}}));
    assert!(taken_back.is_err_and(|error| error.contains("spec.cancel")));
}

#[test]
fn a_timeout_stops_an_untargeted_command_in_a_shared_pid_namespace_and_keeps_its_log() {
    let world = World::new();
    let pod = world.running_pod("web", json!({"spec": {"shareProcessNamespace": true}}));
    let job = world.run(json!({"podTimeoutSeconds": 3, "captureLogs": {}}), untargeted("echo so far; sleep 777"));
    assert_stopped(&world, &pod, &job, "PodTimeout");
    assert!(text(&job.result("web")["containers"][0]["log"]).starts_with("so far\n"));
}

#[test]
fn a_command_that_ignores_term_and_forks_is_killed() {
    let world = World::new();
    let stubborn = shell("trap '' TERM; setsid sleep 777 & while :; do (sleep 777 &); sleep 1; done");
    let (pod, job) = start(&world, json!({}), json!({}), stubborn);
    job.edit(json!({"cancel": true}));
    job.reaches(json!({"phase": "Failed", "finished": false}));
    assert_eq!(assert_stopped(&world, &pod, &job, "Cancelled"), 137);
}

#[test]
fn another_jobs_container_lives_on() {
    let world = World::new();
    let (pod, job) = start(&world, json!({}), json!({}), json!({"name": "c".repeat(63)}));
    let other = world.create_job(world.manifest("other", json!({}), shell("sleep 888")));
    other.reaches(json!({"running": 1}));
    job.edit(json!({"cancel": true}));
    assert_stopped(&world, &pod, &job, "Cancelled");
    assert!(processes(&world).contains("sleep 888"));
    other.shows(&json!({"running": 1})).unwrap();
}

#[test]
fn deleting_a_job_stops_its_command_even_if_the_operator_was_away() {
    let mut world = World::with_process();
    let (pod, job) = start(&world, json!({}), json!({}), json!({}));
    world.operator.kill();
    world.api.delete(&job.path);
    assert_eq!(job.get()["metadata"]["finalizers"], json!(["ejob.dev/stop"]));
    world.operator.start();
    eventually("the job is gone", || world.api.is_gone(&job.path));
    assert_only_the_command_ended(&world, &pod);
}

#[test]
fn with_leave_the_command_runs_on() {
    let world = World::new();
    let (_, job) = start(&world, json!({}), json!({"stopPolicy": "Leave"}), json!({}));
    assert!(job.get()["metadata"]["finalizers"].is_null());
    assert_not_stopped(&job, "stopPolicy is Leave");
    assert!(processes(&world).contains("sleep 777"));
}

#[test]
fn an_untargeted_command_cannot_be_stopped_and_no_stopper_is_left() {
    let world = World::new();
    world.running_pod("web", json!({}));
    let job = world.run(json!({}), untargeted("sleep 777"));
    job.reaches(json!({"running": 1}));
    assert_not_stopped(&job, "no shared PID namespace");
    assert_eq!(items(&world.pod("web")["spec"]["ephemeralContainers"]).len(), 1);
}

#[test]
fn an_image_without_a_shell_needs_the_stop_image() {
    let no_shell = || json!({"image": setting("EJOB_E2E_NO_SHELL_IMAGE"), "command": []});
    let world = World::new();
    assert_not_stopped(&start(&world, json!({}), json!({}), no_shell()).1, "--stop-image");
    drop(world);

    let mut world = World::without_operator();
    world.operator.flags.extend(["--stop-image".into(), crate::world::image()]);
    world.operator.start();
    let (pod, job) = start(&world, json!({}), json!({}), no_shell());
    job.edit(json!({"cancel": true}));
    assert_stopped(&world, &pod, &job, "Cancelled");
}
