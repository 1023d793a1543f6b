//! A result that is decided and waits for its containers' logs.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{Claim, Context, Need};
use crate::{
    api::page::ContainerRecord,
    planner::{
        ApiError, LogTail,
        outcome::Decision,
        text,
        timing::{Alarm, after},
    },
};

pub const JOB_LOG_BYTES: usize = 16 << 20;
/// As stored. One pod's record must fit in a page, and a byte of a log can take six.
const POD_LOG_SIZE: usize = 400 << 10;
/// A result waits no longer than this for its turn, however slow the kubelets are.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub struct Decided {
    pub decision: Decision,
    pub containers: Vec<ContainerRecord>,
    until: Timestamp,
    /// Containers before this one have been dealt with.
    next: usize,
}

impl Decided {
    pub fn new(decision: Decision, containers: Vec<ContainerRecord>, now: Timestamp) -> Decided {
        Decided { decision, containers, until: after(now, LONGEST_WAIT), next: 0 }
    }

    fn without_log(&self) -> Option<usize> {
        (self.next..self.containers.len()).find(|index| self.containers[*index].has_started())
    }
}

impl Claim {
    pub(super) fn need_once_decided(&self, decided: &Decided, job: &Context, alarm: &mut Alarm) -> Need {
        let (Some(capture), Some(index)) = (job.capture_logs, decided.without_log()) else { return Need::Record };
        if self.is_gone() {
            Need::GoWithoutLog("the pod was gone")
        } else if self.request.is_some() {
            Need::Wait
        } else if job.log_room == 0 {
            Need::GoWithoutLog("the job has kept its 16 MiB of logs")
        } else if alarm.reached(decided.until) {
            Need::GoWithoutLog("other pods' logs took too long")
        } else {
            Need::Log { container: decided.containers[index].name.clone(), tail_bytes: capture.tail_bytes as usize }
        }
    }

    /// For the container that is next. Returns how many bytes were kept.
    pub fn keep_log(&mut self, log: Result<LogTail, ApiError>, room: usize) -> usize {
        let Some(decided) = &mut self.decided else { return 0 };
        let Some(index) = decided.without_log() else { return 0 };
        decided.next = index + 1;
        let used: usize = decided.containers.iter().filter_map(|it| it.log.as_deref()).map(text::stored_size).sum();
        let record = &mut decided.containers[index];
        match log {
            Err(error) => record.log_error = text::line(&error.message, 300),
            Ok(tail) => {
                let whole = text::from_tail(&tail.bytes, tail.cut);
                let kept = text::end(&whole, room, POD_LOG_SIZE.saturating_sub(used));
                record.log_truncated = tail.cut || kept.len() < whole.len();
                record.log = Some(kept.into());
                if !tail.reaches_end {
                    record.log_error = "the end of the log was not reached in time; this is an earlier part".into();
                }
            }
        }
        record.log.as_ref().map_or(0, String::len)
    }
}
