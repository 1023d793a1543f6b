//! The jobs of one namespace, and the pod index that they share.

use std::collections::BTreeMap;

use futures::stream::{AbortHandle, AbortRegistration};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event;

use super::turns::{JobKey, Turns};
use crate::{
    api::{error::ApiError, event::Notice, job::Job},
    index::{self, PodIndex, WatchedPod},
    planner::{Planner, Step},
};

#[derive(Default)]
pub struct Namespace {
    /// The oldest comes first.
    jobs: BTreeMap<JobKey, Entry>,
    pods: Option<PodWatch>,
}

struct Entry {
    /// With its number. None once it is done, until the watch has caught up: an older event must not start another.
    planner: Option<(Box<Planner>, u64)>,
    /// Whether the job, as the watch last showed it, needs a planner.
    needed: bool,
}

struct PodWatch {
    index: PodIndex,
    stop: AbortHandle,
}

impl Drop for PodWatch {
    fn drop(&mut self) {
        self.stop.abort();
    }
}

pub struct Turn {
    pub step: Step,
    pub notices: Vec<Notice>,
    pub planner: u64,
}

impl Namespace {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn has(&self, id: &JobKey) -> bool {
        self.jobs.contains_key(id)
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.values().all(|entry| entry.planner.is_none())
    }

    pub fn planner(&mut self, id: &JobKey, number: u64) -> Option<&mut Planner> {
        let (planner, current) = self.jobs.get_mut(id)?.planner.as_mut()?;
        (*current == number).then_some(planner)
    }

    fn planners(&mut self) -> impl Iterator<Item = (&JobKey, &mut Planner)> {
        self.jobs.iter_mut().filter_map(|(id, entry)| Some((id, &mut *entry.planner.as_mut()?.0)))
    }

    /// Gives the job back if it needs a planner and has none.
    pub fn job_seen(&mut self, job: Job) -> Option<Job> {
        let needed = Planner::is_needed(&job);
        match self.jobs.get_mut(&job.id) {
            Some(Entry { planner: Some((planner, _)), needed: was_needed }) => {
                *was_needed = needed;
                planner.job_changed(job);
                None
            }
            Some(_) if job.is_live() => None,
            _ => {
                self.jobs.remove(&job.id);
                needed.then_some(job)
            }
        }
    }

    pub fn add(&mut self, mut planner: Planner, number: u64, now: Timestamp) {
        if let Some(PodWatch { index, .. }) = self.pods.as_ref().filter(|_| planner.needs_pods()) {
            for pod in index.pods() {
                planner.pod_changed(pod, now);
            }
            if index.is_listed() {
                planner.pods_listed();
            }
        }
        self.jobs.insert(planner.job().id.clone(), Entry { planner: Some((Box::new(planner), number)), needed: true });
    }

    pub fn remove(&mut self, id: &JobKey) {
        self.jobs.remove(id);
    }

    /// Some if a pod watch is to be started.
    pub fn tend_watch(&mut self) -> Option<AbortRegistration> {
        if !self.planners().any(|(_, planner)| planner.needs_pods()) {
            self.pods = None;
        } else if self.pods.is_none() {
            let (stop, registration) = AbortHandle::new_pair();
            self.pods = Some(PodWatch { index: PodIndex::default(), stop });
            return Some(registration);
        }
        None
    }

    pub fn pod_event(&mut self, event: Result<Event<WatchedPod>, ApiError>, now: Timestamp, turns: &mut Turns) {
        let Some(watch) = &mut self.pods else { return };
        let Some(change) = event.map(|event| watch.index.apply(event)).transpose() else { return };
        for (id, planner) in self.planners().filter(|(_, planner)| planner.needs_pods()) {
            if index::tell(planner, &change, now) {
                turns.wake(id);
            }
        }
    }

    pub fn shut_down(&mut self, turns: &mut Turns) {
        for (id, planner) in self.planners() {
            planner.shut_down();
            turns.wake(id);
        }
    }

    pub fn turn(&mut self, id: &JobKey, now: Timestamp) -> Option<Turn> {
        let (mut planner, number) = self.jobs.get_mut(id)?.planner.take()?;
        let older = || self.jobs.range::<JobKey, _>(..id).filter_map(|(_, entry)| entry.planner.as_ref());
        let step = planner.next(now, &|spec, uid| older().any(|(other, _)| other.contests(spec, uid)));
        let notices = planner.take_notices();
        let entry = self.jobs.get_mut(id)?;
        if !matches!(step, Step::Done) {
            entry.planner = Some((planner, number));
        } else if !entry.needed {
            self.jobs.remove(id);
        }
        Some(Turn { step, notices, planner: number })
    }
}
