//! The matching pods that the job has not claimed: targets in the order they are taken, and the rest by obstacle.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::eligibility::Obstacle;
use crate::api::{Uid, pod::Pod};

#[derive(Default)]
pub struct Candidates {
    pods: HashMap<Uid, (Arc<Pod>, Option<Obstacle>)>,
    targets: BTreeSet<InOrder>,
    blocked: [usize; Obstacle::COUNT],
}

impl Candidates {
    pub fn insert(&mut self, pod: Arc<Pod>, obstacle: Option<Obstacle>) {
        self.remove(&pod.uid);
        match obstacle {
            Some(obstacle) => self.blocked[obstacle as usize] += 1,
            None => _ = self.targets.insert(InOrder(pod.clone())),
        }
        self.pods.insert(pod.uid.clone(), (pod, obstacle));
    }

    /// Whether the pod was a candidate.
    pub fn remove(&mut self, uid: &str) -> bool {
        match self.pods.remove(uid) {
            Some((_, Some(obstacle))) => self.blocked[obstacle as usize] -= 1,
            Some((pod, None)) => _ = self.targets.remove(&InOrder(pod)),
            None => return false,
        }
        true
    }

    pub fn take_target(&mut self) -> Option<Arc<Pod>> {
        let InOrder(pod) = self.targets.pop_first()?;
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

    pub fn targets(&self) -> impl ExactSizeIterator<Item = &Pod> {
        self.targets.iter().map(|InOrder(pod)| &**pod)
    }

    pub fn blocked_by(&self, obstacle: Obstacle) -> usize {
        self.blocked[obstacle as usize]
    }

    pub fn blocked(&self) -> usize {
        self.blocked.iter().sum()
    }
}

/// Oldest first, ties by name.
struct InOrder(Arc<Pod>);

impl Ord for InOrder {
    fn cmp(&self, InOrder(other): &Self) -> std::cmp::Ordering {
        let InOrder(pod) = self;
        (pod.created, &pod.name, &pod.uid).cmp(&(other.created, &other.name, &other.uid))
    }
}

impl PartialOrd for InOrder {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for InOrder {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for InOrder {}
