//! The job as a whole: what it asks for, and how far it is on the way to its end.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::{
    approval::Approval,
    file_gate::FileGate,
    files::MOST_IN_FLIGHT,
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
        recipe::Approved,
        recipe_version::RecipeVersion,
        spec::Spec,
    },
    time::after,
};

pub struct JobState {
    pub id: Arc<JobId>,
    pub settings: Settings,
    /// The last spec that could be used, as it is stored.
    pub asked: Arc<Spec>,
    /// The spec in effect: `asked`, with the job's recipe applied once the recipe is known.
    pub spec: Arc<Spec>,
    pub approval: Approval,
    pub recipe: Option<Approved>,
    pub file_gate: FileGate,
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
    /// The reason that goes into the results of the pods that were in flight.
    pub reason: &'static str,
}

impl JobState {
    /// The deadline counts from `started`, unless the job has a start time.
    pub fn new(job: &Job, settings: Settings, started: Timestamp) -> JobState {
        let spec = job.spec.clone().unwrap_or_else(|_| Arc::new(Spec::placeholder()));
        JobState {
            id: job.id.clone(),
            approval: Approval::new(settings.lends_rights && job.is_live() || spec.recipe.is_some()),
            settings,
            asked: spec.clone(),
            spec,
            recipe: None,
            file_gate: FileGate::default(),
            spec_error: job.spec.clone().err(),
            started: job.status.start_time.as_ref().map_or(started, |time| time.0),
            progress: Progress::default(),
            abort: None,
            deletion_seen: None,
            is_shutting_down: false,
        }
    }

    pub fn edit(&mut self, asked: Arc<Spec>) {
        let applied = self.recipe.as_ref().map(|recipe| Arc::new(recipe.apply(&asked).for_job(&self.id.uid)));
        (self.spec, self.asked) = (applied.unwrap_or_else(|| asked.clone()), asked);
    }

    /// Takes in the progress that the pages record. `in_status` is the recipe's version in the job's status, which is
    /// used if the pages have been deleted.
    pub fn resume(&mut self, progress: Progress, in_status: Option<RecipeVersion>) {
        // A verdict or abort from before the pages were read is dropped, and worked out again from the pages.
        (self.progress, self.abort) = (progress, None);
        if let Some(call) = &self.asked.recipe {
            let settled = self.approval.settle(call, &self.asked, self.progress.recipe.take().or(in_status));
            (self.recipe, self.progress.recipe) = (Some(settled.approved), settled.version);
            self.edit(self.asked.clone());
        }
    }

    /// Whether reading the pages has to wait for the recipe, which names the job's containers. A cancel, a deadline or
    /// a deletion does not wait for the recipe.
    pub fn awaits_recipe(&self, alarm: &mut Alarm) -> bool {
        let is_interrupted = self.interruption(alarm).is_some() || self.deletion_seen.is_some();
        self.asked.recipe.is_some() && self.approval.is_pending() && !is_interrupted
    }

    pub fn limits(&self) -> Limits {
        let limits = Limits::from(&*self.spec);
        let most = if self.spec.files.is_some() { MOST_IN_FLIGHT } else { usize::MAX };
        Limits { parallelism: limits.parallelism.min(most), ..limits }
    }

    /// Whether the job keeps files, and it is not known that they can be collected.
    pub fn awaits_file_gate(&self) -> bool {
        self.spec.files.is_some() && !self.file_gate.is_open()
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

    /// The verdict of a cancel or of the deadline, if either applies. Such an end does not wait for the pods in flight.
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

    /// Whether an error is about our own login or rights, and so says nothing about the pod. The job waits for such an
    /// error to clear, unless it is aborting.
    pub fn waits_out(&self, error: &ApiError) -> bool {
        let is_about_us = error.code == Some(401) || error.is_from_rbac() && self.settings.runner == Runner::Operator;
        is_about_us && self.abort.is_none()
    }
}
