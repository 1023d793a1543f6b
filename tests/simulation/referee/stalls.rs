//! Promise 5: a job goes on or says why not, and what it says is true.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::{job::JobReferee, require};
use crate::{
    network::Fault,
    outage::{Outage, Purpose, Victim},
    status_rules::condition,
    world::text,
};

/// A job that can go on stores a result or finishes within this time. It covers a handover, a pod that does not start
/// and a stop that has no effect, one after the other, with slow writes between them.
const PATIENCE: SignedDuration = SignedDuration::from_secs(150);
/// A finished job may wait for the longest backoff of a deletion.
const PATIENCE_ONCE_FINISHED: SignedDuration = SignedDuration::from_secs(340);
/// A status may name a failure for this long. A request hangs for 15 s, the operator believes in the failure for 30 s
/// and a `Retry-After`, and the write of the status can take 14 s.
const STALE_CAUSE: SignedDuration = SignedDuration::from_secs(65);

/// The requests that a reason for a stall blames, as in docs/api.md.
fn blamed(reason: &str, is_cluster_job: bool) -> &'static [Purpose] {
    match reason {
        "RecipesNotRead" => &[Purpose::ReadRecipes],
        "ResultsNotStored" => &[Purpose::ReadPages, Purpose::WritePage],
        // It has two watches. One may fail while the other's list is still awaited.
        "PodsNotListed" if is_cluster_job => &[Purpose::ListPods, Purpose::WatchPods],
        "PodsNotListed" => &[Purpose::ListPods],
        "PodsNotWatched" => &[Purpose::ListPods, Purpose::WatchPods],
        "FinalizerNotWritten" => &[Purpose::WriteFinalizers],
        "AccessDenied" => &[Purpose::PatchPod, Purpose::ReadPod, Purpose::ReadLog],
        "PatchFailed" => &[Purpose::PatchPod],
        "PodNotRead" => &[Purpose::ReadPod],
        "CannotCollectFiles" => &[Purpose::Files],
        _ => &[],
    }
}

impl JobReferee {
    /// The reason, if the job is unfinished and says that it is stalled.
    fn stall(&self) -> Option<&str> {
        let stalled = condition(&self.job()["status"], "Stalled");
        (stalled["status"] == "True" && !self.is_finished()).then(|| text(&stalled["reason"]))
    }

    /// A status has been stored.
    pub fn check_stall(&mut self) -> Result<(), String> {
        let Some(reason) = self.stall() else { return Ok(()) };
        let last_failure =
            blamed(reason, self.is_cluster_job()).iter().filter_map(|purpose| self.failed_at.get(purpose)).max();
        let is_held_back = reason == "PodsUnavailable" && self.may_be_held_back();
        require(is_held_back || last_failure.is_some_and(|time| self.now <= *time + STALE_CAUSE), || {
            format!(
                "promise 5: stalled by {reason} at {}, and such a request last failed at {last_failure:?}",
                self.now
            )
        })?;
        self.stalls.insert(reason.into());
        Ok(())
    }

    /// Whether one of the outages makes this job's requests for the purpose fail. A slow request does not fail.
    fn is_denied(&self, purpose: Purpose, outages: &[&Outage]) -> bool {
        outages.iter().any(|outage| {
            let is_another_jobs = matches!(&outage.victim, Victim::Object(name) if *name != self.name);
            outage.purposes.contains(&purpose) && !matches!(outage.fault, Fault::Delay(_)) && !is_another_jobs
        })
    }

    pub fn check_progress(&self, settled: Timestamp, outages: &[&Outage]) -> Result<(), String> {
        let quiet = self.now.duration_since(self.progress_at.max(settled));
        if self.is_gone || quiet < if self.is_finished() { PATIENCE_ONCE_FINISHED } else { PATIENCE } {
            return Ok(());
        }
        let is_denied = |purpose: &Purpose| self.is_denied(*purpose, outages);
        if self.is_finished() || self.is_being_deleted() {
            return require(is_denied(&Purpose::WriteFinalizers), || format!("it is still there after {quiet:#}"));
        }
        let stall = self.stall();
        let is_explained = stall.is_some_and(|reason| blamed(reason, self.is_cluster_job()).iter().any(is_denied));
        require(is_explained || is_denied(&Purpose::WriteStatus), || {
            format!("promise 5: no result for {quiet:#}, and the stall that it names is {stall:?}, under {outages:?}")
        })
    }
}
