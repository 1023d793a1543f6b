//! `exec` and `shell` on real pods, each beside what people use today.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
    time::Instant,
};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt, api::AttachParams};
use serde_json::json;
use tokio::io::AsyncReadExt;

use crate::{
    Report,
    cluster::Cluster,
    distance,
    jobs::median,
    meters::{measure, plugin},
};

pub const IMAGE: &str = "lab.test/busybox:1";
const ROUNDS: usize = 7;
pub const EACH_POD: &str = "kubectl get pods -l app=web -o name | cut -d/ -f2 | xargs";

pub fn sh(script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-e", "-o", "pipefail", "-c", script]);
    command
}

/// Adds to the running pods until there are this many.
pub async fn have_pods(count: usize) {
    let pod = |number| {
        json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("web-{number}"), "labels": {"app": "web"}},
            "spec": {"containers": [{"name": "app", "image": IMAGE, "command": ["sleep", "86400"]}]},
        })
    };
    let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..count).map(pod))});
    measure(sh(&format!(
        "echo '{list}' | kubectl apply -f -; kubectl wait pods --all --for condition=Ready --timeout 5m"
    )))
    .await;
}

/// The median of each round's ratio, and the medians of both sides.
pub fn compare(rounds: impl Iterator<Item = (f64, f64)> + Clone) -> (f64, String) {
    let (above, below) = (median(rounds.clone().map(|it| it.0)), median(rounds.clone().map(|it| it.1)));
    (median(rounds.map(|(above, below)| above / below)), format!("{above:.3}/{below:.3} s"))
}

/// The least that a client can do: list the pods, and read each command's output and status over one WebSocket.
async fn bare_loop(cluster: &Cluster) -> f64 {
    let (began, api) = (Instant::now(), Api::<Pod>::default_namespaced(cluster.client.clone()));
    let ask = async |pod: kube::core::PartialObjectMeta<Pod>| {
        let mut process =
            api.exec(&pod.name_any(), ["hostname"], &AttachParams::default().container("app")).await.unwrap();
        let (status, mut said) = (process.take_status().unwrap(), String::new());
        process.stdout().unwrap().read_to_string(&mut said).await.unwrap();
        assert!(status.await.is_some() && said.trim() == pod.name_any(), "{said}");
    };
    stream::iter(api.list_metadata(&Default::default()).await.unwrap()).for_each_concurrent(10, ask).await;
    began.elapsed().as_secs_f64()
}

/// Seconds from sending a line to an open shell until the last pod's answer has been read.
fn shell_line() -> f64 {
    let mut shell = plugin("shell -l app=web").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut answers = BufReader::new(shell.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut ask = || {
        let began = Instant::now();
        shell.stdin.as_ref().unwrap().write_all(b"hostname\n").unwrap();
        assert_eq!(answers.by_ref().filter(|line| line.starts_with("    web-")).take(50).count(), 50);
        began.elapsed().as_secs_f64()
    };
    // The first includes opening the shells.
    ask();
    let seconds = median((0..21).map(|_| ask()));
    assert!(shell.wait().unwrap().success());
    seconds
}

pub async fn questions(cluster: &Cluster, report: &mut Report) {
    struct Round {
        kubectl: f64,
        bare: f64,
        exec: f64,
        toolbox: f64,
        line: f64,
    }
    have_pods(50).await;
    let time = async |command| {
        let usage = measure(command).await;
        assert_eq!(usage.out.lines().filter(|line| line.trim().starts_with("web-")).count(), 50, "{}", usage.out);
        usage.seconds
    };
    let toolbox = || plugin(&format!("exec -l app=web --image {IMAGE} -- hostname"));
    time(toolbox()).await;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(Round {
            kubectl: time(sh(&format!("{EACH_POD} -P10 -I% kubectl exec % -c app -- hostname"))).await,
            bare: bare_loop(cluster).await,
            exec: time(plugin("exec -l app=web -- hostname")).await,
            toolbox: time(toolbox()).await,
            line: shell_line(),
        });
    }
    let (ratio, times) = compare(rounds.iter().map(|it| (it.kubectl, it.exec)));
    let (ceiling, _) = compare(rounds.iter().map(|it| (it.kubectl, it.bare)));
    let detail = format!("{times}; the bare WebSocket loop reaches {ceiling:.2}");
    report.note("hostname in 50 pods, time of the kubectl loop / exec", ratio, detail);
    let (ratio, times) = compare(rounds.iter().map(|it| (it.exec, it.bare)));
    report.at_most("hostname in 50 pods, time of exec / bare WebSocket loop", ratio, 1.15, times);
    let (ratio, times) = compare(rounds.iter().map(|it| (it.toolbox, it.exec)));
    report.at_most("hostname in 50 pods, time through a toolbox / exec", ratio, 1.3, times);
    let (ratio, times) = compare(rounds.iter().map(|it| (it.kubectl, it.line)));
    report.at_least("hostname in 50 pods, time of the kubectl loop / a line of shell", ratio, 100.0, times);
}

pub async fn from_a_laptop(report: &mut Report) {
    have_pods(50).await;
    let far = distance::start();
    let time = async |command| measure(command).await.seconds;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let kubectl = format!("{EACH_POD} -P10 -I% kubectl exec % -c app -- hostname")
            .replace("kubectl", &format!("kubectl {far}"));
        rounds.push((time(sh(&kubectl)).await, time(plugin(&format!("exec {far} -l app=web -- hostname"))).await));
    }
    let (ratio, times) = compare(rounds.into_iter());
    report.at_least("hostname in 50 pods over a 50 ms round trip, time of the kubectl loop / exec", ratio, 2.5, times);

    // What 40 more pods, one at a time, take longer from afar than from here.
    let forty_pods = async |server: &str| {
        let ask = |count| plugin(&format!("exec {server} -l app=web --parallelism 1 --replicas {count} -- hostname"));
        time(ask(45)).await - time(ask(5)).await
    };
    let added = (forty_pods(&far).await - forty_pods("").await) / 40.0;
    report.note(
        "round trips that a pod waits for",
        added / distance::ROUND_TRIP.as_secs_f64(),
        "TCP's and TLS's included",
    );
}

pub async fn large_output(report: &mut Report) {
    have_pods(1).await;
    let peak = async |megabytes: u64| {
        let folder = tempfile::tempdir().unwrap();
        let mut command =
            plugin(&format!("exec pod/web-0 --output-dir . -- dd if=/dev/zero bs=1000000 count={megabytes}"));
        command.current_dir(&folder);
        let usage = measure(command).await;
        assert_eq!(fs::metadata(folder.path().join("web-0.out")).unwrap().len(), megabytes * 1_000_000);
        usage.peak_mib
    };
    let (small, large) = (peak(100).await, peak(1000).await);
    report.at_most("--output-dir, memory for 1 GB / 100 MB", large / small, 1.1, format!("{large:.1}/{small:.1} MiB"));
}
