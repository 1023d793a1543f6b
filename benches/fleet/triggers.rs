//! How soon a trigger fires, what a storm costs, and what idle triggers cost.

use std::{process::Command, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    Report,
    cluster::{AT_ONCE, Cluster, PodId},
    jobs::{clear, instant, jobs_path, report_quiet},
    kubelet::Kubelet,
    meters::{Operator, Request},
};

fn triggers_path(namespace: &str) -> String {
    format!("/apis/ejob.dev/v1alpha1/namespaces/{namespace}/ephemeraljobtriggers")
}

pub async fn measure_all(cluster: &Cluster, report: &mut Report) {
    let job =
        json!({"defaultTarget": true, "template": {"ephemeralContainers": [{"name": "look", "image": "busybox"}]}});
    let recipe = json!({"apiVersion": "ejob.dev/v1alpha1", "kind": "EphemeralJobRecipe", "metadata": {"name": "look"}, "spec": {"job": job}});
    let recipes = "/apis/ejob.dev/v1alpha1/ephemeraljobrecipes";
    cluster.call("POST", recipes, recipe).await;
    latency(cluster, report).await;
    idle(cluster, report).await;
    storm(cluster, report).await;
    cluster.call("DELETE", recipes, Value::Null).await;
}

/// Returns once it is Ready.
async fn create(cluster: &Cluster, namespace: &str, name: &str, change: Value) {
    let whoami =
        Command::new("kubectl").args(["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"]).output();
    let metadata =
        json!({"name": name, "annotations": {"ejob.dev/author": String::from_utf8(whoami.unwrap().stdout).unwrap()}});
    let mut spec =
        json!({"selector": {"matchLabels": {"app": "web"}}, "when": {"restarted": {}}, "recipe": {"name": "look"}});
    json_patch::merge(&mut spec, &change);
    let trigger =
        json!({"apiVersion": "ejob.dev/v1alpha1", "kind": "EphemeralJobTrigger", "metadata": metadata, "spec": spec});
    cluster.call("POST", &triggers_path(namespace), trigger).await;
    await_status(cluster, namespace, name, |status| status["conditions"][0]["status"] == "True").await;
}

async fn await_status(cluster: &Cluster, namespace: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
    loop {
        let status =
            cluster.call("GET", &format!("{}/{name}", triggers_path(namespace)), Value::Null).await["status"].take();
        if holds(&status) {
            return status;
        }
        sleep(Duration::from_millis(200)).await;
    }
}

async fn remove(cluster: &Cluster, namespace: &str) {
    cluster.call("DELETE", &triggers_path(namespace), Value::Null).await;
    clear(cluster, namespace).await;
}

async fn restart(cluster: &Cluster, namespace: &str, pod: &PodId) {
    let now = Time(Timestamp::now());
    let status = json!({
        "name": "app", "ready": true, "restartCount": 1, "image": "web", "imageID": "", "state": {"running": {"startedAt": now}},
        "lastState": {"terminated": {"exitCode": 1, "finishedAt": now}},
    });
    let path = format!("/api/v1/namespaces/{namespace}/pods/{}/status", pod.name);
    cluster.call("PATCH", &path, json!({"status": {"containerStatuses": [status]}})).await;
}

fn first_patch(requests: &[Request], pod: &PodId) -> Option<Timestamp> {
    requests.iter().find(|it| it.uri.contains(&format!("/{}/ephemeralcontainers", pod.name))).map(Request::received)
}

async fn latency(cluster: &Cluster, report: &mut Report) {
    let (pods, _kubelet) = (cluster.pods("firing", 100).await, Kubelet::start(cluster, "firing", instant).await);
    let operator = Operator::start(&["--trigger-max-per-hour=300"]).await;
    create(cluster, "firing", "watch", json!({"limits": {"perHour": 300}})).await;
    let mut sent = Vec::new();
    for pod in &pods {
        sent.push(Timestamp::now());
        restart(cluster, "firing", pod).await;
        sleep(Duration::from_millis(600)).await;
    }
    sleep(Duration::from_secs(2)).await;
    let requests = operator.requests();
    let took = |(pod, sent)| first_patch(&requests, pod).unwrap().duration_since(sent).as_secs_f64();
    let mut seconds = Vec::from_iter(pods.iter().zip(sent).map(took));
    seconds.sort_by(f64::total_cmp);
    let detail = format!("median {:.3}, slowest {:.3}", seconds[50], seconds[99]);
    report.at_most(
        "from a restart in one of 100 pods to the patch, seconds, 99th percentile",
        seconds[98],
        0.5,
        detail,
    );
    remove(cluster, "firing").await;
}

async fn idle(cluster: &Cluster, report: &mut Report) {
    cluster.pods("calm", 100).await;
    let operator = Operator::start(&["--leader-elect"]).await;
    let one = async |number: usize| {
        let change = json!({"selector": {"matchLabels": {"number": number.to_string()}}, "when": {"notReady": {}, "livenessFailing": {}}});
        create(cluster, "calm", &format!("watch-{number}"), change).await;
    };
    stream::iter(0..100).for_each_concurrent(AT_ONCE, one).await;
    sleep(Duration::from_secs(2)).await;
    report_quiet(&operator, "100 triggers and nothing wrong", report).await;
    remove(cluster, "calm").await;
}

async fn storm(cluster: &Cluster, report: &mut Report) {
    let (pods, mut writes) = (cluster.pods("storm", 10_000).await, Vec::new());
    for sick in [&pods[..100], &pods[100..1100]] {
        let (mut kubelet, operator) = (Kubelet::start(cluster, "storm", instant).await, Operator::start(&[]).await);
        create(cluster, "storm", "watch", json!({})).await;
        let (began, count) = (Timestamp::now(), sick.len());
        stream::iter(sick).for_each_concurrent(AT_ONCE, |pod| restart(cluster, "storm", pod)).await;
        let lasted = Timestamp::now().duration_since(began).as_secs_f64();
        let status = await_status(cluster, "storm", "watch", |it| it["held"].as_u64() >= Some(count as u64 - 10)).await;
        kubelet.has_ended(10).await;
        sleep(Duration::from_secs(3)).await;
        let (requests, jobs) = (operator.requests(), cluster.call("GET", &jobs_path("storm"), Value::Null).await);
        let patched = Vec::from_iter(sick.iter().filter_map(|pod| first_patch(&requests, pod)));
        assert_eq!((jobs["items"].as_array().unwrap().len(), patched.len(), &status["fired"]), (10, 10, &json!(10)));
        writes.push(requests.iter().filter(|it| ["create", "patch", "update"].contains(&&*it.verb)).count() as f64);
        let first = patched.iter().min().unwrap().duration_since(began).as_secs_f64();
        let detail =
            format!("exactly 10 fired; they went bad within {lasted:.1} s; the first patch after {first:.1} s");
        report.at_most(&format!("{count} of 10,000 pods go bad, peak MiB"), operator.peak_mib(), 64.0, detail);
        remove(cluster, "storm").await;
    }
    let detail = format!("{} and {} writes", writes[1], writes[0]);
    report.at_most("writes with 990 pods held back, to those with 90", writes[1] / writes[0], 1.2, detail);
}
