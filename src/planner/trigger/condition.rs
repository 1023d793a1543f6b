//! A trigger's condition `Ready`.

use k8s_openapi::jiff::Timestamp;

use super::{
    fitness::{Fit, TriggerSettings, Unfit, unfit},
    pods::Pods,
};
use crate::{
    api::{
        pod::Pod,
        status::Condition,
        trigger::{JobFate, READY, TriggerStatus},
    },
    text,
    time::stored,
};

const JOB_REFUSED: &str = "JobRefused";

/// The reason and message of a trigger that is ready, or of one that is not.
pub type Readiness = Result<(&'static str, String), Unfit>;

/// A trigger that fails here still fires for the causes that it can see. `is_edited` if the status is of an older spec.
pub fn of_a_fit_trigger(
    fit: &Fit,
    settings: &TriggerSettings,
    status: &TriggerStatus,
    pods: &Pods,
    is_edited: bool,
) -> Readiness {
    if fit.spec.is_suspended() {
        return Err(unfit("Suspended", "spec.suspend is true"));
    }
    if fit.spec.when.alert.is_some() && !settings.takes_alerts {
        return Err(unfit(
            "AlertsOff",
            "the operator takes no alerts. The chart's triggers.alerts.tokenSecret turns that on",
        ));
    }
    if let Some(last) = status.firings.first().filter(|it| it.outcome == JobFate::Refused && !is_edited)
        && status
            .ready()
            .is_some_and(|it| it.reason == JOB_REFUSED || it.last_transition_time <= Some(last.time.clone()))
    {
        return Err(unfit(JOB_REFUSED, &last.message));
    }
    let has_target = |pod: &Pod| {
        fit.spec.recipe.target.as_deref().is_none_or(|target| pod.live_containers().any(|it| &*it.name == target))
    };
    let has_probe = |pod: &Pod| pod.containers.iter().any(|it| it.liveness_seconds > 0);
    let (reason, message) = if pods.all.is_empty() {
        ("NoPods", "no pod matches the selector at present")
    } else if !pods.all.values().any(|pod| fit.recipe.selector.matches(&pod.labels)) {
        return Err(unfit("CannotEnter", format!("the recipe enters only pods with {}", fit.recipe.selector)));
    } else if !pods.all.values().any(|pod| has_target(pod)) {
        return Err(unfit("CannotEnter", "no pod has the container that spec.recipe.target names"));
    } else if fit.spec.when.liveness_failing.is_some() && !pods.all.values().any(|pod| has_probe(pod)) {
        return Err(unfit("NoLivenessProbe", "it has livenessFailing, and no pod has a liveness probe"));
    } else {
        ("Watching", "it watches the selector's pods")
    };
    Ok((reason, [vec![message.into()], fit.shortfalls()].concat().join("; ")))
}

pub fn updated(status: &TriggerStatus, readiness: Readiness, now: Timestamp) -> Condition {
    let (holds, reason, message) = match readiness {
        Ok((reason, message)) => ("True", reason, message),
        Err(Unfit { reason, message }) => ("False", reason, message),
    };
    let unchanged = status.ready().filter(|old| old.status == holds).and_then(|old| old.last_transition_time.clone());
    Condition {
        kind: READY.into(),
        status: holds.into(),
        reason: reason.into(),
        message: text::line(&message, 1000),
        last_transition_time: unchanged.or(Some(stored(now))),
        last_probe_time: None,
    }
}
