//! Lets only a few jobs write their status at once.
//!
//! The API server validates a whole job at each write of its status, which makes that our dearest request. In a burst of jobs,
//! the statuses of the first would hold up the patches of the rest. No pod waits for a status, so the statuses wait instead.

use std::{collections::VecDeque, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::turns::JobKey;
use crate::time::after;

const AT_ONCE: usize = 4;
/// A write that has been open for this long no longer counts, so that writes that hang do not hold up other jobs'.
const COUNTS_FOR: Duration = Duration::from_secs(1);

pub struct StatusQueue<T> {
    waiting: VecDeque<(JobKey, T)>,
    /// Each open write's job, and when the write began.
    open: Vec<(JobKey, Timestamp)>,
}

impl<T> Default for StatusQueue<T> {
    fn default() -> Self {
        StatusQueue { waiting: VecDeque::new(), open: Vec::new() }
    }
}

impl<T> StatusQueue<T> {
    pub fn add(&mut self, job: JobKey, write: T) {
        self.waiting.push_back((job, write));
    }

    pub fn is_ready(&mut self, now: Timestamp) -> bool {
        self.open.retain(|(_, began)| (*began..after(*began, COUNTS_FOR)).contains(&now));
        !self.waiting.is_empty() && self.open.len() < AT_ONCE
    }

    /// Returns the write that has waited longest, if it may be sent now.
    pub fn take(&mut self, now: Timestamp) -> Option<(JobKey, T)> {
        let (job, write) = self.is_ready(now).then(|| self.waiting.pop_front())??;
        self.open.push((job.clone(), now));
        Some((job, write))
    }

    pub fn ended(&mut self, job: &JobKey) {
        self.open.retain(|(other, _)| other != job);
    }

    /// When a write may be sent even if none has ended.
    pub fn next_timer(&self) -> Option<Timestamp> {
        let is_held_up = !self.waiting.is_empty() && self.open.len() >= AT_ONCE;
        self.open.first().filter(|_| is_held_up).map(|(_, began)| after(*began, COUNTS_FOR))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::api::job::JobId;

    fn key(number: u32) -> JobKey {
        Arc::new(JobId { namespace: "ns".into(), created: Timestamp::MIN, name: number.to_string(), uid: "".into() })
    }

    #[test]
    fn a_write_goes_when_another_ends_or_has_hung_for_a_second() {
        let (mut queue, start) = (StatusQueue::default(), Timestamp::UNIX_EPOCH);
        let sent = |queue: &mut StatusQueue<u32>, now| Vec::from_iter(std::iter::from_fn(|| Some(queue.take(now)?.1)));
        for number in 0..10 {
            queue.add(key(number), number);
        }
        assert_eq!(sent(&mut queue, start), [0, 1, 2, 3]);
        queue.ended(&key(2));
        assert_eq!(sent(&mut queue, after(start, COUNTS_FOR / 2)), [4]);
        assert_eq!(queue.next_timer(), Some(after(start, COUNTS_FOR)));
        assert_eq!(sent(&mut queue, after(start, COUNTS_FOR)), [5, 6, 7]);
    }
}
