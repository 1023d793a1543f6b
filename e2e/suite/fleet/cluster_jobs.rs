//! `ClusterEphemeralJob`, through the chart's operator.

use std::fs;

use serde_json::{Value, json};

use super::Spaces;
use crate::world::{World, eventually, image, kubectl, merge, plugin::json, text};

const JOBS: &str = "/apis/ejob.dev/v1alpha1/clusterephemeraljobs";
const WAITS: &str = "hostname; until [ -e /dev/shm/go ]; do sleep 0.2; done; [ ! -e /dev/shm/fail ]";

fn manifest(spaces: &Spaces, change: Value) -> Value {
    let template = json!({"ephemeralContainers": [{"name": "probe", "image": image(), "command": ["true"]}]});
    let spec =
        json!({"namespaceSelector": {"matchLabels": {"fleet": spaces.label}}, "allPods": true, "template": template});
    let metadata = json!({"name": spaces.label});
    json!({"apiVersion": "ejob.dev/v1alpha1", "kind": "ClusterEphemeralJob", "metadata": metadata, "spec": merge(spec, change)})
}

fn let_go(world: &World, files: &str) {
    world
        .kubectl(&["exec", "web-0", "-c", "app", "--", "sh", "-c", &format!("cd /dev/shm; touch {files}")], "")
        .unwrap();
}

#[test]
fn a_job_follows_namespaces_that_come_are_relabelled_and_go() {
    let mut spaces = Spaces::new(3);
    for world in &spaces.worlds {
        spaces.create_pod(world, "web-0", json!({}));
        world.running_pods(1);
    }
    let flags = format!("--namespace-selector OURS -l app=web --image {} --parallelism 2 --detach --sh", image());
    let name = spaces.start(&format!("run {flags}"), &[WAITS]).end().succeeds().trim().to_owned();
    let bare = name.strip_prefix("cejob/").unwrap();
    let status = || json(&kubectl(&["get", &name, "-o", "json"], "").unwrap())["status"].take();
    eventually("two pods run", || status()["running"] == 2);
    spaces.worlds.sort_by_key(|world| world.entered_pods().is_empty());
    spaces.worlds.push(spaces.worlds[0].beside());
    let [relabelled, deleted, unreached, created] = [0, 1, 2, 3].map(|index| &spaces.worlds[index]);
    [relabelled, unreached].iter().for_each(|world| spaces.relabel(world, false));
    spaces.relabel(created, true);
    spaces.create_pod(created, "web-0", json!({}));
    created.running_pods(1);
    deleted.api.delete(&format!("/api/v1/namespaces/{}", deleted.namespace));
    let_go(created, "fail go");
    let_go(relabelled, "go");
    spaces.plugin(&format!("wait {bare}")).fails(1, "1 pod succeeded, 2 failed");
    let out = spaces.plugin(&format!("results {name} -o json")).fails(1, "PodsFailed");
    assert_eq!(spaces.outcomes(&out), ["0/web-0 Succeeded", "1/web-0 Failed", "3/web-0 Failed"]);
    assert!(unreached.entered_pods().is_empty() && status()["failures"].to_string().contains(&created.namespace));

    let folder = tempfile::tempdir().unwrap();
    spaces.plugin(&format!("logs -A {bare} --output-dir {}", folder.path().display()));
    assert_eq!(fs::read_to_string(folder.path().join(&relabelled.namespace).join("web-0.log")).unwrap(), "web-0\n");
    spaces.relabel(relabelled, true);
    let again = spaces.plugin(&format!("rerun {name} --failed --ttl 0 -o json")).fails(1, "1 failed");
    assert_eq!(spaces.outcomes(&again), ["3/web-0 Failed"]);
    eventually("its TTL has deleted it", || created.api.is_gone(&format!("{JOBS}/{}", text(&json(&again)["job"]))));
}

#[test]
fn a_pod_that_loses_its_label_is_followed_to_its_end_by_the_operator_and_by_the_plugin() {
    let world = World::new();
    world.running_pod("web-0", json!({}));
    let runs = ["", "--local"].map(|how| world.start_asking(&format!("-l app=web {how}"), WAITS));
    let statuses = || world.pod("web-0")["status"]["ephemeralContainerStatuses"].to_string();
    eventually("both run", || statuses().matches("\"running\"").count() == 2);
    world.api.patch(&world.pod_path("web-0"), json!({"metadata": {"labels": {"app": null}}}));
    let_go(&world, "go");
    runs.map(|running| running.end().succeeds()).iter().for_each(|out| assert!(out.contains("\n    web-0\n"), "{out}"));
}

