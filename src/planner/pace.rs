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
    if !can_begin {
        return false;
    }
    let verdict_is_unstored = job.progress.verdict.is_some() && !store.has_verdict();
    let must_store_before_exit = job.is_shutting_down && store.is_behind(&job.progress);
    if all.fleet.is_closed() || verdict_is_unstored || must_store_before_exit {
        return true;
    }
    store.routine_write_is_due(&job.progress, alarm) || (job.may_inject() && patches_wait_for_a_page(all, alarm.now))
}

/// Whether the job's patches are held up until a page is written, or soon will be.
fn patches_wait_for_a_page(all: Overview, now: Timestamp) -> bool {
    needs_more_claims(all) || next_pod_waits_for_a_page(all) || needs_a_new_patch_window(all, now)
}

/// Whether the job could claim more pods, and has fewer claims in line than it has slots.
fn needs_more_claims(all: Overview) -> bool {
    let slots = all.fleet.slots();
    all.can_claim() && slots.line().len() < slots.total(&all.job.limits())
}

/// Whether a pod is next in line while its claim, or a decision that would free a slot, has yet to be stored.
fn next_pod_waits_for_a_page(Overview { fleet, store, .. }: Overview) -> bool {
    fleet.slots().line().next().is_some_and(|ticket| !store.has_claim(ticket) || store.held_slots() > 0)
}

/// Whether the patch window has closed while the job has a patch to send.
fn needs_a_new_patch_window(all: Overview, now: Timestamp) -> bool {
    let Overview { job, fleet, store, .. } = all;
    if store.pages().window_is_open(now) || !all.is_guarded() {
        return false;
    }
    let can_admit_a_pod = all.free_slots() > 0 && fleet.slots().line().next().is_some_and(|next| all.may_enter(next));
    let wants_patch = |ticket| matches!(fleet.request(ticket, job, &mut Alarm::new(now)), Some(Request::Patch));
    can_admit_a_pod
        || fleet.claims().queued(Queue::PatchesAndReads).any(|ticket| wants_patch(ticket) && all.may_enter(ticket))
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
        let Overview { job, store, .. } = all;
        let has_something_to_report = all.is_informed() || store.fault().is_some() || job.approval.fault().is_some();
        if self.is_current || !has_something_to_report || self.waits_for_a_page(all, alarm) {
            return false;
        }
        let has_just_failed = all.shows_failed() && all.old_status().phase != Phase::Failed;
        job.is_shutting_down || has_just_failed || alarm.reached(self.next)
    }

    /// Whether the status waits for a page that is on its way, because it will have more to say afterwards.
    fn waits_for_a_page(&self, all: Overview, alarm: &mut Alarm) -> bool {
        let Overview { job, fleet, store, .. } = all;
        let page_is_coming = (store.is_behind(&job.progress) || fleet.is_closed()) && store.fault().is_none();
        if !page_is_coming {
            return false;
        }
        if fleet.is_closed() || job.is_shutting_down {
            return true;
        }
        if self.has_new_page {
            return false;
        }
        let page_is_slow = store.pages().writing_since().is_some_and(|since| alarm.reached(after(since, SLOW_PAGE)));
        !page_is_slow
    }

    /// Notes that the status has been worked out. If it `differs` from the stored status, the caller writes it.
    pub fn worked_out(&mut self, differs: bool, now: Timestamp) {
        self.is_current = true;
        self.has_new_page &= !differs;
        self.next = after(now, if differs { WRITE_INTERVAL } else { STATUS_RECHECK });
    }
}
