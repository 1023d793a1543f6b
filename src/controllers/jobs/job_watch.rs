//! What one watch on jobs has shown. It also counts them by phase for the metrics, finished ones too.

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
    /// A list comes all at once, so that the oldest job is known before the first patch, and no pod watch starts for a
    /// job that has gone. Of its jobs, only those that are `wanted` are held in memory until then.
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

/// One job in the metrics, for as long as this lives.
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
