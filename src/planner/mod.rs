//! A pure state machine for one job. In: what changed, and the time. Out: requests to send, and when to be woken.
//!
//! It has no client, clock or async, and its work follows what changed, not the number of pods.
//! `docs/architecture.md` explains why the rules here keep the promises.

mod candidates;
mod claim;
mod claims;
mod eligibility;
mod ending;
mod finalizers;
mod history;
pub mod inherit;
mod injecting;
mod inputs;
mod log;
mod notices;
mod outcome;
mod preview;
mod protocol;
mod publisher;
mod report;
mod reviewing;
mod stall;
mod tally;
pub mod target;
#[cfg(test)]
mod tests;
mod timing;
pub mod waiting;
mod writing;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

pub use eligibility::Obstacle;
pub use history::History;
use k8s_openapi::jiff::Timestamp;
pub use preview::Preview;
pub use protocol::{Action, Answer, LogTail, Past, PodRef, Step, Ticket};

use self::{
    candidates::Candidates, claims::Claims, log::Log, publisher::Publisher, stall::Fault, tally::Tally, timing::Alarm,
};
use crate::{
    api::{
        KRUISE_FINALIZER, STOP_FINALIZER, Uid,
        event::Notice,
        job::Job,
        page::{Outcome, Progress},
        pod::Pod,
        spec::Spec,
        status::Status,
    },
    backoff::Backoff,
};

/// What a planner is told by the program that runs it.
#[derive(Default)]
pub struct Settings {
    /// Must differ from that of every other planner that the job has had.
    pub writer: String,
    /// For stopping a container whose own image has no shell.
    pub stop_image: Option<Arc<str>>,
    pub runner: Runner,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Runner {
    /// Its results must fit in etcd. A right that it lacks is no pod's fault, and may be given back, so it waits.
    #[default]
    Operator,
    /// It stores nothing, so it can keep this much of each log. Somebody is waiting, so a missing right is final.
    Plugin { tail_bytes: usize },
}

pub struct Planner {
    settings: Settings,
    publisher: Publisher,
    /// The last spec that could be used.
    spec: Arc<Spec>,
    /// Why the stored one cannot.
    spec_error: Option<String>,
    started: Timestamp,
    listing: Listing,
    watch_fault: Option<Fault>,
    /// Such a node may be back in a moment: after an outage of the API server, every node can seem silent.
    saw_node_go_silent: bool,
    lost: history::Lost,
    /// Some until the pages have been read.
    loading: Option<Loading>,

    candidates: Candidates,
    claims: Claims,
    /// Pods that have a result, stored or not.
    decided: HashSet<Uid>,
    /// How many of those were skipped.
    skipped: usize,
    /// Outcomes as soon as they are known, and the bytes of logs kept.
    successes: usize,
    failures: usize,
    log_bytes: usize,
    /// Pods that failed to start after the last one that started, and that one.
    failed_starts: BTreeSet<Ticket>,
    last_started: Ticket,

    log: Log,
    tally: Tally,
    progress: Progress,
    /// Claims up to this one are stored.
    stored_ticket: Ticket,
    /// Why the pages cannot be read or written.
    trouble: Option<Fault>,

