//! The job's pods. Each is a candidate, then has a claim, and then a result: this file moves them along.

mod claims;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;

use self::claims::Claims;
use super::{
    claim::{
        Claim,
        log_room::LogRoom,
        next::{Change, Next, Request},
        pod_view::Gone,
    },
    files::{
        choice::{Amount, FileRoom},
        protocol::FileAnswer,
    },
    job_state::JobState,
    protocol::LogTail,
    results::decision::{DecisionSource, NODE_NOT_READY},
    scheduling::{
        candidates::Candidates,
        failure_budget::FailureBudget,
        limits::Limits,
        slots::{SlotState, Slots, Ticket},
    },
    skip_reason::SkipReason,
    store::{Inheritance, ResultStore, next_page::Entry},
    timing::Alarm,
};
use crate::api::{
    Uid,
    error::ApiError,
    page::{Outcome, Record},
    pod::Pod,
};

/// While pods finish quickly, up to this many are claimed ahead, whatever the parallelism.
const MOST_CLAIMS_AHEAD: usize = 64;

pub struct Fleet {
    phase: FleetPhase,
    candidates: Candidates<SkipReason>,
    claims: Claims,
    slots: Slots,
    budget: FailureBudget,
    /// The pods that have a result, stored or not, and how many of those were skipped.
    decided: HashSet<Uid>,
    skipped: usize,
    log_bytes: usize,
    /// The files of the pods that have a result.
    files: Amount,
    /// Whether a node went silent during the job. Such a node may be back in a moment: after an outage of the API
    /// server, every node can seem silent.
    saw_node_go_silent: bool,
    has_changed: bool,
}

enum FleetPhase {
    /// The pages have not been read. These pods have been seen meanwhile, each with whether it has been deleted.
    Early(BTreeMap<Uid, (Arc<Pod>, bool)>),
    Open,
    /// Every result has gone to the store.
    Closed,
}

impl Fleet {
    pub fn new(job: &JobState, store: &ResultStore) -> Fleet {
        let (claims, slots, budget, decided) = Default::default();
        Fleet {
            phase: if store.is_read() { FleetPhase::Open } else { FleetPhase::Early(BTreeMap::new()) },
            candidates: Candidates::new(job.spec.order).beginning_with(job.spec.first_pod()),
            claims,
            slots,
            budget,
            decided,
            skipped: 0,
            log_bytes: 0,
            files: Amount::default(),
            saw_node_go_silent: false,
            has_changed: false,
        }
    }

    /// Restores the claims and counts from the pages, and then takes in the pods that were seen while the pages were
    /// read.
    pub fn resume(&mut self, inheritance: Inheritance, job: &JobState, store: &mut ResultStore, now: Timestamp) {
        let phase = if store.pages().is_sealed() { FleetPhase::Closed } else { FleetPhase::Open };
        let FleetPhase::Early(early) = std::mem::replace(&mut self.phase, phase) else { return };
        let tally = store.tally();
        (self.decided, self.skipped, self.log_bytes) = (inheritance.decided, tally.skipped as usize, tally.log_bytes);
        self.files = tally.files;
        self.slots.count_successes(tally.succeeded as usize);
        self.budget = FailureBudget::after((tally.failed - tally.excused) as usize, job.progress.failed_starts);
        if tally.any_app_killed {
            self.budget.app_was_killed();
        }
        for record in inheritance.claims {
            store.had_claim(self.add(Claim::from_record(record, Some(inheritance.patch_may_land_until))));
        }
        for (pod, is_deleted) in early.values() {
            self.pod_changed(pod, job, store, now);
            if *is_deleted {
                self.pod_gone(&pod.uid, Gone::Observed);
            }
        }
        self.review_all(job, store);
    }

