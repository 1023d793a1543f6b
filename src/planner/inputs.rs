//! Takes in changes to the job and its pods, and the answers to requests.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::{
    Answer, History, Listing, Planner, Runner, Ticket,
    claim::Claim,
    eligibility::Obstacle,
    history::Lost,
    log::{Entry, Resolution},
    notices,
    stall::Fault,
    timing::{MANDATE, PATCH_LIFETIME},
};
use crate::{
    api::{
        error::ApiError,
        job::Job,
        page::{ClaimRecord, EndReason, Verdict},
        pod::Pod,
        spec::Spec,
    },
    backoff::retry_after,
    time::{REQUEST_TIMEOUT, after, stored},
};

impl Planner {
    pub fn job_changed(&mut self, job: Job) {
        if let Some(job) = self.publisher.watched(job) {
            self.adopt(job);
        }
    }

    /// Whether it was of any concern to this job, here and in the next two.
    pub fn pod_changed(&mut self, pod: &Arc<Pod>, now: Timestamp) -> bool {
        if self.listing == Listing::Complete && self.watch_fault.take().is_some() {
            self.pacing.status_is_current = false;
        }
        let is_ours = pod.is_injected_by(&self.publisher.job.id.uid);
        if let Some(loading) = &mut self.loading {
            if is_ours || loading.pods.contains_key(&pod.uid) || self.spec.selects(pod) {
                loading.pods.insert(pod.uid.clone(), (pod.clone(), false));
            }
            return false;
        }
        let ticket = self.claims.ticket(&pod.uid);
        if self.closed || ticket.is_none() && self.decided.contains(&pod.uid) {
            return false;
        }
        // Without a claim, it was OpenKruise that injected the pod.
        let ticket = ticket.or_else(|| is_ours.then(|| self.claim(pod.clone())));
        let Some(claim) = ticket.and_then(|ticket| self.claims.change(ticket)) else {
            let was_reporting = self.candidates.get(&pod.uid).is_some_and(|old| !old.node_is_silent);
            self.saw_node_go_silent |= pod.node_is_silent && was_reporting;
            return self.consider(pod);
        };
        self.saw_node_go_silent |= pod.node_is_silent;
        claim.watched(pod, &self.publisher.job.id.uid, &self.spec, now);
        true
    }

    /// `pod` is its last state.
    pub fn pod_deleted(&mut self, pod: &Arc<Pod>, now: Timestamp) -> bool {
        let changed = self.pod_changed(pod, now);
        if let Some((_, deleted)) = self.loading.as_mut().and_then(|loading| loading.pods.get_mut(&pod.uid)) {
            *deleted = true;
        }
        self.forget(&pod.uid, Claim::deleted) || changed
    }

    /// The pod is gone, and its last state was not seen.
    pub fn pod_vanished(&mut self, uid: &str, now: Timestamp) -> bool {
        if let Some(loading) = &mut self.loading {
            loading.pods.remove(uid);
        }
        self.forget(uid, |claim| claim.vanished(now))
    }

    pub fn pods_listed(&mut self) {
        self.listing = Listing::Complete;
        self.watch_fault = None;
        self.decided.reserve(self.to_come(self.entered()));
        self.review_all();
        self.pacing.status_is_current = false;
    }

    pub fn pods_unavailable(&mut self, error: &ApiError, now: Timestamp) {
        if self.listing != Listing::Complete {
            self.listing = Listing::Failing;
        }
        self.watch_fault = Some(Fault::add(self.watch_fault.take(), error.clone(), now));
        self.pacing.status_is_current = false;
    }

    /// From here on the planner starts nothing, stores what it knows, and is then done.
    pub fn shut_down(&mut self) {
        self.shutting_down = true;
        self.review_all();
    }

