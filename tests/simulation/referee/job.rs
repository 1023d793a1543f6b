//! The referee of one job: what it keeps track of, and which rules each event calls for.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::pod::{PodTruth, has_failed};
use crate::{
    files::CONTAINER_PREFIX,
    kubelet::{self, STOP},
    outage::Purpose,
    schedule::HOME,
    server::{Call, Change, Kind, Object, Reply, Server},
    status_rules,
    world::{items, text},
};

/// What the schedule excuses.
#[derive(Clone, Copy, Default)]
pub struct Conditions {
    /// There are no faults, so the operator has no excuse for being slow.
    pub is_calm: bool,
    /// The most that two clocks differ. It is allowed for only where a time from one clock is read by another.
    pub skew: SignedDuration,
}

#[derive(Default)]
pub struct JobReferee {
    pub name: String,
    /// It is empty until the job is created.
    pub uid: String,
    pub now: Timestamp,
    pub conditions: Conditions,
    pub is_gone: bool,
    /// The job's last state, and each generation of it.
    job: Option<Arc<Object>>,
    pub generations: Vec<Arc<Object>>,
    /// By UID, deleted ones too.
    pub pods: BTreeMap<String, PodTruth>,
    /// The namespaces that have ever had the label that cluster jobs select.
    pub labelled: BTreeSet<String>,
    pub pages: BTreeMap<String, Arc<Object>>,
    /// Patches on their way: the operator, the pod's name, and the UID that it had when the patch left.
    pub patches: Vec<(usize, String, String)>,
    pub operators: BTreeMap<usize, Knowledge>,
    /// When it was stored that the job ends.
    pub verdict_at: Option<Timestamp>,
    /// When the job last stored a result, or finished.
    pub progress_at: Timestamp,
    /// When a request of each purpose last failed.
    pub failed_at: BTreeMap<Purpose, Timestamp>,
    /// By the pod's name.
    pub failed_pod_reads: BTreeMap<String, usize>,
    /// The purposes for which the operator has lacked a right.
    pub forbidden: BTreeSet<Purpose>,
    /// The reasons for which the job has been stalled.
    pub stalls: BTreeSet<String>,
}

/// What an operator cannot claim not to know.
#[derive(Default)]
pub struct Knowledge {
    pub began: Timestamp,
    /// By the pod's UID, when the last change that its watch has brought was stored, and when it was brought.
    pub shown: BTreeMap<String, (Timestamp, Timestamp)>,
    /// How far its clock is ahead.
    pub skew: SignedDuration,
    /// An index into the generations, and since when.
    pub generation: usize,
    pub since: Timestamp,
    /// Each controller has a watch of jobs, so an event has surely reached the planner once it was delivered twice.
    delivered: Vec<String>,
    /// Pods that it has been shown to exit with an error, and when it was shown the last.
    pub failures: BTreeSet<String>,
    pub last_failure: Timestamp,
}

/// How a job ended, for comparing runs.
#[derive(Debug, PartialEq)]
pub struct End {
    pub reason: String,
    /// `Outcome/Reason` by pod name.
    pub outcomes: Vec<(String, String)>,
    /// The reasons for which it was stalled on the way.
    pub stalls: BTreeSet<String>,
}

fn added(call: &Call) -> &[Value] {
    items(&call.body["spec"]["ephemeralContainers"])
}

fn is_stop(call: &Call) -> bool {
    added(call).iter().any(|container| kubelet::env(container, STOP).is_some())
}

impl JobReferee {
    pub fn new(name: &str, conditions: Conditions) -> JobReferee {
        JobReferee { name: name.into(), conditions, ..JobReferee::default() }
    }

    pub fn job(&self) -> &Value {
        self.job.as_ref().map_or(&Value::Null, |job| &job.value)
    }

    pub fn is_cluster_job(&self) -> bool {
        self.job()["metadata"]["namespace"].is_null()
    }

    /// The name that a container of the template gets, less any suffix.
    pub fn name_for(&self, container: &Value) -> String {
        format!("{}{}", if self.keeps_files() { CONTAINER_PREFIX } else { "" }, text(&container["name"]))
    }

    pub fn namespace_stored(&mut self, change: &Change) {
        let meta = &change.new.value["metadata"];
        self.labelled.extend((meta["labels"]["app"] == "web").then(|| text(&meta["name"]).into()));
        let its_pods = self.pods.values_mut().filter(|it| it.pod.value["metadata"]["namespace"] == meta["name"]);
        its_pods.for_each(|pod| (pod.undisturbed, pod.may_have_left) = (false, true));
    }

    pub fn is_finished(&self) -> bool {
        self.job()["status"]["completionTime"].is_string()
    }

    pub fn is_being_deleted(&self) -> bool {
        self.job()["metadata"]["deletionTimestamp"].is_string()
    }

    pub fn started(&mut self, operator: usize, skew: SignedDuration) {
        let generation = self.generations.len().saturating_sub(1);
        self.operators
            .insert(operator, Knowledge { began: self.now, skew, generation, since: self.now, ..Knowledge::default() });
    }

