//! Claims pods, hands out slots in ticket order, and picks the next request about a pod.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{Action, Listing, Planner, PodRef, Ticket, claim::Need, claims::Place, timing::Alarm};
use crate::{api::spec::Spec, time::after};

/// More requests at once than this only queue up in the API server.
const REQUESTS_PER_JOB: usize = 16;
/// Counted apart, so that a slow log holds no patch up.
const LOGS_PER_JOB: usize = 8;
/// A senior job gets this long to take a contested pod. It may be stuck, and must not delay this one for good.
const LONGEST_YIELD: Duration = Duration::from_secs(2);
const YIELD_RECHECK: Duration = Duration::from_millis(100);
/// While pods go by quickly, up to this many are claimed ahead whatever the parallelism.
const FAST_CLAIMS: usize = 64;

impl Planner {
    /// How many more pods `replicas` allows to be claimed.
    pub(super) fn room(&self) -> usize {
        self.room_beside(self.entered() + self.claims.len())
    }

    pub(super) fn room_beside(&self, taken: usize) -> usize {
        self.spec.replicas.map_or(usize::MAX, |replicas| replicas.get().saturating_sub(taken))
    }

    pub(super) fn slots(&self) -> usize {
        self.spec.parallelism.get().min(if self.spec.slow_start { self.successes + 1 } else { usize::MAX })
    }

    fn free_slots(&self) -> usize {
        self.slots().saturating_sub(self.claims.in_flight() + self.log.held_slots)
    }

    pub(super) fn can_claim(&self) -> bool {
        self.listing == Listing::Complete && self.may_inject() && self.room() > 0 && self.candidates.next().len() > 0
    }

    /// Whether injections wait, or soon would, for a page write.
    pub(super) fn needs_page_to_go_on(&self, now: Timestamp) -> bool {
        let head = self.claims.line().next();
        let resends = || self.claims.asking.iter().any(|it| self.need(*it, &mut Alarm::new(now)) == Some(Need::Patch));
        let would_patch = || self.is_guarded() && (head.is_some() && self.free_slots() > 0 || resends());
        self.may_inject()
            && (self.can_claim() && self.claims.line().len() < self.slots()
                || head.is_some_and(|ticket| ticket > self.stored_ticket || self.log.held_slots > 0)
                || !self.log.has_mandate(now) && would_patch())
    }

    /// A claimed pod that vanishes while no operator watches is `Lost`, so a slow job claims little ahead.
    pub(super) fn claim_ahead(&mut self) {
        let least = self.slots().saturating_mul(2);
        let pace = std::mem::take(&mut self.pacing.patches_since_page) * 4;
        let ahead = pace.min(FAST_CLAIMS).max(least);
        while self.can_claim()
            && self.claims.line().len() < ahead
            && let Some(pod) = self.candidates.take_next()
        {
            self.claim(pod);
            self.park_full_nodes();
        }
    }

    pub(super) fn pod_request(&mut self, alarm: &mut Alarm, contested: &dyn Fn(&Spec, &str) -> bool) -> Option<Action> {
        if !self.is_informed() || !alarm.reached(self.pacing.rest_until) {
            return None;
        }
        // Logs first: they have a limit of their own, and under a rate limit there would always be a patch to send.
        let log = self.claims.asking_for_logs.first().filter(|_| self.pacing.logs < LOGS_PER_JOB);
        let log = log.and_then(|it| Some((*it, self.need(*it, alarm).filter(|it| matches!(it, Need::Log { .. }))?)));
        let (ticket, need) = log.or_else(|| self.next_need(alarm, contested)).or_else(|| self.next_look(alarm))?;
        let claim = self.claims.change(ticket)?;
        let pod = PodRef {
            ticket,
            namespace: self.publisher.job.id.namespace.as_str().into(),
            name: claim.record.pod.clone(),
            uid: claim.record.uid.clone(),
        };
        let action = match need.clone() {
            Need::Log { container, tail_bytes, first_line } => {
                Action::ReadLog { pod, container, tail_bytes, first_line }
            }
            Need::FirstLine(container) => Action::ReadFirstLine { pod, container },
            Need::Stop(containers) => Action::Patch { pod, containers },
            Need::Patch => {
                self.pacing.patches_since_page += 1;
                let containers = claim.containers_to_inject(&self.spec, &self.publisher.job.id.uid)?.ok()?;
                Action::Patch { pod, containers }
            }
            _ => Action::ReadPod { pod },
        };
        claim.sent(&need, alarm.now);
        match action {
            Action::ReadLog { .. } | Action::ReadFirstLine { .. } => self.pacing.logs += 1,
            Action::Patch { .. } => self.pacing.patches += 1,
            _ => self.pacing.reads += 1,
        }
        Some(action)
    }

