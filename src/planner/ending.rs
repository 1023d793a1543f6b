//! Decides that the job ends, and why.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    Listing, Planner,
    eligibility::Obstacle,
    log::Entry,
    outcome::{CANCELLED, DEADLINE_EXCEEDED},
    timing::Alarm,
};
use crate::{
    api::page::{EndReason, Outcome, Record, Verdict},
    text,
    time::{after, stored},
};

/// How long pods that may soon be targets are waited for, once nothing else is left.
const AWAIT: Duration = Duration::from_secs(30);
/// Cancelled or past its deadline, a job ends without its pages once they have been refused for this long.
const REFUSED_PAGES: Duration = Duration::from_secs(30);
/// A pod with one of these can never become a target.
const PERMANENT: [Obstacle; 3] = [Obstacle::NameTaken, Obstacle::NoSuchContainer, Obstacle::Static];

impl Planner {
    /// This many pods in a row that fail to start end the job.
    pub(super) const FAILED_STARTS: u32 = 3;

    /// Draws every conclusion that needs no request.
    pub(super) fn advance(&mut self, alarm: &mut Alarm) {
        let now = alarm.now;
        self.forget_past_watch_fault(alarm);
        let interruption = self.interruption(alarm);
        if self.job().deleted.is_some() {
            self.deletion_seen.get_or_insert(now);
            self.cut_short(CANCELLED, now);
        }
        if !self.is_informed() {
            if let Some(verdict) = interruption.filter(|_| self.trouble.is_some() && self.cut.is_none()) {
                self.cut_short(pods_reason(&verdict), now);
                self.progress.verdict = Some(verdict);
            }
            return;
        }
        self.review_due(now);
        self.progress.failed_starts = u32::try_from(self.failed_starts.len()).unwrap_or(u32::MAX);
        if self.progress.verdict.is_none() {
            self.progress.verdict = self.verdict(interruption.clone(), alarm);
            if self.progress.verdict.is_some() {
                self.pacing.status_is_current = false;
                self.review_all();
            }
        }
        // A stored interruption stands, even if the deadline has been moved since.
        let stored = [EndReason::DeadlineExceeded, EndReason::Cancelled].into_iter().any(|it| self.verdict_is(it));
        if let Some(verdict) = self.progress.verdict.as_ref().filter(|_| stored).or(interruption.as_ref()) {
            self.cut_short(pods_reason(verdict), now);
        }
        self.review_due(now);
        if self.progress.verdict.is_some() && self.claims.is_empty() && !self.closed {
            self.close();
        }
    }

    pub(super) fn verdict_is(&self, reason: EndReason) -> bool {
        self.progress.verdict.as_ref().is_some_and(|verdict| verdict.reason == reason)
    }

    /// An end that does not wait for the pods in flight.
    fn interruption(&self, alarm: &mut Alarm) -> Option<Verdict> {
        if self.spec.cancel {
            return Some(Verdict { reason: EndReason::Cancelled, message: "the job was cancelled".into() });
        }
        let seconds = self.spec.active_deadline_seconds.filter(|it| alarm.reached(after(self.started, it.get())))?;
        Some(Verdict { reason: EndReason::DeadlineExceeded, message: format!("the deadline of {}s passed", seconds.0) })
    }

    fn verdict(&mut self, interruption: Option<Verdict>, alarm: &mut Alarm) -> Option<Verdict> {
        if let Some(error) = &self.spec_error {
            return Some(Verdict { reason: EndReason::InvalidSpec, message: error.clone() });
        }
        // What is unknown in a spec may bear on any other end.
        if self.spec.cancel || self.spec.unknown.is_some() {
            return interruption;
        }
        self.spent_budget().or_else(|| self.out_of_work(alarm)).or(interruption)
    }

