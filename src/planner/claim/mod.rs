//! One claimed pod, from before its patch until its result is recorded: what is known about it.
//!
//! What that calls for is in `need`, `stopping`, `first_lines` and `logs`.

mod first_lines;
mod logs;
mod need;
mod stopping;

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
pub use logs::{Decided, LogRoom};
pub use need::{Context, Need, PATCH_FAILED};

use self::{first_lines::FirstLines, stopping::Stop};
use super::{
    eligibility::{Obstacle, name_is_taken},
    inherit,
    outcome::{Containers, Decision, progress},
    stall::Fault,
    target,
    timing::PATCH_LIFETIME,
    waiting,
};
use crate::{
    api::{
        container::Container,
        error::ApiError,
        notes::warning,
        page::ClaimRecord,
        pod::{Detail, Ephemeral, Pod},
        spec::Spec,
    },
    backoff::Backoff,
    text,
    time::after,
};

/// A read can find a pod gone before the watch has delivered its last state. The watch gets this long.
const WATCH_LAG: Duration = Duration::from_secs(10);
/// After this many errors from a server that does answer, the pod is judged without reading it.
const READ_ATTEMPTS: u32 = 8;
const ACCESS_DENIED: &str = "AccessDenied";
const POD_NOT_READ: &str = "PodNotRead";

pub struct Claim {
    pub record: ClaimRecord,
    /// None for an inherited claim whose pod has not been seen.
    pub pod: Option<Arc<Pod>>,
    /// From the last read.
    pub detail: Option<Box<Detail>>,
    pub containers: Containers,
    stoppers: Vec<Ephemeral>,
    pub injected: bool,
    /// Beyond a limit, since that was lowered. Of no consequence once it is injected.
    pub surplus: bool,
    /// Claimed under another `order`.
    pub out_of_order: bool,
    /// Towards `maxFailures`.
    pub counted_as_failed: bool,
    /// The last error of a patch that may be sent again.
    pub patch_error: Option<String>,
    /// Requests about the pod that fail and are sent again, with the reason for the status.
    pub fault: Option<(&'static str, Fault)>,
    first_lines: FirstLines,
    log_answered_at: Timestamp,
    /// When this planner sent its first patch.
    first_sent: Option<Timestamp>,
    /// When the first request towards a patch was sent; once injected, when that became known.
    pub since: Option<Timestamp>,
    /// When a container was first seen to have started.
    seen_started: Option<Timestamp>,
    /// An unanswered patch, ours or a predecessor's, may have been applied or may be until this time.
    doubt: Option<Timestamp>,
    refusal: Option<String>,
    request: Option<(Request, Timestamp)>,
    /// When the last read that counts was sent.
    read_at: Option<Timestamp>,
    /// Reading has been given up.
    blind: bool,
    backoff: Backoff,
    terminating_since: Option<Timestamp>,
    /// When to give up before `startTimeoutSeconds`, for what the container is waiting for.
    gives_up: Option<Timestamp>,
    gone: Option<Gone>,
    stop: Option<Stop>,
    pub decided: Option<Decided>,
}

#[derive(Clone, Copy, PartialEq)]
enum Request {
    Patch,
    Stop,
    Read,
    Log,
}

#[derive(Clone, Copy, PartialEq)]
enum Gone {
    /// The deletion event showed the pod's last state.
    Observed,
    /// Until this time the deletion event may still come.
    Unobserved(Timestamp),
}

impl Claim {
    pub fn new(record: ClaimRecord, pod: Option<Arc<Pod>>, doubt: Option<Timestamp>) -> Claim {
        Claim {
            since: record.sent_at.as_ref().map(|time| time.0),
            record,
            pod,
            detail: None,
            containers: Containers::default(),
            stoppers: Vec::new(),
            injected: false,
            surplus: false,
            out_of_order: false,
            counted_as_failed: false,
            patch_error: None,
            fault: None,
            first_lines: FirstLines::default(),
            first_sent: None,
            seen_started: None,
            doubt,
            refusal: None,
            request: None,
            read_at: None,
            blind: false,
            backoff: Backoff::default(),
            terminating_since: None,
            gives_up: None,
            log_answered_at: Timestamp::MIN,
            gone: None,
            stop: None,
            decided: None,
        }
    }

