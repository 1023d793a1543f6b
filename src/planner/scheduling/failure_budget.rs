//! Counts the pods that fail, and says when that is too many to go on.

use std::collections::{BTreeSet, HashSet};

use super::{limits::Limits, slots::Ticket};

/// Without `maxFailures`, this many pods in a row that fail to start end a run.
pub const MOST_FAILED_STARTS: u32 = 3;

#[derive(Default)]
pub struct FailureBudget {
    /// A pod may be known to fail well before it has a result, and counts only once.
    failed: HashSet<Ticket>,
    earlier_failures: usize,
    /// The highest ticket of a pod in which the command has started.
    last_started: Option<Ticket>,
    /// The pods after `last_started` in which the command could not start.
    failed_starts: BTreeSet<Ticket>,
    earlier_failed_starts: u32,
    any_app_killed: bool,
}

#[derive(Debug, PartialEq)]
pub enum Spent {
    AppKilled,
    CannotStart,
    TooManyFailures { allowed: usize },
}

impl FailureBudget {
    /// Starts from the counts that earlier planners left. Those failures count as coming before every ticket.
    pub fn after(earlier_failures: usize, failed_starts: u32) -> FailureBudget {
        let earlier_failed_starts = failed_starts.min(MOST_FAILED_STARTS);
        FailureBudget { earlier_failures, earlier_failed_starts, ..FailureBudget::default() }
    }

    pub fn failed(&mut self, ticket: Ticket) {
        self.failed.insert(ticket);
    }

    /// Without `maxFailures`, one app that is killed for memory ends a run, because the next pod's app would be killed
    /// too.
    pub fn app_was_killed(&mut self) {
        self.any_app_killed = true;
    }

    pub fn started(&mut self, ticket: Ticket) {
        if Some(ticket) > self.last_started {
            (self.last_started, self.earlier_failed_starts) = (Some(ticket), 0);
            self.failed_starts.retain(|failed| *failed > ticket);
        }
    }

    pub fn failed_to_start(&mut self, ticket: Ticket) {
        if Some(ticket) > self.last_started {
            self.failed_starts.insert(ticket);
        }
    }

    pub fn any_started(&self) -> bool {
        self.last_started.is_some()
    }

    /// How many pods in a row have failed to start, in the order of their tickets.
    pub fn failed_starts(&self) -> u32 {
        u32::try_from(self.failed_starts.len()).unwrap_or(u32::MAX).saturating_add(self.earlier_failed_starts)
    }

    /// `matched` is how many pods the run has in all, once that is known.
    pub fn spent(&self, limits: &Limits, matched: Option<usize>) -> Option<Spent> {
        let Some(budget) = limits.max_failures else {
            let cannot_start = (self.failed_starts() >= MOST_FAILED_STARTS).then_some(Spent::CannotStart);
            return self.any_app_killed.then_some(Spent::AppKilled).or(cannot_start);
        };
        let allowed = budget.of(matched?);
        (self.earlier_failures + self.failed.len() > allowed).then_some(Spent::TooManyFailures { allowed })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::limits::Budget;

    #[test]
    fn a_pod_counts_once_however_often_it_is_reported() {
        let limits = &Limits { max_failures: Some(Budget::Pods(2)), ..Limits::default() };
        let mut budget = FailureBudget::after(1, 0);
        [1, 1].into_iter().for_each(|ticket| budget.failed(ticket));
        assert_eq!(budget.spent(limits, Some(9)), None);
        budget.failed(2);
        assert_eq!(budget.spent(limits, Some(9)), Some(Spent::TooManyFailures { allowed: 2 }));
    }

    #[test]
    fn a_row_of_failed_starts_goes_by_ticket_and_not_by_when_each_is_known() {
        let mut budget = FailureBudget::after(0, 1);
        [3, 4].into_iter().for_each(|ticket| budget.failed_to_start(ticket));
        assert_eq!(budget.spent(&Limits::default(), None), Some(Spent::CannotStart));
        budget.started(2);
        budget.failed_to_start(1);
        assert_eq!((budget.failed_starts(), budget.spent(&Limits::default(), None)), (2, None));
    }
}
