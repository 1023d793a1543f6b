//! What a job would do with the pods as they are now.

use std::sync::Arc;

use super::{
    scheduling::{candidates::Candidates, limits::Limits},
    skip_reason::SkipReason,
};
use crate::api::{pod::Pod, spec::Spec};

pub struct Preview {
    /// In the job's order. Under `maxPerNode` a pod may be passed by later ones.
    pub targets: Vec<Arc<Pod>>,
    pub beyond_replicas: Vec<Arc<Pod>>,
    pub skipped: Vec<(Arc<Pod>, SkipReason)>,
}

impl Preview {
    /// `pods` are those that the job selects.
    pub fn new(spec: &Spec, pods: &[Arc<Pod>]) -> Preview {
        let mut candidates = Candidates::new(spec.order);
        pods.iter().for_each(|pod| candidates.insert(pod.clone(), SkipReason::of(pod, spec)));
        let mut in_order = std::iter::from_fn(|| candidates.take_next());
        let targets = in_order.by_ref().take(Limits::from(spec).room_beside(0)).collect();
        Preview { targets, beyond_replicas: in_order.collect(), skipped: candidates.take_blocked() }
    }
}
