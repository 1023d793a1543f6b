//! Stopping: only for a cause, only our own container, and told truly.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{job::JobReferee, pod::PodTruth, require, time};
use crate::{
    kubelet::{self, Stopper},
    world::{items, text},
};

/// The operator has surely heard of a container that has run for this long in a calm schedule.
const NOTICED: Duration = Duration::from_secs(2);

impl JobReferee {
    pub fn has_timed_out(&self, pod: &PodTruth) -> bool {
        let timeout = self.job()["spec"]["podTimeoutSeconds"].as_u64().map(Duration::from_secs);
        pod.first_start()
            .zip(timeout)
            .is_some_and(|(start, timeout)| self.now + self.conditions.skew >= start + timeout)
    }

    /// Whether the job is cancelled or being deleted, or its deadline may have passed.
    pub fn may_be_cut_short(&self) -> bool {
        let job = self.job();
        let deadline = job["spec"]["activeDeadlineSeconds"].as_u64().map(Duration::from_secs);
        let created = time(&job["metadata"]["creationTimestamp"]).unwrap();
        // The stored start time is rounded down to a second of its writer's clock.
        let started = time(&job["status"]["startTime"]).map_or(created, |start| start.min(created));
        let overdue = deadline.is_some_and(|deadline| self.now + self.conditions.skew >= started + deadline);
        overdue || job["spec"]["cancel"] == true || self.is_being_deleted()
    }

    /// The start of each container that runs now, and that the operator has no excuse for overlooking.
    fn plainly_running(&self, pod: &PodTruth) -> impl Iterator<Item = Timestamp> {
        pod.running_since().filter(|start| self.conditions.is_calm && self.now > *start + NOTICED && !pod.is_leaving())
    }

    /// Whether a stopper would be sent, and end a container. A pod in which one container cannot run fails for that,
    /// and its others run on: docs/stopping.md.
    fn could_be_stopped(&self, pod: &PodTruth) -> bool {
        let works = matches!(kubelet::stopper(&pod.pod.value), Stopper::Works { .. });
        works && self.job()["spec"]["stopPolicy"] != "Leave" && !pod.waits_for("RunContainerError")
    }

    /// A stopper's patch is leaving.
    pub fn check_stop(&self, uid: &str, stopper: &Value) -> Result<(), String> {
        let (pod, victim) = (&self.pods[uid], items(&stopper["command"]).last().map_or("", text));
        require(pod.names().any(|name| kubelet::container_id(&pod.pod.value, name) == victim), || {
            format!("promise 6: {stopper} for {uid}")
        })?;
        let has_cause = self.may_be_cut_short() || self.has_timed_out(pod);
        require(has_cause && self.job()["spec"]["stopPolicy"] != "Leave", || format!("{uid} is stopped for no cause"))
    }

    pub fn check_stop_result(&self, record: &Value) -> Result<(), String> {
        let pod = &self.pods[text(&record["uid"])];
        let is_cut_short = ["PodTimeout", "DeadlineExceeded", "Cancelled"].contains(&text(&record["reason"]));
        let is_over =
            |state: &Value| state["terminated"].is_object() || state["waiting"]["reason"] == "RunContainerError";
        let runs_on = self.plainly_running(pod).next().is_some();
        let truthful = match record["stopped"].as_bool() {
            None => !is_cut_short && !runs_on,
            Some(true) => pod.is_injected() && pod.states().all(is_over),
            Some(false) => !(is_cut_short && runs_on && self.could_be_stopped(pod)),
        };
        require(truthful && (record["reason"] != "PodTimeout" || self.has_timed_out(pod)), || {
            format!("stopping: {record}")
        })
    }

    pub fn check_page_write(&self, operator: usize) -> Result<(), String> {
        let known = self.generations.get(self.known_generation(operator));
        let deleting = known.is_some_and(|job| job.value["metadata"]["deletionTimestamp"].is_string());
        require(!deleting, || "a job that is being deleted writes a page".into())
    }

    /// The job has gone.
    pub fn check_departure(&self) -> Result<(), String> {
        if !self.conditions.is_calm {
            return Ok(());
        }
        let deleted_at = time(&self.job()["metadata"]["deletionTimestamp"]);
        let held = deleted_at.map(|since| self.now.duration_since(since).as_secs());
        require(held < Some(45), || format!("the deletion was held for {held:?} s"))?;
        // A container that had not started at the deletion is given until 5 s after its patch: docs/stopping.md.
        let waited_for = |pod: &PodTruth, start: Timestamp| {
            deleted_at.is_none_or(|deletion| start <= deletion)
                || pod.first_patched_at.is_some_and(|patch| start < patch + Duration::from_secs(5))
        };
        let long_running = |pod: &PodTruth| self.plainly_running(pod).any(|start| waited_for(pod, start));
        let left =
            self.pods.iter().find(|(_, pod)| pod.result.is_none() && self.could_be_stopped(pod) && long_running(pod));
        require(left.is_none(), || format!("the job has gone and left {} running", left.unwrap().0))
    }
}
