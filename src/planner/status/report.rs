//! Works out the job's status.

use k8s_openapi::jiff::Timestamp;

use super::activity::{Cause, activity, stall, why_no_target};
use crate::{
    api::{
        page::{EndReason, Verdict},
        status::{Condition, FINISHED, MATCHED_EMPTY, Phase, STALLED, Status},
    },
    planner::{
        claim::Claim,
        job_state::Abort,
        overview::Overview,
        results::{decision::CANCELLED, tally::STATUS_MESSAGE_LIMIT},
    },
    text::{
        pods, {self},
    },
    time::stored,
};

/// The server's own words follow this in a message.
pub const NOT_STORED_BECAUSE: &str = "; results could not be stored: ";

pub fn status(all: Overview, over: bool, now: Timestamp) -> Status {
    let old = all.old_status();
    let mut status = match old.observed_generation {
        _ if all.is_informed() || all.fleet.is_closed() => counts(all),
        Some(_) => old.clone(),
        // With our generation on them, OpenKruise's counts would pass for those of pages that have been deleted.
        None => Status::default(),
    };
    if over {
        (status.waiting, status.running, status.skipped) = (0, 0, all.store.tally().skipped);
    }
    status.start_time = Some(stored(all.job.started));
    status.recipe = all.job.progress.recipe.clone().or_else(|| old.recipe.clone());
    status.observed_generation = Some(all.writer.job.generation);
    status.completion_time = over.then(|| stored(now.max(all.job.started)));

    let end = all.job.progress.verdict.as_ref().filter(|_| over).map(|verdict| end(all, verdict, &status));
    let started = all.store.tally().any_started
        || all.fleet.budget().any_started()
        || status.running + status.succeeded > 0
        || old.phase == Phase::Running;
    status.phase = match &end {
        Some((EndReason::Completed, _)) => Phase::Succeeded,
        Some(_) => Phase::Failed,
        None if all.shows_failed() => Phase::Failed,
        None if all.job.spec.is_held() => Phase::Paused,
        None if started => Phase::Running,
        None => Phase::Waiting,
    };
    let cause = end.map_or_else(|| activity(all, &status, now), |(reason, message)| (reason.name().into(), message));
    status.conditions = conditions(all, &status, &cause, now);
    status
}

fn counts(all: Overview) -> Status {
    let count = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
    let claims = |test: &dyn Fn(&Claim) -> bool| all.fleet.claims().iter().filter(|claim| test(claim)).count();
    let injected = claims(&|claim| claim.state().is_active());
    let running = claims(&|claim| claim.state().is_active() && claim.pod().containers.any_started());
    let claimed = claims(&|claim| claim.counts_as_matched(&all.job.spec));
    let taken = all.fleet.entered() + claimed;
    let to_come =
        if all.fleet.is_closed() { all.job.progress.unreached as usize } else { all.fleet.to_come(all.job, taken) };
    let mut status = Status {
        matched: count(taken + to_come),
        waiting: count(injected - running),
        running: count(running),
        succeeded: all.store.tally().succeeded + all.store.lost().succeeded,
        failed: all.store.tally().failed + all.store.lost().failed,
        skipped: count(all.fleet.skipped()),
        failures: all.store.tally().failures(),
        ..Status::default()
    };
    // Results whose pages have been deleted still count. OpenKruise's, which have no generation, are counted anew.
    let old = all.old_status();
    if old.observed_generation.is_some() {
        if old.failed > status.failed || all.store.lost().failed > 0 {
            (status.failed, status.failures) = (status.failed.max(old.failed), old.failures.clone());
        }
        status.succeeded = status.succeeded.max(old.succeeded);
        let counted = [status.succeeded, status.failed, status.running, status.waiting];
        status.matched = status.matched.max(counted.into_iter().fold(0, u32::saturating_add));
    }
    status
}

