//! The limits that hold for any way of running a command in many pods. Each flag sets a field of a job's spec.
//!
//! They are three sets, so that a command can list flags of its own between them in its help.

use std::sync::Arc;

use clap::{Args, value_parser};
use serde_json::{Value, json};

use crate::api::{
    duration::{self, BadDuration},
    limits::{Budget, Order, Percent},
    pod::Pod,
};

#[derive(Args)]
pub struct Pace {
    /// Most pods at once [default: 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(0..))]
    parallelism: Option<i32>,
    /// Most pods in all, such as 5 or 10%
    #[arg(long, value_name = "N", value_parser = budget)]
    replicas: Option<Budget>,
    /// Most pods at once on one node
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(1..))]
    max_per_node: Option<i32>,
    /// Start with one pod, and allow one more at once for each success
    #[arg(long)]
    slow_start: bool,
    /// How many pods may fail before no more are entered, such as 0 or 10%
    #[arg(long, value_name = "N", value_parser = budget)]
    max_failures: Option<Budget>,
}

impl Pace {
    pub fn apply(&self, spec: &mut Value) {
        let fields = [
            ("parallelism", json!(self.parallelism)),
            ("replicas", json!(self.replicas.filter(|it| matches!(it, Budget::Pods(_))))),
            ("maxPerNode", json!(self.max_per_node)),
            ("slowStart", json!(self.slow_start.then_some(true))),
            ("maxFailures", json!(self.max_failures)),
        ];
        set_given(spec, fields);
    }

    pub fn has_share(&self) -> bool {
        matches!(self.replicas, Some(Budget::Share(_)))
    }

    /// A percentage is of the live pods that match now, rounded up.
    pub fn apply_share(&self, spec: &mut Value, pods: &[Arc<Pod>]) {
        if let Some(Budget::Share(Percent(percent))) = self.replicas {
            let live = pods.iter().filter(|pod| !pod.is_leaving()).count();
            spec["replicas"] = (live * usize::from(percent)).div_ceil(100).into();
        }
    }
}

#[derive(Args)]
pub struct Sequence {
    /// Which pods go first [default: Oldest]
    #[arg(long, ignore_case = true)]
    order: Option<Order>,
}

impl Sequence {
    pub fn apply(&self, spec: &mut Value) {
        set_given(spec, [("order", json!(self.order))]);
    }
}

#[derive(Args)]
pub struct Timeouts {
    /// Longest time for the whole job, such as 90s or 5m
    #[arg(long, alias = "active-deadline-seconds", value_name = "DURATION", value_parser = seconds::<1>)]
    deadline: Option<i32>,
    /// Longest run in one pod
    #[arg(long, alias = "pod-timeout-seconds", value_name = "DURATION", value_parser = seconds::<1>)]
    pod_timeout: Option<i32>,
}

impl Timeouts {
    pub fn apply(&self, spec: &mut Value) {
        set_given(
            spec,
            [("activeDeadlineSeconds", json!(self.deadline)), ("podTimeoutSeconds", json!(self.pod_timeout))],
        );
    }
}

/// A flag that was not given is null here, and leaves its field as a manifest has set it.
pub fn set_given<const N: usize>(spec: &mut Value, fields: [(&str, Value); N]) {
    fields.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(field, value)| spec[field] = value);
}

pub fn seconds<const LEAST: i32>(text: &str) -> Result<i32, String> {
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
