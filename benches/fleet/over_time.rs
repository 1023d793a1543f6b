//! `--repeat` on real pods, and one flame graph of many pods.

use std::{
    fs,
    io::{Seek, Write},
    process::Command,
    sync::LazyLock,
};

use serde_json::Value;

use crate::{
    Report,
    cluster::Cluster,
    exec::{compare, have_pods},
    meters::{measure, plugin},
    streams::Proxy,
};

const STACKS_A_POD: usize = 5000;

/// The time that all processors have been busy. `/proc` counts in hundredths.
fn machine_cpu() -> f64 {
    let stat = fs::read_to_string("/proc/stat").unwrap();
    let user_nice_and_system = stat.split_whitespace().skip(1).take(3);
    user_nice_and_system.map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
}

/// As the API server counts them.
async fn execs_so_far(cluster: &Cluster) -> f64 {
    let metrics = cluster.send("GET", "/metrics", &Value::Null).await.unwrap();
    let is_of_execs =
        |line: &&str| line.starts_with("apiserver_request_total{") && line.contains(r#"subresource="exec""#);
    metrics.lines().filter(is_of_execs).map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

pub async fn samples(cluster: &Cluster, report: &mut Report) {
    have_pods(50).await;
    let cpu = async |command: Command, expected: &str, times: usize| {
        let before = machine_cpu();
        let out = measure(command).await.out;
        assert_eq!(out.matches(expected).count(), times, "{out}");
        machine_cpu() - before
    };
    let repeat = || plugin("exec -l app=web --parallelism 50 --repeat 10 --every 1ms -- hostname");
    let shell = || {
        let (mut shell, mut lines) = (plugin("shell -l app=web"), tempfile::tempfile().unwrap());
        lines.write_all("hostname\n".repeat(10).as_bytes()).and_then(|()| lines.rewind()).unwrap();
        shell.stdin(lines);
        shell
    };
    let before = execs_so_far(cluster).await;
    measure(repeat()).await;
    let mut rounds = Vec::new();
    let execs = execs_so_far(cluster).await - before;
    assert!(execs > 0.0, "the API server counts no execs");
    for _ in 0..7 {
        rounds.push((cpu(repeat(), "the same in all 10 samples", 50).await, cpu(shell(), "    web-", 500).await));
    }
    let (ratio, times) = compare(rounds.into_iter());
    report.at_most("10 samples from 50 pods, the machine's CPU / 10 lines of shell", ratio, 1.5, times);
    report.at_most("10 samples from 50 pods, execs a pod", execs / 50.0, 1.0, format_args!("{execs} execs"));

    // Each sample has 100 lines that no other has.
    let peak = async |count: u32| {
        let mut command = plugin(&format!("exec -l app=web --replicas 5 --repeat {count} --every 1ms --sh"));
        command.arg("head -c 1600 /dev/urandom | od -An -x");
        measure(command).await.peak_mib
    };
    let (few, many) = (peak(100).await, peak(1000).await);
    report.at_most("memory for 1,000 samples / 100", many / few, 1.2, format_args!("{many:.1}/{few:.1} MiB"));
}

/// A pod's profile: a stretch of 50,000 different stacks, which are 6 to 14 frames deep.
fn stacks_of(pod: &str) -> String {
    static ALL: LazyLock<Vec<String>> = LazyLock::new(|| {
        let mut random = fastrand::Rng::with_seed(1);
        let mut stack = |number: usize| {
            let callers = (0..random.usize(5..14)).map(|depth| format!("Layer{depth}.step{};", random.u8(..4)));
            format!("{}Leaf.work{number} {}\n", String::from_iter(Vec::from_iter(callers)), 1 + number % 9)
        };
        Vec::from_iter((0..10 * STACKS_A_POD).map(&mut stack))
    });
    let first = fastrand::Rng::with_seed(pod["web-".len()..].parse().unwrap()).usize(..=ALL.len() - STACKS_A_POD);
    ALL[first..][..STACKS_A_POD].concat()
}

pub async fn graph(cluster: &Cluster, report: &mut Report) {
    cluster.pods("fleet-500", 500).await;
    let proxy = Proxy::answering(cluster, stacks_of).await;
    let usage = measure(plugin(&format!("exec {} -n fleet-500 -l app=web -o flamegraph -- profile", proxy.flag))).await;
    assert!(usage.out.contains("500 pods, ") && !usage.out.contains("not every pod"));
    let what = "a graph of 500 pods with 5,000 stacks each";
    report.at_most(&format!("{what}, s"), usage.seconds, 5.0, format_args!("{:.1} s of the plugin's CPU", usage.cpu));
    report.at_most(&format!("{what}, MiB"), usage.peak_mib, 300.0, "peak RSS");
    report.at_most(&format!("{what}, MB"), usage.out.len() as f64 / 1e6, 5.0, "the file");
}
