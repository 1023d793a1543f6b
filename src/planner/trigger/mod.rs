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
    firing::Circumstances,
    fitness::{Fit, Unfit, unfit},
    jobs::Jobs,
    memory::Memory,
    pods::{Lookout, Pods},
    writer::{Urgency, Writer},
};
use super::timing::Alarm;
use crate::{
    api::{
        Uid,
        download::sha256,
        pod::Pod,
        trigger::{CauseKind, Trigger, TriggerStatus},
    },
    time::stored,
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

    /// Returns whether the alerts could be taken in. If not, they should be sent again.
    pub fn alerted(&mut self, alerts: &[Alert], now: Timestamp) -> bool {
        let wanted = self.trigger.spec.as_ref().ok().and_then(|spec| spec.when.alert.as_ref());
        let is_ours =
            |it: &&Alert| it.namespace == self.trigger.namespace && wanted.is_some_and(|wanted| wanted.name == it.name);
        let ours = Vec::from_iter(alerts.iter().filter(is_ours));
        if !ours.is_empty() {
            self.look(now, |pods, lookout| pods.alerted(&ours, lookout));
        }
        ours.is_empty() || self.pods.is_listed && self.fitness.is_some()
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

    fn status_to_write(&mut self, alarm: &mut Alarm) -> Option<TriggerStatus> {
        let (now, fitness) = (alarm.now, self.fitness.clone()?);
        let stored = self.trigger.status.as_ref()?;
        let fit = fitness.as_ref().ok().filter(|_| self.pods.is_listed);

        let mut to_fire = Vec::new();
        for (fit, cause) in
            fit.iter().flat_map(|fit| self.pods.due(alarm).into_iter().map(move |it| (fit, it))).collect::<Vec<_>>()
        {
            match (Circumstances { fit, status: stored, pods: &self.pods, now }).judge(&cause) {
                Ok(_) => to_fire.push(cause),
                Err(hold) => self.pods.hold(cause, hold),
            }
        }

        let mut summary = TriggerStatus { conditions: stored.conditions.clone(), ..TriggerStatus::default() };
        condition::set(&mut summary, self.readiness(&fitness, stored)?, now);
        let is_edited = stored.observed_generation != self.trigger.generation;
        let is_settled = self.jobs.settlements().next().is_some() && !self.jobs.are_being_created();
        let urgency = if !to_fire.is_empty() || is_edited || is_settled {
            Urgency::Now
        } else if summary.conditions != stored.conditions || self.pods.has_unstored_alert() {
            Urgency::Soon
        } else if !self.pods.held.is_empty() {
            Urgency::Routine
        } else {
            return None;
        };
        if !self.writer.is_due(urgency, alarm) {
            return None;
        }

        let mut status = TriggerStatus {
            observed_generation: self.trigger.generation,
            conditions: summary.conditions,
            ..stored.clone()
        };
        let mut memory = self.memory.clone();
        status.pods.retain(|entry| self.absent_pods.get(&entry.uid) != Some(&true));
        self.jobs.settlements().for_each(|(job, settlement)| ledger::settle(&mut status, job, settlement));
        for (cause, hold) in self.pods.held.values() {
            ledger::enter_hold(&mut status, cause, *hold, now);
            memory.add(cause);
        }
        if let Some(fit) = fit {
            self.fire(fit, &to_fire, &mut status, now);
            to_fire.iter().for_each(|cause| memory.add(cause));
        }
        memory.write(&mut status, now);
        Some(status)
    }

    /// None while it is too early to say.
    fn readiness(&self, fitness: &Result<Arc<Fit>, Unfit>, stored: &TriggerStatus) -> Option<condition::Readiness> {
        let is_edited = stored.observed_generation != self.trigger.generation;
        match (fitness, &self.watch_refusal) {
            (Err(unfit), _) => Some(Err(unfit.clone())),
            (Ok(_), Some(refusal)) => Some(Err(unfit("AccessDenied", refusal))),
            (Ok(fit), None) => self
                .pods
                .is_listed
                .then(|| condition::of_a_fit_trigger(fit, &self.settings, stored, &self.pods, is_edited)),
        }
    }

    /// Each firing takes of the limits, so a later cause may be held back after all. A pod fires once for all that it has.
    fn fire(&mut self, fit: &Fit, causes: &[cause::Cause], status: &mut TriggerStatus, now: Timestamp) {
        let mut fired: Vec<&Uid> = Vec::new();
        for cause in causes {
            let circumstances = Circumstances { fit, status, pods: &self.pods, now };
            match if fired.contains(&&cause.pod_uid) { Err(ledger::Hold::Cooldown) } else { circumstances.judge(cause) }
            {
                Err(hold) => ledger::enter_hold(status, cause, hold, now),
                Ok(sick) => {
                    self.jobs_named += 1;
                    let suffix = sha256(format!("{}/{}/{}", self.settings.instance, self.trigger.uid, self.jobs_named));
                    let name = format!("{}-{}", self.trigger.name, &suffix[..8]);
                    let pods = [vec![sick], circumstances.healthy_pods(sick, cause)].concat();
                    let job = circumstances.job(self.settings.group, &self.trigger.name, &name, cause, &pods);
                    ledger::enter_firing(status, cause, &name, &pods, now);
                    self.jobs.propose(name, job, pods.iter().map(|pod| pod.uid.clone()).collect(), stored(now).0);
                    fired.push(&cause.pod_uid);
                }
            }
        }
    }
}
