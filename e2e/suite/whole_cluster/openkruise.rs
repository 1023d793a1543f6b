//! A cluster that has, or had, OpenKruise. The steps are those of docs/openkruise.md.

use serde_json::{Value, json};

use crate::world::{HELD, World, chart, eventually, kubectl, operator, run, shell};

/// Has what ejob looks at in one of OpenKruise's definitions, and its Helm release's marks.
fn their_definition((kind, short): (&str, &str)) -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let number = json!({"type": "integer"});
    let spec = json!({"type": "object", "properties": {"selector": open, "template": open, "parallelism": number}});
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.apps.kruise.io"),
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {"meta.helm.sh/release-name": "kruise", "meta.helm.sh/release-namespace": "default"},
        },
        "spec": {
            "group": "apps.kruise.io", "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "shortNames": [short]},
            "versions": [{
                "name": "v1alpha1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": open}}},
            }],
        },
    })
}

#[test]
fn slow_installing_over_openkruise_is_refused_and_its_jobs_are_adopted_after_the_move() {
    let mut world = World::alone_with_nothing().under_chart();
    for kind in [("EphemeralJob", "ejob"), ("CloneSet", "clone")] {
        kubectl(&["apply", "-f", "-"], &their_definition(kind).to_string()).unwrap();
    }
    eventually("their definition is served", || world.api.find(&world.jobs_path()));
    world.running_pod("web-0", json!({}));
    world.running_pod("web-1", json!({}));
    let finalizers = json!(["apps.kruise.io/ephemeralcontainers-cleanup", "example.com/other"]);
    let left_behind = |name, status| {
        let mut manifest = world.manifest(name, json!({}), shell("sleep 1"));
        manifest["metadata"]["finalizers"] = finalizers.clone();
        let job = world.create_job(manifest);
        world.api.patch(&format!("{}/status", job.path), json!({"status": status}));
        job
    };
    let conditions = json!([{"type": "JobFailed", "status": "True", "lastProbeTime": "2026-01-01T00:00:00Z"}]);
    let started = "2026-01-01T00:00:00Z";
    let job =
        left_behind("running", json!({"phase": "Unknown", "match": 2, "startTime": started, "conditions": conditions}));
    let done = left_behind("done", json!({"phase": "Succeeded", "completionTime": "2999-01-01T00:00:00Z"}));
    let mark = json!([{"name": "KRUISE_EJOB_ID", "value": job.uid}]);
    world.debug(
        "web-1",
        json!({"name": "probe", "targetContainerName": "app", "command": ["sh", "-c", HELD], "env": mark}),
    );

    let refusal = chart::install_release(&[]).unwrap_err();
    assert!(refusal.contains("is OpenKruise's") && refusal.contains("apiGroup=ejob.dev"), "{refusal}");
    let output = run(operator::command().arg("--listen=off"), "");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains("--api-group ejob.dev"), "{said}");
    world.ask("pod/web-0", "true").fails(2, "ejob is not installed");
    chart::install_release(&["--set", "apiGroup=ejob.dev", "--dry-run=server"]).unwrap();

    let ours = concat!(env!("CARGO_MANIFEST_DIR"), "/crds/ephemeraljobs.apps.kruise.io.yaml");
    kubectl(&["apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-f", ours], "").unwrap();
    world.operator.may_warn("OpenKruise is installed");
    chart::install_release(&["--take-ownership"]).unwrap();
    job.reaches(json!({"running": 1}));
    kubectl(&["delete", "crd", "clonesets.apps.kruise.io"], "").unwrap();
    assert!(world.operator.log().contains("OpenKruise is installed"));
    assert_eq!(world.entered_pods(), ["web-1"], "the container that OpenKruise left has the one slot");
    world.release("web-1");
    job.ends(json!({"phase": "Succeeded", "succeeded": 2, "startTime": started}));
    for job in [&job, &done] {
        eventually("only OpenKruise's finalizer is removed", || {
            job.get()["metadata"]["finalizers"] == json!(["example.com/other"])
        });
    }
    assert!(done.pages().is_empty(), "a finished job is not run again");

    chart::change_to_a_release_with_another_definition();
    assert_eq!(chart::short_names(&world.api), json!(["ejob", "other"]), "Helm can change the definition later");
}
