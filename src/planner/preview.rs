//! What a job, or `exec`, would do with the pods as they are now.

use std::sync::Arc;

use super::{
    scheduling::{candidates::Candidates, limits::Limits},
    skip_reason::SkipReason,
};
use crate::api::{pod::Pod, spec::Spec};

pub struct Preview {
    /// The pods that would be entered, in the job's order. Under `maxPerNode`, later pods may overtake one whose node
    /// is full.
    pub targets: Vec<Arc<Pod>>,
    pub beyond_replicas: Vec<Arc<Pod>>,
    pub skipped: Vec<(Arc<Pod>, SkipReason)>,
}

impl Preview {
    /// `pods` are those that the job selects.
    pub fn new(spec: &Spec, pods: &[Arc<Pod>]) -> Preview {
        Preview::in_order(pods, Limits::from(spec), spec.first_pod(), |pod| SkipReason::of(pod, spec))
    }

    pub fn of(pods: &[Arc<Pod>], limits: Limits, why_skip: impl Fn(&Pod) -> Option<SkipReason>) -> Preview {
        Preview::in_order(pods, limits, None, why_skip)
    }

    fn in_order(
        pods: &[Arc<Pod>],
        limits: Limits,
        first: Option<crate::api::Uid>,
        why_skip: impl Fn(&Pod) -> Option<SkipReason>,
    ) -> Preview {
        let mut candidates = Candidates::new(limits.order).beginning_with(first);
        for pod in pods {
            candidates.insert(pod.clone(), why_skip(pod));
        }
        let mut in_order = std::iter::from_fn(|| candidates.take_next());
        let targets = in_order.by_ref().take(limits.room_beside(0)).collect();
        Preview { targets, beyond_replicas: in_order.collect(), skipped: candidates.take_blocked() }
    }
}
