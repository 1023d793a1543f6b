//! The pods that are asked are those that were meant, and those that were not asked are named.

use serde_json::{Value, json};

use super::both_ways;
use crate::world::{World, eventually, image, items, name, plugin::json, pods::template, text};

fn pods_of(out: &str) -> Vec<String> {
    items(&json(out)["results"]).iter().map(|it| text(&it["pod"]).into()).collect()
}

#[test]
fn a_deployment_means_the_pods_that_it_owns_also_in_a_rollout_that_begins_later() {
    let world = World::new();
    world.create_workload("deployments", "cart", 1, json!({"app": "cart"}));
    world.create_workload("deployments", "cart-worker", 1, json!({"app": "cart", "role": "worker"}));
    world.create_pod("bare", json!({"metadata": {"labels": {"app": "cart"}}}));
    let pods = world.running_pods(3);
    let own = name(pods.iter().find(|it| name(it).starts_with("cart-") && !name(it).contains("worker")).unwrap());
    for ended in both_ways(&world, "deploy/cart -o json", &["--", "true"]) {
        assert_eq!(pods_of(&ended.succeeds()), [own]);
    }
    assert_eq!(world.entered_pods(), [own]);

    world.ask("deploy/cart --detach --paused --name job", "true").succeeds();
    world.kubectl(&["rollout", "restart", "deploy/cart", "deploy/cart-worker"], "").unwrap();
    eventually("the old pods have gone", || {
        world.pods().iter().filter(|it| pods.iter().any(|old| name(old) == name(it))).count() == 1
    });
    world.running_pods(3);
    world.plugin("resume job").succeeds();
    world.job("job").ends(json!({"succeeded": 1, "match": 1}));
    let [entered] = &world.entered_pods()[..] else { panic!("{:?}", world.entered_pods()) };
    assert!(entered.starts_with("cart-") && !entered.contains("worker"), "{entered}");
}

#[test]
fn a_deployment_also_means_the_pods_of_a_replica_set_that_it_has_adopted() {
    let world = World::new();
    let (selector, template) = (json!({"matchLabels": {"app": "web"}}), template(json!({})));
    let spec = json!({"replicas": 1, "selector": selector, "template": template});
    let metadata = json!({"name": "by-hand", "labels": {"app": "web"}});
    world.api.create(&world.path("apps/v1/replicasets"), json!({"metadata": metadata, "spec": spec}));
    let pod = name(&world.running_pods(1)[0]).to_owned();
    world.create_workload("deployments", "web", 1, json!({"app": "web"}));
    let adopted = world.path("apps/v1/replicasets/by-hand");
    eventually("it is adopted", || !world.api.get(&adopted)["metadata"]["ownerReferences"].is_null());
    for ended in both_ways(&world, "deploy/web -o json", &["--", "true"]) {
        assert_eq!(pods_of(&ended.succeeds()), [&*pod]);
    }
}

#[test]
fn the_runner_role_is_enough_for_every_way_to_choose_pods() {
    let world = World::new();
    for (plural, workload) in [("deployments", "d"), ("statefulsets", "s"), ("replicasets", "r")] {
        world.create_workload(plural, workload, 1, json!({"app": workload}));
    }
    let pod = |app: &str, spec: Value| template(json!({"metadata": {"labels": {"app": app}}, "spec": spec}));
    let job = json!({"template": pod("j", json!({"restartPolicy": "Never"}))});
    world.api.create(&world.path("batch/v1/jobs"), json!({"metadata": {"name": "j"}, "spec": job}));
    let node = world.running_pods(4)[0]["spec"]["nodeName"].clone();
    let agent = json!({"selector": {"matchLabels": {"app": "a"}}, "template": pod("a", json!({"nodeName": node}))});
    world.api.create(&world.path("apps/v1/daemonsets"), json!({"metadata": {"name": "a"}, "spec": agent}));
    world.running_pods(5);
    world.kubectl(&["create", "rolebinding", "sre", "--clusterrole=ejob-runner", "--user=sre"], "").unwrap();
    eventually("the role is in force", || world.api.may("sre", &world.namespace, "list", "pods"));
    for (which, prefix) in
        [("deploy/d", "d-"), ("sts/s", "s-"), ("rs/r", "r-"), ("job/j", "j-"), ("ds/a", "a-"), ("pod/s-0", "s-")]
    {
        for ended in both_ways(&world, &format!("{which} --as sre -o json"), &["--", "true"]) {
            let pods = pods_of(&ended.succeeds());
            assert!(pods.len() == 1 && pods[0].starts_with(prefix), "{which}: {pods:?}");
        }
    }
}

