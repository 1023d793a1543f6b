//! Promises 4 to 6: results are true and stand, the status counts them, and a finished job has left nobody out.

use serde_json::Value;

use super::{files::may_have_lost_files, job::JobReferee, pod::PodTruth, require};
use crate::{
    outage::Purpose,
    schedule::STEADY,
    server::Change,
    status_rules::condition,
    world::{items, text},
};

impl JobReferee {
    pub fn page_stored(&mut self, change: &Change) -> Result<(), String> {
        let page = &change.new.value;
        require(!self.is_finished() || self.ended_without_pages(), || {
            "a page is written after the job finished".into()
        })?;
        if !page["journal"]["verdict"].is_null() {
            self.verdict_at.get_or_insert(self.now);
        }
        let old = self.pages.insert(text(&page["metadata"]["name"]).into(), change.new.clone());
        let before = old.as_ref().map_or(&[][..], |old| items(&old.value["results"]));
        let added = items(&page["results"]).strip_prefix(before).ok_or("promise 4: a stored result has changed")?;
        for record in added {
            self.check_stop_result(record)?;
            self.check_logs(record)?;
            let has_budget = self.generations.iter().any(|job| !job.value["spec"]["maxFailures"].is_null());
            require(record["reason"] != "AppKilled" || has_budget || self.verdict_at.is_some(), || {
                format!("promise 6: the job goes on after {record}")
            })?;
            self.progress_at = self.now;
            let is_excused = self.is_excused(record);
            let is_the_jobs = |pod: &PodTruth| {
                let namespace =
                    if self.is_cluster_job() { &pod.pod.value["metadata"]["namespace"] } else { &Value::Null };
                self.selects(pod) && record["namespace"] == *namespace
            };
            require(self.pods.get(text(&record["uid"])).is_some_and(is_the_jobs), || format!("whose pod? {record}"))?;
            self.check_stay(record, &self.pods[text(&record["uid"])])?;
            self.check_files(record, &self.pods[text(&record["uid"])])?;
            let pod = self.pods.get_mut(text(&record["uid"])).ok_or("a result for a pod that never was")?;
            require(is_true(record, pod, self.failed_at.contains_key(&Purpose::ReadPod)) || is_excused, || {
                format!("a result is not true: {record} for {}", pod.pod.value)
            })?;
            require(pod.result.replace(record.clone()).is_none(), || format!("promise 4: a second result: {record}"))?;
        }
        Ok(())
    }

    /// No pod fails for a right that the operator lacks, unless the job is cut short and cannot wait for the right.
    /// A pod is also given up after eight failed reads, if the result says so.
    fn is_excused(&self, record: &Value) -> bool {
        let lacked = |purpose| self.forbidden.contains(&purpose) && self.may_be_cut_short();
        let was_unreadable = self.failed_pod_reads.get(text(&record["pod"])).is_some_and(|reads| *reads >= 8)
            && text(&record["message"]).starts_with("the pod could not be read");
        match text(&record["reason"]) {
            "Refused" => lacked(Purpose::PatchPod) && !self.pods[text(&record["uid"])].is_injected(),
            "Lost" => lacked(Purpose::ReadPod) || was_unreadable,
            "PatchFailed" => was_unreadable,
            _ => false,
        }
    }

    /// A deadline or cancel ends a job whose pages are refused. It must then fail, and say that results are missing.
    fn ended_without_pages(&self) -> bool {
        let failed = condition(&self.job()["status"], "JobFailed");
        text(&failed["message"]).contains("results could not be stored")
            && !["Completed", "PodsFailed"].contains(&text(&failed["reason"]))
            && (self.forbidden.contains(&Purpose::WritePage) || self.forbidden.contains(&Purpose::ReadPages))
            && self.may_be_cut_short()
    }