#[test]
fn it_lends_no_power_to_somebody_who_has_rights_in_one_namespace() {
    let spaces = Spaces::new(1);
    let (world, user) = (&spaces.worlds[0], &format!("--as={}", spaces.label));
    spaces.create_pod(world, "web-0", json!({}));
    let bind = |kind: &str, role: &str| {
        let name = format!("{}-{role}", spaces.label);
        world.kubectl(&["create", kind, &name, "--clusterrole", role, "--user", &spaces.label], "").unwrap();
    };
    let job = manifest(&spaces, json!({"captureLogs": {}, "ttlSecondsAfterFinished": 120}));
    let create = || kubectl(&["create", user, "-f", "-"], &job.to_string());
    bind("rolebinding", "cluster-admin");
    eventually("the binding is in force", || world.kubectl(&["get", "pods", user], ""));
    assert!(create().unwrap_err().contains("cannot create resource"));
    assert!(kubectl(&["get", "cejobresults", user], "").unwrap_err().contains("cannot list resource"));

    bind("clusterrolebinding", "ejob-cluster-runner");
    let refusal = "you need the right to patch pods/ephemeralcontainers in all namespaces";
    eventually("the policy refuses", || create().is_err_and(|error| error.contains(refusal)));
    bind("clusterrolebinding", "ejob-runner");
    eventually("the job is let in", create);
    spaces.plugin(&format!("wait {user} cejob/{}", spaces.label)).succeeds();
    assert_eq!(
        spaces.outcomes(&spaces.plugin(&format!("results {user} -A {} -o json", spaces.label)).succeeds()),
        ["0/web-0 Succeeded"]
    );

    let role =
        json!({"rules": [{"apiGroups": ["ejob.dev"], "resources": ["clusterephemeraljobresults"], "verbs": ["*"]}]});
    world.create_global("/apis/rbac.authorization.k8s.io/v1/clusterroles", role);
    bind("clusterrolebinding", &spaces.label);
    let page = json!({
        "apiVersion": "ejob.dev/v1alpha1", "kind": "ClusterEphemeralJobResult", "metadata": {"name": "forged"},
        "page": 0, "journal": {"state": "Last", "writer": "me"},
    });
    let forge = || kubectl(&["create", user, "-f", "-"], &page.to_string());
    eventually("the policy refuses a page", || forge().unwrap_err().contains("only the operator writes results"));
    for role in ["ejob-cluster-runner", "ejob-runner", &spaces.label] {
        kubectl(&["delete", "clusterrolebinding", &format!("{}-{role}", spaces.label)], "").unwrap();
    }
}

#[test]
fn every_namespace_has_to_be_asked_for_and_a_job_in_one_cannot_ask() {
    let spaces = Spaces::new(1);
    let (api, world) = (&spaces.worlds[0].api, &spaces.worlds[0]);
    let mut job = manifest(&spaces, json!({}));
    job["spec"]["namespaceSelector"] = json!({});
    assert!(api.try_call("POST", JOBS, &job).unwrap_err().contains("set allNamespaces: true"));
    let job = world.manifest("wide", json!({"allNamespaces": true}), json!({})).to_string();
    assert!(world.kubectl(&["create", "-f", "-"], &job).unwrap_err().contains("allNamespaces"));
    api.create(JOBS, manifest(&spaces, json!({"paused": true, "ttlSecondsAfterFinished": 0})));
    let widen = json!({"spec": {"namespaceSelector": null, "allNamespaces": true}});
    assert!(
        api.try_call("PATCH", &format!("{JOBS}/{}", spaces.label), &widen).unwrap_err().contains("cannot be changed")
    );
    world.plugin(&format!("cancel {}", spaces.label)).fails(2, "there is no job");
    spaces.plugin(&format!("cancel {}", spaces.label)).succeeds();
    eventually("it has ended and gone", || api.is_gone(&format!("{JOBS}/{}", spaces.label)));
}
