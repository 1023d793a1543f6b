//! The job as a whole: what it asks for, and how far it is on the way to its end.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::{
    results::decision::{CANCELLED, DEADLINE_EXCEEDED},
    scheduling::limits::Limits,
    settings::{Runner, Settings},
    timing::Alarm,
};
use crate::{
    api::{
        error::ApiError,
        job::{Job, JobId},
        page::{EndReason, Progress, Verdict},
        pod::Pod,
        spec::Spec,
    },
    time::after,
};

pub struct JobState {
    pub id: Arc<JobId>,
    pub settings: Settings,
    /// The last spec that could be used.
    pub spec: Arc<Spec>,
    /// Why the spec that is stored now cannot be used.
    pub spec_error: Option<String>,
    pub started: Timestamp,
    /// The verdict, and whatever else goes into every page.
    pub progress: Progress,
    pub abort: Option<Abort>,
    pub deletion_seen: Option<Timestamp>,
    pub is_shutting_down: bool,
}

/// After a cancel, a deletion or the deadline, the job no longer waits for its commands, but stops them.
#[derive(Clone, Copy)]
pub struct Abort {
    pub since: Timestamp,
    /// The reason in the results of the pods that it finds in flight.
    pub reason: &'static str,
}

impl JobState {
    /// The deadline counts from `started`, unless the job has a start time.
    pub fn new(job: &Job, settings: Settings, started: Timestamp) -> JobState {
        JobState {
            id: job.id.clone(),
            settings,
            spec: job.spec.clone().unwrap_or_else(|_| Arc::new(Spec::placeholder())),
            spec_error: job.spec.clone().err(),
            started: job.status.start_time.as_ref().map_or(started, |time| time.0),
            progress: Progress::default(),
            abort: None,
            deletion_seen: None,
            is_shutting_down: false,
        }
    }

    pub fn limits(&self) -> Limits {
        Limits::from(&*self.spec)
    }

    /// Only a cluster job's records name the pod's namespace.
    pub fn namespace_to_record(&self, pod: &Pod) -> String {
        if self.id.scope().is_some() { String::new() } else { pod.namespace.to_string() }
    }

    pub fn may_inject(&self) -> bool {
        !self.spec.is_held() && !self.is_shutting_down && self.progress.verdict.is_none() && self.abort.is_none()
    }

    pub fn verdict_is(&self, reason: EndReason) -> bool {
        self.progress.verdict.as_ref().is_some_and(|verdict| verdict.reason == reason)
    }

    /// An end that does not wait for the pods in flight, if one is due.
    pub fn interruption(&self, alarm: &mut Alarm) -> Option<Verdict> {
        if self.spec.cancel {
            return Some(Verdict { reason: EndReason::Cancelled, message: "the job was cancelled".into() });
        }
        let seconds = self.spec.active_deadline_seconds.filter(|it| alarm.reached(after(self.started, it.get())))?;
        Some(Verdict { reason: EndReason::DeadlineExceeded, message: format!("the deadline of {}s passed", seconds.0) })
    }

    /// `why` is `Cancelled` or `DeadlineExceeded`. Returns whether the abort begins with this call.
    pub fn abort(&mut self, why: EndReason, now: Timestamp) -> bool {
        let reason = if why == EndReason::Cancelled { CANCELLED } else { DEADLINE_EXCEEDED };
        let is_new = self.abort.is_none();
        self.abort.get_or_insert(Abort { since: now, reason });
        is_new
    }

    /// Whether an error is about our own login or rights, which are waited for, and says nothing about the pod.
    pub fn waits_out(&self, error: &ApiError) -> bool {
        let is_about_us = error.code == Some(401) || error.is_from_rbac() && self.settings.runner == Runner::Operator;
        is_about_us && self.abort.is_none()
    }
}