fn end(all: Overview, verdict: &Verdict, status: &Status) -> (EndReason, String) {
    let mut message =
        format!("{} succeeded, {} failed, {} skipped", pods(status.succeeded), status.failed, status.skipped);
    let unreached = status.unanswered();
    let not_stored = all.store.fault().map(|fault| format!("{NOT_STORED_BECAUSE}{}", fault.message()));
    match &not_stored {
        Some(not_stored) => message += not_stored,
        None if unreached > 0 => message += &format!(", {unreached} not reached"),
        None => {}
    }
    if all.store.tally().not_stopped > 0 {
        message += &format!("; the command was not stopped in {}", pods(all.store.tally().not_stopped));
    }
    if let Some(selector) = all.job.recipe.as_ref().map(|it| &it.selector).filter(|it| !it.is_empty()) {
        message += &format!("; the recipe enters only pods with {selector}");
    }
    // Only a recipe's ceiling gives a job that has completed something to say.
    let is_capped = verdict.reason == EndReason::Completed && !verdict.message.is_empty();
    if is_capped {
        message = format!("{}; {message}", verdict.message);
    }
    match verdict.reason {
        // The results that were not stored may be failures, so it is the deadline or the cancel that ends the job.
        EndReason::Completed if !all.store.pages().is_sealed() => match all.job.abort {
            Some(Abort { reason: CANCELLED, .. }) => {
                (EndReason::Cancelled, format!("the job was cancelled; {message}"))
            }
            Some(_) | None => (EndReason::DeadlineExceeded, format!("the deadline passed; {message}")),
        },
        EndReason::Completed if status.failed > 0 => (EndReason::PodsFailed, message),
        EndReason::Completed if all.job.spec.requires_all() && all.store.tally().skipped_live > 0 => (
            EndReason::PodsSkipped,
            format!("requireAll is set, and {} could not be asked; {message}", pods(all.store.tally().skipped_live)),
        ),
        EndReason::Completed if all.job.spec.requires_all() && is_capped => (EndReason::PodsSkipped, message),
        EndReason::Completed => (EndReason::Completed, message),
        EndReason::InvalidSpec | EndReason::NoTargets => {
            (verdict.reason, verdict.message.clone() + &not_stored.unwrap_or_default())
        }
        reason => (reason, format!("{}; {message}", verdict.message)),
    }
}

fn conditions(all: Overview, status: &Status, cause: &Cause, now: Timestamp) -> Vec<Condition> {
    let old = all.old_status();
    let over = status.is_finished();
    let mut conditions = Vec::new();
    let mut add = |kind: &str, holds: bool, (reason, message): &Cause| {
        let state = if holds { "True" } else { "False" };
        let unchanged = old.condition(kind).filter(|it| it.status == state);
        conditions.push(Condition {
            kind: kind.into(),
            status: state.into(),
            reason: text::line(reason, 64),
            message: text::line(message, STATUS_MESSAGE_LIMIT),
            last_transition_time: unchanged.and_then(|it| it.last_transition_time.clone()).or(Some(stored(now))),
            last_probe_time: None,
        });
    };
    add("Initialized", true, &("Initialized".into(), String::new()));
    let looked = all.watch.is_listed() && all.is_informed() && all.job.spec_error.is_none();
    if looked && status.matched == 0 && all.fleet.room(all.job) > 0 {
        add(MATCHED_EMPTY, true, &why_no_target(all));
    }
    match status.phase {
        Phase::Succeeded => add("JobSucceeded", true, cause),
        Phase::Failed => add("JobFailed", true, cause),
        Phase::Waiting | Phase::Running | Phase::Paused | Phase::Unknown => {}
    }
    // kstatus reads Reconciling as in progress, Stalled as failed, and neither as done. Of both it takes the first.
    if !over {
        add("Reconciling", true, cause);
        stall(all, now).iter().for_each(|stall| add(STALLED, true, stall));
    } else if status.phase == Phase::Failed {
        add(STALLED, true, cause);
    }
    add(FINISHED, over, cause);
    conditions
}
