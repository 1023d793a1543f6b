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
        end::{self, AllRequired, Counts},
        job_state::Abort,
        overview::Overview,
        results::{decision::CANCELLED, tally::STATUS_MESSAGE_LIMIT},
    },
    text,
    time::stored,
};

/// The server's own words follow this in a message.
pub const NOT_STORED_BECAUSE: &str = "; results could not be stored: ";

pub fn status(all: Overview, over: bool, now: Timestamp) -> Status {
    let old = all.old_status();
    let mut status = match old.observed_generation {
        _ if all.is_informed() || all.fleet.is_closed() => counts(all),
        Some(_) => old.clone(),
        // These counts are OpenKruise's. If they were kept under our `observedGeneration`, they would look like the
        // counts of pages that have been deleted.
        None => Status::default(),
    };
    if over {
        (status.waiting, status.running, status.skipped) = (0, 0, all.store.tally().skipped);
    }
    status.start_time = Some(stored(all.job.started));
    status.recipe = all.job.progress.recipe.clone().or_else(|| old.recipe.clone());
    let service = all.job.settings.files.as_ref().and_then(|it| it.service.clone());
    status.files_service = service.filter(|_| all.job.spec.files.is_some()).or_else(|| old.files_service.clone());
    status.observed_generation = Some(all.writer.job.generation);
    status.completion_time = over.then(|| stored(now.max(all.job.started)));

    let end =
        all.job.progress.verdict.as_ref().filter(|_| over).map(|verdict| reason_and_message(all, verdict, &status));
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
    let awaiting_ready = claims(&|claim| claim.state().awaits_ready());
    let claimed = claims(&|claim| claim.counts_as_matched(&all.job.spec));
    let taken = all.fleet.entered() + claimed;
    let to_come =
        if all.fleet.is_closed() { all.job.progress.unreached as usize } else { all.fleet.to_come(all.job, taken) };
    let mut status = Status {
        matched: count(taken + to_come),
        waiting: count(injected - running),
        running: count(running + awaiting_ready),
        succeeded: all.store.tally().succeeded + all.store.lost().succeeded,
        failed: all.store.tally().failed + all.store.lost().failed,
        skipped: count(all.fleet.skipped()),
        failures: all.store.tally().failures(),
        ..Status::default()
    };
    // Results whose pages have been deleted still count. A status without `observedGeneration` is OpenKruise's, and its
    // pods are counted anew.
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

fn reason_and_message(all: Overview, verdict: &Verdict, status: &Status) -> (EndReason, String) {
    let not_stored = all.store.fault().map(|fault| format!("{NOT_STORED_BECAUSE}{}", fault.message()));
    if [EndReason::InvalidSpec, EndReason::NoTargets].contains(&verdict.reason) {
        return (verdict.reason, verdict.message.clone() + &not_stored.unwrap_or_default());
    }
    let counts = Counts {
        succeeded: status.succeeded,
        failed: status.failed,
        skipped: status.skipped,
        skipped_live: all.store.tally().skipped_live,
        skipped_containers: all.store.tally().skipped_containers,
        // A pod whose result was not stored may have been reached.
        not_reached: if not_stored.is_some() { 0 } else { status.unanswered() },
        not_stopped: all.store.tally().not_stopped,
    };
    let selector = all.job.recipe.as_ref().map(|it| &it.selector).filter(|it| !it.is_empty());
    // A pod may break after its wait.
    let down = all.availability.who_is_down().filter(|_| all.job.limits().max_unavailable.is_set());
    let remarks = [
        selector.map(|it| format!("; the recipe enters only pods with {it}")),
        down.map(|names| format!("; not Ready at the end: {names}")),
        not_stored,
    ];
    let mut verdict = verdict.clone();
    // The results that were not stored may be failures, so it is the deadline or the cancel that ends the job.
    if verdict.reason == EndReason::Completed && !all.store.pages().is_sealed() {
        let (reason, message) = match all.job.abort {
            Some(Abort { reason: CANCELLED, .. }) => (EndReason::Cancelled, "the job was cancelled"),
            Some(_) | None => (EndReason::DeadlineExceeded, "the deadline passed"),
        };
        verdict = Verdict { reason, message: message.into() };
    }
    let required = all.job.spec.requires_all().then_some(AllRequired::ByTheSpec);
    end::of(&verdict, counts, required, &String::from_iter(remarks.into_iter().flatten()))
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
    // kstatus reads `Reconciling` as in progress, `Stalled` as failed, and the absence of both as done. If a job has
    // both, kstatus takes the first in the list.
    if !over {
        add("Reconciling", true, cause);
        if let Some(stall) = stall(all, now) {
            add(STALLED, true, &stall);
        }
    } else if status.phase == Phase::Failed {
        add(STALLED, true, cause);
    }
    add(FINISHED, over, cause);
    conditions
}
