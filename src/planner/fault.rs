//! Requests of one kind that have failed in a row. A fault that passes at once is no stall.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::error::ApiError,
    text::{self},
    time::after,
};

const LASTING: Duration = Duration::from_secs(5);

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

    pub fn message(&self) -> String {
        text::without_echo(&self.error.message)
    }
}
