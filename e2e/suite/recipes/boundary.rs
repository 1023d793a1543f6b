//! What a recipe's user cannot do, even with more rights than the chart's role gives.

use serde_json::{Value, json};

use super::{RECIPES, spec_running};
use crate::world::{HELD, World, consistently, eventually, image, items, merge, text};

#[track_caller]
fn assert_refused(answer: Result<String, String>, cause: &str) {
    assert!(answer.as_ref().is_err_and(|error| error.contains(cause)), "expected {cause:?}: {answer:?}");
}

fn patch_as_dev(world: &World, flags: &[&str], patch: Value) -> Result<String, String> {
    let (job, patch) = (format!("ephemeraljobs.{}/job", world.group), patch.to_string());
    world.kubectl(&[&["--as=dev", "patch", &job, "--type=merge", "--patch", &patch], flags].concat(), "")
}

#[test]
fn in_neither_group_does_a_field_change_what_runs() {
    for world in [World::new as fn() -> World, World::without_operator] {
        let (world, template) = (world(), json!({"ephemeralContainers": [{"name": "mine", "image": image()}]}));
        world.create_recipe(spec_running("true"));
        world.trust_dev_with_all_but_pods();
        for (spec, cause) in [
            (json!({"recipe": null, "template": template}), "patch pods/ephemeralcontainers"),
            (json!({"recipe": {"name": "find-file"}}), "you need the right to use recipe find-file in namespace"),
            (json!({"recipe": {"name": ""}}), "spec.recipe.name"),
            (json!({"recipe": {"parameters": {"WORD": "x".repeat(100_000)}}}), "spec.recipe.parameters.WORD"),
            (json!({"template": template}), "spec.template"),
            (json!({"inherit": ["Env"], "defaultTarget": true}), "spec.inherit"),
            (json!({"defaultTarget": false}), "spec.defaultTarget"),
            (json!({"captureLogs": {}}), "spec.captureLogs"),
            (json!({"stopPolicy": "Leave"}), "spec.stopPolicy"),
            (json!({"startTimeoutSeconds": 1}), "spec.startTimeoutSeconds"),
        ] {
            assert_refused(world.create_as_dev(&world.recipe_job("job", spec)), cause);
        }
        let by = |author| {
            merge(world.recipe_job("job", json!({})), json!({"metadata": {"annotations": {"ejob.dev/author": author}}}))
        };
        assert_refused(world.create_as_dev(&by("admin")), "can only be the creator's user name");
        world.create_as_dev(&by("dev")).unwrap();
        for (patch, cause) in [
            (json!({"spec": {"recipe": null, "template": template}}), "cannot be changed"),
            (json!({"spec": {"recipe": {"parameters": {"WORD": "other"}}}}), "cannot be changed"),
            (json!({"spec": {"stopPolicy": "Leave"}}), "spec.stopPolicy"),
            (json!({"spec": {"captureLogs": {"tailBytes": 65536}}}), "spec.captureLogs"),
            (json!({"metadata": {"annotations": {"ejob.dev/author": "admin"}}}), "cannot be changed"),
            (json!({"metadata": {"annotations": null}}), "cannot be changed"),
        ] {
            assert_refused(patch_as_dev(&world, &[], patch), cause);
        }

        let elsewhere = world.beside();
        elsewhere.grant("dev", "create", &format!("ephemeraljobs.{}", world.group));
        assert_refused(elsewhere.create_as_dev(&world.recipe_job("job", json!({}))), "the right to use recipe");
    }
}

#[test]
fn a_bad_value_fails_the_job_by_name_before_any_pod_is_entered() {
    let world = World::new();
    world.running_pod("web", json!({}));
    world.create_recipe(spec_running("true"));
    world.trust_dev_with_all_but_pods();
    let values = [("WORD", "a\nid"), ("WORD", "-delete"), ("WORD", &"é".repeat(1000)), ("LD_PRELOAD", "/tmp/mine.so")];
    for (number, (parameter, value)) in values.into_iter().enumerate() {
        let job = format!("job-{number}");
        world.create_as_dev(&world.recipe_job(&job, json!({"recipe": {"parameters": {parameter: value}}}))).unwrap();
        let end = world.job(&job).ends(json!({"reason": "InvalidSpec"}));
        assert!(text(&end["message"]).starts_with(&format!("spec.recipe.parameters.{parameter}: ")), "{end}");
    }
    assert!(world.entered_pods().is_empty() && !world.operator.log().contains("mine.so"));
}

