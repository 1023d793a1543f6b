//! Approved commands, for people who may run no other.

mod boundary;
mod built_in;
mod on_cgroup_v2;
mod real_tools;
mod using;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::world::{
    World, eventually, image, items, merge,
    plugin::{Ended, json, spawn},
    text,
};

const RECIPES: &str = "/apis/ejob.dev/v1alpha1/ephemeraljobrecipes";

/// A recipe's spec. Its one parameter, `WORD`, takes anything, and it enters no pod that has the label `closed`.
fn spec_running(script: &str) -> Value {
    let container = json!({"name": "approved", "image": image(), "command": ["sh", "-c", script]});
    json!({
        "parameters": [{"name": "WORD", "pattern": "(?s).*", "default": "plain"}],
        "job": {"defaultTarget": true, "captureLogs": {}, "template": {"ephemeralContainers": [container]}},
        "limits": {"parallelism": 1, "replicas": 2, "podTimeoutSeconds": 100},
        "selector": {"matchExpressions": [{"key": "closed", "operator": "DoesNotExist"}]},
    })
}

/// Each result's log or standard output, in the order of the pods' names.
fn answers(ended: Ended) -> Vec<String> {
    assert_eq!(ended.code, Some(0), "{ended:#?}");
    let answer = |it: &Value| format!("{}{}", text(&it["containers"][0]["log"]), text(&it["containers"][0]["stdout"]));
    items(&json(&ended.out)["results"]).iter().map(answer).collect()
}

impl World {
    /// The recipe has the namespace's name.
    pub fn create_recipe(&self, spec: Value) {
        self.create_global(
            RECIPES,
            json!({"apiVersion": "ejob.dev/v1alpha1", "kind": "EphemeralJobRecipe", "spec": spec}),
        );
    }

    /// Gives `dev` the use of that recipe here, and every right on jobs of both groups, on their status and on results.
    fn trust_dev_with_all_but_pods(&self) {
        let resources = ["ephemeraljobs", "ephemeraljobs/status", "ephemeraljobresults"];
        let rules = json!([
            {"apiGroups": ["ejob.dev"], "resources": ["ephemeraljobrecipes"], "resourceNames": [self.namespace], "verbs": ["use"]},
            {"apiGroups": ["ejob.dev", "apps.kruise.io"], "resources": resources, "verbs": ["*"]},
        ]);
        self.api.create(
            &self.path("rbac.authorization.k8s.io/v1/roles"),
            json!({"metadata": {"name": "dev"}, "rules": rules}),
        );
        self.bind_dev("--role=dev");
    }

    pub fn bind_dev(&self, role: &str) {
        self.kubectl(&["create", "rolebinding", "dev", role, "--user=dev"], "").unwrap();
        let jobs = format!("ephemeraljobs.{}", self.group);
        eventually("the role is in force", || self.api.may("dev", &self.namespace, "create", &jobs));
    }

    /// A job for the `app=web` pods that names this namespace's recipe, with these changes to its spec.
    pub fn recipe_job(&self, name: &str, spec: Value) -> Value {
        let job = self.manifest(name, json!({"template": null, "recipe": {"name": self.namespace}}), json!({}));
        merge(job, json!({"spec": spec}))
    }

    pub fn create_as_dev(&self, object: &Value) -> Result<String, String> {
        self.kubectl(&["--as=dev", "create", "--validate=false", "-f", "-"], &object.to_string())
    }

    fn wait_until_logged_ready(&self, pods: &[&str]) {
        for pod in pods {
            let log = || self.kubectl(&["logs", pod, "-c", "app"], "");
            eventually(&format!("{pod} is ready"), || log().is_ok_and(|log| log.lines().any(|line| line == "ready")));
        }
    }

    /// A file with a built-in recipe, whose container has these changes.
    fn copy_of_recipe(&self, name: &str, change: Value) -> NamedTempFile {
        let recipe = json(&self.plugin(&format!("recipes {name} -o json")).succeeds());
        let copy = merge(recipe, json!({"spec": {"job": {"template": {"ephemeralContainers": [change]}}}}));
        let file = NamedTempFile::with_suffix(".yaml").unwrap();
        std::fs::write(&file, copy.to_string()).unwrap();
        file
    }

    /// The copy that a recipe advises where the app's files are closed.
    fn copy_that_may_trace(&self, name: &str) -> NamedTempFile {
        self.copy_of_recipe(name, json!({"securityContext": {"runAsUser": 0, "capabilities": {"add": ["SYS_PTRACE"]}}}))
    }

    /// `last` are not split at spaces.
    fn plugin_with(&self, words: &str, last: &[&str]) -> Ended {
        spawn(self.plugin_command(words, None).args(last)).end()
    }
}
