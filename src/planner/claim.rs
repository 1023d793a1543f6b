//! One claimed pod, from before its patch until its result: what is known about it, and what that calls for.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{
    ApiError,
    eligibility::{Obstacle, name_is_taken},
    outcome::{Basis, Containers, Decision},
    text,
    timing::{Alarm, Backoff, PATCH_LIFETIME, after},
};
use crate::api::{
    page::{ClaimRecord, Outcome},
    pod::{Pod, PodPhase},
    spec::Spec,
};

/// The kubelet reports a second or two late, so a terminating pod gets this long to show an exit that has happened.
const LAST_WORDS: Duration = Duration::from_secs(5);
/// A read can find a pod gone before the watch has delivered its last state. The watch gets this long.
const WATCH_LAG: Duration = Duration::from_secs(10);
/// A container that takes longer than this to start gets its time noted in the journal.
const SLOW_START: Duration = Duration::from_secs(5);
/// After this many errors from a server that does answer, the pod is judged without reading it.
const READ_ATTEMPTS: u32 = 8;
pub const PATCH_FAILED: &str = "PatchFailed";

pub struct Claim {
    pub record: ClaimRecord,
    /// None for an inherited claim whose pod has not been seen.
    pub pod: Option<Arc<Pod>>,
    pub containers: Containers,
    pub injected: bool,
    /// Beyond `replicas`, since that was lowered.
    pub surplus: bool,
    /// The last error of a patch that may be sent again.
    pub patch_error: Option<String>,
    /// When the first patch was sent; once injected, when that became known.
    pub since: Option<Timestamp>,
    /// An unanswered patch, ours or a predecessor's, may have been applied or may be until this time.
    doubt: Option<Timestamp>,
    refusal: Option<String>,
    request: Option<Request>,
    /// When the last read that counts was sent.
    read_at: Option<Timestamp>,
    /// Reading has been given up.
    blind: bool,
    backoff: Backoff,
    terminating_since: Option<Timestamp>,
    gone: Option<Gone>,
}

#[derive(Clone, Copy)]
enum Request {
    Patch(Timestamp),
    Read(Timestamp),
}

#[derive(Clone, Copy, PartialEq)]
enum Gone {
    /// The deletion event showed the pod's last state.
    Observed,
    /// Until this time the deletion event may still come.
    Unobserved(Timestamp),
}

#[derive(Debug, PartialEq)]
pub enum Need {
    Wait,
    Patch,
    Read,
    /// Store `since` in the journal.
    NoteStart,
    /// The pod has not been injected and will not be under this claim.
    Release(Basis),
    Decide(Decision),
}

/// The state of the job, as far as it bears on a claim.
pub struct Context<'a> {
    pub spec: &'a Spec,
    pub may_inject: bool,
    /// Since when, and with what result, pods in flight are no longer waited for.
    pub cut: Option<&'a (Timestamp, Decision)>,
}

impl Claim {
    pub fn new(record: ClaimRecord, pod: Option<Arc<Pod>>, doubt: Option<Timestamp>) -> Claim {
        Claim {
            since: record.sent_at.as_ref().map(|time| time.0),
            record,
            pod,
            containers: Containers::default(),
            injected: false,
            surplus: false,
            patch_error: None,
            doubt,
            refusal: None,
            request: None,
            read_at: None,
            blind: false,
            backoff: Backoff::default(),
            terminating_since: None,
            gone: None,
        }
    }

    pub fn watched(&mut self, pod: &Arc<Pod>, job_uid: &str, spec: &Spec, now: Timestamp) {
        self.learn(pod, job_uid, now);
        // A read may have been ahead of the watch.
        let closed = |pod: &Pod| pod.is_leaving() || name_is_taken(pod, spec);
        if closed(pod) || !self.pod.as_deref().is_some_and(closed) {
            self.pod = Some(pod.clone());
        }
    }

    fn learn(&mut self, pod: &Pod, job_uid: &str, now: Timestamp) {
        if pod.is_injected_by(job_uid) {
            self.mark_injected(now);
            self.containers.observe(pod, job_uid);
        }
        if pod.terminating {
            self.terminating_since.get_or_insert(now);
        }
    }

