//! Each way to install ejob, and what comes after: restarts, upgrades and removal.

use serde_json::json;

use crate::world::{HELD, Job, World, chart, eventually, install, kubectl, operator, run, setting, shell, text};

/// Each command waits for a file, so the job is in its middle for as long as `disturb` takes.
fn in_the_middle_of_a_job(world: &World, disturb: impl FnOnce()) -> Job {
    world.deployment(5);
    let job = world.run(json!({"replicas": 4, "parallelism": 2, "keep": true}), shell(HELD));
    job.reaches(json!({"running": 2}));
    world.release(&world.entered_pods()[0]);
    let before = chart::leader(&world.api);
    disturb();
    chart::await_rollout();
    eventually("the lease has moved to a new pod", || chart::leader(&world.api) != before);
    world.release_all();
    job.ends(json!({"phase": "Succeeded", "match": 4, "succeeded": 4}));
    assert_eq!((world.entered_pods().len(), job.seen().most_in_flight), (4, 2));
    job
}

#[test]
fn a_rolling_restart_in_the_middle_of_a_job_moves_the_lease_and_keeps_the_counts() {
    let world = World::alone_with_chart().under_chart();
    in_the_middle_of_a_job(&world, || {
        kubectl(&["--namespace", chart::NAMESPACE, "rollout", "restart", "deployment/ejob"], "").unwrap();
    });
}

#[test]
fn slow_the_chart_is_upgraded_in_the_middle_of_a_job_and_uninstalled_with_a_finalizer_held() {
    let world = World::alone_with_chart().under_chart();
    chart::change_to_a_release_with_another_definition();
    assert_eq!(chart::short_names(&world.api), json!(["ejob", "other"]));
    let finished = in_the_middle_of_a_job(&world, || {
        chart::install_release(&["--set", "log.format=json,rbac.aggregateToEdit=true,rbac.aggregateToView=true"])
            .unwrap();
    });
    assert_eq!(chart::short_names(&world.api), json!(["ejob", "ejobs"]));
    for (role, verb, reads_results) in [("edit", "create", true), ("admin", "create", true), ("view", "list", false)] {
        world.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role], "").unwrap();
        let may = |verb, resource| world.api.may(role, &world.namespace, verb, resource);
        eventually(&format!("{role} may {verb} jobs"), || may(verb, "ephemeraljobs.apps.kruise.io"));
        assert_eq!(may("list", "ephemeraljobresults.ejob.dev"), reads_results, "{role}");
    }

    let held =
        world.create_job(world.manifest("held", json!({}), json!({"name": "held", "command": ["sleep", "600"]})));
    held.reaches(json!({"running": 1}));
    chart::helm(&["uninstall", "ejob", "--namespace", chart::NAMESPACE]).unwrap();
    eventually("the operator's pods are gone", || chart::pods(&world.api).is_empty());
    assert_eq!(finished.results().len(), 4, "jobs and results are kept");
    kubectl(&["get", "validatingadmissionpolicybinding", "ephemeraljobs.apps.kruise.io"], "").unwrap();
    world.api.delete(&held.path);
    assert_eq!(held.get()["metadata"]["finalizers"], json!(["ejob.dev/stop"]));
    // The step in docs/install.md.
    world.api.patch(&held.path, json!({"metadata": {"finalizers": null}}));
    assert!(world.api.is_gone(&held.path));
}

#[test]
fn install_yaml_is_all_that_a_cluster_needs() {
    let world = World::alone_with_nothing().under_chart();
    let manifests = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/install.yaml")).unwrap();
    install(
        &manifests.replace(concat!("ejob-operator:", env!("CARGO_PKG_VERSION")), &setting("EJOB_E2E_OPERATOR_IMAGE")),
    );
    world.running_pod("web", json!({}));
    world.run(json!({}), json!({})).ends(json!({"succeeded": 1}));
}

#[test]
fn the_bare_binary_says_what_the_cluster_lacks_and_then_needs_no_flags() {
    let mut world = World::alone_with_nothing();
    let output = run(operator::command().args(["--api-group", "ejob.dev", "--listen", "off"]), "");
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{said}");
    assert!(said.contains("ejob-operator manifests --api-group ejob.dev | kubectl apply -f -"), "{said}");

    install(&operator::manifests(&[]));
    (world.group, world.operator.flags, world.operator.values) = ("apps.kruise.io", Vec::new(), json!(null));
    world.operator.may_warn("cannot serve health and metrics");
    world.operator.start();
    world.apply_example("web");
    let pods = world.running_pods(5);
    world.apply_example("first-job");
    world.kubectl(&["wait", "--for=condition=Finished", "ejob/first-job", "--timeout=90s"], "").unwrap();
    let job = world.job("first-job");
    job.ends(json!({"succeeded": 5}));
    for pod in pods {
        let answer = job.result(text(&pod["metadata"]["name"]))["containers"][0]["terminationMessage"].take();
        assert_eq!(answer, format!("httpd at {}, workers=4\n", text(&pod["status"]["podIP"])));
    }
    let by_name =
        ["get", "ejobresults", "-l", "ejob.dev/job=first-job", "-o", "jsonpath={.items[*].results[*].outcome}"];
    assert_eq!(world.kubectl(&by_name, "").unwrap(), ["Succeeded"; 5].join(" "));
    let table = world.kubectl(&["get", "ejob"], "").unwrap();
    let words: Vec<_> = table.split_whitespace().collect();
    assert_eq!(words[..9], ["NAME", "STATUS", "MATCH", "SUCCEED", "FAILED", "RUNNING", "WAITING", "SKIPPED", "AGE"]);
    assert_eq!(words[9..17], ["first-job", "Succeeded", "5", "5", "0", "0", "0", "0"]);

    assert!(world.operator.terminate().success() && !world.operator.log().contains("admission policy"));
    kubectl(&["delete", "validatingadmissionpolicybinding", "ephemeraljobs.apps.kruise.io"], "").unwrap();
    let warning = "admission policy ephemeraljobs.apps.kruise.io is not in force";
    world.operator.may_warn(warning);
    world.operator.start_until(warning);
}
