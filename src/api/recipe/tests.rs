use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Approved, Recipe};
use crate::api::{definitions, recipe_call::OF_THE_RECIPE, spec::Spec};

fn recipe(change: Value) -> Result<Recipe, String> {
    let mut spec = json!({
        "parameters": [{"name": "NAME", "pattern": "(?s).*"}, {"name": "DEPTH", "pattern": "[0-9]|all", "default": "1"}],
        "job": {
            "defaultTarget": true, "inherit": ["Process"], "captureLogs": {},
            "template": {"ephemeralContainers": [{"name": "find", "image": "i", "command": ["find"]}]},
        },
        "limits": {"parallelism": 3, "replicas": 20, "podTimeoutSeconds": 60},
        "selector": {"matchLabels": {"tier": "open"}},
    });
    json_patch::merge(&mut spec, &change);
    Recipe::parse(&serde_json::from_str(&json!({"metadata": {"name": "find"}, "spec": spec}).to_string()).unwrap())
}

fn run_of(recipe: &Recipe, change: Value) -> Result<Spec, String> {
    let mut job = json!({"allPods": true, "recipe": {"name": "find", "parameters": {"NAME": "a"}}});
    json_patch::merge(&mut job, &change);
    let job = Spec::parse(&job.to_string())?;
    let approved = Approved::new(recipe, job.recipe.as_ref().unwrap())?;
    approved.check_reach(&job)?;
    Ok(approved.apply(&job))
}

fn run(change: Value) -> Result<Value, String> {
    run_of(&recipe(json!({})).unwrap(), change).map(|spec| json!(spec))
}

/// What a field of a job's spec means beside `recipe`.
enum Meaning {
    /// It chooses pods, makes the job gentler, or says how long the job is kept.
    Free,
    /// The job runs with this value instead.
    Becomes(Value),
    Refused,
}

/// A new field fails this test until it has a row here, and in `docs/recipes.md`.
#[test]
fn every_field_of_a_spec_has_a_meaning_beside_a_recipe() {
    use Meaning::{Becomes, Free, Refused};
    let both = json!({"matchLabels": {"app": "web", "tier": "open"}});
    let decisions = [
        ("namespaceSelector", json!({"matchLabels": {"team": "a"}}), Free),
        ("allNamespaces", json!(true), Free),
        ("selector", json!({"matchLabels": {"app": "web"}}), Becomes(both)),
        ("allPods", json!(true), Free),
        ("podNames", json!(["web-0"]), Free),
        ("podUids", json!(["uid-0"]), Free),
        ("nodeNames", json!(["node"]), Free),
        ("owners", json!([{"apiGroup": "apps", "kind": "Deployment", "name": "web"}]), Free),
        ("requireAll", json!(true), Free),
        ("order", json!("Newest"), Free),
        ("recipe", json!({"parameters": {"DEPTH": "2"}}), Becomes(Value::Null)),
        ("template", json!({"ephemeralContainers": [{"name": "mine", "image": "mine"}]}), Refused),
        ("defaultTarget", json!(false), Refused),
        ("volumesOnly", json!(true), Refused),
        ("allContainers", json!(true), Free),
        ("inherit", json!(["Env"]), Refused),
        ("captureLogs", json!({"tailBytes": 65536}), Refused),
        ("files", json!({}), Refused),
        ("uniqueNames", json!(false), Becomes(json!(true))),
        ("replicas", json!(21), Becomes(json!(20))),
        ("parallelism", json!(4), Becomes(json!(3))),
        ("podTimeoutSeconds", json!(61), Becomes(json!(60))),
        ("stopPolicy", json!("Leave"), Refused),
        ("startTimeoutSeconds", json!(299), Refused),
        ("maxPerNode", json!(1), Free),
        ("maxUnavailable", json!("50%"), Free),
        ("readyTimeoutSeconds", json!(5), Free),
        ("minReadySeconds", json!(0), Free),
        ("slowStart", json!(true), Free),
        ("maxFailures", json!("100%"), Free),
        ("cancel", json!(true), Free),
        ("paused", json!(true), Free),
        ("activeDeadlineSeconds", json!(5), Free),
        ("ttlSecondsAfterFinished", json!(0), Free),
        ("ttlSecondsAfterFailed", json!(0), Free),
        ("keep", json!(true), Free),
    ];
    let definition = definitions::cluster_job_definition();
    let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    let fields: BTreeSet<_> = schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(decisions.iter().map(|it| it.0).collect::<BTreeSet<_>>(), fields);

    let (plain, manual) = (run(json!({})).unwrap(), include_str!("../../../docs/recipes.md"));
    for (field, value, meaning) in decisions {
        assert!(manual.contains(&format!("`{field}`")), "the manual lacks {field}");
        let mut change = json!({"readyTimeoutSeconds": 1});
        change[field] = value.clone();
        let ran = run(change);
        let expected = match meaning {
            Free => value,
            Becomes(other) => other,
            Refused => {
                assert!(ran.unwrap_err().starts_with(&format!("spec.{field}: ")), "{field}");
                let rules = schema["x-kubernetes-validations"].as_array().unwrap();
                let is_ours = |it: &&Value| it["rule"].as_str().unwrap().starts_with("!has(self.recipe)");
                assert!(rules.iter().filter(is_ours).any(|it| it["fieldPath"] == format!(".{field}")), "{field}");
                continue;
            }
        };
        let ran = ran.unwrap();
        assert_eq!(ran[field], expected, "{field}");
        assert!(field == "recipe" || OF_THE_RECIPE.iter().all(|it| ran[it] == plain[it]), "{field} changes what runs");
    }
}

