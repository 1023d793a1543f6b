//! Who may write a trigger, and what it says when it could not fire.

use serde_json::{Value, json};

use super::world_with_a_recipe;
use crate::world::{World, eventually, kubectl, merge};

fn may_use(world: &World, user: &str, recipe: &str) {
    let rules = json!([{"apiGroups": ["ejob.dev"], "resources": ["ephemeraljobrecipes"], "resourceNames": [recipe], "verbs": ["use"]}]);
    world
        .api
        .create(&world.path("rbac.authorization.k8s.io/v1/roles"), json!({"metadata": {"name": user}, "rules": rules}));
    world.kubectl(&["create", "rolebinding", user, "--role", user, "--user", user], "").unwrap();
}

#[test]
fn a_user_who_could_not_create_the_job_gains_nothing_from_a_trigger() {
    let world = world_with_a_recipe();
    may_use(&world, "dev", "find-file");
    may_use(&world, "jobless", &world.namespace);
    for (user, verb, resource) in [
        ("dev", "create", "ephemeraljobtriggers.ejob.dev"),
        ("dev", "patch", "ephemeraljobtriggers.ejob.dev"),
        ("dev", "get", "ephemeraljobtriggers.ejob.dev"),
        ("dev", "create", "ephemeraljobs.ejob.dev"),
        ("jobless", "create", "ephemeraljobtriggers.ejob.dev"),
    ] {
        world.grant(user, verb, resource);
    }
    let refused = |answer: Result<String, String>, cause: &str| {
        assert!(answer.as_ref().is_err_and(|it| it.contains(cause)), "{cause}: {answer:?}");
    };
    let create = |user: &str, object: Value| world.kubectl(&["--as", user, "create", "-f", "-"], &object.to_string());
    let edit = |change: Value| {
        world.kubectl(&["--as=dev", "patch", "ejobtrigger", "watch", "--type=merge", "-p", &change.to_string()], "")
    };
    let (theirs, own) =
        (json!({"when": {"notReady": {}}}), json!({"when": {"notReady": {}}, "recipe": {"name": "find-file"}}));
    let (no_use, no_author) = ("you need the right to use recipe", "needs the annotation ejob.dev/author: dev");
    refused(create("dev", world.trigger_manifest("dev", theirs.clone())), no_use);
    refused(create("jobless", world.trigger_manifest("jobless", theirs.clone())), "the right to create ephemeraljobs");
    refused(create("dev", world.trigger_manifest("admin", own.clone())), no_author);
    refused(
        create("dev", merge(world.trigger_manifest("dev", own.clone()), json!({"metadata": {"annotations": null}}))),
        no_author,
    );
    refused(
        create("dev", world.trigger_manifest("dev", merge(own.clone(), json!({"when": {"notReady": null}})))),
        "needs notReady",
    );

    create("dev", world.trigger_manifest("dev", own.clone())).unwrap();
    refused(edit(json!({"spec": {"recipe": {"name": world.namespace}}})), no_use);
    world.kubectl(&["delete", "ejobtrigger", "watch"], "").unwrap();

    world.create_trigger(theirs);
    refused(edit(json!({"spec": {"limits": {"perPod": 9}}})), no_use);
    refused(edit(json!({"spec": {"selector": {"matchLabels": {"app": "db"}}}})), no_use);
    refused(edit(json!({"spec": own})), no_author);
    edit(json!({"spec": {"suspend": true}})).unwrap();
    refused(edit(json!({"spec": {"suspend": false}})), no_use);

    let forged =
        json!({"metadata": {"labels": {"ejob.dev/trigger": "watch"}, "annotations": {"ejob.dev/author": "admin"}}});
    let job = merge(world.recipe_job("job", json!({"recipe": {"name": "find-file"}})), forged);
    refused(create("dev", job), "can only be the creator's user name");
}

#[test]
fn ready_says_at_once_why_a_trigger_could_not_fire() {
    let mut world = world_with_a_recipe();
    world.operator.may_warn("it cannot fire");
    world.operator.start();
    world.create_pod("web", json!({}));
    world.create_trigger(json!({"when": {"notReady": {}}, "limits": {"perPod": 50}}));
    assert!(world.trigger_is("Watching").ends_with("the operator holds perPod to 10"));
    for (change, undo, reason, cause) in [
        (
            json!({"recipe": {"parameters": {"DEPTH": "x"}}}),
            json!({"recipe": {"parameters": null}}),
            "InvalidSpec",
            "DEPTH",
        ),
        (json!({"recipe": {"target": "ap"}}), json!({"recipe": {"target": null}}), "CannotEnter", "spec.recipe.target"),
        (json!({"when": {"alert": {"name": "Slow"}}}), json!({"when": {"alert": null}}), "AlertsOff", "tokenSecret"),
        (json!({"suspend": true}), json!({"suspend": null}), "Suspended", "suspend"),
    ] {
        world.edit_trigger(change);
        assert!(world.trigger_is(reason).contains(cause));
        world.edit_trigger(undo);
    }
    world.kubectl(&["delete", "ejobrecipe", &world.namespace], "").unwrap();
    world.trigger_is("RecipeMissing");
    assert!(world.plugin("triggers").succeeds().contains("watch is not Ready (RecipeMissing): there is no recipe"));
}

#[test]
fn whole_cluster_a_trigger_that_the_policy_has_not_checked_does_not_fire() {
    let mut world = World::alone_with_chart();
    world.operator.may_warn("it cannot fire");
    world.operator.start();
    world.create_trigger(
        json!({"when": {"notReady": {}}, "recipe": {"name": "checksum", "parameters": {"FILE": "/a"}}}),
    );
    let created = crate::world::time(
        &world.api.get(&world.path("ejob.dev/v1alpha1/ephemeraljobtriggers/watch"))["metadata"]["creationTimestamp"],
    );
    world.trigger_is("NoPods");
    let path = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/ephemeraljobtriggers.ejob.dev";
    let binding =
        merge(world.api.get(path), json!({"metadata": {"resourceVersion": null, "uid": null, "managedFields": null}}));
    world.api.delete(path);
    let without = world.trigger_is("PolicyMissing");
    eventually("a second has passed", || k8s_openapi::jiff::Timestamp::now().as_second() > created.as_second());
    kubectl(&["create", "-f", "-"], &binding.to_string()).unwrap();
    assert!(without.contains("is not in force"), "{without}");
    eventually("it is older than the policy", || {
        world.trigger_is("PolicyMissing").contains("is newer than this trigger")
    });
}