#[test]
fn no_edit_status_or_page_gets_past_the_ceilings_or_the_selector() {
    let world = World::new();
    world.create_pod("a-closed", json!({"metadata": {"labels": {"closed": "yes"}}}));
    ["b", "c", "d"].into_iter().for_each(|pod| _ = world.create_pod(pod, json!({})));
    world.running_pods(4);
    world.create_recipe(spec_running(HELD));
    world.trust_dev_with_all_but_pods();
    world.create_as_dev(&world.recipe_job("job", json!({"parallelism": 9, "order": "Ordinal"}))).unwrap();
    let job = world.job("job");
    let version = job.reaches(json!({"running": 1, "match": 2}))["recipe"].take();

    patch_as_dev(&world, &[], json!({"spec": {"parallelism": 50, "replicas": 50, "podTimeoutSeconds": 9999}})).unwrap();
    assert_refused(patch_as_dev(&world, &[], json!({"metadata": {"finalizers": null}})), "to take the finalizer off");
    let forged = json!({"status": {"recipe": {"digest": "other", "limits": {"parallelism": 50, "replicas": 50}}}});
    patch_as_dev(&world, &["--subresource=status"], forged).unwrap();
    let mut page = job.pages().remove(0);
    (page["metadata"], page["page"]) =
        (json!({"name": format!("{}-000001", job.uid), "labels": page["metadata"]["labels"]}), json!(1));
    page["journal"]["claims"] = json!([{"pod": "a-closed", "uid": world.pod("a-closed")["metadata"]["uid"]}]);
    assert_refused(world.create_as_dev(&page), "only the operator writes results");
    consistently(2, "one pod is in flight", || world.entered_pods().len() == 1);

    world.release_all();
    job.ends(json!({"succeeded": 2, "recipe": version}));
    assert_eq!((world.entered_pods(), job.seen().most_in_flight), (vec!["b".to_owned(), "c".into()], 1));
}

/// The schema lets a job that has failed as `InvalidSpec` be changed, and whoever writes the status can claim that.
#[test]
fn a_forged_status_does_not_unlock_the_spec() {
    let world = World::without_operator();
    world.create_recipe(spec_running("true"));
    world.trust_dev_with_all_but_pods();
    world.create_as_dev(&world.recipe_job("job", json!({}))).unwrap();
    let unlocked = json!({"status": {"conditions": [{"type": "Finished", "reason": "InvalidSpec"}]}});
    patch_as_dev(&world, &["--subresource=status"], unlocked).unwrap();
    let template = json!({"ephemeralContainers": [{"name": "mine", "image": image()}]});
    for (spec, cause) in [
        (json!({"recipe": null, "template": template}), "patch pods/ephemeralcontainers"),
        (json!({"recipe": {"name": "find-file"}}), "use recipe find-file"),
    ] {
        assert_refused(patch_as_dev(&world, &[], json!({"spec": spec})), cause);
    }
}

#[test]
fn slow_a_recipe_that_is_edited_or_replaced_in_mid_job_never_runs_in_that_job() {
    let first = format!("{HELD}; echo first");
    for (restarts, is_the_same, end) in
        [(false, false, "Completed"), (true, true, "Completed"), (true, false, "RecipeChanged")]
    {
        let mut world = World::with_process();
        world.deployment(2);
        world.create_recipe(spec_running(&first));
        let job = world.create_job(world.recipe_job("job", json!({})));
        job.reaches(json!({"running": 1}));
        let (path, next) =
            (format!("{RECIPES}/{}", world.namespace), spec_running(if is_the_same { &first } else { "echo second" }));
        if restarts {
            world.operator.kill();
            world.api.delete(&path);
            world.create_recipe(next);
            world.operator.start();
        } else {
            world.api.patch(&path, json!({"spec": next}));
        }
        world.release_all();
        job.ends(json!({"reason": end, "succeeded": if end == "Completed" { 2 } else { 1 }}));
        assert!(job.results().iter().all(|result| result["containers"][0]["log"] == "first\n"));
        let injected: Vec<_> =
            world.pods().iter().flat_map(|pod| items(&pod["spec"]["ephemeralContainers"]).to_vec()).collect();
        assert!(injected.iter().all(|container| container["command"][2] == first));
    }
}

#[test]
fn writing_a_recipe_takes_the_rights_that_it_lends() {
    let world = World::new();
    let (user, roles) = (&world.namespace, "/apis/rbac.authorization.k8s.io/v1");
    let rules = json!([{"apiGroups": ["ejob.dev"], "resources": ["ephemeraljobrecipes"], "verbs": ["*"]}]);
    world.create_global(&format!("{roles}/clusterroles"), json!({"rules": rules}));
    let role_ref = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": user});
    let binding = json!({"roleRef": role_ref, "subjects": [{"kind": "User", "name": user}]});
    world.create_global(&format!("{roles}/clusterrolebindings"), binding);
    eventually("the role is in force", || world.api.may(user, "", "patch", "ephemeraljobrecipes.ejob.dev"));
    world.create_recipe(spec_running("true"));
    let patch = json!({"spec": spec_running("id")}).to_string();
    let edit = world.kubectl(&["--as", user, "patch", "ejobrecipe", user, "--type=merge", "--patch", &patch], "");
    assert_refused(edit, "patch pods/ephemeralcontainers in all namespaces");
}
