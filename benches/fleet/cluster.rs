//! The lab's API server, filled with pods of production size.

use std::{process::Command, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};

use crate::meters::OPERATOR;

pub const AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
}

#[derive(Clone)]
pub struct PodId {
    pub name: String,
    pub uid: String,
}

impl Cluster {
    pub async fn connect() -> Cluster {
        assert!(std::env::var_os("LAB_STATE").is_some(), "the benchmark runs in the lab only: run make bench");
        let install = r#""$0" manifests | kubectl apply -f - >/dev/null"#;
        assert!(Command::new("sh").args(["-c", install, OPERATOR]).status().unwrap().success());
        Cluster { client: Client::try_default().await.unwrap() }
    }

    pub async fn send(&self, method: &str, path: &str, body: &Value) -> kube::Result<String> {
        let content_type = match method {
            "PATCH" if path.starts_with("/api/") => "application/strategic-merge-patch+json",
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        // As the operator does, so that the baseline costs the server the same.
        let accept = match method {
            "DELETE" if body.is_null() => "application/json",
            "GET" => "application/json",
            _ => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .header("accept", accept);
        self.client
            .request_text(request.body(if body.is_null() { Vec::new() } else { body.to_string().into() }).unwrap())
            .await
    }

    pub async fn call(&self, method: &str, path: &str, body: Value) -> Value {
        let answer = self.send(method, path, &body).await.unwrap_or_else(|error| panic!("{method} {path}: {error}"));
        serde_json::from_str(&answer).unwrap()
    }

    /// Does nothing if the namespace exists.
    async fn fill(&self, namespace: &str, count: usize, labels: impl Fn(usize) -> Value, status: Value) {
        if self.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}})).await.is_err() {
            return;
        }
        if count > 100 {
            eprintln!("making {count} pods");
        }
        let account = format!("/api/v1/namespaces/{namespace}/serviceaccounts/default");
        while self.send("GET", &account, &Value::Null).await.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let path = &format!("/api/v1/namespaces/{namespace}/pods");
        let make = async |number| {
            let mut pod = pod(number);
            json_patch::merge(&mut pod["metadata"]["labels"], &labels(number));
            let pod = self.call("POST", path, pod).await;
            self.call("PATCH", &format!("{path}/{}/status", pod["metadata"]["name"].as_str().unwrap()), status.clone())
                .await;
        };
        stream::iter(0..count).for_each_concurrent(AT_ONCE, make).await;
    }

    /// They have no `reason`: an evicted pod's finish is its last status write, which cannot be set to `time`.
    pub async fn failed_pods(&self, namespace: &str, count: usize, time: Timestamp, labels: impl Fn(usize) -> Value) {
        let state = json!({"terminated": {"exitCode": 1, "finishedAt": time.strftime("%FT%TZ").to_string()}});
        let status = json!({"phase": "Failed", "containerStatuses": [{"name": "app", "state": state}]});
        self.fill(namespace, count, labels, json!({"status": status})).await;
    }

    /// Running pods, oldest first, with the labels `number` and `hundred`. Those that exist are used again.
    pub async fn pods(&self, namespace: &str, count: usize) -> Vec<PodId> {
        self.fill(namespace, count, |_| json!({}), running()).await;
        let pods = kube::Api::<kube::core::PartialObjectMeta<k8s_openapi::api::core::v1::Pod>>::namespaced(
            self.client.clone(),
            namespace,
        );
        let mut pods: Vec<_> =
            pods.list(&Default::default()).await.unwrap().into_iter().map(|pod| pod.metadata).collect();
        pods.sort_by_key(|meta| (meta.creation_timestamp.clone(), meta.name.clone()));
        pods.into_iter().map(|meta| PodId { name: meta.name.unwrap(), uid: meta.uid.unwrap() }).collect()
    }
}

fn pod(number: usize) -> Value {
    let env: Vec<_> = (0..20).map(|it| json!({"name": format!("SERVICE_SETTING_{it}"), "value": format!("https://backend-{it}.example.com/v1")})).collect();
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10});
    let volumes = ["config", "cache", "certificates"];
    json!({
        "metadata": {
            "name": format!("web-{number:05}"),
            "labels": {
                "app": "web", "team": "storefront", "version": "1.42.0", "pod-template-hash": "7d9f8c6b54",
                "number": number.to_string(), "hundred": (number / 100).to_string(),
            },
            "annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "9090"},
        },
        "spec": {
            "nodeName": format!("node-{}", number % 10),
            "volumes": volumes.map(|name| json!({"name": name, "configMap": {"name": name}})),
            "containers": [{
                "name": "app",
                "image": "example.com/storefront/web:1.42.0",
                "env": env,
                "ports": [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}],
                "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}},
                "livenessProbe": probe,
                "readinessProbe": probe,
                "volumeMounts": volumes.map(|name| json!({"name": name, "mountPath": format!("/etc/{name}")})),
            }],
        },
    })
}

fn running() -> Value {
    let time = "2026-01-01T00:00:00Z";
    let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"];
    json!({"status": {
        "phase": "Running",
        "startTime": time,
        "conditions": conditions.map(|it| json!({"type": it, "status": "True", "lastTransitionTime": time})),
        "containerStatuses": [{
            "name": "app", "ready": true, "started": true, "restartCount": 0, "state": {"running": {"startedAt": time}},
            "image": "example.com/storefront/web:1.42.0",
            "imageID": format!("example.com/storefront/web@sha256:{}", "a".repeat(64)),
            "containerID": format!("containerd://{}", "b".repeat(64)),
        }],
    }})
}