    pub fn check_counts(&self) -> Result<(), String> {
        let status = &self.job()["status"];
        let is_whole = self.is_finished() && !self.ended_without_pages();
        for (count, outcome) in [("succeeded", "Succeeded"), ("failed", "Failed"), ("skipped", "Skipped")] {
            let stored =
                self.pods.values().filter(|pod| pod.result.as_ref().is_some_and(|it| it["outcome"] == outcome)).count();
            let counted = status[count].as_u64().unwrap_or_default() as usize;
            let agrees = if is_whole { counted == stored } else { counted <= stored || count == "skipped" };
            require(agrees, || format!("the status has {counted} {count}, and the pages {stored}"))?;
        }
        if !is_whole {
            return Ok(());
        }
        if let Some((uid, _)) = self.pods.iter().find(|(_, pod)| pod.is_injected() && pod.result.is_none()) {
            return Err(format!("the job has finished with no result for {uid}, which it injected"));
        }
        require(condition(status, "Finished")["reason"] != "ResultsLost", || "no page was deleted".into())?;
        let ran_out =
            ["Completed", "PodsFailed", "NoTargets"].contains(&text(&condition(status, "Finished")["reason"]));
        let fewest = self.generations.iter().filter_map(|job| job.value["spec"]["replicas"].as_u64()).min();
        let had_room = fewest.is_none_or(|replicas| status["match"].as_u64() < Some(replicas));
        let steady_left_out =
            self.pods.values().any(|pod| pod.pod.value["metadata"]["name"] == STEADY && pod.result.is_none());
        require(!(ran_out && had_room && steady_left_out), || "the job has finished and left a target out".into())
    }
}

fn is_true(record: &Value, pod: &PodTruth, reads_have_failed: bool) -> bool {
    let containers = items(&record["containers"]);
    let has_true_exit = |container: &Value| {
        let exit = &pod.state(text(&container["name"]))["terminated"];
        // Nobody can read the message of a pod that has gone. If a pod cannot be read, the result has to say so.
        let is_said_to_be_missing = reads_have_failed
            && container["terminationMessage"].is_null()
            && text(&record["message"]).contains("termination message is missing");
        let same_message = container["terminationMessage"] == exit["message"] || pod.deleted || is_said_to_be_missing;
        !exit.is_null() && container["exitCode"] == exit["exitCode"] && same_message
    };
    let has_every_exit =
        containers.iter().map(|it| text(&it["name"])).eq(pod.names()) && containers.iter().all(has_true_exit);
    // A later end of the app hides an earlier one from an operator that was away.
    let saw_the_kill = pod.had_oom_kill_under_command && pod.app_ends == 1 && has_every_exit;
    match (text(&record["outcome"]), text(&record["reason"])) {
        ("Failed", "AppKilled") => pod.is_injected() && pod.had_oom_kill,
        _ if saw_the_kill => false,
        ("Succeeded", _) => has_every_exit && pod.has_succeeded(),
        ("Skipped", _) => !pod.is_injected() && pod.ever_matched,
        (_, "Error") => has_every_exit && pod.has_ended() && !pod.has_succeeded(),
        (_, "NotReady") => has_every_exit && pod.has_succeeded() && (pod.health.was_ever_down || reads_have_failed),
        (_, "Restarted") => has_every_exit && pod.has_succeeded() && pod.app_ends > 0,
        (_, "FilesNotCollected") => pod.is_injected() && may_have_lost_files(pod),
        (_, "PodGone") => pod.is_injected() && pod.is_leaving(),
        (_, "Lost") => pod.deleted,
        (_, "Refused") => !pod.is_injected() && pod.has_refused,
        (_, "PatchFailed") => pod.ever_patched(),
        (_, reason @ ("RunContainerError" | "ImagePullBackOff")) => pod.waits_for(reason),
        (_, "ContainerCreating" | "StartTimeout" | "DeadlineExceeded" | "Cancelled" | "PodTimeout") => {
            pod.is_injected()
        }
        _ => false,
    }
}
