//! The command sees the target container's process, files, user and environment, or its answer says that it may not.

use serde_json::{Value, json};

use super::both_ways;
use crate::world::{World, image, merge, plugin::json, setting, text};

/// The app comes after another container, and its first process has a child. Each has a marker of its own.
fn pod_with_a_sidecar(world: &World, name: &str, spec: Value) {
    let container = |name: &str, marker: &str| {
        let script = format!("echo {marker} >/tmp/marker; sleep 3600 & exec tail -f /dev/null");
        json!({"name": name, "image": image(), "command": ["sh", "-c", script]})
    };
    let base = json!({"containers": [container("proxy", "wrong"), container("app", "found")], "terminationGracePeriodSeconds": 0});
    let annotations = json!({"kubectl.kubernetes.io/default-container": "app"});
    world.running_pod(name, json!({"metadata": {"annotations": annotations}, "spec": merge(base, spec)}));
}

#[test]
fn target_root_is_the_targets_in_every_kind_of_pod_and_pid_1_gets_a_warning_where_it_may_not_be() {
    let world = World::new();
    world.create_global("/apis/node.k8s.io/v1/runtimeclasses", json!({"handler": "runc"}));
    let non_root = json!({"runAsNonRoot": true, "runAsUser": 1000});
    pod_with_a_sidecar(&world, "host", json!({"hostPID": true}));
    pod_with_a_sidecar(&world, "plain", json!({}));
    pod_with_a_sidecar(&world, "runtime", json!({"runtimeClassName": world.namespace}));
    pod_with_a_sidecar(&world, "shared", json!({"shareProcessNamespace": true, "securityContext": non_root}));

    let script = r#"cat $TARGET_ROOT/tmp/marker /proc/$TARGET_PID/comm; echo "$1""#;
    for last in [&["--sh", script, "--", "$(A) $$"][..], &["--", "sh", "-c", script, "sh", "$(A) $$"]] {
        for ended in both_ways(&world, "-l app=web", last) {
            let expected = "4 pods said: host, plain, runtime, shared\n  target container: app\n    found\n    tail\n    $(A) $$\n\n";
            let out = ended.succeeds();
            assert!(out.starts_with(expected), "{out}");
        }
    }
    for ended in both_ways(&world, "-l app=web -o json", &["--", "true"]) {
        let data = json(&ended.fails(0, "4 containers were not asked"));
        let warning = |index: usize| text(&data["results"][index]["warnings"][0]);
        for (index, cause) in [(0, "hostPID"), (2, "runtimeClassName"), (3, "shareProcessNamespace")] {
            assert!(warning(index).contains(cause) && warning(index).contains("$TARGET_ROOT"), "{data}");
        }
        assert_eq!(warning(1), "");
    }
    world.ask("pod/shared --name job -o wide", "ls /proc/1").fails(0, "shared: warning: ");
    world.plugin("logs job").fails(0, "shared: warning: ");

    // A manifest needs no shell of its own.
    let env = json!([{"name": "FILE", "value": "$(TARGET_ROOT)/tmp/marker"}]);
    let container = json!({"command": ["cat", "$(TARGET_ROOT)/tmp/marker"], "args": ["$(FILE)"], "env": env});
    let job = world.create_job(world.manifest(
        "plain",
        json!({"inherit": ["Process"], "captureLogs": {}, "parallelism": 4}),
        container,
    ));
    job.ends(json!({"succeeded": 4}));
    job.results().iter().for_each(|it| assert_eq!(it["containers"][0]["log"], "found\nfound\n", "{it}"));
}

#[test]
fn a_command_that_had_to_find_its_target_can_be_stopped_and_one_that_cannot_find_it_is_not_run() {
    let world = World::new();
    pod_with_a_sidecar(&world, "shared", json!({"shareProcessNamespace": true}));
    let ended = world.ask("pod/shared --pod-timeout 2 -o json", "echo $TARGET_PID; sleep 600");
    assert_eq!(json(&ended.fails(1, "PodsFailed"))["results"][0]["stopped"], true);

    let no_shell = setting("EJOB_E2E_NO_SHELL_IMAGE");
    let out = world.plugin(&format!("run pod/shared --inherit Process --image {no_shell}")).fails(1, "PodsFailed");
    assert!(out.contains("(TargetNotFound)") && out.contains("needs a command"), "{out}");
    let out =
        world.plugin(&format!("run pod/shared --inherit Process --image {no_shell} -- sleep 1")).fails(1, "PodsFailed");
    assert!(out.contains("needs sh in the image"), "{out}");
    assert_eq!(world.pod("shared")["status"]["containerStatuses"][0]["restartCount"], 0);
}

