//! From a stored firing to its job.
//!
//! A job that was created and then deleted cannot be told from one that was never created. So only the operator that has
//! stored a firing sends its job, and never again after a request that may have been applied. Anybody may look for the job.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{
    ledger::{CREATE_WINDOW, LATEST_CREATION, Settlement},
    protocol::Request,
};
use crate::{
    api::{
        Uid,
        error::ApiError,
        job::Job,
        trigger::{Firing, JobFate, TriggerStatus},
    },
    backoff::Backoff,
    planner::timing::Alarm,
    text,
    time::after,
};

const NOT_FOUND: &str =
    "the job was not found: the operator or the API server failed just then, or it was deleted at once";

/// A job of this operator's that surely has not been created.
struct Unsent {
    job: Value,
    pods: Vec<Uid>,
    not_after: Timestamp,
}

#[derive(Default)]
struct Progress {
    /// When the open request was sent.
    sent: Option<Timestamp>,
    backoff: Backoff,
    /// Why the last attempt to create the job failed.
    error: Option<String>,
    /// A job that is not found by a request that was sent after this never will be.
    given_up_at: Timestamp,
    settlement: Option<Settlement>,
}

#[derive(Default)]
pub struct Jobs {
    /// These include the jobs of firings whose write has not been answered, or has failed.
    unsent: BTreeMap<String, Unsent>,
    /// One for each firing that is stored as pending.
    pending: BTreeMap<String, Progress>,
}

impl Jobs {
    pub fn propose(&mut self, name: String, job: Value, pods: Vec<Uid>, fired: Timestamp) {
        self.unsent.retain(|name, it| it.not_after >= fired || self.pending.contains_key(name));
        self.unsent.insert(name, Unsent { job, pods, not_after: after(fired, CREATE_WINDOW) });
    }

    pub fn follow(&mut self, stored: &TriggerStatus) {
        let mut old = std::mem::take(&mut self.pending);
        for Firing { job, time, .. } in stored.firings.iter().filter(|it| it.outcome == JobFate::Pending) {
            let fresh = || Progress { given_up_at: after(time.0, LATEST_CREATION), ..Progress::default() };
            self.pending.insert(job.clone(), old.remove(job).unwrap_or_else(fresh));
        }
        self.unsent.retain(|name, _| !old.contains_key(name));
    }

    pub fn requests(&mut self, alarm: &mut Alarm) -> Vec<Request> {
        let mut requests = Vec::new();
        for (name, progress) in self.pending.iter_mut().filter(|(_, it)| it.sent.is_none() && it.settlement.is_none()) {
            if !alarm.reached(progress.backoff.until) {
                continue;
            }
            let name = name.clone();
            requests.push(match self.unsent.get(&name) {
                Some(Unsent { not_after, pods, .. }) if alarm.now > *not_after => {
                    let why = progress.error.take().unwrap_or("the API server was too slow".into());
                    progress.settlement = Some(refusal(&why, pods));
                    continue;
                }
                Some(Unsent { job, not_after, .. }) => {
                    Request::CreateJob { name, job: job.clone(), not_after: *not_after }
                }
                None => Request::FindJob { name },
            });
            progress.sent = Some(alarm.now);
        }
        requests
    }

    pub fn created(&mut self, name: &str, answer: Result<Box<Job>, ApiError>, now: Timestamp) {
        let Some((progress, unsent)) = self.pending.get_mut(name).zip(self.unsent.remove(name)) else { return };
        progress.sent = None;
        match answer {
            Ok(job) => progress.settlement = Some(creation(&job)),
            Err(error) if error.is_refusal() => progress.settlement = Some(refusal(&error.message, &unsent.pods)),
            Err(error) => {
                progress.backoff.fail(&error, now);
                if !error.is_ambiguous() {
                    self.unsent.insert(name.into(), unsent);
                }
                progress.error = Some(error.message);
            }
        }
    }

    pub fn found(&mut self, name: &str, answer: Result<Box<Job>, ApiError>, now: Timestamp) {
        let Some(progress) = self.pending.get_mut(name) else { return };
        let is_last_look = progress.sent.take() > Some(progress.given_up_at);
        match answer {
            Ok(job) => progress.settlement = Some(creation(&job)),
            Err(error) if error.is_not_found() && is_last_look => {
                let why = progress.error.as_deref().map_or(NOT_FOUND.into(), not_created);
                progress.settlement = Some(Settlement::Lost { why });
            }
            Err(error) => progress.backoff.fail(&error, now),
        }
    }

    pub fn settlements(&self) -> impl Iterator<Item = (&str, &Settlement)> {
        self.pending.iter().filter_map(|(name, it)| Some((&**name, it.settlement.as_ref()?)))
    }

    /// Whether a job is about to be created, so that a write would soon be followed by another.
    pub fn are_being_created(&self) -> bool {
        self.pending.iter().any(|(name, it)| it.sent.is_some() && self.unsent.contains_key(name))
    }
}

fn creation(job: &Job) -> Settlement {
    let pods = job.spec.as_ref().ok().and_then(|spec| spec.pod_uids.clone()).unwrap_or_default();
    Settlement::Created { uid: job.id.uid.clone(), at: job.id.created, pods }
}

fn refusal(error: &str, pods: &[Uid]) -> Settlement {
    Settlement::Refused { why: not_created(error), pods: pods.into() }
}

fn not_created(error: &str) -> String {
    text::line(&format!("the job could not be created: {}", text::without_echo(error)), 400)
}
