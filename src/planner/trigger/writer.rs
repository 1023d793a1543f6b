//! When a trigger's status may be written.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::{api::error::ApiError, backoff::Backoff, planner::timing::Alarm, time::after};

pub enum Urgency {
    Now,
    Soon,
    /// Causes that were held back are gathered, so that a thousand take no more writes than one.
    Routine,
}

#[derive(Default)]
pub struct Writer {
    is_busy: bool,
    /// The last write has failed, so the stored version is not known.
    is_stale: bool,
    /// The version that the last write was worked out from, and when it was sent.
    last: (String, Timestamp),
    backoff: Backoff,
}

impl Writer {
    pub fn is_free(&self, alarm: &mut Alarm) -> bool {
        !self.is_busy && alarm.reached(self.backoff.until)
    }

    /// If so, the read counts as sent.
    pub fn must_read(&mut self, alarm: &mut Alarm) -> bool {
        let must = self.is_stale && self.is_free(alarm);
        self.is_busy |= must;
        must
    }

    pub fn is_due(&self, urgency: Urgency, alarm: &mut Alarm) -> bool {
        match urgency {
            Urgency::Now => true,
            Urgency::Soon => alarm.reached(after(self.last.1, Duration::from_secs(1))),
            Urgency::Routine => alarm.reached(after(self.last.1, Duration::from_secs(5))),
        }
    }

    pub fn begin(&mut self, version: &str, now: Timestamp) {
        (self.is_busy, self.last) = (true, (version.into(), now));
    }

    pub fn written(&mut self, error: Option<&ApiError>, now: Timestamp) {
        (self.is_busy, self.is_stale) = (false, error.is_some());
        match error {
            Some(error) => self.backoff.fail(error, now),
            None => self.backoff = Backoff::default(),
        }
    }

    /// Returns the version on which the failed write was based.
    pub fn read(&mut self, error: Option<&ApiError>, now: Timestamp) -> &str {
        (self.is_busy, self.is_stale) = (false, error.is_some());
        error.inspect(|error| self.backoff.fail(error, now));
        &self.last.0
    }
}
