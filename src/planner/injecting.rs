//! Moves claims along: hands out slots in ticket order, asks for patches and reads, and turns claims into results.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    Action, Listing, Planner, PodRef, Ticket,
    claim::{Context, Need},
    claims::Place,
    log::Entry,
    outcome::{Basis, Decision},
    timing::{Alarm, after, stored},
};
use crate::api::{page::Record, spec::Spec};

/// More requests at once than this only queue up in the API server.
const REQUESTS_PER_JOB: usize = 16;
/// A senior job gets this long to take a contested pod. It may be stuck, and must not delay this one for good.
const LONGEST_YIELD: Duration = Duration::from_secs(2);
const YIELD_RECHECK: Duration = Duration::from_millis(100);
const FEWEST_CLAIMS_ALLOWED: usize = 64;

impl Planner {
    pub(super) fn may_inject(&self) -> bool {
        !self.spec.is_held() && !self.shutting_down && self.progress.verdict.is_none()
    }

    /// Whether enough is known about the pages and the pods to decide anything.
    pub(super) fn is_informed(&self) -> bool {
        self.loading.is_none() && self.listing != Listing::Pending
    }

    fn need(&self, ticket: Ticket, alarm: &mut Alarm) -> Option<Need> {
        let context = Context { spec: &self.spec, may_inject: self.may_inject(), cut: self.cut.as_ref() };
        self.claims.get(ticket).map(|(claim, _)| claim.need(&context, alarm))
    }

    /// After a change that bears on every claim.
    pub(super) fn review_all(&mut self) {
        let wanted = self.spec.replicas.map_or(usize::MAX, |replicas| replicas.get());
        let mut surplus = (self.entered() + self.claims.len()).saturating_sub(wanted);
        for claim in self.claims.change_all().rev() {
            claim.surplus = surplus > 0 && !claim.injected;
            surplus -= usize::from(claim.surplus);
        }
    }

    pub(super) fn review_due(&mut self, now: Timestamp) {
        while let Some(ticket) = self.claims.take_due(now) {
            self.pacing.status_is_current = false;
            self.review(ticket, now);
        }
    }

