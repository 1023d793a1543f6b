//! The flags that only a job has.

use clap::{Args, value_parser};

use super::limits::seconds;
use crate::{
    api::{
        job::CLUSTER_JOB_PREFIX,
        limits::{Count, MOST_LOCAL_TAIL_BYTES, MOST_TAIL_BYTES, Seconds, StopPolicy},
        names,
    },
    plugin::{
        failure::{Result, cannot},
        plan::job::{JobOptions, JobSpec, LogCapture},
    },
};

const LOCAL_TAIL_BYTES: u32 = 1 << 20;

#[derive(Args)]
#[command(next_help_heading = "The job")]
pub struct JobFlags {
    /// Enter no pod until `resume`
    #[arg(long, hide_short_help = true)]
    paused: bool,
    /// Longest wait for the container to start [default: 5m]
    #[arg(long, hide_short_help = true, alias = "start-timeout-seconds", value_name = "DURATION", value_parser = seconds::<1>)]
    start_timeout: Option<u32>,
    /// What happens to a running command at a timeout or cancel [default: Stop]
    #[arg(long, hide_short_help = true, value_name = "POLICY", ignore_case = true)]
    stop_policy: Option<StopPolicy>,
    /// How much of the end of each log to keep [default: 4096, or 1048576 with --local]
    #[arg(long, hide_short_help = true, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MOST_LOCAL_TAIL_BYTES)))]
    tail_bytes: Option<u32>,
    /// Keep no logs, only exit codes and termination messages
    #[arg(long, hide_short_help = true, conflicts_with = "tail_bytes")]
    no_logs: bool,
    /// How long the finished job is kept [default: 30m]
    #[arg(
        long,
        aliases = ["ttl-after-finished", "ttl-seconds-after-finished"],
        value_name = "DURATION",
        value_parser = seconds::<0>
    )]
    ttl: Option<u32>,
    /// How long the finished job is kept if it failed
    #[arg(long, hide_short_help = true, alias = "ttl-seconds-after-failed", value_name = "DURATION", value_parser = seconds::<0>)]
    ttl_after_failed: Option<u32>,
    /// Never delete the job
    #[arg(long, hide_short_help = true)]
    keep: bool,
}

impl JobFlags {
    /// A flag that was not given leaves its field as a manifest has set it.
    pub fn apply(&self, spec: &mut JobSpec, is_local: bool) -> Result<()> {
        if !is_local && self.tail_bytes > Some(MOST_TAIL_BYTES) {
            return Err(cannot(format!("--tail-bytes: a job stores {MOST_TAIL_BYTES} at most; --local can keep more")));
        }
        let has_recipe = spec.plan.work.recipe().is_some();
        if has_recipe && (self.no_logs || self.tail_bytes.is_some() && !is_local) {
            return Err(cannot(
                "the recipe says how much of each log is kept; only --local with --tail-bytes keeps more",
            ));
        }
        let (earlier, tail_bytes) = (&spec.options, self.tail_bytes.filter(|_| !has_recipe));
        let capture_logs = tail_bytes.map(|bytes| LogCapture { tail_bytes: Some(bytes.min(MOST_TAIL_BYTES)) });
        spec.options = JobOptions {
            // Without it, the same job could not run twice in one pod.
            unique_names: Some(true),
            paused: self.paused.then_some(true).or(earlier.paused),
            start_timeout_seconds: self.start_timeout.map(|it| Seconds(it.into())).or(earlier.start_timeout_seconds),
            stop_policy: self.stop_policy.or(earlier.stop_policy),
            capture_logs: capture_logs.or(earlier.capture_logs).filter(|_| !self.no_logs),
            ttl_seconds_after_finished: self.ttl.map(Count).or(earlier.ttl_seconds_after_finished),
            ttl_seconds_after_failed: self.ttl_after_failed.map(Count).or(earlier.ttl_seconds_after_failed),
            keep: self.keep.then_some(true).or(earlier.keep),
        };
        Ok(())
    }

    pub fn local_tail_bytes(&self, options: &JobOptions) -> usize {
        self.tail_bytes.or(options.capture_logs.and_then(|it| it.tail_bytes)).unwrap_or(LOCAL_TAIL_BYTES) as usize
    }
}

/// A name may also be given as `kubectl get -o name` prints it. A cluster job's keeps a prefix.
pub fn job_name(text: &str) -> std::result::Result<String, &'static str> {
    let is_cluster_job = |kind: &str| kind.starts_with("cejob") || kind.starts_with("clusterephemeraljob");
    if let Some((_, name)) = text.split_once('/').filter(|(kind, _)| is_cluster_job(kind)) {
        return Ok(format!("{CLUSTER_JOB_PREFIX}{}", names::subdomain(name)?));
    }
    let is_job = |kind: &str| kind.starts_with("ejob") || kind.starts_with("ephemeraljob");
    names::subdomain(text.split_once('/').filter(|(kind, _)| is_job(kind)).map_or(text, |(_, name)| name))
}
