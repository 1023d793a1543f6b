//! A pure state machine for one trigger. It is given the trigger, its pods, events and alerts, and the time, and returns
//! the requests to send.
//!
//! A firing is stored in the trigger's status before its job is created, and every write names the version that it was
//! worked out from. So the limits hold whichever operators run. `docs/architecture.md` has the whole argument.

mod cause;
mod condition;
mod firing;
mod fitness;
mod jobs;
mod ledger;
mod memory;
mod next_status;
mod pods;
mod protocol;
#[cfg(test)]
mod tests;
mod writer;

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::jiff::Timestamp;

pub use self::{
    cause::{Alert, ProbeFailure},
    fitness::{Approvals, TriggerSettings},
    protocol::{Answer, Request},
};
use self::{
    fitness::{Fit, Unfit},
    jobs::Jobs,
    memory::Memory,
    pods::{Lookout, Pods},
    writer::Writer,
};
use super::timing::Alarm;
use crate::api::{
    Uid,
    pod::Pod,
    trigger::{CauseKind, Trigger},
};

pub struct TriggerPlanner {
    settings: TriggerSettings,
    /// The latest version that is known to be stored.
    trigger: Trigger,
    memory: Memory,
    /// None until the recipes and policies are known.
    fitness: Option<Result<Arc<Fit>, Unfit>>,
    /// Why the pods or their events cannot be watched.
    watch_refusal: Option<String>,
    pods: Pods,
    /// For each pod in the status that the watch lacks and that has been asked for, whether it is known to have gone.
    absent_pods: BTreeMap<Uid, bool>,
    jobs: Jobs,
    writer: Writer,
    jobs_named: u64,
}

impl TriggerPlanner {
    pub fn new(trigger: Trigger, settings: TriggerSettings) -> TriggerPlanner {
        let (memory, pods, absent_pods, jobs, writer) = Default::default();
        let (fitness, watch_refusal, jobs_named) = (None, None, 0);
        let mut planner = TriggerPlanner {
            settings,
            trigger,
            memory,
            fitness,
            watch_refusal,
            pods,
            absent_pods,
            jobs,
            writer,
            jobs_named,
        };
        planner.follow_status();
        planner
    }

    pub fn trigger(&self) -> &Trigger {
        &self.trigger
    }

    /// After an edit of the spec, nothing fires until [`TriggerPlanner::check_against`] has been called.
    pub fn trigger_changed(&mut self, trigger: Trigger) {
        if trigger.uid == self.trigger.uid && self.trigger.is_older_than(&trigger) {
            self.replace(trigger);
        }
    }

    fn replace(&mut self, trigger: Trigger) {
        let selector = |it: &Trigger| it.spec.as_ref().ok().map(|spec| spec.selector.clone());
        if selector(&trigger) != selector(&self.trigger) {
            self.pods = Pods::default();
        }
        if (&trigger.spec, &trigger.author) != (&self.trigger.spec, &self.trigger.author) {
            self.fitness = None;
        }
        self.trigger = trigger;
        self.follow_status();
    }

    fn follow_status(&mut self) {
        let Some(status) = &self.trigger.status else { return };
        self.memory = Memory::read(status);
        self.pods.forget_judged(&self.memory);
        self.jobs.follow(status);
        self.absent_pods.retain(|uid, _| ledger::entry(status, uid).is_some());
    }

    pub fn needs_check(&self) -> bool {
        self.fitness.is_none()
    }

    /// A trigger that is unfit judges nothing. Once it is fit, it fires for what its pods still show.
    pub fn check_against(&mut self, approvals: &Approvals, now: Timestamp) {
        let fitness = fitness::check(&self.trigger, approvals, &self.settings);
        self.pods.keep_only(|kind| {
            fitness.as_ref().is_ok_and(|fit| match kind {
                CauseKind::Restarted => fit.spec.when.restarted.is_some(),
                CauseKind::LivenessFailing => fit.spec.when.liveness_failing.is_some(),
                CauseKind::NotReady => fit.spec.when.not_ready.is_some(),
                CauseKind::Alert => fit.spec.when.alert.is_some(),
            })
        });
        self.fitness = Some(fitness);
        self.look(now, Pods::examine_all);
    }

    fn look(&mut self, now: Timestamp, at: impl FnOnce(&mut Pods, &Lookout)) {
        if let Some(Ok(fit)) = &self.fitness {
            let (when, trigger_created) = (&fit.spec.when, self.trigger.created);
            at(&mut self.pods, &Lookout { when, trigger_created, memory: &self.memory, now });
        }
    }

