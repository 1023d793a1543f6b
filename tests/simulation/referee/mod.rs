//! Sees every request and every stored change, and checks the promises after each. It knows what really happened,
//! which the operator does not, and nothing of how the operator works.

mod limits;
mod results;

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::{
    kubelet,
    server::{Call, Change, Kind, Object, Server},
    status_rules,
    world::{items, text},
};

#[derive(Default)]
pub struct Referee {
    pub now: Timestamp,
    complaint: Option<String>,
    /// The job's last state, and each generation of it.
    job: Option<Arc<Object>>,
    generations: Vec<Arc<Object>>,
    /// By UID, deleted ones too.
    pods: BTreeMap<String, PodTruth>,
    pages: BTreeMap<String, Arc<Object>>,
    /// Patches on their way: the operator, the pod's name, and the UID that it had when the patch left.
    patches: Vec<(usize, String, String)>,
    operators: BTreeMap<usize, Knowledge>,
    /// When it was stored that the job ends.
    verdict_at: Option<Timestamp>,
}

struct PodTruth {
    pod: Arc<Object>,
    deleted: bool,
    ever_matched: bool,
    ever_patched: bool,
    result: Option<Value>,
}

/// What an operator cannot claim not to know.
#[derive(Default)]
struct Knowledge {
    /// An index into the generations, and since when.
    generation: usize,
    since: Timestamp,
    /// Each controller has a watch of jobs, so an event has surely reached the planner once it was delivered twice.
    delivered: Vec<String>,
}

/// How a run ended, for comparing runs.
#[derive(Debug, PartialEq)]
pub struct End {
    pub reason: String,
    /// `Outcome/Reason` by pod name.
    pub outcomes: Vec<(String, String)>,
}

impl PodTruth {
    fn container(&self) -> Option<&str> {
        let containers = items(&self.pod.value["spec"]["ephemeralContainers"]);
        let ours = containers.iter().find(|it| items(&it["env"]).iter().any(|it| it["name"] == "KRUISE_EJOB_ID"));
        ours.map(|container| text(&container["name"]))
    }

    fn is_injected(&self) -> bool {
        self.container().is_some()
    }

    fn state(&self) -> &Value {
        self.container().map_or(&Value::Null, |container| kubelet::state(&self.pod.value, container))
    }

    fn is_leaving(&self) -> bool {
        self.deleted || kubelet::is_leaving(&self.pod.value)
    }
}

impl Referee {
    pub fn complain(&mut self, complaint: String) {
        self.complaint.get_or_insert(complaint);
    }

    pub fn has_complaint(&self) -> bool {
        self.complaint.is_some()
    }

    fn hold(&mut self, checked: Result<(), String>) {
        self.complaint = self.complaint.take().or(checked.err());
    }

    fn job(&self) -> &Value {
        self.job.as_ref().map_or(&Value::Null, |job| &job.value)
    }

    pub fn started(&mut self, operator: usize) {
        let generation = self.generations.len().saturating_sub(1);
        self.operators.insert(operator, Knowledge { generation, since: self.now, delivered: Vec::new() });
    }

    pub fn delivered(&mut self, operator: usize, change: &Change) {
        let Some(knowledge) = self.operators.get_mut(&operator).filter(|_| change.kind == Kind::Job) else { return };
        let meta = &change.new.value["metadata"];
        let version = text(&meta["resourceVersion"]);
        let generation = meta["generation"].as_u64().unwrap() as usize - usize::from(!change.deleted);
        if !knowledge.delivered.iter().any(|it| it == version) {
            knowledge.delivered.push(version.into());
        } else if generation > knowledge.generation {
            (knowledge.generation, knowledge.since) = (generation, self.now);
        }
    }

    pub fn sent(&mut self, operator: usize, call: &Call, server: &Server) {
        if self.has_complaint() || call.kind != Kind::Pod || call.method == http::Method::GET {
            return;
        }
        if call.subresource != "ephemeralcontainers" {
            return self.complain(format!("promise 6: a write to a pod: {call:?}"));
        }
        let live = server.get(Kind::Pod, &call.name).map_or("", |pod| text(&pod["metadata"]["uid"]));
        let uid = call.body["metadata"]["uid"].as_str().unwrap_or(live).to_owned();
        self.patches.push((operator, call.name.clone(), uid.clone()));
        self.hold(self.check_patch(operator, &uid));
        if let Some(pod) = self.pods.get_mut(&uid) {
            pod.ever_patched = true;
        }
    }

    /// The request has been applied, or never will be.
    pub fn arrived(&mut self, operator: usize, call: &Call, applied: bool) {
        if call.subresource == "ephemeralcontainers" {
            let named = |uid: &str| call.body["metadata"]["uid"].as_str().is_none_or(|it| it == uid);
            let ours =
                |(sender, name, uid): &(usize, String, String)| *sender == operator && *name == call.name && named(uid);
            self.patches.iter().position(ours).map(|index| self.patches.remove(index));
        }
        if applied && !self.has_complaint() && call.method == http::Method::DELETE {
            self.hold(self.check_deletion());
        }
    }

    pub fn stored(&mut self, change: &Change) {
        let checked = match change.kind {
            _ if self.has_complaint() => return,
            Kind::Pod => self.pod_stored(change),
            Kind::Page => self.page_stored(change),
            Kind::Job => self.job_stored(change),
            Kind::Event => Ok(()),
        };
        self.hold(checked);
    }

    fn pod_stored(&mut self, change: &Change) -> Result<(), String> {
        let uid = text(&change.new.value["metadata"]["uid"]);
        let new = || PodTruth {
            pod: change.new.clone(),
            deleted: false,
            ever_matched: false,
            ever_patched: false,
            result: None,
        };
        let truth = self.pods.entry(uid.into()).or_insert_with(new);
        let was_injected = truth.is_injected();
        (truth.pod, truth.deleted) = (change.new.clone(), change.deleted);
        truth.ever_matched |= change.new.value["metadata"]["labels"]["app"] == "web";
        if truth.is_injected() && !was_injected { self.check_injection(uid) } else { Ok(()) }
    }

    fn job_stored(&mut self, change: &Change) -> Result<(), String> {
        let job = &change.new.value;
        if job["metadata"]["generation"].as_u64() > Some(self.generations.len() as u64) {
            self.generations.push(change.new.clone());
        }
        let old = self.job.replace(change.new.clone());
        let before = old.as_ref().map_or(&Value::Null, |old| &old.value["status"]);
        if *before == job["status"] {
            return Ok(());
        }
        status_rules::check(before, &job["status"])?;
        self.check_counts()
    }

    pub fn end(&mut self) -> Result<End, String> {
        self.complaint.take().map_or(Ok(()), Err)?;
        let status = &self.job()["status"];
        if status["completionTime"].is_string() {
            self.check_counts()?;
        }
        let results = self.pods.values().filter_map(|pod| pod.result.as_ref());
        let mut outcomes: Vec<_> = results
            .map(|it| (text(&it["pod"]).into(), format!("{}/{}", text(&it["outcome"]), text(&it["reason"]))))
            .collect();
        outcomes.sort();
        let reason = if status["completionTime"].is_string() {
            text(&status_rules::condition(status, "Finished")["reason"])
        } else {
            "Deleted"
        };
        Ok(End { reason: reason.into(), outcomes })
    }
}

fn require(holds: bool, broken: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(broken()) }
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
