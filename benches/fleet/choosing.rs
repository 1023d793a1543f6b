//! Whether a job's cost follows the pods that it asks, and not those around them or their namespaces.

use std::{collections::BTreeSet, time::Instant};

use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Report,
    cluster::{AT_ONCE, Cluster},
    jobs::{clear, create, finish, instant, median},
    kubelet::Kubelet,
    meters::{Operator, measure, plugin},
    streams::Proxy,
};

pub async fn one_named_pod(cluster: &Cluster, report: &mut Report) {
    let (proxy, namespaces, mut kubelets) = (Proxy::start(cluster).await, ["fleet-10000", "fleet-5"], Vec::new());
    for (namespace, pods) in namespaces.into_iter().zip([10_000, 5]) {
        cluster.pods(namespace, pods).await;
        kubelets.push(Kubelet::start(cluster, namespace, instant).await);
    }
    for way in ["run --local --no-logs", "run --dry-run", "exec"] {
        let mut costs = [Vec::new(), Vec::new()];
        for _ in 0..9 {
            for (namespace, costs) in namespaces.iter().zip(&mut costs) {
                let usage =
                    measure(plugin(&format!("{way} {} -n {namespace} pod/web-00003 -- true", proxy.flag))).await;
                costs.push((usage.seconds, proxy.take_requests() as f64));
            }
        }
        let [many, few] = costs.each_ref().map(|costs| median(costs.iter().map(|it| it.0)));
        report.at_most(&format!("{way}, time among 10,000 pods / 5"), many / few, 1.2, format!("{many:.3}/{few:.3} s"));
        let [many, few] = costs.each_ref().map(|costs| median(costs.iter().map(|it| it.1)));
        report.at_most(&format!("{way}, requests among 10,000 pods / 5"), many / few, 1.0, format!("{many}/{few}"));
    }
}

pub async fn a_few_labelled_pods(cluster: &Cluster, report: &mut Report) {
    cluster.pods("fleet-10000", 10_000).await;
    let _kubelet = Kubelet::start(cluster, "fleet-10000", instant).await;
    let numbers: Vec<_> = (5000..5020).map(|number: u32| number.to_string()).collect();
    let list = format!("/api/v1/namespaces/fleet-10000/pods?labelSelector=app%3Dweb,number+in+({})", numbers.join(","));
    let selector = json!({"matchExpressions": [{"key": "number", "operator": "In", "values": numbers}]});
    let mut rounds = Vec::new();
    for _ in 0..3 {
        let (operator, began) = (Operator::start(&[]).await, Instant::now());
        cluster.send("GET", &list, &Value::Null).await.unwrap();
        let (bare, sent) = (began.elapsed().as_secs_f64(), Timestamp::now());
        let name = create(cluster, "fleet-10000", json!({"selector": selector, "parallelism": 10})).await;
        finish(cluster, "fleet-10000", &name, 20).await;
        let patches = operator.requests().into_iter().filter(|it| it.uri.contains("/ephemeralcontainers"));
        rounds.push((patches.map(|it| it.received()).min().unwrap().duration_since(sent).as_secs_f64(), bare));
        clear(cluster, "fleet-10000").await;
    }
    let later = median(rounds.iter().map(|(first, bare)| first - bare));
    report.at_most("20 pods among 10,000, first patch less a bare list, s", later, 0.5, format!("{rounds:.2?}"));
}

pub async fn many_namespaces(cluster: &Cluster, report: &mut Report) {
    eprintln!("making 500 namespaces of 20 pods");
    let make = async |number: usize| {
        cluster.pods(&format!("team-{number}"), 20).await;
        let labels = json!({"metadata": {"labels": {"all": "yes", "few": (number < 5).then_some("yes")}}});
        cluster.call("PATCH", &format!("/api/v1/namespaces/team-{number}"), labels).await;
    };
    stream::iter(0..500).for_each_concurrent(AT_ONCE / 4, make).await;
    let _kubelet = Kubelet::start(cluster, "", instant).await;
    let run = async |label: &str, pods: usize| {
        let operator = Operator::start(&[]).await;
        let spec = json!({"namespaceSelector": {"matchLabels": {label: "yes"}}, "parallelism": 100});
        finish(cluster, "", &create(cluster, "", spec).await, pods).await;
        let (requests, peak) = (operator.requests(), operator.peak_mib());
        clear(cluster, "").await;
        // A watch is opened anew every 30 s, from a later version.
        let watches =
            requests.iter().filter(|it| it.verb == "watch").filter_map(|it| it.uri.split("resourceVersion").next());
        (watches.collect::<BTreeSet<_>>().len() as f64, requests.len() as f64, peak)
    };
    let ((few, ..), (watches, requests, peak)) = (run("few", 100).await, run("all", 10_000).await);
    report.at_most("a cluster job, watches for 500 namespaces / 5", watches / few, 1.0, format!("{watches}/{few}"));
    report.at_most("a cluster job over 10,000 pods, requests a pod", requests / 10_000.0, 1.1, requests);
    report.at_most("a cluster job over 10,000 pods, MiB", peak, 64.0, "peak RSS");
}
