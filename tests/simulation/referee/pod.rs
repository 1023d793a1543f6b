//! What has really happened to one pod, as far as one job is concerned.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{files::Collected, readiness::Health, time};
use crate::{
    kubelet::{self, JOB_ID},
    server::{Change, Object},
    world::{items, text},
};

pub struct PodTruth {
    pub pod: Arc<Object>,
    pub deleted: bool,
    pub ever_matched: bool,
    /// It was there before any operator, and nobody has changed it since.
    pub undisturbed: bool,
    pub first_patched_at: Option<Timestamp>,
    pub first_patched_by: Option<usize>,
    /// The server has turned a patch down for something about the pod.
    pub has_refused: bool,
    pub injected_at: Option<Timestamp>,
    /// When the last of the job's containers ended.
    pub ended_at: Option<Timestamp>,
    pub health: Health,
    /// It or its namespace has had its label changed.
    pub may_have_left: bool,
    /// The job's containers in the pod, by name, each with when it started.
    containers: BTreeMap<String, Option<Timestamp>>,
    /// How often its app has ended, whether that was ever for memory, and whether a command of the job's ran then.
    pub app_ends: usize,
    pub had_oom_kill: bool,
    pub had_oom_kill_under_command: bool,
    pub collected: Vec<Collected>,
    /// Its containers were told to go before the store had their files.
    pub was_released_early: bool,
    pub result: Option<Value>,
}

/// The containers that the job with this UID has injected into a pod.
pub fn containers_of<'a>(job: &str, pod: &'a Value) -> impl Iterator<Item = &'a Value> {
    items(&pod["spec"]["ephemeralContainers"]).iter().filter(move |it| kubelet::env(it, JOB_ID) == Some(job))
}

/// Whether they have all exited, and one of them with an error.
pub fn has_failed(job: &str, pod: &Value) -> bool {
    let code = |container: &Value| kubelet::state(pod, text(&container["name"]))["terminated"]["exitCode"].as_i64();
    let codes: Option<Vec<_>> = containers_of(job, pod).map(code).collect();
    codes.is_some_and(|codes| codes.iter().any(|code| *code != 0))
}

impl PodTruth {
    pub fn new(pod: Arc<Object>, undisturbed: bool) -> PodTruth {
        PodTruth {
            pod,
            deleted: false,
            ever_matched: false,
            undisturbed,
            first_patched_at: None,
            first_patched_by: None,
            has_refused: false,
            injected_at: None,
            ended_at: None,
            health: Health::default(),
            may_have_left: false,
            containers: BTreeMap::new(),
            app_ends: 0,
            had_oom_kill: false,
            had_oom_kill_under_command: false,
            collected: Vec::new(),
            was_released_early: false,
            result: None,
        }
    }

    pub fn update(&mut self, job: &str, change: &Change) {
        let pod = &change.new.value;
        let (before, app) = (kubelet::app_status(&self.pod.value), kubelet::app_status(pod));
        let is_oom_kill = app["lastState"]["terminated"]["reason"] == "OOMKilled";
        self.had_oom_kill |= is_oom_kill;
        if before["state"]["running"].is_object() && app["state"]["running"].is_null() {
            self.app_ends += 1;
            self.had_oom_kill_under_command |= is_oom_kill && self.running_since().next().is_some();
        }
        self.health.update(pod, change.deleted, change.at);
        self.may_have_left |= self.pod.value["metadata"]["labels"] != pod["metadata"]["labels"];
        (self.pod, self.deleted) = (change.new.clone(), change.deleted);
        self.undisturbed &= change.old.is_none();
        self.ever_matched |= pod["metadata"]["labels"]["app"] == "web";
        for name in containers_of(job, pod).map(|container| text(&container["name"])) {
            let (state, started) = (kubelet::state(pod, name), self.containers.entry(name.into()).or_default());
            // A short command is never shown running.
            let shown = state["running"].is_object().then_some(change.at);
            *started = started.or(shown).or_else(|| time(&state["terminated"]["startedAt"]));
        }
        self.injected_at = self.injected_at.or(self.is_injected().then_some(change.at));
        self.ended_at = self.ended_at.or(self.has_ended().then_some(change.at));
    }

    pub fn ever_patched(&self) -> bool {
        self.first_patched_at.is_some()
    }

    pub fn is_injected(&self) -> bool {
        !self.containers.is_empty()
    }

    pub fn is_leaving(&self) -> bool {
        self.deleted || kubelet::is_leaving(&self.pod.value)
    }

    /// The names of the job's containers, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.containers.keys().map(String::as_str)
    }

    pub fn state(&self, container: &str) -> &Value {
        kubelet::state(&self.pod.value, container)
    }

    pub fn states(&self) -> impl Iterator<Item = &Value> {
        self.names().map(|name| self.state(name))
    }

    pub fn has_ended(&self) -> bool {
        self.is_injected() && self.states().all(|state| state["terminated"].is_object())
    }

    pub fn has_succeeded(&self) -> bool {
        self.is_injected() && self.states().all(|state| state["terminated"]["exitCode"] == 0)
    }

    pub fn waits_for(&self, reason: &str) -> bool {
        self.states().any(|state| state["waiting"]["reason"] == reason)
    }

    pub fn first_start(&self) -> Option<Timestamp> {
        self.containers.values().flatten().copied().min()
    }

    /// When each container that runs now was started.
    pub fn running_since(&self) -> impl Iterator<Item = Timestamp> {
        self.containers.iter().filter(|(name, _)| self.state(name)["running"].is_object()).filter_map(|(_, it)| *it)
    }
}