    /// Returns whether the pod is of any concern to the job.
    pub fn pod_changed(&mut self, pod: &Arc<Pod>, job: &JobState, store: &mut ResultStore, now: Timestamp) -> bool {
        let is_injected = pod.is_injected_by(&job.id.uid);
        if let FleetPhase::Early(early) = &mut self.phase {
            if is_injected || early.contains_key(&pod.uid) || job.spec.selects(pod) {
                early.insert(pod.uid.clone(), (pod.clone(), false));
            }
            return false;
        }
        let ticket = self.claims.ticket(&pod.uid);
        if self.is_closed() || ticket.is_none() && self.decided.contains(&pod.uid) {
            return false;
        }
        // A pod that has the job's containers but no claim was injected by OpenKruise.
        let ticket = ticket.or_else(|| is_injected.then(|| self.claim(pod.clone(), job, store)));
        let Some(claim) = ticket.and_then(|ticket| self.claims.change(ticket)) else {
            let was_reporting = self.candidates.get(&pod.uid).is_some_and(|old| !old.node_is_silent);
            self.saw_node_go_silent |= pod.node_is_silent && was_reporting;
            return self.consider(pod, job);
        };
        self.saw_node_go_silent |= pod.node_is_silent;
        claim.watched(pod, job, now);
        true
    }

    /// Returns whether the pod was of any concern to the job.
    pub fn pod_gone(&mut self, uid: &str, how: Gone) -> bool {
        let is_of_concern = match (&mut self.phase, self.claims.ticket(uid)) {
            (FleetPhase::Early(early), _) => {
                let seen = early.remove_entry(uid).filter(|_| how == Gone::Observed);
                early.extend(seen.map(|(uid, (pod, _))| (uid, (pod, true))));
                false
            }
            (FleetPhase::Open | FleetPhase::Closed, Some(ticket)) => {
                self.claims.change(ticket).map(|claim| claim.gone(how)).is_some()
            }
            (FleetPhase::Open, None) => self.candidates.remove(uid),
            (FleetPhase::Closed, None) => false,
        };
        self.has_changed |= is_of_concern;
        is_of_concern
    }

    /// The watch will say no more of the pod. Returns whether it was of any concern to the job.
    pub fn pod_left(&mut self, uid: &str) -> bool {
        match self.claims.ticket(uid) {
            Some(ticket) => self.claims.change(ticket).map(Claim::left_the_watch).is_some(),
            None => self.pod_gone(uid, Gone::Unobserved(Timestamp::MIN)),
        }
    }

    /// Takes in a pod that has neither a claim nor a result. Returns whether it is or was a candidate.
    fn consider(&mut self, pod: &Arc<Pod>, job: &JobState) -> bool {
        if job.spec_error.is_none() && job.spec.selects(pod) {
            self.candidates.insert(pod.clone(), SkipReason::of(pod, &job.spec));
        } else if !self.candidates.remove(&pod.uid) {
            return false;
        }
        self.has_changed = true;
        true
    }

    pub fn watch_failed(&mut self, error: &ApiError, job: &JobState, now: Timestamp) {
        if job.limits().wait_ready.is_some() {
            self.claims.change_all().for_each(|(_, claim)| claim.request_failed(error, now));
        }
    }

    pub fn pods_listed(&mut self, job: &JobState, store: &ResultStore) {
        self.decided.reserve(self.to_come(job, self.entered()));
        self.review_all(job, store);
    }

    pub fn limits_edited(&mut self, old: Limits, new: Limits) {
        if (old.order, old.max_per_node) != (new.order, new.max_per_node) {
            self.candidates.reorder(new.order);
        }
        if old.order != new.order {
            for ticket in self.slots.line() {
                if let Some(claim) = self.claims.change(ticket) {
                    claim.if_claimed(|claimed| claimed.is_out_of_order = true);
                }
            }
        }
    }

