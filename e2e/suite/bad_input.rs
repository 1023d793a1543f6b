//! What can never work is refused at `kubectl apply`; what gets past that fails alone.

use serde_json::{Value, json};

use crate::world::{World, eventually, merge};

#[track_caller]
fn assert_refused(world: &World, manifest: &Value, naming: &str) {
    let answer = world.kubectl(&["apply", "-f", "-"], &manifest.to_string());
    assert!(
        answer.as_ref().is_err_and(|error| error.contains(naming)),
        "expected {naming:?} for {manifest}: {answer:?}"
    );
}

/// The same for a new job. This is the request that kubectl would send, and there are too many cases to start it for each.
#[track_caller]
fn assert_not_created(world: &World, manifest: &Value, naming: &str) {
    let answer = world.api.try_call("POST", &format!("{}?fieldValidation=Strict", world.jobs_path()), manifest);
    assert!(
        answer.as_ref().is_err_and(|error| error.contains(naming)),
        "expected {naming:?} for {manifest}: {answer:?}"
    );
}

#[test]
fn a_spec_that_can_never_work_is_refused_naming_the_field() {
    let world = World::without_operator();
    let containers = |list: Value| json!({"template": {"ephemeralContainers": list}});
    let seventeen: Vec<_> = (0..17).map(|n| json!({"name": format!("c{n}"), "image": "i"})).collect();
    let requirement = |it: Value| json!({"selector": {"matchExpressions": [it]}});
    for (spec, naming) in [
        (json!({"replicas": -1}), "spec.replicas"),
        (json!({"parallelism": -1}), "spec.parallelism"),
        (json!({"parallelism": 1u64 << 31}), "spec.parallelism"),
        (json!({"activeDeadlineSeconds": 0}), "spec.activeDeadlineSeconds"),
        (json!({"activeDeadlineSeconds": u64::MAX}), "spec.activeDeadlineSeconds"),
        (json!({"startTimeoutSeconds": -5}), "spec.startTimeoutSeconds"),
        (json!({"ttlSecondsAfterFinished": -1}), "spec.ttlSecondsAfterFinished"),
        (json!({"maxFailures": -1}), "spec.maxFailures"),
        (json!({"maxFailures": "101%"}), "spec.maxFailures"),
        (json!({"maxFailures": "5"}), "spec.maxFailures"),
        (json!({"maxFailures": 1u64 << 40}), "spec.maxFailures"),
        (json!({"maxPerNode": 0}), "spec.maxPerNode"),
        (json!({"podTimeoutSeconds": 0}), "spec.podTimeoutSeconds"),
        (json!({"order": "Random"}), "spec.order"),
        (json!({"stopPolicy": "Kill"}), "spec.stopPolicy"),
        (json!({"slowStart": "yes"}), "spec.slowStart"),
        (json!({"cancel": "yes"}), "spec.cancel"),
        (json!({"keep": 1}), "spec.keep"),
        (json!({"uniqueNames": "yes"}), "spec.uniqueNames"),
        (json!({"ttlSecondsAfterFailed": -1}), "spec.ttlSecondsAfterFailed"),
        (json!({"captureLogs": {"tailBytes": 65537}}), "spec.captureLogs.tailBytes"),
        (json!({"captureLogs": {"tailBytes": 0}}), "spec.captureLogs.tailBytes"),
        (json!({"podNames": []}), "spec.podNames"),
        (json!({"podNames": ["pod/web-0"]}), "spec.podNames[0]"),
        (json!({"podNames": vec!["a"; 5001]}), "spec.podNames"),
        (json!({"inherit": ["Limits"]}), "spec.inherit[0]"),
        (
            json!({"inherit": ["Process"], "template": {"ephemeralContainers": [{"env": [{"name": "TARGET_PID"}]}]}}),
            "spec.inherit",
        ),
        (json!({"owners": []}), "spec.owners"),
        (json!({"owners": [{"apiGroup": "apps/v1", "kind": "Deployment", "name": "a"}]}), "spec.owners[0].apiGroup"),
        (json!({"owners": [{"apiGroup": "apps", "kind": "deployment", "name": "a"}]}), "spec.owners[0].kind"),
        (json!({"requireAll": "yes"}), "spec.requireAll"),
        (
            json!({"inherit": ["User"], "template": {"ephemeralContainers": [{"targetContainerName": null}]}}),
            "spec.inherit",
        ),
        (json!({"paralelism": 2}), "spec.paralelism"),
        (json!({"selector": null}), "allPods: true"),
        (json!({"selector": {"matchLabels": null}}), "spec.selector"),
        (json!({"selector": {"matchLabels": {"app": null}}}), "spec.selector"),
        (json!({"selector": {"matchLabels": {"app": "a,b"}}}), "spec.selector.matchLabels.app"),
        (json!({"selector": {"matchLabels": {"app=web": "a"}}}), "spec.selector.matchLabels"),
        (requirement(json!({"key": "a", "operator": "Equals", "values": ["b"]})), "matchExpressions[0].operator"),
        (requirement(json!({"key": "a", "operator": "NotIn"})), "spec.selector.matchExpressions"),
        (requirement(json!({"key": "a", "operator": "Exists", "values": ["b"]})), "spec.selector.matchExpressions"),
        (json!({"template": null}), "spec.template"),
        (containers(json!([])), "spec.template.ephemeralContainers"),
        (containers(json!(seventeen)), "spec.template.ephemeralContainers"),
        (containers(json!([{}, {"name": "probe", "image": "i"}])), "ephemeralContainers[1]: Duplicate"),
    ] {
        assert_not_created(&world, &world.manifest("job", spec, json!({})), naming);
    }
    assert_refused(
        &world,
        &merge(world.manifest("job", json!({}), json!({})), json!({"spec": null})),
        "spec: Required",
    );
}

