//! The flags that only a job has, around the limits that every command shares.

use clap::{Args, value_parser};
use serde_json::{Value, json};

use super::limits::{Pace, Sequence, Timeouts, seconds, set_given};
use crate::{
    api::limits::{Inherit, MOST_LOCAL_TAIL_BYTES, MOST_TAIL_BYTES, StopPolicy},
    plugin::failure::{Result, cannot},
};

const LOCAL_TAIL_BYTES: u32 = 1 << 20;

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct JobFlags {
    #[command(flatten)]
    pub pace: Pace,
    /// Fail if a live pod was skipped, or if any output was cut or could not be fetched
    #[arg(long)]
    require_all: bool,
    #[command(flatten)]
    sequence: Sequence,
    /// What to take from each pod's target container
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    inherit: Vec<Inherit>,
    /// Enter no pod until `resume`
    #[arg(long)]
    paused: bool,
    #[command(flatten)]
    timeouts: Timeouts,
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

impl JobFlags {
    pub fn apply(&self, spec: &mut Value, is_local: bool) -> Result<()> {
        if !is_local && self.tail_bytes > Some(MOST_TAIL_BYTES) {
            return Err(cannot(format!("--tail-bytes: a job stores {MOST_TAIL_BYTES} at most; --local can keep more")));
        }
        let has_recipe = !spec["recipe"].is_null();
        if has_recipe && (self.no_logs || self.tail_bytes.is_some() && !is_local) {
            return Err(cannot(
                "the recipe says how much of each log is kept; only --local with --tail-bytes keeps more",
            ));
        }
        let tail_bytes = self.tail_bytes.filter(|_| !has_recipe);
        self.pace.apply(spec);
        self.sequence.apply(spec);
        self.timeouts.apply(spec);
        let fields = [
            ("requireAll", json!(self.require_all.then_some(true))),
            ("inherit", json!(Some(&self.inherit).filter(|it| !it.is_empty()))),
            ("paused", json!(self.paused.then_some(true))),
            ("startTimeoutSeconds", json!(self.start_timeout)),
            ("stopPolicy", json!(self.stop_policy)),
            ("captureLogs", json!(tail_bytes.map(|bytes| json!({"tailBytes": bytes.min(MOST_TAIL_BYTES)})))),
            ("ttlSecondsAfterFinished", json!(self.ttl)),
            ("ttlSecondsAfterFailed", json!(self.ttl_after_failed)),
            ("keep", json!(self.keep.then_some(true))),
        ];
        set_given(spec, fields);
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