    fn mark_injected(&mut self, now: Timestamp) {
        if !std::mem::replace(&mut self.injected, true) {
            self.patch_error = None;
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

    pub fn patch_sent(&mut self, now: Timestamp) {
        self.request = Some(Request::Patch(now));
        self.since.get_or_insert(now);
        self.read_at = None;
    }

    pub fn patch_answered(&mut self, answer: Result<(), ApiError>, now: Timestamp) {
        let Some(Request::Patch(sent)) = self.request.take() else { return };
        match answer {
            Ok(()) => self.mark_injected(now),
            Err(_) if self.injected => {}
            Err(error) if error.is_refusal() => self.refusal = Some(text::without_echo(&error.message)),
            Err(error) => {
                if error.is_ambiguous() {
                    self.doubt = self.doubt.max(Some(after(sent, PATCH_LIFETIME)));
                }
                self.backoff.fail(&error, now);
                self.patch_error = Some(text::without_echo(&error.message));
            }
        }
    }

    pub fn read_sent(&mut self, now: Timestamp) {
        self.request = Some(Request::Read(now));
    }

    pub fn read_answered(&mut self, answer: Result<Arc<Pod>, ApiError>, job_uid: &str, spec: &Spec, now: Timestamp) {
        let Some(Request::Read(sent)) = self.request.take() else { return };
        match answer {
            Ok(pod) if pod.uid == self.record.uid => {
                self.learn(&pod, job_uid, now);
                if self.pod.is_none() || pod.is_leaving() || name_is_taken(&pod, spec) {
                    self.pod = Some(pod);
                }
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
            }
            _ => {
                let until = if self.pod.is_some() { after(now, WATCH_LAG) } else { now };
                self.gone.get_or_insert(Gone::Unobserved(until));
            }
        }
    }

    pub fn is_patching(&self) -> bool {
        matches!(self.request, Some(Request::Patch(_)))
    }

    pub fn is_gone(&self) -> bool {
        self.gone.is_some()
    }

    /// Nothing can start in the pod any more.
    pub fn is_leaving(&self) -> bool {
        self.is_gone() || self.pod.as_ref().is_some_and(|pod| pod.is_leaving())
    }

    pub fn is_target(&self, spec: &Spec) -> bool {
        let enterable = |pod: &Pod| spec.selector.matches(&pod.labels) && Obstacle::of(pod, spec).is_none();
        !self.surplus && !self.is_gone() && self.pod.as_deref().is_some_and(enterable)
    }

    pub fn need(&self, job: &Context, alarm: &mut Alarm) -> Need {
        if self.injected { self.need_once_injected(job, alarm) } else { self.need_before_injection(job, alarm) }
    }

    fn need_before_injection(&self, job: &Context, alarm: &mut Alarm) -> Need {
        let taken = self.pod.as_ref().is_some_and(|pod| name_is_taken(pod, job.spec));
        if taken || self.gone == Some(Gone::Observed) {
            return Need::Release(Basis::Fact);
        }
        if self.is_patching() {
            return Need::Wait;
        }
        if let Some(Gone::Unobserved(until)) = self.gone {
            return match self.doubt {
                None => Need::Release(Basis::Fact),
                Some(_) if alarm.reached(until) => Need::Decide(Decision::lost()),
                Some(_) => Need::Wait,
            };
        }
        let failed = |reason, message| Need::Decide(Decision::failed(reason, message, Basis::Judgement));
        if let Some(message) = &self.refusal {
            return self.once_read(Timestamp::MIN, alarm, || failed("Refused", message));
        }
        let unreadable = || failed("Lost", "the pod could not be read; the command may or may not have run");
        if self.pod.is_none() {
            return self.once_read(Timestamp::MIN, alarm, unreadable);
        }
        if !job.may_inject || !self.is_target(job.spec) {
            let release = Need::Release(if self.is_leaving() { Basis::Fact } else { Basis::Judgement });
            return match self.doubt {
                None => release,
                Some(until) => self.once_read(until, alarm, || if self.blind { unreadable() } else { release }),
            };
        }
        if let Some(message) = &self.patch_error
            && alarm.reached(self.start_limit(job.spec))
        {
            return self.once_read(Timestamp::MIN, alarm, || failed(PATCH_FAILED, message));
        }
        self.when_free(alarm, Need::Patch)
    }

    fn need_once_injected(&self, job: &Context, alarm: &mut Alarm) -> Need {
        // Deleting a pod kills its containers, and their exit codes show before the pod goes.
        let killed = self.pod.as_ref().is_some_and(|pod| pod.is_leaving()) || self.gone == Some(Gone::Observed);
        if let Some(decision) = self.containers.ended() {
            let decide = || {
                Need::Decide(if killed && decision.outcome == Outcome::Failed {
                    Decision::pod_gone()
                } else {
                    decision
                })
            };
            return match self.containers.lacks_message && !self.is_gone() && !self.blind {
                true => self.when_free(alarm, Need::Read),
                false => decide(),
            };
        }
        if !killed && let Some(decision) = self.containers.hopeless() {
            return Need::Decide(decision);
        }
        let finished = self.pod.as_ref().is_some_and(|pod| pod.phase == PodPhase::Finished);
        let said_all = self.terminating_since.is_some_and(|since| alarm.reached(after(since, LAST_WORDS)));
        match self.gone {
            _ if finished || said_all => return Need::Decide(Decision::pod_gone()),
            Some(Gone::Observed) => return Need::Decide(Decision::pod_gone()),
            Some(Gone::Unobserved(until)) if alarm.reached(until) => {
                return Need::Decide(if killed { Decision::pod_gone() } else { Decision::lost() });
            }
            Some(Gone::Unobserved(_)) => return Need::Wait,
            None if killed => return Need::Wait,
            None => {}
        }
        if let Some((since, decision)) = job.cut {
            return self.once_read(*since, alarm, || Need::Decide(decision.clone()));
        }
        if self.containers.all_started() {
            return Need::Wait;
        }
        if self.record.sent_at.is_none() && self.since.is_some_and(|since| alarm.reached(after(since, SLOW_START))) {
            return Need::NoteStart;
        }
        let timed_out = || Need::Decide(self.containers.start_timed_out(job.spec.start_timeout_seconds.0));
        self.once_read(self.start_limit(job.spec), alarm, timed_out)
    }

    fn start_limit(&self, spec: &Spec) -> Timestamp {
        self.since.map_or(Timestamp::MAX, |since| after(since, spec.start_timeout_seconds.get()))
    }

    /// The watch may be behind, so that something has not happened by `time` is only known from a read after it.
    fn once_read(&self, time: Timestamp, alarm: &mut Alarm, then: impl FnOnce() -> Need) -> Need {
        if !alarm.reached(time) {
            Need::Wait
        } else if self.read_at.is_some_and(|read_at| read_at >= time) {
            then()
        } else {
            self.when_free(alarm, Need::Read)
        }
    }

    fn when_free(&self, alarm: &mut Alarm, request: Need) -> Need {
        if self.request.is_none() && alarm.reached(self.backoff.until) { request } else { Need::Wait }
    }
}
