//! How a sweep has ended.

use super::{execution::Execution, outcome::FORBIDDEN};
use crate::{
    api::{
        page::{EndReason, Outcome, Record, Verdict},
        status::Phase,
    },
    planner::{Preview, beyond_recipe, end},
    plugin::{
        display::report::{Origin, Report, Summary},
        failure::{Result, cannot},
    },
};

/// Only `exec` has this reason, so no job's page can hold it.
const CLUSTER_UNREACHABLE: &str = "ClusterUnreachable";

/// Without a verdict, the sweep has come to its last pod. With `is_whole`, it was over all the execution's pods.
pub fn report(
    execution: &Execution,
    results: Vec<Record>,
    not_reached: usize,
    verdict: Option<Verdict>,
    is_whole: bool,
) -> Result<Report> {
    let mut entered = results.iter().filter(|record| record.outcome != Outcome::Skipped);
    if let Some(first) = entered.clone().next().filter(|_| entered.all(|record| record.reason == FORBIDDEN)) {
        return Err(cannot(&first.message));
    }
    let counts = end::Counts { not_reached: not_reached as u32, ..end::Counts::of(&results) };
    let Preview { targets, beyond_replicas, skipped } = &execution.preview;
    let left_out = (targets.len() + beyond_replicas.len() + skipped.len()).saturating_sub(results.len() + not_reached);
    let verdict = match verdict {
        Some(Verdict { reason: EndReason::CannotStart, .. }) if not_reached > 0 => Verdict {
            reason: EndReason::CannotStart,
            message: "3 pods in a row could not start it, and only --max-failures goes on after that".into(),
        },
        Some(Verdict { reason: EndReason::CannotStart, .. }) | None => {
            let capped = beyond_recipe(execution.recipes_replicas, left_out).filter(|_| is_whole);
            Verdict { reason: EndReason::Completed, message: capped.unwrap_or_default() }
        }
        Some(verdict) => verdict,
    };
    let required = execution.requires_all_pods().then_some(end::AllRequired::ByDefault);
    let (mut reason, mut message) = end::of(&verdict, counts, required, "");
    if reason == EndReason::Completed && counts.succeeded == 0 && counts.skipped > 0 {
        reason = EndReason::NoTargets;
    }
    let (mut reason, mut has_succeeded) = (reason.name(), reason == EndReason::Completed);
    if let Some(why) = execution.why_unreachable().filter(|_| is_whole) {
        reason = if has_succeeded { CLUSTER_UNREACHABLE } else { reason };
        (message, has_succeeded) = (format!("{why}; {message}"), false);
    }
    let answered = counts.succeeded + counts.failed;
    let summary = Summary {
        phase: if has_succeeded { Phase::Succeeded } else { Phase::Failed },
        is_finished: true,
        reason: reason.into(),
        message,
        answered,
        matched: answered + counts.not_reached,
        stall: None,
    };
    Ok(Report {
        requires_all: execution.limits.require_all == Some(true),
        allows_skipped: !execution.requires_all_pods(),
        injected: execution.injected.take().len() as u32,
        has_picked_target: execution.has_picked_target,
        traits: execution.traits.clone(),
        unreachable: execution.unreachable.clone(),
        ..Report::new(Origin::Exec, execution.name, &execution.namespace, summary, results)
    })
}
