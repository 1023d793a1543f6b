//! The flags for the limits that hold for any way of running a command in many pods.

use std::sync::Arc;

use clap::{Args, value_parser};

use crate::{
    api::{
        duration::{self, BadDuration},
        limits::{Budget, Count, Order, Percent, Seconds},
        pod::Pod,
    },
    plugin::plan::limits::GivenLimits,
};

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct LimitFlags {
    /// Most pods at once [default: 10; for shell all; for rerun the job's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(0..=i64::from(i32::MAX)))]
    parallelism: Option<u32>,
    /// Most pods in all, such as 5 or 10%
    #[arg(long, value_name = "N", value_parser = budget)]
    replicas: Option<Budget>,
    /// Most pods at once on one node
    #[arg(long, hide_short_help = true, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(i32::MAX)))]
    max_per_node: Option<u32>,
    /// Start with one pod, and allow one more for each success
    #[arg(long)]
    slow_start: bool,
    /// Enter no more pods once over N have failed, such as 0 or 10%
    #[arg(long, value_name = "N", value_parser = budget)]
    max_failures: Option<Budget>,
    /// Wait up to this long for each pod to stay Ready afterwards
    #[arg(long, alias = "ready-timeout-seconds", value_name = "DURATION", value_parser = seconds::<1>)]
    wait_ready: Option<u32>,
    /// How long it must stay Ready [default: until its probes would have noticed a fault]
    #[arg(long, hide_short_help = true, alias = "min-ready-seconds", value_name = "DURATION", value_parser = seconds::<0>)]
    min_ready: Option<u32>,
    /// Most pods in flight or not Ready, such as 1 or 25%
    #[arg(long, value_name = "N", value_parser = budget_from_one)]
    max_unavailable: Option<Budget>,
    /// Which pods go first [default: Oldest]
    #[arg(long, hide_short_help = true, ignore_case = true)]
    order: Option<Order>,
    /// Longest time for all pods together, such as 90s or 5m
    #[arg(long, alias = "active-deadline-seconds", value_name = "DURATION", value_parser = seconds::<1>)]
    deadline: Option<u32>,
    /// Longest run in one pod
    #[arg(long, alias = "pod-timeout-seconds", value_name = "DURATION", value_parser = seconds::<1>)]
    pod_timeout: Option<u32>,
    /// Fail if a live pod was skipped, or if any output was cut or could not be fetched
    #[arg(long, hide_short_help = true)]
    require_all: bool,
    /// Do not fail if a live pod was skipped. A job does so by default
    #[arg(long, hide_short_help = true, conflicts_with = "require_all")]
    allow_skipped: bool,
}

impl LimitFlags {
    /// A flag that was not given leaves its limit as a manifest has set it.
    pub fn over(&self, earlier: GivenLimits) -> GivenLimits {
        let seconds = |given: Option<u32>| given.map(|it| Seconds(it.into()));
        let replicas = match self.replicas {
            Some(Budget::Pods(count)) => Some(Count(count)),
            Some(Budget::Share(_)) | None => None,
        };
        GivenLimits {
            order: self.order.or(earlier.order),
            replicas: replicas.or(earlier.replicas),
            parallelism: self.parallelism.map(Count).or(earlier.parallelism),
            max_per_node: self.max_per_node.map(Count).or(earlier.max_per_node),
            slow_start: self.slow_start.then_some(true).or(earlier.slow_start),
            max_failures: self.max_failures.or(earlier.max_failures),
            max_unavailable: self.max_unavailable.or(earlier.max_unavailable),
            ready_timeout_seconds: seconds(self.wait_ready).or(earlier.ready_timeout_seconds),
            min_ready_seconds: self.min_ready.map(Count).or(earlier.min_ready_seconds),
            ceilings: earlier.ceilings,
            active_deadline_seconds: seconds(self.deadline).or(earlier.active_deadline_seconds),
            pod_timeout_seconds: seconds(self.pod_timeout).or(earlier.pod_timeout_seconds),
            require_all: (self.require_all || self.allow_skipped).then_some(self.require_all).or(earlier.require_all),
        }
    }

    /// The number that `--replicas` means, if it is a percentage. That is of the live pods that match now, rounded up.
    pub fn share_of(&self, pods: &[Arc<Pod>]) -> Option<Count> {
        let Some(Budget::Share(Percent(percent))) = self.replicas else { return None };
        let live = pods.iter().filter(|pod| !pod.is_leaving()).count();
        Some(Count((live * usize::from(percent)).div_ceil(100) as u32))
    }
}

#[derive(Args)]
pub struct DryRunFlag {
    /// Run nothing: list the pods, and check that each could be entered
    #[arg(
        long,
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "server",
        value_name = "server",
        value_parser = ["server"],
        hide_possible_values = true,
        help_heading = "Limits"
    )]
    dry_run: Option<String>,
}

impl DryRunFlag {
    pub fn is_given(&self) -> bool {
        self.dry_run.is_some()
    }
}

/// The most is that of a Go `int32`.
pub fn seconds<const LEAST: u32>(text: &str) -> Result<u32, String> {
    let whole = match duration::parse(text) {
        Err(error @ BadDuration::Ambiguous) => return Err(error.to_string()),
        other => other.ok().filter(|duration| duration.subsec_nanos() == 0),
    };
    let seconds = whole.and_then(|duration| duration.as_secs().try_into().ok());
    seconds
        .filter(|seconds| (LEAST..=i32::MAX.unsigned_abs()).contains(seconds))
        .ok_or(format!("expected a duration in whole seconds from {LEAST}s, such as 90s, 5m or 1h30m"))
}

fn budget_from_one(text: &str) -> Result<Budget, &'static str> {
    budget(text)
        .and_then(|it| if it.of(100) == 0 { Err("that would never let a Ready pod be entered") } else { Ok(it) })
}

fn budget(text: &str) -> Result<Budget, &'static str> {
    let pods = text.parse::<i32>().ok().and_then(|number| number.try_into().ok()).map(Budget::Pods);
    let share = || Percent::try_from(text.to_owned()).ok().map(Budget::Share);
    pods.or_else(share).ok_or("expected a number, or a percentage up to 100%")
}
