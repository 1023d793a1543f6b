//! Who may do what: a job lends nobody the operator's rights.

use serde_json::{Value, json};

use crate::world::{World, chart, eventually, items, merge, name, shell, text};

fn apply_as(world: &World, user: &str, object: &Value) -> Result<String, String> {
    world.kubectl(&["--as", user, "apply", "--validate=false", "-f", "-"], &object.to_string())
}

fn patch_as(world: &World, user: &str, patch: Value) -> Result<String, String> {
    let job = format!("ephemeraljobs.{}/job", world.group);
    world.kubectl(&["--as", user, "patch", &job, "--type=merge", "--patch", &patch.to_string()], "")
}

#[track_caller]
fn assert_needs(answer: Result<String, String>, right: &str) {
    assert!(answer.as_ref().is_err_and(|error| error.contains(right)), "expected {right:?}: {answer:?}");
}

#[test]
fn a_job_needs_the_rights_that_it_uses_in_either_group() {
    for world in [World::new as fn() -> World, World::without_operator] {
        let world = world();
        let (plain, logs) = (json!({"paused": true}), json!({"paused": true, "captureLogs": {}}));
        let [plain, logs] = [plain, logs].map(|spec| world.manifest("job", spec, json!({})));
        let enter = format!("patch pods/ephemeralcontainers in namespace {}", world.namespace);
        world.grant("author", "*", &format!("ephemeraljobs.{}", world.group));
        assert_needs(apply_as(&world, "author", &plain), &enter);
        world.grant("author", "patch", "pods/ephemeralcontainers");
        assert_needs(apply_as(&world, "author", &logs), "get pods/log");
        apply_as(&world, "author", &plain).unwrap();
        assert_needs(apply_as(&world, "author", &logs), "get pods/log");
        world.grant("author", "get", "pods/log");
        apply_as(&world, "author", &logs).unwrap();
    }
}

#[test]
fn anybody_who_may_edit_a_job_can_halt_it_but_not_widen_it() {
    let world = World::new();
    world.running_pod("web", json!({}));
    let job = world.run(json!({"replicas": 1, "captureLogs": {}, "podTimeoutSeconds": 600}), shell("sleep 600"));
    job.reaches(json!({"running": 1}));
    world.grant("on-call", "*", "ephemeraljobs.apps.kruise.io");
    patch_as(&world, "on-call", json!({"spec": {"paused": true}})).unwrap();
    for wider in [
        json!({"paused": false}),
        json!({"paused": null}),
        json!({"replicas": 2}),
        json!({"replicas": null}),
        json!({"maxPerNode": 5}),
        json!({"podTimeoutSeconds": null, "cancel": true}),
    ] {
        assert_needs(patch_as(&world, "on-call", json!({"spec": wider})), "pods/ephemeralcontainers");
    }
    patch_as(&world, "on-call", json!({"spec": {"cancel": true}})).unwrap();
    job.ends(json!({"reason": "Cancelled"}));
}

#[test]
fn neither_finalizer_removal_nor_the_garbage_collector_is_blocked() {
    let world = World::new();
    world.running_pod("web", json!({}));
    // Until the collector has learnt both kinds, it would let a job go and leave its results as they are.
    let first = world.create_job(world.manifest("first", json!({"replicas": 0}), json!({})));
    first.ends(json!({"phase": "Succeeded"}));
    assert_eq!(first.pages().len(), 1);
    world.api.delete(&first.path);
    eventually("the collector has deleted its results", || first.pages().is_empty());

    let manifest = world.manifest("job", json!({"captureLogs": {}}), json!({}));
    let job = world.create_job(merge(manifest, json!({"metadata": {"finalizers": ["example.com/hold"]}})));
    job.ends(json!({"succeeded": 1}));
    world.grant("janitor", "*", "ephemeraljobs.apps.kruise.io");
    world.api.call("DELETE", &job.path, json!({"propagationPolicy": "Orphan"}));
    // The collector updates the results, then the job.
    eventually("the job is orphaning no more", || job.get()["metadata"]["finalizers"] == json!(["example.com/hold"]));
    assert!(job.pages()[0]["metadata"]["ownerReferences"].is_null());
    patch_as(&world, "janitor", json!({"metadata": {"finalizers": null, "labels": {"seen": "yes"}}})).unwrap();
    assert!(world.api.is_gone(&job.path));
}