    pub fn answered(&mut self, answer: Answer, now: Timestamp) {
        self.pacing.status_is_current = false;
        match answer {
            Answer::Pages(Ok(history)) => self.load(*history, now),
            Answer::Pages(Err(error)) => {
                if let Some(loading) = &mut self.loading {
                    loading.sent = false;
                    loading.backoff.fail(&error, now);
                }
                self.resolve(Resolution::Failed(error), now);
            }
            Answer::PageWritten(answer) => {
                let resolution = self.log.written(answer, now);
                self.resolve(resolution, now);
            }
            Answer::PageRead(answer) => {
                let resolution = self.log.checked(answer, now);
                self.resolve(resolution, now);
            }
            Answer::Patched(ticket, answer) => {
                self.pacing.patches -= 1;
                if self.pod_answered(ticket, answer.as_ref().err(), now)
                    && let Some(claim) = self.claims.change(ticket)
                {
                    claim.patch_answered(answer, now);
                }
            }
            Answer::Log(ticket, answer) => {
                self.pacing.logs -= 1;
                if self.pod_answered(ticket, answer.as_ref().err(), now) {
                    self.claims.change(ticket).into_iter().for_each(|claim| claim.log_answered(now));
                    self.keep_log(ticket, answer);
                }
            }
            Answer::FirstLine(ticket, answer) => {
                self.pacing.logs -= 1;
                self.rest_if_asked(answer.as_ref().err(), now);
                if let Some(claim) = self.claims.change(ticket) {
                    claim.first_line_answered(answer, now);
                }
            }
            Answer::PodRead(ticket, answer) => {
                self.pacing.reads -= 1;
                if self.pod_answered(ticket, answer.as_ref().err(), now)
                    && let Some(claim) = self.claims.change(ticket)
                {
                    claim.read_answered(answer, &self.publisher.job.id.uid, &self.spec, now);
                }
            }
            Answer::Job(answer) => {
                let was_failing = self.publisher.status_keeps_failing();
                if let Some(job) = self.publisher.answered(answer, now) {
                    self.adopt(job);
                }
                if !was_failing && self.publisher.status_keeps_failing() {
                    self.notices.push(notices::status_not_written());
                }
            }
        }
    }

    /// Whether the answer says anything about the pod. One that is about our own login or rights does not, and the
    /// request is sent again for as long as the job waits for its pods.
    fn pod_answered(&mut self, ticket: Ticket, error: Option<&ApiError>, now: Timestamp) -> bool {
        self.rest_if_asked(error, now);
        let is_about_us = |error: &&ApiError| {
            error.code == Some(401) || error.is_from_rbac() && self.settings.runner == Runner::Operator
        };
        let Some(denial) = error.filter(is_about_us).filter(|_| self.cut.is_none()) else { return true };
        self.claims.change(ticket).into_iter().for_each(|claim| claim.denied(denial, now));
        false
    }

    fn rest_if_asked(&mut self, error: Option<&ApiError>, now: Timestamp) {
        if let Some(error) = error {
            self.pacing.rest_until = self.pacing.rest_until.max(after(now, retry_after(error)));
        }
    }

    fn adopt(&mut self, job: Job) {
        let old = std::mem::replace(&mut self.publisher.job, job);
        let job = &self.publisher.job;
        self.pacing.status_is_current = false;
        self.notices.extend(notices::between(&old.status, &job.status));
        // Results are stored before they are counted, so higher counts mean pages that we have not read.
        self.superseded |= job.status.succeeded > self.tally.succeeded.max(old.status.succeeded)
            || job.status.failed > self.tally.failed.max(old.status.failed);
        if let Some(start) = job.status.start_time.as_ref().filter(|start| **start != stored(self.started)) {
            self.started = start.0;
        }
        if job.generation != old.generation {
            match &job.spec {
                Ok(spec) if spec.has_same_work(&self.spec) => self.edit(spec.clone()),
                // Only a part of one of the two could be read.
                Ok(spec) if spec.unknown.is_some() || self.spec.unknown.is_some() => self.superseded = true,
                Ok(_) => self.spec_error = Some("spec: a field that cannot be changed was changed".into()),
                Err(error) => self.spec_error = Some(error.clone()),
            }
            self.review_all();
        }
    }

    fn edit(&mut self, spec: Arc<Spec>) {
        let old = std::mem::replace(&mut self.spec, spec);
        if (old.order, old.max_per_node) != (self.spec.order, self.spec.max_per_node) {
            self.candidates.reorder(self.spec.order);
        }
        if old.order != self.spec.order {
            for ticket in self.claims.line().collect::<Vec<_>>() {
                self.claims.change(ticket).into_iter().for_each(|claim| claim.out_of_order = true);
            }
        }
    }