    fn spent_budget(&self) -> Option<Verdict> {
        let Some(budget) = self.spec.max_failures else {
            return (self.progress.failed_starts >= Planner::FAILED_STARTS).then(|| Verdict {
                reason: EndReason::CannotStart,
                message: format!("{} in a row could not start the container", text::pods(Planner::FAILED_STARTS)),
            });
        };
        let taken = self.entered() + self.claims.len();
        let allowed = budget.of(taken + self.to_come(taken));
        (self.listing == Listing::Complete && self.failures > allowed).then(|| Verdict {
            reason: EndReason::TooManyFailures,
            message: format!("more pods failed than the {allowed} that maxFailures allows"),
        })
    }

    fn out_of_work(&mut self, alarm: &mut Alarm) -> Option<Verdict> {
        let completed = Verdict { reason: EndReason::Completed, message: String::new() };
        if !self.claims.is_empty() {
            return None;
        }
        if self.room() == 0 {
            return Some(completed);
        }
        if self.listing != Listing::Complete || self.candidates.targets() > 0 {
            return None;
        }
        if self.entered() == 0 {
            let passing = [Obstacle::NotRunning, Obstacle::NoNode, Obstacle::NodeNotReady];
            let hopeful: usize = passing.into_iter().map(|obstacle| self.candidates.blocked_by(obstacle)).sum();
            let found = PERMANENT.iter().filter(|obstacle| self.candidates.blocked_by(**obstacle) > 0);
            let causes: Vec<_> = found.map(|obstacle| format!("{obstacle:?}: {}", obstacle.message())).collect();
            let message = format!("no matching pod can be entered ({})", causes.join("; "));
            return (hopeful == 0 && !causes.is_empty()).then_some(Verdict { reason: EndReason::NoTargets, message });
        }
        if self.awaited() == 0 {
            return Some(completed);
        }
        // Rounded up to a stored second.
        let until = self.progress.await_until.get_or_insert(stored(after(alarm.now, AWAIT + Duration::from_secs(1))));
        alarm.reached(until.0).then_some(completed)
    }

    /// How many pods are not targets, but may soon be.
    pub(super) fn awaited(&self) -> usize {
        let silent = if self.saw_node_go_silent { self.candidates.blocked_by(Obstacle::NodeNotReady) } else { 0 };
        self.candidates.blocked_by(Obstacle::NotRunning) + silent
    }

    fn cut_short(&mut self, reason: &'static str, now: Timestamp) {
        if self.cut.is_none() {
            self.cut = Some((now, reason));
            self.pacing.status_is_current = false;
            self.review_all();
        }
    }

    /// Only now is it final which pods were skipped.
    fn close(&mut self) {
        self.closed = true;
        if !self.verdict_is(EndReason::Completed) && !self.verdict_is(EndReason::NoTargets) {
            self.progress.unreached = u32::try_from(self.to_come(self.entered())).unwrap_or(u32::MAX);
        }
        for (pod, obstacle) in self.candidates.take_blocked() {
            self.decided.insert(pod.uid.clone());
            self.skipped += 1;
            let record = Record {
                pod: pod.name.to_string(),
                uid: pod.uid.clone(),
                node: pod.node.to_string(),
                outcome: Outcome::Skipped,
                reason: format!("{obstacle:?}"),
                message: obstacle.explain(&pod),
                stopped: None,
                containers: Vec::new(),
            };
            self.log.append(Entry::Result(record), false);
        }
    }

    /// Whether the status may say that the job has finished.
    pub(super) fn is_over(&self, alarm: &mut Alarm) -> bool {
        let refused = self.trouble.as_ref().filter(|fault| fault.error.is_refusal());
        self.log.is_sealed()
            || self.cut.is_some()
                && self.claims.is_empty()
                && refused.is_some_and(|fault| alarm.reached(after(fault.since, REFUSED_PAGES)))
    }
}

/// The reason in the results of the pods that an interruption finds in flight.
fn pods_reason(interruption: &Verdict) -> &'static str {
    if interruption.reason == EndReason::Cancelled { CANCELLED } else { DEADLINE_EXCEEDED }
}
