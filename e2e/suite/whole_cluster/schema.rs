//! Jobs that the schema would have refused.

use serde_json::json;

use crate::world::{World, chart, eventually, text};

#[test]
fn a_job_stored_under_another_schema_fails_alone() {
    let mut world = World::alone_with_chart();
    let definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ephemeraljobs.ejob.dev";
    let mut lax = world.api.get(definition);
    lax["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    world.api.call("PUT", definition, lax);
    let broken = [
        ("wrong-type", json!({}), json!({"command": "true"}), "[0].command"),
        ("negative", json!({"parallelism": -1}), json!({}), "spec.parallelism"),
        ("ports", json!({}), json!({"ports": [{"containerPort": 80}]}), "[0].ports"),
        ("no-selector", json!({"selector": null}), json!({}), "spec.selector"),
    ];
    for (name, spec, container, _) in &broken {
        let manifest = world.manifest(name, spec.clone(), container.clone());
        eventually("the lax schema is in force", || world.api.try_call("POST", &world.jobs_path(), &manifest));
    }
    world.kubectl(&["replace", "-f", "-"], &chart::second_group()).unwrap();
    let negative = world.manifest("refused", json!({"parallelism": -1}), json!({}));
    let dry_run = format!("{}?dryRun=All", world.jobs_path());
    eventually("our schema is back", || world.api.try_call("POST", &dry_run, &negative).is_err());

    world.running_pod("web", json!({}));
    world.operator.start();
    world.run(json!({}), json!({})).ends(json!({"succeeded": 1}));
    for (name, _, _, field) in broken {
        let status = world.job(name).ends(json!({"phase": "Failed", "reason": "InvalidSpec"}));
        assert!(text(&status["message"]).contains(field), "{status}");
    }
}
