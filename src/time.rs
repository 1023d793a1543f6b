//! Arithmetic on time that cannot overflow, and how long a request lives.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

/// The executor gives up on a request after this long, and tells the server to do the same.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

pub fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// Kubernetes stores whole seconds, and what we write must compare equal when it comes back.
pub fn stored(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}
