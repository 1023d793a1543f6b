//! One pod, from before its patch until its result goes into a page.
//!
//! `state` has the state machine, and each state has a file that says what is next in it. This file turns what happens
//! to the pod into that machine's events.

pub mod claimed;
mod decided;
pub mod files;
mod first_lines;
mod injected;
pub mod log_room;
pub mod next;
pub mod pod_view;
mod requests;
mod situation;
pub mod state;
mod stopping;

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use self::{
    claimed::{Claimed, PATCH_FAILED},
    files::{BeforeDecision, PodFiles},
    first_lines::FirstLines,
    log_room::LogRoom,
    next::{Change, Next, Request},
    pod_view::{Gone, PodView},
    requests::Requests,
    situation::Situation,
    state::{Event, State},
};
use super::{
    containers::{app_ends::WHILE_IT_RAN, waiting::advice},
    fault::Fault,
    files::{
        choice::FileRoom,
        protocol::{FileAnswer, FileRequest},
    },
    job_state::JobState,
    protocol::{Action, LogTail, PodRef},
    readiness::wait::{ReadyWait, WaitEnd},
    results::decision::{Decision, DecisionSource},
    scheduling::slots::{SlotState, Ticket},
    timing::Alarm,
};
use crate::{
    api::{
        error::ApiError,
        notes::warning,
        page::{ClaimRecord, Outcome, Record},
        pod::{Detail, Pod},
        spec::Spec,
    },
    time::{after, stored},
};

pub struct Claim {
    record: ClaimRecord,
    state: State,
    pod: PodView,
    requests: Requests,
    first_lines: FirstLines,
    files: PodFiles,
}

impl Claim {
    pub fn new(pod: Arc<Pod>, job: &JobState) -> Claim {
        let (namespace, name, node) = (job.namespace_to_record(&pod), pod.name.to_string(), pod.node.to_string());
        let record = ClaimRecord { namespace, pod: name, uid: pod.uid.clone(), node, sent_at: None };
        let mut claim = Claim::from_record(record, None);
        claim.pod.was_not_ready = !pod.is_available();
        (claim.pod.latest, claim.pod.is_watched) = (Some(pod), true);
        claim
    }

    pub fn from_record(record: ClaimRecord, patch_may_land_until: Option<Timestamp>) -> Claim {
        let since = record.sent_at.as_ref().map(|time| time.0);
        let claimed = Claimed { since, since_is_noted: since.is_some(), patch_may_land_until, ..Claimed::default() };
        let (pod, requests, first_lines) = Default::default();
        let files = if patch_may_land_until.is_some() { PodFiles::inherited() } else { PodFiles::default() };
        Claim { record, state: State::Claimed(claimed), pod, requests, first_lines, files }
    }

