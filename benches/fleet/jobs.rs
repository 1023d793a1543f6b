//! What running jobs costs, in time, CPU, memory and requests.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    time::{Duration, Instant},
};

use futures::{AsyncBufReadExt, StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    Report,
    cluster::{AT_ONCE, Cluster, PodId},
    kubelet::Kubelet,
    meters::{Operator, Request, api_server_cpu},
};

pub fn instant(_: &str) -> Duration {
    Duration::ZERO
}

/// Here and below, an empty namespace is that of a cluster job.
pub fn jobs_path(namespace: &str) -> String {
    match namespace {
        "" => "/apis/ejob.dev/v1alpha1/clusterephemeraljobs".into(),
        _ => format!("/apis/apps.kruise.io/v1alpha1/namespaces/{namespace}/ephemeraljobs"),
    }
}

fn container(name: &str) -> Value {
    json!({"name": name, "image": "busybox", "targetContainerName": "app", "command": ["true"]})
}

/// Pods are used again, so each run needs a container name of its own.
fn fresh_name() -> String {
    format!("run-{:08x}", fastrand::u32(..))
}

pub async fn create(cluster: &Cluster, namespace: &str, change: Value) -> String {
    let name = fresh_name();
    let mut spec =
        json!({"selector": {"matchLabels": {"app": "web"}}, "template": {"ephemeralContainers": [container(&name)]}});
    json_patch::merge(&mut spec, &change);
    let (group, kind) =
        if namespace.is_empty() { ("ejob.dev", "ClusterEphemeralJob") } else { ("apps.kruise.io", "EphemeralJob") };
    let job =
        json!({"apiVersion": format!("{group}/v1alpha1"), "kind": kind, "metadata": {"name": name}, "spec": spec});
    cluster.call("POST", &jobs_path(namespace), job).await;
    name
}

/// Waits for the job to succeed in this many pods.
pub async fn finish(cluster: &Cluster, namespace: &str, name: &str, pods: usize) {
    let path = format!(
        "{}?watch=true&resourceVersion=0&timeoutSeconds=1200&fieldSelector=metadata.name%3D{name}",
        jobs_path(namespace)
    );
    let events = cluster.client.request_stream(http::Request::get(path).body(Vec::new()).unwrap()).await.unwrap();
    let mut events = std::pin::pin!(events.lines());
    loop {
        let event: Value = serde_json::from_str(&events.next().await.expect("the job ends").unwrap()).unwrap();
        let status = &event["object"]["status"];
        if status["completionTime"].is_string() {
            return assert!(status["phase"] == "Succeeded" && status["succeeded"] == pods, "{status}");
        }
    }
}

struct Cost {
    seconds: f64,
    cpu: f64,
    server_cpu: f64,
    requests: f64,
    bytes: f64,
    peak_mib: f64,
}

/// One job, under an operator of its own.
async fn run(cluster: &Cluster, namespace: &str, spec: Value, pods: usize, runs_for: fn(&str) -> Duration) -> Cost {
    let _kubelet = Kubelet::start(cluster, namespace, runs_for).await;
    let operator = Operator::start(&[]).await;
    let (began, server_cpu) = (Instant::now(), api_server_cpu());
    let name = create(cluster, namespace, spec).await;
    finish(cluster, namespace, &name, pods).await;
    let (seconds, server_cpu) = (began.elapsed().as_secs_f64(), api_server_cpu() - server_cpu);
    let (cpu, bytes, peak_mib) = (operator.cpu(), operator.bytes_written(), operator.peak_mib());
    let requests = operator.requests().len() as f64;
    clear(cluster, namespace).await;
    Cost { seconds, cpu, server_cpu, requests, bytes, peak_mib }
}

/// Now, so that the garbage collector does not do it during the next measurement.
pub async fn clear(cluster: &Cluster, namespace: &str) {
    let kind = if namespace.is_empty() { "cluster".into() } else { format!("namespaces/{namespace}/") };
    cluster.call("DELETE", &format!("/apis/ejob.dev/v1alpha1/{kind}ephemeraljobresults"), Value::Null).await;
    cluster.call("DELETE", &jobs_path(namespace), Value::Null).await;
}

