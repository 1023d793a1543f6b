//! Jobs that the schema would have refused.

use serde_json::json;

use crate::world::{World, chart, eventually, text};

fn allow_any_job(world: &World) {
    let definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ephemeraljobs.ejob.dev";
    let mut lax = world.api.get(definition);
    lax["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    world.api.call("PUT", definition, lax);
    let (dry_run, wrong) = (format!("{}?dryRun=All", world.jobs_path()), json!({"parallelism": -1}));
    let wrong = world.manifest("probe", wrong, json!({}));
    eventually("the lax schema is in force", || world.api.try_call("POST", &dry_run, &wrong));
}

#[test]
fn a_job_stored_under_another_schema_fails_alone() {
    let mut world = World::alone_with_chart();
    allow_any_job(&world);
    let broken = [
        ("wrong-type", json!({}), json!({"command": "true"}), "[0].command"),
        ("negative", json!({"parallelism": -1}), json!({}), "spec.parallelism"),
        ("ports", json!({}), json!({"ports": [{"containerPort": 80}]}), "[0].ports"),
        ("no-selector", json!({"selector": null}), json!({}), "spec.selector"),
    ];
    for (name, spec, container, _) in &broken {
        world.api.create(&world.jobs_path(), world.manifest(name, spec.clone(), container.clone()));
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

#[test]
fn a_job_from_a_later_release_is_held_until_it_is_cancelled_overdue_or_deleted() {
    let mut world = World::alone_with_chart();
    allow_any_job(&world);
    world.running_pod("web", json!({}));
    world.operator.start();
    let later = [
        ("cancelled", json!({"newLimit": 1}), "spec.newLimit"),
        ("overdue", json!({"inherit": ["Limits"]}), "spec.inherit[0]"),
        ("deleted", json!({"template": null, "workflow": {}}), "spec.workflow"),
    ];
    let [cancelled, overdue, deleted] = later.map(|(name, spec, field)| {
        let job = world.create_job(world.manifest(name, spec, json!({})));
        let status = job.reaches(json!({"phase": "Paused", "stalled": "UnknownField"}));
        assert!(text(&status["message"]).contains(field), "{status}");
        job
    });
    cancelled.edit(json!({"cancel": true}));
    overdue.edit(json!({"activeDeadlineSeconds": 1}));
    world.api.delete(&deleted.path);
    cancelled.ends(json!({"reason": "Cancelled"}));
    overdue.ends(json!({"reason": "DeadlineExceeded"}));
    assert!(world.api.is_gone(&deleted.path) && world.entered_pods().is_empty());
    world.kubectl(&["replace", "-f", "-"], &chart::second_group()).unwrap();
}
