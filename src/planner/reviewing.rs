//! Looks at each claim that has changed, and does what needs no request: places it, releases it, or decides it.

use std::{collections::HashMap, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{
    Listing, LogTail, Planner, Ticket,
    claim::{Claim, Context, Decided, LogRoom, Need},
    claims::Place,
    log::Entry,
    outcome::{Basis, Decision, NODE_NOT_READY},
    timing::Alarm,
};
use crate::{
    api::{
        error::ApiError,
        limits::Count,
        page::{Outcome, Record},
    },
    time::{after, stored},
};

impl Planner {
    pub(super) fn may_inject(&self) -> bool {
        !self.spec.is_held() && !self.shutting_down && self.progress.verdict.is_none() && self.cut.is_none()
    }

    /// Whether enough is known about the pages and the pods to decide anything.
    pub(super) fn is_informed(&self) -> bool {
        self.loading.is_none() && self.listing != Listing::Pending
    }

    pub(super) fn need(&self, ticket: Ticket, alarm: &mut Alarm) -> Option<Need> {
        let context = Context {
            uid: &self.job().id.uid,
            spec: &self.spec,
            may_inject: self.may_inject(),
            cut: self.cut,
            stop_image: self.settings.stop_image.as_deref(),
            log_room: self.log_room(),
        };
        self.claims.get(ticket).map(|(claim, _)| claim.need(&context, alarm))
    }

    /// None if no logs are kept.
    fn log_room(&self) -> Option<LogRoom> {
        let capture = self.spec.capture_logs.filter(|_| self.job().deleted.is_none())?;
        Some(LogRoom::new(self.settings.runner, capture, self.log_bytes))
    }

    /// After a change that bears on every claim. If a limit was lowered, pods that are injected keep their place, then
    /// those that may be, then the earliest.
    pub(super) fn review_all(&mut self) {
        let mut room = self.room_beside(self.entered());
        let (mut slots, most_per_node) = (self.slots(), self.spec.max_per_node.map_or(usize::MAX, Count::get));
        let mut per_node = HashMap::<String, usize>::new();
        for record in self.log.holding() {
            slots = slots.saturating_sub(1);
            *per_node.entry(record.node.clone()).or_default() += 1;
        }
        let mut claims: Vec<_> = self.claims.change_all().collect();
        claims.sort_by_key(|(claim, _)| (!claim.injected && claim.decided.is_none(), !claim.was_patched()));
        for (claim, place) in claims {
            let on_node = per_node.entry(claim.record.node.clone()).or_default();
            *on_node += usize::from(place != Place::Aside);
            let lost_slot = place == Place::InFlight && slots == 0 && !claim.was_patched();
            claim.surplus = room == 0 || *on_node > most_per_node || lost_slot;
            room = room.saturating_sub(1);
            slots = slots.saturating_sub(usize::from(place == Place::InFlight));
        }
    }

    pub(super) fn review_due(&mut self, now: Timestamp) {
        while let Some(ticket) = self.claims.take_due(now) {
            self.pacing.status_is_current = false;
            self.review(ticket, now);
        }
        for node in self.claims.take_freed_nodes() {
            self.candidates.unpark(&node);
        }
        self.park_full_nodes();
    }

    pub(super) fn park_full_nodes(&mut self) {
        if let Some(most) = self.spec.max_per_node {
            self.candidates.park(|node| self.claims.on_node(node) >= most.get());
        }
    }

    fn review(&mut self, ticket: Ticket, now: Timestamp) {
        let Some((claim, place)) = self.claims.get(ticket) else { return };
        if claim.containers.all_started() && ticket > self.last_started {
            self.last_started = ticket;
            self.failed_starts.retain(|failed| *failed > ticket);
        }
        let place = match (claim.injected || claim.is_patching(), claim.is_leaving()) {
            _ if claim.decided.as_ref().is_some_and(|it| it.decision.basis == Basis::Fact) => Place::Aside,
            (true, _) => Place::InFlight,
            (false, true) => Place::Aside,
            (false, false) => place,
        };
        // A result may have to wait for a read, and nothing is to be injected past the budget meanwhile.
        let has_failed = || claim.containers.ended().is_some_and(|it| it.outcome == Outcome::Failed);
        if !claim.counted_as_failed && claim.decided.is_none() && self.cut.is_none() && has_failed() {
            self.failures += self.claims.change(ticket).map_or(0, Claim::count_as_failed);
        }
        self.claims.place(ticket, place);
        let mut alarm = Alarm::new(now);
        self.claims.stop_asking(ticket);
        match self.need(ticket, &mut alarm) {
            None => {}
            Some(Need::Wait) => self.forget_past_fault(ticket, now),
            Some(Need::Prepare | Need::Patch) if place == Place::InLine => {}
            Some(Need::Prepare | Need::Patch | Need::Read | Need::Stop(_)) => _ = self.claims.asking.insert(ticket),
            Some(Need::Log { .. }) => _ = self.claims.asking_for_logs.insert(ticket),
            Some(Need::FirstLine(_)) => _ = self.claims.asking_for_first_lines.insert(ticket),
            Some(Need::NoteStart) => self.note_start(ticket),
            Some(Need::Release(basis)) => self.release(ticket, basis),
            Some(Need::BeginStop(decision)) => self.begin_stop(ticket, decision, now),
            Some(Need::Decide(decision)) => self.decide(ticket, decision, now),
            Some(Need::GoWithoutLog(why)) => self.keep_log(ticket, Err(ApiError::unanswered(why))),
            Some(Need::Record) => self.record(ticket),
        }
        self.claims.set_timer(ticket, alarm.next);
    }

    /// The watch may have shown what a request that kept failing was to find out.
    fn forget_past_fault(&mut self, ticket: Ticket, now: Timestamp) {
        if self.claims.get(ticket).is_some_and(|(claim, _)| claim.fault.is_some() && !claim.may_ask_again(now)) {
            self.claims.change(ticket).into_iter().for_each(|claim| claim.fault = None);
        }
    }

    fn note_start(&mut self, ticket: Ticket) {
        let Some(claim) = self.claims.change(ticket) else { return };
        // Rounded up, so that a successor's timeout is not short.
        claim.record.sent_at = claim.since.map(|since| stored(after(since, Duration::from_secs(1))));
        self.log.append(Entry::Claim(ticket, claim.record.clone()), false);
    }

    fn release(&mut self, ticket: Ticket, basis: Basis) {
        let Some(claim) = self.claims.remove(ticket) else { return };
        self.log.append(Entry::Release(claim.record.uid.clone()), basis != Basis::Fact);
        if let Some(pod) = claim.pod.as_ref().filter(|_| !claim.is_gone()) {
            self.consider(pod);
        }
    }

    /// The failure counts from now, so that nothing is injected past the budget while the stop takes its time.
    fn begin_stop(&mut self, ticket: Ticket, decision: Decision, now: Timestamp) {
        let Some(claim) = self.claims.change(ticket) else { return };
        if !claim.containers.all_started() && self.cut.is_none() && ticket > self.last_started {
            self.failed_starts.insert(ticket);
        }
        claim.begin_stop(decision, now);
        self.failures += claim.count_as_failed() * usize::from(self.cut.is_none());
    }

    fn decide(&mut self, ticket: Ticket, mut decision: Decision, now: Timestamp) {
        let Some(claim) = self.claims.change(ticket) else { return };
        match decision.outcome {
            Outcome::Succeeded => self.successes += 1,
            _ if decision.reason == NODE_NOT_READY => {}
            _ => self.failures += claim.count_as_failed(),
        }
        if decision.basis == Basis::FailedStart && ticket > self.last_started {
            self.failed_starts.insert(ticket);
        }
        if decision.basis == Basis::FailedStart && claim.containers.running().next().is_some() {
            decision =
                Decision { stopped: Some(false), ..decision }.noting("not stopped: another container still runs");
        }
        decision = claim.notes(&self.spec).iter().fold(decision, |decision, note| decision.noting(note));
        (claim.detail, claim.fault) = (None, None);
        claim.decided = Some(Decided::new(decision, claim.containers.records(), now));
    }

    pub(super) fn keep_log(&mut self, ticket: Ticket, log: Result<LogTail, ApiError>) {
        let Some(room) = self.log_room() else { return };
        let kept = self.claims.change(ticket).map_or(0, |claim| claim.keep_log(log, room));
        self.log_bytes += kept;
        if room.job > 0 && kept >= room.job {
            self.review_all();
        }
    }

    fn record(&mut self, ticket: Ticket) {
        let Some(Claim { record: pod, decided: Some(decided), .. }) = self.claims.remove(ticket) else { return };
        let Decided { decision: Decision { outcome, reason, message, stopped, basis }, containers, .. } = decided;
        self.decided.insert(pod.uid.clone());
        let record =
            Record { pod: pod.pod, uid: pod.uid, node: pod.node, outcome, reason, message, stopped, containers };
        self.log.append(Entry::Result(record), basis != Basis::Fact);
    }

    /// Pods with a recorded result other than `Skipped`.
    pub(super) fn entered(&self) -> usize {
        self.decided.len() - self.skipped
    }
}
