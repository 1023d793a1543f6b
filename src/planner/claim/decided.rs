//! The pod's result is decided, and waits for its containers' logs, and then for the pod to stay Ready.

use std::{borrow::Cow, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{
    first_lines::FirstLines,
    log_room::LogRoom,
    next::{Change, Next, Request},
    situation::Situation,
};
use crate::{
    api::{error::ApiError, notes::warning, page::ContainerRecord},
    planner::{
        protocol::LogTail,
        readiness::wait::{ReadyWait, WaitEnd, WaitStep},
        results::decision::Decision,
        timing::Alarm,
    },
    text::{self},
    time::after,
};

/// A log waits no longer than this for its turn, however slow the kubelets are.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A log waits no longer than this for the right to read logs, which an operator may have been denied for good.
const LONGEST_DENIAL: Duration = Duration::from_secs(300);
const ALTERED: &str = "bytes of the log that are not UTF-8 were replaced with U+FFFD";
const UNWATCHED: &str = "the log was not watched from its start, so if the command began with over 10 MiB, the kubelet has rotated that away";

pub struct Decided {
    pub decision: Decision,
    pub containers: Vec<ContainerRecord>,
    /// With `readyTimeoutSeconds`, the wait that is under way, and then how it has ended.
    pub wait: Option<ReadyWait>,
    pub wait_end: Option<WaitEnd>,
    at: Timestamp,
    /// When the next log began to wait for its turn.
    pub waiting_since: Timestamp,
    /// An index into `containers`. The logs of the containers before it have been fetched or given up.
    next: usize,
}

impl Decided {
    pub fn new(decision: Decision, containers: Vec<ContainerRecord>, now: Timestamp) -> Decided {
        Decided { decision, containers, wait: None, wait_end: None, at: now, waiting_since: now, next: 0 }
    }

    fn without_log(&self) -> Option<usize> {
        (self.next..self.containers.len()).find(|index| self.containers[*index].has_started())
    }

    pub fn next(&self, now: &Situation, alarm: &mut Alarm) -> Next {
        let (Some(room), Some(index)) = (now.log_room, self.without_log()) else {
            return self.after_the_logs(now, alarm);
        };
        let container = self.containers[index].name.clone();
        let fetch = Request::Log { first_line: now.first_lines.of(&container), container, tail_bytes: room.container };
        let go_without = |why| Next::Make(Change::GoWithoutLog(why));
        if now.pod.gone.is_some() {
            go_without("the pod was gone")
        } else if now.requests.is_busy() {
            Next::Wait
        } else if room.job == 0 {
            go_without(room.when_full)
        } else if now.requests.fault().is_some() {
            match alarm.reached(after(self.at, LONGEST_DENIAL)) {
                true => go_without("the right to get pods/log was refused"),
                false => now.when_free(alarm, fetch),
            }
        } else if alarm.reached(after(self.waiting_since, LONGEST_WAIT)) {
            go_without("other pods' logs took too long")
        } else {
            Next::Send(fetch)
        }
    }

    fn after_the_logs(&self, now: &Situation, alarm: &mut Alarm) -> Next {
        let Some(wait) = &self.wait else { return Next::Make(Change::Record) };
        let (Situation { job, pod, requests, .. }, end) = (now, |end| Next::Make(Change::EndWait(end)));
        // The limit may have been taken off the job meanwhile.
        let Some(limits) = job.limits().wait_ready else { return end(WaitEnd::Ready { warning: None }) };
        match (wait.next(limits, &pod.app_ends_until(Timestamp::MAX, &job.spec), alarm), job.abort) {
            (WaitStep::Over(how), _) => end(how),
            (_, Some(abort)) => end(WaitEnd::CutShort(abort.reason)),
            (WaitStep::NotYet, None) => Next::Wait,
            (WaitStep::NeedsRead(since), None) if requests.reads_are_given_up() && requests.has_read_since(since) => {
                end(WaitEnd::unreadable())
            }
            (WaitStep::NeedsRead(_), None) => now.when_free(alarm, Request::Read),
        }
    }

    /// Keeps the log of the container that is next. Returns how much of the job's room it took.
    pub fn keep_log(&mut self, log: Result<LogTail, ApiError>, room: LogRoom, first_lines: &FirstLines) -> usize {
        let Some(index) = self.without_log() else { return 0 };
        self.next = index + 1;
        let used: usize = self.containers.iter().filter_map(|it| it.log.as_deref()).map(text::stored_size).sum();
        let record = &mut self.containers[index];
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
        let is_unwatched = !record.log_truncated && first_lines.may_have_missed(record, self.at);
        for (holds, what) in [(is_altered, ALTERED), (is_unwatched, UNWATCHED)] {
            if holds && !self.decision.message.contains(what) {
                self.decision = self.decision.clone().noting(&warning(what));
            }
        }
        // A log that did not fit uses up all the job's remaining room, even if the part that is kept is a little
        // shorter.
        let taken = if whole.len() > room.job { room.job } else { kept.len() };
        record.log = Some(kept);
        taken
    }
}
