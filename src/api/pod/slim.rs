//! The slim pod, which has only the fields that the planner reads.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use crate::api::{Uid, selector::Labels};

pub const SIGKILL_EXIT_CODE: i32 = 128 + 9;
/// The runtime's reason for the end of a container in which the kernel has killed a process for memory.
pub const OOM_KILLED: &str = "OOMKilled";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub namespace: Arc<str>,
    pub name: Box<str>,
    pub uid: Uid,
    pub created: Timestamp,
    pub labels: Labels,
    pub controller: Option<Controller>,
    /// Empty until the pod is scheduled.
    pub node: Box<str>,
    /// Its node has stopped reporting, so the rest of its status is what was last heard.
    pub node_is_silent: bool,
    pub phase: PodPhase,
    pub readiness: Readiness,
    /// It is Ready, or has been.
    pub has_been_ready: bool,
    pub processes: Processes,
    pub terminating: bool,
    /// The API server's mirror of a pod that a kubelet runs from a file.
    pub is_static: bool,
    /// Its quality-of-service class is Guaranteed.
    pub is_guaranteed: bool,
    /// Its own `resources` limit the memory of all its containers together.
    pub has_shared_memory_limit: bool,
    /// Containers and init containers.
    pub containers: Box<[AppContainer]>,
    pub ephemeral: Box<[Ephemeral]>,
    /// Termination messages were left out: see [`Pod::abridge`].
    pub abridged: bool,
}

/// A pod's Ready condition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Readiness {
    pub is_ready: bool,
    /// When it last changed, in seconds since 1970 by the clock of whoever changed it. It reveals a change that was
    /// undone before anybody saw it.
    pub changed: u32,
}

/// A pod's controller as one `group/kind/name` string, since the index keeps one for every pod.
#[derive(Clone, Debug, PartialEq)]
pub struct Controller(Box<str>);

impl Controller {
    pub fn new(api_version: &str, kind: &str, name: &str) -> Controller {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Controller([group, kind, name].join("/").into())
    }

