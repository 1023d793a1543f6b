//! Tracks the jobs that one watch has shown, and counts them by phase for the metrics, finished jobs included.

use std::sync::Arc;

use kube::runtime::watcher::Event;

use crate::{
    api::{
        job::{Job, JobId},
        raw::RawObject,
        status::Phase,
    },
    metrics::METRICS,
    watch_cache::WatchCache,
};

#[derive(Default)]
pub struct JobWatch {
    jobs: WatchCache<Arc<JobId>, Counted>,
    /// The jobs that the list under way has brought so far.
    listed: Vec<Job>,
}

pub enum Change {
    Changed(Job),
    Listed(Job),
    Gone(Arc<JobId>),
}

impl JobWatch {
    /// Returns the changes that a watch event brings. The jobs of a list are held back until the list is complete, so
    /// that the oldest job is known before the first patch, and no pod watch starts for a job that has been deleted.
    /// Only the `wanted` jobs are held in memory meanwhile.
    pub fn apply(&mut self, event: Event<RawObject>, wanted: impl Fn(&Job) -> bool) -> Vec<Change> {
        match event {
            Event::Apply(object) => return vec![Change::Changed(self.seen(object))],
            Event::Delete(object) => {
                let id = Job::from(object).id;
                self.jobs.remove(&id);
                return vec![Change::Gone(id)];
            }
            Event::Init => {
                self.jobs.begin_list();
                self.listed.clear();
            }
            Event::InitApply(object) => {
                let job = self.seen(object);
                self.listed.extend(Some(job).filter(wanted));
            }
            Event::InitDone => {
                let gone = self.jobs.end_list().into_iter().map(Change::Gone);
                return gone.chain(std::mem::take(&mut self.listed).into_iter().map(Change::Listed)).collect();
            }
        }
        Vec::new()
    }

    fn seen(&mut self, object: RawObject) -> Job {
        let job = Job::from(object);
        self.jobs.insert(job.id.clone(), Counted::new(job.status.phase));
        job
    }
}

/// Counts one job in the metrics until this value is dropped.
struct Counted(Phase);

impl Counted {
    fn new(phase: Phase) -> Counted {
        METRICS.count_jobs(phase, 1);
        Counted(phase)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        METRICS.count_jobs(self.0, -1);
    }
}
