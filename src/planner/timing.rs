//! The planner's intervals, and how it asks to be woken.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::time::REQUEST_TIMEOUT;

/// A patch that was not answered may be applied until this long after it was sent: the request's timeout, and 2 s for
/// clock skew.
pub const PATCH_LIFETIME: Duration = Duration::from_secs(REQUEST_TIMEOUT.as_secs() + 2);
/// A page write that succeeds proves that nobody else has taken the job over. The planner sends patches for this long on
/// the strength of it, so the next planner knows when this one must have stopped.
pub const PATCH_WINDOW: Duration = Duration::from_secs(10);
/// A page write that takes longer than this would use up most of the window that it opens.
pub const SLOW_WRITE: Duration = Duration::from_secs(PATCH_WINDOW.as_secs() / 2);
/// Two routine writes of the status, or of a page, are this far apart.
pub const WRITE_INTERVAL: Duration = Duration::from_secs(1);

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