/// Seconds until the last patch is answered. It waits for no container.
async fn bare_loop(cluster: &Cluster, namespace: &str, pods: &[PodId]) -> f64 {
    let mut kubelet = Kubelet::start(cluster, namespace, instant).await;
    let mut container = container(&fresh_name());
    container["env"] = json!([{"name": "KRUISE_EJOB_ID", "value": pods[0].uid}]);
    let patch = async |pod: &PodId| {
        let path =
            format!("/api/v1/namespaces/{namespace}/pods/{}/ephemeralcontainers?fieldValidation=Strict", pod.name);
        let patch = json!({"metadata": {"uid": pod.uid}, "spec": {"ephemeralContainers": [container]}});
        cluster.send("PATCH", &path, &patch).await.unwrap();
    };
    let began = Instant::now();
    stream::iter(pods).for_each_concurrent(AT_ONCE, patch).await;
    let seconds = began.elapsed().as_secs_f64();
    kubelet.has_ended(pods.len()).await;
    seconds
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub async fn throughput(cluster: &Cluster, report: &mut Report) {
    let pods = cluster.pods("fleet-2000", 2000).await;
    let mut rounds = Vec::new();
    // Pods grow with every run, so each job is compared with the mean of the loops before and after it.
    let mut before = bare_loop(cluster, "fleet-2000", &pods).await;
    for _ in 0..3 {
        let job = run(cluster, "fleet-2000", json!({"parallelism": 100}), 2000, instant).await;
        let after = bare_loop(cluster, "fleet-2000", &pods).await;
        rounds.push((f64::midpoint(std::mem::replace(&mut before, after), after), job));
    }
    let times: Vec<_> = rounds.iter().map(|(bare, job)| format!("{:.1}/{bare:.1} s", job.seconds)).collect();
    report.at_most(
        "2,000 pods, time / bare loop",
        median(rounds.iter().map(|(bare, job)| job.seconds / bare)),
        1.15,
        times.join(", "),
    );
    let cpu: Vec<_> = rounds.iter().map(|(_, job)| format!("{:.2}/{:.1} s", job.cpu, job.server_cpu)).collect();
    let share = median(rounds.iter().map(|(_, job)| 100.0 * job.cpu / job.server_cpu));
    report.at_most("2,000 pods, CPU in % of the API server's", share, 4.0, cpu.join(", "));
    let requests = median(rounds.iter().map(|(_, job)| job.requests));
    report.at_most("2,000 pods, requests a pod", requests / 2000.0, 1.1, format_args!("{requests} requests"));
}

pub async fn schedule(cluster: &Cluster, report: &mut Report) {
    let runs_for =
        |pod: &str| Duration::from_millis(fastrand::Rng::with_seed(pod[4..].parse().unwrap()).u64(500..=2500));
    let mut slots: BinaryHeap<_> = [Reverse(Duration::ZERO); 20].into();
    for pod in cluster.pods("fleet-200", 200).await {
        let Reverse(free_at) = slots.pop().unwrap();
        slots.push(Reverse(free_at + runs_for(&pod.name)));
    }
    let ideal = slots.iter().map(|Reverse(end)| *end).max().unwrap().as_secs_f64();
    let took = run(cluster, "fleet-200", json!({"parallelism": 20}), 200, runs_for).await.seconds;
    report.at_most("200 slow pods, time / ideal schedule", took / ideal, 1.1, format_args!("{took:.1}/{ideal:.1} s"));
}

pub async fn readiness(cluster: &Cluster, report: &mut Report) {
    const STAY: f64 = 2.0;
    cluster.pods("fleet-10", 10).await;
    let _kubelet = Kubelet::start(cluster, "fleet-10", instant).await;
    let operator = Operator::start(&[]).await;
    let limits = json!({"maxUnavailable": 1, "readyTimeoutSeconds": 60, "minReadySeconds": STAY as u32});
    finish(cluster, "fleet-10", &create(cluster, "fleet-10", limits).await, 10).await;
    let mut requests = operator.requests();
    requests.retain(|it| it.uri.starts_with("/api/v1/namespaces/fleet-10/pods") && it.verb != "watch");
    let patches = Vec::from_iter(requests.iter().filter(|it| it.verb == "patch").map(Request::received));
    let delays = Vec::from_iter(patches.windows(2).map(|two| two[1].duration_since(two[0]).as_secs_f64() - STAY));
    assert!(delays.len() == 9 && delays.iter().all(|delay| *delay >= 0.0), "{delays:?}");
    let (longest, usual) = (delays.iter().copied().fold(0.0, f64::max), median(delays.into_iter()));
    report.at_most(
        "from the end of a wait for Ready to the next patch, s",
        longest,
        0.5,
        format!("median {usual:.3} s"),
    );
    let reads = requests.iter().filter(|it| it.verb == "get").count();
    report.at_most("waiting for Ready, reads a pod", reads as f64 / 10.0, 1.0, format_args!("{reads} reads"));
    clear(cluster, "fleet-10").await;
}

pub async fn fairness(cluster: &Cluster, report: &mut Report) {
    cluster.pods("fleet-2000", 2000).await;
    cluster.pods("fleet-200", 200).await;
    let mut busy = Kubelet::start(cluster, "fleet-2000", instant).await;
    let _kubelet = Kubelet::start(cluster, "fleet-200", instant).await;
    let operator = Operator::start(&[]).await;
    let large = create(cluster, "fleet-2000", json!({"parallelism": 100})).await;
    busy.has_ended(200).await;
    let small = async |number: usize| {
        let sent = Timestamp::now();
        (
            number,
            sent,
            create(cluster, "fleet-200", json!({"selector": {"matchLabels": {"number": number.to_string()}}})).await,
        )
    };
    let began = Instant::now();
    let created: Vec<_> = stream::iter(0..200).map(small).buffer_unordered(AT_ONCE).collect().await;
    let creating = began.elapsed().as_secs_f64();
    finish(cluster, "fleet-2000", &large, 2000).await;
    for (.., name) in &created {
        finish(cluster, "fleet-200", name, 1).await;
    }
    let requests = operator.requests();
    let waits = created.iter().map(|(number, sent, _)| {
        let path = format!("/api/v1/namespaces/fleet-200/pods/web-{number:05}/ephemeralcontainers");
        requests.iter().find(|it| it.uri.starts_with(&path)).unwrap().received().duration_since(*sent).as_secs_f64()
    });
    let detail = format!("median {:.2} s; the jobs were created within {creating:.1} s", median(waits.clone()));
    report.at_most("200 small jobs, longest wait for the first patch in s", waits.fold(0.0, f64::max), 3.0, detail);
    clear(cluster, "fleet-200").await;
    clear(cluster, "fleet-2000").await;
}

pub async fn scale(cluster: &Cluster, report: &mut Report) {
    cluster.pods("fleet-1000", 1000).await;
    cluster.pods("fleet-10000", 10_000).await;
    let hundred = json!({"parallelism": 100, "selector": {"matchLabels": {"hundred": "0"}}});
    let small = run(cluster, "fleet-10000", hundred, 100, instant).await;
    report.at_most("100 pods of 10,000, peak MiB", small.peak_mib, 25.0, format_args!("{:.1} s", small.seconds));
    let base = run(cluster, "fleet-1000", json!({"parallelism": 100}), 1000, instant).await;
    let large = run(cluster, "fleet-10000", json!({"parallelism": 100}), 10_000, instant).await;
    report.at_most("10,000 pods, peak MiB", large.peak_mib, 64.0, format_args!("{:.1} s", large.seconds));
    for (what, large, base) in
        [("CPU ms", large.cpu / 10.0, base.cpu), ("bytes written", large.bytes / 10_000.0, base.bytes / 1000.0)]
    {
        report.at_most(
            &format!("10,000 pods, {what} a pod / at 1,000"),
            large / base,
            1.3,
            format_args!("{large:.2}/{base:.2}"),
        );
    }
}

pub async fn idle(cluster: &Cluster, report: &mut Report) {
    cluster.pods("idle", 0).await;
    let operator = Operator::start(&["--leader-elect"]).await;
    let names: Vec<_> = stream::iter(0..1000)
        .map(|_| create(cluster, "idle", json!({"replicas": 0})))
        .buffered(AT_ONCE)
        .collect()
        .await;
    finish(cluster, "idle", &names[999], 0).await;
    // Each has an event for its start and its end.
    while operator.requests().iter().filter(|request| request.uri.contains("/events")).count() < 2000 {
        sleep(Duration::from_millis(500)).await;
    }
    report_quiet(&operator, "idle with 1,000 finished jobs", report).await;
    clear(cluster, "idle").await;
}

/// Counts the requests of an operator that should have nothing to do.
pub async fn report_quiet(operator: &Operator, situation: &str, report: &mut Report) {
    const QUIET: Duration = Duration::from_secs(40);
    let before = operator.requests().len();
    sleep(QUIET).await;
    let requests = operator.requests().into_iter().skip(before).filter(|it| !it.uri.contains("/leases"));
    let (watches, others): (Vec<_>, Vec<_>) = requests.partition(|it| it.verb == "watch");
    let detail = format!("{} watches in {QUIET:?}; peak {:.1} MiB", watches.len(), operator.peak_mib());
    report.at_most(
        &format!("{situation}, requests other than watches and the lease"),
        others.len() as f64,
        0.0,
        detail,
    );
}
