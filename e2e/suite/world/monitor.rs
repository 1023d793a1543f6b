//! Watches a test's namespace, so that nothing is missed between two polls.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use futures::{StreamExt, future::ready};
use kube::{
    core::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::Value;

use super::{api::Api, items, text};
use crate::status_rules;

#[derive(Clone, Default)]
pub struct Monitor(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    /// By job UID.
    jobs: BTreeMap<String, JobSeen>,
    problems: Vec<String>,
}

#[derive(Clone, Default)]
pub struct JobSeen {
    /// Pod UIDs.
    pub injected: BTreeSet<String>,
    in_flight: BTreeSet<String>,
    pub most_in_flight: usize,
    pub statuses: Vec<Value>,
}

impl Monitor {
    pub fn start(api: &Api, namespace: &str) -> Monitor {
        let monitor = Monitor::default();
        monitor.follow(api, namespace, GroupVersionKind::gvk("", "v1", "Pod"), Seen::pod);
        for group in ["apps.kruise.io", "ejob.dev"] {
            monitor.follow(api, namespace, GroupVersionKind::gvk(group, "v1alpha1", "EphemeralJob"), Seen::job);
        }
        monitor
    }

    fn follow(&self, api: &Api, namespace: &str, kind: GroupVersionKind, see: fn(&mut Seen, &Value, bool)) {
        let objects =
            kube::Api::<DynamicObject>::namespaced_with(api.client.clone(), namespace, &ApiResource::from_gvk(&kind));
        let seen = self.0.clone();
        let _inside = api.runtime.enter();
        api.runtime.spawn(watcher(objects, watcher::Config::default()).default_backoff().for_each(move |event| {
            let (object, deleted) = match event {
                // After an outage the pods are listed one by one, and one that has ended meanwhile may come last.
                Ok(watcher::Event::Init) if kind.kind == "Pod" => {
                    seen.lock().unwrap().jobs.values_mut().for_each(|job| job.in_flight.clear());
                    return ready(());
                }
                Ok(watcher::Event::Apply(object) | watcher::Event::InitApply(object)) => (object, false),
                Ok(watcher::Event::Delete(object)) => (object, true),
                _ => return ready(()),
            };
            see(&mut seen.lock().unwrap(), &serde_json::to_value(object).unwrap(), deleted);
            ready(())
        }));
    }

    pub fn job(&self, uid: &str) -> JobSeen {
        self.0.lock().unwrap().jobs.get(uid).cloned().unwrap_or_default()
    }

    pub(super) fn problems(&self) -> Vec<String> {
        self.0.lock().unwrap().problems.clone()
    }
}

impl Seen {
    fn pod(&mut self, pod: &Value, deleted: bool) {
        let uid = text(&pod["metadata"]["uid"]);
        let leaving = deleted || !pod["metadata"]["deletionTimestamp"].is_null();
        let mut busy = BTreeMap::<&str, bool>::new();
        for container in items(&pod["spec"]["ephemeralContainers"]) {
            let Some(mark) = items(&container["env"]).iter().find(|it| it["name"] == "KRUISE_EJOB_ID") else {
                continue;
            };
            let status =
                items(&pod["status"]["ephemeralContainerStatuses"]).iter().find(|it| it["name"] == container["name"]);
            let ended = status.is_some_and(|it| {
                !it["state"]["terminated"].is_null() || it["state"]["waiting"]["reason"] == "RunContainerError"
            });
            *busy.entry(text(&mark["value"])).or_default() |= !ended && !leaving;
        }
        for (job, busy) in busy {
            let job = self.jobs.entry(job.into()).or_default();
            job.injected.insert(uid.into());
            job.in_flight.remove(uid);
            job.in_flight.extend(busy.then(|| uid.into()));
            job.most_in_flight = job.most_in_flight.max(job.in_flight.len());
        }
    }

    fn job(&mut self, job: &Value, _deleted: bool) {
        let statuses = &mut self.jobs.entry(text(&job["metadata"]["uid"]).into()).or_default().statuses;
        let before = statuses.last().unwrap_or(&Value::Null);
        if *before != job["status"] {
            self.problems.extend(status_rules::check(before, &job["status"]).err());
            statuses.push(job["status"].clone());
        }
    }
}
