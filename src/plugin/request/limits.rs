//! A flag for each field of the spec that limits a job or keeps its results.

use clap::{Args, value_parser};
use serde_json::{Value, json};

use crate::{
    api::{
        duration::{self, BadDuration},
        limits::{Budget, Inherit, MOST_LOCAL_TAIL_BYTES, MOST_TAIL_BYTES, Order, StopPolicy},
    },
    plugin::failure::{self, cannot},
};

const LOCAL_TAIL_BYTES: u32 = 1 << 20;

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// Most pods at once [default: 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(0..))]
    parallelism: Option<i32>,
    /// Most pods in all
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(0..))]
    replicas: Option<i32>,
    /// Most pods at once on one node
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(1..))]
    max_per_node: Option<i32>,
    /// Start with one pod, and allow one more at once for each success
    #[arg(long)]
    slow_start: bool,
    /// How many pods may fail before no more are entered, such as 0 or 10%
    #[arg(long, value_name = "N", value_parser = budget)]
    max_failures: Option<Budget>,
    /// Fail if a live pod was skipped, or if any output was cut or could not be fetched
    #[arg(long)]
    require_all: bool,
    /// Which pods go first [default: Oldest]
    #[arg(long, ignore_case = true)]
    order: Option<Order>,
    /// What to take from each pod's target container
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    inherit: Vec<Inherit>,
    /// Enter no pod until `resume`
    #[arg(long)]
    paused: bool,
    /// Longest time for the whole job, such as 90s or 5m
    #[arg(long, alias = "active-deadline-seconds", value_name = "DURATION", value_parser = seconds::<1>)]
    deadline: Option<i32>,
    /// Longest run in one pod
    #[arg(long, alias = "pod-timeout-seconds", value_name = "DURATION", value_parser = seconds::<1>)]
    pod_timeout: Option<i32>,
    /// Longest wait for the container to start [default: 5m]
    #[arg(long, alias = "start-timeout-seconds", value_name = "DURATION", value_parser = seconds::<1>)]
    start_timeout: Option<i32>,
    /// What happens to a running command at a timeout or cancel [default: Stop]
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    stop_policy: Option<StopPolicy>,
    /// How much of the end of each log to keep [default: 4096, or 1048576 with --local]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MOST_LOCAL_TAIL_BYTES)))]
    tail_bytes: Option<u32>,
    /// Keep no logs, only exit codes and termination messages
    #[arg(long, conflicts_with = "tail_bytes")]
    no_logs: bool,
    /// How long the finished job is kept [default: 30m]
    #[arg(
        long,
        aliases = ["ttl-after-finished", "ttl-seconds-after-finished"],
        value_name = "DURATION",
        value_parser = seconds::<0>
    )]
    ttl: Option<i32>,
    /// The same, if it failed
    #[arg(long, alias = "ttl-seconds-after-failed", value_name = "DURATION", value_parser = seconds::<0>)]
    ttl_after_failed: Option<i32>,
    /// Never delete the job
    #[arg(long)]
    keep: bool,
}

impl LimitFlags {
    /// A flag that was not given leaves its field alone.
    pub fn apply(&self, spec: &mut Value, is_local: bool) -> failure::Result<()> {
        if !is_local && self.tail_bytes > Some(MOST_TAIL_BYTES) {
            return Err(cannot(format!("--tail-bytes: a job stores {MOST_TAIL_BYTES} at most; --local can keep more")));
        }
        let fields = [
            ("parallelism", json!(self.parallelism)),
            ("replicas", json!(self.replicas)),
            ("maxPerNode", json!(self.max_per_node)),
            ("slowStart", json!(self.slow_start.then_some(true))),
            ("maxFailures", json!(self.max_failures)),
            ("requireAll", json!(self.require_all.then_some(true))),
            ("order", json!(self.order)),
            ("inherit", json!(Some(&self.inherit).filter(|it| !it.is_empty()))),
            ("paused", json!(self.paused.then_some(true))),
            ("activeDeadlineSeconds", json!(self.deadline)),
            ("podTimeoutSeconds", json!(self.pod_timeout)),
            ("startTimeoutSeconds", json!(self.start_timeout)),
            ("stopPolicy", json!(self.stop_policy)),
            ("captureLogs", json!(self.tail_bytes.map(|bytes| json!({"tailBytes": bytes.min(MOST_TAIL_BYTES)})))),
            ("ttlSecondsAfterFinished", json!(self.ttl)),
            ("ttlSecondsAfterFailed", json!(self.ttl_after_failed)),
            ("keep", json!(self.keep.then_some(true))),
        ];
        fields.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(field, value)| spec[field] = value);
        if self.no_logs {
            spec["captureLogs"] = Value::Null;
        }
        Ok(())
    }

    pub fn local_tail_bytes(&self, spec: &Value) -> usize {
        let of_manifest = spec["captureLogs"]["tailBytes"].as_u64().and_then(|bytes| bytes.try_into().ok());
        self.tail_bytes.or(of_manifest).unwrap_or(LOCAL_TAIL_BYTES) as usize
    }
}

fn seconds<const LEAST: i32>(text: &str) -> Result<i32, String> {
    let whole = match duration::parse(text) {
        Err(error @ BadDuration::Ambiguous) => return Err(error.to_string()),
        other => other.ok().filter(|duration| duration.subsec_nanos() == 0),
    };
    let seconds = whole.and_then(|duration| duration.as_secs().try_into().ok()).filter(|seconds| *seconds >= LEAST);
    seconds.ok_or(format!("expected a duration in whole seconds from {LEAST}s, such as 90s, 5m or 1h30m"))
}

fn budget(text: &str) -> Result<Budget, &'static str> {
    let value = text.parse::<i32>().map_or(json!(text), |number| json!(number));
    serde_json::from_value(value).map_err(|_| "expected a number, or a percentage up to 100%")
}
