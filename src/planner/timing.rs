//! The planner's intervals, and arithmetic on time that cannot overflow.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::ApiError;

/// The executor gives up on a request after this long, and tells the server to do the same.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// A patch that was not answered may be applied until this long after it was sent. The rest is for clock skew.
pub const PATCH_LIFETIME: Duration = Duration::from_secs(REQUEST_TIMEOUT.as_secs() + 2);
/// A page write that succeeds proves that nobody else has taken the job over. The planner injects for this long on the
/// strength of it, so a successor knows when its predecessor must have stopped.
pub const MANDATE: Duration = Duration::from_secs(10);
/// A page write that takes longer than this would use up most of its own mandate.
pub const SLOW_WRITE: Duration = Duration::from_secs(MANDATE.as_secs() / 2);
/// Between two routine writes of the status, or of a page.
pub const WRITE_INTERVAL: Duration = Duration::from_secs(1);

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(8);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

pub fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Kubernetes stores whole seconds. What we write must compare equal when it comes back.
pub fn stored(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

/// Collects the earliest time at which something will be due.
pub struct Alarm {
    pub now: Timestamp,
    pub next: Option<Timestamp>,
}

impl Alarm {
    pub fn new(now: Timestamp) -> Alarm {
        Alarm { now, next: None }
    }

    /// Whether the time has come. If not, the planner is woken for it.
    pub fn reached(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.next = Some(self.next.map_or(time, |next| next.min(time)));
        }
        time <= self.now
    }
}

/// Exponential backoff for the requests about one object.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    pub failures: u32,
    pub until: Timestamp,
}

impl Backoff {
    pub fn fail(&mut self, error: &ApiError, now: Timestamp) {
        self.grow(LONGEST_RETRY, now);
        self.until = self.until.max(after(now, retry_after(error)));
    }

    pub fn grow(&mut self, longest: Duration, now: Timestamp) {
        self.until = after(now, FIRST_RETRY.saturating_mul(2u32.saturating_pow(self.failures)).min(longest));
        self.failures = self.failures.saturating_add(1);
    }
}

pub fn retry_after(error: &ApiError) -> Duration {
    error.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER)
}
