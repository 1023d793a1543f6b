//! A pure state machine for one job. The planner is given changes and the time, and returns the requests to send and
//! when to wake it.
//!
//! The planner has no client, clock or async code, and its work grows with what has changed, not with the number of
//! pods. This file only connects the parts. `docs/architecture.md` says what each part is for, and why their rules keep
//! the guarantees.

mod approval;
mod claim;
mod containers;
mod dispatcher;
pub mod end;
mod fault;
mod file_gate;
mod files;
mod fleet;
mod job_state;
mod overview;
mod pace;
mod pod_watch;
mod preview;
mod protocol;
mod readiness;
mod results;
mod scheduling;
mod settings;
mod skip_reason;
mod status;
mod status_writer;
mod store;
#[cfg(test)]
mod tests;
mod timing;
pub mod trigger;
mod verdict;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use self::{
    claim::pod_view::Gone,
    dispatcher::{Contested, Dispatcher, Pick},
    fleet::Fleet,
    job_state::JobState,
    overview::Overview,
    pace::StatusPace,
    status::{
        finalizers::{self},
        notices::{self},
        report::{self},
    },
    status_writer::StatusWriter,
    store::{ResultStore, Written},
};
pub use self::{
    containers::{
        app_ends::{AppEnds, Evidence, WHILE_IT_RAN},
        inherit, keep_files,
        reach::{self, Reach},
        runtime_errors,
        states::{began, may_be_with_the_app, why_wait_no_longer},
        target, volumes,
        waiting::advice,
    },
    files::{
        choice::{FileRoom, choose},
        protocol::{Choice, Chosen, FileAnswer, FileRequest, Listing, Manifest, problem},
    },
    pod_watch::PodWatch,
    preview::Preview,
    protocol::{Action, Answer, LogTail, Past, PodRef, Policy, RecipeAndPolicy, Step},
    readiness::{
        availability::{Availability, MaxUnavailable},
        wait::{ReadyLimits, ReadyWait, WaitEnd, WaitStep},
    },
    results::history::History,
    scheduling::{
        limits::Limits,
        scheduler::{Ending, Scheduler},
        slots::Ticket,
    },
    settings::{FileSettings, Runner, Settings},
    skip_reason::{READ_ITS_VOLUMES, SkipReason},
    timing::Alarm,
    verdict::beyond_recipe,
};
use crate::{
    api::{
        KRUISE_FINALIZER, STOP_FINALIZER,
        error::ApiError,
        event::Notice,
        job::Job,
        page::{EndReason, Outcome},
        pod::Pod,
        spec::Spec,
    },
    time::stored,
};

pub struct Planner {
    job: JobState,
    watch: PodWatch,
    fleet: Fleet,
    /// Empty unless the job may have `maxUnavailable`.
    availability: Availability,
    store: ResultStore,
    writer: StatusWriter,
    status_pace: StatusPace,
    dispatcher: Dispatcher,
    /// Requests about pods take turns with writes, so that neither starves under a rate limit.
    is_pods_turn: bool,
    /// Somebody else has written the job's pages or status, so what this planner knows is out of date.
    is_superseded: bool,
    notices: Vec<Notice>,
}

/// Borrows only the parts that an [`Overview`] has, so that the others can be changed meanwhile.
macro_rules! overview {
    ($planner:expr) => {
        Overview {
            job: &$planner.job,
            watch: &$planner.watch,
            fleet: &$planner.fleet,
            availability: &$planner.availability,
            store: &$planner.store,
            writer: &$planner.writer,
        }
    };
}

impl Planner {
    /// Plans for a job that was just created, and so has no pages to read. If the job has pages after all, the first
    /// page write meets a conflict.
    pub fn start(job: Job, settings: Settings, now: Timestamp) -> Planner {
        Planner::new(job, settings, now, None)
    }

    /// Plans for a job that may have had a planner before.
    pub fn resume(job: Job, settings: Settings, past: Past) -> Planner {
        Planner::new(job, settings, past.started, Some(past.pages))
    }

