//! The limits on a run, and what each of them allows.

use crate::{
    api::{
        limits::{Budget, Count, Order},
        spec::Spec,
    },
    planner::readiness::{availability::MaxUnavailable, wait::ReadyLimits},
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub order: Order,
    pub replicas: Option<usize>,
    pub parallelism: usize,
    pub slow_start: bool,
    pub max_per_node: Option<usize>,
    pub max_failures: Option<Budget>,
    pub max_unavailable: MaxUnavailable,
    pub wait_ready: Option<ReadyLimits>,
}

impl From<&Spec> for Limits {
    fn from(spec: &Spec) -> Limits {
        Limits {
            order: spec.order,
            replicas: spec.replicas.map(Count::get),
            parallelism: spec.parallelism.get(),
            slow_start: spec.slow_start,
            max_per_node: spec.max_per_node.map(Count::get),
            max_failures: spec.max_failures,
            max_unavailable: MaxUnavailable { own: spec.max_unavailable, of_recipe: spec.ceilings.max_unavailable },
            wait_ready: ReadyLimits::new(spec.ready_timeout_seconds, spec.min_ready_seconds, spec.ceilings),
        }
    }
}

impl Limits {
    /// How many more pods `replicas` allows, when `taken` pods already count towards it.
    pub fn room_beside(&self, taken: usize) -> usize {
        self.replicas.map_or(usize::MAX, |replicas| replicas.saturating_sub(taken))
    }

    /// How many pods may be in flight at once, when this many have succeeded.
    pub fn slots(&self, successes: usize) -> usize {
        self.parallelism.min(if self.slow_start { successes + 1 } else { usize::MAX })
    }

    /// Whether one node may have this many pods in line or in flight.
    pub fn fit_on_a_node(&self, pods: usize) -> bool {
        self.max_per_node.is_none_or(|most| pods <= most)
    }
}
