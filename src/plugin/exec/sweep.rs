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
    time::{Instant, interval, sleep},
};

use super::{
    execution::Execution,
    outcome::{Answer, INTERRUPTED},
    summary::report,
    witness::{Afterwards, Witness},
};
use crate::{
    api::{
        limits::Seconds,
        page::{EndReason, Outcome, POD_TIMEOUT, Record, Verdict},
        pod::Pod,
    },
    planner::{Ending, Limits, Scheduler, Ticket},
    plugin::{
        display::{progress::Progress, report::Report},
        failure::Result,
    },
};

const REDRAW: Duration = Duration::from_millis(200);

pub struct Sweep<'a> {
    pub execution: &'a Execution,
    scheduler: RefCell<Scheduler>,
    /// Once there is a verdict here, nothing new starts and what runs is stopped.
    abort: watch::Sender<Option<Verdict>>,
    /// How many bytes have come from the pods.
    bytes: Cell<u64>,
    results: Vec<Record>,
    /// Whether the clusters that could not be reached count against it. A shell says that once, and not for each line.
    is_whole_plan: bool,
}

/// One pod's share of a sweep.
pub struct Visit<'a> {
    sweep: &'a Sweep<'a>,
    ticket: Ticket,
    pub execution: &'a Execution,
    pub pod: Arc<Pod>,
    pub witness: Witness<'a>,
    /// How many streams have been let run their task in the pod.
    streams: Cell<u64>,
}

/// Why a command is to be stopped: the reason and message of its result.
pub struct Halt(pub &'static str, pub String);

impl Visit<'_> {
    pub fn started(&self) {
        self.sweep.scheduler.borrow_mut().started(self.ticket);
    }

    /// The first stream's is the same in all pods. A later stream, as after a break, has another: the shell of the broken one
    /// stops whatever has its limit.
    pub fn lock_limit(&self) -> u64 {
        self.execution.lock_limit + self.streams.get()
    }

    pub fn count_stream(&self) {
        self.streams.update(|count| count + 1);
    }

    pub fn count_bytes(&self, bytes: usize) {
        self.witness.hear_output();
        self.sweep.bytes.update(|sum| sum + bytes as u64);
    }

    /// Ends the whole sweep, as when the disk is full.
    pub fn cancel_all(&self, why: &str) {
        self.sweep.abort(EndReason::Cancelled, why);
    }

    pub async fn aborted(&self) -> Halt {
        match self.sweep.abort.subscribe().wait_for(Option::is_some).await.as_deref() {
            Ok(Some(verdict)) => Halt(verdict.reason.name(), verdict.message.clone()),
            Ok(None) | Err(_) => pending().await,
        }
    }

    /// Completes at an abort, when the node has stopped, or when the pod's own time is up, which counts from this call.
    pub async fn halted(&self) -> Halt {
        tokio::select! {
            halt = self.aborted() => halt,
            () = self.witness.node_has_stopped() => Halt(INTERRUPTED, "the pod's node stopped reporting, and the command may have run".into()),
            seconds = elapse(self.execution.limits.pod_timeout_seconds) => Halt(POD_TIMEOUT, format!("it ran for longer than {seconds}s")),
        }
    }
}

async fn elapse(seconds: Option<Seconds>) -> u64 {
    let Some(seconds) = seconds else { return pending().await };
    sleep(seconds.get()).await;
    seconds.0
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
        let (abort, bytes, results) = Default::default();
        Sweep { execution, scheduler, abort, bytes, results, is_whole_plan: false }
    }

    fn abort(&self, reason: EndReason, message: &str) {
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
        loop {
            while let Some((place, late)) = afterwards.pop_front_if(|(_, it)| it.until <= Instant::now()) {
                late.amend(&mut results[place]);
            }
            let is_aborted = self.abort.borrow().is_some();
            while !is_aborted && let Some((ticket, pod)) = self.scheduler.borrow_mut().admit() {
                let visit = Visit {
                    sweep,
                    ticket,
                    execution,
                    witness: Witness::new(execution, pod.clone()),
                    pod,
                    streams: Cell::new(0),
                };
                in_flight.push(async move {
                    let answer = visit.witness.testify(task(&visit).await).await;
                    (visit, answer)
                });
            }
            tokio::select! {
                biased;
                () = &mut cancelled, if !is_aborted => {
                    progress.note("Stopping the commands.");
                    self.abort(EndReason::Cancelled, "it was cancelled");
                }
                seconds = &mut deadline, if !is_aborted => self.abort(EndReason::DeadlineExceeded, &format!("the deadline of {seconds}s passed")),
                _ = redraw.tick() => {
                    let (answered, running) = (results.len() - skipped, in_flight.len());
                    progress.count(answered, failed, running, answered + running + self.scheduler.borrow().to_come(), self.bytes.get());
                }
                ended = in_flight.next() => {
                    let Some((Visit { ticket, pod, witness, .. }, Answer { record, mut ending, has_left_a_container })) = ended else { break };
                    // One namespace or cluster must not end the run for all. Only a toolbox that fails stays in the pod.
                    if matches!(ending, Ending::FailedToStart) && execution.is_wide() && !has_left_a_container {
                        ending = Ending::Failed;
                    }
                    self.scheduler.borrow_mut().ended(ticket, ending);
                    failed += usize::from(record.outcome == Outcome::Failed);
                    afterwards.extend(witness.afterwards().map(|late| (results.len(), late)));
                    results.push(at_home(execution, &pod, record));
                }
            }
        }
        for (place, late) in afterwards {
            late.amend(&mut results[place]);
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
