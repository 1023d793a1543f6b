//! Faults that last. The job says what holds it up, carries on when it can, and keeps its limits meanwhile.

use serde_json::json;

use crate::{
    status_rules::condition,
    world::{HELD, World, consistently, eventually, shell, text, waiting::within},
};

/// All the tests' operators share one priority level. A list that is wider than that level's limit waits until the level
/// is empty, and the rest queue behind it, so a write that kept its seat for 11 s could bring other tests a 429.
fn exempt_pages_from_flow_control(world: &World) {
    let pages = json!({"apiGroups": ["ejob.dev"], "resources": ["ephemeraljobresults"], "verbs": ["*"], "namespaces": [world.namespace]});
    let accounts = json!({"kind": "Group", "group": {"name": "system:serviceaccounts"}});
    let rules = json!([{"subjects": [accounts], "resourceRules": [pages]}]);
    let spec = json!({"priorityLevelConfiguration": {"name": "exempt"}, "matchingPrecedence": 2, "rules": rules});
    world.create_global("/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas", json!({"spec": spec}));
}

/// Two webhooks that never answer, and are passed over when their time is up.
#[test]
fn slow_a_job_finishes_though_a_webhook_takes_11_seconds_over_each_page() {
    let world = World::new();
    exempt_pages_from_flow_control(&world);
    let frozen = json!({"command": ["sh", "-c", "httpd -f -p 8443 & sleep 1; kill -STOP $!; echo frozen; wait"]});
    let spec = json!({"containers": [frozen], "terminationGracePeriodSeconds": 0});
    let server = world.running_pod("webhook", json!({"metadata": {"labels": {"app": "webhook"}}, "spec": spec}));
    eventually("it is frozen", || world.kubectl(&["logs", "webhook"], "") == Ok("frozen\n".into()));
    for (kind, seconds) in [("mutating", 6), ("validating", 5)] {
        let webhook = json!({
            "name": "slow.ejob.dev",
            "clientConfig": {"url": format!("https://{}:8443", text(&server["status"]["podIP"]))},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace}},
            "rules": [{"apiGroups": ["ejob.dev"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": ["ephemeraljobresults"]}],
            "timeoutSeconds": seconds,
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        let collection = format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations");
        world.create_global(&collection, json!({"webhooks": [webhook]}));
    }
    world.running_pod("web", json!({}));
    let job = world.run(json!({}), json!({}));
    consistently(10, "no page is stored yet", || job.pages().is_empty());
    within(120, "the job finishes", || job.shows(&json!({"finished": true})));
    job.ends(json!({"phase": "Succeeded", "succeeded": 1}));
}

#[test]
fn a_page_that_keeps_being_refused_is_a_stall_that_the_plugin_says_at_once() {
    let mut world = World::with_process();
    world.operator.may_warn("could not store its results");
    world.running_pod("web", json!({}));
    world.operator.set_rights(|verb, resource| (verb, resource) != ("create", "ephemeraljobresults"));
    let running = world.start_asking("pod/web --name job", "echo here");
    eventually("it says so", || running.err().contains("stalled (ResultsNotStored): ephemeraljobresults"));
    eventually("so does an event", || world.events().iter().any(|(reason, _)| reason == "Stalled"));
    assert!(world.plugin("results job").succeeds().contains("it is stalled (ResultsNotStored)"));
    world.operator.set_rights(|_, _| true);
    assert!(running.end().fails(0, "stalled").contains("    here\n"));
}

#[test]
fn a_watch_that_keeps_failing_after_the_first_list_is_a_stall() {
    let mut world = World::with_process();
    world.operator.may_warn("cannot watch pods");
    world.running_pod("web", json!({}));
    world.operator.set_rights(|verb, resource| (verb, resource) != ("watch", "pods"));
    let job = world.run(json!({}), json!({}));
    let status = job.reaches(json!({"stalled": "PodsNotWatched", "finished": false}));
    assert!(text(&condition(&status, "Stalled")["message"]).contains("cannot watch resource"), "{status}");
    world.operator.set_rights(|_, _| true);
    job.ends(json!({"phase": "Succeeded", "stalled": null}));
}

#[test]
fn slow_an_operator_whose_rights_are_taken_away_for_45_seconds_fails_no_pod() {
    let mut world = World::with_process();
    for warning in ["is forbidden", "patch failed", "could not store its results"] {
        world.operator.may_warn(warning);
    }
    world.deployment(4);
    let spec = json!({"captureLogs": {}, "parallelism": 2, "startTimeoutSeconds": 40});
    let job = world.run(spec, shell(&format!("echo here; {HELD}")));
    job.reaches(json!({"running": 2}));
    // Without the right to patch pods its pages are refused too, and either cause could be the one that shows.
    world.operator.set_rights(|_, resource| resource != "pods/log");
    world.release(&world.entered_pods()[0]);
    let status = job.reaches(json!({"stalled": "AccessDenied"}));
    assert!(text(&status["message"]).contains("is forbidden"), "{status}");
    world.operator.set_rights(|_, _| false);
    world.release_all();
    consistently(45, "no pod fails", || job.shows(&json!({"failed": 0, "finished": false})));
    world.operator.set_rights(|_, _| true);
    job.ends(json!({"phase": "Succeeded", "succeeded": 4}));
    job.results().iter().for_each(|it| assert_eq!(it["containers"][0]["log"], "here\n", "{it}"));
}

#[test]
fn slow_a_job_whose_pages_and_entered_pods_are_deleted_stays_within_replicas() {
    for restarts in [false, true] {
        let mut world = World::with_process();
        world.operator.may_warn("written or deleted by somebody else");
        (0..5).for_each(|number| _ = world.create_pod(&format!("web-{number}"), json!({})));
        world.running_pods(5);
        let script = format!("[ $(hostname) != web-2 ] || {HELD}");
        let job = world.run(json!({"replicas": 4, "order": "Ordinal"}), shell(&script));
        job.reaches(json!({"succeeded": 2, "running": 1}));
        if restarts {
            world.operator.kill();
        }
        world.kubectl(&["delete", "pods", "web-0", "web-1"], "").unwrap();
        world.kubectl(&["delete", "ejobresults", "--all"], "").unwrap();
        world.release("web-2");
        if restarts {
            world.operator.start();
        }
        let status = job.reaches(json!({"finished": true}));
        assert!(status["reason"] == "ResultsLost" && status["succeeded"].as_u64() >= Some(2), "{status}");
        assert!(job.seen().injected.len() <= 4);
    }
}
