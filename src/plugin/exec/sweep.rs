//! Goes over the pods within the limits, shows how far it is, and gathers their results into a report.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    future::pending,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::watch,
    time::{Instant, interval},
};

use super::{
    execution::Execution,
    outcome::Answer,
    pod_work,
    summary::report,
    visit::{Halt, Visit, elapse},
    witness::Afterwards,
};
use crate::{
    api::{
        page::{EndReason, Outcome, Record, Verdict},
        pod::Pod,
    },
    planner::{Availability, Ending, Limits, Scheduler, Ticket},
    plugin::{
        display::{
            progress::{Progress, Received},
            report::Report,
        },
        failure::Result,
    },
};

const REDRAW: Duration = Duration::from_millis(200);
/// Without a deadline, a sweep ends when `--max-unavailable` has let it enter no pod for this long.
const LONGEST_HOLD: Duration = Duration::from_secs(300);

pub struct Sweep<'a> {
    pub execution: &'a Execution,
    pub limits: Limits,
    scheduler: RefCell<Scheduler>,
    /// Once there is a verdict here, nothing new starts and what runs is stopped.
    abort: watch::Sender<Option<Verdict>>,
    received: Cell<Received>,
    results: Vec<Record>,
    /// Whether the clusters that could not be reached count against it. A shell says that once, and not for each line.
    is_whole_plan: bool,
}

impl<'a> Sweep<'a> {
    /// Over all the plan's pods. Those that cannot be entered are in the report.
    pub fn new(execution: &'a Execution, limits: Limits) -> Sweep<'a> {
        let pods = execution.preview.targets.iter().chain(&execution.preview.beyond_replicas).cloned();
        let results =
            execution.preview.skipped.iter().map(|(pod, reason)| at_home(execution, pod, reason.record(pod))).collect();
        Sweep { results, is_whole_plan: true, ..Sweep::over(execution, limits, pods) }
    }

    pub fn over(execution: &'a Execution, limits: Limits, pods: impl IntoIterator<Item = Arc<Pod>>) -> Sweep<'a> {
        let scheduler = RefCell::new(Scheduler::new(limits, pods));
        let (abort, received, results) = Default::default();
        Sweep { execution, limits, scheduler, abort, received, results, is_whole_plan: false }
    }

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

    fn admit(&self) -> Option<(Ticket, Arc<Pod>)> {
        let mut scheduler = self.scheduler.borrow_mut();
        match &self.execution.readiness {
            Some(readiness) if self.limits.max_unavailable.is_set() => {
                readiness.if_current(|pods| scheduler.admit(pods)).ok()?
            }
            Some(_) | None => scheduler.admit(&Availability::default()),
        }
    }

    /// Getting into a pod can take a minute, in which another may have gone down.
    pub fn may_still_enter(&self, pod: &Pod) -> bool {
        let readiness = self.execution.readiness.as_ref().filter(|_| self.limits.max_unavailable.is_set());
        readiness.is_none_or(|it| it.if_current(|pods| self.scheduler.borrow().may_enter(&pod.uid, pods)) == Ok(true))
    }

    /// Why `--max-unavailable` lets no pod be entered, though none is in flight.
    fn why_held_back(&self) -> Option<String> {
        let readiness = self.execution.readiness.as_ref()?;
        readiness.if_current(|pods| self.scheduler.borrow().why_held_back(pods)).unwrap_or_else(Some)
    }

    /// Says why the sweep waits, once for each cause, and ends it if it has no deadline to do that.
    fn hold(&self, held: &mut Option<(Instant, Option<String>)>, progress: &Progress) {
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

    fn time_out(&self, what: &str, is_held_back: bool) {
        let why = self.why_held_back().filter(|_| is_held_back);
        self.abort(EndReason::DeadlineExceeded, &why.map_or(what.into(), |why| format!("{what} while {why}")));
    }

    pub fn abort(&self, reason: EndReason, message: &str) {
        self.abort.send_modify(|verdict| _ = verdict.get_or_insert(Verdict { reason, message: message.into() }));
    }

    /// `cancelled` completes at Ctrl-C.
    pub async fn run(
        mut self,
        progress: Progress,
        cancelled: impl Future<Output = ()>,
        task: impl AsyncFn(&Visit) -> Answer,
    ) -> Result<Report> {
        let mut results = std::mem::take(&mut self.results);
        let (sweep, execution, task, skipped) = (&self, self.execution, &task, results.len());
        let (mut cancelled, mut deadline) = (pin!(cancelled), pin!(elapse(execution.limits.active_deadline_seconds)));
        let (mut in_flight, mut redraw, mut failed) = (FuturesUnordered::new(), interval(REDRAW), 0);
        // Each with the place of its pod's result.
        let mut afterwards = VecDeque::<(usize, Afterwards)>::new();
        let (mut held, mut readiness) = (None, execution.readiness.as_ref().map(|it| it.changes()));
        loop {
            while let Some((place, late)) = afterwards.pop_front_if(|(_, it)| it.until <= Instant::now()) {
                late.amend(&mut results[place]);
            }
            let is_aborted = self.abort.borrow().is_some();
            while !is_aborted && let Some((ticket, pod)) = self.admit() {
                in_flight.push(async move { (pod_work::run(sweep, ticket, &pod, task).await, ticket, pod) });
            }
            if !in_flight.is_empty() {
                held = None;
            } else if is_aborted || !self.scheduler.borrow().has_more_to_enter() {
                break;
            } else {
                self.hold(&mut held, &progress);
            }
            tokio::select! {
                biased;
                () = &mut cancelled, if !is_aborted => {
                    progress.note("Stopping the commands.");
                    self.abort(EndReason::Cancelled, "it was cancelled");
                }
                seconds = &mut deadline, if !is_aborted => self.time_out(&format!("the deadline of {seconds}s passed"), held.is_some()),
                _ = redraw.tick() => {
                    let (answered, running) = (results.len() - skipped, in_flight.len());
                    progress.count(answered, failed, running, answered + running + self.scheduler.borrow().to_come(), self.received.get());
                }
                Some(((answer, late), ticket, pod)) = in_flight.next() => {
                    let Answer { record, mut ending, has_left_a_container } = answer;
                    // One namespace or cluster must not end the run for all. Only a toolbox that fails stays in the pod.
                    if matches!(ending, Ending::FailedToStart) && execution.is_wide() && !has_left_a_container {
                        ending = Ending::Failed;
                    }
                    self.scheduler.borrow_mut().ended(ticket, ending);
                    if matches!(ending, Ending::PutBack) {
                        continue;
                    }
                    failed += usize::from(record.outcome == Outcome::Failed);
                    afterwards.extend(late.map(|late| (results.len(), late)));
                    results.push(at_home(execution, &pod, record));
                }
                Some(()) = async { readiness.as_mut()?.next().await } => {}
            }
        }
        for (place, late) in afterwards {
            late.amend(&mut results[place]);
        }
        if let Some(readiness) = execution.readiness.as_ref().filter(|_| self.limits.wait_ready.is_some()) {
            results.iter_mut().for_each(|record| readiness.warn_if_down_again(record));
        }
        let scheduler = self.scheduler.borrow();
        let verdict = self.abort.borrow().clone().or(scheduler.spent().map(Verdict::from));
        report(execution, results, scheduler.to_come(), verdict, self.is_whole_plan)
    }
}

fn at_home(execution: &Execution, pod: &Pod, record: Record) -> Record {
    let (context, namespace) = execution.home(pod);
    Record { context: context.into(), namespace: namespace.into(), ..record }
}
