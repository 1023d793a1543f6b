//! No pod is entered until it is known that files can be collected. A heap dump costs the app dearly, and would be lost.

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::error::ApiError,
    backoff::Backoff,
    planner::{fault::Fault, protocol::Action, timing::Alarm},
};

#[derive(Default)]
pub struct FileGate {
    is_open: bool,
    is_asking: bool,
    backoff: Backoff,
    fault: Option<Fault>,
}

impl FileGate {
    pub fn request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        let is_due = !self.is_open && !self.is_asking && alarm.reached(self.backoff.until);
        self.is_asking |= is_due;
        is_due.then_some(Action::CheckFiles)
    }

    pub fn answered(&mut self, answer: Result<(), ApiError>, now: Timestamp) {
        self.is_asking = false;
        match answer {
            Ok(()) => *self = FileGate { is_open: true, ..FileGate::default() },
            Err(error) => {
                self.backoff.fail(&error, now);
                self.fault = Some(Fault::add(self.fault.take(), error, now));
            }
        }
    }

    /// Call this when a pod's files could not be stored.
    pub fn close(&mut self) {
        self.is_open = false;
    }

    pub fn is_open(&self) -> bool {
        self.is_open
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }
}
