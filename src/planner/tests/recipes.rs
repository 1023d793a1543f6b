use std::time::Duration;

use serde_json::{Value, json};

use super::rig::{Rig, error, exited, pod, pods, running};
use crate::{
    api::{pod::Pod, status::FINISHED},
    planner::Policy,
    time::after,
};

fn recipe(image: &str) -> Option<Value> {
    Some(json!({
        "parameters": [{"name": "DEPTH", "pattern": "[0-9]", "default": "1"}],
        "job": {"defaultTarget": true, "template": {"ephemeralContainers": [{"name": "probe", "image": image}]}},
        "limits": {"parallelism": 2, "replicas": 4},
        "selector": {"matchExpressions": [{"key": "secret", "operator": "DoesNotExist"}]},
    }))
}

fn start(mut spec: Value, pods: Vec<Pod>, prepare: impl FnOnce(&mut Rig)) -> Rig {
    spec["recipe"]["name"] = "look".into();
    let mut rig = Rig::unlisted(spec, pods);
    rig.recipe = recipe("first");
    prepare(&mut rig);
    rig.list();
    rig
}

fn message(rig: &Rig) -> &str {
    &rig.job.status.condition(FINISHED).unwrap().message
}

#[test]
fn the_ceilings_hold_through_an_edit_and_the_end_says_what_they_left_out() {
    for (require_all, end) in [(false, "Succeeded/Completed."), (true, "Failed/PodsSkipped.")] {
        let mut rig = start(json!({"parallelism": 9, "requireAll": require_all}), pods(7), |_| ());
        rig.edit("parallelism", json!(50));
        rig.edit("replicas", json!(50));
        assert_eq!(rig.patched.len(), 2);
        rig.finish_all(|_| exited(0));
        rig.pass(3);
        assert_eq!((rig.patched.len(), rig.state()), (4, end.into()));
        assert!(message(&rig).starts_with("the recipe allows 4 pods, so 3 more could not be asked; "));
    }
}

#[test]
fn a_pod_outside_the_recipes_selector_is_not_entered_even_on_a_forged_claim() {
    let closed = Pod { labels: [("app", "web"), ("secret", "yes")].into_iter().collect(), ..pod("a-closed") };
    let mut rig = start(json!({}), vec![closed, pod("open")], |_| ());
    let claim = serde_json::from_value(json!({"pod": "a-closed", "uid": "uid-a-closed"})).unwrap();
    rig.report("open", running());
    rig.pages[0].journal.claims.push(claim);
    rig.restart();
    rig.report("open", exited(0));
    rig.pass(120);
    assert_eq!((&rig.patched[..], rig.state()), (&["open".to_owned()][..], "Succeeded/Completed.".into()));
    assert!(message(&rig).ends_with("; the recipe enters only pods with !secret"), "{}", message(&rig));
}

#[test]
fn a_job_goes_on_with_the_recipe_that_it_started_with() {
    let mut rig = start(json!({}), pods(3), |_| ());
    rig.report("p0000", running());
    rig.recipe.as_mut().unwrap()["description"] = "other words".into();
    rig.restart();
    rig.recipe = recipe("second");
    rig.report("p0000", exited(0));
    rig.pass(60);
    rig.finish_all(|_| exited(0));
    rig.pass(3);
    assert_eq!((rig.state(), &rig.images[..]), ("Succeeded/Completed.".into(), &["first"; 3].map(String::from)[..]));
    assert_eq!(rig.job.status.recipe.as_ref().map(|it| it.digest.len()), Some(64));
}

#[test]
fn after_a_restart_without_that_version_it_follows_its_pods_and_starts_nothing() {
    for now in [recipe("second"), None] {
        let mut rig = start(json!({}), pods(3), |_| ());
        rig.report("p0000", running());
        // The pages outrank a status that has been tampered with.
        (rig.recipe, rig.job.status.recipe) = (now, None);
        rig.restart();
        rig.pass(60);
        assert_eq!(rig.state(), "Running/RecipeChanged");
        rig.report("p0000", exited(0));
        rig.pass(3);
        assert_eq!((rig.state(), rig.patched.len()), ("Failed/RecipeChanged.".into(), 1));
        assert_eq!(rig.outcome("p0000"), "Succeeded/Completed");
    }
}

#[test]
fn a_bad_value_or_an_absent_recipe_fails_the_job_before_any_pod() {
    let mut bad = start(json!({"recipe": {"parameters": {"DEPTH": "x"}}}), pods(1), |_| ());
    let mut absent = start(json!({}), pods(1), |rig| rig.recipe = None);
    for (rig, why) in [(&mut bad, "spec.recipe.parameters.DEPTH: "), (&mut absent, "spec.recipe.name: there is no")] {
        rig.pass(3);
        assert_eq!((rig.state(), rig.patched.len()), ("Failed/InvalidSpec.".into(), 0));
        assert!(message(rig).starts_with(why), "{}", message(rig));
    }
}

#[test]
fn where_there_are_recipes_no_job_runs_that_the_policy_has_not_checked() {
    let now = Rig::unlisted(json!({}), []).now;
    let newer = Some(Policy { since: after(now, Duration::from_secs(1)), checks_recipes: true });
    let older = Some(Policy { since: now, checks_recipes: false });
    for (policy, has_recipes, runs_a_template) in
        [(None, true, false), (newer, true, false), (older, true, true), (None, false, true)]
    {
        let mut raw = Rig::unlisted(json!({}), pods(1));
        (raw.policy, raw.recipe) = (policy, recipe("first").filter(|_| has_recipes));
        raw.list();
        for (mut rig, runs) in [(raw, runs_a_template), (start(json!({}), pods(1), |rig| rig.policy = policy), false)] {
            rig.pass(3);
            assert_eq!((rig.patched.len(), rig.state() == "Failed/PolicyMissing."), (usize::from(runs), !runs));
        }
    }
}

#[test]
fn a_recipe_that_cannot_be_read_stalls_the_job_until_it_can_or_the_job_is_cancelled() {
    let stalled = || {
        let mut rig = start(json!({}), pods(1), |rig| rig.recipe_error = Some(error(403)));
        rig.pass(20);
        assert_eq!((rig.stall(), rig.patched.len()), ("RecipesNotRead", 0));
        rig
    };
    let mut rig = stalled();
    rig.recipe_error = None;
    rig.pass(10);
    assert_eq!((rig.stall(), rig.patched.len()), ("", 1));
    let mut rig = stalled();
    rig.edit("cancel", json!(true));
    rig.pass(3);
    assert_eq!((rig.state(), rig.patched.len()), ("Failed/Cancelled.".into(), 0));
}
