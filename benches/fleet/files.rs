//! Jobs' files: into a real S3 server, beside a pipe from `kubectl exec`, and down again, beside `kubectl get --raw`.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    Report,
    cluster::Cluster,
    copying::{in_pods, into_a_folder, random_file},
    exec::{EACH_POD, IMAGE, compare, have_pods, sh},
    jobs::{clear, create, finish},
    meters::{OPERATOR, Operator, measure, plugin},
};

const ROUNDS: usize = 5;
const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const S3: [(&str, &str); 4] = [
    ("AWS_ENDPOINT", "http://127.0.0.1:21000"),
    ("AWS_ALLOW_HTTP", "true"),
    ("AWS_ACCESS_KEY_ID", "benchmark"),
    ("AWS_SECRET_ACCESS_KEY", "benchmark"),
];
const RCLONE: &str =
    r#""$RCLONE" --config '' --s3-provider SeaweedFS --s3-env-auth --s3-endpoint "$AWS_ENDPOINT" --s3-no-check-bucket"#;
const BUCKET: &str = "s3://dumps/ejob";
const SERVICE: &str = "default/ejob-files";

fn with_s3(script: &str) -> Command {
    let mut command = sh(&format!("export RCLONE=$({ROOT}/e2e/tool rclone); {script}"));
    // rclone refuses this variable for a server that has no TLS.
    command.envs(S3).env_remove("AWS_CA_BUNDLE");
    command
}

/// The operator is a process here. A Service can lead only to a pod, so a pod on the node's network stands for it.
async fn install() {
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "operator", "labels": {"app.kubernetes.io/name": "ejob", "app.kubernetes.io/instance": "ejob"}},
        "spec": {"hostNetwork": true, "terminationGracePeriodSeconds": 0, "containers": [
            {"name": "idle", "image": IMAGE, "command": ["sleep", "86400"], "ports": [{"name": "files", "containerPort": 8081}]},
        ]},
    });
    let templates = "--show-only templates/exec-policy.yaml --show-only templates/downloads.yaml";
    let chart = format!("helm template ejob {ROOT}/deploy/chart --set files.enabled=true {templates}");
    measure(sh(&format!("{chart} | kubectl apply -f -; echo '{pod}' | kubectl apply -f -; kubectl wait pod/operator --for condition=Ready"))).await;
    measure(with_s3(&format!("until echo | {RCLONE} rcat :s3:dumps/first 2>/dev/null; do sleep 0.2; done"))).await;
}

async fn start_operator(store: &str) -> Operator {
    let mut command = Command::new(OPERATOR);
    command.envs(S3).args(["--files-store", store, "--files-service", SERVICE, "--files-max-bytes-per-job", "20Gi"]);
    let operator = Operator::spawn_as(command);
    operator.has_watches(2).await;
    operator
}

