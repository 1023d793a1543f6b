//! Events, log lines and metrics about what a trigger's status has come to say.

use k8s_openapi::api::core::v1::ObjectReference;
use tracing::{info, warn};

use crate::{
    api::{
        self,
        event::Notice,
        trigger::{Firing, JobFate, Trigger, TriggerStatus},
    },
    executor::Event,
    metrics::METRICS,
};

/// `old` is the status of the version before.
pub fn of_change(trigger: &Trigger, old: &TriggerStatus) -> Vec<Event> {
    let Some(new) = &trigger.status else { return Vec::new() };
    let mut events = Vec::new();
    let was_settled =
        |firing: &Firing| old.firings.iter().any(|it| it.job == firing.job && it.outcome != JobFate::Pending);
    for firing in new.firings.iter().rev().filter(|it| it.outcome != JobFate::Pending && !was_settled(it)) {
        let Firing { pod, job, message, cause, outcome, .. } = firing;
        METRICS.trigger_fired(cause.name(), &format!("{outcome:?}"));
        if *outcome == JobFate::Created {
            events.push(about(trigger, false, "Fired", format!("{pod} {message}; created job {job}")));
            let message = format!("This pod {message}, so trigger {} has created job {job}", trigger.name);
            let notice = Notice { warning: false, reason: "TriggerFired".into(), message };
            let uid = new.pods.iter().rfind(|entry| entry.name == *pod).map(|entry| entry.uid.to_string());
            events.push(Event { about: reference(trigger, "v1", "Pod", pod, uid), notice });
        } else {
            let message = format!("it fired for {pod}, and job {job} is {outcome:?}; status.firings says why");
            events.push(about(trigger, true, "JobNotCreated", message));
        }
    }
    for held in &new.held_back {
        let before = old.held_back.iter().find(|it| it.reason == held.reason).map_or(0, |it| it.count);
        if let count @ 1.. = held.count - before {
            METRICS.trigger_held_back(&held.reason, count.unsigned_abs());
            let message = format!("held back {count} ({}); the latest was in {}", held.reason, held.last_pod);
            events.push(about(trigger, false, "HeldBack", message));
        }
    }
    if let Some(ready) =
        new.ready().filter(|it| is_broken(new) && old.ready().is_none_or(|old| old.reason != it.reason))
    {
        events.push(about(trigger, true, &ready.reason, "it cannot fire; its condition Ready says why".into()));
    }
    events
}

/// It is not ready, and not because it was suspended.
pub fn is_broken(status: &TriggerStatus) -> bool {
    status.ready().is_some_and(|it| it.status != "True" && it.reason != "Suspended")
}

fn about(trigger: &Trigger, warning: bool, reason: &str, message: String) -> Event {
    let (Trigger { namespace, name, uid, .. }, kind) = (trigger, api::triggers());
    match warning {
        true => warn!(namespace, trigger = name, reason, "{message}"),
        false => info!(namespace, trigger = name, reason, "{message}"),
    }
    let about = reference(trigger, &kind.api_version, &kind.kind, name, Some(uid.to_string()));
    Event { about, notice: Notice { warning, reason: reason.into(), message } }
}

fn reference(trigger: &Trigger, api_version: &str, kind: &str, name: &str, uid: Option<String>) -> ObjectReference {
    let [api_version, kind, namespace, name] = [api_version, kind, &trigger.namespace, name].map(|it| Some(it.into()));
    ObjectReference { api_version, kind, namespace, name, uid, ..ObjectReference::default() }
}