    pub fn delivered(&mut self, operator: usize, watch: &Call, change: &Change) {
        // A watch may be another job's, and a pod that has left it or whose namespace is not selected is not shown.
        let (pod, by_label) = (&change.new.value, !self.job()["spec"]["namespaceSelector"].is_null());
        let is_shown = watch.namespace.is_none() == self.is_cluster_job()
            && watch.selects(pod)
            && (!by_label || pod["metadata"]["namespace"] == HOME);
        let Some(knowledge) = self.operators.get_mut(&operator) else { return };
        let meta = &change.new.value["metadata"];
        if change.kind == Kind::Pod {
            if is_shown {
                knowledge.shown.insert(text(&meta["uid"]).into(), (change.at, self.now));
            }
            if is_shown && has_failed(&self.uid, pod) && knowledge.failures.insert(text(&meta["uid"]).into()) {
                knowledge.last_failure = self.now;
            }
        } else if meta["uid"] == *self.uid {
            let version = text(&meta["resourceVersion"]);
            let generation = meta["generation"].as_u64().unwrap() as usize - usize::from(!change.deleted);
            if !knowledge.delivered.iter().any(|it| it == version) {
                knowledge.delivered.push(version.into());
            } else if generation > knowledge.generation {
                (knowledge.generation, knowledge.since) = (generation, self.now);
            }
        }
    }

    pub fn sent(&mut self, operator: usize, call: &Call, server: &Server) -> Result<(), String> {
        match Purpose::of(call) {
            Purpose::WritePage => self.check_page_write(operator),
            Purpose::PatchPod => self.patch_sent(operator, call, server),
            _ => Ok(()),
        }
    }

    fn patch_sent(&mut self, operator: usize, call: &Call, server: &Server) -> Result<(), String> {
        let live = server.get(Kind::Pod, &call.name).map_or("", |pod| text(&pod["metadata"]["uid"]));
        let uid = call.body["metadata"]["uid"].as_str().unwrap_or(live);
        if is_stop(call) {
            return added(call).iter().try_for_each(|stopper| self.check_stop(uid, stopper));
        }
        self.patches.push((operator, call.name.clone(), uid.into()));
        self.check_patch(operator, uid)?;
        self.check_fields(operator, uid)?;
        self.check_availability(operator, uid)?;
        if let Some(pod) = self.pods.get_mut(uid) {
            pod.first_patched_at.get_or_insert(self.now);
            pod.first_patched_by.get_or_insert(operator);
        }
        Ok(())
    }

    pub fn arrived(&mut self, operator: usize, call: &Call, reply: Option<&Reply>) -> Result<(), String> {
        if Purpose::of(call) == Purpose::PatchPod && !is_stop(call) {
            let named = |uid: &str| call.body["metadata"]["uid"].as_str().is_none_or(|it| it == uid);
            let ours =
                |(sender, name, uid): &(usize, String, String)| *sender == operator && *name == call.name && named(uid);
            let patch = self.patches.iter().position(ours).map(|index| self.patches.remove(index));
            if let Some(pod) = patch.and_then(|(.., uid)| self.pods.get_mut(&uid)) {
                pod.has_refused |= matches!(reply, Some(Err(_)));
            }
        }
        let is_deletion = call.method == http::Method::DELETE && matches!(reply, Some(Ok(_)));
        if is_deletion { self.check_deletion(operator) } else { Ok(()) }
    }

    pub fn pod_stored(&mut self, change: &Change) -> Result<(), String> {
        let uid = text(&change.new.value["metadata"]["uid"]);
        let new = || PodTruth::new(change.new.clone(), self.operators.is_empty());
        let truth = self.pods.entry(uid.into()).or_insert_with(new);
        let was_injected = truth.is_injected();
        truth.update(&self.uid, change);
        if truth.is_injected() && !was_injected {
            self.check_injection(uid)?;
            self.check_containers(uid)?;
        }
        Ok(())
    }

    pub fn job_stored(&mut self, change: &Change) -> Result<(), String> {
        let job = &change.new.value;
        if job["metadata"]["generation"].as_u64() > Some(self.generations.len() as u64) {
            self.generations.push(change.new.clone());
        }
        (self.uid, self.is_gone) = (text(&job["metadata"]["uid"]).into(), change.deleted);
        let old = self.job.replace(change.new.clone());
        if change.deleted {
            self.check_departure()?;
        }
        let before = old.as_ref().map_or(&Value::Null, |old| &old.value["status"]);
        if *before == job["status"] {
            return Ok(());
        }
        if self.is_finished() {
            self.progress_at = self.now;
        }
        status_rules::check(before, &job["status"])?;
        self.check_stall()?;
        self.check_counts()
    }

    /// A patch may have landed since the job finished.
    pub fn check_end(&self) -> Result<(), String> {
        if self.is_finished() { self.check_counts() } else { Ok(()) }
    }

    pub fn end(&self) -> End {
        let results = self.pods.values().filter_map(|pod| pod.result.as_ref());
        let outcome = |it: &Value| {
            let stop = it["stopped"].as_bool().map_or("", |stopped| if stopped { "/stopped" } else { "/running" });
            (text(&it["pod"]).into(), format!("{}/{}{stop}", text(&it["outcome"]), text(&it["reason"])))
        };
        let mut outcomes: Vec<_> = results.map(outcome).collect();
        outcomes.sort();
        let finished = status_rules::condition(&self.job()["status"], "Finished");
        let reason = if self.is_finished() { text(&finished["reason"]) } else { "Deleted" };
        End { reason: reason.into(), outcomes, stalls: self.stalls.clone() }
    }
}