    pub fn record(&self) -> &ClaimRecord {
        &self.record
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn pod(&self) -> &PodView {
        &self.pod
    }

    pub fn files(&self) -> &PodFiles {
        &self.files
    }

    /// Whether an earlier planner may have stored files of this pod that the job has yet to count.
    pub fn may_have_uncounted_files(&self) -> bool {
        let is_not_entered = self.state.claimed().is_some() && self.pod.latest.is_some() && self.pod.gone.is_none();
        let is_decided = matches!(self.state, State::Decided(_));
        self.files.may_be_uncounted() && !is_not_entered && !is_decided
    }

    /// Requests that fail and are sent again, with the reason that the status gives for them.
    pub fn fault(&self) -> Option<&(&'static str, Fault)> {
        self.requests.fault()
    }

    pub fn next(&self, job: &JobState, log_room: Option<LogRoom>, alarm: &mut Alarm) -> Next {
        let Claim { pod, requests, first_lines, files, .. } = self;
        let situation = Situation { job, log_room, pod, requests, first_lines, files };
        let next = self.state.next(&situation, alarm);
        match if job.spec.files.is_some() { self.with_files(next, &situation, alarm) } else { next } {
            Next::Wait if self.is_polled() => situation.poll(alarm),
            next => next,
        }
    }

    /// Puts what the pod's files need before the state's own `next` step.
    fn with_files(&self, next: Next, now: &Situation, alarm: &mut Alarm) -> Next {
        let request = match (&self.state, &next) {
            (State::Stopping(_), _) if let Some(release) = self.files.while_stopping(&self.pod) => Some(release),
            (_, Next::Make(Change::Decide(_))) => match self.files.before_decision(now.job, now.pod, alarm) {
                BeforeDecision::Nothing => None,
                BeforeDecision::Wait => return Next::Wait,
                BeforeDecision::Recall => Some(FileRequest::Recall),
            },
            (State::Injected(_), Next::Wait | Next::Send(_)) => self.files.while_injected(now.job, now.pod, alarm),
            (State::Claimed(_) | State::Injected(_) | State::Stopping(_) | State::Decided(_), _) => None,
        };
        request.map_or(next, |request| Next::Send(Request::Files(request)))
    }

    /// Whether the pod has to be polled. A command is followed to its end, even after its pod has left the watch.
    fn is_polled(&self) -> bool {
        !self.pod.is_watched && self.pod.gone.is_none() && (self.state.is_active() || self.state.awaits_ready())
    }

    /// The slot state that the claim should have now. `place` is the one that it has had so far.
    pub fn place(&self, place: SlotState) -> SlotState {
        match &self.state {
            State::Claimed(_) if self.requests.is_patching() => SlotState::InFlight,
            State::Claimed(_) if self.pod.is_leaving() => SlotState::Aside,
            State::Claimed(_) => place,
            State::Decided(decided) if decided.decision.source == DecisionSource::Fact => SlotState::Aside,
            State::Injected(_) | State::Stopping(_) | State::Decided(_) => SlotState::InFlight,
        }
    }

    /// Whether a patch of this planner's has failed in such a way that it may have been applied all the same.
    pub fn is_in_doubt(&self) -> bool {
        self.state.claimed().is_some_and(|it| it.patch_error.is_some() && it.patch_may_land_until.is_some())
    }

    /// Whether the pod is not known to be injected, and no patch is on its way to it.
    pub fn awaits_its_patch(&self) -> bool {
        self.state.claimed().is_some() && !self.requests.is_patching()
    }

    /// Whether the pod will get a result, as things stand.
    pub fn counts_as_matched(&self, spec: &Spec) -> bool {
        self.state.claimed().is_none_or(|claimed| self.requests.is_patching() || claimed.is_target(&self.pod, spec))
    }

    /// Changes a claim whose pod is not known to be injected.
    pub fn if_claimed(&mut self, change: impl FnOnce(&mut Claimed)) {
        if let State::Claimed(claimed) = &mut self.state {
            change(claimed);
        }
    }

    pub fn watched(&mut self, pod: &Arc<Pod>, job: &JobState, now: Timestamp) {
        self.pod.watched(pod, job, now);
        if let Some(wait) = self.state.ready_wait() {
            wait.watched(pod, now);
        }
        if pod.is_injected_by(&job.id.uid) {
            self.injected(now);
        }
    }

    pub fn left_the_watch(&mut self) {
        self.pod.is_watched = false;
    }

    pub fn gone(&mut self, how: Gone) {
        self.pod.gone = Some(how);
        if let Some(wait) = self.state.ready_wait() {
            wait.gone();
        }
    }

    fn injected(&mut self, now: Timestamp) {
        if let Some(claimed) = self.state.claimed() {
            self.first_lines.has_gap |= claimed.first_patch.is_none() && self.pod.containers.any_started();
            self.requests.start_afresh();
            self.state.apply(Event::Injected, now);
        }
    }

    /// Returns the action that makes this request.
    pub fn send(&mut self, ticket: Ticket, request: Request, job: &JobState, now: Timestamp) -> Option<Action> {
        let namespace = job.id.scope().unwrap_or(&self.record.namespace).into();
        let (name, uid) = (self.record.pod.clone(), self.record.uid.clone());
        let pod = PodRef { ticket, namespace, name, uid };
        let action = match &request {
            Request::ReadForPatch | Request::Read => Action::ReadPod { pod },
            Request::Patch => Action::Patch { pod, containers: self.pod.containers_to_inject(job)?.ok()? },
            Request::Stop(stoppers) => Action::Patch { pod, containers: stoppers.clone() },
            &Request::Log { ref container, tail_bytes, first_line } => {
                Action::ReadLog { pod, container: container.clone(), tail_bytes, first_line }
            }
            Request::FirstLine(container) => Action::ReadFirstLine { pod, container: container.clone() },
            Request::Files(request) => {
                self.files.sent(request, now);
                return Some(Action::Files { pod, request: request.clone() });
            }
        };
        self.state.apply(Event::Sent(&request), now);
        self.requests.sent(request, now);
        Some(action)
    }

    pub fn access_denied(&mut self, error: &ApiError, now: Timestamp) {
        self.requests.ended();
        self.requests.failed("AccessDenied", error.clone(), now);
        self.state.apply(Event::AccessDenied, now);
    }

    pub fn patch_answered(&mut self, answer: Result<(), ApiError>, now: Timestamp) {
        let Some((request, sent)) = self.requests.ended() else { return };
        // The watch may have been quicker than the answer, and have moved the claim on.
        let still_matters = matches!(
            (&request, &self.state),
            (Request::Patch, State::Claimed(_)) | (Request::Stop(_), State::Stopping(_))
        );
        match answer {
            Err(error) if still_matters => {
                self.state.apply(Event::PatchFailed(&error, sent), now);
                if !error.is_refusal() {
                    return self.requests.failed(PATCH_FAILED, error, now);
                }
            }
            Err(_) => {}
            Ok(()) if let Request::Stop(stoppers) = request => self.state.apply(Event::StoppersAccepted(stoppers), now),
            Ok(()) => self.injected(now),
        }
        self.requests.forget_fault();
    }

    pub fn read_answered(&mut self, answer: Result<(Arc<Pod>, Box<Detail>), ApiError>, job: &JobState, now: Timestamp) {
        let Some((_, sent)) = self.requests.ended() else { return };
        match answer {
            Ok((pod, detail)) if pod.uid == self.record.uid => {
                let is_injected = pod.is_injected_by(&job.id.uid);
                if let Some(wait) = self.state.ready_wait() {
                    wait.read(&pod, sent, now);
                }
                self.pod.read(pod, detail, job, now);
                self.requests.read_succeeded(sent);
                if is_injected {
                    self.injected(now);
                }
            }
            Err(error) if !error.is_not_found() => {
                self.request_failed(&error, now);
                self.requests.read_failed(error, sent, now);
                // Once reads have been given up, a read is retried only for a patch or a poll. Otherwise there is no
                // fault left to report.
                if self.requests.reads_are_given_up() && self.state.claimed().is_none() && !self.is_polled() {
                    self.requests.forget_fault();
                }
            }
            // The pod is not found, or a new pod has its name.
            Ok(_) | Err(_) => {
                self.requests.forget_fault();
                self.pod.not_found(now);
                if let Some(wait) = self.state.ready_wait() {
                    wait.gone();
                }
            }
        }
    }

    /// For a read of the pod, and for the watch.
    pub fn request_failed(&mut self, error: &ApiError, now: Timestamp) {
        if let Some(wait) = self.state.ready_wait() {
            wait.request_failed(error, now);
        }
    }

    pub fn first_line_answered(&mut self, answer: Result<Option<Timestamp>, ApiError>, now: Timestamp) {
        if let Some((Request::FirstLine(container), _)) = self.requests.ended() {
            self.first_lines.answered(container, answer, now);
        }
    }

    /// An answer that comes after the decision is dropped, since the decision has said what became of the files.
    pub fn files_answered(&mut self, answer: FileAnswer, spec: &Spec, room: Option<FileRoom>, now: Timestamp) {
        if !matches!(self.state, State::Decided(_)) {
            self.files.answered(answer, &self.pod, spec, room, now);
        }
    }

    pub fn log_answered(&mut self, now: Timestamp) {
        self.requests.ended();
        self.requests.forget_fault();
        self.state.apply(Event::LogAnswered, now);
    }

    /// Returns how much of the job's room the log took.
    pub fn keep_log(&mut self, log: Result<LogTail, ApiError>, room: LogRoom) -> usize {
        let State::Decided(decided) = &mut self.state else { return 0 };
        decided.keep_log(log, room, &self.first_lines)
    }

    /// Whether the fault is about requests that will not be retried, because the watch has since shown what they were
    /// to find out.
    pub fn fault_is_past(&self, now: Timestamp) -> bool {
        self.fault().is_some() && !self.is_polled() && self.requests.may_send(&mut Alarm::new(now))
    }

    pub fn forget_fault(&mut self) {
        self.requests.forget_fault();
    }

    pub fn note_start(&mut self, now: Timestamp) {
        if let State::Injected(injected) = &self.state {
            // The time is rounded up, so that the next planner's start timeout is not cut short.
            self.record.sent_at = Some(stored(after(injected.since, Duration::from_secs(1))));
        }
        self.state.apply(Event::StartNoted, now);
    }

    pub fn stop(&mut self, decision: Decision, now: Timestamp) {
        // A stopper copies fields from the container that it stops. A read from before the patch lacks that container,
        // so such a read is dropped.
        let PodView { detail, containers, .. } = &mut self.pod;
        detail.take_if(|detail| containers.running().any(|(name, _)| detail.container(name).is_none()));
        self.state.apply(Event::GivenUp(decision), now);
    }

    pub fn decide(&mut self, mut decision: Decision, spec: &Spec, now: Timestamp) {
        if let Some(advice) = advice(&decision.message, spec).filter(|_| decision.source == DecisionSource::FailedStart)
        {
            decision = decision.noting(advice);
        }
        if decision.source == DecisionSource::FailedStart && self.pod.containers.running().next().is_some() {
            decision =
                Decision { stopped: Some(false), ..decision }.noting("not stopped: another container still runs");
        }
        if self.state.is_active() {
            decision = self.pod.notes(spec).iter().fold(decision, |decision, note| decision.noting(note));
        }
        if self.pod.containers.lacks_message && self.requests.reads_are_given_up() {
            decision = decision.noting(&warning("the pod could not be read, so a termination message is missing"));
        }
        self.pod.detail = None;
        self.requests.forget_fault();
        self.state.apply(Event::Decided(decision, self.pod.records(spec)), now);
    }

    /// Whether the pod has failed, though a command has succeeded: for one of the containers that `allContainers` asks, or
    /// with files that were not kept.
    pub fn has_partly_succeeded(&self, spec: &Spec) -> bool {
        let State::Decided(decided) = &self.state else { return false };
        (spec.asks_all_containers() || decided.decision.reason == crate::api::files::FILES_NOT_COLLECTED)
            && decided.decision.outcome == Outcome::Failed
            && decided.containers.iter().any(|it| it.exit_code == Some(0))
    }

    /// Makes a pod whose command has succeeded keep its slot until it has stayed Ready.
    pub fn begin_wait(&mut self, spec: &Spec, now: Timestamp) {
        let (State::Decided(decided), Some(pod)) = (&mut self.state, &self.pod.latest) else { return };
        let target =
            spec.containers().iter().find_map(|it| spec.target(it, pod)).filter(|_| !spec.asks_all_containers());
        let mut wait = ReadyWait::new(pod.clone(), target.map(String::from), !self.pod.was_not_ready, now);
        if self.pod.gone.is_some() {
            wait.gone();
        }
        // A later planner would wait again, so the slot is held until the result is stored.
        (decided.wait, decided.decision.source) = (Some(wait), DecisionSource::Judgement);
    }

    pub fn end_wait(&mut self, end: WaitEnd) {
        if let State::Decided(decided) = &mut self.state {
            (decided.wait, decided.wait_end) = (None, Some(end));
        }
    }

    /// Returns the pod's result, or None if the claim is not decided.
    pub fn into_result(self, spec: &Spec) -> Option<(Record, DecisionSource)> {
        let (State::Decided(decided), ClaimRecord { namespace, pod, uid, node, .. }) = (self.state, self.record) else {
            return None;
        };
        let (Decision { outcome, reason, message, stopped, source }, containers) =
            (decided.decision, decided.containers);
        let ((context, part), files) = (Default::default(), self.files.into_records());
        let mut record =
            Record { namespace, context, part, pod, uid, node, outcome, reason, message, stopped, containers, files };
        if let Some(end) = decided.wait_end {
            end.tell(&mut record);
        }
        // The app's ends are added last, so that they include what the kubelet reported while the logs were fetched.
        self.pod.app_ends(spec).tell(&mut record, WHILE_IT_RAN);
        Some((record, source))
    }
}