    /// Claims the next candidates. A claimed pod that vanishes while no operator watches is `Lost`, so a job claims
    /// only as far ahead as its pace calls for. `pace` is the number of patches since the last page.
    pub fn claim_ahead(&mut self, pace: usize, job: &JobState, store: &mut ResultStore) {
        let ahead = (pace * 4).min(MOST_CLAIMS_AHEAD).max(self.slots.total(&job.limits()).saturating_mul(2));
        while self.can_claim(job)
            && self.slots.line().len() < ahead
            && let Some(pod) = self.candidates.take_next()
        {
            self.claim(pod, job, store);
            self.park_full_nodes(&job.limits());
        }
    }

    fn claim(&mut self, pod: Arc<Pod>, job: &JobState, store: &mut ResultStore) -> Ticket {
        self.candidates.remove(&pod.uid);
        let claim = Claim::new(pod, job);
        let (record, ticket) = (claim.record().clone(), self.add(claim));
        store.append(Entry::Claim(ticket, record), false);
        ticket
    }

    fn add(&mut self, claim: Claim) -> Ticket {
        let ticket = self.slots.add(claim.record().node.as_str().into());
        self.claims.add(ticket, claim);
        ticket
    }

    fn remove(&mut self, ticket: Ticket) -> Option<Claim> {
        self.slots.remove(ticket);
        self.claims.remove(ticket)
    }

    fn park_full_nodes(&mut self, limits: &Limits) {
        self.candidates.park(|node| self.slots.node_is_full(node, limits));
    }

    /// Marks every claim for review, after a change that bears on all of them. If a limit was lowered, injected pods
    /// are the first to keep their place, then pods that were sent a patch, and then the earliest claims.
    pub fn review_all(&mut self, job: &JobState, store: &ResultStore) {
        let done = self.entered();
        let mut claims: Vec<_> = self.claims.change_all().collect();
        let is_unpatched = |claim: &Claim| claim.state().claimed().map(|claimed| claimed.first_patch.is_none());
        claims.sort_by_key(|(_, claim)| is_unpatched(claim));
        let pods = claims.iter().map(|(ticket, claim)| (*ticket, is_unpatched(claim) == Some(true)));
        let surplus = self.slots.beyond_limits(&job.limits(), pods, done, store.held_nodes());
        for (ticket, claim) in claims {
            claim.if_claimed(|claimed| claimed.is_surplus = surplus.contains(&ticket));
        }
    }

    /// Looks at each claim that has changed or whose time has come, and does what needs no request.
    pub fn review_due(&mut self, job: &JobState, store: &mut ResultStore, now: Timestamp) {
        while let Some(ticket) = self.claims.take_due(now) {
            self.has_changed = true;
            self.review(ticket, job, store, now);
        }
        for node in self.slots.take_freed_nodes() {
            self.candidates.unpark(&node);
        }
        self.park_full_nodes(&job.limits());
    }

    fn review(&mut self, ticket: Ticket, job: &JobState, store: &mut ResultStore, now: Timestamp) {
        let Some(claim) = self.claims.get(ticket) else { return };
        let (containers, place) = (&claim.pod().containers, claim.place(self.slots.place(ticket)));
        self.slots.put(ticket, place);
        if containers.all_started() {
            self.budget.started(ticket);
        }
        // The failure counts at once. The result may have to wait for a read, and no pod is to be injected past the
        // budget meanwhile.
        if claim.state().is_active() && containers.ended().is_some_and(|it| it.outcome == Outcome::Failed) {
            self.budget.failed(ticket);
        }
        if claim.pod().app_ends(&job.spec).has_oom_kill() {
            self.budget.failed(ticket);
            self.budget.app_was_killed();
        }
        let (mut alarm, mut queue) = (Alarm::new(now), None);
        match claim.next(job, self.log_room(job), &mut alarm) {
            Next::Wait if claim.fault_is_past(now) => {
                if let Some(claim) = self.claims.change(ticket) {
                    claim.forget_fault();
                }
            }
            Next::Wait => {}
            Next::Send(request) if request.needs_slot() && place == SlotState::InLine => {}
            Next::Send(request) => queue = Some(request.queue()),
            Next::Make(change) => _ = self.make(ticket, change, job, store, now),
        }
        self.claims.set_queue(ticket, queue);
        self.claims.set_timer(ticket, alarm.next);
    }

