//! What has gone wrong with a pod, as far as a trigger is interested.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{
        Uid,
        pod::{AppContainer, AppEnd, Cause as EndCause, Pod, PodPhase},
        trigger::{CauseKind, RestartReason, When},
    },
    text::sha256,
    time::after,
};

/// Two causes of one trigger are as good as sure to differ in this many hex digits.
const DIGEST_DIGITS: usize = 12;
/// The clocks of operators, nodes and the API server are taken to agree within this.
pub const SKEW: Duration = Duration::from_secs(2);

/// An alert that is dated later than this would make the causes of the present look old.
const ALERT_SKEW: Duration = Duration::from_secs(60);

/// It is the same for every operator that sees the same cause.
pub type Digest = String;

#[derive(Clone, Debug)]
pub struct Cause {
    pub kind: CauseKind,
    pub digest: Digest,
    pub pod: String,
    pub pod_uid: Uid,
    /// The container that failed, if that is known.
    pub container: Option<String>,
    /// It follows the pod's name in a sentence. It has no text from a pod or an alert.
    pub message: String,
    /// When it began, by the clock of whoever reported it.
    pub began: Timestamp,
    /// With the same digest, what begins this long after it is another cause. None is never.
    pub lasts: Option<Duration>,
}

/// A liveness probe's failure, from an event.
#[derive(Clone, Debug)]
pub struct ProbeFailure {
    pub pod_uid: Uid,
    pub container: String,
    pub time: Timestamp,
}

/// A firing alert. Its text is only ever compared.
#[derive(Clone, Debug)]
pub struct Alert {
    pub name: String,
    pub namespace: String,
    pub pod: String,
    pub container: Option<String>,
    pub started: Timestamp,
}

/// A pod that is starting, leaving or cut off with its node fires nothing.
pub fn is_in_service(pod: &Pod) -> bool {
    pod.phase == PodPhase::Running && !pod.terminating && !pod.node_is_silent
}

fn second(time: u32) -> Timestamp {
    Timestamp::from_second(time.into()).unwrap_or_default()
}

impl Cause {
    /// `identity` tells it from the pod's other causes of its kind.
    fn new(kind: CauseKind, pod: &Pod, identity: &str, began: Timestamp, message: String) -> Cause {
        let digest = sha256(format!("{}/{}/{identity}", pod.uid, kind.name()))[..DIGEST_DIGITS].into();
        let (pod, pod_uid) = (pod.name.to_string(), pod.uid.clone());
        Cause { kind, digest, pod, pod_uid, container: None, message, began, lasts: None }
    }

    fn about(self, container: Option<&AppContainer>) -> Cause {
        Cause { container: container.map(|it| it.name.to_string()), ..self }
    }

    pub fn not_ready(pod: &Pod, when: &When) -> Option<Cause> {
        let seconds =
            when.not_ready.as_ref().filter(|_| pod.has_been_ready && !pod.readiness.is_ready)?.duration().as_secs();
        let unready = || pod.live_containers().filter(|it| !it.is_ready);
        let failed = unready().filter(|it| !it.is_over).min_by_key(|it| !it.is_default);
        if failed.is_none() && unready().next().is_some() {
            return None;
        }
        let why = failed.map_or("a readiness gate".into(), |it| format!("container {}", it.name));
        let (changed, message) = (pod.readiness.changed, format!("was not Ready for {seconds}s ({why})"));
        Some(Cause::new(CauseKind::NotReady, pod, &changed.to_string(), second(changed), message).about(failed))
    }

    /// A restart from before the trigger counts only while the pod has not been Ready since.
    pub fn restarts(pod: &Pod, when: &When, trigger_created: Timestamp) -> Vec<Cause> {
        let Some(restarted) = &when.restarted else { return Vec::new() };
        let was_already_bad = !pod.readiness.is_ready && second(pod.readiness.changed) <= trigger_created;
        let restart = |container: &AppContainer| {
            let end = container.last_end.as_deref().filter(|end| end.at >= trigger_created || was_already_bad)?;
            let is_wanted = restarted.reasons.is_empty() || restarted.reasons.iter().any(|it| has_reason(end, *it));
            let (name, how) = (&container.name, how_it_ended(end));
            let (identity, message) =
                (format!("{name}/{}", end.run), format!("had its container {name} restarted ({how})"));
            is_wanted.then(|| Cause::new(CauseKind::Restarted, pod, &identity, end.at, message).about(Some(container)))
        };
        pod.live_containers().filter(|it| !it.is_over).filter_map(restart).collect()
    }

    /// The failures that can lead to one restart are one cause. An event that is older than that has been overtaken, and one
    /// from the second of a restart is the last of the run before.
    pub fn liveness(pod: &Pod, when: &When, failure: &ProbeFailure, now: Timestamp) -> Option<Cause> {
        when.liveness_failing.as_ref().filter(|_| pod.has_been_ready)?;
        let container = pod.containers.iter().find(|it| *it.name == *failure.container && it.running && !it.is_over)?;
        let until_restart = Duration::from_secs(container.liveness_seconds.into());
        let is_current =
            failure.time > second(container.running_since) && now <= after(failure.time, until_restart + SKEW);
        let identity = format!("{}/{}", container.name, container.running_since);
        let message = format!("was failing its liveness probe (container {})", container.name);
        let cause = Cause::new(CauseKind::LivenessFailing, pod, &identity, failure.time.min(now), message);
        is_current.then(|| Cause { lasts: Some(until_restart), ..cause.about(Some(container)) })
    }

    /// An alert from before the pod is about an earlier one of that name. Alertmanager repeats an alert with its start.
    pub fn alert(pod: &Pod, when: &When, alert: &Alert, now: Timestamp) -> Option<Cause> {
        let name = &when.alert.as_ref().filter(|it| it.name == alert.name)?.name;
        let container = pod.live_containers().find(|it| Some(&*it.name) == alert.container.as_deref());
        let about = container.map(|it| format!(" (container {})", it.name)).unwrap_or_default();
        let (identity, message) =
            (format!("{name}/{}{about}", alert.started), format!("was named by the alert {name}{about}"));
        (is_in_service(pod)
            && pod.has_been_ready
            && after(alert.started, SKEW) >= pod.created
            && alert.started <= after(now, ALERT_SKEW))
        .then(|| Cause::new(CauseKind::Alert, pod, &identity, alert.started, message).about(container))
    }
}

fn has_reason(end: &AppEnd, reason: RestartReason) -> bool {
    match reason {
        RestartReason::OomKilled => end.cause != EndCause::Other,
        RestartReason::Error => end.cause != EndCause::Memory && end.exit_code.is_some_and(|code| code != 0),
        RestartReason::Completed => end.cause == EndCause::Other && end.exit_code == Some(0),
    }
}

fn how_it_ended(end: &AppEnd) -> String {
    match (end.cause, end.exit_code) {
        (EndCause::Memory, _) => "OOMKilled".into(),
        (EndCause::LikelyMemory, _) => "SIGKILL, which may have been for memory".into(),
        (EndCause::Other, Some(code)) => format!("exit code {code}"),
        (EndCause::Other, None) => "the kubelet does not say how".into(),
    }
}
