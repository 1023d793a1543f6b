//! Pods for jobs to run in. All carry `app=web`, and their container is `app`.

use serde_json::{Value, json};

use super::{World, eventually, image, items, merge, name};

/// It exits at once on TERM, so that clean-up is quick.
const APP: &str = "trap 'exit 0' TERM; sleep 3600 & wait";
/// A script that runs until `World::release`. One that sleeps can end before a busy kubelet has reported its start.
pub const HELD: &str = "until [ -e /proc/1/root/tmp/go ]; do sleep 0.5; done";

pub fn template(change: Value) -> Value {
    let base = json!({
        "metadata": {"labels": {"app": "web"}},
        "spec": {
            "terminationGracePeriodSeconds": 5,
            "automountServiceAccountToken": false,
            "containers": [{"name": "app", "image": image(), "command": ["sh", "-c", APP]}],
        },
    });
    merge(base, change)
}

impl World {
    /// Returns the pods once they run.
    pub fn deployment(&self, replicas: usize) -> Vec<Value> {
        self.create_workload("deployments", "web", replicas, json!({"app": "web"}));
        self.running_pods(replicas)
    }

    /// Of the group `apps`. It does not wait.
    pub fn create_workload(&self, plural: &str, name: &str, replicas: usize, labels: Value) {
        let template = template(json!({"metadata": {"labels": labels}}));
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
        self.api.create(&self.path(&format!("apps/v1/{plural}")), json!({"metadata": {"name": name}, "spec": spec}));
    }

    pub fn running_pods(&self, count: usize) -> Vec<Value> {
        eventually(&format!("{count} pods run"), || {
            let running: Vec<_> = self.pods().into_iter().filter(is_running).collect();
            if running.len() == count { Ok(running) } else { Err(format!("{} do", running.len())) }
        })
    }

    /// A pod with no controller. It does not wait.
    pub fn create_pod(&self, name: &str, change: Value) -> Value {
        self.api.create(&self.path("pods"), merge(template(change), json!({"metadata": {"name": name}})))
    }

    pub fn running_pod(&self, name: &str, change: Value) -> Value {
        self.create_pod(name, change);
        eventually(&format!("pod {name} runs"), || is_running(&self.pod(name)));
        self.pod(name)
    }

    pub fn pod_path(&self, name: &str) -> String {
        self.path(&format!("pods/{name}"))
    }

    pub fn pod(&self, name: &str) -> Value {
        self.api.get(&self.pod_path(name))
    }

    pub fn pods(&self) -> Vec<Value> {
        self.api.list(&self.path("pods"))
    }

    /// The names of the pods that have an ephemeral container.
    pub fn entered_pods(&self) -> Vec<String> {
        let entered = self.pods().into_iter().filter(|pod| !items(&pod["spec"]["ephemeralContainers"]).is_empty());
        entered.map(|pod| name(&pod).into()).collect()
    }

    /// Lets `HELD` end in this pod, now and from now on.
    pub fn release(&self, pod: &str) {
        self.kubectl(&["exec", pod, "-c", "app", "--", "touch", "/tmp/go"], "").unwrap();
    }

    pub fn release_all(&self) {
        self.pods().iter().for_each(|pod| self.release(name(pod)));
    }

    /// A Pod Security level, for the namespace.
    pub fn enforce(&self, level: &str) {
        let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}});
        self.api.patch(&format!("/api/v1/namespaces/{}", self.namespace), labels);
    }

    /// From here on, an injection in this namespace meets a webhook that is down. The namespace needs a pod.
    pub fn break_patches(&self) {
        let webhook = json!({
            "name": "down.ejob.dev",
            "clientConfig": {"service": {"namespace": self.namespace, "name": "absent"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods/ephemeralcontainers"]}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        });
        self.create_global(
            "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
            json!({"webhooks": [webhook]}),
        );
        let dry_run = format!("{}/ephemeralcontainers?dryRun=All", self.pod_path(name(&self.pods()[0])));
        eventually("the webhook is in force", || self.api.try_call("PATCH", &dry_run, &json!({})).is_err());
    }

    /// Injects a container as `kubectl debug` would.
    pub fn debug(&self, pod: &str, container: Value) {
        let patch = json!({"spec": {"ephemeralContainers": [merge(json!({"image": image()}), container)]}});
        self.api.patch(&format!("{}/ephemeralcontainers", self.pod_path(pod)), patch);
    }
}

fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running"
        && pod["metadata"]["deletionTimestamp"].is_null()
        && items(&pod["status"]["containerStatuses"]).iter().all(|it| !it["state"]["running"].is_null())
}