#[test]
fn a_script_from_a_file_reads_an_app_that_has_no_shell() {
    let world = World::new();
    let app = json!({"image": setting("EJOB_E2E_NO_SHELL_IMAGE"), "command": null});
    world.running_pod("bare", json!({"spec": {"containers": [app], "terminationGracePeriodSeconds": 0}}));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "\u{feff}#!/bin/sh\r\nif [ -e $TARGET_ROOT/bin/sh ]\r\nthen echo shell\r\nelse echo $(echo none)\r\nfi\r\n",
    )
    .unwrap();
    for ended in both_ways(&world, &format!("pod/bare --profile general --script {}", file.path().display()), &[]) {
        assert!(ended.succeeds().starts_with("1 pod said: bare\n    none\n"));
    }
}

#[test]
fn root_can_be_asked_for_in_a_pod_that_runs_as_non_root_and_an_image_that_is_root_fails_at_once() {
    let world = World::new();
    world.running_pod("by-pod", json!({"spec": {"securityContext": {"runAsNonRoot": true, "runAsUser": 1000}}}));
    for ended in both_ways(&world, "pod/by-pod --run-as-user 0", &["--", "id", "-u"]) {
        assert!(ended.succeeds().starts_with("1 pod said: by-pod\n    0\n"));
    }
    world.run(json!({}), json!({"securityContext": {"runAsUser": 0}})).ends(json!({"succeeded": 1}));

    let app = json!({"securityContext": {"runAsUser": 1000}});
    world.running_pod("by-app", json!({"spec": {"securityContext": {"runAsNonRoot": true}, "containers": [app]}}));
    for ended in both_ways(&world, "pod/by-app", &["--", "true"]) {
        assert!(ended.fails(1, "PodsFailed").contains("--run-as-user"));
    }
}

#[test]
fn the_targets_environment_is_inherited_and_no_secret_is_copied() {
    let world = World::new();
    world
        .api
        .create(&world.path("secrets"), json!({"metadata": {"name": "db"}, "stringData": {"dsn": "pg://hunter2"}}));
    world.api.create(&world.path("configmaps"), json!({"metadata": {"name": "app"}, "data": {"MODE": "fast"}}));
    let env = json!([
        {"name": "DSN", "valueFrom": {"secretKeyRef": {"name": "db", "key": "dsn"}}},
        {"name": "HOST", "value": "theirs"},
        {"name": "URL", "value": "http://$(HOST)"},
        {"name": "CPU", "valueFrom": {"resourceFieldRef": {"resource": "requests.cpu", "divisor": "1m"}}},
    ]);
    let app =
        json!({"env": env, "envFrom": [{"configMapRef": {"name": "app"}}], "resources": {"requests": {"cpu": "7m"}}});
    world.running_pod("web", json!({"spec": {"containers": [app]}}));
    for ended in
        both_ways(&world, "pod/web --inherit Env --env HOST=ours", &["--sh", "echo $DSN $MODE $HOST $URL $CPU"])
    {
        let out = ended.succeeds();
        assert!(out.starts_with("1 pod said: web\n  warning: variables from Secrets and ConfigMaps"), "{out}");
        assert!(out.contains("\n    pg://hunter2 fast ours http://theirs 7\n"), "{out}");
    }
    assert!(!world.pod("web").to_string().contains("hunter2"));
}

/// Which of the two it is depends on the cluster's version.
#[test]
fn a_secret_that_only_the_job_refers_to_is_read_or_the_result_says_why_the_node_cannot() {
    let world = World::new();
    world.api.create(&world.path("secrets"), json!({"metadata": {"name": "own"}, "stringData": {"WORD": "sesame"}}));
    world.running_pod("web", json!({}));
    let container = json!({"envFrom": [{"secretRef": {"name": "own"}}], "command": ["sh", "-c", "echo $WORD"]});
    let job = world.run(json!({"captureLogs": {}}), container);
    crate::world::waiting::within(150, "it ends before its start timeout", || job.shows(&json!({"finished": true})));
    let (result, minor) = (job.result("web"), world.api.get("/version")["minor"].take());
    let is_old = text(&minor).trim_end_matches('+').parse::<u32>().unwrap() < 33;
    let is_explained = is_old && text(&result["message"]).contains("before Kubernetes 1.33");
    assert!(result["containers"][0]["log"] == "sesame\n" || is_explained, "{result}");
}
