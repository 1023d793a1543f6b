//! What a claim calls for, from what is known about it.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{Claim, Gone, LogRoom};
use crate::{
    api::{container::Container, page::Outcome, pod::PodPhase, spec::Spec},
    planner::{
        eligibility::name_is_taken,
        inherit,
        outcome::{Basis, Decision, POD_TIMEOUT},
        target,
        timing::Alarm,
        waiting,
    },
    time::after,
};

/// The kubelet reports a second or two late. So a terminating pod gets this long to show an exit that has happened, and
/// a container that was just injected to show that it runs and can be stopped.
const KUBELET_LAG: Duration = Duration::from_secs(5);
/// A container that takes longer than this to start gets its time noted in the journal.
const SLOW_START: Duration = Duration::from_secs(5);
pub const PATCH_FAILED: &str = "PatchFailed";

#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    Wait,
    /// A read for `inherit`. Like the patch, it waits for a slot.
    Prepare,
    Patch,
    Read,
    /// Store `since` in the journal.
    NoteStart,
    /// The pod has not been injected and will not be under this claim.
    Release(Basis),
    /// This will be the result, once the containers have been stopped.
    BeginStop(Decision),
    Stop(Vec<Container>),
    Decide(Decision),
    Log {
        container: String,
        tail_bytes: usize,
        first_line: Option<Timestamp>,
    },
    /// The time of the first line in this container's log.
    FirstLine(String),
    GoWithoutLog(&'static str),
    /// The result is complete.
    Record,
}

/// The state of the job, as far as it bears on a claim.
pub struct Context<'a> {
    pub uid: &'a str,
    pub spec: &'a Spec,
    pub may_inject: bool,
    /// Since when, and for what reason, pods in flight are no longer waited for.
    pub cut: Option<(Timestamp, &'static str)>,
    pub stop_image: Option<&'a str>,
    /// None if no logs are kept.
    pub log_room: Option<LogRoom>,
}

impl Claim {
    pub fn need(&self, job: &Context, alarm: &mut Alarm) -> Need {
        match (&self.decided, &self.stop) {
            (Some(decided), _) => self.need_once_decided(decided, job, alarm),
            (None, Some(stop)) => self.need_while_stopping(stop, job, alarm),
            _ if self.injected => self.need_once_injected(job, alarm),
            _ => self.need_before_injection(job, alarm),
        }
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
        match self.lacks_inheritance(job) {
            true if self.blind && alarm.reached(self.start_limit(job.spec)) => {
                failed(PATCH_FAILED, "the pod could not be read, which inherit needs")
            }
            true => self.when_free(alarm, Need::Prepare),
            false => match self.why_target_cannot_be_found(job) {
                Some(why) => failed("TargetNotFound", why),
                None => self.when_free(alarm, Need::Patch),
            },
        }
    }

