//! Works out the job's status.

use k8s_openapi::jiff::Timestamp;

use super::{
    Listing, Planner,
    claim::{Claim, PATCH_FAILED},
    stall::{FINALIZER_NOT_WRITTEN, NOT_LISTED, NOT_STORED},
    tally::STATUS_MESSAGE_LIMIT,
    waiting::is_starting,
};
use crate::{
    api::{
        page::{EndReason, Verdict},
        status::{Condition, FINISHED, Phase, STALLED, Status},
    },
    text::{self, pods},
    time::stored,
};

const MATCHED_EMPTY: &str = "MatchedEmpty";
/// The server's own words follow.
pub const NOT_STORED_BECAUSE: &str = "; results could not be stored: ";

/// A condition's reason and message.
pub type Cause = (String, String);

pub fn cause(reason: &str, message: &str) -> Cause {
    (reason.into(), message.into())
}

pub fn about(claim: &Claim, reason: &str, message: &str) -> Cause {
    cause(reason, &format!("pod {}: {}", claim.record.pod, if message.is_empty() { reason } else { message }))
}

impl Planner {
    pub(super) fn status(&self, over: bool, now: Timestamp) -> Status {
        let old = &self.job().status;
        let mut status = match old.observed_generation {
            _ if self.is_informed() || self.closed => self.counts(),
            Some(_) => old.clone(),
            // With our generation on them, OpenKruise's counts would pass for those of pages that have been deleted.
            None => Status::default(),
        };
        if over {
            (status.waiting, status.running, status.skipped) = (0, 0, self.tally.skipped);
        }
        status.start_time = Some(stored(self.started));
        status.observed_generation = Some(self.job().generation);
        status.completion_time = over.then(|| stored(now.max(self.started)));

        let end = self.progress.verdict.as_ref().filter(|_| over).map(|verdict| self.end(verdict, &status));
        let started = self.tally.any_started
            || self.last_started > 0
            || status.running + status.succeeded > 0
            || old.phase == Phase::Running;
        status.phase = match &end {
            Some((EndReason::Completed, _)) => Phase::Succeeded,
            Some(_) => Phase::Failed,
            None if self.shows_failed() => Phase::Failed,
            None if self.spec.is_held() => Phase::Paused,
            None if started => Phase::Running,
            None => Phase::Waiting,
        };
        let cause = end.map_or_else(|| self.activity(&status), |(reason, message)| (format!("{reason:?}"), message));
        status.conditions = self.conditions(&status, &cause, now);
        status
    }

    /// At a deadline the phase does not wait for the pods. It waits for the verdict's page, so that a successor cannot
    /// take it back.
    pub(super) fn shows_failed(&self) -> bool {
        let old = &self.job().status;
        // OpenKruise writes no generation, and its Failed is not final.
        old.phase == Phase::Failed && old.observed_generation.is_some()
            || self.cut.is_some() && self.verdict_is_stored() && !self.verdict_is(EndReason::Completed)
    }

    fn counts(&self) -> Status {
        let count = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
        let claims = |test: &dyn Fn(&Claim) -> bool| self.claims.iter().filter(|claim| test(claim)).count();
        let injected = claims(&|claim| claim.injected && claim.decided.is_none());
        let running = claims(&|claim| claim.containers.any_started() && claim.decided.is_none());
        let claimed = claims(&|claim| {
            claim.injected || claim.is_patching() || claim.decided.is_some() || claim.is_target(&self.spec)
        });
        let taken = self.entered() + claimed;
        let to_come = if self.closed { self.progress.unreached as usize } else { self.to_come(taken) };
        let mut status = Status {
            matched: count(taken + to_come),
            waiting: count(injected - running),
            running: count(running),
            succeeded: self.tally.succeeded + self.lost.succeeded,
            failed: self.tally.failed + self.lost.failed,
            skipped: count(self.skipped + self.candidates.blocked() - self.awaited()),
            failures: self.tally.failures(),
            ..Status::default()
        };
        // Results whose pages have been deleted still count. OpenKruise's, which have no generation, are counted anew.
        let old = &self.job().status;
        if old.observed_generation.is_some() {
            if old.failed > status.failed || self.lost.failed > 0 {
                (status.failed, status.failures) = (status.failed.max(old.failed), old.failures.clone());
            }
            status.succeeded = status.succeeded.max(old.succeeded);
            let counted = [status.succeeded, status.failed, status.running, status.waiting];
            status.matched = status.matched.max(counted.into_iter().fold(0, u32::saturating_add));
        }
        status
    }

    /// Targets that are not claimed, as far as `replicas` leaves room beside the pods `taken`.
    pub(super) fn to_come(&self, taken: usize) -> usize {
        self.candidates.targets().min(self.room_beside(taken))
    }

