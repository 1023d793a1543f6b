//! Counts jobs by phase for the metrics, finished ones too.

use std::collections::HashMap;

use crate::{
    api::{Uid, job::Job, status::Phase},
    metrics::METRICS,
};

/// Of the jobs that one watch has shown.
#[derive(Default)]
pub struct Census(HashMap<Uid, Phase>);

impl Census {
    pub fn seen(&mut self, job: &Job) {
        let before = self.0.insert(job.id.uid.clone(), job.status.phase);
        if before != Some(job.status.phase) {
            METRICS.count_jobs(job.status.phase, 1);
            before.into_iter().for_each(|phase| METRICS.count_jobs(phase, -1));
        }
    }

    pub fn deleted(&mut self, job: &Job) {
        self.0.remove(&job.id.uid).into_iter().for_each(|phase| METRICS.count_jobs(phase, -1));
    }
}

impl Drop for Census {
    fn drop(&mut self) {
        self.0.values().for_each(|phase| METRICS.count_jobs(*phase, -1));
    }
}
