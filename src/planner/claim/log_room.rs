//! How much of its logs a job can still keep.

use crate::{api::limits::CaptureLogs, planner::settings::Runner};

const STORED_JOB_BYTES: usize = 16 << 20;
/// The limit for one pod's logs, in bytes as stored. One pod's record must fit in a page, and one byte of a log can
/// take six when escaped.
const STORED_POD_SIZE: usize = 400 << 10;
/// The limit for a job that the plugin runs, which keeps all its results in memory.
const UNSTORED_JOB_BYTES: usize = 256 << 20;

/// How much can still be kept: of one container's log, of one pod's, and of the whole job's.
#[derive(Clone, Copy)]
pub struct LogRoom {
    pub container: usize,
    pub pod: usize,
    pub job: usize,
    pub when_full: &'static str,
}

impl LogRoom {
    pub fn new(runner: Runner, capture: CaptureLogs, kept: usize) -> LogRoom {
        let (container, pod, job, when_full) = match runner {
            Runner::Operator => {
                (capture.tail_bytes as usize, STORED_POD_SIZE, STORED_JOB_BYTES, "the job has kept its 16 MiB of logs")
            }
            Runner::Plugin { tail_bytes } => {
                (tail_bytes, usize::MAX, UNSTORED_JOB_BYTES, "the job has kept its 256 MiB of logs")
            }
        };
        LogRoom { container, pod, job: job.saturating_sub(kept), when_full }
    }
}
