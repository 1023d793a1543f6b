//! Decides that the job ends, and why.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    Listing, Planner,
    eligibility::Obstacle,
    log::Entry,
    outcome::{Basis, Decision},
    text,
    timing::{Alarm, after, stored},
};
use crate::api::page::{EndReason, Outcome, Record, Verdict};

/// How long pods that have a node but are not running are waited for, once nothing else is left.
const AWAIT: Duration = Duration::from_secs(30);
/// Past its deadline, a job ends without its pages once they have been refused for this long.
const REFUSED_PAGES: Duration = Duration::from_secs(30);
/// A pod with one of these can never become a target.
const PERMANENT: [Obstacle; 3] = [Obstacle::NameTaken, Obstacle::NoSuchContainer, Obstacle::Static];

impl Planner {
    /// This many pods in a row that fail to start end the job.
    pub(super) const FAILED_STARTS: u32 = 3;

    /// Draws every conclusion that needs no request.
    pub(super) fn advance(&mut self, alarm: &mut Alarm) {
        let overdue = self.deadline().is_some_and(|deadline| alarm.reached(deadline));
        if !self.is_informed() {
            if overdue && self.trouble.is_some() && self.cut.is_none() {
                self.progress.verdict = Some(self.deadline_verdict());
                self.cut_short(alarm.now);
            }
            return;
        }
        self.review_due(alarm.now);
        self.progress.failed_starts = u32::try_from(self.failed_starts.len()).unwrap_or(u32::MAX);
        if self.progress.verdict.is_none() {
            self.progress.verdict = self.verdict(overdue, alarm);
            if self.progress.verdict.is_some() {
                self.pacing.status_is_current = false;
                self.review_all();
            }
        }
        if self.cut.is_none() && (overdue || self.verdict_is(EndReason::DeadlineExceeded)) {
            self.cut_short(alarm.now);
        }
        self.review_due(alarm.now);
        if self.progress.verdict.is_some() && self.claims.is_empty() && !self.closed {
            self.close();
        }
    }

    pub(super) fn verdict_is(&self, reason: EndReason) -> bool {
        self.progress.verdict.as_ref().is_some_and(|verdict| verdict.reason == reason)
    }

    fn deadline(&self) -> Option<Timestamp> {
        self.spec.active_deadline_seconds.map(|seconds| after(self.started, seconds.get()))
    }

    fn verdict(&mut self, overdue: bool, alarm: &mut Alarm) -> Option<Verdict> {
        if let Some(error) = &self.spec_error {
            Some(Verdict { reason: EndReason::InvalidSpec, message: error.clone() })
        } else if self.progress.failed_starts >= Planner::FAILED_STARTS {
            let message = format!("{} in a row could not start the container", text::pods(Planner::FAILED_STARTS));
            Some(Verdict { reason: EndReason::CannotStart, message })
        } else {
            self.out_of_work(alarm).or_else(|| overdue.then(|| self.deadline_verdict()))
        }
    }

    fn deadline_verdict(&self) -> Verdict {
        let seconds = self.spec.active_deadline_seconds.map_or(0, |seconds| seconds.0);
        Verdict { reason: EndReason::DeadlineExceeded, message: format!("the deadline of {seconds}s passed") }
    }

    fn out_of_work(&mut self, alarm: &mut Alarm) -> Option<Verdict> {
        let completed = Verdict { reason: EndReason::Completed, message: String::new() };
        if !self.claims.is_empty() {
            return None;
        }
        if self.room() == 0 {
            return Some(completed);
        }
        if self.listing != Listing::Complete || self.candidates.targets().len() > 0 {
            return None;
        }
        let awaited = self.candidates.blocked_by(Obstacle::NotRunning);
        if self.entered() == 0 {
            let hopeful = awaited + self.candidates.blocked_by(Obstacle::NoNode);
            let found = PERMANENT.iter().filter(|obstacle| self.candidates.blocked_by(**obstacle) > 0);
            let causes: Vec<_> = found.map(|obstacle| format!("{obstacle:?}: {}", obstacle.message())).collect();
            let message = format!("no matching pod can be entered ({})", causes.join("; "));
            return (hopeful == 0 && !causes.is_empty()).then_some(Verdict { reason: EndReason::NoTargets, message });
        }
        if awaited == 0 {
            return Some(completed);
        }
        // Rounded up to a stored second.
        let until = self.progress.await_until.get_or_insert(stored(after(alarm.now, AWAIT + Duration::from_secs(1))));
        alarm.reached(until.0).then_some(completed)
    }

    fn cut_short(&mut self, now: Timestamp) {
        let message = "the job's deadline passed before the command had ended";
        self.cut = Some((now, Decision::failed("DeadlineExceeded", message, Basis::Judgement)));
        self.pacing.status_is_current = false;
        self.review_all();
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
                message: obstacle.message().into(),
                containers: Vec::new(),
            };
            self.log.append(Entry::Result(record), false);
        }
    }

    /// Whether the status may say that the job has finished.
    pub(super) fn is_over(&self, alarm: &mut Alarm) -> bool {
        let refused = self.trouble.as_ref().filter(|(error, _)| error.is_refusal());
        self.log.is_sealed()
            || self.cut.is_some()
                && self.claims.is_empty()
                && refused.is_some_and(|(_, since)| alarm.reached(after(*since, REFUSED_PAGES)))
    }
}
