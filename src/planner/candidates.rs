//! The matching pods that the job has not claimed: targets in the order they are taken, and the rest by obstacle.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::eligibility::Obstacle;
use crate::api::{Uid, limits::Order, pod::Pod};

#[derive(Default)]
pub struct Candidates {
    order: Order,
    pods: HashMap<Uid, (Arc<Pod>, Option<Obstacle>)>,
    /// Targets, but for those that are parked.
    next: BTreeSet<Ranked>,
    /// Targets that came up while their node was full. One comes back for each place that is freed there, so no pod is
    /// passed over again and again.
    parked: HashMap<Box<str>, BTreeSet<Ranked>>,
    blocked: [usize; Obstacle::COUNT],
}

impl Candidates {
    pub fn new(order: Order) -> Candidates {
        Candidates { order, ..Candidates::default() }
    }

    /// Also brings every parked pod back.
    pub fn reorder(&mut self, order: Order) {
        self.order = order;
        self.parked.clear();
        let targets = self.pods.values().filter(|(_, obstacle)| obstacle.is_none());
        self.next = targets.map(|(pod, _)| Ranked::new(order, pod.clone())).collect();
    }

    pub fn insert(&mut self, pod: Arc<Pod>, obstacle: Option<Obstacle>) {
        self.remove(&pod.uid);
        match obstacle {
            Some(obstacle) => self.blocked[obstacle as usize] += 1,
            None => _ = self.next.insert(Ranked::new(self.order, pod.clone())),
        }
        self.pods.insert(pod.uid.clone(), (pod, obstacle));
    }

    pub fn get(&self, uid: &str) -> Option<&Pod> {
        self.pods.get(uid).map(|(pod, _)| &**pod)
    }

    /// Whether the pod was a candidate.
    pub fn remove(&mut self, uid: &str) -> bool {
        match self.pods.remove(uid) {
            Some((_, Some(obstacle))) => self.blocked[obstacle as usize] -= 1,
            Some((pod, None)) => {
                let ranked = Ranked::new(self.order, pod);
                if self.next.remove(&ranked) {
                    // It may have been the one that came back for a free place.
                    self.unpark(&ranked.pod.node);
                } else if let Some(parked) = self.parked.get_mut(&ranked.pod.node) {
                    parked.remove(&ranked);
                }
            }
            None => return false,
        }
        true
    }

    /// Afterwards the next target, if there is one, is on a node that has room.
    pub fn park(&mut self, is_full: impl Fn(&str) -> bool) {
        while self.next.first().is_some_and(|first| is_full(&first.pod.node))
            && let Some(first) = self.next.pop_first()
        {
            self.parked.entry(first.pod.node.clone()).or_default().insert(first);
        }
    }

    pub fn unpark(&mut self, node: &str) {
        self.next.extend(self.parked.get_mut(node).and_then(BTreeSet::pop_first));
    }

    pub fn take_next(&mut self) -> Option<Arc<Pod>> {
        let Ranked { pod, .. } = self.next.pop_first()?;
        self.pods.remove(&pod.uid);
        Some(pod)
    }

    /// Takes out every pod that is not a target, by name.
    pub fn take_blocked(&mut self) -> Vec<(Arc<Pod>, Obstacle)> {
        self.blocked = Default::default();
        let taken = self.pods.extract_if(|_, (_, obstacle)| obstacle.is_some());
        let mut blocked: Vec<_> = taken.filter_map(|(_, (pod, obstacle))| Some((pod, obstacle?))).collect();
        blocked.sort_by(|(a, _), (b, _)| (&a.name, &a.uid).cmp(&(&b.name, &b.uid)));
        blocked
    }

    pub fn next(&self) -> impl ExactSizeIterator<Item = &Pod> {
        self.next.iter().map(|ranked| &*ranked.pod)
    }

    pub fn targets(&self) -> usize {
        self.pods.len() - self.blocked()
    }

    pub fn blocked_by(&self, obstacle: Obstacle) -> usize {
        self.blocked[obstacle as usize]
    }

    /// Of the pods that are not targets, one whose obstacle is the likeliest to pass.
    pub fn most_hopeful(&self) -> Option<(&Pod, Obstacle)> {
        let blocked = self.pods.values().filter_map(|(pod, obstacle)| Some((&**pod, (*obstacle)?)));
        blocked.min_by_key(|(pod, obstacle)| (Reverse(*obstacle as usize), &pod.name))
    }

    pub fn blocked(&self) -> usize {
        self.blocked.iter().sum()
    }
}

/// The lowest rank goes first, ties by name.
struct Ranked {
    rank: i64,
    pod: Arc<Pod>,
}

impl Ranked {
    fn new(order: Order, pod: Arc<Pod>) -> Ranked {
        let ordinal = || pod.name.rsplit_once('-')?.1.parse::<u32>().ok().map(i64::from);
        let rank = match order {
            Order::Oldest => pod.created.as_second(),
            Order::Newest => -pod.created.as_second(),
            Order::Ordinal => ordinal().unwrap_or(i64::MAX),
            Order::ReverseOrdinal => ordinal().map_or(i64::MAX, |ordinal| -ordinal),
        };
        Ranked { rank, pod }
    }
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (self.rank, &self.pod.name, &self.pod.uid).cmp(&(other.rank, &other.pod.name, &other.pod.uid))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ranked {}
