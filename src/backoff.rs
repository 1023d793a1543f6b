//! When to send a failed request again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use k8s_openapi::jiff::Timestamp;

use crate::{api::error::ApiError, time::after};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(8);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// After this many doublings, any wait has reached its longest.
const DOUBLINGS: u32 = 16;

/// Exponential backoff with jitter, for the requests about one object.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    pub failures: u32,
    pub until: Timestamp,
}

impl Backoff {
    /// Delays the next attempt, by at least as long as the server's `Retry-After` asks.
    pub fn fail(&mut self, error: &ApiError, now: Timestamp) {
        self.grow(LONGEST_RETRY, now);
        self.until = self.until.max(after(now, retry_after(error)));
    }

    pub fn grow(&mut self, longest: Duration, now: Timestamp) {
        // Jitter can double a wait. The time is its seed, so that the same inputs always give the planner the same plan.
        let waits = ExponentialBuilder::new()
            .with_min_delay(FIRST_RETRY / 2)
            .with_max_delay(longest / 2)
            .without_max_times()
            .with_jitter()
            .with_jitter_seed(now.as_nanosecond() as u64);
        let wait = waits.build().nth(self.failures.min(DOUBLINGS) as usize);
        self.until = after(now, wait.unwrap_or(longest));
        self.failures = self.failures.saturating_add(1);
    }
}

pub fn retry_after(error: &ApiError) -> Duration {
    error.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn requests_that_fail_a_moment_apart_are_spread_out_but_never_past_the_longest_wait() {
        let wait = |microsecond| {
            let (mut backoff, now) =
                (Backoff { failures: 99, ..Backoff::default() }, Timestamp::from_microsecond(microsecond).unwrap());
            backoff.grow(LONGEST_RETRY, now);
            backoff.until.duration_since(now).as_secs()
        };
        assert_eq!((0..100).map(wait).collect::<BTreeSet<_>>(), [4, 5, 6, 7].into());
    }
}