    /// Since when, and for what reason, pods in flight are no longer waited for.
    cut: Option<(Timestamp, &'static str)>,
    deletion_seen: Option<Timestamp>,
    /// Every result has been appended to the log.
    closed: bool,
    shutting_down: bool,
    superseded: bool,

    pacing: Pacing,
    notices: Vec<Notice>,
    /// The outcome and reason of each result stored since they were last taken.
    outcomes: Vec<(Outcome, String)>,
}

/// Whether the planner has been told of all the namespace's pods.
#[derive(PartialEq)]
enum Listing {
    Pending,
    Failing,
    Complete,
}

#[derive(Default)]
struct Loading {
    sent: bool,
    backoff: Backoff,
    /// What the pages must account for: the status as it was before they were read, and how many there have been.
    status: Status,
    pages: u32,
    /// Pods seen meanwhile, each with whether it has been deleted.
    pods: BTreeMap<Uid, (Arc<Pod>, bool)>,
}

#[derive(Default)]
struct Pacing {
    /// Requests that are out.
    patches: usize,
    reads: usize,
    logs: usize,
    patches_since_page: usize,
    /// The server asked for a rest until then.
    rest_until: Timestamp,
    /// The pod at the head of the line is left to a senior job until then.
    yielding: Option<(Ticket, Timestamp)>,
    /// Requests about pods take turns with writes, so that neither starves under a rate limit.
    pods_turn: bool,
    status_is_current: bool,
    page_since_status: bool,
    next_status: Timestamp,
}

impl Planner {
    /// The deadline counts from `past.started`, unless the job has a start time.
    pub fn resume(job: Job, settings: Settings, past: Past) -> Planner {
        let spec = job.spec.clone().unwrap_or_else(|_| Arc::new(Spec::placeholder()));
        Planner {
            spec_error: job.spec.clone().err(),
            started: job.status.start_time.as_ref().map_or(past.started, |time| time.0),
            publisher: Publisher::new(job),
            listing: Listing::Pending,
            watch_fault: None,
            saw_node_go_silent: false,
            lost: Default::default(),
            loading: Some(Loading { pages: past.pages, ..Loading::default() }),
            candidates: Candidates::new(spec.order),
            spec,
            claims: Claims::default(),
            decided: HashSet::new(),
            skipped: 0,
            successes: 0,
            failures: 0,
            log_bytes: 0,
            failed_starts: BTreeSet::new(),
            last_started: 0,
            log: Log::new(settings.writer.clone()),
            settings,
            tally: Tally::default(),
            progress: Progress::default(),
            stored_ticket: 0,
            trouble: None,
            cut: None,
            deletion_seen: None,
            closed: false,
            shutting_down: false,
            superseded: false,
            pacing: Pacing::default(),
            notices: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    /// For a job that was just created, and so has no pages to read. Should it have some, the first write finds out.
    pub fn start(job: Job, settings: Settings, now: Timestamp) -> Planner {
        Planner { loading: None, ..Planner::resume(job, settings, Past::none(now)) }
    }

    /// Whether a planner would have anything to do.
    pub fn is_needed(job: &Job) -> bool {
        job.is_live() || job.has_finalizer(KRUISE_FINALIZER) || job.has_finalizer(STOP_FINALIZER)
    }

    pub fn job(&self) -> &Job {
        &self.publisher.job
    }

    pub fn needs_pods(&self) -> bool {
        let job = self.job();
        job.is_live() || !job.status.is_finished() && job.has_finalizer(STOP_FINALIZER)
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    pub fn take_outcomes(&mut self) -> Vec<(Outcome, String)> {
        std::mem::take(&mut self.outcomes)
    }

    /// Call it after every input, and until it stops asking for requests. `contested` says whether a senior job is
    /// about to put a container of the same name into a pod.
    pub fn next(&mut self, now: Timestamp, contested: &dyn Fn(&Spec, &str) -> bool) -> Step {
        if self.publisher.replaced {
            return Step::Done;
        }
        let alarm = &mut Alarm::new(now);
        if !self.needs_pods() {
            return match self.job_request(alarm) {
                Some(action) => Step::Act(action),
                None if Planner::is_needed(self.job()) => Step::Wait(alarm.next),
                None => Step::Done,
            };
        }
        if self.superseded && self.shutting_down {
            return Step::Done;
        }
        if self.superseded {
            let pages = self.loading.as_ref().map_or(self.log.pages(), |loading| loading.pages);
            return Step::Superseded(Box::new(self.job().clone()), Past { started: self.started, pages });
        }
        self.advance(alarm);
        let first = if self.pacing.pods_turn { self.pod_request(alarm, contested) } else { None };
        let action = first
            .or_else(|| self.page_request(alarm))
            .or_else(|| self.job_request(alarm))
            .or_else(|| self.pod_request(alarm, contested));
        if let Some(action) = &action {
            self.pacing.pods_turn = !matches!(
                action,
                Action::Patch { .. } | Action::ReadPod { .. } | Action::ReadLog { .. } | Action::ReadFirstLine { .. }
            );
        }
        match action {
            Some(action) => Step::Act(action),
            None if self.shutting_down && self.has_stored_all() => Step::Done,
            None => {
                self.claims.set_alarm(alarm);
                Step::Wait(alarm.next)
            }
        }
    }
}
