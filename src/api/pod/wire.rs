//! Decodes a pod straight into the slim form. Every field that is not named here is skipped without being allocated.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, de::IgnoredAny};

use super::{AppContainer, ContainerState, Ephemeral, Exit, Pod, PodPhase};
use crate::api::{JOB_ID_ENV, STOP_ENV, selector::Labels};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WirePod {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

impl WirePod {
    pub fn take_version(&mut self) -> Option<String> {
        self.metadata.resource_version.take()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: Box<str>,
    uid: String,
    resource_version: Option<String>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<IgnoredAny>,
    labels: Labels,
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Box<str>,
    containers: Vec<Named>,
    init_containers: Vec<Named>,
    ephemeral_containers: Vec<WithEnv>,
}

#[derive(Deserialize)]
struct Named {
    name: Box<str>,
}

#[derive(Deserialize)]
struct WithEnv {
    name: Box<str>,
    #[serde(default)]
    env: Vec<Variable>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: Option<Box<str>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: Box<str>,
    state: State,
    last_state: State,
    #[serde(rename = "containerID")]
    id: Box<str>,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<StateDetail>,
    running: Option<StateDetail>,
    terminated: Option<StateDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StateDetail {
    reason: Box<str>,
    message: Box<str>,
    exit_code: i32,
    started_at: Option<Time>,
    finished_at: Option<Time>,
}

impl From<WirePod> for Pod {
    fn from(WirePod { metadata, spec, mut status }: WirePod) -> Pod {
        let app_statuses = || status.container_statuses.iter().chain(&status.init_container_statuses);
        let containers = spec.containers.into_iter().chain(spec.init_containers).map(|Named { name }| {
            let running = app_statuses().any(|it| it.name == name && it.state.running.is_some());
            AppContainer { name, running }
        });
        let containers = containers.collect();
        let ephemeral = spec.ephemeral_containers.into_iter().map(|WithEnv { name, env }| {
            let reported = status.ephemeral_container_statuses.iter_mut().find(|it| it.name == name);
            let value = |name| env.iter().find(|variable| variable.name == name)?.value.clone();
            Ephemeral {
                name,
                job: value(JOB_ID_ENV),
                stop: value(STOP_ENV),
                state: reported.map(std::mem::take).map(state).unwrap_or_default(),
            }
        });
        Pod {
            ephemeral: ephemeral.collect(),
            containers,
            name: metadata.name,
            uid: metadata.uid.into(),
            created: metadata.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            labels: metadata.labels,
            node: spec.node_name,
            phase: match &*status.phase {
                "Running" => PodPhase::Running,
                "Succeeded" | "Failed" => PodPhase::Finished,
                _ => PodPhase::Pending,
            },
            terminating: metadata.deletion_timestamp.is_some(),
            is_static: metadata.annotations.mirror.is_some(),
            abridged: false,
        }
    }
}

fn state(ContainerStatus { state, last_state, id, .. }: ContainerStatus) -> ContainerState {
    // The kubelet runs a container again if the runtime forgets it, and the first run is the one that counts. A last
    // state with no finish time is its guess about a container that it could not find.
    let first_run = last_state.terminated.filter(|run| run.finished_at.is_some());
    match (first_run.or(state.terminated), state.running, state.waiting) {
        (Some(run), ..) => ContainerState::Exited(Exit {
            code: run.exit_code,
            reason: run.reason,
            message: run.message,
            started: run.started_at.map(|time| time.0),
            finished: run.finished_at.map(|time| time.0),
        }),
        (_, Some(running), _) => ContainerState::Running { started: running.started_at.map(|time| time.0), id },
        (.., Some(StateDetail { reason, message, .. })) => ContainerState::Waiting { reason, message },
        _ => ContainerState::Unreported,
    }
}