#[test]
fn only_the_operator_writes_results() {
    let world = World::new();
    world.running_pod("web", json!({}));
    let job = world.run(json!({}), shell("exit 1"));
    job.ends(json!({"failed": 1}));
    world.grant("forger", "*", "ephemeraljobresults.ejob.dev");
    world.grant("forger", "*", "ephemeraljobs.ejob.dev/status");
    let mut page = job.pages().remove(0);
    page["results"][0]["outcome"] = json!("Succeeded");
    assert_needs(apply_as(&world, "forger", &page), "only the operator writes results");
    page["metadata"] = json!({"name": "another"});
    world.grant("debugger", "*", "ephemeraljobresults.ejob.dev");
    world.grant("debugger", "patch", "pods/ephemeralcontainers");
    assert_needs(apply_as(&world, "debugger", &page), "only the operator writes results");
}

#[test]
fn the_stock_roles_get_nothing_by_default_and_the_runner_role_is_enough() {
    let world = World::new();
    for role in ["view", "admin", "ejob-runner"] {
        world.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role], "").unwrap();
        eventually("the role is in force", || world.api.may(role, &world.namespace, "list", "pods"));
    }
    for user in ["view", "admin"] {
        for resource in ["ephemeraljobs.apps.kruise.io", "ephemeraljobresults.ejob.dev"] {
            assert!(!world.api.may(user, &world.namespace, "list", resource), "{user} reads {resource}");
        }
    }
    apply_as(&world, "ejob-runner", &world.manifest("job", json!({"captureLogs": {}}), json!({}))).unwrap();
}

#[test]
fn the_operator_has_no_right_to_spare() {
    let world = World::new();
    let may = |verb, resource| world.api.may(chart::ACCOUNT, &world.namespace, verb, resource);
    assert!(may("patch", "pods/ephemeralcontainers"));
    for (verb, resource) in [
        ("get", "secrets"),
        ("create", "pods"),
        ("patch", "pods"),
        ("delete", "pods"),
        ("create", "pods/exec"),
        ("list", "jobs.batch"),
        ("create", "ephemeraljobs.apps.kruise.io"),
        ("update", "leases.coordination.k8s.io"),
    ] {
        assert!(!may(verb, resource), "it may {verb} {resource}");
    }
}

#[test]
fn a_release_for_listed_namespaces_serves_those_and_can_reach_no_other() {
    let other = World::without_operator();
    let world = other.beside();
    let (here, there) = (&world.namespace, &other.namespace);
    let values = format!(
        "watchNamespaces={{{here}}},apiGroup=ejob.dev,replicaCount=1,crds.enabled=false,admissionPolicy.enabled=false"
    );
    chart::release("install", here, here, &["--set", &values]).unwrap();
    world.running_pod("web", json!({}));
    let ignored = other.run(json!({}), json!({}));
    world.run(json!({}), json!({})).ends(json!({"succeeded": 1}));
    assert!(ignored.get()["status"].is_null());
    assert!(!world.api.may(&format!("system:serviceaccount:{here}:{here}"), there, "list", "pods"));
    let pod = world.pods().into_iter().find(|pod| name(pod) != "web").unwrap();
    let log = world.kubectl(&["logs", name(&pod)], "").unwrap();
    assert!(log.contains("leading") && !log.contains("WARN"), "{log}");
    chart::helm(&["uninstall", here, "--namespace", here]).unwrap();
}

#[test]
fn the_chart_installs_what_manifests_prints() {
    let objects = |yaml: &str| {
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
        objects.sort_by_key(|object| (text(&object["kind"]).to_owned(), name(object).to_owned()));
        objects
    };
    for group in ["apps.kruise.io", "ejob.dev"] {
        let values = format!("apiGroup={group},crds.keep=false");
        let flags = ["--set", &values, "--show-only", "templates/definitions.yaml"];
        let chart = objects(&chart::release("template", "ejob", "any", &flags).unwrap());
        assert!(chart == objects(&crate::world::operator::manifests(&["--api-group", group])), "{group}");
        assert_eq!(chart.iter().filter(|it| items(&it["spec"]["validationActions"]) == ["Deny"]).count(), 7);
    }
}
