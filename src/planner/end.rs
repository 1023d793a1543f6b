//! From a run's verdict and counts to the reason and message of its end: for a job, and for `exec`.

use crate::{
    api::page::{EndReason, Outcome, Record, Verdict},
    text::{containers, pods},
};

/// How many pods a run has of each outcome.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub succeeded: u32,
    pub failed: u32,
    pub skipped: u32,
    /// The skipped pods that had not finished and were not being deleted.
    pub skipped_live: u32,
    /// The containers that `allContainers` could not ask, in pods that were entered.
    pub skipped_containers: u32,
    pub not_reached: u32,
    /// The pods in which the command may still run.
    pub not_stopped: u32,
}

/// Why a live pod that was not asked fails the run.
#[derive(Clone, Copy)]
pub enum AllRequired {
    ByTheSpec,
    ByDefault,
}

impl Counts {
    pub fn of(results: &[Record]) -> Counts {
        let count = |holds: fn(&Record) -> bool| results.iter().filter(|record| holds(record)).count() as u32;
        Counts {
            succeeded: count(|it| it.outcome == Outcome::Succeeded),
            failed: count(|it| it.outcome == Outcome::Failed),
            skipped: count(|it| it.outcome == Outcome::Skipped),
            skipped_live: count(Record::is_of_a_live_pod_that_was_skipped),
            skipped_containers: results.iter().flat_map(Record::skipped_containers).count() as u32,
            not_reached: 0,
            not_stopped: count(|it| it.stopped == Some(false)),
        }
    }
}

/// Returns the reason and message with which the run ends. A verdict of `Completed` says only that no pod is left to
/// enter, and has a message only if a recipe's ceiling has left pods out. `remarks` are appended to the counts.
pub fn of(verdict: &Verdict, counts: Counts, required: Option<AllRequired>, remarks: &str) -> (EndReason, String) {
    let Counts { succeeded, failed, skipped, skipped_live, skipped_containers, not_reached, not_stopped } = counts;
    let mut message = format!("{} succeeded, {failed} failed, {skipped} skipped", pods(succeeded));
    if not_reached > 0 {
        message += &format!(", {not_reached} not reached");
    }
    if skipped_containers > 0 {
        message += &format!("; {} skipped", containers(skipped_containers));
    }
    if not_stopped > 0 {
        message += &format!("; the command was not stopped in {}", pods(not_stopped));
    }
    message += remarks;
    if !verdict.message.is_empty() {
        message = format!("{}; {message}", verdict.message);
    }
    if verdict.reason != EndReason::Completed {
        return (verdict.reason, message);
    }
    let unasked = [
        (skipped_live > 0).then(|| pods(skipped_live)),
        (skipped_containers > 0).then(|| containers(skipped_containers)),
    ];
    let unasked = Vec::from_iter(unasked.into_iter().flatten()).join(" and ");
    match required {
        _ if failed > 0 => (EndReason::PodsFailed, message),
        Some(AllRequired::ByTheSpec) if !unasked.is_empty() => {
            (EndReason::PodsSkipped, format!("requireAll is set, and {unasked} could not be asked; {message}"))
        }
        Some(AllRequired::ByDefault) if !unasked.is_empty() => (
            EndReason::PodsSkipped,
            format!("{unasked} could not be asked, which only --allow-skipped accepts; {message}"),
        ),
        Some(_) if !verdict.message.is_empty() => (EndReason::PodsSkipped, message),
        Some(_) | None => (EndReason::Completed, message),
    }
}
