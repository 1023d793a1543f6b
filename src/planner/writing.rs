//! When pages and status are written: about once a second, and at once when something waits for it.

use std::time::Duration;

use super::{
    Action, Planner,
    stall::Fault,
    timing::{Alarm, WRITE_INTERVAL},
};
use crate::{api::status::Phase, time::after};

/// Working out the status takes a pass over the claims, so it is not done for every event even if nothing is written.
const STATUS_RECHECK: Duration = Duration::from_millis(100);

/// The status waits no longer than this for a page.
const SLOW_PAGE: Duration = Duration::from_secs(2);

impl Planner {
    pub(super) fn page_request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        if let Some(loading) = &mut self.loading {
            let send = !loading.sent && !self.shutting_down && alarm.reached(loading.backoff.until);
            if send {
                (loading.sent, loading.status) = (true, self.publisher.job.status.clone());
            }
            return send.then_some(Action::ReadPages);
        }
        if self.job().deleted.is_some() {
            return None;
        }
        if self.is_informed() && !self.log.is_writing() && !self.log.is_sealed() && self.page_is_due(alarm) {
            self.claim_ahead();
            // New claims are in line before anything else looks at them.
            self.review_due(alarm.now);
            self.log.begin(&self.progress, self.closed, alarm.now);
        }
        self.log.request(alarm)
    }

    fn page_is_due(&self, alarm: &mut Alarm) -> bool {
        self.closed
            || self.progress.verdict.is_some() && !self.verdict_is_stored()
            || self.shutting_down && self.log.is_behind(&self.progress)
            || self.log.routine_write_is_due(&self.progress, alarm)
            || self.needs_page_to_go_on(alarm.now)
    }

    pub(super) fn verdict_is_stored(&self) -> bool {
        self.log.stored().is_some_and(|journal| journal.progress.verdict.is_some())
    }

    pub(super) fn job_request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        if !self.publisher.can_write(alarm) {
            return self.publisher.refresh(alarm);
        }
        // A finalizer write that keeps failing must leave room for the status that says so.
        let is_failing = self.publisher.finalizer_error.is_some()
            || self.publisher.finalizer_fault.as_ref().is_some_and(Fault::is_lasting);
        let status = if is_failing { self.status_request(alarm) } else { None };
        status
            .or_else(|| self.wanted_finalizers(alarm).map(|finalizers| self.publisher.write_finalizers(finalizers)))
            .or_else(|| self.status_request(alarm))
    }

    fn status_request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        if !self.job().is_live() {
            return None;
        }
        let over = self.is_over(alarm);
        if !over && !self.status_is_due(alarm) {
            return None;
        }
        let status = self.status(over, alarm.now);
        self.pacing.status_is_current = true;
        if status == self.job().status {
            self.pacing.next_status = after(alarm.now, STATUS_RECHECK);
            return None;
        }
        self.pacing.next_status = after(alarm.now, WRITE_INTERVAL);
        self.pacing.page_since_status = false;
        Some(self.publisher.write_status(status))
    }

    fn status_is_due(&self, alarm: &mut Alarm) -> bool {
        if self.pacing.status_is_current || !self.is_informed() && self.trouble.is_none() {
            return false;
        }
        // A page is on its way, and a status written after it has more to say.
        let page_first = self.log.is_behind(&self.progress) || self.closed;
        let mut is_slow = || self.log.writing_since().is_some_and(|since| alarm.reached(after(since, SLOW_PAGE)));
        if page_first
            && self.trouble.is_none()
            && (self.closed || self.shutting_down || !self.pacing.page_since_status && !is_slow())
        {
            return false;
        }
        self.shutting_down
            || self.shows_failed() && self.job().status.phase != Phase::Failed
            || alarm.reached(self.pacing.next_status)
    }

    pub(super) fn has_stored_all(&self) -> bool {
        !self.is_informed()
            || self.job().is_live()
                && self.pacing.patches == 0
                && !self.log.is_behind(&self.progress)
                && self.publisher.is_idle()
                && self.pacing.status_is_current
    }
}
