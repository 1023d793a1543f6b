//! Stopping: only for a cause, only our own container, and told truly.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{PodTruth, Referee, require, time};
use crate::{
    kubelet::{self, Stopper},
    world::{items, text},
};

impl Referee {
    fn has_timed_out(&self, pod: &PodTruth) -> bool {
        let timeout = self.job()["spec"]["podTimeoutSeconds"].as_u64().map(Duration::from_secs);
        pod.started_at.zip(timeout).is_some_and(|(start, timeout)| self.now >= start + timeout)
    }

    /// Whether a stopper would end a container that runs now.
    fn could_be_stopped(&self, pod: &PodTruth) -> bool {
        let works = matches!(kubelet::stopper(&pod.pod.value), Stopper::Works { .. });
        works && self.job()["spec"]["stopPolicy"] != "Leave" && pod.state()["running"].is_object() && !pod.is_leaving()
    }

    /// A stopper's patch is leaving.
    pub(super) fn check_stop(&self, uid: &str, stopper: &Value) -> Result<(), String> {
        let (job, pod) = (self.job(), &self.pods[uid]);
        let ours = pod.container().map(|it| kubelet::container_id(&pod.pod.value, text(&it["name"])));
        require(items(&stopper["command"]).last().map(text) == ours.as_deref(), || {
            format!("promise 6: {stopper} for {uid}")
        })?;
        let deadline = job["spec"]["activeDeadlineSeconds"].as_u64().map(Duration::from_secs);
        let overdue = deadline.is_some_and(|it| self.now >= time(&job["metadata"]["creationTimestamp"]).unwrap() + it);
        let ordered = job["spec"]["cancel"] == true || job["metadata"]["deletionTimestamp"].is_string();
        let has_cause = job["spec"]["stopPolicy"] != "Leave" && (overdue || ordered || self.has_timed_out(pod));
        require(has_cause, || format!("{uid} is stopped for no cause"))
    }

    pub(super) fn check_stop_result(&self, record: &Value) -> Result<(), String> {
        let pod = &self.pods[text(&record["uid"])];
        let is_cut_short = ["PodTimeout", "DeadlineExceeded", "Cancelled"].contains(&text(&record["reason"]));
        let is_over = pod.state()["terminated"].is_object();
        let just_started = pod.started_at.is_some_and(|start| self.now < start + Duration::from_secs(2));
        let truthful = match record["stopped"].as_bool() {
            None => !is_cut_short,
            Some(true) => is_over || pod.state()["waiting"]["reason"] == "RunContainerError",
            Some(false) => !(self.is_calm && self.could_be_stopped(pod)) || just_started,
        };
        require(truthful && (record["reason"] != "PodTimeout" || self.has_timed_out(pod)), || {
            format!("stopping: {record}")
        })
    }

    pub(super) fn check_page_write(&self, operator: usize) -> Result<(), String> {
        let known = self.generations.get(self.known_generation(operator));
        let deleting = known.is_some_and(|job| job.value["metadata"]["deletionTimestamp"].is_string());
        require(!deleting, || "a job that is being deleted writes a page".into())
    }

    /// The job has gone.
    pub(super) fn check_departure(&self) -> Result<(), String> {
        if !self.is_calm {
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
        let long_running = |pod: &PodTruth| {
            pod.started_at.is_some_and(|start| self.now > start + Duration::from_secs(2) && waited_for(pod, start))
        };
        let left =
            self.pods.iter().find(|(_, pod)| pod.result.is_none() && self.could_be_stopped(pod) && long_running(pod));
        require(left.is_none(), || format!("the job has gone and left {} running", left.unwrap().0))
    }
}
