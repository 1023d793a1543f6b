//! Stands in for the kubelets of a namespace: reports a status for each ephemeral container that appears.

use std::{collections::HashSet, time::Duration};

use futures::{AsyncBufReadExt, StreamExt, stream::BoxStream};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::cluster::Cluster;

#[derive(Deserialize)]
struct Event {
    object: Pod,
}

#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    resource_version: String,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default)]
    ephemeral_containers: Vec<Named>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    #[serde(default)]
    ephemeral_container_statuses: Vec<Value>,
}

pub struct Kubelet {
    _task: JoinSet<()>,
    ended: watch::Receiver<usize>,
}

impl Kubelet {
    /// An empty namespace means all. `runs_for` takes the pod's name. A command of no duration is never seen running.
    pub async fn start(cluster: &Cluster, namespace: &str, runs_for: fn(&str) -> Duration) -> Kubelet {
        let pods =
            if namespace.is_empty() { "/api/v1/pods".into() } else { format!("/api/v1/namespaces/{namespace}/pods") };
        let list = cluster.call("GET", &format!("{pods}?limit=1"), Value::Null).await;
        let mut version = list["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
        let (cluster, (count, ended), mut task) = (cluster.clone(), watch::channel(0), JoinSet::new());
        task.spawn(async move {
            let (mut lines, mut taken) = (watch_from(&cluster, &pods, &version).await, HashSet::new());
            loop {
                // The server closes a watch that falls behind.
                let Some(Ok(line)) = lines.next().await else {
                    lines = watch_from(&cluster, &pods, &version).await;
                    continue;
                };
                let Event { object: pod } = serde_json::from_str(&line).unwrap();
                version = pod.metadata.resource_version;
                let others = pod.status.ephemeral_container_statuses;
                let new = pod
                    .spec
                    .ephemeral_containers
                    .into_iter()
                    .find(|new| !others.iter().any(|it| it["name"] == new.name));
                let path = format!("/api/v1/namespaces/{}/pods/{}/status", pod.metadata.namespace, pod.metadata.name);
                let Some(Named { name }) = new.filter(|new| taken.insert((path.clone(), new.name.clone()))) else {
                    continue;
                };
                let (cluster, count) = (cluster.clone(), count.clone());
                tokio::spawn(async move {
                    run(&cluster, &path, &name, others, runs_for(&pod.metadata.name)).await;
                    count.send_modify(|count| *count += 1);
                });
            }
        });
        Kubelet { _task: task, ended }
    }

    pub async fn has_ended(&mut self, containers: usize) {
        self.ended.wait_for(|ended| *ended >= containers).await.unwrap();
    }
}

async fn watch_from(cluster: &Cluster, pods: &str, version: &str) -> BoxStream<'static, std::io::Result<String>> {
    let request = http::Request::get(format!("{pods}?watch=true&resourceVersion={version}")).body(Vec::new());
    cluster.client.request_stream(request.unwrap()).await.unwrap().lines().boxed()
}

async fn run(cluster: &Cluster, path: &str, name: &str, others: Vec<Value>, runs_for: Duration) {
    let report = async |state: Value| {
        let ours =
            json!({"name": name, "image": "busybox", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        let statuses: Vec<_> = others.iter().chain([&ours]).collect();
        cluster.send("PATCH", path, &json!({"status": {"ephemeralContainerStatuses": statuses}})).await.unwrap();
    };
    let (started, end) = (Time(Timestamp::now()), Instant::now() + runs_for);
    if !runs_for.is_zero() {
        report(json!({"running": {"startedAt": started}})).await;
        sleep_until(end).await;
    }
    let exit =
        json!({"exitCode": 0, "reason": "Completed", "startedAt": started, "finishedAt": Time(Timestamp::now())});
    report(json!({"terminated": exit})).await;
}