    pub fn watched(&mut self, pod: &Arc<Pod>, job_uid: &str, spec: &Spec, now: Timestamp) {
        self.learn(pod, job_uid, now);
        // A read may have been ahead of the watch.
        let closed = |pod: &Pod| pod.is_leaving() || !pod.is_injected_by(job_uid) && name_is_taken(pod, spec);
        if closed(pod) || !self.pod.as_deref().is_some_and(closed) {
            self.pod = Some(pod.clone());
        }
    }

    fn learn(&mut self, pod: &Pod, job_uid: &str, now: Timestamp) {
        if pod.is_injected_by(job_uid) {
            let is_inherited = !self.injected && self.first_sent.is_none();
            self.mark_injected(now);
            self.containers.observe(pod, job_uid);
            self.first_lines.has_gap |= is_inherited && self.containers.any_started();
        }
        if self.containers.any_started() {
            self.seen_started.get_or_insert(now);
        }
        for stopper in pod.ephemeral.iter().filter(|it| it.stop_reason(job_uid).is_some()) {
            match self.stoppers.iter_mut().find(|known| known.name == stopper.name) {
                Some(known) if progress(&stopper.state) >= progress(&known.state) => known.clone_from(stopper),
                Some(_) => {}
                None => self.stoppers.push(stopper.clone()),
            }
        }
        if pod.terminating {
            self.terminating_since.get_or_insert(now);
        }
        let longest_wait = self.containers.waiting().and_then(|(_, message)| waiting::longest_wait(message));
        self.gives_up = longest_wait.map(|wait| self.gives_up.unwrap_or(after(now, wait)));
    }

    fn mark_injected(&mut self, now: Timestamp) {
        if !std::mem::replace(&mut self.injected, true) {
            (self.patch_error, self.fault) = (None, None);
            self.backoff = Backoff::default();
            if self.record.sent_at.is_none() {
                self.since = Some(now);
            }
        }
    }

    pub fn deleted(&mut self) {
        self.gone = Some(Gone::Observed);
    }

    /// A new list came without the pod, so no deletion event will.
    pub fn vanished(&mut self, now: Timestamp) {
        self.gone = Some(Gone::Unobserved(now));
    }

    pub fn begin_stop(&mut self, decision: Decision, now: Timestamp) {
        self.detail =
            self.detail.take().filter(|it| self.containers.running().all(|(name, _)| it.container(name).is_some()));
        self.stop = Some(Stop { since: now, decision, sending: Vec::new(), accepted: Vec::new(), refusal: None });
    }

    /// 1 the first time.
    pub fn count_as_failed(&mut self) -> usize {
        usize::from(!std::mem::replace(&mut self.counted_as_failed, true))
    }

    /// `need` is one that takes a request.
    pub fn sent(&mut self, need: &Need, now: Timestamp) {
        let request = match need {
            Need::Patch => {
                self.first_sent.get_or_insert(now);
                self.since.get_or_insert(now);
                Request::Patch
            }
            Need::Stop(stoppers) => {
                self.stop
                    .iter_mut()
                    .for_each(|stop| stop.sending = stoppers.iter().map(|it| it.name.clone()).collect());
                Request::Stop
            }
            Need::Prepare => {
                self.since.get_or_insert(now);
                Request::Read
            }
            Need::Log { .. } => Request::Log,
            Need::FirstLine(container) => {
                self.first_lines.asked_about(container);
                Request::Log
            }
            _ => Request::Read,
        };
        if matches!(request, Request::Patch | Request::Stop) {
            self.read_at = None;
        }
        self.request = Some((request, now));
    }

    pub fn patch_answered(&mut self, answer: Result<(), ApiError>, now: Timestamp) {
        let Some((request, sent)) = self.request.take() else { return };
        let earlier = self.fault.take().map(|(_, fault)| fault);
        match (answer, self.stop.as_mut().filter(|_| request == Request::Stop)) {
            (Ok(()), Some(stop)) => stop.accepted.append(&mut stop.sending),
            (Ok(()), None) => self.mark_injected(now),
            (Err(_), None) if self.injected => {}
            (Err(error), Some(stop)) if error.is_refusal() => stop.refusal = Some(text::without_echo(&error.message)),
            (Err(error), None) if error.is_refusal() => self.refusal = Some(text::without_echo(&error.message)),
            (Err(error), _) => {
                if error.is_ambiguous() {
                    self.doubt = self.doubt.max(Some(after(sent, PATCH_LIFETIME)));
                }
                self.backoff.fail(&error, now);
                self.patch_error = Some(text::without_echo(&error.message));
                self.fault = Some((PATCH_FAILED, Fault::add(earlier, error, now)));
            }
        }
    }

