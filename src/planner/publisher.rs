//! Keeps the newest view of the job object, and writes to it one request at a time.

use k8s_openapi::jiff::Timestamp;

use super::{
    Action, ApiError,
    timing::{Alarm, Backoff},
};
use crate::api::{job::Job, status::Status};

pub struct Publisher {
    pub job: Job,
    pub gone: bool,
    state: State,
    backoff: Backoff,
}

#[derive(PartialEq)]
enum State {
    Idle,
    /// A write met a conflict. The watch may be far behind, so the job is read.
    Outdated,
    Busy,
}

impl Publisher {
    pub fn new(job: Job) -> Publisher {
        Publisher { job, gone: false, state: State::Idle, backoff: Backoff::default() }
    }

    /// The watch can be behind our own writes. Only these changes show that it is ahead.
    pub fn is_news(&self, watched: &Job) -> bool {
        let known = &self.job;
        watched.generation > known.generation
            || watched.deleting && !known.deleting
            || watched.status.is_finished() && !known.status.is_finished()
    }

    /// The job, if the answer brought a view that is not older than ours.
    pub fn answered(&mut self, answer: Result<Box<Job>, ApiError>, was_read: bool, now: Timestamp) -> Option<Job> {
        self.state = State::Idle;
        match answer {
            Ok(job) if job.id.uid != self.job.id.uid => self.gone = true,
            Ok(job) => {
                if !was_read {
                    self.backoff = Backoff::default();
                }
                let older =
                    job.generation < self.job.generation || self.job.status.is_finished() && !job.status.is_finished();
                return (!older).then_some(*job);
            }
            Err(error) if was_read && error.is_not_found() => self.gone = true,
            Err(error) => {
                if was_read || error.is_conflict() || error.is_not_found() {
                    self.state = State::Outdated;
                }
                let first_conflict = error.is_conflict() && self.backoff.failures == 0;
                self.backoff.fail(&error, now);
                if first_conflict {
                    self.backoff.until = now;
                }
            }
        }
        None
    }

    pub fn is_idle(&self) -> bool {
        self.state == State::Idle
    }

    pub fn can_write(&self, alarm: &mut Alarm) -> bool {
        self.is_idle() && alarm.reached(self.backoff.until)
    }

    pub fn refresh(&mut self, alarm: &mut Alarm) -> Option<Action> {
        (self.state == State::Outdated && alarm.reached(self.backoff.until)).then(|| {
            self.state = State::Busy;
            Action::ReadJob
        })
    }

    pub fn write_status(&mut self, status: Status) -> Action {
        self.state = State::Busy;
        Action::WriteStatus { status: Box::new(status), version: self.job.version.clone() }
    }

    pub fn write_finalizers(&mut self, finalizers: Vec<String>) -> Action {
        self.state = State::Busy;
        Action::WriteFinalizers { finalizers, version: self.job.version.clone() }
    }
}
