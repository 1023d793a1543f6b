//! What becomes of a pod once it is injected.

use serde_json::json;

use crate::world::{HELD, World, consistently, eventually, image, items, name, shell, text};

#[test]
fn a_pod_with_several_containers_fails_once_all_have_ended() {
    let world = World::new();
    world.running_pod("web", json!({}));
    let slow = json!({"name": "slow", "image": image(), "command": ["sleep", "4"]});
    let job = world.run(json!({"template": {"ephemeralContainers": [{}, slow]}}), shell("exit 2"));
    job.ends(json!({"failed": 1}));
    let result = job.result("web");
    assert_eq!(result["message"], "container probe exited with code 2");
    let exits: Vec<_> =
        items(&result["containers"]).iter().map(|it| (text(&it["name"]), it["exitCode"].as_i64())).collect();
    assert_eq!(exits, [("probe", Some(2)), ("slow", Some(0))]);
}

#[test]
fn a_bad_image_name_stops_the_job_after_three_pods() {
    let world = World::new();
    world.deployment(5);
    let job = world.run(json!({}), json!({"image": "Not/Valid:::"}));
    let status = job.ends(json!({"reason": "CannotStart", "match": 5, "failed": 3}));
    assert_eq!(status["failures"][0]["reason"], "InvalidImageName");
    assert_eq!(world.entered_pods().len(), 3);
}

#[test]
fn an_image_that_is_never_pulled_fails_at_once() {
    let world = World::new();
    world.running_pod("web", json!({}));
    let job = world.run(json!({}), json!({"image": "ejob.invalid/absent:1", "imagePullPolicy": "Never"}));
    job.ends(json!({"reason": "PodsFailed"}));
    assert_eq!(job.outcome("web"), "Failed/ErrImageNeverPull");
}

#[test]
fn a_waiting_container_keeps_its_slot_until_the_start_timeout() {
    let world = World::new();
    world.deployment(2);
    let job = world.run(json!({}), json!({"envFrom": [{"configMapRef": {"name": "absent"}}]}));
    let status = job.reaches(json!({"phase": "Waiting", "waiting": 1, "reason": "CreateContainerConfigError"}));
    // The second is what a kubelet says until the Node authorizer knows of the container.
    let causes = [r#"configmap "absent" not found"#, "failed to sync configmap cache"];
    assert!(causes.iter().any(|cause| text(&status["message"]).contains(cause)), "{status}");
    consistently(3, "the second pod is left alone", || world.entered_pods().len() == 1);

    let first = world.entered_pods().remove(0);
    job.edit(json!({"startTimeoutSeconds": 3}));
    job.ends(json!({"reason": "PodsFailed", "failed": 2}));
    assert_eq!(job.outcome(&first), "Failed/CreateContainerConfigError");
}

#[test]
fn a_pod_deleted_under_its_command_is_gone_and_keeps_its_place_in_replicas() {
    let world = World::new();
    let pods = world.deployment(1);
    let job = world.run(json!({"replicas": 1}), shell("sleep 600"));
    job.reaches(json!({"running": 1}));
    world.api.delete(&world.pod_path(name(&pods[0])));
    job.ends(json!({"reason": "PodsFailed", "match": 1, "failed": 1}));
    assert_eq!(job.outcome(name(&pods[0])), "Failed/PodGone");
    world.running_pods(1);
    assert_eq!(job.seen().injected.len(), 1);
}

#[test]
fn a_result_outlives_its_pod() {
    let world = World::new();
    world.create_pod("first", json!({}));
    world.create_pod("second", json!({}));
    world.running_pods(2);
    let job = world.run(json!({}), shell(&format!("[ $(hostname) = first ] || {HELD}")));
    job.reaches(json!({"succeeded": 1}));
    world.api.delete(&world.pod_path("first"));
    eventually("it is gone", || world.api.is_gone(&world.pod_path("first")));
    world.release("second");
    job.ends(json!({"phase": "Succeeded", "succeeded": 2}));
    assert_eq!(job.outcome("first"), "Succeeded/Completed");
}
