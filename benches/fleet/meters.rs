//! Our programs' processes, and what the kernel and the audit log say about them.

use std::{
    env, fs,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::PathBuf,
    process::{Child, Command},
    thread,
    time::{Duration, Instant},
};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};
use serde::Deserialize;

pub const OPERATOR: &str = env!("CARGO_BIN_EXE_ejob-operator");
const PLUGIN: &str = env!("CARGO_BIN_EXE_kubectl-ejob");

/// `words` are split at spaces.
pub fn plugin(words: &str) -> Command {
    let mut command = Command::new(PLUGIN);
    command.args(words.split_whitespace());
    command
}

/// What one run of a program took, and what it printed.
pub struct Usage {
    pub seconds: f64,
    pub cpu: f64,
    pub peak_mib: f64,
    pub out: String,
}

/// Runs the command to its end, which must be a success. CPU time and memory leave out its children.
pub async fn measure(mut command: Command) -> Usage {
    let run = move || {
        let (out, began, mut peak) = (tempfile::NamedTempFile::new().unwrap(), Instant::now(), 0.0);
        let mut process = command.stdout(out.reopen().unwrap()).spawn().unwrap();
        while let Some(so_far) = peak_mib(process.id()) {
            peak = so_far;
            thread::sleep(Duration::from_millis(2));
        }
        let (seconds, cpu) = (began.elapsed().as_secs_f64(), cpu_seconds(&process.id().to_string()));
        let (status, out) = (process.wait().unwrap(), fs::read_to_string(out.path()).unwrap());
        assert!(status.success(), "{command:?}: {out}");
        Usage { seconds, cpu, peak_mib: peak, out }
    };
    tokio::task::spawn_blocking(run).await.unwrap()
}

fn lab(file: &str) -> PathBuf {
    PathBuf::from(env::var_os("LAB_STATE").unwrap()).join(file)
}

pub struct Operator {
    process: Child,
    audit_from: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub verb: String,
    #[serde(rename = "requestURI")]
    pub uri: String,
    stage: String,
    #[serde(default)]
    user_agent: String,
    request_received_timestamp: MicroTime,
}

impl Request {
    pub fn received(&self) -> Timestamp {
        self.request_received_timestamp.0
    }
}

impl Operator {
    /// Returns once its watches are up, so that start-up is not part of a job's time. It is part of every other figure.
    pub async fn start(flags: &[&str]) -> Operator {
        let operator = Operator::spawn(flags);
        operator.has_watches(2).await;
        operator
    }

    pub fn spawn(flags: &[&str]) -> Operator {
        let mut command = Command::new(OPERATOR);
        command.args(flags);
        Operator::spawn_as(command)
    }

    pub fn spawn_as(mut command: Command) -> Operator {
        let audit_from = fs::metadata(lab("log/audit.jsonl")).map_or(0, |file| file.len());
        command.args(["--log-level", "warn", "--listen", "127.0.0.1:0", "--kubeconfig"]).arg(lab("audited.kubeconfig"));
        Operator { process: command.spawn().unwrap(), audit_from }
    }

    pub async fn has_watches(&self, count: usize) {
        while self.requests().iter().filter(|request| request.verb == "watch").count() < count {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub fn signal(&self, signal: &str) {
        let kill = ["-c", r#"kill -s "$0" "$1""#, signal, &self.process.id().to_string()];
        assert!(Command::new("sh").args(kill).status().unwrap().success());
    }

    pub fn requests(&self) -> Vec<Request> {
        let Ok(mut log) = fs::File::open(lab("log/audit.jsonl")) else { return Vec::new() };
        log.seek(SeekFrom::Start(self.audit_from)).unwrap();
        let requests =
            BufReader::new(log).lines().filter_map(|line| serde_json::from_str::<Request>(&line.unwrap()).ok());
        let once = |it: &Request| (it.verb == "watch") == (it.stage == "ResponseStarted");
        requests.filter(|it| it.user_agent.starts_with("ejob/") && once(it)).collect()
    }

    pub fn cpu(&self) -> f64 {
        cpu_seconds(&self.process.id().to_string())
    }

    pub fn peak_mib(&self) -> f64 {
        peak_mib(self.process.id()).unwrap()
    }

    /// To its sockets: its log is silent.
    pub fn bytes_written(&self) -> f64 {
        figure(self.process.id(), "io", "wchar:").unwrap()
    }
}

/// None once the process has exited.
fn peak_mib(pid: u32) -> Option<f64> {
    Some(figure(pid, "status", "VmHWM:")? / 1024.0)
}

fn figure(pid: u32, file: &str, key: &str) -> Option<f64> {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).ok()?;
    text.split_once(key)?.1.split_whitespace().next()?.parse().ok()
}

impl Drop for Operator {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// Of the API server that shares our network namespace.
pub fn api_server_cpu() -> f64 {
    let network = |pid: &str| fs::read_link(format!("/proc/{pid}/ns/net")).ok();
    let mut pids = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let is_it =
        |pid: &String| fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "kube-apiserver\n");
    cpu_seconds(&pids.find(|pid| is_it(pid) && network(pid) == network("self")).unwrap())
}

/// User and system time; `/proc` counts in hundredths.
fn cpu_seconds(pid: &str) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    stat.rsplit_once(") ")
        .unwrap()
        .1
        .split(' ')
        .skip(11)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
        .sum()
}
