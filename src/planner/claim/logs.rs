//! A result that is decided and waits for its containers' logs.

use std::{borrow::Cow, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{Claim, Context, Need};
use crate::{
    api::{error::ApiError, limits::CaptureLogs, notes::warning, page::ContainerRecord},
    planner::{LogTail, Runner, outcome::Decision, timing::Alarm},
    text,
    time::after,
};

const STORED_JOB_BYTES: usize = 16 << 20;
/// As stored. One pod's record must fit in a page, and a byte of a log can take six.
const STORED_POD_SIZE: usize = 400 << 10;
/// Results that are not stored are all in memory.
const UNSTORED_JOB_BYTES: usize = 256 << 20;
/// A log waits no longer than this for its turn, however slow the kubelets are.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Nor longer than this for the right to read logs, which an operator may have been denied for good.
const LONGEST_DENIAL: Duration = Duration::from_secs(300);
const ALTERED: &str = "bytes of the log that are not UTF-8 were replaced with U+FFFD";
const UNWATCHED: &str = "the log was not watched from its start, so if the command began with over 10 MiB, the kubelet has rotated that away";

/// How much can still be kept: of one container's log, of one pod's, and of the whole job's.
#[derive(Clone, Copy)]
pub struct LogRoom {
    container: usize,
    pod: usize,
    pub job: usize,
    when_full: &'static str,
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

pub struct Decided {
    pub decision: Decision,
    pub containers: Vec<ContainerRecord>,
    at: Timestamp,
    /// Containers before this one have been dealt with.
    next: usize,
}

impl Decided {
    pub fn new(decision: Decision, containers: Vec<ContainerRecord>, now: Timestamp) -> Decided {
        Decided { decision, containers, at: now, next: 0 }
    }

    fn without_log(&self) -> Option<usize> {
        (self.next..self.containers.len()).find(|index| self.containers[*index].has_started())
    }
}

impl Claim {
    pub(super) fn need_once_decided(&self, decided: &Decided, job: &Context, alarm: &mut Alarm) -> Need {
        let (Some(room), Some(index)) = (job.log_room, decided.without_log()) else { return Need::Record };
        let container = decided.containers[index].name.clone();
        let fetch = Need::Log { first_line: self.first_lines.of(&container), container, tail_bytes: room.container };
        if self.is_gone() {
            Need::GoWithoutLog("the pod was gone")
        } else if self.request.is_some() {
            Need::Wait
        } else if room.job == 0 {
            Need::GoWithoutLog(room.when_full)
        } else if self.fault.is_some() {
            match alarm.reached(after(decided.at, LONGEST_DENIAL)) {
                true => Need::GoWithoutLog("the right to get pods/log was refused"),
                false => self.when_free(alarm, fetch),
            }
        } else if alarm.reached(after(decided.at.max(self.log_answered_at), LONGEST_WAIT)) {
            Need::GoWithoutLog("other pods' logs took too long")
        } else {
            fetch
        }
    }

    /// For the container that is next. Returns how much of the job's room it took.
    pub fn keep_log(&mut self, log: Result<LogTail, ApiError>, room: LogRoom) -> usize {
        let Some(decided) = &mut self.decided else { return 0 };
        let Some(index) = decided.without_log() else { return 0 };
        decided.next = index + 1;
        let used: usize = decided.containers.iter().filter_map(|it| it.log.as_deref()).map(text::stored_size).sum();
        let record = &mut decided.containers[index];
        let tail = match log {
            Ok(tail) => tail,
            Err(error) => {
                record.log_error = text::line(&error.message, 300);
                return 0;
            }
        };
        let whole = text::from_tail(&tail.bytes, tail.cut);
        let (kept, is_cut) = text::last_lines(&whole, tail.cut, room.job, room.pod.saturating_sub(used));
        record.log_truncated = is_cut || tail.flaw.is_some();
        record.log_error = tail.flaw.unwrap_or_default().into();
        let is_altered = matches!(whole, Cow::Owned(_)) && kept.contains(char::REPLACEMENT_CHARACTER);
        let is_unwatched = !record.log_truncated && self.first_lines.may_have_missed(record, decided.at);
        for (holds, what) in [(is_altered, ALTERED), (is_unwatched, UNWATCHED)] {
            if holds && !decided.decision.message.contains(what) {
                decided.decision = decided.decision.clone().noting(&warning(what));
            }
        }
        // The job's room is used up by a log that did not fit in it, though that may end a little short.
        let taken = if whole.len() > room.job { room.job } else { kept.len() };
        record.log = Some(kept);
        taken
    }
}
