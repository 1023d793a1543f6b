//! Which finalizers the job should have.

use std::time::Duration;

use crate::{
    api::{KRUISE_FINALIZER, STOP_FINALIZER, limits::StopPolicy},
    planner::{overview::Overview, timing::Alarm},
    time::after,
};

/// How long the finalizer holds a deleted job. This leaves time, within the 45 s that are promised, for the write that
/// removes the finalizer.
const LONGEST_HOLD: Duration = Duration::from_secs(42);
/// An operator that was away when the job was deleted still gets this long to send the stoppers.
const SHORTEST_HOLD: Duration = Duration::from_secs(10);
/// A new job that has waited this long for the list of pods gets the finalizer meanwhile. The jobs that pile up behind
/// one list then need one write each, not two, when it arrives.
const SLOW_LIST: Duration = Duration::from_millis(100);

/// The finalizers to write, or None if no write is needed.
pub fn wanted(all: Overview, alarm: &mut Alarm) -> Option<Vec<String>> {
    let job = &all.writer.job;
    // The API server may refuse every other write to an invalid job until the job's status says that it is invalid.
    if job.is_live() && all.job.spec_error.is_some() && job.status.observed_generation.is_none() {
        return None;
    }
    let ours = may_have_containers_to_stop(all, alarm);
    if ours == job.has_finalizer(STOP_FINALIZER) && !job.has_finalizer(KRUISE_FINALIZER) {
        return None;
    }
    let others = job.finalizers.iter().filter(|it| ![KRUISE_FINALIZER, STOP_FINALIZER].contains(&it.as_str()));
    Some(others.cloned().chain(ours.then(|| STOP_FINALIZER.into())).collect())
}

fn may_have_containers_to_stop(all: Overview, alarm: &mut Alarm) -> bool {
    let job = &all.writer.job;
    let has_it = job.has_finalizer(STOP_FINALIZER);
    if !all.writer.needs_pods() || all.job.spec.stop_policy == StopPolicy::Leave {
        return false;
    }
    if let Some(deleted) = job.deleted {
        let seen = all.job.deletion_seen.unwrap_or(alarm.now);
        let limit = after(deleted.min(seen), LONGEST_HOLD).max(after(seen, SHORTEST_HOLD));
        let all_stopped = all.is_informed() && all.fleet.claims().is_empty();
        return !all_stopped && !alarm.reached(limit);
    }
    if all.is_informed() {
        let keeps_it_for_more_pods = has_it && all.can_claim();
        return !all.fleet.claims().is_empty() || keeps_it_for_more_pods;
    }
    has_it || (expects_to_inject(all) && alarm.reached(after(all.job.started, SLOW_LIST)))
}

fn expects_to_inject(all: Overview) -> bool {
    all.old_status().start_time.is_none()
        && all.job.spec_error.is_none()
        && all.job.may_inject()
        && all.fleet.room(all.job) > 0
}
