//! Which finalizers the job should have.

use std::time::Duration;

use super::{Planner, timing::Alarm};
use crate::{
    api::{KRUISE_FINALIZER, STOP_FINALIZER, limits::StopPolicy},
    time::after,
};

/// Leaves time, within the 45 s that are promised, for the write that removes the finalizer.
const LONGEST_HOLD: Duration = Duration::from_secs(42);
/// An operator that was away when the job was deleted still gets this long to send the stoppers.
const SHORTEST_HOLD: Duration = Duration::from_secs(10);
/// A new job that has waited this long for the list of pods gets the finalizer meanwhile. The jobs that pile up behind
/// one list then need one write each, not two, when it arrives.
const SLOW_LIST: Duration = Duration::from_millis(100);

impl Planner {
    /// None if they are as they should be.
    pub(super) fn wanted_finalizers(&self, alarm: &mut Alarm) -> Option<Vec<String>> {
        let job = self.job();
        // The server may refuse every other write to an invalid job until its status says that it is one.
        if job.is_live() && self.spec_error.is_some() && job.status.observed_generation.is_none() {
            return None;
        }
        let ours = self.may_have_containers_to_stop(alarm);
        if ours == job.has_finalizer(STOP_FINALIZER) && !job.has_finalizer(KRUISE_FINALIZER) {
            return None;
        }
        let others = job.finalizers.iter().filter(|it| ![KRUISE_FINALIZER, STOP_FINALIZER].contains(&it.as_str()));
        Some(others.cloned().chain(ours.then(|| STOP_FINALIZER.into())).collect())
    }

    fn may_have_containers_to_stop(&self, alarm: &mut Alarm) -> bool {
        let job = self.job();
        let has_it = job.has_finalizer(STOP_FINALIZER);
        if !self.needs_pods() || self.spec.stop_policy == StopPolicy::Leave {
            return false;
        }
        if let Some(deleted) = job.deleted {
            let seen = self.deletion_seen.unwrap_or(alarm.now);
            let limit = after(deleted.min(seen), LONGEST_HOLD).max(after(seen, SHORTEST_HOLD));
            let all_stopped = self.is_informed() && self.claims.is_empty();
            return !all_stopped && !alarm.reached(limit);
        }
        match self.is_informed() {
            true => !self.claims.is_empty() || has_it && self.can_claim(),
            false => has_it || self.expects_to_inject() && alarm.reached(after(self.started, SLOW_LIST)),
        }
    }

    fn expects_to_inject(&self) -> bool {
        self.job().status.start_time.is_none() && self.spec_error.is_none() && self.may_inject() && self.room() > 0
    }

    /// A container injected without the finalizer could not be stopped if the job were deleted.
    pub(super) fn is_guarded(&self) -> bool {
        self.publisher.is_there()
            && (self.spec.stop_policy == StopPolicy::Leave || self.publisher.keeps(STOP_FINALIZER))
    }
}
