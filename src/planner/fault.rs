//! A fault is a series of failed requests of one kind. Only a fault that lasts counts as a stall.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::error::ApiError,
    backoff::retry_after,
    text::{self},
    time::after,
};

const LASTING: Duration = Duration::from_secs(5);
/// A request that is still being retried fails again within this time. An older failure is of a request that waits for
/// something else, and that may well succeed by now.
const RETRIED_WITHIN: Duration = Duration::from_secs(30);

pub struct Fault {
    /// The error of the latest request.
    pub error: ApiError,
    pub since: Timestamp,
    pub last: Timestamp,
}

impl Fault {
    pub fn add(earlier: Option<Fault>, error: ApiError, now: Timestamp) -> Fault {
        Fault { error, since: earlier.map_or(now, |it| it.since), last: now }
    }

    pub fn is_lasting(&self) -> bool {
        self.last >= after(self.since, LASTING)
    }

    pub fn is_recent(&self, now: Timestamp) -> bool {
        now <= after(self.last, RETRIED_WITHIN + retry_after(&self.error))
    }

    pub fn message(&self) -> String {
        text::without_echo(&self.error.message)
    }
}
