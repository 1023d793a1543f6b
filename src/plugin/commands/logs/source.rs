//! Which container a log comes from.

use k8s_openapi::jiff::Timestamp;

use crate::api::{
    Uid,
    namespaces::qualified,
    pod::{ContainerState, Pod},
};

/// One container of one pod.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Source {
    pub namespace: String,
    pub pod: String,
    pub uid: Uid,
    pub container: String,
    /// With `allContainers`, the pod's own container that it is about. Otherwise empty.
    pub target: String,
}

impl Source {
    pub fn name(&self, with_namespace: bool) -> String {
        qualified(if with_namespace { &self.namespace } else { "" }, &self.pod)
    }
}

/// The job's containers in this pod that have started, and when they did.
pub fn sources<'a>(pod: &'a Pod, job: &'a str) -> impl Iterator<Item = (Source, Option<Timestamp>)> + 'a {
    pod.ephemeral.iter().filter(move |it| it.job.as_deref() == Some(job)).filter_map(|container| {
        let started = match &container.state {
            ContainerState::Running { started, .. } => *started,
            ContainerState::Exited(exit) => exit.started,
            ContainerState::Unreported | ContainerState::Waiting { .. } => return None,
        };
        Some((
            Source {
                namespace: pod.namespace.to_string(),
                pod: pod.name.to_string(),
                uid: pod.uid.clone(),
                container: container.name.to_string(),
                target: container.target.as_deref().unwrap_or_default().into(),
            },
            started,
        ))
    })
}
