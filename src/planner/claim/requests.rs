//! The requests about one pod. They go one at a time, with backoff.

use k8s_openapi::jiff::Timestamp;

use super::next::Request;
use crate::{
    api::error::ApiError,
    backoff::Backoff,
    planner::{fault::Fault, timing::Alarm},
};

/// After this many failed reads in a row, from a server that does answer, the pod is judged without reading it.
const READ_ATTEMPTS: u32 = 8;

#[derive(Default)]
pub struct Requests {
    /// The request that is out, and when it was sent.
    out: Option<(Request, Timestamp)>,
    backoff: Backoff,
    /// Requests that fail and are sent again, with the reason that the status gives for them.
    fault: Option<(&'static str, Fault)>,
    /// When the latest read was sent that has been answered or given up. Sending a patch clears this.
    read_at: Option<Timestamp>,
    failed_reads: u32,
    reads_are_given_up: bool,
}

impl Requests {
    pub fn sent(&mut self, request: Request, now: Timestamp) {
        if matches!(request, Request::Patch | Request::Stop(_)) {
            self.read_at = None;
        }
        self.out = Some((request, now));
    }

    /// Returns the request that has ended, and when it was sent.
    pub fn ended(&mut self) -> Option<(Request, Timestamp)> {
        self.out.take()
    }

    pub fn failed(&mut self, reason: &'static str, error: ApiError, now: Timestamp) {
        self.backoff.fail(&error, now);
        self.fault = Some((reason, Fault::add(self.fault.take().map(|(_, earlier)| earlier), error, now)));
    }

    pub fn read_succeeded(&mut self, sent: Timestamp) {
        (self.read_at, self.reads_are_given_up, self.fault) = (Some(sent), false, None);
        self.failed_reads = 0;
    }

    pub fn read_failed(&mut self, error: ApiError, sent: Timestamp, now: Timestamp) {
        self.failed_reads += 1;
        // Reads that get no answer at all are never given up: while the API server is unreachable, no result could be
        // stored either.
        if error.is_refusal() || error.code.is_some() && self.failed_reads >= READ_ATTEMPTS {
            (self.read_at, self.reads_are_given_up) = (Some(sent), true);
        }
        self.failed("PodNotRead", error, now);
    }

    pub fn forget_fault(&mut self) {
        self.fault = None;
    }

    pub fn start_afresh(&mut self) {
        (self.fault, self.backoff) = (None, Backoff::default());
        self.failed_reads = 0;
    }

    pub fn fault(&self) -> Option<&(&'static str, Fault)> {
        self.fault.as_ref()
    }

    pub fn is_busy(&self) -> bool {
        self.out.is_some()
    }

    pub fn is_patching(&self) -> bool {
        matches!(self.out, Some((Request::Patch, _)))
    }

    pub fn may_send(&self, alarm: &mut Alarm) -> bool {
        !self.is_busy() && alarm.reached(self.backoff.until)
    }

    pub fn last_read(&self) -> Option<Timestamp> {
        self.read_at
    }

    pub fn has_read_since(&self, time: Timestamp) -> bool {
        self.read_at >= Some(time)
    }

    pub fn reads_are_given_up(&self) -> bool {
        self.reads_are_given_up
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failed_patches_use_up_none_of_the_attempts_to_read() {
        let (mut requests, now) = (Requests::default(), Timestamp::UNIX_EPOCH);
        let error = || ApiError { code: Some(500), ..ApiError::default() };
        (0..20).for_each(|_| requests.failed("PatchFailed", error(), now));
        let attempts = (1..20).find(|_| {
            requests.read_failed(error(), now, now);
            requests.reads_are_given_up()
        });
        assert_eq!(attempts, Some(READ_ATTEMPTS));
    }
}
