//! The jobs of one namespace, or all the cluster jobs, and the pod watches that those jobs need.

use std::{collections::BTreeMap, sync::Arc};

use futures::stream::{AbortHandle, AbortRegistration};
use k8s_openapi::jiff::Timestamp;

use super::turns::{JobKey, Turns};
use crate::{
    api::{error::ApiError, event::Notice, job::Job},
    index::{self, Input, PodIndex, PodSelection},
    planner::{Planner, Step},
};

/// Each watch costs the API server a pass over all the pods. Once there are this many, further jobs share one
/// unfiltered watch.
const MOST_WATCHES: usize = 4;

#[derive(Default)]
pub struct Namespace {
    /// The jobs are ordered oldest first.
    jobs: BTreeMap<JobKey, Entry>,
    watches: BTreeMap<Arc<PodSelection>, PodWatch>,
}

struct Entry {
    /// The job's planner and that planner's number. This is None from when the planner is done until the job watch has
    /// caught up, so that a stale event does not start another planner.
    planner: Option<(Box<Planner>, u64)>,
    /// Whether the job, as the watch last showed it, needs a planner.
    needed: bool,
    /// The key of the watch from which the job gets its pods.
    selection: Arc<PodSelection>,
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
            Some(Entry { planner: Some((planner, _)), needed: was_needed, .. }) => {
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
        let selection = self.selection_for(planner.job());
        if let Some(PodWatch { index, .. }) = self.watches.get(&selection).filter(|_| planner.needs_pods()) {
            for pod in index.pods() {
                planner.pod_changed(pod, now);
            }
            if index.is_listed() {
                planner.pods_listed();
            }
        }
        let id = planner.job().id.clone();
        self.jobs.insert(id, Entry { planner: Some((Box::new(planner), number)), needed: true, selection });
    }

    /// Chooses the job's pod watch. The job shares an existing watch that has the same filter, or no filter.
    fn selection_for(&self, job: &Job) -> Arc<PodSelection> {
        let everything = || PodSelection { namespace: job.id.scope().map(Arc::from), ..PodSelection::default() };
        let own = job.spec.as_ref().map_or_else(|_| everything(), |spec| PodSelection::of(job.id.scope(), spec));
        let wide = own.widened();
        match self.watches.get_key_value(&own).or_else(|| self.watches.get_key_value(&wide)) {
            Some((shared, _)) => shared.clone(),
            None => Arc::new(if self.watches.len() < MOST_WATCHES { own } else { wide }),
        }
    }

    pub fn remove(&mut self, id: &JobKey) {
        self.jobs.remove(id);
    }

    /// Ends the watches that no job needs, and returns those that are to be started.
    pub fn tend_watches(&mut self) -> Vec<(Arc<PodSelection>, AbortRegistration)> {
        let needing = self.jobs.values().filter(|it| it.planner.as_ref().is_some_and(|(it, _)| it.needs_pods()));
        let mut old = std::mem::take(&mut self.watches);
        let mut started = Vec::new();
        for Entry { selection, .. } in needing {
            self.watches.entry(selection.clone()).or_insert_with(|| {
                old.remove(selection).unwrap_or_else(|| {
                    let (stop, registration) = AbortHandle::new_pair();
                    started.push((selection.clone(), registration));
                    PodWatch { index: PodIndex::new(selection), stop }
                })
            });
        }
        started
    }

    pub fn pod_event(
        &mut self,
        of: &Arc<PodSelection>,
        input: Result<Input, ApiError>,
        now: Timestamp,
        turns: &mut Turns,
    ) {
        let Some(watch) = self.watches.get_mut(of) else { return };
        for change in watch.index.apply(input) {
            for (id, Entry { planner, .. }) in self.jobs.iter_mut().filter(|(_, entry)| entry.selection == *of) {
                if planner.as_mut().is_some_and(|(it, _)| it.needs_pods() && index::tell(it, &change, now)) {
                    turns.wake(id);
                }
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
