//! Decodes a pod straight into the slim form. Every field that is not named here is skipped without being allocated.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    AppContainer, AppEnd, Cause, ContainerState, Controller, Ephemeral, Exit, OOM_KILLED, Pod, PodPhase, Processes,
    Readiness, Role, SIGKILL_EXIT_CODE,
};
use crate::api::{JOB_ID_ENV, STOP_ENV, TARGET_ENV, selector::Labels};

/// Runtime classes that are known to run ordinary containers. Of any other, only the name can be seen from here.
const NOT_SANDBOXES: [&str; 5] = ["runc", "crun", "nvidia", "nvidia-cdi", "nvidia-legacy"];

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

    /// The API server sets a pod's grace period to 0 before it removes it.
    pub fn is_removed(&self) -> bool {
        self.metadata.deletion_grace_period_seconds == Some(0)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: Box<str>,
    uid: String,
    resource_version: Option<String>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<IgnoredAny>,
    deletion_grace_period_seconds: Option<i64>,
    labels: Labels,
    annotations: Annotations,
    owner_references: Vec<OwnerReference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    api_version: String,
    kind: String,
    name: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
    #[serde(rename = "kubectl.kubernetes.io/default-container")]
    default_container: Option<Box<str>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Box<str>,
    containers: Vec<Named>,
    init_containers: Vec<Named>,
    ephemeral_containers: Vec<WithEnv>,
    share_process_namespace: bool,
    #[serde(rename = "hostPID")]
    host_pid: bool,
    runtime_class_name: String,
    restart_policy: String,
    readiness_gates: Vec<ReadinessGate>,
    termination_grace_period_seconds: Option<i64>,
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    limits: ResourceList,
}

#[derive(Default, Deserialize)]
struct ResourceList {
    memory: Option<IgnoredAny>,
}

impl Spec {
    fn processes(&self) -> Processes {
        if self.host_pid {
            Processes::OfNode
        } else if self.share_process_namespace {
            Processes::OfPod
        } else if self.runtime_class_name.is_empty() || NOT_SANDBOXES.contains(&&*self.runtime_class_name) {
            Processes::OfTarget
        } else {
            Processes::Sandboxed
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    name: Box<str>,
    /// An init container that has one is a sidecar.
    restart_policy: Option<IgnoredAny>,
    #[serde(default)]
    resources: Resources,
    readiness_probe: Option<Probe>,
    liveness_probe: Option<Probe>,
}

/// The API server fills in the first three.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Probe {
    period_seconds: u32,
    timeout_seconds: u32,
    failure_threshold: u32,
    termination_grace_period_seconds: Option<i64>,
}

impl Probe {
    /// The fault comes just after a probe, and each later probe hangs until its timeout.
    fn seconds_to_notice(&self) -> u16 {
        let between_probes = self.period_seconds.max(self.timeout_seconds);
        let seconds = between_probes.saturating_mul(self.failure_threshold).saturating_add(self.timeout_seconds);
        seconds.try_into().unwrap_or(u16::MAX)
    }

