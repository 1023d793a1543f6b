//! Whether a matching pod can be entered, and if not, why.

use super::containers::reach::{Reach, name_is_taken};
use crate::api::{
    container::Container,
    page::{NOT_RUNNING, Outcome, Record},
    pod::{AppContainer, Pod, PodPhase, Role},
    spec::Spec,
};

/// Ends a message about a container that is down.
pub const READ_ITS_VOLUMES: &str = ". Its volumes can still be read, with --volumes-only";

/// Why a pod cannot be entered. The later a reason is in this list, the likelier it is to go away.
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

/// What may yet become of a pod that is skipped.
#[derive(Clone, Copy, PartialEq)]
pub enum SkipKind {
    /// The pod is on its way out, and another may take its place.
    Leaving,
    /// The pod stays, and can never be entered.
    Permanent,
    Temporary,
}

#[derive(Clone, Copy, PartialEq)]
enum Asker {
    Job { name_is_taken: bool },
    Exec { needs_toolbox: bool },
}

impl SkipReason {
    /// Why a pod that this job has not injected cannot be entered.
    pub fn of(pod: &Pod, spec: &Spec) -> Option<SkipReason> {
        let reach = Reach::from(spec);
        let is_for_all = |container: &Container| reach.all_containers && container.target_container_name.is_none();
        let targets = spec.containers().iter().map(|it| spec.target(it, pod).filter(|_| !is_for_all(it)));
        SkipReason::find(pod, targets, reach, Asker::Job { name_is_taken: name_is_taken(pod, spec) })
    }

    /// Why `exec` cannot enter a pod. `exec` enters `container`, or else the pod's default container.
    pub fn for_exec(pod: &Pod, container: Option<&str>, reach: Reach, needs_toolbox: bool) -> Option<SkipReason> {
        let target = container.or(pod.default_container().filter(|_| !reach.all_containers));
        SkipReason::find(pod, [target].into_iter(), reach, Asker::Exec { needs_toolbox })
    }

    /// `targets` has the target container of each command, if it has one. Reasons that cannot go away come first.
    fn find<'a>(
        pod: &Pod,
        targets: impl Iterator<Item = Option<&'a str>> + Clone,
        reach: Reach,
        asker: Asker,
    ) -> Option<SkipReason> {
        let named = |name| pod.containers.iter().find(|container| &*container.name == name);
        let found = || targets.clone().flatten().map(named);
        // An init container or sidecar runs while its pod is still Pending.
        let all_run_early = targets.clone().all(|name| name.and_then(named).is_some_and(|it| it.role != Role::App));
        // A job waits until the pod's other containers have started too, and `exec` waits for nothing.
        let takes_what_runs = reach.all_containers && matches!(asker, Asker::Exec { .. });
        let is_running = || {
            let has_one_to_ask = !reach.all_containers || pod.containers.iter().any(|it| it.running);
            has_one_to_ask
                && found().flatten().all(|it| it.running)
                && (pod.phase == PodPhase::Running || all_run_early || takes_what_runs)
        };
        if pod.terminating {
            Some(SkipReason::Terminating)
        } else if pod.phase == PodPhase::Finished {
            Some(SkipReason::Finished)
        } else if pod.is_static && asker != (Asker::Exec { needs_toolbox: false }) {
            Some(SkipReason::Static)
        } else if found().any(|target| target.is_none()) {
            Some(SkipReason::NoSuchContainer)
        } else if asker == (Asker::Job { name_is_taken: true }) {
            Some(SkipReason::NameTaken)
        } else if pod.node.is_empty() {
            Some(SkipReason::NoNode)
        } else if pod.node_is_silent {
            Some(SkipReason::NodeNotReady)
        } else if reach.volumes_only {
            (!has_its_volumes(pod)).then_some(SkipReason::NotRunning)
        } else {
            (!is_running()).then_some(SkipReason::NotRunning)
        }
    }

    /// The reason as it is stored, its message, and what may yet become of such a pod.
    fn facts(self) -> (&'static str, &'static str, SkipKind) {
        use SkipKind::{Leaving, Permanent, Temporary};
        match self {
            SkipReason::Terminating => ("Terminating", "the pod was being deleted", Leaving),
            SkipReason::Finished => ("Finished", "the pod had finished", Leaving),
            SkipReason::Static => ("Static", "a static pod takes no ephemeral containers", Permanent),
            SkipReason::NoSuchContainer => {
                ("NoSuchContainer", "the pod has no container of the name in targetContainerName", Permanent)
            }
            SkipReason::NameTaken => {
                ("NameTaken", "the pod already has an ephemeral container of this name; choose another name", Permanent)
            }
            SkipReason::NoNode => ("NoNode", "the pod was not scheduled", Temporary),
            SkipReason::NodeNotReady => ("NodeNotReady", "the pod's node had stopped reporting", Temporary),
            SkipReason::NotRunning => (NOT_RUNNING, "the pod or its target container was not running", Temporary),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().0
    }

    pub fn message(self) -> &'static str {
        self.facts().1
    }

    pub fn kind(self) -> SkipKind {
        self.facts().2
    }

    /// The result of a pod that is skipped for this reason. Its namespace is left empty.
    pub fn record(self, pod: &Pod) -> Record {
        Record {
            namespace: String::new(),
            context: String::new(),
            pod: pod.name.to_string(),
            part: String::new(),
            uid: pod.uid.clone(),
            node: pod.node.to_string(),
            outcome: Outcome::Skipped,
            reason: self.name().into(),
            message: self.explain(pod),
            stopped: None,
            containers: Vec::new(),
            files: Vec::new(),
        }
    }

    /// The reason's message. Where the user must choose another container, as in a pod that is stuck in init, it names one.
    pub fn explain(self, pod: &Pod) -> String {
        if self == SkipReason::NoSuchContainer {
            let names = Vec::from_iter(pod.containers.iter().map(|container| &*container.name));
            return format!("{} (-c). It has {}", self.message(), names.join(", "));
        }
        let hint = if self == SkipReason::NotRunning && has_its_volumes(pod) { READ_ITS_VOLUMES } else { "" };
        match pod.awaited_init().filter(|_| self == SkipReason::NotRunning) {
            Some(AppContainer { name, running: true, .. }) => {
                format!("the pod was still in its init container {name}; to look at that one, make it the target")
            }
            Some(AppContainer { name, .. }) => {
                format!("the pod was held up by its init container {name}, which was not running{hint}")
            }
            None => format!("{}{hint}", self.message()),
        }
    }
}

/// The kubelet mounts a pod's volumes before it starts the first container.
fn has_its_volumes(pod: &Pod) -> bool {
    pod.phase == PodPhase::Running || pod.containers.iter().any(|it| it.running || it.last_end.is_some())
}