    fn new(object: Job, settings: Settings, started: Timestamp, pages: Option<u32>) -> Planner {
        // A recipe is put into the spec when the pages are read, and no pod is looked at before that.
        let pages = pages.or(object.spec.as_ref().is_ok_and(|spec| spec.recipe.is_some()).then_some(0));
        let store = ResultStore::new(settings.writer.clone(), pages);
        let job = JobState::new(&object, settings, started);
        Planner {
            fleet: Fleet::new(&job, &store),
            availability: Availability::default(),
            job,
            watch: PodWatch::default(),
            store,
            writer: StatusWriter::new(object),
            status_pace: StatusPace::default(),
            dispatcher: Dispatcher::default(),
            is_pods_turn: false,
            is_superseded: false,
            notices: Vec::new(),
        }
    }

    /// Whether a planner would have anything to do.
    pub fn is_needed(job: &Job) -> bool {
        job.is_live() || job.has_finalizer(KRUISE_FINALIZER) || job.has_finalizer(STOP_FINALIZER)
    }

    pub fn job(&self) -> &Job {
        &self.writer.job
    }

    pub fn needs_pods(&self) -> bool {
        self.writer.needs_pods()
    }

    /// Whether this job is about to put a container into the pod, under a name that `rival` wants too.
    pub fn contests(&self, rival: &Spec, uid: &str) -> bool {
        dispatcher::contests(overview!(self), rival, uid)
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    /// The outcome and reason of each result that was stored since the last call.
    pub fn take_outcomes(&mut self) -> Vec<(Outcome, String)> {
        self.store.take_outcomes()
    }

    pub fn job_changed(&mut self, job: Job) {
        if let Some(job) = self.writer.watched(job) {
            self.adopt(job);
        }
    }

    /// Returns whether the pod is of any concern to this job.
    pub fn pod_changed(&mut self, pod: &Arc<Pod>, now: Timestamp) -> bool {
        if self.watch.delivered() {
            self.status_pace.changed();
        }
        let is_news = match &self.job.asked {
            asked if !asked.may_count_unavailable() => false,
            asked if asked.selects_whatever_its_name(pod) => self.availability.watched(pod, now),
            _ => self.availability.gone(&pod.uid, now),
        };
        self.availability_changed(is_news) | self.fleet.pod_changed(pod, &self.job, &mut self.store, now)
    }

    /// Returns whether the news is of any concern to this job.
    fn availability_changed(&mut self, is_news: bool) -> bool {
        let matters = is_news && self.job.limits().max_unavailable.is_set();
        if matters {
            self.status_pace.changed();
        }
        matters
    }

    fn member_gone(&mut self, uid: &str, now: Timestamp) -> bool {
        let is_news = self.availability.gone(uid, now);
        self.availability_changed(is_news)
    }

    /// `pod` is the deleted pod's last state. Returns whether the pod was of any concern to this job.
    pub fn pod_deleted(&mut self, pod: &Arc<Pod>, now: Timestamp) -> bool {
        self.pod_changed(pod, now) | self.member_gone(&pod.uid, now) | self.fleet.pod_gone(&pod.uid, Gone::Observed)
    }

    /// A new list has come without the pod, so its last state will never be seen.
    pub fn pod_vanished(&mut self, uid: &str, now: Timestamp) {
        self.member_gone(uid, now);
        self.fleet.pod_gone(uid, Gone::Unobserved(now));
    }

    /// The watch no longer selects the pod, which may or may not exist. Returns whether it was of any concern to this job.
    pub fn pod_left(&mut self, uid: &str, now: Timestamp) -> bool {
        self.member_gone(uid, now) | self.fleet.pod_left(uid)
    }

    pub fn pods_listed(&mut self) {
        self.watch.listed();
        self.availability.listed();
        self.fleet.pods_listed(&self.job, &self.store);
        self.status_pace.changed();
    }

    pub fn pods_unavailable(&mut self, error: &ApiError, now: Timestamp) {
        self.watch.failed(error, now);
        self.fleet.watch_failed(error, &self.job, now);
        self.status_pace.changed();
    }

    /// From here on the planner starts nothing, stores what it knows, and is then done.
    pub fn shut_down(&mut self) {
        self.job.is_shutting_down = true;
        self.fleet.review_all(&self.job, &self.store);
    }

    pub fn answered(&mut self, answer: Answer, now: Timestamp) {
        self.status_pace.changed();
        self.dispatcher.answered(&answer, now);
        let Planner { job, fleet, availability, store, .. } = self;
        match answer {
            Answer::Patched(ticket, Err(error))
            | Answer::PodRead(ticket, Err(error))
            | Answer::Log(ticket, Err(error))
                if job.waits_out(&error) =>
            {
                if let Some(claim) = fleet.claim_mut(ticket) {
                    claim.access_denied(&error, now);
                }
            }
            Answer::Patched(ticket, answer) => {
                if let Some(claim) = fleet.claim_mut(ticket) {
                    claim.patch_answered(answer, now);
                }
            }
            Answer::PodRead(ticket, answer) => {
                if let Some(claim) = fleet.claim_mut(ticket) {
                    let uid = &claim.record().uid;
                    match &answer {
                        Ok((pod, _)) => availability.read(uid, Some(&**pod).filter(|pod| pod.uid == *uid)),
                        Err(error) if error.is_not_found() => availability.read(uid, None),
                        Err(_) => {}
                    }
                    claim.read_answered(answer, job, now);
                }
            }
            Answer::FirstLine(ticket, answer) => {
                if let Some(claim) = fleet.claim_mut(ticket) {
                    claim.first_line_answered(answer, now);
                }
            }
            Answer::Log(ticket, answer) => {
                if let Some(claim) = fleet.claim_mut(ticket) {
                    claim.log_answered(now);
                }
                fleet.keep_log(ticket, answer, job, store);
            }
            Answer::Files(ticket, answer) => {
                if matches!(answer, FileAnswer::Collected(Err(_)) | FileAnswer::Recalled(Err(_))) {
                    job.file_gate.close();
                }
                fleet.files_answered(ticket, answer, job, now);
            }
            Answer::FilesChecked(answer) => job.file_gate.answered(answer, now),
            Answer::RecipeAndPolicy(answer) => job.approval.answered(answer, &job.id, now),
            Answer::Pages(answer) => {
                if let Some(inheritance) = store.read(answer, now) {
                    job.resume(inheritance.progress.clone(), self.writer.job.status.recipe.clone());
                    fleet.resume(inheritance, job, store, now);
                }
            }
            Answer::PageWritten(answer) => {
                let written = store.written(answer, now);
                self.page_written(written);
            }
            Answer::PageRead(answer) => {
                let written = store.checked(answer.map(|page| *page), now);
                self.page_written(written);
            }
            Answer::Job(answer) => {
                let was_failing = self.writer.status_keeps_failing();
                if let Some(job) = self.writer.answered(answer, now) {
                    self.adopt(job);
                }
                if !was_failing && self.writer.status_keeps_failing() {
                    self.notices.push(notices::status_not_written());
                }
            }
        }
    }

    fn page_written(&mut self, written: Written) {
        match written {
            Written::Stored => {
                self.status_pace.page_stored();
                self.is_pods_turn = true;
            }
            Written::Superseded => self.is_superseded = true,
            Written::NotYet => {}
        }
    }

    /// Takes in a view of the job object that is newer than the last.
    fn adopt(&mut self, new: Job) {
        let old = std::mem::replace(&mut self.writer.job, new);
        let (new, job, tally) = (&self.writer.job, &mut self.job, self.store.tally());
        self.status_pace.changed();
        self.notices.extend(notices::between(&old.status, new));
        // Results are stored before they are counted, so higher counts mean pages that we have not read.
        self.is_superseded |= new.status.succeeded > tally.succeeded.max(old.status.succeeded)
            || new.status.failed > tally.failed.max(old.status.failed);
        if let Some(start) = new.status.start_time.as_ref().filter(|start| **start != stored(job.started)) {
            job.started = start.0;
        }
        if new.generation == old.generation {
            return;
        }
        match &new.spec {
            Ok(spec) if spec.has_same_work(&job.asked) => {
                // `maxUnavailable` needs a watch of more pods than the job enters, so a new planner starts over.
                self.is_superseded |= spec.may_count_unavailable() != job.asked.may_count_unavailable();
                let old_limits = job.limits();
                job.edit(spec.clone());
                self.fleet.limits_edited(old_limits, job.limits());
            }
            // The old or the new spec has a field that this operator does not know, so the two cannot be compared. A
            // new planner starts over.
            Ok(spec) if spec.unknown.is_some() || job.spec.unknown.is_some() => self.is_superseded = true,
            Ok(_) => job.spec_error = Some("spec: a field that cannot be changed was changed".into()),
            Err(error) => job.spec_error = Some(error.clone()),
        }
        self.fleet.review_all(job, &self.store);
    }

    /// Returns the planner's next step. Call this after every input, and again for as long as it returns a request.
    pub fn next(&mut self, now: Timestamp, contested: Contested) -> Step {
        if self.writer.replaced {
            return Step::Done;
        }
        let alarm = &mut Alarm::new(now);
        if !self.needs_pods() {
            return match self.job_request(alarm) {
                Some(action) => Step::Act(action),
                None if Planner::is_needed(self.job()) => Step::Wait(alarm.next),
                None => Step::Done,
            };
        }
        if self.is_superseded {
            let past = Past { started: self.job.started, pages: self.store.known_pages() };
            return if self.job.is_shutting_down {
                Step::Done
            } else {
                Step::Superseded(self.job().clone().into(), past)
            };
        }
        self.conclude(alarm);
        if !self.job.is_shutting_down
            && let Some(action) =
                self.job.approval.request(self.job.asked.recipe.as_ref(), self.job.settings.requires_policy, alarm)
        {
            return Step::Act(action);
        }
        let needs_the_store = self.job.awaits_file_gate() && self.job.may_inject() && self.job.settings.files.is_some();
        if needs_the_store && let Some(action) = self.job.file_gate.request(alarm) {
            return Step::Act(action);
        }
        let action = self.is_pods_turn.then(|| self.pod_request(contested, alarm)).flatten();
        let action = action.or_else(|| self.write(alarm)).or_else(|| self.pod_request(contested, alarm));
        match action {
            Some(action) => Step::Act(action),
            None if self.job.is_shutting_down && self.has_stored_all() => Step::Done,
            None => {
                self.fleet.claims().set_alarm(alarm);
                Step::Wait(alarm.next)
            }
        }
    }

    /// Draws every conclusion that needs no request.
    fn conclude(&mut self, alarm: &mut Alarm) {
        let (now, interruption) = (alarm.now, self.job.interruption(alarm));
        if self.watch.forget_past_fault(alarm) {
            self.status_pace.changed();
        }
        let has_forgotten = self.availability.forget_departed(alarm);
        self.availability_changed(has_forgotten);
        if self.job().deleted.is_some() {
            self.job.deletion_seen.get_or_insert(now);
            self.abort(EndReason::Cancelled, now);
        }
        if !overview!(self).is_informed() {
            if let Some(verdict) = interruption.filter(|_| self.store.fault().is_some() && self.job.abort.is_none()) {
                self.abort(verdict.reason, now);
                self.job.progress.verdict = Some(verdict);
            }
            return;
        }
        self.fleet.review_due(&self.job, &mut self.store, now);
        self.job.progress.failed_starts = self.fleet.budget().failed_starts();
        if self.job.progress.verdict.is_none()
            && let Some(verdict) = verdict::find(&mut self.job, &self.fleet, self.watch.is_listed(), alarm)
        {
            self.job.progress.verdict = Some(verdict);
            self.review_all();
        }
        // An interruption that has become the verdict stands, even if the deadline has been moved since.
        let standing =
            [EndReason::DeadlineExceeded, EndReason::Cancelled].into_iter().find(|it| self.job.verdict_is(*it));
        if let Some(reason) = standing.or(interruption.map(|verdict| verdict.reason)) {
            self.abort(reason, now);
        }
        let Planner { job, fleet, store, .. } = self;
        fleet.review_due(job, store, now);
        if job.progress.verdict.is_some() && fleet.claims().is_empty() && !fleet.is_closed() {
            if !job.verdict_is(EndReason::Completed) && !job.verdict_is(EndReason::NoTargets) {
                job.progress.unreached = u32::try_from(fleet.to_come(job, fleet.entered())).unwrap_or(u32::MAX);
            }
            fleet.close(job, store);
        }
    }

    fn abort(&mut self, why: EndReason, now: Timestamp) {
        if self.job.abort(why, now) {
            self.review_all();
        }
    }

    fn review_all(&mut self) {
        self.status_pace.changed();
        self.fleet.review_all(&self.job, &self.store);
    }

    fn pod_request(&mut self, contested: Contested, alarm: &mut Alarm) -> Option<Action> {
        loop {
            let (ticket, request) = match self.dispatcher.pick(overview!(self), contested, alarm)? {
                Pick::Send(ticket, request) => (ticket, request),
                Pick::Admit(ticket, request) => {
                    self.fleet.give_slot(ticket);
                    let Some(request) = request else { continue };
                    (ticket, request)
                }
            };
            let action = self.dispatcher.send(ticket, request, &mut self.fleet, &self.job, alarm.now);
            return action.inspect(|_| self.is_pods_turn = false);
        }
    }

    fn write(&mut self, alarm: &mut Alarm) -> Option<Action> {
        self.page_request(alarm).or_else(|| self.job_request(alarm)).inspect(|_| self.is_pods_turn = true)
    }

    fn page_request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        if !self.store.is_read() {
            return if self.job.is_shutting_down || self.job.awaits_recipe(alarm) {
                None
            } else {
                self.store.read_request(&self.writer.job.status, alarm)
            };
        }
        if self.job().deleted.is_some() {
            return None;
        }
        if pace::page_is_due(overview!(self), alarm) {
            let pace = self.dispatcher.take_patches_since_page();
            if self.watch.is_listed() {
                self.fleet.claim_ahead(pace, &self.job, &mut self.store);
            }
            // The new claims are reviewed at once, before anything else looks at them.
            self.fleet.review_due(&self.job, &mut self.store, alarm.now);
            self.store.begin_write(&self.job.progress, self.fleet.is_closed(), alarm.now);
        }
        self.store.write_request(alarm)
    }