    fn review(&mut self, ticket: Ticket, now: Timestamp) {
        let Some((claim, place)) = self.claims.get(ticket) else { return };
        if claim.containers.all_started() && ticket > self.last_started {
            self.last_started = ticket;
            self.failed_starts.retain(|failed| *failed > ticket);
        }
        let place = match (claim.injected || claim.is_patching(), claim.is_leaving()) {
            (true, _) => Place::InFlight,
            (false, true) => Place::Aside,
            (false, false) => place,
        };
        if place != Place::InLine {
            self.claims.place(ticket, place);
        }
        let mut alarm = Alarm::new(now);
        self.claims.asking.remove(&ticket);
        match self.need(ticket, &mut alarm) {
            None | Some(Need::Wait) => {}
            Some(Need::Patch) if place == Place::InLine => {}
            Some(Need::Patch | Need::Read) => _ = self.claims.asking.insert(ticket),
            Some(Need::NoteStart) => self.note_start(ticket),
            Some(Need::Release(basis)) => self.release(ticket, basis),
            Some(Need::Decide(decision)) => self.decide(ticket, decision),
        }
        self.claims.set_timer(ticket, alarm.next);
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

    fn decide(&mut self, ticket: Ticket, Decision { outcome, reason, message, basis }: Decision) {
        let Some(claim) = self.claims.remove(ticket) else { return };
        if basis == Basis::FailedStart && ticket > self.last_started {
            self.failed_starts.insert(ticket);
        }
        let (containers, pod) = (claim.containers.records(), claim.record);
        self.decided.insert(pod.uid.clone());
        let record = Record { pod: pod.pod, uid: pod.uid, node: pod.node, outcome, reason, message, containers };
        self.log.append(Entry::Result(record), basis != Basis::Fact);
    }

    /// Pods with a result other than `Skipped`.
    pub(super) fn entered(&self) -> usize {
        self.decided.len() - self.skipped
    }

    /// How many more pods `replicas` allows to be claimed.
    pub(super) fn room(&self) -> usize {
        let taken = self.entered() + self.claims.len();
        self.spec.replicas.map_or(usize::MAX, |replicas| replicas.get().saturating_sub(taken))
    }

    fn free_slots(&self) -> usize {
        self.spec.parallelism.get().saturating_sub(self.claims.in_flight() + self.log.held_slots)
    }

    fn can_claim(&self) -> bool {
        self.listing == Listing::Complete && self.may_inject() && self.room() > 0 && self.candidates.targets().len() > 0
    }

    /// Whether injections wait, or soon would, for a page write.
    pub(super) fn needs_page_to_go_on(&self, now: Timestamp) -> bool {
        let head = self.claims.line().next();
        let next_is_unstored = head.is_some_and(|ticket| ticket > self.stored_ticket);
        let resend = self.claims.asking.iter().any(|it| self.need(*it, &mut Alarm::new(now)) == Some(Need::Patch));
        let would_patch = resend || head.is_some() && self.free_slots() > 0;
        self.can_claim() && self.claims.line().len() < self.spec.parallelism.get()
            || self.may_inject() && (next_is_unstored || head.is_some() && self.log.held_slots > 0)
            || self.may_inject() && would_patch && !self.log.has_mandate(now)
    }

    /// A claimed pod that vanishes while no operator watches is `Lost`, so a slow job claims little ahead.
    pub(super) fn claim_ahead(&mut self) {
        let least = self.spec.parallelism.get().saturating_mul(2);
        let pace = std::mem::take(&mut self.pacing.patches_since_page) * 4;
        let ahead = pace.min(FEWEST_CLAIMS_ALLOWED).max(least);
        while self.can_claim()
            && self.claims.line().len() < ahead
            && let Some(pod) = self.candidates.take_target()
        {
            self.claim(pod);
        }
    }

    pub(super) fn pod_request(&mut self, alarm: &mut Alarm, contested: &dyn Fn(&Spec, &str) -> bool) -> Option<Action> {
        if !self.is_informed() || self.pacing.pod_requests >= REQUESTS_PER_JOB || !alarm.reached(self.pacing.rest_until)
        {
            return None;
        }
        let now = alarm.now;
        let may_patch = self.listing == Listing::Complete && self.log.has_mandate(now);
        let asked = self.claims.asking.iter().find_map(|ticket| match self.need(*ticket, alarm)? {
            Need::Read => Some((*ticket, false)),
            Need::Patch if may_patch => Some((*ticket, true)),
            _ => None,
        });
        let (ticket, patch) = match asked {
            Some(asked) => asked,
            None if may_patch => (self.admit_next(alarm, contested)?, true),
            None => return None,
        };
        let claim = self.claims.change(ticket)?;
        let pod = PodRef { ticket, name: claim.record.pod.clone(), uid: claim.record.uid.clone() };
        self.pacing.pod_requests += 1;
        Some(if patch {
            claim.patch_sent(now);
            self.pacing.patches += 1;
            self.pacing.patches_since_page += 1;
            Action::Inject { pod, spec: self.spec.clone() }
        } else {
            claim.read_sent(now);
            Action::ReadPod { pod }
        })
    }

    /// Gives a free slot to the head of the line. No claim is passed over: one that cannot be patched now may have been
    /// by a predecessor, so it takes a slot too until that is known.
    fn admit_next(&mut self, alarm: &mut Alarm, contested: &dyn Fn(&Spec, &str) -> bool) -> Option<Ticket> {
        while self.may_inject() && self.free_slots() > 0 {
            let ticket = self.claims.line().next().filter(|ticket| *ticket <= self.stored_ticket)?;
            let ready = self.need(ticket, alarm)? == Need::Patch;
            if ready && contested(&self.spec, &self.claims.get(ticket)?.0.record.uid) && self.yields(ticket, alarm) {
                return None;
            }
            self.claims.place(ticket, Place::InFlight);
            if ready {
                return Some(ticket);
            }
        }
        None
    }

    fn yields(&mut self, ticket: Ticket, alarm: &mut Alarm) -> bool {
        let earlier = self.pacing.yielding.filter(|(yielded, _)| *yielded == ticket);
        let (_, until) = *self.pacing.yielding.insert(earlier.unwrap_or((ticket, after(alarm.now, LONGEST_YIELD))));
        !alarm.reached(until.min(after(alarm.now, YIELD_RECHECK)))
    }

    /// Whether this job has a slot for the pod and wants a container name that `rival` wants too.
    pub fn contests(&self, rival: &Spec, uid: &str) -> bool {
        let shared = |name: &str| rival.containers().iter().any(|container| container.name == name);
        if !self.needs_pods() || !self.may_inject() || !self.spec.containers().iter().any(|it| shared(&it.name)) {
            return false;
        }
        if let Some(loading) = &self.loading {
            return loading.pods.get(uid).is_some_and(|(pod, _)| self.spec.selector.matches(&pod.labels));
        }
        let free = self.free_slots();
        match self.claims.ticket(uid) {
            Some(ticket) => {
                self.claims.get(ticket).is_some_and(|(_, place)| place == Place::InFlight)
                    || self.claims.line().take(free).any(|next| next == ticket)
            }
            None => {
                let unclaimed = free.saturating_sub(self.claims.line().len()).min(self.room());
                self.candidates.targets().take(unclaimed).any(|pod| &*pod.uid == uid)
            }
        }
    }
}
