//! Whose turn it is at the API server.
//!
//! Jobs take turns to send one request each. A job skips its turn when it already has as many requests open as are left
//! of `MOST_REQUESTS`, so a job whose requests hang leaves room for the others.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;

use crate::api::job::JobId;

/// Each request has a connection of its own, and a process can usually open 1,024 files.
const MOST_REQUESTS: usize = 256;

pub type JobKey = Arc<JobId>;

#[derive(Default)]
pub struct Turns {
    jobs: BTreeMap<JobKey, State>,
    queue: VecDeque<JobKey>,
    /// The jobs that have skipped their turn. They rejoin the queue when any request ends.
    passed: VecDeque<JobKey>,
    timers: BTreeSet<(Timestamp, JobKey)>,
    requests: usize,
}

#[derive(Default)]
struct State {
    is_queued: bool,
    /// Only its timer wakes the job.
    is_held: bool,
    timer: Option<Timestamp>,
    requests: usize,
}

impl Turns {
    pub fn wake(&mut self, id: &JobKey) {
        let state = self.jobs.entry(id.clone()).or_default();
        if !state.is_held && !std::mem::replace(&mut state.is_queued, true) {
            self.queue.push_back(id.clone());
        }
    }

    /// Puts the job at the front of the queue. Under a rate limit, a round of turns can take longer than a patch
    /// window, so every job's window would otherwise close before its turn came.
    pub fn wake_first(&mut self, id: &JobKey) {
        self.wake(id);
        if let Some(id) = self.queue.iter().rposition(|other| other == id).and_then(|index| self.queue.remove(index)) {
            self.queue.push_front(id);
        }
    }

    pub fn wake_due(&mut self, now: Timestamp) {
        while let Some((_, id)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            self.set_timer(&id, None);
            self.jobs.entry(id.clone()).or_default().is_held = false;
            self.wake(&id);
        }
    }

    pub fn set_timer(&mut self, id: &JobKey, time: Option<Timestamp>) {
        let state = self.jobs.entry(id.clone()).or_default();
        let old = std::mem::replace(&mut state.timer, time);
        if old != time {
            if let Some(old) = old {
                self.timers.remove(&(old, id.clone()));
            }
            if let Some(time) = time {
                self.timers.insert((time, id.clone()));
            }
        }
    }

    pub fn hold_until(&mut self, id: &JobKey, time: Timestamp) {
        self.set_timer(id, Some(time));
        self.jobs.entry(id.clone()).or_default().is_held = true;
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub fn forget(&mut self, id: &JobKey) {
        self.set_timer(id, None);
        self.jobs.remove(id);
    }

    pub fn has_room(&self) -> bool {
        self.requests < MOST_REQUESTS
    }

    pub fn is_anyone_ready(&self) -> bool {
        self.has_room() && !self.queue.is_empty()
    }

    /// Returns the next job in the queue, or None if that job skips its turn or has been forgotten.
    pub fn take_ready(&mut self) -> Option<JobKey> {
        let id = self.queue.pop_front()?;
        let state = self.jobs.get_mut(&id)?;
        if state.requests >= MOST_REQUESTS - self.requests {
            self.passed.push_back(id);
            return None;
        }
        state.is_queued = false;
        Some(id)
    }

    pub fn request_began(&mut self, id: &JobKey) {
        self.requests += 1;
        self.jobs.entry(id.clone()).or_default().requests += 1;
        self.wake(id);
    }

    pub fn request_ended(&mut self, id: &JobKey) {
        self.requests -= 1;
        if let Some(state) = self.jobs.get_mut(id) {
            state.requests = state.requests.saturating_sub(1);
        }
        self.queue.append(&mut self.passed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(number: usize) -> JobKey {
        Arc::new(JobId { namespace: "ns".into(), created: Timestamp::MIN, name: number.to_string(), uid: "".into() })
    }

    /// Wakes these jobs, each of which wants 16 patches that are never answered. Returns how many each got to send.
    fn contend(turns: &mut Turns, jobs: std::ops::Range<usize>) -> Vec<usize> {
        jobs.clone().for_each(|number| turns.wake(&key(number)));
        while turns.is_anyone_ready() {
            if let Some(id) = turns.take_ready().filter(|id| turns.jobs[id].requests < 16) {
                turns.request_began(&id);
            }
        }
        jobs.map(|number| turns.jobs[&key(number)].requests).collect()
    }

    #[test]
    fn busy_jobs_share_the_requests_evenly() {
        assert_eq!(contend(&mut Turns::default(), 0..31), [8; 31]);
    }

    #[test]
    fn jobs_whose_requests_hang_do_not_shut_a_new_one_out() {
        let mut turns = Turns::default();
        contend(&mut turns, 0..20);
        assert_eq!(contend(&mut turns, 20..21), [6]);
    }

    #[test]
    fn a_job_that_has_passed_gets_its_turn_when_requests_end() {
        let mut turns = Turns::default();
        contend(&mut turns, 0..31);
        turns.request_ended(&key(0));
        assert_eq!(turns.take_ready().map(|id| turns.jobs[&id].requests < 9), Some(true));
    }

    #[test]
    fn requests_are_bounded_however_many_jobs_start() {
        assert_eq!(contend(&mut Turns::default(), 0..1000).iter().sum::<usize>(), MOST_REQUESTS);
    }
}
