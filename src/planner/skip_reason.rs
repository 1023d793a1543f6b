//! Whether a matching pod can be entered, and if not, why.

use crate::api::{
    page::{Outcome, Record},
    pod::{AppContainer, Pod, PodPhase, Role},
    spec::Spec,
};

/// The later a reason stands here, the likelier it is to pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SkipReason {
    Terminating,
    Finished,
    Static,
    NoSuchContainer,
    NameTaken,
    NoNode,
    NodeNotReady,
    NotRunning,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Prospect {
    /// The pod is on its way out, and another may take its place.
    Gone,
    /// The pod stays, and can never be entered.
    Never,
    MayPass,
}

impl SkipReason {
    /// Why a pod that this job has not injected cannot be entered. Reasons that cannot go away come first.
    pub fn of(pod: &Pod, spec: &Spec) -> Option<SkipReason> {
        let targets = || {
            let names = spec.containers().iter().filter_map(|it| spec.target(it, pod));
            names.map(|name| pod.containers.iter().find(|container| &*container.name == name))
        };
        if pod.terminating {
            Some(SkipReason::Terminating)
        } else if pod.phase == PodPhase::Finished {
            Some(SkipReason::Finished)
        } else if pod.is_static {
            Some(SkipReason::Static)
        } else if targets().any(|target| target.is_none()) {
            Some(SkipReason::NoSuchContainer)
        } else if name_is_taken(pod, spec) {
            Some(SkipReason::NameTaken)
        } else if pod.node.is_empty() {
            Some(SkipReason::NoNode)
        } else if pod.node_is_silent {
            Some(SkipReason::NodeNotReady)
        } else if targets().flatten().any(|target| !target.running)
            // An init container or sidecar runs while its pod is still Pending.
            || pod.phase != PodPhase::Running && targets().flatten().filter(|it| it.role != Role::App).count() < spec.containers().len()
        {
            Some(SkipReason::NotRunning)
        } else {
            None
        }
    }

    /// The reason as it is stored, its message, and what may yet become of such a pod.
    fn facts(self) -> (&'static str, &'static str, Prospect) {
        use Prospect::{Gone, MayPass, Never};
        match self {
            SkipReason::Terminating => ("Terminating", "the pod was being deleted", Gone),
            SkipReason::Finished => ("Finished", "the pod had finished", Gone),
            SkipReason::Static => ("Static", "a static pod takes no ephemeral containers", Never),
            SkipReason::NoSuchContainer => {
                ("NoSuchContainer", "the pod has no container of the name in targetContainerName", Never)
            }
            SkipReason::NameTaken => {
                ("NameTaken", "the pod already has an ephemeral container of this name; choose another name", Never)
            }
            SkipReason::NoNode => ("NoNode", "the pod was not scheduled", MayPass),
            SkipReason::NodeNotReady => ("NodeNotReady", "the pod's node had stopped reporting", MayPass),
            SkipReason::NotRunning => ("NotRunning", "the pod or its target container was not running", MayPass),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn message(self) -> &'static str {
        self.facts().1
    }

    pub fn prospect(self) -> Prospect {
        self.facts().2
    }

    /// The record names no namespace.
    pub fn record(self, pod: &Pod) -> Record {
        Record {
            namespace: String::new(),
            context: String::new(),
            pod: pod.name.to_string(),
            uid: pod.uid.clone(),
            node: pod.node.to_string(),
            outcome: Outcome::Skipped,
            reason: self.name().into(),
            message: self.explain(pod),
            stopped: None,
            containers: Vec::new(),
        }
    }

    /// The message, with the way into a pod that is stuck in init.
    pub fn explain(self, pod: &Pod) -> String {
        match pod.awaited_init().filter(|_| self == SkipReason::NotRunning) {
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

/// Whether a pod that this job has not injected has a container of one of its names.
pub fn name_is_taken(pod: &Pod, spec: &Spec) -> bool {
    spec.containers().iter().any(|container| pod.ephemeral(&container.name).is_some())
}
