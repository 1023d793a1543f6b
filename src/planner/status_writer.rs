//! Keeps the newest view of the job object, and writes its status and finalizers, one request at a time.

use k8s_openapi::jiff::Timestamp;

use super::{fault::Fault, protocol::Action, timing::Alarm};
use crate::{
    api::{STOP_FINALIZER, error::ApiError, job::Job, status::Status},
    backoff::Backoff,
};

pub struct StatusWriter {
    pub job: Job,
    /// Whether the job was deleted, and a new job has its name.
    pub replaced: bool,
    /// Why the last write of the finalizers failed.
    pub finalizer_error: Option<String>,
    /// The finalizer writes that have failed in a row, conflicts included.
    pub finalizer_fault: Option<Fault>,
    status_fault: Option<Fault>,
    /// Whether the API server answered 404 for the job. A proxy or a server that is starting can answer that too, so
    /// the watch has the last word.
    missing: bool,
    /// Whether the job has to be read again, because our view may be stale and the watch may be far behind.
    outdated: bool,
    request: Option<Call>,
    backoff: Backoff,
}

enum Call {
    Read,
    Status,
    Finalizers(Vec<String>),
}

impl StatusWriter {
    pub fn new(job: Job) -> StatusWriter {
        StatusWriter {
            job,
            replaced: false,
            finalizer_error: None,
            finalizer_fault: None,
            status_fault: None,
            missing: false,
            outdated: false,
            request: None,
            backoff: Backoff::default(),
        }
    }

    /// Returns the job from a watch event only if it is provably newer than our view. The watch can lag behind our own
    /// writes.
    pub fn watched(&mut self, watched: Job) -> Option<Job> {
        let known = &self.job;
        let is_news =
            watched.generation > known.generation || watched.status.is_finished() && !known.status.is_finished();
        // Somebody may have taken our finalizer off.
        self.outdated |= !is_news && self.keeps(STOP_FINALIZER) && !watched.has_finalizer(STOP_FINALIZER);
        is_news.then_some(watched)
    }

    /// The job, if the answer brought a view that is not older than ours.
    pub fn answered(&mut self, answer: Result<Box<Job>, ApiError>, now: Timestamp) -> Option<Job> {
        let request = self.request.take()?;
        let was_read = matches!(request, Call::Read);
        if let Call::Finalizers(_) = request {
            self.finalizer_error = answer.as_ref().err().filter(|it| !it.is_conflict()).map(|it| it.message.clone());
        }
        let fault = match request {
            Call::Read => &mut None,
            Call::Status => &mut self.status_fault,
            Call::Finalizers(_) => &mut self.finalizer_fault,
        };
        *fault = answer.as_ref().err().map(|error| Fault::add(fault.take(), error.clone(), now));
        self.missing = answer.as_ref().map_or_else(|error| self.missing || error.is_not_found(), |_| false);
        match answer {
            Ok(job) if job.id.uid != self.job.id.uid => self.replaced = true,
            Ok(job) => {
                if !was_read {
                    self.backoff = Backoff::default();
                }
                let older =
                    job.generation < self.job.generation || self.job.status.is_finished() && !job.status.is_finished();
                return (!older).then_some(*job);
            }
            Err(error) => {
                // A write that may have been applied may have removed our finalizer.
                self.outdated |= was_read || error.is_conflict() || error.is_not_found() || error.is_ambiguous();
                let first_conflict = error.is_conflict() && self.backoff.failures == 0;
                self.backoff.fail(&error, now);
                if first_conflict {
                    self.backoff.until = now;
                }
            }
        }
        None
    }

    pub fn finalizers_keep_failing(&self) -> bool {
        self.finalizer_error.is_some() || self.finalizer_fault.as_ref().is_some_and(Fault::is_lasting)
    }

    pub fn status_keeps_failing(&self) -> bool {
        self.status_fault.as_ref().is_some_and(Fault::is_lasting)
    }

    /// Whether a planner for this job has pods to look after.
    pub fn needs_pods(&self) -> bool {
        self.job.is_live() || !self.job.status.is_finished() && self.job.has_finalizer(STOP_FINALIZER)
    }

    pub fn is_there(&self) -> bool {
        !self.missing
    }

    /// Whether the job has the finalizer, and no write of ours is taking it off.
    pub fn keeps(&self, finalizer: &str) -> bool {
        let removing = matches!(&self.request, Some(Call::Finalizers(list)) if !list.iter().any(|it| it == finalizer));
        let may_have_removed = self.outdated && self.finalizer_error.is_some();
        self.job.has_finalizer(finalizer) && !removing && !may_have_removed
    }

    pub fn is_idle(&self) -> bool {
        self.request.is_none() && !self.outdated
    }

    pub fn can_write(&self, alarm: &mut Alarm) -> bool {
        self.is_idle() && alarm.reached(self.backoff.until)
    }

    pub fn refresh(&mut self, alarm: &mut Alarm) -> Option<Action> {
        (self.outdated && self.request.is_none() && alarm.reached(self.backoff.until)).then(|| {
            self.outdated = false;
            self.request = Some(Call::Read);
            Action::ReadJob
        })
    }

    pub fn write_status(&mut self, status: Status) -> Action {
        self.request = Some(Call::Status);
        Action::WriteStatus { status: Box::new(status), version: self.job.version.clone() }
    }

    pub fn write_finalizers(&mut self, finalizers: Vec<String>) -> Action {
        self.request = Some(Call::Finalizers(finalizers.clone()));
        Action::WriteFinalizers { finalizers, version: self.job.version.clone() }
    }
}