    /// For a liveness probe. An app that hangs takes all of its grace period to end, and its pod is Ready meanwhile. Only
    /// the usual period is allowed for, since some are hours long.
    fn seconds_to_restart(&self, pods_grace: Option<i64>) -> u16 {
        const USUAL_GRACE: i64 = 30;
        let grace = self.termination_grace_period_seconds.or(pods_grace).unwrap_or(USUAL_GRACE);
        self.seconds_to_notice().saturating_add(grace.clamp(0, USUAL_GRACE) as u16)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReadinessGate {
    condition_type: String,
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
    qos_class: String,
    start_time: Option<Time>,
    /// The kubelet gives one when it ends the pod itself, as in an eviction.
    reason: Option<IgnoredAny>,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

impl Status {
    /// The node controller marks the pods of a node that has stopped reporting by setting Ready to false, and leaves
    /// ContainersReady alone. A kubelet lets the two differ only for a readiness gate.
    fn node_is_silent(&self, gates: &[ReadinessGate]) -> bool {
        let find = |kind: &str| self.conditions.iter().find(|it| it.kind == kind);
        let holds = |kind: &str| find(kind).is_some_and(|it| it.status == "True");
        find("Ready").is_some_and(|it| it.status != "True" && it.reason != "ReadinessGatesNotReady")
            && holds("ContainersReady")
            && gates.iter().all(|gate| holds(&gate.condition_type))
    }

    fn readiness(&self) -> Readiness {
        let ready = self.conditions.iter().find(|it| it.kind == "Ready");
        let changed = ready.and_then(|it| it.last_transition_time.as_ref()?.0.as_second().try_into().ok());
        Readiness { is_ready: ready.is_some_and(|it| it.status == "True"), changed: changed.unwrap_or_default() }
    }

    /// The kubelet dates a pod's first Ready condition, which is false, no later than the pod's start.
    fn has_been_ready(&self) -> bool {
        let Readiness { is_ready, changed } = self.readiness();
        is_ready || self.start_time.as_ref().is_some_and(|start| i64::from(changed) > start.0.as_second())
    }

    fn is_being_evicted(&self) -> bool {
        self.reason.is_some() || self.conditions.iter().any(|it| it.kind == "DisruptionTarget" && it.status == "True")
    }

    fn of_container(&self, container: Named, is_init: bool, pod: &Spec) -> AppContainer {
        let (pod_has_limit, grace) = (pod.resources.limits.memory.is_some(), pod.termination_grace_period_seconds);
        let Named { name, restart_policy, resources, readiness_probe, liveness_probe } = container;
        let reported = self.container_statuses.iter().chain(&self.init_container_statuses).find(|it| it.name == name);
        let is_past = |status: &ContainerStatus| match restart_policy {
            Some(_) => status.started,
            None => status.state.terminated.as_ref().is_some_and(|run| run.exit_code == 0),
        };
        let role = match is_init {
            false => Role::App,
            true if reported.is_some_and(is_past) => Role::PastInit,
            true => Role::AwaitedInit,
        };
        let running = reported.is_some_and(|it| it.state.running.is_some());
        let has_memory_limit = resources.limits.memory.is_some();
        let may_lack_memory = (pod_has_limit || has_memory_limit) && self.reason.is_none();
        let last_end = reported.and_then(|it| it.last_end(may_lack_memory)).map(Box::new);
        let probe_seconds = readiness_probe.map_or(0, |it| it.seconds_to_notice());
        let liveness_seconds = liveness_probe.map_or(0, |it| it.seconds_to_restart(grace));
        let is_last_run = |run: &StateDetail| match &*pod.restart_policy {
            _ if restart_policy.is_some() => false,
            "Never" => true,
            policy => run.exit_code == 0 && (is_init || policy == "OnFailure"),
        };
        let has_ended = reported.and_then(|it| it.state.terminated.as_ref()).is_some_and(is_last_run);
        let since =
            reported.and_then(|it| it.state.running.as_ref()?.started_at.as_ref()?.0.as_second().try_into().ok());
        AppContainer {
            is_ready: reported.is_some_and(|it| it.ready),
            running_since: since.unwrap_or_default(),
            is_over: has_ended || self.is_being_evicted(),
            name,
            running,
            role,
            is_default: false,
            has_memory_limit,
            probe_seconds,
            liveness_seconds,
            last_end,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    last_transition_time: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: Box<str>,
    started: bool,
    ready: bool,
    restart_count: u32,
    state: State,
    last_state: State,
    #[serde(rename = "containerID")]
    id: Box<str>,
}

impl ContainerStatus {
    fn last_end(&self, may_lack_memory: bool) -> Option<AppEnd> {
        let time = |time: &Option<Time>| time.as_ref().map(|it| it.0);
        // The count goes up when the next run starts, and not while that is waited for.
        let run = match &self.state.running {
            Some(_) => self.restart_count.checked_sub(1)?,
            None => self.restart_count,
        };
        let Some(end) = self.state.terminated.as_ref().or(self.last_state.terminated.as_ref()) else {
            return Some(AppEnd { run, at: time(&self.state.running.as_ref()?.started_at)?, ..AppEnd::default() });
        };
        let cause = match (&*end.reason, end.exit_code) {
            (OOM_KILLED, _) => Cause::Memory,
            ("Error", SIGKILL_EXIT_CODE) if may_lack_memory => Cause::LikelyMemory,
            _ => Cause::Other,
        };
        Some(AppEnd { run, at: time(&end.finished_at).unwrap_or_default(), exit_code: Some(end.exit_code), cause })
    }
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
    fn from(WirePod { metadata, mut spec, mut status }: WirePod) -> Pod {
        let processes = spec.processes();
        let has_shared_memory_limit = spec.resources.limits.memory.is_some();
        let controller = metadata.owner_references.iter().find(|it| it.controller);
        let [apps, inits] = [&mut spec.containers, &mut spec.init_containers].map(std::mem::take);
        let apps = apps.into_iter().map(|it| status.of_container(it, false, &spec));
        let all = apps.chain(inits.into_iter().map(|it| status.of_container(it, true, &spec)));
        let default = metadata.annotations.default_container.as_ref();
        let mut containers: Box<[_]> =
            all.map(|it| AppContainer { is_default: Some(&it.name) == default, ..it }).collect();
        // The kubelet then stops the sidecars.
        if containers.iter().filter(|it| it.role == Role::App).all(|it| it.is_over) {
            containers.iter_mut().for_each(|it| it.is_over = true);
        }
        let ephemeral = spec.ephemeral_containers.into_iter().map(|WithEnv { name, env }| {
            let reported = status.ephemeral_container_statuses.iter_mut().find(|it| it.name == name);
            let value = |name| env.iter().find(|variable| variable.name == name)?.value.clone();
            Ephemeral {
                name,
                job: value(JOB_ID_ENV),
                stop: value(STOP_ENV),
                target: value(TARGET_ENV),
                state: reported.map(std::mem::take).map(state).unwrap_or_default(),
            }
        });
        Pod {
            ephemeral: ephemeral.collect(),
            containers,
            namespace: metadata.namespace.into(),
            name: metadata.name,
            uid: metadata.uid.into(),
            created: metadata.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            labels: metadata.labels,
            controller: controller.map(|it| Controller::new(&it.api_version, &it.kind, &it.name)),
            node_is_silent: status.node_is_silent(&spec.readiness_gates),
            readiness: status.readiness(),
            has_been_ready: status.has_been_ready(),
            processes,
            node: spec.node_name,
            phase: match &*status.phase {
                "Running" => PodPhase::Running,
                "Succeeded" | "Failed" => PodPhase::Finished,
                _ => PodPhase::Pending,
            },
            terminating: metadata.deletion_timestamp.is_some(),
            is_static: metadata.annotations.mirror.is_some(),
            is_guaranteed: status.qos_class == "Guaranteed",
            has_shared_memory_limit,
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(spec: Value, status: Value) -> Pod {
        serde_json::from_value::<WirePod>(json!({"spec": spec, "status": status})).unwrap().into()
    }

    #[test]
    fn a_pod_that_is_merely_not_ready_is_not_on_a_silent_node() {
        let gated = json!({"readinessGates": [{"conditionType": "example.com/balancer"}]});
        for (spec, ready, reason, containers_ready, gate, is_silent) in [
            (json!({}), "False", "", "True", "", true),
            (gated.clone(), "False", "", "True", "True", true),
            (json!({}), "True", "", "True", "", false),
            (json!({}), "False", "ContainersNotReady", "False", "", false),
            (gated.clone(), "False", "", "True", "False", false),
            (gated.clone(), "False", "ReadinessGatesNotReady", "True", "True", false),
        ] {
            let conditions = json!([
                {"type": "Ready", "status": ready, "reason": reason},
                {"type": "ContainersReady", "status": containers_ready},
                {"type": "example.com/balancer", "status": gate},
            ]);
            assert_eq!(pod(spec, json!({"conditions": conditions})).node_is_silent, is_silent, "{conditions}");
        }
    }

    #[test]
    fn a_liveness_probe_restarts_a_hung_app_only_after_its_grace_period() {
        for (of_pod, of_probe, seconds) in
            [(None, None, 61), (Some(5), None, 36), (Some(5), Some(9), 40), (Some(3600), None, 61)]
        {
            let probe = json!({"periodSeconds": 10, "timeoutSeconds": 1, "failureThreshold": 3, "terminationGracePeriodSeconds": of_probe});
            let spec = json!({"terminationGracePeriodSeconds": of_pod, "containers": [{"name": "app", "livenessProbe": probe}]});
            assert_eq!(pod(spec, json!({})).containers[0].liveness_seconds, seconds);
        }
    }

    #[test]
    fn a_probe_notices_a_fault_after_its_last_failure_has_timed_out() {
        for (period, timeout, threshold, seconds) in [(10, 1, 3, 31), (1, 5, 2, 15), (u32::MAX, 1, 3, u16::MAX)] {
            let probe = json!({"periodSeconds": period, "timeoutSeconds": timeout, "failureThreshold": threshold});
            let pod = pod(json!({"containers": [{"name": "app", "readinessProbe": probe}]}), json!({}));
            assert_eq!(pod.containers[0].probe_seconds, seconds);
        }
    }

    #[test]
    fn a_containers_end_is_the_same_one_until_the_next_run_has_ended() {
        let last_end = |restarts: u32, state: &Value, last: &Value| {
            let status = json!({"name": "app", "restartCount": restarts, "state": state, "lastState": last});
            let pod = pod(json!({"containers": [{"name": "app"}]}), json!({"containerStatuses": [status]}));
            pod.containers[0].last_end.as_ref().map(|it| (it.run, it.at.as_second(), it.exit_code, it.cause))
        };
        let killed =
            json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "finishedAt": "1970-01-01T00:00:05Z"}});
        let running = json!({"running": {"startedAt": "1970-01-01T00:00:07Z"}});
        let (backing_off, none) = (json!({"waiting": {"reason": "CrashLoopBackOff"}}), json!({}));
        assert_eq!(last_end(0, &running, &none), None);
        for (restarts, state, last) in [(3, &killed, &none), (3, &backing_off, &killed), (4, &running, &killed)] {
            assert_eq!(last_end(restarts, state, last), Some((3, 5, Some(137), Cause::Memory)), "{state}");
        }
        assert_eq!(last_end(4, &running, &none), Some((3, 7, None, Cause::Other)));
    }

    #[test]
    fn sigkill_is_likely_for_memory_only_under_a_limit_and_outside_an_eviction() {
        let limit = json!({"limits": {"memory": "64Mi"}});
        for (of_app, of_pod, reason, code, cause) in [
            (&limit, &json!({}), None, 137, Cause::LikelyMemory),
            (&json!({}), &limit, None, 137, Cause::LikelyMemory),
            (&json!({"limits": {"cpu": "1"}}), &json!({}), None, 137, Cause::Other),
            (&limit, &json!({}), Some("Evicted"), 137, Cause::Other),
            (&limit, &json!({}), None, 143, Cause::Other),
        ] {
            let spec = json!({"containers": [{"name": "app", "resources": of_app}], "resources": of_pod});
            let app = json!({"name": "app", "state": {"terminated": {"exitCode": code, "reason": "Error"}}});
            let pod = pod(spec.clone(), json!({"reason": reason, "containerStatuses": [app]}));
            assert_eq!(pod.containers[0].last_end.as_ref().unwrap().cause, cause, "{spec} {reason:?} {code}");
        }
    }

    #[test]
    fn a_pod_waits_for_its_first_init_container_that_is_neither_done_nor_a_started_sidecar() {
        let inits =
            json!([{"name": "done"}, {"name": "proxy", "restartPolicy": "Always"}, {"name": "a"}, {"name": "b"}]);
        let statuses = json!([
            {"name": "done", "state": {"terminated": {"exitCode": 0}}},
            {"name": "proxy", "started": true, "state": {"running": {}}},
            {"name": "a", "started": true, "state": {"running": {}}},
        ]);
        let pod = pod(json!({"initContainers": inits}), json!({"initContainerStatuses": statuses}));
        assert_eq!(&*pod.awaited_init().unwrap().name, "a");
    }
}
