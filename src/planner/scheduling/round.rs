//! One pass over a fixed set of pods, within the limits. It is all the planning that work needs which stores nothing.

use std::sync::Arc;

use super::{
    candidates::Candidates,
    failure_budget::{FailureBudget, Spent},
    limits::Limits,
    slots::{Place, Slots, Ticket},
};
use crate::api::pod::Pod;

pub struct Round {
    limits: Limits,
    candidates: Candidates<()>,
    slots: Slots,
    budget: FailureBudget,
    /// How many pods have been given a slot, less those that then turned out to be skipped.
    taken: usize,
}

#[derive(Clone, Copy)]
pub enum Ending {
    Succeeded,
    Failed,
    FailedToStart,
    AppKilled,
    Skipped,
}

impl Round {
    pub fn new(limits: Limits, targets: impl IntoIterator<Item = Arc<Pod>>) -> Round {
        let mut candidates = Candidates::new(limits.order);
        targets.into_iter().for_each(|pod| candidates.insert(pod, None));
        Round { limits, candidates, slots: Slots::default(), budget: FailureBudget::default(), taken: 0 }
    }

    /// Gives a slot to the pod that is next, if one may start now.
    pub fn admit(&mut self) -> Option<(Ticket, Arc<Pod>)> {
        if self.slots.free(&self.limits) == 0 || self.to_come() == 0 || self.spent().is_some() {
            return None;
        }
        self.slots.take_freed_nodes().iter().for_each(|node| self.candidates.unpark(node));
        self.candidates.park(|node| self.slots.node_is_full(node, &self.limits));
        let pod = self.candidates.take_next()?;
        let ticket = self.slots.add((*pod.node).into());
        self.slots.put(ticket, Place::InFlight);
        self.taken += 1;
        Some((ticket, pod))
    }

    pub fn started(&mut self, ticket: Ticket) {
        self.budget.started(ticket);
    }

    pub fn ended(&mut self, ticket: Ticket, ending: Ending) {
        self.slots.remove(ticket);
        match ending {
            Ending::Succeeded => self.slots.count_successes(1),
            Ending::Failed => self.budget.failed(ticket),
            Ending::FailedToStart => {
                self.budget.failed(ticket);
                self.budget.failed_to_start(ticket);
            }
            Ending::AppKilled => {
                self.budget.failed(ticket);
                self.budget.app_was_killed();
            }
            Ending::Skipped => self.taken -= 1,
        }
    }

    /// How many pods have yet to be given a slot.
    pub fn to_come(&self) -> usize {
        self.candidates.targets().min(self.limits.room_beside(self.taken))
    }

    pub fn spent(&self) -> Option<Spent> {
        self.budget.spent(&self.limits, Some(self.taken + self.to_come()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::limits::Budget;

    /// The pods are named for their place in the order, and are on these nodes.
    fn round(limits: Limits, nodes: &str) -> Round {
        let pod = |(number, node): (usize, char)| Pod {
            name: number.to_string().into(),
            uid: number.to_string().into(),
            node: node.to_string().into(),
            ..Pod::default()
        };
        Round::new(limits, nodes.chars().enumerate().map(pod).map(Arc::new))
    }

    fn admitted(round: &mut Round) -> String {
        std::iter::from_fn(|| round.admit()).map(|(_, pod)| pod.name.to_string()).collect()
    }

    #[test]
    fn a_full_node_holds_up_only_its_own_pods() {
        let round = &mut round(Limits { parallelism: 3, max_per_node: Some(1), ..Limits::default() }, "aabab");
        assert_eq!(admitted(round), "02");
        round.ended(1, Ending::Succeeded);
        assert_eq!(admitted(round), "1");
    }

    #[test]
    fn a_slow_start_with_no_failures_allowed_ends_after_one_pod() {
        let limits =
            Limits { parallelism: 9, slow_start: true, max_failures: Some(Budget::Pods(0)), ..Limits::default() };
        let round = &mut round(limits, "aaaa");
        assert_eq!(admitted(round), "0");
        round.ended(1, Ending::Failed);
        assert_eq!((admitted(round).as_str(), round.to_come()), ("", 3));
    }

    #[test]
    fn a_pod_that_is_skipped_gives_its_place_in_replicas_to_the_next() {
        let round = &mut round(Limits { parallelism: 9, replicas: Some(2), ..Limits::default() }, "aaaa");
        assert_eq!(admitted(round), "01");
        round.ended(1, Ending::Skipped);
        round.ended(2, Ending::Failed);
        assert_eq!((admitted(round).as_str(), round.to_come()), ("2", 0));
    }
}
