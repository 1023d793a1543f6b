//! Which of the pods that have been taken wait in line, and which hold a slot.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::limits::Limits;

/// A pod's number in the line. Pods get their slots in this order.
pub type Ticket = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotState {
    InLine,
    InFlight,
    /// None of the job's containers runs in the pod, or can start there. The pod holds no slot, but still counts
    /// towards `replicas`.
    Aside,
}

#[derive(Default)]
pub struct Slots {
    /// Each pod's place, and its node.
    places: HashMap<Ticket, (SlotState, Arc<str>)>,
    last_ticket: Ticket,
    line: BTreeSet<Ticket>,
    in_flight: usize,
    /// How many pods each node has in line or in flight.
    per_node: HashMap<Arc<str>, usize>,
    freed_nodes: Vec<Arc<str>>,
    successes: usize,
}

impl Slots {
    /// Puts a pod at the end of the line.
    pub fn add(&mut self, node: Arc<str>) -> Ticket {
        self.last_ticket += 1;
        *self.per_node.entry(node.clone()).or_default() += 1;
        self.places.insert(self.last_ticket, (SlotState::InLine, node));
        self.line.insert(self.last_ticket);
        self.last_ticket
    }

    pub fn remove(&mut self, ticket: Ticket) {
        self.put(ticket, SlotState::Aside);
        self.places.remove(&ticket);
    }

    pub fn place(&self, ticket: Ticket) -> SlotState {
        self.places.get(&ticket).map_or(SlotState::Aside, |(place, _)| *place)
    }

    /// A pod that has left the line must not be put back in it.
    pub fn put(&mut self, ticket: Ticket, new: SlotState) {
        let Some((place, node)) = self.places.get_mut(&ticket).filter(|(place, _)| *place != new) else { return };
        let old = std::mem::replace(place, new);
        self.line.remove(&ticket);
        self.in_flight =
            self.in_flight + usize::from(new == SlotState::InFlight) - usize::from(old == SlotState::InFlight);
        if let Some(count) = self.per_node.get_mut(node) {
            *count = *count + usize::from(old == SlotState::Aside) - usize::from(new == SlotState::Aside);
        }
        if new == SlotState::Aside {
            self.freed_nodes.push(node.clone());
        }
    }

    /// Under `slowStart`, each success opens another slot.
    pub fn count_successes(&mut self, successes: usize) {
        self.successes += successes;
    }

    pub fn total(&self, limits: &Limits) -> usize {
        limits.slots(self.successes)
    }

    pub fn free(&self, limits: &Limits) -> usize {
        self.total(limits).saturating_sub(self.in_flight)
    }

    pub fn line(&self) -> impl ExactSizeIterator<Item = Ticket> {
        self.line.iter().copied()
    }

    pub fn node_is_full(&self, node: &str, limits: &Limits) -> bool {
        !limits.fit_on_a_node(self.per_node.get(node).copied().unwrap_or_default() + 1)
    }

    /// Names a node once for each place that has been freed on it since the last call.
    pub fn take_freed_nodes(&mut self) -> Vec<Arc<str>> {
        std::mem::take(&mut self.freed_nodes)
    }

    /// The pods for which there is no room since a limit was lowered.
    ///
    /// `pods` are ordered by their right to keep a place, each with whether it may lose a slot that it holds. `done` is
    /// how many pods have already been removed and count towards `replicas`. Some of those still count as in flight,
    /// and `held` has the node of each.
    pub fn beyond_limits<'a>(
        &'a self,
        limits: &Limits,
        pods: impl IntoIterator<Item = (Ticket, bool)>,
        done: usize,
        held: impl IntoIterator<Item = &'a str>,
    ) -> BTreeSet<Ticket> {
        let (mut per_node, mut in_flight, mut beyond) = (HashMap::<&str, usize>::new(), 0, BTreeSet::new());
        for node in held {
            in_flight += 1;
            *per_node.entry(node).or_default() += 1;
        }
        for (before, (ticket, may_lose_slot)) in pods.into_iter().enumerate() {
            let Some((place, node)) = self.places.get(&ticket) else { continue };
            let on_node = per_node.entry(node).or_default();
            *on_node += usize::from(*place != SlotState::Aside);
            in_flight += usize::from(*place == SlotState::InFlight);
            let loses_slot = may_lose_slot && *place == SlotState::InFlight && in_flight > self.total(limits);
            let exceeds_replicas = limits.room_beside(done + before) == 0;
            let exceeds_max_per_node = !limits.fit_on_a_node(*on_node);
            if exceeds_replicas || exceeds_max_per_node || loses_slot {
                beyond.insert(ticket);
            }
        }
        beyond
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_flight_on(nodes: &[&str]) -> Slots {
        let mut slots = Slots::default();
        for node in nodes {
            let ticket = slots.add((*node).into());
            slots.put(ticket, SlotState::InFlight);
        }
        slots
    }

    #[test]
    fn a_pod_that_steps_aside_frees_its_slot_and_its_node_once() {
        let limits = &Limits { parallelism: 3, max_per_node: Some(2), ..Limits::default() };
        let mut slots = in_flight_on(&["a", "a"]);
        assert_eq!((slots.free(limits), slots.node_is_full("a", limits)), (1, true));
        slots.put(1, SlotState::Aside);
        slots.remove(1);
        assert_eq!((slots.free(limits), slots.node_is_full("a", limits)), (2, false));
        assert_eq!(slots.take_freed_nodes(), ["a".into()]);
    }

    #[test]
    fn a_lowered_limit_falls_on_the_last_pods_but_takes_no_slot_that_is_in_use() {
        let slots = in_flight_on(&["a", "b", "a"]);
        let beyond = |limits| Vec::from_iter(slots.beyond_limits(&limits, [(1, false), (2, false), (3, true)], 1, []));
        let wide = Limits { parallelism: 3, ..Limits::default() };
        assert_eq!(beyond(wide), [0; 0]);
        assert_eq!(beyond(Limits { parallelism: 1, ..wide }), [3]);
        assert_eq!(beyond(Limits { max_per_node: Some(1), ..wide }), [3]);
        assert_eq!(beyond(Limits { replicas: Some(2), ..wide }), [2, 3]);
    }
}
