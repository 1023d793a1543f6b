//! Recipes under an admission policy that is missing or old, and the chart's care of them.

use serde_json::json;

use crate::world::{World, chart, eventually, kubectl};

const POLICY: &str = "ephemeraljobs.apps.kruise.io";

#[test]
fn without_the_policy_or_with_that_of_the_first_release_nobody_gains_anything() {
    let world = World::alone_with_chart().under_chart();
    chart::mark_changed();
    world.running_pod("web", json!({}));
    world.bind_dev("--clusterrole=ejob-recipe-user");
    let raw = world.manifest("raw", json!({}), json!({}));
    let by_recipe =
        |name| world.recipe_job(name, json!({"recipe": {"name": "find-file", "parameters": {"NAME": "a"}}}));

    let first = include_str!("../../../tests/stored/jobs-policy-1.yaml");
    let current = kubectl(&["get", "validatingadmissionpolicy", POLICY, "-o", "jsonpath={.spec}"], "").unwrap();
    let set_spec = |spec: &str| {
        let patch = format!(r#"[{{"op": "replace", "path": "/spec", "value": {spec}}}]"#);
        kubectl(&["patch", "validatingadmissionpolicy", POLICY, "--type=json", "--patch", &patch], "").unwrap();
    };
    set_spec(&serde_saphyr::from_multiple::<serde_json::Value>(first).unwrap()[0]["spec"].to_string());
    eventually("the old policy refuses a recipe's user", || {
        let create = ["--as=dev", "create", "--dry-run=server", "-f", "-"];
        world
            .kubectl(&create, &by_recipe("old").to_string())
            .is_err_and(|error| error.contains("a job runs containers"))
    });
    // It would let in anybody who may enter pods, without a look at the verb use.
    world.create_job(by_recipe("old")).ends(json!({"reason": "PolicyMissing"}));
    set_spec(&current);

    kubectl(&["delete", "validatingadmissionpolicybinding", POLICY], "").unwrap();
    eventually("nothing checks a job", || world.create_as_dev(&raw));
    world.create_as_dev(&by_recipe("unchecked")).unwrap();
    for job in ["raw", "unchecked"] {
        world.job(job).ends(json!({"reason": "PolicyMissing", "succeeded": 0}));
    }
    // The role outlives the last recipe.
    kubectl(&["delete", "ejobrecipes", "--all"], "").unwrap();
    world.create_as_dev(&world.manifest("raw-again", json!({}), json!({}))).unwrap();
    world.job("raw-again").ends(json!({"reason": "PolicyMissing", "succeeded": 0}));
    assert!(world.entered_pods().is_empty());

    // The recipes may have come as hooks. One upgrade adopts them, and the next can take one away.
    chart::install_release(&[&chart::recipes(&["checksum", "find-file"])]).unwrap();
    chart::install_release(&[&chart::recipes(&["find-file"])]).unwrap();
    let names = kubectl(
        &["get", "ejobrecipes", "-l", "app.kubernetes.io/name=ejob", "-o", "jsonpath={.items[*].metadata.name}"],
        "",
    );
    assert_eq!(names.unwrap(), "find-file");
    world.create_as_dev(&by_recipe("checked")).unwrap();
    world.job("checked").ends(json!({"succeeded": 1}));
}
