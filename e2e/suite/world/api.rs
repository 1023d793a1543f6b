//! Blocking calls to the API server, in plain JSON: the tests see what any client would.

use std::sync::Arc;

use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::{items, setting};

#[derive(Clone)]
pub struct Api {
    pub client: Client,
    pub runtime: Arc<Runtime>,
}

pub fn kubeconfig() -> Kubeconfig {
    Kubeconfig::read_from(setting("EJOB_E2E_KUBECONFIG")).unwrap()
}

impl Api {
    pub fn connect() -> Api {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let client = runtime.block_on(async {
            Client::try_from(Config::from_custom_kubeconfig(kubeconfig(), &KubeConfigOptions::default()).await.unwrap())
        });
        Api { client: client.unwrap(), runtime: Arc::new(runtime) }
    }

    /// A patch is a strategic merge where the server can do one, else a JSON merge.
    pub fn try_call(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let content_type = match method {
            "PATCH" if path.starts_with("/api/") => "application/strategic-merge-patch+json",
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type).body(body);
        self.runtime.block_on(self.client.request(request.unwrap())).map_err(|error| match error {
            kube::Error::Api(status) => format!("{} {}", status.code, status.message),
            other => other.to_string(),
        })
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: Value) -> Value {
        self.try_call(method, path, &body).unwrap_or_else(|error| panic!("{method} {path}: {error}"))
    }

    pub fn find(&self, path: &str) -> Result<Value, String> {
        self.try_call("GET", path, &Value::Null)
    }

    pub fn text(&self, path: &str) -> Result<String, String> {
        let request = http::Request::get(path).body(Vec::new()).unwrap();
        self.runtime.block_on(self.client.request_text(request)).map_err(|error| error.to_string())
    }

    /// `resource` is as kubectl takes it: `jobs.batch`, `pods/log`.
    pub fn may(&self, user: &str, namespace: &str, verb: &str, resource: &str) -> bool {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
        let what = json!({
            "namespace": namespace, "verb": verb, "group": group, "resource": resource, "subresource": subresource,
        });
        let review = json!({"spec": {"user": user, "resourceAttributes": what}});
        self.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"] == true
    }

    pub fn is_gone(&self, path: &str) -> bool {
        self.find(path).is_err_and(|error| error.starts_with("404"))
    }

    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, Value::Null)
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        items(&self.get(path)["items"]).to_vec()
    }

    pub fn create(&self, path: &str, object: Value) -> Value {
        self.call("POST", path, object)
    }

    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.call("PATCH", path, patch)
    }

    pub fn delete(&self, path: &str) {
        self.call("DELETE", path, Value::Null);
    }
}
