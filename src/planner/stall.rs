//! What keeps an unfinished job from going on. A fault that passes at once is no stall.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    Listing, Planner,
    outcome::NODE_NOT_READY,
    report::{Cause, about, cause},
    timing::Alarm,
};
use crate::{api::error::ApiError, text, time::after};

pub const NOT_STORED: &str = "ResultsNotStored";
pub const NOT_LISTED: &str = "PodsNotListed";
pub const FINALIZER_NOT_WRITTEN: &str = "FinalizerNotWritten";

const LASTING: Duration = Duration::from_secs(5);
/// A watch that comes back says nothing. One that still fails does so again within its longest backoff, or within that
/// and a request's timeout if it gets no answer or is told to wait.
const REFUSED_WATCH_IS_BACK: Duration = Duration::from_secs(12);
const UNANSWERED_WATCH_IS_BACK: Duration = Duration::from_secs(30);

/// Requests of one kind that have failed in a row.
pub struct Fault {
    /// The latest.
    pub error: ApiError,
    pub since: Timestamp,
    last: Timestamp,
}

impl Fault {
    pub fn add(earlier: Option<Fault>, error: ApiError, now: Timestamp) -> Fault {
        Fault { error, since: earlier.map_or(now, |it| it.since), last: now }
    }

    pub fn is_lasting(&self) -> bool {
        self.last >= after(self.since, LASTING)
    }

    pub fn message(&self) -> String {
        text::without_echo(&self.error.message)
    }
}

impl Planner {
    pub(super) fn stall(&self) -> Option<Cause> {
        let lasting = |fault: &Option<Fault>, reason| {
            fault.as_ref().filter(|it| it.is_lasting()).map(|fault| cause(reason, &fault.message()))
        };
        let unknown = self.spec.unknown.as_ref().map(|path| {
            cause(
                "UnknownField",
                &format!("{path} is unknown to this operator, so the job is held until it is upgraded"),
            )
        });
        let watch = if self.listing == Listing::Complete { "PodsNotWatched" } else { NOT_LISTED };
        let of_a_pod = || {
            self.claims.iter().find_map(|claim| match &claim.fault {
                Some((reason, fault)) if fault.is_lasting() => Some(about(claim, reason, &fault.message())),
                _ if claim.node_is_silent() && claim.injected && claim.decided.is_none() => {
                    Some(about(claim, NODE_NOT_READY, "its node has stopped reporting since the pod was entered"))
                }
                _ => None,
            })
        };
        lasting(&self.trouble, NOT_STORED)
            .or(unknown)
            .or_else(|| lasting(&self.watch_fault, watch))
            .or_else(|| {
                lasting(&self.publisher.finalizer_fault, FINALIZER_NOT_WRITTEN).filter(|_| self.awaits_finalizer())
            })
            .or_else(of_a_pod)
    }

    pub(super) fn awaits_finalizer(&self) -> bool {
        !self.claims.is_empty() && !self.is_guarded()
    }

    pub(super) fn forget_past_watch_fault(&mut self, alarm: &mut Alarm) {
        let is_back = |fault: &mut Fault| {
            let quiet = if fault.error.is_refusal() { REFUSED_WATCH_IS_BACK } else { UNANSWERED_WATCH_IS_BACK };
            alarm.reached(after(fault.last, quiet))
        };
        if self.listing == Listing::Complete && self.watch_fault.take_if(is_back).is_some() {
            self.pacing.status_is_current = false;
        }
    }
}