    fn make(
        &mut self,
        ticket: Ticket,
        change: Change,
        job: &JobState,
        store: &mut ResultStore,
        now: Timestamp,
    ) -> Option<()> {
        let claim = self.claims.change(ticket)?;
        match change {
            Change::NoteStart => {
                claim.note_start(now);
                store.append(Entry::Claim(ticket, claim.record().clone()), false);
            }
            Change::Release(source) => {
                let claim = self.remove(ticket)?;
                store.append(Entry::Release(claim.record().uid.clone()), source != DecisionSource::Fact);
                let pod = claim.pod();
                self.consider(pod.latest.as_ref().filter(|_| pod.is_watched && pod.gone.is_none())?, job);
            }
            // The failure counts from now, so that nothing is injected past the budget while the stop takes its time.
            Change::Stop(decision) => {
                if !claim.pod().containers.all_started() && job.abort.is_none() {
                    self.budget.failed_to_start(ticket);
                }
                self.budget.failed(ticket);
                claim.stop(decision, now);
            }
            Change::Decide(decision) => {
                let decision =
                    if job.spec.files.is_some() { claim.files().judge(decision, claim.pod()) } else { decision };
                let has_succeeded =
                    decision.outcome == Outcome::Succeeded && !claim.pod().app_ends(&job.spec).has_oom_kill();
                let must_stay_ready = has_succeeded && job.limits().wait_ready.is_some();
                if has_succeeded {
                    self.slots.count_successes(usize::from(!must_stay_ready));
                } else if decision.reason != NODE_NOT_READY {
                    self.budget.failed(ticket);
                }
                if decision.source == DecisionSource::FailedStart {
                    self.budget.failed_to_start(ticket);
                }
                claim.decide(decision, &job.spec, now);
                if must_stay_ready || job.limits().wait_ready.is_some() && claim.has_partly_succeeded(&job.spec) {
                    claim.begin_wait(&job.spec, now);
                }
            }
            Change::EndWait(end) => {
                match end.is_ready() {
                    // It was counted when it was decided.
                    _ if claim.has_partly_succeeded(&job.spec) => {}
                    true => self.slots.count_successes(1),
                    false => self.budget.failed(ticket),
                }
                claim.end_wait(end);
            }
            Change::GoWithoutLog(why) => self.keep_log(ticket, Err(ApiError::unanswered(why)), job, store),
            Change::Record => {
                let (record, source) = self.remove(ticket)?.into_result(&job.spec)?;
                self.decided.insert(record.uid.clone());
                self.files = self.files.and(Amount::of_records(&record.files));
                store.append(Entry::Result(record), source != DecisionSource::Fact);
            }
        }
        Some(())
    }

    pub fn keep_log(&mut self, ticket: Ticket, log: Result<LogTail, ApiError>, job: &JobState, store: &ResultStore) {
        let Some(room) = self.log_room(job) else { return };
        let kept = self.claims.change(ticket).map_or(0, |claim| claim.keep_log(log, room));
        self.log_bytes += kept;
        if room.job > 0 && kept >= room.job {
            self.review_all(job, store);
        }
    }

    pub fn files_answered(&mut self, ticket: Ticket, answer: FileAnswer, job: &JobState, now: Timestamp) {
        let room = self.file_room(ticket, job);
        if let Some(claim) = self.claims.change(ticket) {
            claim.files_answered(answer, &job.spec, room, now);
        }
    }

