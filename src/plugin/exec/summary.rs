//! How a sweep has ended, in the form that a job's end has.

use k8s_openapi::jiff::Timestamp;

use super::{outcome::FORBIDDEN, plan::Plan};
use crate::{
    api::{
        job::Job,
        page::{EndReason, Outcome, Record, Verdict},
        status::{Condition, FINISHED, Phase, Status},
    },
    planner::{Preview, beyond_recipe},
    plugin::{
        display::report::{Origin, Report},
        failure::{Result, cannot},
    },
    text::pods,
    time::stored,
};

pub fn report(
    plan: &Plan,
    results: Vec<Record>,
    not_reached: usize,
    verdict: Option<Verdict>,
    is_whole_plan: bool,
) -> Result<Report> {
    let mut entered = results.iter().filter(|record| record.outcome != Outcome::Skipped);
    if let Some(first) = entered.clone().next().filter(|_| entered.all(|record| record.reason == FORBIDDEN)) {
        return Err(cannot(&first.message));
    }
    let count = |test: &dyn Fn(&Record) -> bool| results.iter().filter(|record| test(record)).count() as u32;
    let [succeeded, failed, skipped] =
        [Outcome::Succeeded, Outcome::Failed, Outcome::Skipped].map(|it| count(&|record| record.outcome == it));
    let mut message = format!("{} succeeded, {failed} failed, {skipped} skipped", pods(succeeded));
    if not_reached > 0 {
        message += &format!(", {not_reached} not reached");
    }
    if let running @ 1.. = count(&|record| record.stopped == Some(false)) {
        message += &format!("; the command was not stopped in {}", pods(running));
    }
    let unasked = count(&|record| record.is_of_a_live_pod_that_was_skipped() && !plan.allow_skipped);
    let Preview { targets, beyond_replicas, skipped: blocked } = &plan.preview;
    let left_out = (targets.len() + beyond_replicas.len() + blocked.len()).saturating_sub(results.len() + not_reached);
    let capped = beyond_recipe(&plan.spec, left_out);
    if let Some(why) = &capped {
        message = format!("{why}; {message}");
    }
    let (reason, message) = match verdict {
        Some(Verdict { reason: EndReason::CannotStart, .. }) if not_reached == 0 => (EndReason::PodsFailed, message),
        Some(Verdict { reason: EndReason::CannotStart, .. }) => (
            EndReason::CannotStart,
            format!("3 pods in a row could not start it, and only --max-failures goes on after that; {message}"),
        ),
        Some(verdict) => (verdict.reason, format!("{}; {message}", verdict.message)),
        None if failed > 0 => (EndReason::PodsFailed, message),
        None if unasked > 0 => (
            EndReason::PodsSkipped,
            format!("{} could not be asked, which only --allow-skipped accepts; {message}", pods(unasked)),
        ),
        None if capped.is_some() && !plan.allow_skipped => (EndReason::PodsSkipped, message),
        None if succeeded == 0 && skipped > 0 => (EndReason::NoTargets, message),
        None => (EndReason::Completed, message),
    };
    let (reason, message) = match plan.why_unreachable().filter(|_| is_whole_plan) {
        Some(why) if reason == EndReason::Completed => ("ClusterUnreachable", format!("{why}; {message}")),
        Some(why) => (reason.name(), format!("{why}; {message}")),
        None => (reason.name(), message),
    };
    let status = Status {
        phase: if reason == EndReason::Completed.name() { Phase::Succeeded } else { Phase::Failed },
        matched: succeeded + failed + not_reached as u32,
        succeeded,
        failed,
        skipped,
        completion_time: Some(stored(Timestamp::now())),
        conditions: vec![Condition { kind: FINISHED.into(), reason: reason.into(), message, ..Condition::default() }],
        ..Status::default()
    };
    let mut report = Report::new(&Job { status, ..plan.job.clone() }, results, true);
    (report.origin, report.traits, report.unreachable) = (Origin::Exec, plan.traits.clone(), plan.unreachable.clone());
    (report.allows_skipped, report.injected) = (plan.allow_skipped, plan.injected.take().len() as u32);
    Ok(report)
}