#[test]
fn a_container_that_can_never_work_is_refused_naming_the_field() {
    let world = World::without_operator();
    let probe = json!({"exec": {"command": ["true"]}});
    for (field, value) in [
        ("comand", json!(["true"])),
        ("command", json!("sleep 3")),
        ("name", json!("Not_Valid")),
        ("name", json!("a".repeat(64))),
        ("image", Value::Null),
        ("image", json!("")),
        ("imagePullPolicy", json!("always")),
        ("ports", json!([{"containerPort": 80}])),
        ("livenessProbe", probe.clone()),
        ("readinessProbe", probe.clone()),
        ("startupProbe", probe.clone()),
        ("lifecycle", json!({"preStop": probe})),
        ("resources", json!({"limits": {"cpu": "1"}})),
        ("env", json!([{"name": "KRUISE_EJOB_ID", "value": "mine"}])),
        ("volumeMounts", json!([{"name": "v", "mountPath": "/v", "subPath": "s"}])),
        ("securityContext", json!({"runAsUsr": 1})),
    ] {
        assert_not_created(&world, &world.manifest("job", json!({}), json!({field: value})), &format!("[0].{field}"));
    }
}

#[test]
fn what_runs_where_cannot_be_changed_but_a_go_client_can_update_the_rest() {
    let world = World::without_operator();
    let manifest = |spec, container| world.manifest("job", spec, container);
    world.kubectl(&["apply", "-f", "-"], &manifest(json!({}), json!({})).to_string()).unwrap();
    assert_refused(&world, &manifest(json!({"selector": {"matchLabels": {"app": "db"}}}), json!({})), "spec.selector");
    for (field, value) in [
        ("allPods", json!(true)),
        ("podNames", json!(["a"])),
        ("owners", json!([{"apiGroup": "apps", "kind": "Deployment", "name": "a"}])),
        ("uniqueNames", json!(true)),
        ("inherit", json!(["User"])),
    ] {
        assert_refused(&world, &manifest(json!({field: value}), json!({})), &format!("spec.{field}"));
    }
    assert_refused(&world, &manifest(json!({}), json!({"args": ["new"]})), "spec.template");

    // A Go client knows only OpenKruise's fields, and always writes `resources`.
    let job = world.job("job");
    let version = json!({"metadata": {"resourceVersion": job.get()["metadata"]["resourceVersion"]}});
    world.api.call("PUT", &job.path, merge(manifest(json!({"parallelism": 5}), json!({"resources": {}})), version));
    assert_eq!(job.get()["spec"]["parallelism"], 5);
}

#[test]
fn the_largest_numbers_and_the_longest_name_work() {
    let world = World::new();
    world.deployment(2);
    let spec = json!({
        "replicas": i32::MAX, "parallelism": i32::MAX, "ttlSecondsAfterFinished": i32::MAX,
        "activeDeadlineSeconds": i64::MAX, "startTimeoutSeconds": i64::MAX, "podTimeoutSeconds": i64::MAX,
        "maxFailures": i32::MAX, "maxPerNode": i32::MAX, "ttlSecondsAfterFailed": i32::MAX,
    });
    let job = world.create_job(world.manifest(&"long.".repeat(51)[..253], spec, json!({"name": "c".repeat(63)})));
    job.ends(json!({"phase": "Succeeded", "succeeded": 2}));
    eventually("both events are there", || world.events().len() == 2);
}

#[test]
fn kubectl_explain_is_a_manual() {
    let world = World::without_operator();
    let manual = eventually("the schema is published", || {
        world.kubectl(&["explain", "ephemeraljobs.spec", "--api-version=ejob.dev/v1alpha1"], "")
    });
    assert!(manual.contains("0 holds the job") && !manual.contains("<no description>"), "{manual}");
    let manual = world.kubectl(&["explain", "ephemeraljobs.spec.template.ephemeralContainers"], "").unwrap();
    assert!(manual.contains("$TARGET_ROOT") && !manual.contains("<no description>"), "{manual}");
}
