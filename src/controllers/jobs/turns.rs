//! Whose turn it is at the API server. Jobs go round-robin, one request a turn.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use k8s_openapi::jiff::Timestamp;

use super::JobKey;

/// With this many requests out, only a job that has none out gets a turn. Jobs whose requests hang, on a namespace's
/// webhook say, then slow the others down but do not stop them.
const BUSY: usize = 32;
const MOST_REQUESTS: usize = 128;

#[derive(Default)]
pub struct Turns {
    jobs: BTreeMap<JobKey, State>,
    ready: VecDeque<JobKey>,
    /// Passed over while the operator was busy.
    deferred: VecDeque<JobKey>,
    timers: BTreeSet<(Timestamp, JobKey)>,
    requests: usize,
}

#[derive(Default)]
struct State {
    queued: bool,
    /// Only its timer wakes it.
    held: bool,
    timer: Option<Timestamp>,
    requests: usize,
}

impl Turns {
    pub fn wake(&mut self, id: &JobKey) {
        let state = self.jobs.entry(id.clone()).or_default();
        if !state.held && !std::mem::replace(&mut state.queued, true) {
            self.ready.push_back(id.clone());
        }
    }

    pub fn wake_first(&mut self, id: &JobKey) {
        let state = self.jobs.entry(id.clone()).or_default();
        if state.held {
            return;
        }
        if std::mem::replace(&mut state.queued, true) {
            self.ready.retain(|other| other != id);
            self.deferred.retain(|other| other != id);
        }
        self.ready.push_front(id.clone());
    }

    pub fn wake_due(&mut self, now: Timestamp) {
        while let Some((_, id)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            self.set_timer(&id, None);
            self.jobs.entry(id.clone()).or_default().held = false;
            self.wake(&id);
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
        self.timers.first().map(|(time, _)| *time)
    }

    pub fn forget(&mut self, id: &JobKey) {
        self.set_timer(id, None);
        self.jobs.remove(id);
    }

    pub fn is_anyone_ready(&self) -> bool {
        self.requests < MOST_REQUESTS && !self.ready.is_empty()
    }

    /// None if the next in line cannot have its turn now.
    pub fn take_ready(&mut self) -> Option<JobKey> {
        let id = self.ready.pop_front()?;
        let state = self.jobs.get_mut(&id)?;
        if self.requests >= BUSY && state.requests > 0 {
            self.deferred.push_back(id);
            return None;
        }
        state.queued = false;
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
        self.ready.append(&mut self.deferred);
    }
}