    /// Looks at the logs of running commands come last, and leave room for the logs of those that have ended.
    fn next_look(&self, alarm: &mut Alarm) -> Option<(Ticket, Need)> {
        let ticket = *self.claims.asking_for_first_lines.first().filter(|_| self.pacing.logs < LOGS_PER_JOB / 2)?;
        Some((ticket, self.need(ticket, alarm).filter(|it| matches!(it, Need::FirstLine(_)))?))
    }

    fn next_need(&mut self, alarm: &mut Alarm, contested: &dyn Fn(&Spec, &str) -> bool) -> Option<(Ticket, Need)> {
        if self.pacing.patches + self.pacing.reads >= REQUESTS_PER_JOB {
            return None;
        }
        // A pod that is read now and deleted before the first list would never be reported gone. A cut has its own limits.
        if self.listing != Listing::Complete && self.cut.is_none() {
            return None;
        }
        let may_patch = self.listing == Listing::Complete && self.log.has_mandate(alarm.now) && self.is_guarded();
        let asked = self.claims.asking.iter().find_map(|ticket| match self.need(*ticket, alarm)? {
            Need::Patch if !may_patch => None,
            need @ (Need::Prepare | Need::Patch | Need::Read | Need::Stop(_)) => Some((*ticket, need)),
            _ => None,
        });
        asked.or_else(|| if may_patch { self.admit_next(alarm, contested) } else { None })
    }

    /// Gives a free slot to the head of the line. No claim is passed over: one that cannot be patched now may have been
    /// by a predecessor, so it takes a slot too until that is known.
    fn admit_next(&mut self, alarm: &mut Alarm, contested: &dyn Fn(&Spec, &str) -> bool) -> Option<(Ticket, Need)> {
        while self.may_inject() && self.free_slots() > 0 {
            let ticket = self.claims.line().next().filter(|ticket| *ticket <= self.stored_ticket)?;
            let need = self.need(ticket, alarm)?;
            let ready = matches!(need, Need::Prepare | Need::Patch);
            if ready && contested(&self.spec, &self.claims.get(ticket)?.0.record.uid) && self.yields(ticket, alarm) {
                return None;
            }
            self.claims.place(ticket, Place::InFlight);
            if ready {
                return Some((ticket, need));
            }
        }
        None
    }

    fn yields(&mut self, ticket: Ticket, alarm: &mut Alarm) -> bool {
        let earlier = self.pacing.yielding.filter(|(yielded, _)| *yielded == ticket);
        let (_, until) = *self.pacing.yielding.insert(earlier.unwrap_or((ticket, after(alarm.now, LONGEST_YIELD))));
        !alarm.reached(until.min(after(alarm.now, YIELD_RECHECK)))
    }

    /// Whether this job is not stuck, has a slot for the pod, and wants a container name that `rival` wants too.
    pub fn contests(&self, rival: &Spec, uid: &str) -> bool {
        let shared = |name: &str| rival.containers().iter().any(|container| container.name == name);
        if !self.needs_pods() || !self.may_inject() || !self.spec.containers().iter().any(|it| shared(&it.name)) {
            return false;
        }
        if self.trouble.is_some() || self.publisher.finalizer_error.is_some() {
            return false;
        }
        if let Some(loading) = &self.loading {
            return loading.pods.get(uid).is_some_and(|(pod, _)| self.spec.selects(pod));
        }
        let free = self.free_slots();
        match self.claims.ticket(uid) {
            Some(ticket) => {
                self.claims
                    .get(ticket)
                    .is_some_and(|(claim, place)| place == Place::InFlight && claim.patch_error.is_none())
                    || self.claims.line().take(free).any(|next| next == ticket)
            }
            None => {
                let unclaimed = free.saturating_sub(self.claims.line().len()).min(self.room());
                self.candidates.next().take(unclaimed).any(|pod| &*pod.uid == uid)
            }
        }
    }
}
