//! Whether a matching pod can be entered, and if not, why.

use crate::api::{
    pod::{AppContainer, Pod, PodPhase, Role},
    spec::Spec,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Terminating,
    Finished,
    Static,
    NoSuchContainer,
    NameTaken,
    NoNode,
    NodeNotReady,
    NotRunning,
}

impl Obstacle {
    pub const COUNT: usize = Obstacle::NotRunning as usize + 1;

    /// For a pod that this job has not injected. Obstacles that cannot go away come first.
    pub fn of(pod: &Pod, spec: &Spec) -> Option<Obstacle> {
        let targets = || {
            let names = spec.containers().iter().filter_map(|it| it.target_container_name.as_deref());
            names.map(|name| pod.containers.iter().find(|container| &*container.name == name))
        };
        if pod.terminating {
            Some(Obstacle::Terminating)
        } else if pod.phase == PodPhase::Finished {
            Some(Obstacle::Finished)
        } else if pod.is_static {
            Some(Obstacle::Static)
        } else if targets().any(|target| target.is_none()) {
            Some(Obstacle::NoSuchContainer)
        } else if name_is_taken(pod, spec) {
            Some(Obstacle::NameTaken)
        } else if pod.node.is_empty() {
            Some(Obstacle::NoNode)
        } else if pod.node_is_silent {
            Some(Obstacle::NodeNotReady)
        } else if targets().flatten().any(|target| !target.running)
            // An init container or sidecar runs while its pod is still Pending.
            || pod.phase != PodPhase::Running && targets().flatten().filter(|it| it.role != Role::App).count() < spec.containers().len()
        {
            Some(Obstacle::NotRunning)
        } else {
            None
        }
    }

    pub fn message(self) -> &'static str {
        match self {
            Obstacle::Terminating => "the pod was being deleted",
            Obstacle::Finished => "the pod had finished",
            Obstacle::Static => "a static pod takes no ephemeral containers",
            Obstacle::NoSuchContainer => "the pod has no container of the name in targetContainerName",
            Obstacle::NameTaken => "the pod already has an ephemeral container of this name; choose another name",
            Obstacle::NoNode => "the pod was not scheduled",
            Obstacle::NodeNotReady => "the pod's node had stopped reporting",
            Obstacle::NotRunning => "the pod or its target container was not running",
        }
    }

    /// The message, with the way into a pod that is stuck in init.
    pub fn explain(self, pod: &Pod) -> String {
        match pod.awaited_init().filter(|_| self == Obstacle::NotRunning) {
            Some(AppContainer { name, running: true, .. }) => {
                format!("the pod was still in its init container {name}; to look at that one, make it the target")
            }
            Some(AppContainer { name, .. }) => {
                format!("the pod was held up by its init container {name}, which was not running")
            }
            None => self.message().into(),
        }
    }
}

/// For a pod that this job has not injected.
pub fn name_is_taken(pod: &Pod, spec: &Spec) -> bool {
    spec.containers().iter().any(|container| pod.ephemeral(&container.name).is_some())
}
