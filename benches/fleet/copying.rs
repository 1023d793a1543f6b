//! `cp` and `put` on real pods, each beside `kubectl cp`.

use std::{fs, process::Command};

use crate::{
    Report,
    exec::{EACH_POD, compare, have_pods, sh},
    meters::{Usage, measure, plugin},
};

const ROUNDS: usize = 7;
const MOST_MIB: f64 = 64.0;

pub async fn in_pods(pods: &str, script: &str) {
    let mut command = plugin(&format!("exec {pods} --sh"));
    command.arg(script);
    measure(command).await;
    // The disk is not to be busy with these files during a measurement.
    measure(sh("sync")).await;
}

/// Runs the command in a new folder. Also returns how many files that then has, and how many bytes.
pub async fn into_a_folder(mut command: Command) -> (Usage, (usize, u64)) {
    let folder = tempfile::tempdir().unwrap();
    command.current_dir(&folder);
    let usage = measure(command).await;
    let mut list = sh("find . -type f -printf '%s\\n'");
    list.current_dir(&folder);
    let sizes = measure(list).await.out;
    (usage, (sizes.lines().count(), sizes.lines().map(|size| size.parse::<u64>().unwrap()).sum()))
}

pub fn random_file(megabytes: u32) -> String {
    format!("dd if=/dev/urandom of=/tmp/data bs=1000000 count={megabytes} iflag=fullblock")
}

pub async fn fetching(report: &mut Report) {
    have_pods(5).await;
    let small_files = "for d in $(seq 50); do mkdir -p /tmp/data/$d; for f in $(seq 100); do printf %01000d $f >/tmp/data/$d/file-$f; done; done";
    let (from_all, from_one) =
        (format!("{EACH_POD} -P5 -I% kubectl cp %:/tmp/data %"), "kubectl cp web-0:/tmp/data web-0");
    for (what, pods, fill, kubectl, whole, target) in [
        ("100 MB from each of 5 pods", "-l app=web", &*random_file(100), &*from_all, (5, 500_000_000), 1.0),
        ("300 MB from one pod", "pod/web-0", &random_file(300), from_one, (1, 300_000_000), 1.0),
        ("5,000 small files", "pod/web-0", small_files, from_one, (5000, 5_000_000), 1.5),
    ] {
        in_pods(pods, fill).await;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            // kubectl cp can lose the end of a file, which is no reason to stop the benchmark.
            let (theirs, _) = into_a_folder(sh(&format!("{kubectl} 2>&1 || true"))).await;
            let (ours, copied) = into_a_folder(plugin(&format!("cp {pods} /tmp/data ."))).await;
            assert_eq!(copied, whole);
            rounds.push((ours, theirs));
        }
        let (ratio, times) = compare(rounds.iter().map(|(ours, theirs)| (ours.seconds, theirs.seconds)));
        report.at_most(&format!("{what}, time of cp / kubectl cp"), ratio, target, times);
        let peak = rounds.iter().map(|(ours, _)| ours.peak_mib).fold(0.0, f64::max);
        report.at_most(&format!("{what}, MiB"), peak, MOST_MIB, "peak RSS");
        in_pods(pods, "rm -r /tmp/data").await;
    }
}

pub async fn memory(report: &mut Report) {
    have_pods(1).await;
    for (what, fill, whole) in [
        (
            "300,000 empty files",
            "mkdir /tmp/data; cd /tmp/data; seq -w 300000 | sed s/^/file-/ | xargs touch",
            (300_000, 0),
        ),
        ("a 1 GB file", &random_file(1000), (1, 1_000_000_000)),
    ] {
        in_pods("pod/web-0", fill).await;
        let (usage, copied) = into_a_folder(plugin("cp pod/web-0 /tmp/data .")).await;
        assert_eq!(copied, whole);
        report.at_most(&format!("cp of {what}, MiB"), usage.peak_mib, MOST_MIB, format_args!("{:.1} s", usage.seconds));
        in_pods("pod/web-0", "rm -r /tmp/data").await;
    }
}

pub async fn putting(report: &mut Report) {
    have_pods(50).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().display();
    // Each run changes every pod's file, to another of the same size, which is the most work for put.
    let time = async |command| {
        let mut content = vec![0; 1_000_000];
        fastrand::fill(&mut content);
        fs::write(&file, content).unwrap();
        measure(command).await
    };
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let theirs = time(sh(&format!("{EACH_POD} -P10 -I% kubectl cp -c app {path} %:/tmp/data"))).await;
        let ours = time(plugin(&format!("put -l app=web {path} /tmp/data"))).await;
        assert!(ours.out.starts_with("50 pods succeeded") && ours.out.contains("\n  changed\n"), "{}", ours.out);
        rounds.push((theirs.seconds, ours.seconds));
    }
    let (ratio, times) = compare(rounds.into_iter());
    report.at_least("1 MB to 50 pods, time of the kubectl cp loop / put", ratio, 2.0, times);
}
