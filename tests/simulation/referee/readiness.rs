//! Promise 11: no Ready pod is entered past `maxUnavailable`, and no slot is freed by a Ready from before the command.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{job::JobReferee, pod::PodTruth, require};
use crate::{
    kubelet,
    probes::{self, NOTICES_WITHIN},
    schedule::HOME,
    world::{items, millis},
};

/// When a pod has been Ready, and when not.
#[derive(Default)]
pub struct Health {
    /// Each time that it has been Ready: from when, and until when if that is over.
    spells: Vec<(Timestamp, Option<Timestamp>)>,
    /// Since when it has been one of the selector's pods that is not Ready, if it is one now.
    down_since: Option<Timestamp>,
    pub was_ever_down: bool,
}

impl Health {
    pub fn update(&mut self, pod: &Value, is_deleted: bool, now: Timestamp) {
        let is_ready = probes::is_ready(pod) && !kubelet::is_leaving(pod) && !is_deleted;
        match self.spells.last_mut() {
            Some((_, until @ None)) => *until = (!is_ready).then_some(now),
            Some(_) | None => self.spells.extend(is_ready.then_some((now, None))),
        }
        let counts = pod["metadata"]["labels"]["app"] == "web" && pod["status"]["phase"] != "Failed" && !is_deleted;
        self.down_since = (counts && !is_ready).then(|| self.down_since.unwrap_or(now));
        self.was_ever_down |= !is_ready;
    }
}

impl JobReferee {
    /// Whether the pod's command has succeeded, and its slot is still needed. A timeout, a stop or a kill for memory
    /// may have failed such a pod.
    pub fn awaits_ready(&self, pod: &PodTruth) -> bool {
        let spec = &self.job()["spec"];
        let is_our_stopper = |it: &Value| {
            kubelet::env(it, kubelet::STOP).is_some_and(|mark| mark.starts_with(&format!("{}/", self.uid)))
        };
        let was_stopped = items(&pod.pod.value["spec"]["ephemeralContainers"]).iter().any(is_our_stopper);
        let may_have_failed = !spec["podTimeoutSeconds"].is_null() || was_stopped || pod.had_oom_kill;
        !spec["readyTimeoutSeconds"].is_null() && pod.has_succeeded() && !may_have_failed
    }

    /// A patch is leaving. The operator is held only to what it cannot claim not to know.
    pub fn check_availability(&self, operator: usize, uid: &str) -> Result<(), String> {
        let Some(pod) = self.pods.get(uid).filter(|pod| !pod.health.was_ever_down && !pod.ever_patched()) else {
            return Ok(());
        };
        let limit = |job: &Value| match &job["spec"]["maxUnavailable"] {
            Value::String(share) => {
                (self.pods.len() * share.trim_end_matches('%').parse::<usize>().unwrap() / 100).max(1)
            }
            count => count.as_u64().map_or(usize::MAX, |it| it as usize),
        };
        let most = self.generations.iter().skip(self.known_generation(operator)).map(|job| limit(&job.value)).max();
        let knowledge = &self.operators[&operator];
        let knows = |other: &str, since: Timestamp| {
            let shown = knowledge.shown.get(other).is_some_and(|(stored, told)| *stored >= since && *told < self.now);
            shown || since < knowledge.began
        };
        let is_member = |other: &PodTruth| {
            other.pod.value["metadata"]["namespace"] == HOME || self.job()["spec"]["allNamespaces"] == true
        };
        let down = self
            .pods
            .iter()
            .filter(|(other, it)| is_member(it) && it.health.down_since.is_some_and(|since| knows(other, since)));
        let in_flight = self.in_flight().filter(|(other, it)| {
            it.first_patched_by == Some(operator) || it.injected_at.is_some_and(|since| knows(other, since))
        });
        let mut others = Vec::from_iter(down.chain(in_flight).map(|(other, _)| other).filter(|other| *other != uid));
        others.sort();
        others.dedup();
        require(most.is_none_or(|most| others.len() < most), || {
            let name = &pod.pod.value["metadata"]["name"];
            format!("promise 11: {name} is patched while {others:?} are in flight or not Ready, and {most:?} may be")
        })
    }

    /// A result is being stored.
    pub fn check_stay(&self, record: &Value, pod: &PodTruth) -> Result<(), String> {
        let spec = &self.job()["spec"];
        if spec["readyTimeoutSeconds"].is_null() || record["outcome"] != "Succeeded" {
            return Ok(());
        }
        let stay = spec["minReadySeconds"].as_u64().map_or(millis(NOTICES_WITHIN), Duration::from_secs);
        let has_stayed = |(from, until): &(Timestamp, Option<Timestamp>)| {
            pod.ended_at.is_some_and(|ended| ended.max(*from) + stay <= until.unwrap_or(self.now))
        };
        require(pod.health.spells.iter().any(has_stayed), || {
            format!("promise 11: {record} has not stayed Ready since its command: {:?}", pod.health.spells)
        })
    }

    /// Whether anything has happened that may keep a job with `maxUnavailable` waiting.
    pub fn may_be_held_back(&self) -> bool {
        let has_limit = self.generations.iter().any(|job| !job.value["spec"]["maxUnavailable"].is_null());
        has_limit && self.pods.values().any(|pod| pod.health.was_ever_down || pod.may_have_left)
    }
}
