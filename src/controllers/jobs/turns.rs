//! Whose turn it is at the API server. Jobs go round-robin, one request a turn. Those that have yet to send their
//! first patch go before the others, the one that has waited longest first.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;

use super::JobKey;
use crate::time::after;

/// With this many requests out, jobs that are under way wait, so that a new one finds the server's queue short.
const BUSY: usize = 32;
/// But they always get this many, however many new jobs come.
const RESERVED: usize = 4;
/// A request that has been out this long counts towards neither. It may hang on one namespace's webhook.
const STALLED: Duration = Duration::from_secs(2);
/// With this many out, stalled or not, a job that is under way gets a turn only if it has none out.
const CROWDED: usize = 64;
const MOST_REQUESTS: usize = 256;

pub type RequestId = u64;

#[derive(Default)]
pub struct Turns {
    jobs: BTreeMap<JobKey, State>,
    /// By when they arrived.
    starting: BTreeMap<u64, JobKey>,
    arrivals: u64,
    under_way: VecDeque<JobKey>,
    /// Passed over while it was crowded.
    deferred: VecDeque<JobKey>,
    timers: BTreeSet<(Timestamp, JobKey)>,
    requests: usize,
    /// Those that have not stalled: when each will have, and whether it is a starting job's.
    recent: BTreeMap<RequestId, (Timestamp, bool)>,
    last_request: RequestId,
}

#[derive(Default)]
struct State {
    /// 0 until it is first woken.
    arrival: u64,
    queued: bool,
    under_way: bool,
    /// Only its timer wakes it.
    held: bool,
    timer: Option<Timestamp>,
    requests: usize,
}

impl Turns {
    pub fn wake(&mut self, id: &JobKey) {
        let state = self.jobs.entry(id.clone()).or_default();
        if state.arrival == 0 {
            self.arrivals += 1;
            state.arrival = self.arrivals;
        }
        if !state.held && !std::mem::replace(&mut state.queued, true) {
            match state.under_way {
                true => self.under_way.push_back(id.clone()),
                false => _ = self.starting.insert(state.arrival, id.clone()),
            }
        }
    }

    pub fn wake_first(&mut self, id: &JobKey) {
        self.wake(id);
        let queue = &mut self.under_way;
        if let Some(id) = queue.iter().rposition(|other| other == id).and_then(|index| queue.remove(index)) {
            queue.push_front(id);
        }
    }

    pub fn wake_due(&mut self, now: Timestamp) {
        while let Some((_, id)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            self.set_timer(&id, None);
            self.jobs.entry(id.clone()).or_default().held = false;
            self.wake(&id);
        }
        while self.recent.first_key_value().is_some_and(|(_, (stalled, _))| *stalled <= now) {
            self.recent.pop_first();
        }
    }

    pub fn set_timer(&mut self, id: &JobKey, time: Option<Timestamp>) {
        let state = self.jobs.entry(id.clone()).or_default();
        let old = std::mem::replace(&mut state.timer, time);
        if old != time {
            old.map(|old| self.timers.remove(&(old, id.clone())));
            self.timers.extend(time.map(|time| (time, id.clone())));
        }
    }

    pub fn hold_until(&mut self, id: &JobKey, time: Timestamp) {
        self.set_timer(id, Some(time));
        self.jobs.entry(id.clone()).or_default().held = true;
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        let stall = self.recent.values().next().filter(|_| !self.under_way.is_empty()).map(|(time, _)| *time);
        self.timers.first().map(|(time, _)| *time).into_iter().chain(stall).min()
    }

    pub fn forget(&mut self, id: &JobKey) {
        self.set_timer(id, None);
        self.jobs.remove(id);
    }

    pub fn is_anyone_ready(&self) -> bool {
        self.requests < MOST_REQUESTS && (!self.starting.is_empty() || self.is_under_ways_turn(BUSY))
    }

    fn is_under_ways_turn(&self, busy: usize) -> bool {
        let theirs = || self.recent.values().filter(|(_, starting)| !starting).count();
        !self.under_way.is_empty() && (self.recent.len() < busy || theirs() < RESERVED)
    }

    /// None if the next in line cannot have its turn now.
    pub fn take_ready(&mut self) -> Option<JobKey> {
        let reserved = self.recent.len() >= BUSY && self.is_under_ways_turn(0);
        let id = if reserved { None } else { self.starting.pop_first().map(|(_, id)| id) }
            .or_else(|| self.under_way.pop_front())?;
        let state = self.jobs.get_mut(&id)?;
        if self.requests >= CROWDED && state.under_way && state.requests > 0 && !reserved {
            self.deferred.push_back(id);
            return None;
        }
        state.queued = false;
        Some(id)
    }

    /// `gets_under_way` is for a patch, or the status of a job that has nothing to patch.
    pub fn request_began(&mut self, id: &JobKey, gets_under_way: bool, now: Timestamp) -> RequestId {
        let state = self.jobs.entry(id.clone()).or_default();
        self.last_request += 1;
        self.recent.insert(self.last_request, (after(now, STALLED), !state.under_way));
        self.requests += 1;
        state.requests += 1;
        state.under_way |= gets_under_way;
        self.wake(id);
        self.last_request
    }

    pub fn request_ended(&mut self, id: &JobKey, request: RequestId) {
        self.requests -= 1;
        self.recent.remove(&request);
        if let Some(state) = self.jobs.get_mut(id) {
            state.requests = state.requests.saturating_sub(1);
        }
        self.under_way.append(&mut self.deferred);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::api::job::JobId;

    fn key(number: usize) -> JobKey {
        Arc::new(JobId { namespace: "ns".into(), created: Timestamp::MIN, name: number.to_string(), uid: "".into() })
    }

    /// Wakes these jobs, each of which wants 16 patches that are never answered. Returns how many each got to send.
    fn contend(turns: &mut Turns, jobs: std::ops::Range<usize>, second: i64) -> Vec<usize> {
        let now = Timestamp::from_second(second).unwrap();
        jobs.clone().for_each(|number| turns.wake(&key(number)));
        turns.wake_due(now);
        while turns.is_anyone_ready() {
            if let Some(id) = turns.take_ready().filter(|id| turns.jobs[id].requests < 16) {
                turns.request_began(&id, true, now);
            }
        }
        jobs.map(|number| turns.jobs[&key(number)].requests).collect()
    }

    #[test]
    fn busy_jobs_share_the_requests_evenly() {
        assert_eq!(contend(&mut Turns::default(), 0..4, 0), [8; 4]);
    }

    #[test]
    fn jobs_whose_requests_hang_do_not_shut_a_new_one_out() {
        let mut turns = Turns::default();
        (0..14).for_each(|second| _ = contend(&mut turns, 0..20, second));
        assert_eq!(contend(&mut turns, 20..21, 14), [1]);
    }

    #[test]
    fn the_job_that_has_waited_longest_sends_all_that_its_first_patch_needs_before_the_next() {
        let mut turns = Turns::default();
        [2, 1].into_iter().for_each(|number| turns.wake(&key(number)));
        let mut turn = |is_patch| {
            let id = turns.take_ready().unwrap();
            turns.request_began(&id, is_patch, Timestamp::UNIX_EPOCH);
            id
        };
        assert_eq!([false, false, true, false].map(&mut turn), [2, 2, 2, 1].map(key));
    }

    #[test]
    fn requests_are_bounded_however_many_jobs_start() {
        assert_eq!(contend(&mut Turns::default(), 0..1000, 0).iter().sum::<usize>(), MOST_REQUESTS);
    }
}
