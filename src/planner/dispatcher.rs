//! Picks the next request about a pod, and hands out slots in the order of the tickets.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    claim::next::{Queue, Request},
    fleet::Fleet,
    job_state::JobState,
    overview::Overview,
    protocol::{Action, Answer},
    scheduling::slots::{SlotState, Ticket},
    timing::Alarm,
};
use crate::{api::spec::Spec, backoff::retry_after, time::after};

/// More patches and reads at once than this only queue up in the API server.
const REQUESTS_PER_JOB: usize = 16;
const LOGS_PER_JOB: usize = 8;
/// An older job gets this long to take a contested pod. It may be stuck, and must not delay this one for good.
const LONGEST_YIELD: Duration = Duration::from_secs(2);
const YIELD_RECHECK: Duration = Duration::from_millis(100);

/// Whether an older job is about to put a container into the pod of this UID, under a name that this spec has too.
pub type Contested<'a> = &'a dyn Fn(&Spec, &str) -> bool;

#[derive(Default)]
pub struct Dispatcher {
    /// How many requests of each kind are out.
    patches: usize,
    reads: usize,
    logs: usize,
    patches_since_page: usize,
    /// The API server's `Retry-After` holds back requests about pods until this time.
    rest_until: Timestamp,
    /// The ticket of the pod at the head of the line, and until when that pod is left to an older job.
    yielding: Option<(Ticket, Timestamp)>,
}

pub enum Pick {
    Send(Ticket, Request),
    /// The pod at the head of the line gets a slot. If its claim has a request ready, that request is sent too.
    Admit(Ticket, Option<Request>),
}

impl Dispatcher {
    pub fn pick(&mut self, all: Overview, contested: Contested, alarm: &mut Alarm) -> Option<Pick> {
        if !all.is_informed() || !alarm.reached(self.rest_until) {
            return None;
        }
        let first_in = |queue, has_room: bool, alarm: &mut Alarm| {
            let ticket = all.fleet.claims().queued(queue).next().filter(|_| has_room)?;
            Some(Pick::Send(ticket, all.fleet.request(ticket, all.job, alarm).filter(|it| it.queue() == queue)?))
        };
        // Logs go first, since under a rate limit there would always be a patch to send. First lines go last, and leave
        // room for the logs of commands that have ended. Requests about files are as few as the pods in flight.
        first_in(Queue::Logs, self.logs < LOGS_PER_JOB, alarm)
            .or_else(|| first_in(Queue::Files, true, alarm))
            .or_else(|| self.patch_or_read(all, contested, alarm))
            .or_else(|| first_in(Queue::FirstLines, self.logs < LOGS_PER_JOB / 2, alarm))
    }

    fn patch_or_read(&mut self, all: Overview, contested: Contested, alarm: &mut Alarm) -> Option<Pick> {
        // Reads wait for the first list, because the watch would never report the deletion of a pod that was read and
        // then deleted before that list. Only an abort cannot wait.
        let awaits_first_list = !all.watch.is_listed() && all.job.abort.is_none();
        if awaits_first_list || self.patches + self.reads >= REQUESTS_PER_JOB {
            return None;
        }
        let may_patch = all.watch.is_listed() && all.store.pages().window_is_open(alarm.now) && all.is_guarded();
        let may_go = |ticket, request: &Request| match request {
            Request::Patch => may_patch && all.may_enter(ticket),
            _ => request.queue() == Queue::PatchesAndReads,
        };
        let queued = all.fleet.claims().queued(Queue::PatchesAndReads).find_map(|ticket| {
            Some(Pick::Send(ticket, all.fleet.request(ticket, all.job, alarm).filter(|it| may_go(ticket, it))?))
        });
        queued.or_else(|| if may_patch { self.admit(all, contested, alarm) } else { None })
    }

