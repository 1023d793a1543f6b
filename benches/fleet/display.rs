//! What the plugin needs to show a large job's results.

use serde_json::{Value, json};

use crate::{
    Report,
    cluster::Cluster,
    jobs::{clear, create, jobs_path},
    meters::{measure, plugin},
};

/// 1.6 KB, so that 10,000 are as much log as a job keeps. One in ten differs from all others.
fn record(number: usize) -> Value {
    let odd = if number.is_multiple_of(10) { number } else { 0 };
    let log: String = (0..40)
        .map(|line| format!("setting_{line:02} = https://example.com/{:06}\n", if line == 20 { odd } else { 0 }))
        .collect();
    let time = "2026-01-01T00:00:00Z";
    json!({
        "pod": format!("web-{number:05}"), "uid": format!("{number:036}"), "node": format!("node-{}", number % 10),
        "outcome": "Succeeded", "reason": "Completed",
        "containers": [{
            "name": "ejob-0a1b2c3d", "exitCode": 0, "reason": "Completed", "startedAt": time, "finishedAt": time,
            "log": log,
        }],
    })
}

/// Stores a finished job with 10,000 results, and returns its name.
async fn store(cluster: &Cluster, namespace: &str, record: impl Fn(usize) -> Value) -> String {
    let name = create(cluster, namespace, json!({"keep": true})).await;
    let status = json!({"status": {"phase": "Succeeded", "completionTime": "2026-01-01T00:00:00Z"}});
    let job = cluster.call("PATCH", &format!("{}/{name}/status", jobs_path(namespace)), status).await;
    for page in 0..80 {
        let metadata =
            json!({"name": format!("page-{page:02}"), "labels": {"ejob.dev/job-uid": job["metadata"]["uid"]}});
        let object = json!({
            "apiVersion": "ejob.dev/v1alpha1", "kind": "EphemeralJobResult", "metadata": metadata, "page": page,
            "journal": {"state": "Full", "writer": "bench"},
            "results": (page * 125..(page + 1) * 125).map(&record).collect::<Vec<_>>(),
        });
        cluster
            .call("POST", &format!("/apis/ejob.dev/v1alpha1/namespaces/{namespace}/ephemeraljobresults"), object)
            .await;
    }
    name
}

/// Every answer has its pod's name and a number of its own. Masked, they are ten, one for each node.
pub async fn comparing(cluster: &Cluster, report: &mut Report) {
    cluster.pods("fleet-10000", 10_000).await;
    let distinct = |number: usize| {
        let mut record = record(0);
        let log = format!(
            "web-{number:05} pid {number} zone {}\n{}",
            number % 10,
            &record["containers"][0]["log"].as_str().unwrap()[40..]
        );
        json_patch::merge(
            &mut record,
            &json!({"pod": format!("web-{number:05}"), "uid": number.to_string(), "node": format!("node-{}", number % 10)}),
        );
        record["containers"][0]["log"] = log.into();
        record
    };
    let name = store(cluster, "fleet-10000", distinct).await;
    let show = async |masks: &str| measure(plugin(&format!("results -n fleet-10000 {name} {masks}"))).await;
    let (joined, apart) = (show(r"--mask-pod --mask pid\s\d+").await, show(r"--mask-pod --mask https?://\S+").await);
    assert!(
        joined.out.matches("said (all on node-").count() == 10 && apart.out.matches("1 pod said").count() == 10_000
    );
    for (what, [joined, apart], target) in
        [("s", [joined.seconds, apart.seconds], 2.0), ("MiB", [joined.peak_mib, apart.peak_mib], 100.0)]
    {
        let detail = format!("{joined:.2} masked into ten groups, {apart:.2} masked and still distinct");
        report.at_most(&format!("10,000 distinct answers with masks, most {what}"), joined.max(apart), target, detail);
    }
    clear(cluster, "fleet-10000").await;
}

pub async fn results(cluster: &Cluster, report: &mut Report) {
    cluster.pods("display", 0).await;
    let name = store(cluster, "display", record).await;
    let (mut times, mut peaks) = (Vec::new(), Vec::new());
    let views = ["--diff", "-owide", "-ojson", "-oyaml"];
    for view in [""].into_iter().chain(views) {
        let usage = measure(plugin(&format!("results -n display {name} {view}"))).await;
        assert!(usage.out.contains("web-09990"));
        times.push(usage.seconds);
        peaks.push(usage.peak_mib);
    }
    for (what, figures, target) in [("s", times, 2.0), ("MiB", peaks, 100.0)] {
        let detail = format!("grouped, {}: {figures:.2?}", views.join(", "));
        report.at_most(
            &format!("showing 10,000 results, most {what}"),
            figures.iter().copied().fold(0.0, f64::max),
            target,
            detail,
        );
    }
    clear(cluster, "display").await;
}