/// Its command links to the file that is in the app's container.
async fn create_job(cluster: &Cluster, pods: usize) -> String {
    let command = json!(["sh", "-c", r#"ln -s /proc/1/root/tmp/data "$EJOB_FILES""#]);
    let container = json!({"name": "link", "image": IMAGE, "targetContainerName": "app", "command": command});
    let spec = json!({
        "files": {"maxBytes": "3Gi"}, "podNames": Vec::from_iter((0..pods).map(|it| format!("web-{it}"))), "parallelism": 5,
        "uniqueNames": true, "template": {"ephemeralContainers": [container]},
    });
    create(cluster, "default", spec).await
}

/// Seconds from the creation of a one-pod job until the API server gets its patch, once files are being copied.
async fn wait_of_a_small_job(cluster: &Cluster, operator: &Operator) -> f64 {
    let before = operator.bytes_written();
    while operator.bytes_written() < before + 50e6 {
        sleep(Duration::from_millis(50)).await;
    }
    let container = json!({"name": "small", "image": IMAGE, "command": ["true"]});
    let spec = json!({"podNames": ["web-5"], "uniqueNames": true, "template": {"ephemeralContainers": [container]}});
    let created = Timestamp::now();
    finish(cluster, "default", &create(cluster, "default", spec).await, 1).await;
    let patch = operator.requests().into_iter().rfind(|it| it.uri.contains("/web-5/ephemeralcontainers")).unwrap();
    patch.received().duration_since(created).as_secs_f64()
}

pub async fn measure_all(cluster: &Cluster, report: &mut Report) {
    let mut server =
        Command::new(format!("{ROOT}/e2e/s3")).arg("21000").envs(S3).stdin(Stdio::piped()).spawn().unwrap();
    have_pods(6).await;
    install().await;
    uploading(cluster, report).await;
    one_large_file(cluster, report).await;
    downloading(cluster, report).await;
    measure(sh("kubectl delete pod operator")).await;
    server.wait().unwrap();
}

async fn uploading(cluster: &Cluster, report: &mut Report) {
    let (five, operator) = ("--pods web-0,web-1,web-2,web-3,web-4", start_operator(BUCKET).await);
    in_pods(five, &random_file(200)).await;
    let pipe = format!("kubectl exec % -c app -- cat /tmp/data | {RCLONE} rcat :s3:dumps/theirs/%");
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let theirs =
            measure(with_s3(&format!("{} -P5 -I% sh -c {pipe:?}", EACH_POD.replace("| xargs", "| head -n 5 | xargs"))))
                .await;
        measure(with_s3(&format!("{RCLONE} delete :s3:dumps/theirs; sync"))).await;
        let began = Instant::now();
        finish(cluster, "default", &create_job(cluster, 5).await, 5).await;
        rounds.push((began.elapsed().as_secs_f64(), theirs.seconds));
        clear(cluster, "default").await;
        measure(sh("sync")).await;
    }
    let (ratio, times) = compare(rounds.into_iter());
    report.at_most("200 MB from each of 5 pods, time of a job / kubectl exec into rclone", ratio, 1.2, times);
    let mut waits = Vec::new();
    for _ in 0..3 {
        let job = create_job(cluster, 5).await;
        waits.push(wait_of_a_small_job(cluster, &operator).await);
        finish(cluster, "default", &job, 5).await;
        clear(cluster, "default").await;
    }
    report.at_most("the operator meanwhile, MiB", operator.peak_mib(), 128.0, "peak RSS");
    let longest = waits.iter().copied().fold(0.0, f64::max);
    report.at_most("a small job beside those uploads, seconds to its patch", longest, 1.0, format_args!("{waits:.2?}"));
    in_pods(five, "rm /tmp/data").await;
}

async fn one_large_file(cluster: &Cluster, report: &mut Report) {
    in_pods("pod/web-0", &random_file(2000)).await;
    let (operator, began) = (start_operator(BUCKET).await, Instant::now());
    finish(cluster, "default", &create_job(cluster, 1).await, 1).await;
    report.at_most(
        "the operator over a file of 2 GB, MiB",
        operator.peak_mib(),
        128.0,
        format_args!("{:.1?}", began.elapsed()),
    );
    clear(cluster, "default").await;
}

/// kubectl cannot send the secret's header, so it gets the same bytes from a web server in the pod. Both are read from a disk.
async fn downloading(cluster: &Cluster, report: &mut Report) {
    in_pods("pod/web-0", "truncate -s 1000000000 /tmp/data").await;
    measure(sh("kubectl exec web-0 -c app -- httpd -p 8080 -h /tmp")).await;
    let volume = tempfile::tempdir().unwrap();
    let _operator = start_operator(&format!("file://{}", volume.path().display())).await;
    let job = create_job(cluster, 1).await;
    finish(cluster, "default", &job, 1).await;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let (theirs, whole) =
            into_a_folder(sh("kubectl get --raw /api/v1/namespaces/default/pods/web-0:8080/proxy/data >data")).await;
        let (ours, copied) = into_a_folder(plugin(&format!("files {job} --output-dir ."))).await;
        assert_eq!([whole, copied], [(1, 1_000_000_000); 2]);
        rounds.push((ours, theirs));
    }
    let (ratio, times) = compare(rounds.iter().map(|(ours, theirs)| (ours.seconds, theirs.seconds)));
    report.at_most("downloading 1 GB, time of files / kubectl get --raw", ratio, 1.2, times);
    let peak = rounds.iter().map(|(ours, _)| ours.peak_mib).fold(0.0, f64::max);
    report.at_most("downloading 1 GB, MiB", peak, 32.0, "peak RSS");
    clear(cluster, "default").await;
    in_pods("pod/web-0", "rm /tmp/data").await;
}