#[test]
fn a_ceiling_is_the_default_and_a_lower_limit_stands() {
    let limits = |change| {
        let spec = run_of(&recipe(json!({})).unwrap(), change).unwrap();
        (json!([spec.parallelism, spec.replicas, spec.pod_timeout_seconds]), spec.has_recipes_replicas)
    };
    assert_eq!(limits(json!({})), (json!([1, 20, 60]), true));
    assert_eq!(limits(json!({"parallelism": 0, "replicas": 20, "podTimeoutSeconds": 1})), (json!([0, 20, 1]), false));
}

#[test]
fn a_job_cannot_free_the_slot_of_a_command_that_nothing_can_stop() {
    let recipe = recipe(json!({"job": {"defaultTarget": null, "inherit": null}})).unwrap();
    let spec = run_of(&recipe, json!({"podTimeoutSeconds": 1})).unwrap();
    assert_eq!(json!(spec.pod_timeout_seconds), 60);
}

#[test]
fn a_jobs_selector_cannot_take_the_place_of_the_recipes() {
    let spec = run_of(&recipe(json!({})).unwrap(), json!({"selector": {"matchLabels": {"tier": "closed"}}})).unwrap();
    assert!(["open", "closed"].iter().all(|tier| !spec.selector.matches(&[("tier", *tier)].into_iter().collect())));
}

#[test]
fn a_value_is_only_ever_a_literal_variable() {
    let spec = run(json!({"recipe": {"parameters": {"NAME": "$(DEPTH) $$ `id`; é"}, "target": "proxy"}})).unwrap();
    let env = json!([{"name": "NAME", "value": "$$(DEPTH) $$$ `id`; é"}, {"name": "DEPTH", "value": "1"}]);
    let container =
        json!({"name": "find", "image": "i", "command": ["find"], "env": env, "targetContainerName": "proxy"});
    assert_eq!(spec["template"]["ephemeralContainers"], json!([container]));
}

#[test]
fn a_bad_value_is_refused_by_its_name_and_never_quoted() {
    for (name, value, why) in [
        ("NAME", json!("secret\nid"), "line break"),
        ("NAME", json!("secret\u{1b}[2J"), "control character"),
        ("NAME", json!("-secret"), "dash"),
        ("NAME", json!("secret".repeat(171)), "1024 bytes"),
        ("NAME", Value::Null, "needs a value"),
        ("DEPTH", json!("1secret"), "does not match"),
        ("DEPTH", json!("secret all"), "does not match"),
        ("LD_PRELOAD", json!("secret"), "it has NAME, DEPTH"),
    ] {
        let error = run(json!({"recipe": {"parameters": {name: value}}})).unwrap_err();
        assert!(error.starts_with(&format!("spec.recipe.parameters.{name}: ")) && error.contains(why), "{error}");
        assert!(!error.contains("secret"), "{error}");
    }
}

#[test]
fn only_a_recipe_with_a_default_target_lets_a_job_choose_one() {
    let fixed = json!({"ephemeralContainers": [{"name": "a", "image": "i", "targetContainerName": "app"}]});
    for job in [json!({"defaultTarget": null, "inherit": null}), json!({"template": fixed})] {
        let recipe = recipe(json!({"job": job})).unwrap();
        let error = run_of(&recipe, json!({"recipe": {"target": "vault"}})).unwrap_err();
        assert!(error.starts_with("spec.recipe.target: "), "{error}");
        let error = run_of(&recipe, json!({"allContainers": true})).unwrap_err();
        assert!(error.starts_with("spec.allContainers: "), "{error}");
    }
}

#[test]
fn a_recipe_that_cannot_be_used_names_its_field() {
    let with = |name, pattern| json!({"parameters": [{"name": name, "pattern": pattern}]});
    let running = |container: Value| json!({"job": {"template": {"ephemeralContainers": [container]}}});
    for (change, field) in [
        (with("NAME", "a)|(b"), "spec.parameters[0].pattern: "),
        (with("TARGET_ROOT", "a"), "spec.parameters[0].name: "),
        (with("a=b", "a"), "spec.parameters[0].name: "),
        (json!({"parameters": [{"name": "A", "pattern": "a", "default": "b"}]}), "spec.parameters[0].default: "),
        (running(json!({"name": "a", "image": "i", "args": ["cat $(NAME)"]})), "write \"$NAME\""),
        (running(json!({"name": "a", "image": "i", "env": [{"name": "DEPTH"}]})), "spec.parameters[1].name: "),
        (json!({"job": {"defaultTarget": null}}), "spec.job.inherit: "),
        (json!({"limits": {"minReadySeconds": 1}}), "spec.limits.minReadySeconds: "),
        (json!({"limits": {"perHour": 1}}), "spec.limits.perHour: unknown field"),
    ] {
        let error = recipe(change).unwrap_err();
        assert!(error.starts_with("recipe find cannot be used: ") && error.contains(field), "{error}");
    }
}

#[test]
fn the_digest_follows_all_but_the_description() {
    let digest = |change| recipe(change).unwrap().version.digest;
    assert_eq!(digest(json!({"description": "new words"})), digest(json!({})));
    assert_ne!(digest(json!({"limits": {"replicas": 21}})), digest(json!({})));
}
