//! The inputs from which a claim's state decides its next step, and the ways of waiting that the states share.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    files::PodFiles,
    first_lines::FirstLines,
    log_room::LogRoom,
    next::{Next, Request},
    pod_view::PodView,
    requests::Requests,
};
use crate::{
    planner::{job_state::JobState, results::decision::Decision, timing::Alarm},
    time::after,
};

const POLL_EVERY: Duration = Duration::from_secs(2);

pub struct Situation<'a> {
    pub job: &'a JobState,
    /// None if the job keeps no logs.
    pub log_room: Option<LogRoom>,
    pub pod: &'a PodView,
    pub requests: &'a Requests,
    pub first_lines: &'a FirstLines,
    pub files: &'a PodFiles,
}

impl Situation<'_> {
    pub fn when_free(&self, alarm: &mut Alarm, request: Request) -> Next {
        if self.requests.may_send(alarm) { Next::Send(request) } else { Next::Wait }
    }

    /// Calls `then` once the pod has been read at or after `time`. The watch may lag, so only such a read proves that
    /// something had not happened by then.
    pub fn once_read(&self, time: Timestamp, alarm: &mut Alarm, then: impl FnOnce() -> Next) -> Next {
        if !alarm.reached(time) {
            Next::Wait
        } else if self.requests.has_read_since(time) {
            then()
        } else {
            self.when_free(alarm, Request::Read)
        }
    }

    /// Reads the pod at intervals, in place of the watch.
    pub fn poll(&self, alarm: &mut Alarm) -> Next {
        let due = self.requests.last_read().map_or(Timestamp::MIN, |last| after(last, POLL_EVERY));
        if alarm.reached(due) { self.when_free(alarm, Request::Read) } else { Next::Wait }
    }

    /// Decides, but reads the pod first if the result would otherwise lack something.
    pub fn once_complete(&self, alarm: &mut Alarm, decision: Decision) -> Next {
        let lacks_something = self.pod.containers.lacks_message || self.pod.lacks_detail(&self.job.spec);
        match lacks_something && self.pod.gone.is_none() && !self.requests.reads_are_given_up() {
            true => self.when_free(alarm, Request::Read),
            false => Next::decide(decision),
        }
    }

    /// When to give up waiting for the containers to start, if the start timeout counts from `since`.
    pub fn start_limit(&self, since: Option<Timestamp>) -> Timestamp {
        let timeout = since.map(|since| after(since, self.job.spec.start_timeout_seconds.get()));
        timeout.into_iter().chain(self.pod.give_up_at).min().unwrap_or(Timestamp::MAX)
    }
}