    pub fn read_answered(
        &mut self,
        answer: Result<(Arc<Pod>, Box<Detail>), ApiError>,
        job_uid: &str,
        spec: &Spec,
        now: Timestamp,
    ) {
        let Some((_, sent)) = self.request.take() else { return };
        let earlier = self.fault.take().map(|(_, fault)| fault);
        match answer {
            Ok((pod, detail)) if pod.uid == self.record.uid => {
                self.learn(&pod, job_uid, now);
                if self.pod.is_none() || pod.is_leaving() || name_is_taken(&pod, spec) {
                    self.pod = Some(pod);
                }
                self.detail = Some(detail);
                self.read_at = Some(sent);
                self.blind = false;
            }
            Err(error) if !error.is_not_found() => {
                self.backoff.fail(&error, now);
                // With no answer at all we keep trying: nothing could be stored either.
                if error.is_refusal() || error.code.is_some() && self.backoff.failures >= READ_ATTEMPTS {
                    self.read_at = Some(sent);
                    self.blind = true;
                }
                // Once a read has been given up, only one that inherit needs is sent again.
                if !self.blind || !self.injected {
                    self.fault = Some((POD_NOT_READ, Fault::add(earlier, error, now)));
                }
            }
            _ => {
                let until = if self.pod.is_some() { after(now, WATCH_LAG) } else { now };
                self.gone.get_or_insert(Gone::Unobserved(until));
            }
        }
    }

    pub fn log_answered(&mut self, now: Timestamp) {
        (self.request, self.fault, self.log_answered_at) = (None, None, now);
    }

    /// Our login or our rights were refused. The time until they are back is not held against the pod.
    pub fn denied(&mut self, error: &ApiError, now: Timestamp) {
        self.request = None;
        self.backoff.fail(error, now);
        let earlier = self.fault.take().map(|(_, fault)| fault);
        self.fault = Some((ACCESS_DENIED, Fault::add(earlier, error.clone(), now)));
        if !self.injected && self.record.sent_at.is_none() {
            self.since = None;
        }
        self.stop.iter_mut().for_each(|stop| stop.since = now);
    }

    /// None if the pod has not been seen. The error is why they cannot go into this pod.
    pub fn containers_to_inject(&self, spec: &Spec, job_uid: &str) -> Option<Result<Vec<Container>, &'static str>> {
        Some(inherit::containers(spec, job_uid, self.pod.as_deref()?, self.detail.as_deref()))
    }

    /// What the result says besides its cause.
    pub fn notes(&self, spec: &Spec) -> Vec<String> {
        let Some(pod) = self.pod.as_deref().filter(|_| self.injected) else { return Vec::new() };
        let mut notes = inherit::notes(spec, self.detail.as_deref());
        if self.containers.any_started() {
            notes.extend(target::notes(spec, pod));
        } else if target::must_be_found(spec, pod)
            && self.containers.hopeless().is_some_and(|it| it.message.contains("exec"))
        {
            notes.push(target::NEEDS_SHELL.into());
        }
        if self.containers.any_message_may_be_cut(pod) {
            notes.push(warning("the termination message is at the kubelet's limit, and may have been cut"));
        }
        notes
    }

    pub fn may_ask_again(&self, now: Timestamp) -> bool {
        self.request.is_some() || self.backoff.until > now
    }

    pub fn node_is_silent(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| pod.node_is_silent)
    }

    /// By this planner.
    pub fn was_patched(&self) -> bool {
        self.first_sent.is_some()
    }

    pub fn is_patching(&self) -> bool {
        matches!(self.request, Some((Request::Patch, _)))
    }

    pub fn is_gone(&self) -> bool {
        self.gone.is_some()
    }

    /// Nothing can start in the pod any more.
    pub fn is_leaving(&self) -> bool {
        self.is_gone() || self.pod.as_ref().is_some_and(|pod| pod.is_leaving())
    }

    pub fn is_target(&self, spec: &Spec) -> bool {
        let enterable = |pod: &Pod| spec.selects(pod) && Obstacle::of(pod, spec).is_none();
        !self.surplus && !self.out_of_order && !self.is_gone() && self.pod.as_deref().is_some_and(enterable)
    }
}
