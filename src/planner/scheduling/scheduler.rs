//! Decides which pod `exec` enters next, from the same candidates, slots and failure budget as a job's planner.

use std::{collections::HashMap, sync::Arc};

use super::{
    candidates::Candidates,
    failure_budget::{FailureBudget, Spent},
    limits::Limits,
    slots::{SlotState, Slots, Ticket},
};
use crate::{api::pod::Pod, planner::readiness::availability::Availability};

pub struct Scheduler {
    limits: Limits,
    candidates: Candidates<()>,
    slots: Slots,
    budget: FailureBudget,
    in_flight: HashMap<Ticket, Arc<Pod>>,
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
    /// Nothing was run, and the pod is to wait for its turn again.
    PutBack,
}

impl Scheduler {
    pub fn new(limits: Limits, targets: impl IntoIterator<Item = Arc<Pod>>) -> Scheduler {
        // This pattern names every limit, so that a new one does not compile until the scheduler enforces it too.
        let Limits {
            order,
            // `to_come` enforces this limit.
            replicas: _,
            // The slots enforce these three.
            parallelism: _,
            slow_start: _,
            max_per_node: _,
            // The failure budget enforces this one.
            max_failures: _,
            // `admit` enforces this limit.
            max_unavailable: _,
            // The caller waits before it says that a pod has ended.
            wait_ready: _,
        } = limits;
        let mut candidates = Candidates::new(order);
        for pod in targets {
            candidates.insert(pod, None);
        }
        let (slots, budget, in_flight) = Default::default();
        Scheduler { limits, candidates, slots, budget, in_flight, taken: 0 }
    }

    /// Gives a slot to the pod that is next, if one may start now.
    pub fn admit(&mut self, availability: &Availability) -> Option<(Ticket, Arc<Pod>)> {
        if self.slots.free(&self.limits) == 0 || !self.has_more_to_enter() {
            return None;
        }
        for node in self.slots.take_freed_nodes() {
            self.candidates.unpark(&node);
        }
        self.candidates.park(|node| self.slots.node_is_full(node, &self.limits));
        let next = &self.candidates.next().next()?.uid;
        if !self.may_enter(next, availability) {
            return None;
        }
        let pod = self.candidates.take_next()?;
        let ticket = self.slots.add((*pod.node).into());
        self.slots.put(ticket, SlotState::InFlight);
        self.in_flight.insert(ticket, pod.clone());
        self.taken += 1;
        Some((ticket, pod))
    }

    /// Whether `maxUnavailable` lets this pod be entered now, beside the others that are in flight.
    pub fn may_enter(&self, uid: &str, availability: &Availability) -> bool {
        let others = self.in_flight.values().map(|pod| &pod.uid).filter(|other| &***other != uid);
        availability.admits(uid, self.limits.max_unavailable, others, 0)
    }

    pub fn has_more_to_enter(&self) -> bool {
        self.to_come() > 0 && self.spent().is_none()
    }

    /// Names the pods that are not Ready, if they alone keep the next pod from being entered.
    pub fn why_held_back(&self, availability: &Availability) -> Option<String> {
        let is_in_flight = |uid: &str| self.in_flight.values().any(|other| &*other.uid == uid);
        availability.why_none_is_admitted(self.limits.max_unavailable, is_in_flight)
    }

    pub fn started(&mut self, ticket: Ticket) {
        self.budget.started(ticket);
    }

    pub fn ended(&mut self, ticket: Ticket, ending: Ending) {
        self.slots.remove(ticket);
        let pod = self.in_flight.remove(&ticket);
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
            Ending::PutBack => {
                self.taken -= 1;
                pod.into_iter().for_each(|pod| self.candidates.insert(pod, None));
            }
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
    fn scheduler(limits: Limits, nodes: &str) -> Scheduler {
        let pod = |(number, node): (usize, char)| Pod {
            name: number.to_string().into(),
            uid: number.to_string().into(),
            node: node.to_string().into(),
            ..Pod::default()
        };
        Scheduler::new(limits, nodes.chars().enumerate().map(pod).map(Arc::new))
    }

    fn admitted(scheduler: &mut Scheduler) -> String {
        std::iter::from_fn(|| scheduler.admit(&Availability::default())).map(|(_, pod)| pod.name.to_string()).collect()
    }

    #[test]
    fn a_full_node_holds_up_only_its_own_pods() {
        let scheduler = &mut scheduler(Limits { parallelism: 3, max_per_node: Some(1), ..Limits::default() }, "aabab");
        assert_eq!(admitted(scheduler), "02");
        scheduler.ended(1, Ending::Succeeded);
        assert_eq!(admitted(scheduler), "1");
    }

    #[test]
    fn a_slow_start_with_no_failures_allowed_ends_after_one_pod() {
        let limits =
            Limits { parallelism: 9, slow_start: true, max_failures: Some(Budget::Pods(0)), ..Limits::default() };
        let scheduler = &mut scheduler(limits, "aaaa");
        assert_eq!(admitted(scheduler), "0");
        scheduler.ended(1, Ending::Failed);
        assert_eq!((admitted(scheduler).as_str(), scheduler.to_come()), ("", 3));
    }

    #[test]
    fn a_pod_that_is_put_back_keeps_its_place_in_the_order() {
        let scheduler = &mut scheduler(Limits { parallelism: 1, replicas: Some(2), ..Limits::default() }, "aaa");
        assert_eq!(admitted(scheduler), "0");
        scheduler.ended(1, Ending::PutBack);
        assert_eq!((admitted(scheduler).as_str(), scheduler.to_come()), ("0", 1));
    }

    #[test]
    fn a_pod_that_is_skipped_gives_its_place_in_replicas_to_the_next() {
        let scheduler = &mut scheduler(Limits { parallelism: 9, replicas: Some(2), ..Limits::default() }, "aaaa");
        assert_eq!(admitted(scheduler), "01");
        scheduler.ended(1, Ending::Skipped);
        scheduler.ended(2, Ending::Failed);
        assert_eq!((admitted(scheduler).as_str(), scheduler.to_come()), ("2", 0));
    }
}