    fn load(&mut self, history: History, now: Timestamp) {
        let Some(loading) = self.loading.take() else { return };
        self.trouble = None;
        self.cut = None;
        let has_holes = history.has_holes(loading.pages, &loading.status);
        if has_holes {
            self.lost = Lost {
                succeeded: loading.status.succeeded.saturating_sub(history.tally.succeeded),
                failed: loading.status.failed.saturating_sub(history.tally.failed),
            };
        }
        self.skipped = history.tally.skipped as usize;
        self.successes = history.tally.succeeded as usize;
        self.failures = (history.tally.failed - history.tally.excused) as usize;
        self.log_bytes = history.tally.log_bytes;
        self.tally = history.tally;
        self.decided = history.decided;
        self.log.resume(history.tail);
        self.closed = self.log.is_sealed();
        let journal = self.log.stored().cloned().unwrap_or_default();
        self.progress = journal.progress;
        // The status lags by a second, so it cannot stand in for the pages in keeping a limit.
        if has_holes && (self.progress.verdict.is_none() || self.verdict_is(EndReason::Completed)) {
            let message = "some of the job's results were deleted, so it could not have kept its limits".into();
            self.progress.verdict = Some(Verdict { reason: EndReason::ResultsLost, message });
        }
        // The failures that we inherit come before every ticket of ours.
        self.failed_starts = (1..=Ticket::from(self.progress.failed_starts.min(Planner::FAILED_STARTS))).collect();
        self.claims.skip_tickets(Planner::FAILED_STARTS.into());
        // Whoever made these claims may be patching them still, until its mandate runs out. A slow write is dated ahead.
        let written = journal.written_at.map_or(now, |time| time.0.min(after(now, REQUEST_TIMEOUT)));
        let doubt = after(written, MANDATE + PATCH_LIFETIME);
        for record in history.claims.into_values() {
            self.stored_ticket = self.claims.add(Claim::new(record, None, Some(doubt)));
        }
        for (pod, deleted) in loading.pods.values() {
            self.pod_changed(pod, now);
            if *deleted {
                self.forget(&pod.uid, Claim::deleted);
            }
        }
        self.review_all();
    }

    fn resolve(&mut self, resolution: Resolution, now: Timestamp) {
        match resolution {
            Resolution::Stored(entries) => {
                self.trouble = None;
                self.pacing.page_since_status = true;
                self.pacing.pods_turn = true;
                for entry in entries {
                    match entry {
                        Entry::Claim(ticket, _) => self.stored_ticket = self.stored_ticket.max(ticket),
                        Entry::Result(record) => {
                            self.tally.add(&record);
                            self.outcomes.push((record.outcome, record.reason));
                        }
                        Entry::Release(_) => {}
                    }
                }
            }
            Resolution::Failed(error) => self.trouble = Some(Fault::add(self.trouble.take(), error, now)),
            Resolution::Superseded => self.superseded = true,
            Resolution::Retry => {}
        }
    }

    pub(super) fn claim(&mut self, pod: Arc<Pod>) -> Ticket {
        self.candidates.remove(&pod.uid);
        let record =
            ClaimRecord { pod: pod.name.to_string(), uid: pod.uid.clone(), node: pod.node.to_string(), sent_at: None };
        let ticket = self.claims.add(Claim::new(record.clone(), Some(pod), None));
        self.log.append(Entry::Claim(ticket, record), false);
        ticket
    }

    /// For a pod that has neither a claim nor a result. Whether it is or was a candidate.
    pub(super) fn consider(&mut self, pod: &Arc<Pod>) -> bool {
        if self.spec_error.is_none() && self.spec.selects(pod) {
            self.candidates.insert(pod.clone(), Obstacle::of(pod, &self.spec));
        } else if !self.candidates.remove(&pod.uid) {
            return false;
        }
        self.pacing.status_is_current = false;
        true
    }

    fn forget(&mut self, uid: &str, mark: impl FnOnce(&mut Claim)) -> bool {
        if let Some(claim) = self.claims.ticket(uid).and_then(|ticket| self.claims.change(ticket)) {
            mark(claim);
        } else if self.closed || !self.candidates.remove(uid) {
            return false;
        }
        self.pacing.status_is_current = false;
        true
    }
}