    /// The pod is of the trigger's namespace. Returns whether the change concerns the trigger.
    pub fn pod_changed(&mut self, pod: &Arc<Pod>, now: Timestamp) -> bool {
        if !self.trigger.spec.as_ref().is_ok_and(|spec| spec.selector.matches(&pod.labels)) {
            return self.pod_left(&pod.uid, now);
        }
        self.absent_pods.remove(&pod.uid);
        let is_news = self.pods.all.insert(pod.uid.clone(), pod.clone()).is_some();
        self.look(now, |pods, lookout| pods.examine(&pod.uid, is_news, lookout));
        true
    }

    pub fn pod_left(&mut self, uid: &Uid, now: Timestamp) -> bool {
        let was_ours = self.pods.remove(uid);
        self.look(now, |pods, lookout| pods.examine(uid, true, lookout));
        was_ours
    }

    pub fn pods_listed(&mut self) {
        self.pods.is_listed = true;
    }

    pub fn has_pods(&self) -> bool {
        self.pods.is_listed
    }

    pub fn set_watch_refusal(&mut self, refusal: Option<String>) {
        self.watch_refusal = refusal;
    }

    /// Returns whether the failure concerns the trigger.
    pub fn probe_failed(&mut self, failure: &ProbeFailure, now: Timestamp) -> bool {
        let is_ours = self.pods.keep_probe_failure(failure, now);
        if is_ours {
            self.look(now, |pods, lookout| pods.examine(&failure.pod_uid, true, lookout));
        }
        is_ours
    }

    /// Returns how many of the alerts concern the trigger. None if it cannot fire for them now, so that they should be sent again.
    pub fn alerted(&mut self, alerts: &[Alert], now: Timestamp) -> Option<usize> {
        let wanted = self.trigger.spec.as_ref().ok().and_then(|spec| spec.when.alert.as_ref());
        let is_ours =
            |it: &&Alert| it.namespace == self.trigger.namespace && wanted.is_some_and(|wanted| wanted.name == it.name);
        let ours = Vec::from_iter(alerts.iter().filter(is_ours));
        let mut count = 0;
        if !ours.is_empty() {
            self.look(now, |pods, lookout| count = pods.alerted(&ours, lookout));
        }
        (ours.is_empty() || self.pods.is_listed && matches!(self.fitness, Some(Ok(_)))).then_some(count)
    }

    pub fn has_unstored_alert(&self) -> bool {
        self.pods.has_unstored_alert()
    }

    pub fn answered(&mut self, answer: Answer, now: Timestamp) {
        match answer {
            Answer::Written(answer) => {
                self.writer.written(answer.as_ref().err(), now);
                answer.into_iter().for_each(|trigger| self.trigger_changed(*trigger));
            }
            Answer::Read(answer) => {
                // After a restore of etcd, the stored version can be the lower one.
                let is_refuted = self.writer.read(answer.as_ref().err(), now) == self.trigger.version;
                match answer {
                    Ok(trigger) if is_refuted && trigger.uid == self.trigger.uid => self.replace(*trigger),
                    Ok(trigger) => self.trigger_changed(*trigger),
                    Err(_) => {}
                }
            }
            Answer::JobCreated { name, job } => self.jobs.created(&name, job, now),
            Answer::JobFound { name, job } => self.jobs.found(&name, job, now),
            // A pod whose read fails keeps its entry, until another operator asks.
            Answer::PodFound { uid, exists } => {
                self.absent_pods.entry(uid).and_modify(|has_gone| *has_gone = exists.is_ok_and(|exists| !exists));
            }
        }
    }

    /// Returns the requests to send now, and when to be asked again if nothing changes.
    pub fn next(&mut self, now: Timestamp) -> (Vec<Request>, Option<Timestamp>) {
        let mut alarm = Alarm::new(now);
        let mut requests = self.jobs.requests(&mut alarm);
        requests.extend(self.look_for_absent_pods());
        if self.writer.must_read(&mut alarm) {
            requests.push(Request::ReadTrigger);
        } else if self.writer.is_free(&mut alarm) && !self.trigger.is_being_deleted {
            requests.extend(self.status_to_write(&mut alarm).map(|status| {
                self.writer.begin(&self.trigger.version, now);
                Request::WriteStatus { version: self.trigger.version.clone(), status: Box::new(status) }
            }));
        }
        (requests, alarm.next)
    }

    /// A pod that has only lost a label keeps its count, so the watch's word that it has gone is not enough.
    fn look_for_absent_pods(&mut self) -> Vec<Request> {
        let entries = self.trigger.status.iter().flat_map(|status| &status.pods).take_while(|_| self.pods.is_listed);
        let mut requests = Vec::new();
        for entry in entries.filter(|entry| !self.pods.all.contains_key(&entry.uid)) {
            self.absent_pods.entry(entry.uid.clone()).or_insert_with(|| {
                requests.push(Request::FindPod { name: entry.name.clone(), uid: entry.uid.clone() });
                false
            });
        }
        requests
    }
}
