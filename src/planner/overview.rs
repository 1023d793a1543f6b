//! A read-only view of the planner's parts, for the questions that no single part can answer.

use std::time::Duration;

use super::{
    claim::Claim,
    fleet::Fleet,
    job_state::JobState,
    pod_watch::PodWatch,
    readiness::availability::Availability,
    scheduling::slots::{SlotState, Ticket},
    status_writer::StatusWriter,
    store::ResultStore,
    timing::Alarm,
};
use crate::{
    api::{
        STOP_FINALIZER,
        limits::StopPolicy,
        page::EndReason,
        status::{Phase, Status},
    },
    time::after,
};

/// A job that is cancelled or past its deadline ends without its pages once the API server has refused them for this
/// long.
const REFUSED_PAGES: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Overview<'a> {
    pub job: &'a JobState,
    pub watch: &'a PodWatch,
    pub fleet: &'a Fleet,
    pub availability: &'a Availability,
    pub store: &'a ResultStore,
    pub writer: &'a StatusWriter,
}

impl Overview<'_> {
    /// The status as it is stored.
    pub fn old_status(&self) -> &Status {
        &self.writer.job.status
    }

    /// Whether enough is known about the pages and the pods to decide anything.
    pub fn is_informed(&self) -> bool {
        self.store.is_read() && !self.watch.is_pending()
    }

    pub fn can_claim(&self) -> bool {
        self.watch.is_listed() && self.fleet.can_claim(self.job)
    }

    pub fn free_slots(&self) -> usize {
        self.fleet.slots().free(&self.job.limits()).saturating_sub(self.store.held_slots())
    }

    /// Whether `maxUnavailable` lets the pod of this ticket be patched now.
    pub fn may_enter(&self, ticket: Ticket) -> bool {
        let (limit, claims) = (self.job.limits().max_unavailable, self.fleet.claims());
        let Some(claim) = claims.get(ticket).filter(|_| limit.is_set()) else { return true };
        // Several pods may hold a slot and wait to be patched. If each counted the others, all would wait for ever. So
        // those that may have been patched already go first, and then the earliest.
        let counts = |(number, other): &(Ticket, &Claim)| {
            let goes_first = !claim.is_in_doubt() && (other.is_in_doubt() || *number < ticket);
            let has_slot = self.fleet.slots().place(*number) == SlotState::InFlight;
            *number != ticket && has_slot && (!other.awaits_its_patch() || goes_first)
        };
        let in_flight = claims.with_tickets().filter(counts).map(|(_, claim)| &claim.record().uid);
        self.watch.fault().is_none()
            && self.availability.admits(&claim.record().uid, limit, in_flight, self.store.held_slots())
    }

    /// Names the pods that are not Ready, if they alone keep the next pod from being entered.
    pub fn why_held_back(&self) -> Option<String> {
        let (limit, claims) = (self.job.limits().max_unavailable, self.fleet.claims());
        if !limit.is_set() || !self.job.may_inject() {
            return None;
        }
        let (next, _) = claims.with_tickets().find(|(_, claim)| claim.state().claimed().is_some())?;
        let is_in_flight =
            |uid: &str| claims.ticket(uid).is_some_and(|it| self.fleet.slots().place(it) == SlotState::InFlight);
        self.availability.why_none_is_admitted(limit, is_in_flight).filter(|_| !self.may_enter(next))
    }

    /// Whether the job has the approval, the finalizer and the store for files that it needs to inject.
    pub fn is_guarded(&self) -> bool {
        self.job.approval.is_given() && self.has_finalizer() && !self.job.awaits_file_gate()
    }

    /// Whether the job has the stop finalizer, or needs none. A container that was injected without the finalizer could
    /// not be stopped if the job were deleted.
    fn has_finalizer(&self) -> bool {
        self.writer.is_there() && (self.job.spec.stop_policy == StopPolicy::Leave || self.writer.keeps(STOP_FINALIZER))
    }

    pub fn awaits_finalizer(&self) -> bool {
        !self.fleet.claims().is_empty() && !self.has_finalizer()
    }

    /// Whether the phase is `Failed` before the job has finished. After an abort the phase does not wait for the pods
    /// in flight. It waits only until the verdict is stored, so that the next planner cannot take the phase back.
    pub fn shows_failed(&self) -> bool {
        let old = self.old_status();
        // A status without `observedGeneration` is OpenKruise's, whose `Failed` is not final.
        let has_shown_failed = old.phase == Phase::Failed && old.observed_generation.is_some();
        let failure_is_stored = self.store.has_verdict() && !self.job.verdict_is(EndReason::Completed);
        has_shown_failed || (self.job.abort.is_some() && failure_is_stored)
    }

    /// Whether the status may say that the job has finished.
    pub fn is_over(&self, alarm: &mut Alarm) -> bool {
        if self.store.pages().is_sealed() {
            return true;
        }
        let abort_is_complete = self.job.abort.is_some() && self.fleet.claims().is_empty();
        let refused = self.store.fault().filter(|fault| fault.error.is_refusal());
        abort_is_complete && refused.is_some_and(|fault| alarm.reached(after(fault.since, REFUSED_PAGES)))
    }
}
