//! Goes over the pods within the limits, shows how far it is, and gathers their results into a report.

use std::{cell::RefCell, collections::VecDeque, pin::pin, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, interval};

use super::{
    execution::Execution,
    outcome::Answer,
    pod_work,
    summary::report,
    underway::Underway,
    visit::{Visit, elapse},
    witness::Afterwards,
};
use crate::{
    api::{
        page::{EndReason, Outcome, Record, Verdict},
        pod::Pod,
    },
    planner::{Ending, Limits, Scheduler},
    plugin::{
        display::{progress::Progress, report::Report},
        failure::Result,
    },
};

const REDRAW: Duration = Duration::from_millis(200);

pub struct Sweep<'a> {
    underway: Underway<'a>,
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
        Sweep { underway: Underway { execution, limits, scheduler, abort, received }, results, is_whole_plan: false }
    }

    /// `cancelled` completes at Ctrl-C.
    pub async fn run(
        mut self,
        progress: Progress,
        cancelled: impl Future<Output = ()>,
        task: impl AsyncFn(&Visit) -> Answer,
    ) -> Result<Report> {
        let mut results = std::mem::take(&mut self.results);
        let (sweep, execution, task, skipped) = (&self.underway, self.underway.execution, &task, results.len());
        let (mut cancelled, mut deadline) = (pin!(cancelled), pin!(elapse(execution.limits.active_deadline_seconds)));
        let (mut in_flight, mut redraw, mut failed) = (FuturesUnordered::new(), interval(REDRAW), 0);
        // Each with the place of its pod's result.
        let mut afterwards = VecDeque::<(usize, Afterwards)>::new();
        let (mut held, mut readiness) = (None, execution.readiness.as_ref().map(|it| it.changes()));
        loop {
            while let Some((place, late)) = afterwards.pop_front_if(|(_, it)| it.until <= Instant::now()) {
                late.amend(&mut results[place]);
            }
            let is_aborted = sweep.abort.borrow().is_some();
            while !is_aborted && let Some((ticket, pod)) = sweep.admit() {
                in_flight.push(async move { (pod_work::run(sweep, ticket, &pod, task).await, ticket, pod) });
            }
            if !in_flight.is_empty() {
                held = None;
            } else if is_aborted || !sweep.scheduler.borrow().has_more_to_enter() {
                break;
            } else {
                sweep.hold(&mut held, &progress);
            }
            tokio::select! {
                biased;
                () = &mut cancelled, if !is_aborted => {
                    progress.note("Stopping the commands.");
                    sweep.abort(EndReason::Cancelled, "it was cancelled");
                }
                seconds = &mut deadline, if !is_aborted => sweep.time_out(&format!("the deadline of {seconds}s passed"), held.is_some()),
                _ = redraw.tick() => {
                    let (answered, running) = (results.len() - skipped, in_flight.len());
                    progress.count(answered, failed, running, answered + running + sweep.scheduler.borrow().to_come(), sweep.received.get());
                }
                Some(((answer, late), ticket, pod)) = in_flight.next() => {
                    let Answer { record, mut ending, has_left_a_container } = answer;
                    // One namespace or cluster must not end the run for all. Only a toolbox that fails stays in the pod.
                    if matches!(ending, Ending::FailedToStart) && execution.is_wide() && !has_left_a_container {
                        ending = Ending::Failed;
                    }
                    sweep.scheduler.borrow_mut().ended(ticket, ending);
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
        if let Some(readiness) = execution.readiness.as_ref().filter(|_| sweep.limits.wait_ready.is_some()) {
            results.iter_mut().for_each(|record| readiness.warn_if_down_again(record));
        }
        let scheduler = sweep.scheduler.borrow();
        let verdict = sweep.abort.borrow().clone().or(scheduler.spent().map(Verdict::from));
        report(execution, results, scheduler.to_come(), verdict, self.is_whole_plan)
    }
}

fn at_home(execution: &Execution, pod: &Pod, record: Record) -> Record {
    let (context, namespace) = execution.home(pod);
    Record { context: context.into(), namespace: namespace.into(), ..record }
}
