//! Promises 1, 2, 3, 5 and 7: what may be injected, and what may be deleted.

use std::time::Duration;

use serde_json::Value;

use super::{job::JobReferee, pod::PodTruth, require, time};
use crate::world::items;

/// An operator that has been taken over from may go on for this long, within its claims.
const PATCH_WINDOW: Duration = Duration::from_secs(10);

impl JobReferee {
    fn is_patched(&self, uid: &str, pod: &PodTruth) -> bool {
        let spec = &self.job()["spec"];
        let is_wanted =
            |name: &Value| items(&spec["template"]["ephemeralContainers"]).iter().any(|it| *name == self.name_for(it));
        let name_is_free = spec["uniqueNames"] == true
            || !items(&pod.pod.value["spec"]["ephemeralContainers"]).iter().any(|it| is_wanted(&it["name"]));
        let can_land = !pod.deleted && name_is_free;
        pod.is_injected() || can_land && self.patches.iter().any(|(.., other)| other == uid)
    }

    pub fn in_flight(&self) -> impl Iterator<Item = (&String, &PodTruth)> {
        self.pods.iter().filter(|(uid, pod)| {
            self.is_patched(uid, pod)
                && pod.result.is_none()
                && !pod.is_leaving()
                && (!pod.has_ended() || self.awaits_ready(pod))
        })
    }

    /// The highest value of a limit in these generations of the job.
    fn most(&self, field: &str, from_generation: usize) -> usize {
        let limit = |job: &Value| job["spec"][field].as_u64().map_or(usize::MAX, |it| it as usize);
        self.generations.iter().skip(from_generation).map(|job| limit(&job.value)).max().unwrap_or(usize::MAX)
    }

    /// As `patched` joins those in flight.
    fn check_limits(&self, patched: &str, from_generation: usize) -> Result<(), String> {
        let in_flight: Vec<_> = self.in_flight().map(|(uid, _)| uid).collect();
        let parallelism = self.most("parallelism", from_generation);
        require(in_flight.len() <= parallelism, || {
            format!("promise 1: {in_flight:?} are in flight at parallelism {parallelism}")
        })?;
        let per_node = self.most("maxPerNode", from_generation);
        let node = |uid: &str| self.pods.get(uid).map(|pod| &pod.pod.value["spec"]["nodeName"]);
        let crowded = in_flight.iter().filter(|other| node(other) == node(patched)).count() > per_node;
        require(!crowded, || format!("{in_flight:?} are in flight at maxPerNode {per_node}"))?;
        let entered = self.pods.iter().filter(|(uid, pod)| self.is_patched(uid, pod)).count();
        let replicas = self.most("replicas", from_generation);
        require(entered <= replicas, || format!("promise 2: {entered} pods are entered at replicas {replicas}"))
    }

    pub fn known_generation(&self, operator: usize) -> usize {
        let knowledge = &self.operators[&operator];
        // An event of this very instant may not have been read yet.
        if knowledge.since < self.now { knowledge.generation } else { 0 }
    }

    /// A patch is leaving.
    pub fn check_patch(&self, operator: usize, uid: &str) -> Result<(), String> {
        let known = self.known_generation(operator);
        let allows = |job: &Value| {
            job["spec"]["paused"] != true
                && job["spec"]["cancel"] != true
                && job["spec"]["parallelism"] != 0
                && job["metadata"]["deletionTimestamp"].is_null()
        };
        let allowed = self.generations.iter().skip(known).any(|job| allows(&job.value));
        require(allowed, || {
            format!("promise 5: operator {operator} patches {uid} though it saw a pause, cancel or deletion")
        })?;

        let job = self.job();
        let deadline = time(&job["status"]["startTime"]).zip(job["spec"]["activeDeadlineSeconds"].as_u64());
        // The start time is from the clock of whichever operator stored it, and the patch is judged by its sender's.
        let skew = self.operators[&operator].skew;
        let end = [self.verdict_at, deadline.map(|(start, seconds)| start + Duration::from_secs(seconds + 1) - skew)];
        let grace = if self.operators.len() > 1 { PATCH_WINDOW } else { Duration::ZERO };
        let late = end.into_iter().flatten().any(|end| self.now > end + grace);
        require(!late, || format!("promise 5: operator {operator} patches {uid} after the job's end was decided"))?;

        // A pod that was given its slot earlier keeps it when a limit is lowered.
        let is_first = self.pods.get(uid).is_some_and(|pod| !pod.ever_patched());
        self.check_limits(uid, if is_first { known } else { 0 })
    }

    /// A patch has been applied.
    pub fn check_injection(&self, uid: &str) -> Result<(), String> {
        let pod = &self.pods[uid];
        require(pod.ever_matched && pod.ever_patched(), || {
            format!("promise 3: {uid} is injected, and was never meant")
        })?;
        let skipped = pod.result.as_ref().is_some_and(|result| result["outcome"] == "Skipped");
        require(!skipped, || format!("{uid} is injected after it was recorded as skipped"))?;
        self.check_limits(uid, 0)
    }

    /// The operator has deleted the job. The referee has not been shown that yet. An operator can only go by its own
    /// clock, so that is the one that counts.
    pub fn check_deletion(&self, operator: usize) -> Result<(), String> {
        let job = self.job();
        let failed_ttl = job["spec"]["ttlSecondsAfterFailed"].as_u64().filter(|_| job["status"]["phase"] == "Failed");
        let ttl = Duration::from_secs(failed_ttl.or(job["spec"]["ttlSecondsAfterFinished"].as_u64()).unwrap());
        let now = self.now + self.operators[&operator].skew;
        let due = job["spec"]["keep"] != true
            && time(&job["status"]["completionTime"]).is_some_and(|finish| now >= finish + ttl);
        require(due, || format!("promise 7: deleted early, at {now}: {job}"))
    }
}