    fn job_request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        if self.fleet.take_changed() {
            self.status_pace.changed();
        }
        if !self.writer.can_write(alarm) {
            return self.writer.refresh(alarm);
        }
        // A finalizer write that keeps failing must leave room for the status that says so.
        let status = if self.writer.finalizers_keep_failing() { self.status_request(alarm) } else { None };
        status
            .or_else(|| finalizers::wanted(overview!(self), alarm).map(|it| self.writer.write_finalizers(it)))
            .or_else(|| self.status_request(alarm))
    }

    fn status_request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        let all = Some(overview!(self)).filter(|all| all.writer.job.is_live())?;
        let is_over = all.is_over(alarm);
        if !is_over && !self.status_pace.is_due(all, alarm) {
            return None;
        }
        let status = report::status(all, is_over, alarm.now);
        let differs = status != *all.old_status();
        self.status_pace.worked_out(differs, alarm.now);
        differs.then(|| self.writer.write_status(status))
    }

    fn has_stored_all(&self) -> bool {
        if !overview!(self).is_informed() {
            return true;
        }
        let pages_are_current = !self.dispatcher.is_patching() && !self.store.is_behind(&self.job.progress);
        let status_is_current = self.writer.is_idle() && self.status_pace.is_current();
        self.job().is_live() && pages_are_current && status_is_current
    }
}