    /// What this claim's pod may keep. None until it is known what earlier planners have stored.
    fn file_room(&self, ticket: Ticket, job: &JobState) -> Option<FileRoom> {
        let others = || self.claims.with_tickets().filter(|(other, _)| *other != ticket).map(|(_, claim)| claim);
        let kept = others().fold(self.files, |sum, claim| sum.and(claim.files().amount()));
        let of_job = job.settings.files.as_ref()?.most_for_a_job.map(|most| (most, kept));
        (!others().any(Claim::may_have_uncounted_files)).then_some(FileRoom { of_pod: job.spec.files?, of_job })
    }

    fn log_room(&self, job: &JobState) -> Option<LogRoom> {
        let capture = job.spec.capture_logs.filter(|_| job.deletion_seen.is_none())?;
        Some(LogRoom::new(job.settings.runner, capture, self.log_bytes))
    }

    /// Gives each skipped pod its result. This waits for the job's end, because until then a pod may still become a
    /// target.
    pub fn close(&mut self, job: &JobState, store: &mut ResultStore) {
        self.phase = FleetPhase::Closed;
        for (pod, reason) in self.candidates.take_blocked() {
            self.decided.insert(pod.uid.clone());
            self.skipped += 1;
            let record = Record { namespace: job.namespace_to_record(&pod), ..reason.record(&pod) };
            store.append(Entry::Result(record), false);
        }
    }

    pub fn give_slot(&mut self, ticket: Ticket) {
        self.slots.put(ticket, SlotState::InFlight);
    }

    /// Returns the claim for changing, and marks it for review.
    pub fn claim_mut(&mut self, ticket: Ticket) -> Option<&mut Claim> {
        self.claims.change(ticket)
    }

    /// The request that this claim wants sent, if any.
    pub fn request(&self, ticket: Ticket, job: &JobState, alarm: &mut Alarm) -> Option<Request> {
        self.claims.get(ticket)?.next(job, self.log_room(job), alarm).request()
    }

    /// Whether anything that the status shows may have changed since the last call.
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    pub fn candidates(&self) -> &Candidates<SkipReason> {
        &self.candidates
    }

    pub fn claims(&self) -> &Claims {
        &self.claims
    }

    pub fn slots(&self) -> &Slots {
        &self.slots
    }

    pub fn budget(&self) -> &FailureBudget {
        &self.budget
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.phase, FleetPhase::Closed)
    }

    /// A pod that was seen while the pages are still being read.
    pub fn early_pod(&self, uid: &str) -> Option<&Pod> {
        if let FleetPhase::Early(early) = &self.phase { early.get(uid).map(|(pod, _)| &**pod) } else { None }
    }

    /// How many pods have a result other than `Skipped`.
    pub fn entered(&self) -> usize {
        self.decided.len() - self.skipped
    }

    /// How many pods have been skipped, or would be if the job ended now. Pods that the job still waits for are not
    /// counted.
    pub fn skipped(&self) -> usize {
        self.skipped + self.candidates.blocked() - self.awaited()
    }

    /// How many pods are not targets, but may soon be.
    pub fn awaited(&self) -> usize {
        self.candidates.blocked_by(SkipReason::NotRunning) + self.awaited_on_silent_nodes()
    }

    pub fn awaited_on_silent_nodes(&self) -> usize {
        if self.saw_node_go_silent { self.candidates.blocked_by(SkipReason::NodeNotReady) } else { 0 }
    }

    /// How many more pods `replicas` allows to be claimed.
    pub fn room(&self, job: &JobState) -> usize {
        job.limits().room_beside(self.entered() + self.claims.len())
    }

    /// How many unclaimed targets `replicas` still has room for, when `taken` pods already count towards it.
    pub fn to_come(&self, job: &JobState, taken: usize) -> usize {
        self.candidates.targets().min(job.limits().room_beside(taken))
    }

    pub fn can_claim(&self, job: &JobState) -> bool {
        job.may_inject() && self.room(job) > 0 && self.candidates.next().len() > 0
    }
}
