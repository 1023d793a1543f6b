//! The matching pods that have not been taken yet. Targets are kept in the order in which they will be taken. Each
//! other pod is kept with the reason why it would be skipped.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use crate::api::{Uid, limits::Order, pod::Pod};

pub struct Candidates<Reason> {
    order: Order,
    /// This pod goes before all others.
    first: Option<Uid>,
    pods: HashMap<Uid, (Arc<Pod>, Option<Reason>)>,
    /// The targets that are not parked.
    next: BTreeSet<Ranked>,
    /// The targets whose turn came while their node was full, by node. One returns to `next` for each place that is
    /// freed on its node, so no pod is passed over again and again.
    parked: HashMap<Box<str>, BTreeSet<Ranked>>,
    /// How many pods would be skipped, for each reason.
    blocked: BTreeMap<Reason, usize>,
}

impl<Reason: Copy + Ord> Candidates<Reason> {
    pub fn new(order: Order) -> Self {
        Candidates {
            order,
            first: None,
            pods: HashMap::new(),
            next: BTreeSet::new(),
            parked: HashMap::new(),
            blocked: BTreeMap::new(),
        }
    }

    /// For candidates that have no pod yet.
    pub fn beginning_with(self, first: Option<Uid>) -> Self {
        Candidates { first, ..self }
    }

    /// A new order also brings every parked pod back.
    pub fn reorder(&mut self, order: Order) {
        self.order = order;
        self.parked.clear();
        let targets = self.pods.values().filter(|(_, reason)| reason.is_none());
        self.next = targets.map(|(pod, _)| Ranked::new(order, &self.first, pod.clone())).collect();
    }

    pub fn insert(&mut self, pod: Arc<Pod>, reason: Option<Reason>) {
        self.remove(&pod.uid);
        match reason {
            Some(reason) => *self.blocked.entry(reason).or_default() += 1,
            None => _ = self.next.insert(Ranked::new(self.order, &self.first, pod.clone())),
        }
        self.pods.insert(pod.uid.clone(), (pod, reason));
    }

    pub fn get(&self, uid: &str) -> Option<&Pod> {
        self.pods.get(uid).map(|(pod, _)| &**pod)
    }

    /// Returns whether the pod was a candidate.
    pub fn remove(&mut self, uid: &str) -> bool {
        match self.pods.remove(uid) {
            Some((_, Some(reason))) => *self.blocked.entry(reason).or_default() -= 1,
            Some((pod, None)) => {
                let ranked = Ranked::new(self.order, &self.first, pod);
                if self.next.remove(&ranked) {
                    // This pod may have been unparked for a free place on its node, so another pod gets that place.
                    self.unpark(&ranked.pod.node);
                } else if let Some(parked) = self.parked.get_mut(&ranked.pod.node) {
                    parked.remove(&ranked);
                }
            }
            None => return false,
        }
        true
    }

    /// Parks targets until the next one, if there is any, is on a node that has room.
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

    /// Takes out every pod that is not a target, and returns them sorted by namespace and name.
    pub fn take_blocked(&mut self) -> Vec<(Arc<Pod>, Reason)> {
        self.blocked.clear();
        let taken = self.pods.extract_if(|_, (_, reason)| reason.is_some());
        let mut blocked: Vec<_> = taken.filter_map(|(_, (pod, reason))| Some((pod, reason?))).collect();
        blocked.sort_by(|(a, _), (b, _)| a.sort_key().cmp(&b.sort_key()));
        blocked
    }

    pub fn next(&self) -> impl ExactSizeIterator<Item = &Pod> {
        self.next.iter().map(|ranked| &*ranked.pod)
    }

    pub fn targets(&self) -> usize {
        self.pods.len() - self.blocked()
    }

    pub fn blocked_by(&self, reason: Reason) -> usize {
        self.blocked.get(&reason).copied().unwrap_or_default()
    }

    /// Each reason that some pod has, in order.
    pub fn reasons(&self) -> impl DoubleEndedIterator<Item = Reason> {
        self.blocked.iter().filter(|(_, count)| **count > 0).map(|(reason, _)| *reason)
    }

    /// Of the pods that are not targets, one whose reason sorts last.
    pub fn most_hopeful(&self) -> Option<(&Pod, Reason)> {
        let blocked = self.pods.values().filter_map(|(pod, reason)| Some((&**pod, (*reason)?)));
        blocked.min_by_key(|(pod, reason)| (Reverse(*reason), pod.sort_key()))
    }

    pub fn blocked(&self) -> usize {
        self.blocked.values().sum()
    }
}

/// The lowest rank goes first, and ties go by namespace and name.
struct Ranked {
    rank: i64,
    pod: Arc<Pod>,
}

impl Ranked {
    fn new(order: Order, first: &Option<Uid>, pod: Arc<Pod>) -> Ranked {
        let ordinal = || pod.name.rsplit_once('-')?.1.parse::<u32>().ok().map(i64::from);
        let rank = match order {
            _ if first.as_ref() == Some(&pod.uid) => i64::MIN,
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
        (self.rank, self.pod.sort_key()).cmp(&(other.rank, other.pod.sort_key()))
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