#[test]
fn a_pod_that_is_stuck_in_init_says_which_container_to_target_and_that_one_can_be_looked_at() {
    let world = World::new();
    let init = json!({"name": "wait-for-db", "image": image(), "command": ["sleep", "9999"]});
    world.create_pod("stuck", json!({"spec": {"initContainers": [init], "terminationGracePeriodSeconds": 1}}));
    eventually("it is in init", || {
        world.pod("stuck")["status"]["initContainerStatuses"][0]["state"]["running"].is_object()
    });
    world.ask("pod/stuck", "ps").fails(2, "init container wait-for-db");
    for ended in both_ways(&world, "pod/stuck --target wait-for-db", &["--", "ps"]) {
        let out = ended.succeeds();
        assert!(out.contains("sleep 9999") && out.contains("\n  target container: wait-for-db\n"), "{out}");
    }
}

#[test]
fn require_all_fails_for_a_live_pod_that_was_not_asked_and_not_for_one_that_is_not_ready() {
    let world = World::new();
    let never = json!({"readinessProbe": {"exec": {"command": ["false"]}}});
    world.running_pod("unready", json!({"spec": {"containers": [never]}}));
    for ended in both_ways(&world, "-l app=web --require-all", &["--", "true"]) {
        assert!(ended.succeeds().starts_with("1 pod said: unready"));
    }
    world.create_pod("down", json!({"spec": {"containers": [{"command": ["/absent"]}]}}));
    eventually("it is scheduled", || world.pod("down")["spec"]["nodeName"].is_string());
    world.ask("-l app=web --require-all --dry-run", "true").fails(1, "1 pod could not be asked, and all are required");
    world.ask("-l app=web --name lenient --detach", "true").succeeds();
    for ended in both_ways(&world, "-l app=web --require-all", &["--", "true"]) {
        assert!(ended.fails(1, "(PodsSkipped)").contains("1 pod skipped (NotRunning): down"));
    }
    world.plugin("wait lenient").succeeds();
    world.plugin("results lenient --require-all").fails(1, "it skipped 1 pod");
}

/// The node has no kubelet, and it is the real node controller that gives up on it and marks its pods.
#[test]
fn slow_pods_on_a_node_that_has_stopped_reporting_are_skipped_and_the_rest_run() {
    let world = World::new();
    let holds = |kind: &str| json!({"type": kind, "status": "True"});
    let taint = json!({"key": "ejob.dev/test", "effect": "NoSchedule"});
    world.create_global(
        "/api/v1/nodes",
        json!({"spec": {"taints": [taint]}, "status": {"conditions": [holds("Ready")]}}),
    );
    let running =
        json!({"name": "app", "state": {"running": {}}, "ready": true, "image": "i", "imageID": "", "restartCount": 0});
    let status = json!({"phase": "Running", "conditions": [holds("Ready"), holds("ContainersReady")], "containerStatuses": [running]});
    let silent = ["a-0", "a-1", "a-2"];
    for pod in silent {
        world.create_pod(pod, json!({"spec": {"nodeName": world.namespace, "terminationGracePeriodSeconds": 0}}));
        world.api.patch(&format!("{}/status", world.pod_path(pod)), json!({"status": status}));
    }
    world.running_pod("b", json!({}));
    let is_marked = |pod| crate::status_rules::condition(&world.pod(pod)["status"], "Ready")["status"] == "False";
    crate::world::waiting::within(150, "the node controller has marked them", || silent.into_iter().all(is_marked));
    for ended in both_ways(&world, "-l app=web --parallelism 1 --max-failures 0", &["--", "hostname"]) {
        let out = ended.succeeds();
        assert!(out.starts_with("1 pod said: b\n") && out.contains("3 pods skipped (NodeNotReady)"), "{out}");
    }
    assert_eq!(world.entered_pods(), ["b"]);
}
