//! How the watch on the job's pods is doing.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{fault::Fault, timing::Alarm};
use crate::{api::error::ApiError, time::after};

/// A watch does not announce that it has recovered, so it counts as recovered after this long without an error. A watch
/// that is still refused fails again within its longest backoff. One that gets no answer, or is told to wait, may take
/// a request's timeout longer.
const REFUSED_WATCH_IS_BACK: Duration = Duration::from_secs(12);
const UNANSWERED_WATCH_IS_BACK: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct PodWatch {
    is_listed: bool,
    fault: Option<Fault>,
}

impl PodWatch {
    /// Whether the planner has been told of every pod.
    pub fn is_listed(&self) -> bool {
        self.is_listed
    }

    /// Whether the first list has neither come nor failed.
    pub fn is_pending(&self) -> bool {
        !self.is_listed && self.fault.is_none()
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    pub fn listed(&mut self) {
        *self = PodWatch { is_listed: true, fault: None };
    }

    pub fn failed(&mut self, error: &ApiError, now: Timestamp) {
        self.fault = Some(Fault::add(self.fault.take(), error.clone(), now));
    }

    /// Notes that the watch has delivered an event. Returns whether that ends a fault.
    pub fn delivered(&mut self) -> bool {
        self.is_listed && self.fault.take().is_some()
    }

    /// Forgets the fault if the watch has not failed for so long that it must have recovered. Returns whether a fault
    /// was forgotten.
    pub fn forget_past_fault(&mut self, alarm: &mut Alarm) -> bool {
        let is_over = |fault: &mut Fault| {
            let quiet = if fault.error.is_refusal() { REFUSED_WATCH_IS_BACK } else { UNANSWERED_WATCH_IS_BACK };
            alarm.reached(after(fault.last, quiet))
        };
        self.is_listed && self.fault.take_if(is_over).is_some()
    }
}
