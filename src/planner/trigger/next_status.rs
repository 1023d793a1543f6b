//! Works out a trigger's next status, and with it what fires.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    TriggerPlanner,
    cause::Cause,
    condition::{self, Readiness},
    firing::Circumstances,
    fitness::{Fit, unfit},
    ledger::{self, Hold},
    pods::Noticed,
    writer::Urgency,
};
use crate::{
    api::trigger::{CauseKind, TriggerStatus},
    planner::timing::Alarm,
    text::sha256,
    time::{after, stored},
};

/// The kubelet restarts a container that keeps crashing within five minutes.
const TARGET_COMES_BACK: Duration = Duration::from_secs(6 * 60);

impl TriggerPlanner {
    /// None if there is nothing to write yet.
    pub(super) fn status_to_write(&mut self, alarm: &mut Alarm) -> Option<TriggerStatus> {
        let fit = self.fitness.clone()?.ok().filter(|_| self.pods.is_listed);
        let to_fire = fit.as_ref().and_then(|fit| self.sort_out_causes(fit, alarm)).unwrap_or_default();
        let (stored, now) = (self.trigger.status.as_ref()?, alarm.now);
        let ready = condition::updated(stored, self.readiness(stored)?, now);

        let is_settled = self.jobs.settlements().next().is_some() && !self.jobs.are_being_created();
        let urgency = if !to_fire.is_empty() || is_settled || stored.observed_generation != self.trigger.generation {
            Urgency::Now
        } else if stored.ready() != Some(&ready) || self.pods.has_unstored_alert() {
            Urgency::Soon
        } else if !self.pods.held.is_empty() {
            Urgency::Routine
        } else {
            return None;
        };
        if !self.writer.is_due(urgency, alarm) {
            return None;
        }

        let mut status =
            TriggerStatus { observed_generation: self.trigger.generation, conditions: vec![ready], ..stored.clone() };
        let mut memory = self.memory.clone();
        status.pods.retain(|entry| self.absent_pods.get(&entry.uid) != Some(&true));
        self.jobs.settlements().for_each(|(job, settlement)| ledger::settle(&mut status, job, settlement));
        for (cause, hold) in self.pods.held.values() {
            ledger::enter_hold(&mut status, cause, *hold, now);
            memory.add(cause);
        }
        if let Some(fit) = fit {
            self.fire(&fit, &to_fire, &mut status, now);
            to_fire.iter().for_each(|cause| memory.add(cause));
        }
        memory.write(&mut status, now);
        Some(status)
    }

    /// Holds back the causes that the stored status does not allow, and returns those that it does. A cause whose target
    /// is down waits, because jobs that waited would all enter the new process at once. Alertmanager is not kept waiting.
    fn sort_out_causes(&mut self, fit: &Fit, alarm: &mut Alarm) -> Option<Vec<Cause>> {
        let (status, mut to_fire) = (self.trigger.status.as_ref()?, Vec::new());
        for Noticed { cause, due } in self.pods.due(alarm) {
            let circumstances = Circumstances { fit, status, pods: &self.pods, now: alarm.now };
            match circumstances.judge(&cause) {
                Err(hold) => self.pods.hold(cause, hold),
                Ok(pod) if !circumstances.awaits_target(pod, &cause) => to_fire.push(cause),
                Ok(_) if cause.kind != CauseKind::Alert && !alarm.reached(after(due, TARGET_COMES_BACK)) => {}
                Ok(_) => self.pods.hold(cause, Hold::NotRunning),
            }
        }
        Some(to_fire)
    }

    /// None while it is too early to say.
    fn readiness(&self, stored: &TriggerStatus) -> Option<Readiness> {
        let is_edited = stored.observed_generation != self.trigger.generation;
        match (self.fitness.as_ref()?, &self.watch_refusal) {
            (Err(unfit), _) => Some(Err(unfit.clone())),
            (Ok(_), Some(refusal)) => Some(Err(unfit("AccessDenied", refusal))),
            (Ok(_), None) if !self.pods.is_listed => None,
            (Ok(fit), None) => Some(condition::of_a_fit_trigger(fit, &self.settings, stored, &self.pods, is_edited)),
        }
    }

    /// Each firing takes of the limits, so a later cause may be held back after all. A pod fires once for all that it has.
    fn fire(&mut self, fit: &Fit, causes: &[Cause], status: &mut TriggerStatus, now: Timestamp) {
        let mut fired = Vec::new();
        for cause in causes {
            let circumstances = Circumstances { fit, status, pods: &self.pods, now };
            let verdict =
                if fired.contains(&&cause.pod_uid) { Err(Hold::Cooldown) } else { circumstances.judge(cause) };
            match verdict {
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
