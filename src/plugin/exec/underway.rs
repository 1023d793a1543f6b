//! What a sweep and its visits share while it runs: the slots, the counts, and the verdict that ends it early.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    sync::Arc,
    time::Duration,
};

use tokio::{sync::watch, time::Instant};

use super::execution::Execution;
use crate::{
    api::{
        page::{EndReason, Verdict},
        pod::Pod,
    },
    planner::{Availability, Limits, Scheduler, Ticket},
    plugin::display::progress::{Progress, Received},
};

/// Without a deadline, a sweep ends when `--max-unavailable` has let it enter no pod for this long.
const LONGEST_HOLD: Duration = Duration::from_secs(300);

/// Why a command is to be stopped: the reason and message of its result.
pub struct Halt(pub &'static str, pub String);

pub struct Underway<'a> {
    pub execution: &'a Execution,
    pub limits: Limits,
    pub scheduler: RefCell<Scheduler>,
    /// Once there is a verdict here, nothing new starts and what runs is stopped.
    pub abort: watch::Sender<Option<Verdict>>,
    pub received: Cell<Received>,
}

impl Underway<'_> {
    pub fn started(&self, ticket: Ticket) {
        self.scheduler.borrow_mut().started(ticket);
    }

    pub fn count_bytes(&self, bytes: usize) {
        self.received.update(|so_far| Received { bytes: so_far.bytes + bytes as u64, ..so_far });
    }

    pub fn count_sample(&self) {
        self.received.update(|so_far| Received { samples: so_far.samples + 1, ..so_far });
    }

    pub async fn aborted(&self) -> Halt {
        match self.abort.subscribe().wait_for(Option::is_some).await.as_deref() {
            Ok(Some(verdict)) => Halt(verdict.reason.name(), verdict.message.clone()),
            Ok(None) | Err(_) => pending().await,
        }
    }

    pub fn abort(&self, reason: EndReason, message: &str) {
        self.abort.send_modify(|verdict| _ = verdict.get_or_insert(Verdict { reason, message: message.into() }));
    }

    /// Getting into a pod can take a minute, in which another may have gone down.
    pub fn may_still_enter(&self, pod: &Pod) -> bool {
        let readiness = self.execution.readiness.as_ref().filter(|_| self.limits.max_unavailable.is_set());
        readiness.is_none_or(|it| it.if_current(|pods| self.scheduler.borrow().may_enter(&pod.uid, pods)) == Ok(true))
    }

    pub fn admit(&self) -> Option<(Ticket, Arc<Pod>)> {
        let mut scheduler = self.scheduler.borrow_mut();
        match &self.execution.readiness {
            Some(readiness) if self.limits.max_unavailable.is_set() => {
                readiness.if_current(|pods| scheduler.admit(pods)).ok()?
            }
            Some(_) | None => scheduler.admit(&Availability::default()),
        }
    }

    /// Why `--max-unavailable` lets no pod be entered, though none is in flight.
    fn why_held_back(&self) -> Option<String> {
        let readiness = self.execution.readiness.as_ref()?;
        readiness.if_current(|pods| self.scheduler.borrow().why_held_back(pods)).unwrap_or_else(Some)
    }

    /// Says why the sweep waits, once for each cause, and ends it if it has no deadline to do that.
    pub fn hold(&self, held: &mut Option<(Instant, Option<String>)>, progress: &Progress) {
        let (since, said) = held.get_or_insert((Instant::now(), None));
        let why = self.why_held_back();
        if let Some(why) = why.as_ref().filter(|_| why != *said) {
            progress.warn(&format!("Waiting: {why}."));
        }
        if since.elapsed() >= LONGEST_HOLD && self.execution.limits.active_deadline_seconds.is_none() {
            self.time_out("no pod could be entered for 5 minutes", true);
        }
        *said = why;
    }

    pub fn time_out(&self, what: &str, is_held_back: bool) {
        let why = self.why_held_back().filter(|_| is_held_back);
        self.abort(EndReason::DeadlineExceeded, &why.map_or(what.into(), |why| format!("{what} while {why}")));
    }
}