    fn why_target_cannot_be_found(&self, job: &Context) -> Option<&'static str> {
        self.pod.as_deref().filter(|pod| target::must_be_found(job.spec, pod))?;
        self.containers_to_inject(job.spec, job.uid)?.err()
    }

    fn need_once_injected(&self, job: &Context, alarm: &mut Alarm) -> Need {
        if let Some(reason) = self.stoppers.iter().find_map(|stopper| stopper.stop_reason(job.uid)) {
            return Need::BeginStop(Decision::cut_short(reason));
        }
        // Deleting a pod kills its containers, and their exit codes show before the pod goes.
        let killed = self.pod.as_ref().is_some_and(|pod| pod.is_leaving()) || self.gone == Some(Gone::Observed);
        if let Some(decision) = self.containers.ended() {
            let is_pod_gone = killed && decision.outcome == Outcome::Failed;
            return self.once_complete(job, alarm, if is_pod_gone { Decision::pod_gone() } else { decision });
        }
        if killed || self.is_gone() {
            return self.need_as_pod_goes(killed, alarm);
        }
        if let Some(decision) = self.containers.hopeless() {
            return Need::Decide(decision);
        }
        if let Some((since, reason)) = job.cut {
            let may_be_starting = !self.containers.all_started()
                && self.containers.waiting().is_none_or(|(reason, _)| waiting::is_starting(reason));
            let known_by = self.since.filter(|_| may_be_starting).map_or(since, |it| after(it, KUBELET_LAG).max(since));
            return self.once_read(known_by, alarm, || Need::BeginStop(Decision::cut_short(reason)));
        }
        if let Some(limit) = self.run_limit(job.spec).filter(|limit| alarm.reached(*limit)) {
            return self.once_read(limit, alarm, || Need::BeginStop(Decision::cut_short(POD_TIMEOUT)));
        }
        if self.containers.all_started() {
            return self.need_while_running(job, alarm);
        }
        if self.record.sent_at.is_none() && self.since.is_some_and(|since| alarm.reached(after(since, SLOW_START))) {
            return Need::NoteStart;
        }
        // The slot is held that long on a silent node too: the command may be running, and the node may be back.
        let timed_out = || match self.node_is_silent() {
            true => Need::Decide(Decision::node_not_ready()),
            false => Need::Decide(self.containers.start_timed_out(job.spec.start_timeout_seconds.get().as_secs())),
        };
        self.once_read(self.start_limit(job.spec), alarm, timed_out)
    }

    fn need_as_pod_goes(&self, killed: bool, alarm: &mut Alarm) -> Need {
        let finished = self.pod.as_ref().is_some_and(|pod| pod.phase == PodPhase::Finished);
        let said_all = self.terminating_since.is_some_and(|since| alarm.reached(after(since, KUBELET_LAG)));
        let over = match self.gone {
            Some(Gone::Observed) => true,
            Some(Gone::Unobserved(until)) => alarm.reached(until),
            None => false,
        };
        match finished || said_all || over {
            true if self.node_is_silent() => Need::Decide(Decision::node_not_ready()),
            true => Need::Decide(if killed { Decision::pod_gone() } else { Decision::lost() }),
            false => Need::Wait,
        }
    }

    fn start_limit(&self, spec: &Spec) -> Timestamp {
        let timeout = self.since.map(|since| after(since, spec.start_timeout_seconds.get()));
        timeout.into_iter().chain(self.gives_up).min().unwrap_or(Timestamp::MAX)
    }

    /// The node's clock may be wrong, so its start time counts only between our patch and our seeing the start.
    fn run_limit(&self, spec: &Spec) -> Option<Timestamp> {
        let seen = self.seen_started.filter(|_| self.containers.running().next().is_some())?;
        let reported = self.containers.first_start().map_or(seen, |second| after(second, Duration::from_secs(1)));
        Some(after(reported.max(self.first_sent.unwrap_or(Timestamp::MIN)).min(seen), spec.pod_timeout_seconds?.get()))
    }

    fn lacks_inheritance(&self, job: &Context) -> bool {
        self.detail.is_none() && self.pod.as_deref().is_some_and(|pod| inherit::needs_detail(job.spec, pod))
    }

    /// Decides, after reading the pod if the result would otherwise lack something.
    pub(super) fn once_complete(&self, job: &Context, alarm: &mut Alarm, decision: Decision) -> Need {
        match (self.containers.lacks_message || self.lacks_inheritance(job)) && !self.is_gone() && !self.blind {
            true => self.when_free(alarm, Need::Read),
            false => Need::Decide(decision),
        }
    }

    /// The watch may be behind, so that something has not happened by `time` is only known from a read after it.
    pub(super) fn once_read(&self, time: Timestamp, alarm: &mut Alarm, then: impl FnOnce() -> Need) -> Need {
        if !alarm.reached(time) {
            Need::Wait
        } else if self.read_at.is_some_and(|read_at| read_at >= time) {
            then()
        } else {
            self.when_free(alarm, Need::Read)
        }
    }

    pub(super) fn when_free(&self, alarm: &mut Alarm, request: Need) -> Need {
        if self.request.is_none() && alarm.reached(self.backoff.until) { request } else { Need::Wait }
    }
}
