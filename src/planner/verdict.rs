//! Decides that the job ends, and why.

use std::time::Duration;

use super::{
    fleet::Fleet,
    job_state::JobState,
    scheduling::{
        candidates::Candidates,
        failure_budget::{MOST_FAILED_STARTS, Spent},
    },
    skip_reason::{SkipKind, SkipReason},
    timing::Alarm,
};
use crate::{
    api::{
        limits::Count,
        page::{EndReason, Verdict},
    },
    text::{self},
    time::{after, stored},
};

/// How long pods that may soon be targets are waited for, once nothing else is left.
const AWAIT: Duration = Duration::from_secs(30);
/// Pods whose node went silent during the job get this much more. After an outage of the API server a kubelet may need a
/// minute to reconnect, and only then marks its pods as ready again.
const NODE_COMES_BACK: Duration = Duration::from_secs(90);

const NO_STORE: &str = "spec.files: the operator has no store for files. The chart's files.enabled gives it one. With rights \
    of your own, run --local and exec take --output-dir";

/// The verdict for a job that has none yet, if it is to end. `is_listed` says whether all pods are known.
pub fn find(job: &mut JobState, fleet: &Fleet, is_listed: bool, alarm: &mut Alarm) -> Option<Verdict> {
    if let Some(error) = &job.spec_error {
        return Some(Verdict { reason: EndReason::InvalidSpec, message: error.clone() });
    }
    // An unknown field in the spec could change any other verdict, so only a cancel or the deadline ends such a job.
    if job.spec.cancel || job.spec.unknown.is_some() {
        return job.interruption(alarm);
    }
    if let Some(refusal) = job.approval.refusal() {
        return job.interruption(alarm).or_else(|| Some(refusal.clone()));
    }
    if job.spec.files.is_some() && job.settings.files.is_none() {
        return Some(Verdict { reason: EndReason::InvalidSpec, message: NO_STORE.into() });
    }
    spent_budget(job, fleet, is_listed)
        .or_else(|| out_of_work(job, fleet, is_listed, alarm))
        .or_else(|| job.interruption(alarm))
}

fn spent_budget(job: &JobState, fleet: &Fleet, is_listed: bool) -> Option<Verdict> {
    let taken = fleet.entered() + fleet.claims().len();
    fleet.budget().spent(&job.limits(), is_listed.then(|| taken + fleet.to_come(job, taken))).map(Verdict::from)
}

impl From<Spent> for Verdict {
    fn from(spent: Spent) -> Verdict {
        match spent {
            // The CRDs of earlier releases would refuse a new reason, so this shares `TooManyFailures`.
            Spent::AppKilled => Verdict {
                reason: EndReason::TooManyFailures,
                message: "an app was killed for memory, and only maxFailures (--max-failures) goes on after that"
                    .into(),
            },
            Spent::CannotStart => Verdict {
                reason: EndReason::CannotStart,
                message: format!("{} in a row could not start the container", text::pods(MOST_FAILED_STARTS)),
            },
            Spent::TooManyFailures { allowed } => Verdict {
                reason: EndReason::TooManyFailures,
                message: format!("more pods failed than the {allowed} that maxFailures allows"),
            },
        }
    }
}

fn out_of_work(job: &mut JobState, fleet: &Fleet, is_listed: bool, alarm: &mut Alarm) -> Option<Verdict> {
    let completed = Verdict { reason: EndReason::Completed, message: String::new() };
    if !fleet.claims().is_empty() {
        return None;
    }
    if fleet.room(job) == 0 && job.spec.has_recipes_replicas {
        let message = beyond_recipe(job.spec.replicas, fleet.candidates().targets()).unwrap_or_default();
        return is_listed.then_some(Verdict { message, ..completed });
    }
    if fleet.room(job) == 0 {
        return Some(completed);
    }
    if !is_listed || fleet.candidates().targets() > 0 {
        return None;
    }
    if fleet.entered() == 0 {
        return no_targets(fleet.candidates()).or_else(|| pinned_pods_are_out_of_reach(job, alarm));
    }
    if fleet.awaited() == 0 {
        return Some(completed);
    }
    // The time is rounded up to a whole second, as it is stored.
    let until = job.progress.await_until.get_or_insert(stored(after(alarm.now, AWAIT + Duration::from_secs(1))));
    let longer = if fleet.awaited_on_silent_nodes() > 0 { NODE_COMES_BACK } else { Duration::ZERO };
    alarm.reached(after(until.0, longer)).then_some(completed)
}

/// The message that a recipe's ceiling has left `targets` pods out, or None if it has left none out.
pub fn beyond_recipe(ceiling: Option<Count>, targets: usize) -> Option<String> {
    let most = ceiling.filter(|_| targets > 0)?;
    Some(format!("the recipe allows {}, so {targets} more could not be asked", text::pods(most.0)))
}

/// No pod can take the place of those in `podUids`, so they are not waited for without end.
fn pinned_pods_are_out_of_reach(job: &JobState, alarm: &mut Alarm) -> Option<Verdict> {
    let message = format!("for {}s, the pods in podUids were gone or could not be entered", AWAIT.as_secs());
    (job.spec.pod_uids.is_some() && alarm.reached(after(job.started, AWAIT)))
        .then_some(Verdict { reason: EndReason::NoTargets, message })
}

/// A job that has entered no pod waits for one. It ends only if some matching pod can never be entered, and no matching
/// pod may yet become a target.
fn no_targets(candidates: &Candidates<SkipReason>) -> Option<Verdict> {
    let with = |kind| candidates.reasons().rev().filter(move |reason| reason.kind() == kind);
    let causes: Vec<_> = with(SkipKind::Permanent).map(|it| format!("{}: {}", it.name(), it.message())).collect();
    let message = format!("no matching pod can be entered ({})", causes.join("; "));
    (with(SkipKind::Temporary).count() == 0 && !causes.is_empty())
        .then_some(Verdict { reason: EndReason::NoTargets, message })
}