    /// Its group, kind and name.
    pub fn parts(&self) -> (&str, &str, &str) {
        let mut parts = self.0.splitn(3, '/');
        let mut next = || parts.next().unwrap_or_default();
        (next(), next(), next())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Finished,
}

/// What an ephemeral container that has a target sees of the pod's processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Processes {
    /// The target's, of which the first is PID 1.
    #[default]
    OfTarget,
    /// With `shareProcessNamespace`, PID 1 is the pause process.
    OfPod,
    /// With `hostPID`, PID 1 is the node's init.
    OfNode,
    /// The pod has a runtime class, and a sandbox such as gVisor or Kata may not let one container see another.
    Sandboxed,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AppContainer {
    pub name: Box<str>,
    pub running: bool,
    pub role: Role,
    /// The pod's annotation names it as the one for kubectl to pick.
    pub is_default: bool,
    pub has_memory_limit: bool,
    /// The longest that its readiness probe can take to notice a fault. 0 if it has none.
    pub probe_seconds: u16,
    /// The longest that its liveness probe can take to have it restarted. 0 if it has none.
    pub liveness_seconds: u16,
    pub last_end: Option<Box<AppEnd>>,
    pub is_ready: bool,
    /// When its present run began, in seconds since 1970 by the node's clock. 0 if it does not run.
    pub running_since: u32,
    /// It has ended and will not be restarted, or its pod is being evicted.
    pub is_over: bool,
}

impl AppContainer {
    /// An init container that has succeeded. It never runs again.
    pub fn has_done_its_work(&self) -> bool {
        self.role == Role::PastInit && !self.running
    }
}

/// How one run of a pod's own container has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AppEnd {
    /// The container's `restartCount` during that run.
    pub run: u32,
    /// By the node's clock.
    pub at: Timestamp,
    /// After a restart the kubelet may show nothing of the run before, for a moment or for good.
    pub exit_code: Option<i32>,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cause {
    #[default]
    Other,
    /// The runtime says that it was killed for memory.
    Memory,
    /// It got SIGKILL, and has a memory limit. With cgroup v2, containerd often reports a kill for memory as no more
    /// than that: the cgroup is gone before it has read the cause.
    LikelyMemory,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    App,
    /// An init container or sidecar that the pod's start still waits for.
    AwaitedInit,
    /// An init container that has succeeded, or a sidecar that has started.
    PastInit,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ephemeral {
    pub name: Box<str>,
    /// The UID of the job that injected it, if a job did.
    pub job: Option<Box<str>>,
    /// The value of `EJOB_STOP`, which only a container that was injected to stop another has.
    pub stop: Option<Box<str>>,
    /// The value of `EJOB_TARGET`.
    pub target: Option<Box<str>>,
    pub state: ContainerState,
}

impl Ephemeral {
    /// Why it was injected, if it is a stopper of this job's.
    pub fn stop_reason(&self, job_uid: &str) -> Option<&str> {
        self.stop.as_deref()?.strip_prefix(job_uid)?.strip_prefix('/')
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ContainerState {
    /// The kubelet has not reported on it yet.
    #[default]
    Unreported,
    Waiting {
        reason: Box<str>,
        message: Box<str>,
    },
    Running {
        started: Option<Timestamp>,
        id: Box<str>,
    },
    Exited(Exit),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exit {
    pub code: i32,
    pub reason: Box<str>,
    pub message: Box<str>,
    pub started: Option<Timestamp>,
    pub finished: Option<Timestamp>,
}

impl Exit {
    /// The kernel kills for memory with SIGKILL, and so it ends a container whose target has ended.
    pub fn is_by_sigkill(&self) -> bool {
        self.code == SIGKILL_EXIT_CODE
    }
}

impl Pod {
    /// The UID tells a pod from one that has replaced it under the same name.
    pub fn sort_key(&self) -> (&str, &str, &str) {
        (&self.namespace, &self.name, &self.uid)
    }

    /// The kubelet starts nothing more in such a pod.
    pub fn is_leaving(&self) -> bool {
        self.terminating || self.phase == PodPhase::Finished
    }

    /// The init container that a Pending pod has got as far as.
    pub fn awaited_init(&self) -> Option<&AppContainer> {
        self.containers.iter().find(|it| it.role == Role::AwaitedInit).filter(|_| self.phase == PodPhase::Pending)
    }

    /// The container that kubectl would pick.
    pub fn default_container(&self) -> Option<&str> {
        self.containers.iter().find(|it| it.is_default).or(self.containers.first()).map(|it| &*it.name)
    }

    /// Init containers that have done their work do not count: nobody could take one for the target.
    pub fn live_containers(&self) -> impl Iterator<Item = &AppContainer> {
        self.containers.iter().filter(|it| !it.has_done_its_work())
    }

    pub fn has_several_containers(&self) -> bool {
        self.live_containers().count() > 1
    }

    /// A pod that is being deleted stays Ready for a while, but cannot be counted on.
    pub fn is_available(&self) -> bool {
        self.readiness.is_ready && self.phase == PodPhase::Running && !self.terminating
    }

    pub fn is_injected_by(&self, job_uid: &str) -> bool {
        self.ephemeral.iter().any(|container| container.job.as_deref() == Some(job_uid))
    }

    pub fn ephemeral(&self, name: &str) -> Option<&Ephemeral> {
        self.ephemeral.iter().find(|container| &*container.name == name)
    }

    /// A copy without termination messages, if it has any. A pod carries up to 12 KiB of them for the rest of its
    /// life, and each is needed once.
    pub fn abridge(&self) -> Option<Pod> {
        let has_message =
            |it: &Ephemeral| matches!(&it.state, ContainerState::Exited(exit) if !exit.message.is_empty());
        self.ephemeral.iter().any(has_message).then(|| {
            let mut copy = Pod { abridged: true, ..self.clone() };
            for container in &mut copy.ephemeral {
                if let ContainerState::Exited(exit) = &mut container.state {
                    exit.message = Box::default();
                }
            }
            copy
        })
    }
}

/// Whether the kubelet's reason for a waiting container means that nothing is wrong so far. In a pod that has init
/// containers, every container that is starting is `PodInitializing`.
pub fn is_starting(reason: &str) -> bool {
    matches!(reason, "ContainerCreating" | "PodInitializing")
}

/// The 64 hex digits of `runtime://ID`. Anything shorter could match another container's cgroup as well.
pub fn bare_id(container_id: &str) -> Option<&str> {
    let (_, id) = container_id.split_once("://")?;
    (id.len() == 64 && id.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))).then_some(id)
}
