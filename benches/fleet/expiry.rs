//! What the TTL controller costs, and how late it is.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    Report,
    cluster::{AT_ONCE, Cluster},
    jobs::{clear, create, finish, instant, median},
    kubelet::Kubelet,
    meters::{Operator, Request},
};

const LABEL: &str = "ejob.dev/ttl-after-finished";
const FLAGS: [&str; 2] = ["--ttl-kind", "pods"];

fn deletions(operator: &Operator) -> Vec<Request> {
    operator.requests().into_iter().filter(|it| it.verb == "delete" && it.uri.contains("/pods/")).collect()
}

/// The garbage collector completes each deletion, and must not still be at it in the next measurement.
async fn is_empty(cluster: &Cluster, namespace: &str) {
    let path = format!("/api/v1/namespaces/{namespace}/pods?limit=1");
    while cluster.call("GET", &path, Value::Null).await["items"] != json!([]) {
        sleep(Duration::from_millis(500)).await;
    }
}

pub async fn lateness(cluster: &Cluster, report: &mut Report) {
    const PODS: usize = 400;
    let finish = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
    let ttl = |number: usize| Duration::from_millis(20_000 + 50 * number as u64);
    let operator = Operator::start(&FLAGS).await;
    cluster
        .failed_pods("ttl-spread", PODS, finish, |number| json!({LABEL: format!("{}ms", ttl(number).as_millis())}))
        .await;
    assert!(Timestamp::now() < finish + ttl(0), "making the pods took too long");
    is_empty(cluster, "ttl-spread").await;
    let late = |it: &Request| {
        let number = it.uri.split_once("/pods/web-").unwrap().1[..5].parse().unwrap();
        it.received().duration_since(finish + ttl(number)).as_secs_f64()
    };
    let mut late: Vec<_> = deletions(&operator).iter().map(late).collect();
    late.sort_by(f64::total_cmp);
    assert!(late.len() == PODS && late[0] >= 0.0, "{late:?}");
    let detail = format!("median {:.3} s, worst {:.3} s", late[PODS / 2], late[PODS - 1]);
    report.at_most("TTL, lateness at the 99th percentile in s", late[PODS * 99 / 100], 1.0, detail);
}

const BACKLOG: usize = 5000;

/// One backlog for the bare loop, and one for the operator.
struct Round {
    bare: f64,
    seconds: f64,
    requests: usize,
    /// That of a job for its first patch meanwhile.
    wait: f64,
}

pub async fn backlog(cluster: &Cluster, report: &mut Report) {
    let mut rounds = Vec::new();
    for number in 0..3 {
        rounds.push(drain(cluster, number).await);
    }
    let times = Vec::from_iter(rounds.iter().map(|it| format!("{:.1}/{:.1} s", it.seconds, it.bare)));
    let ratio = median(rounds.iter().map(|it| it.seconds / it.bare));
    report.at_most("TTL, 5,000 due together, time / bare loop", ratio, 1.3, times.join(", "));
    let count = rounds.iter().map(|it| it.requests).max().unwrap();
    report.at_most(
        "the same, requests an object",
        count as f64 / BACKLOG as f64,
        2.0,
        format_args!("{count} requests"),
    );
    let wait = rounds.iter().map(|it| it.wait).fold(0.0, f64::max);
    report.at_most("the same, a job's wait for its first patch in s", wait, 2.0, "the worst of three");
}

async fn drain(cluster: &Cluster, round: usize) -> Round {
    let (for_the_loop, for_the_operator) = (&format!("ttl-bare-{round}"), &format!("ttl-backlog-{round}"));
    let an_hour_ago = Timestamp::now() - Duration::from_secs(3600);
    cluster.failed_pods(for_the_loop, BACKLOG, an_hour_ago, |_| json!({LABEL: "1m"})).await;
    let delete = async |number| {
        let path = format!("/api/v1/namespaces/{for_the_loop}/pods/web-{number:05}");
        let meta = &cluster.call("GET", &path, Value::Null).await["metadata"];
        let preconditions = json!({"uid": meta["uid"], "resourceVersion": meta["resourceVersion"]});
        cluster
            .send("DELETE", &path, &json!({"preconditions": preconditions, "propagationPolicy": "Foreground"}))
            .await
            .unwrap();
    };
    let began = Instant::now();
    stream::iter(0..BACKLOG).for_each_concurrent(AT_ONCE, delete).await;
    let bare = began.elapsed().as_secs_f64();
    is_empty(cluster, for_the_loop).await;

    cluster.failed_pods(for_the_operator, BACKLOG, an_hour_ago, |_| json!({LABEL: "1m"})).await;
    cluster.pods("fleet-200", 200).await;
    let _kubelet = Kubelet::start(cluster, "fleet-200", instant).await;
    let began = Timestamp::now();
    let operator = Operator::start(&FLAGS).await;
    sleep(Duration::from_secs_f64(bare / 3.0)).await;
    let sent = Timestamp::now();
    let job = create(cluster, "fleet-200", json!({"replicas": 1})).await;
    finish(cluster, "fleet-200", &job, 1).await;
    is_empty(cluster, for_the_operator).await;

    let requests = operator.requests();
    let last = deletions(&operator).iter().map(Request::received).max().unwrap();
    let patched = requests.iter().find(|it| it.uri.contains("/ephemeralcontainers")).unwrap().received();
    assert!(patched < last, "the backlog had drained before the job began");
    clear(cluster, "fleet-200").await;
    Round {
        bare,
        seconds: last.duration_since(began).as_secs_f64(),
        requests: requests.iter().filter(|it| it.uri.contains(&format!("/{for_the_operator}/"))).count(),
        wait: patched.duration_since(sent).as_secs_f64(),
    }
}

pub async fn bystanders(cluster: &Cluster, report: &mut Report) {
    let mut peaks = Vec::new();
    for (namespace, pods) in [("idle", 0), ("fleet-10000", 10_000)] {
        cluster.pods(namespace, pods).await;
        let operator = Operator::start(&[&FLAGS[..], &["--namespace", namespace]].concat()).await;
        // Two of jobs, two of pods, the namespace and its batch Jobs: each comes after its list.
        operator.has_watches(6).await;
        peaks.push(operator.peak_mib());
    }
    let detail = format!("{:.1}/{:.1} MiB", peaks[1], peaks[0]);
    report.at_most(
        "TTL, peak memory beside 10,000 pods without a TTL / beside none",
        peaks[1] / peaks[0],
        1.05,
        detail,
    );
}
