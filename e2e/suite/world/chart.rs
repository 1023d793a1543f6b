//! The chart, and the operator that it runs in the cluster.

use std::{
    process::Command,
    sync::{Mutex, PoisonError},
};

use serde_json::{Value, json};

use super::{api::Api, eventually, image, install, items, kubectl, name, operator, output, setting, text};

pub const NAMESPACE: &str = "ejob-system";
pub const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");
pub const ACCOUNT: &str = "system:serviceaccount:ejob-system:ejob";

static INSTALLED: Mutex<bool> = Mutex::new(false);

pub fn helm(arguments: &[&str]) -> Result<String, String> {
    output(Command::new("helm").arg("--kubeconfig").arg(setting("EJOB_E2E_KUBECONFIG")).args(arguments), "")
}

/// `helm install` or `helm upgrade`, with the image under test. It does not wait.
pub fn release(verb: &str, name: &str, namespace: &str, flags: &[&str]) -> Result<String, String> {
    let image = setting("EJOB_E2E_OPERATOR_IMAGE");
    let (repository, tag) = image.rsplit_once(':').expect("the operator's image has a tag");
    let values = format!("image.repository={repository},image.tag={tag},log.level=debug");
    helm(&[&[verb, name, PATH, "--namespace", namespace, "--set-string", &values], flags].concat())
}

/// These templates of a release named `operator`.
pub fn render(namespace: &str, values: &Value, templates: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    let mut flags = Vec::from_iter(templates.iter().map(|name| format!("--show-only=templates/{name}.yaml")));
    flags.push(format!("--values={}", file.path().display()));
    release("template", "operator", namespace, &Vec::from_iter(flags.iter().map(String::as_str))).unwrap()
}

pub fn install_release(flags: &[&str]) -> Result<String, String> {
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE, "labels": labels}});
    kubectl(&["apply", "-f", "-"], &namespace.to_string()).unwrap();
    release("upgrade", "ejob", NAMESPACE, &[&["--install", "--set=flowSchema.enabled=true"], flags].concat())
}

pub fn change_to_a_release_with_another_definition() {
    mark_changed();
    let other = tempfile::tempdir().unwrap();
    output(Command::new("cp").arg("-R").arg(format!("{PATH}/.")).arg(other.path()), "").unwrap();
    let file = other.path().join("files/jobs-definition.yaml");
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace("- ejobs\n", "- other\n")).unwrap();
    helm(&["upgrade", "ejob", other.path().to_str().unwrap(), "--namespace", NAMESPACE, "--reuse-values"]).unwrap();
}

pub fn short_names(api: &Api) -> Value {
    let definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ephemeraljobs.apps.kruise.io";
    api.get(definition)["spec"]["names"]["shortNames"].take()
}

pub fn await_rollout() {
    kubectl(&["--namespace", NAMESPACE, "rollout", "status", "deployment/ejob", "--timeout=110s"], "").unwrap();
}

/// Installs these built-in recipes, with the suite's image.
pub fn recipes(names: &[&str]) -> String {
    let images: String = names.iter().map(|name| format!(",recipes.images.{name}={}", image())).collect();
    format!("--set=recipes.builtIn={{{}}}{images}", names.join(","))
}

/// The chart with its FlowSchema and two recipes, and the second API group for the operators that tests run as processes.
pub fn ensure_installed(api: &Api) {
    let mut installed = INSTALLED.lock().unwrap_or_else(PoisonError::into_inner);
    if !*installed {
        if !helm(&["status", "ejob", "--namespace", NAMESPACE]).is_ok_and(|status| status.contains("deployed")) {
            clear_cluster();
        }
        // A trigger belongs to no API group, so this operator would compete with a test's own for it.
        install_release(&[&recipes(&["checksum", "find-file"]), "--set=triggers.enabled=false"]).unwrap();
        install(&second_group());
        await_rollout();
        leader(api);
        *installed = true;
    }
}

pub fn second_group() -> String {
    let manifests = operator::manifests(&["--api-group", "ejob.dev"]);
    let documents = manifests.split("---\n").filter(|it| it.contains("  name: ephemeraljobs.ejob.dev\n"));
    documents.map(|document| format!("---\n{document}")).collect()
}

/// Leaves a cluster that has never heard of ejob. For tests that are alone.
pub fn remove_all() {
    mark_changed();
    clear_cluster();
}

pub fn mark_changed() {
    *INSTALLED.lock().unwrap_or_else(PoisonError::into_inner) = false;
}

fn clear_cluster() {
    helm(&["uninstall", "ejob", "--namespace", NAMESPACE, "--ignore-not-found"]).unwrap();
    let ours = ["--selector", "app.kubernetes.io/name=ejob"];
    let kinds = "deployments,pods,services,serviceaccounts,poddisruptionbudgets,roles,rolebindings,\
        clusterroles,clusterrolebindings";
    kubectl(&[&["delete", kinds, "--namespace", NAMESPACE][..], &ours].concat(), "").unwrap();
    let job_kinds = ["ephemeraljobs.apps.kruise.io", "ephemeraljobs.ejob.dev", "clusterephemeraljobs.ejob.dev"];
    for kind in job_kinds {
        let jobs = kubectl(&["get", kind, "--all-namespaces", "-o", "json"], "").unwrap_or("{}".into());
        for job in items(&serde_json::from_str::<Value>(&jobs).unwrap()["items"]) {
            let (namespace, patch) = (text(&job["metadata"]["namespace"]), r#"{"metadata": {"finalizers": null}}"#);
            _ = kubectl(&["patch", kind, name(job), "--namespace", namespace, "--type=merge", "--patch", patch], "");
        }
    }
    let definitions = [
        &job_kinds[..],
        &["ephemeraljobresults.ejob.dev", "clusterephemeraljobresults.ejob.dev", "ephemeraljobrecipes.ejob.dev"],
        &["ephemeraljobdownloads.ejob.dev", "ephemeraljobtriggers.ejob.dev"],
    ]
    .concat();
    // The policies have the same names. kubectl 1.30 cannot read an empty list of them.
    let kinds = "crd,validatingadmissionpolicies,validatingadmissionpolicybindings";
    kubectl(&[&["delete", kinds, "--ignore-not-found"][..], &definitions].concat(), "").unwrap();
}

pub fn pods(api: &Api) -> Vec<Value> {
    api.list(&format!("/api/v1/namespaces/{NAMESPACE}/pods"))
}

/// The name of the pod that holds the lease, once one that is there does.
pub fn leader(api: &Api) -> String {
    eventually("a pod holds the lease", || {
        let lease = api.find(&format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/ejob"))?;
        let holder = text(&lease["spec"]["holderIdentity"]).split('_').next().unwrap().to_owned();
        pods(api).iter().any(|pod| name(pod) == holder).then_some(holder).ok_or(lease.to_string())
    })
}

/// Such as `metrics`, from one of the operator's pods.
pub fn fetch(api: &Api, pod: &str, page: &str) -> Result<String, String> {
    api.text(&format!("/api/v1/namespaces/{NAMESPACE}/pods/{pod}:8080/proxy/{page}"))
}