    /// Gives a slot to the claim at the head of the line. No claim is passed over: a pod that cannot be patched now may
    /// have been patched by an earlier planner, so it also takes a slot until that is known.
    fn admit(&mut self, all: Overview, contested: Contested, alarm: &mut Alarm) -> Option<Pick> {
        let has_slot = all.job.may_inject() && all.free_slots() > 0;
        let ticket = all.fleet.slots().line().next().filter(|ticket| has_slot && all.store.has_claim(*ticket))?;
        let request = all.fleet.request(ticket, all.job, alarm).filter(Request::needs_slot);
        if request.is_some() && !all.may_enter(ticket) {
            return None;
        }
        let uid = &all.fleet.claims().get(ticket)?.record().uid;
        let yields = request.is_some() && contested(&all.job.spec, uid) && self.yields(ticket, alarm);
        (!yields).then_some(Pick::Admit(ticket, request))
    }

    fn yields(&mut self, ticket: Ticket, alarm: &mut Alarm) -> bool {
        let earlier = self.yielding.filter(|(yielded, _)| *yielded == ticket);
        let (_, until) = *self.yielding.insert(earlier.unwrap_or((ticket, after(alarm.now, LONGEST_YIELD))));
        !alarm.reached(until.min(after(alarm.now, YIELD_RECHECK)))
    }

    pub fn send(
        &mut self,
        ticket: Ticket,
        request: Request,
        fleet: &mut Fleet,
        job: &JobState,
        now: Timestamp,
    ) -> Option<Action> {
        self.patches_since_page += usize::from(matches!(request, Request::Patch));
        let out = match request {
            Request::Patch | Request::Stop(_) => &mut self.patches,
            Request::ReadForPatch | Request::Read => &mut self.reads,
            Request::Log { .. } | Request::FirstLine(_) => &mut self.logs,
            Request::Files(_) => return fleet.claim_mut(ticket)?.send(ticket, request, job, now),
        };
        fleet.claim_mut(ticket)?.send(ticket, request, job, now).inspect(|_| *out += 1)
    }

    pub fn answered(&mut self, answer: &Answer, now: Timestamp) {
        let (out, error) = match answer {
            Answer::Patched(_, answer) => (&mut self.patches, answer.as_ref().err()),
            Answer::PodRead(_, answer) => (&mut self.reads, answer.as_ref().err()),
            Answer::Log(_, answer) => (&mut self.logs, answer.as_ref().err()),
            Answer::FirstLine(_, answer) => (&mut self.logs, answer.as_ref().err()),
            Answer::RecipeAndPolicy(_)
            | Answer::Pages(_)
            | Answer::PageWritten(_)
            | Answer::PageRead(_)
            | Answer::FilesChecked(_)
            | Answer::Files(..)
            | Answer::Job(_) => {
                return;
            }
        };
        *out -= 1;
        if let Some(error) = error {
            self.rest_until = self.rest_until.max(after(now, retry_after(error)));
        }
    }

    pub fn is_patching(&self) -> bool {
        self.patches > 0
    }

    pub fn take_patches_since_page(&mut self) -> usize {
        std::mem::take(&mut self.patches_since_page)
    }
}

/// Whether this job is not stuck, has a slot for the pod, and wants a container name that `rival` wants too.
pub fn contests(all: Overview, rival: &Spec, uid: &str) -> bool {
    let Overview { job, fleet, store, writer, .. } = all;
    let is_shared = |name: &str| rival.containers().iter().any(|container| container.name == name);
    let is_stuck = store.fault().is_some() || writer.finalizer_error.is_some();
    let is_injecting = writer.needs_pods() && job.may_inject() && !is_stuck;
    if !is_injecting || !job.spec.containers().iter().any(|it| is_shared(&it.name)) {
        return false;
    }
    if !store.is_read() {
        return fleet.early_pod(uid).is_some_and(|pod| job.spec.selects(pod));
    }
    let (free, slots) = (all.free_slots(), fleet.slots());
    match fleet.claims().ticket(uid) {
        Some(ticket) if slots.place(ticket) == SlotState::InFlight => {
            fleet.claims().get(ticket).is_some_and(|claim| claim.state().patch_error().is_none())
        }
        Some(ticket) => slots.line().take(free).any(|next| next == ticket),
        None => {
            let unclaimed = free.saturating_sub(slots.line().len()).min(fleet.room(job));
            fleet.candidates().next().take(unclaimed).any(|pod| &*pod.uid == uid)
        }
    }
}