    fn end(&self, verdict: &Verdict, status: &Status) -> (EndReason, String) {
        let mut message =
            format!("{} succeeded, {} failed, {} skipped", pods(status.succeeded), status.failed, status.skipped);
        let unreached = status.unanswered();
        match &self.trouble {
            Some(fault) => message += &format!("{NOT_STORED_BECAUSE}{}", fault.message()),
            None if unreached > 0 => message += &format!(", {unreached} not reached"),
            None => {}
        }
        if self.tally.not_stopped > 0 {
            message += &format!("; the command was not stopped in {}", pods(self.tally.not_stopped));
        }
        match verdict.reason {
            EndReason::Completed if status.failed > 0 => (EndReason::PodsFailed, message),
            EndReason::Completed if self.spec.requires_all() && self.tally.skipped_live > 0 => (
                EndReason::PodsSkipped,
                format!("requireAll is set, and {} could not be asked; {message}", pods(self.tally.skipped_live)),
            ),
            EndReason::Completed => (EndReason::Completed, message),
            EndReason::InvalidSpec | EndReason::NoTargets => (verdict.reason, verdict.message.clone()),
            reason => (reason, format!("{}; {message}", verdict.message)),
        }
    }

    /// What an unfinished job is doing or waiting for, the most alarming first.
    fn activity(&self, status: &Status) -> Cause {
        if let Some(fault) = &self.trouble {
            return cause(NOT_STORED, &fault.message());
        }
        if let Some(verdict) = self.progress.verdict.as_ref().filter(|it| it.reason != EndReason::Completed) {
            return (format!("{:?}", verdict.reason), format!("{}; waiting for the pods in flight", verdict.message));
        }
        if let Some(stall) = self.stall() {
            return stall;
        }
        if let Some(fault) = self.watch_fault.as_ref().filter(|_| self.listing == Listing::Failing) {
            return cause(NOT_LISTED, &fault.message());
        }
        if let Some(error) = self.publisher.finalizer_error.as_ref().filter(|_| self.awaits_finalizer()) {
            return cause(FINALIZER_NOT_WRITTEN, &text::without_echo(error));
        }
        if self.spec.is_held() {
            return cause("Paused", if self.spec.paused { "spec.paused is true" } else { "spec.parallelism is 0" });
        }
        if let Some((claim, error)) = self.claims.iter().find_map(|claim| Some((claim, claim.patch_error.as_ref()?))) {
            return about(claim, PATCH_FAILED, error);
        }
        let waiting = self.claims.iter().filter_map(|claim| Some((claim, claim.containers.waiting()?)));
        match waiting.min_by_key(|(_, (reason, _))| is_starting(reason)) {
            Some((claim, (reason, message))) if !is_starting(reason) || status.phase == Phase::Waiting => {
                about(claim, reason, message)
            }
            _ if status.matched == 0 => cause(MATCHED_EMPTY, &self.why_no_target()),
            _ if self.claims.is_empty() && self.progress.await_until.is_some() => {
                cause("AwaitingPods", "only pods that are not running yet are left")
            }
            _ if status.phase == Phase::Running => cause("Running", ""),
            _ => cause("Starting", "waiting for the first container to start"),
        }
    }

    fn why_no_target(&self) -> String {
        const BLOCKED: &str = "pods match the selector, but none can be entered";
        match self.candidates.most_hopeful() {
            Some((pod, obstacle)) => format!("{BLOCKED}; pod {}: {}", pod.name, obstacle.explain(pod)),
            None if self.skipped > 0 => BLOCKED.into(),
            None => "no pod matches the selector".into(),
        }
    }

    fn conditions(&self, status: &Status, cause: &Cause, now: Timestamp) -> Vec<Condition> {
        let old = &self.job().status;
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
        let looked = self.listing == Listing::Complete && self.is_informed() && self.spec_error.is_none();
        if looked && status.matched == 0 && self.room() > 0 {
            add(MATCHED_EMPTY, true, &(MATCHED_EMPTY.into(), self.why_no_target()));
        }
        match status.phase {
            Phase::Succeeded => add("JobSucceeded", true, cause),
            Phase::Failed => add("JobFailed", true, cause),
            _ => {}
        }
        // kstatus reads Reconciling as in progress, Stalled as failed, and neither as done. Of both it takes the first.
        if !over {
            add("Reconciling", true, cause);
            self.stall().iter().for_each(|stall| add(STALLED, true, stall));
        } else if status.phase == Phase::Failed {
            add(STALLED, true, cause);
        }
        add(FINISHED, over, cause);
        conditions
    }
}
