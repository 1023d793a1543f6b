//! When pages and the status are written: about once a second, and at once when something waits for it.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    claim::next::{Queue, Request},
    overview::Overview,
    timing::{Alarm, WRITE_INTERVAL},
};
use crate::{api::status::Phase, time::after};

/// Working out the status takes a pass over the claims, so it is done at most this often, even when nothing is written.
const STATUS_RECHECK: Duration = Duration::from_millis(100);
/// The status waits no longer than this for a page.
const SLOW_PAGE: Duration = Duration::from_secs(2);

pub fn page_is_due(all: Overview, alarm: &mut Alarm) -> bool {
    let Overview { job, store, .. } = all;
    let can_begin = all.is_informed() && store.pages().writing_since().is_none() && !store.pages().is_sealed();
    can_begin
        && (all.fleet.is_closed()
            || job.progress.verdict.is_some() && !store.has_verdict()
            || job.is_shutting_down && store.is_behind(&job.progress)
            || store.routine_write_is_due(&job.progress, alarm)
            || job.may_inject() && patches_wait_for_a_page(all, alarm.now))
}

/// Whether the job's patches are held up until a page is written, or soon will be.
fn patches_wait_for_a_page(all: Overview, now: Timestamp) -> bool {
    let (Overview { job, fleet, store, .. }, head) = (all, all.fleet.slots().line().next());
    let wants_patch = |ticket| matches!(fleet.request(ticket, job, &mut Alarm::new(now)), Some(Request::Patch));
    let would_patch =
        || head.is_some() && all.free_slots() > 0 || fleet.claims().queued(Queue::PatchesAndReads).any(wants_patch);
    all.can_claim() && fleet.slots().line().len() < fleet.slots().total(&job.limits())
        || head.is_some_and(|ticket| !store.has_claim(ticket) || store.held_slots() > 0)
        || !store.pages().window_is_open(now) && all.is_guarded() && would_patch()
}

#[derive(Default)]
pub struct StatusPace {
    /// Nothing has changed since the status was last worked out.
    is_current: bool,
    /// A page has been stored since the status was last written.
    has_new_page: bool,
    next: Timestamp,
}

impl StatusPace {
    pub fn changed(&mut self) {
        self.is_current = false;
    }

    pub fn page_stored(&mut self) {
        self.has_new_page = true;
    }

    pub fn is_current(&self) -> bool {
        self.is_current
    }

    pub fn is_due(&self, all: Overview, alarm: &mut Alarm) -> bool {
        let (Overview { job, store, .. }, is_closed) = (all, all.fleet.is_closed());
        if self.is_current || !all.is_informed() && store.fault().or(job.approval.fault()).is_none() {
            return false;
        }
        // If a page is on its way, a status that is written after it has more to say.
        let page_is_coming = (store.is_behind(&job.progress) || is_closed) && store.fault().is_none();
        let mut is_slow = || store.pages().writing_since().is_some_and(|since| alarm.reached(after(since, SLOW_PAGE)));
        if page_is_coming && (is_closed || job.is_shutting_down || !self.has_new_page && !is_slow()) {
            return false;
        }
        job.is_shutting_down
            || all.shows_failed() && all.old_status().phase != Phase::Failed
            || alarm.reached(self.next)
    }

    /// Notes that the status has been worked out. If it `differs` from the stored status, the caller writes it.
    pub fn worked_out(&mut self, differs: bool, now: Timestamp) {
        self.is_current = true;
        self.has_new_page &= !differs;
        self.next = after(now, if differs { WRITE_INTERVAL } else { STATUS_RECHECK });
    }
}
