//! Sees every request and every stored change, and checks the promises after each. It knows what really happened,
//! which the operator does not, and nothing of how the operator works.

mod fields;
mod limits;
mod results;
mod stops;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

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
    /// No faults, so the operator has no excuse for being slow.
    pub is_calm: bool,
    /// For traffic that is not about a job.
    pub is_off: bool,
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
    first_patched_at: Option<Timestamp>,
    /// There before the job, and changed by nobody since.
    undisturbed: bool,
    started_at: Option<Timestamp>,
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
    /// Pods that it has been shown to exit with an error, and when it was shown the last.
    failures: BTreeSet<String>,
    last_failure: Timestamp,
}

/// How a run ended, for comparing runs.
#[derive(Debug, PartialEq)]
pub struct End {
    pub reason: String,
    /// `Outcome/Reason` by pod name.
    pub outcomes: Vec<(String, String)>,
}

impl PodTruth {
    fn ever_patched(&self) -> bool {
        self.first_patched_at.is_some()
    }

    fn container(&self) -> Option<&Value> {
        ours(&self.pod.value)
    }

    fn is_injected(&self) -> bool {
        self.container().is_some()
    }

    fn state(&self) -> &Value {
        state(&self.pod.value)
    }

    fn is_leaving(&self) -> bool {
        self.deleted || kubelet::is_leaving(&self.pod.value)
    }
}

fn ours(pod: &Value) -> Option<&Value> {
    items(&pod["spec"]["ephemeralContainers"]).iter().find(|it| kubelet::has_env(it, "KRUISE_EJOB_ID"))
}

fn state(pod: &Value) -> &Value {
    ours(pod).map_or(&Value::Null, |container| kubelet::state(pod, text(&container["name"])))
}

fn is_stop(call: &Call) -> bool {
    kubelet::has_env(&call.body["spec"]["ephemeralContainers"][0], "EJOB_STOP")
}

impl Referee {
    pub fn complain(&mut self, complaint: String) {
        self.complaint.get_or_insert(complaint);
    }

    /// How many are stored.
    pub fn results(&self) -> usize {
        self.pods.values().filter(|pod| pod.result.is_some()).count()
    }

    pub fn has_complaint(&self) -> bool {
        self.complaint.is_some()
    }

    pub fn complaint(&self) -> Option<String> {
        self.complaint.clone()
    }

    fn is_judging(&self) -> bool {
        !self.is_off && !self.has_complaint()
    }

    fn hold(&mut self, checked: Result<(), String>) {
        self.complaint = self.complaint.take().or(checked.err());
    }

    fn job(&self) -> &Value {
        self.job.as_ref().map_or(&Value::Null, |job| &job.value)
    }

    pub fn started(&mut self, operator: usize) {
        let generation = self.generations.len().saturating_sub(1);
        self.operators.insert(operator, Knowledge { generation, since: self.now, ..Knowledge::default() });
    }

    pub fn delivered(&mut self, operator: usize, change: &Change) {
        let Some(knowledge) = self.operators.get_mut(&operator) else { return };
        let meta = &change.new.value["metadata"];
        if change.kind == Kind::Pod {
            let failed = state(&change.new.value)["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0);
            if failed && knowledge.failures.insert(text(&meta["uid"]).into()) {
                knowledge.last_failure = self.now;
            }
            return;
        }
        let version = text(&meta["resourceVersion"]);
        let generation = meta["generation"].as_u64().unwrap() as usize - usize::from(!change.deleted);
        if !knowledge.delivered.iter().any(|it| it == version) {
            knowledge.delivered.push(version.into());
        } else if generation > knowledge.generation {
            (knowledge.generation, knowledge.since) = (generation, self.now);
        }
    }

    pub fn sent(&mut self, operator: usize, call: &Call, server: &Server) {
        if self.is_judging() && call.kind == Kind::Page && call.method != http::Method::GET {
            self.hold(self.check_page_write(operator));
        }
        if !self.is_judging() || call.kind != Kind::Pod || call.method == http::Method::GET {
            return;
        }
        if call.subresource != "ephemeralcontainers" {
            return self.complain(format!("promise 6: a write to a pod: {call:?}"));
        }
        let live = server.get(Kind::Pod, &call.name).map_or("", |pod| text(&pod["metadata"]["uid"]));
        let uid = call.body["metadata"]["uid"].as_str().unwrap_or(live).to_owned();
        if is_stop(call) {
            return self.hold(self.check_stop(&uid, &call.body["spec"]["ephemeralContainers"][0]));
        }
        self.patches.push((operator, call.name.clone(), uid.clone()));
        self.hold(self.check_patch(operator, &uid).and_then(|()| self.check_fields(operator, &uid)));
        if let Some(pod) = self.pods.get_mut(&uid) {
            pod.first_patched_at.get_or_insert(self.now);
        }
    }

    /// The request has been applied, or never will be.
    pub fn arrived(&mut self, operator: usize, call: &Call, applied: bool) {
        if call.subresource == "ephemeralcontainers" && !is_stop(call) {
            let named = |uid: &str| call.body["metadata"]["uid"].as_str().is_none_or(|it| it == uid);
            let ours =
                |(sender, name, uid): &(usize, String, String)| *sender == operator && *name == call.name && named(uid);
            self.patches.iter().position(ours).map(|index| self.patches.remove(index));
        }
        if applied && self.is_judging() && call.method == http::Method::DELETE {
            self.hold(self.check_deletion());
        }
    }

    pub fn stored(&mut self, change: &Change) {
        let checked = match change.kind {
            _ if !self.is_judging() => return,
            Kind::Pod => self.pod_stored(change),
            Kind::Page => self.page_stored(change),
            Kind::Job => self.job_stored(change),
            _ => Ok(()),
        };
        self.hold(checked);
    }

    fn pod_stored(&mut self, change: &Change) -> Result<(), String> {
        let uid = text(&change.new.value["metadata"]["uid"]);
        let new = || PodTruth {
            pod: change.new.clone(),
            deleted: false,
            ever_matched: false,
            first_patched_at: None,
            undisturbed: self.job.is_none(),
            started_at: None,
            result: None,
        };
        let truth = self.pods.entry(uid.into()).or_insert_with(new);
        let was_injected = truth.is_injected();
        (truth.pod, truth.deleted) = (change.new.clone(), change.deleted);
        truth.undisturbed &= change.old.is_none();
        if truth.state()["running"].is_object() {
            truth.started_at.get_or_insert(self.now);
        }
        truth.ever_matched |= change.new.value["metadata"]["labels"]["app"] == "web";
        if truth.is_injected() && !was_injected {
            self.check_injection(uid).and_then(|()| self.check_container(uid))
        } else {
            Ok(())
        }
    }

    fn job_stored(&mut self, change: &Change) -> Result<(), String> {
        let job = &change.new.value;
        if job["metadata"]["generation"].as_u64() > Some(self.generations.len() as u64) {
            self.generations.push(change.new.clone());
        }
        let old = self.job.replace(change.new.clone());
        if change.deleted {
            self.check_departure()?;
        }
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
        let outcome = |it: &Value| {
            let stop = it["stopped"].as_bool().map_or("", |stopped| if stopped { "/stopped" } else { "/running" });
            (text(&it["pod"]).into(), format!("{}/{}{stop}", text(&it["outcome"]), text(&it["reason"])))
        };
        let mut outcomes: Vec<_> = results.map(outcome).collect();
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
