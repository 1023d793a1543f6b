//! The pod is claimed, and is not known to have the job's containers.

use k8s_openapi::jiff::Timestamp;

use super::{
    next::{Change, Next, Request},
    pod_view::{Gone, PodView},
    situation::Situation,
};
use crate::{
    api::{pod::Pod, spec::Spec},
    planner::{
        containers::{inherit, reach::name_is_taken},
        results::decision::{Decision, DecisionSource},
        skip_reason::SkipReason,
        timing::Alarm,
    },
};

pub const PATCH_FAILED: &str = "PatchFailed";

#[derive(Default)]
pub struct Claimed {
    /// A limit has been lowered, and leaves no room for the pod.
    pub is_surplus: bool,
    /// The pod was claimed under another `order`.
    pub is_out_of_order: bool,
    /// When the first request towards a patch was sent. The start timeout counts from then.
    pub since: Option<Timestamp>,
    /// Whether `since` was read from the journal.
    pub since_is_noted: bool,
    /// When this planner sent its first patch.
    pub first_patch: Option<Timestamp>,
    /// Until this time, the API server may still apply a patch that got no answer, whether this planner or an earlier
    /// one sent it. Such a patch may also have been applied already.
    pub patch_may_land_until: Option<Timestamp>,
    /// The last error of a patch that may be sent again.
    pub patch_error: Option<String>,
    pub refusal: Option<String>,
}

impl Claimed {
    pub fn next(&self, now: &Situation, alarm: &mut Alarm) -> Next {
        let Situation { job, pod, requests, .. } = now;
        let release = |source| Next::Make(Change::Release(source));
        if pod.is(|pod| name_is_taken(pod, &job.spec)) || pod.gone == Some(Gone::Observed) {
            return release(DecisionSource::Fact);
        }
        if requests.is_patching() {
            return Next::Wait;
        }
        if let Some(Gone::Unobserved(until)) = pod.gone {
            return match self.patch_may_land_until {
                None => release(DecisionSource::Fact),
                Some(_) if alarm.reached(until) => Next::decide(Decision::lost()),
                Some(_) => Next::Wait,
            };
        }
        if let Some(message) = &self.refusal {
            return now.once_read(Timestamp::MIN, alarm, || failed("Refused", message));
        }
        let unreadable = || failed("Lost", "the pod could not be read; the command may or may not have run");
        if pod.latest.is_none() {
            return now.once_read(Timestamp::MIN, alarm, unreadable);
        }
        if job.may_inject() && self.is_target(pod, &job.spec) {
            return self.towards_the_patch(now, alarm);
        }
        let release = release(if pod.is_leaving() { DecisionSource::Fact } else { DecisionSource::Judgement });
        match self.patch_may_land_until {
            None => release,
            Some(until) => {
                now.once_read(until, alarm, || if requests.reads_are_given_up() { unreadable() } else { release })
            }
        }
    }

    fn towards_the_patch(&self, now: &Situation, alarm: &mut Alarm) -> Next {
        let (Situation { job, pod, requests, .. }, limit) = (now, now.start_limit(self.since));
        if let Some(message) = &self.patch_error
            && alarm.reached(limit)
        {
            return now.once_read(Timestamp::MIN, alarm, || failed(PATCH_FAILED, message));
        }
        if pod.lacks_detail(&job.spec) {
            return match requests.reads_are_given_up() && alarm.reached(limit) {
                true => failed(PATCH_FAILED, "the pod could not be read, which inherit needs"),
                false => now.when_free(alarm, Request::ReadForPatch),
            };
        }
        if pod.is(|pod| inherit::may_be_unfit(&job.spec, pod))
            && let Some(Err(unfit)) = pod.containers_to_inject(job)
        {
            return failed(unfit.reason, &unfit.message);
        }
        now.when_free(alarm, Request::Patch)
    }

    pub fn is_target(&self, pod: &PodView, spec: &Spec) -> bool {
        let can_be_entered = |pod: &Pod| spec.selects(pod) && SkipReason::of(pod, spec).is_none();
        let keeps_its_place = !self.is_surplus && !self.is_out_of_order;
        let is_in_the_watch = pod.is_watched && pod.gone.is_none();
        keeps_its_place && is_in_the_watch && pod.is(can_be_entered)
    }
}

fn failed(reason: &str, message: &str) -> Next {
    Next::decide(Decision::failed(reason, message, DecisionSource::Judgement))
}
