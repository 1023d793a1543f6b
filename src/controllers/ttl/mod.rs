//! Deletes finished objects when their TTL has passed. One controller serves every kind.

mod ephemeral_job;
mod expiry;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

pub use ephemeral_job::EphemeralJobs;
use expiry::{Expiry, Kind};
use futures::{StreamExt, future::ready};
use k8s_openapi::jiff::Timestamp;
use kube::{
    Resource, ResourceExt,
    runtime::{
        Controller, WatchStreamExt,
        controller::{Action, Config},
        reflector, watcher,
    },
};
use serde_json::json;
use tracing::{info, warn};

use crate::{
    api::raw::RawObject,
    executor::{self, Cluster, Verb},
    planner::{ApiError, text, timing::Backoff},
};

const AT_ONCE: u16 = 8;
/// Timers run on the monotonic clock and TTLs on the wall clock, which can jump. Looking again costs no request.
const LONGEST_TIMER: Duration = Duration::from_secs(60);

struct Reaper<K> {
    cluster: Cluster,
    kind: K,
    /// By UID, for objects whose deletion has failed.
    backoffs: Mutex<HashMap<String, Backoff>>,
}

/// Never ends. `namespace` None is all of them.
pub async fn run<K: Kind>(cluster: Cluster, kind: K, namespace: Option<Arc<str>>) {
    let resource = kind.resource();
    let reaper = Arc::new(Reaper { cluster, kind, backoffs: Mutex::default() });
    let writer = reflector::store::Writer::new(resource.clone());
    let store = writer.as_reader();
    let forgetter = reaper.clone();
    let objects = executor::watch::<RawObject>(&reaper.cluster, &resource, namespace.as_deref())
        .filter_map(|event| ready(event.ok()))
        .inspect(move |event| {
            if let watcher::Event::Delete(object) = event {
                forgetter.backoffs().remove(&object.uid().unwrap_or_default());
            }
        })
        .map(|event| Ok(event.modify(slim)))
        .reflect(writer)
        .applied_objects();
    Controller::for_stream_with(objects, store, resource)
        .with_config(Config::default().concurrency(AT_ONCE))
        .run(|object, reaper| async move { reaper.reconcile(&object).await }, Reaper::retry, reaper)
        .for_each(|_| ready(()))
        .await;
}

fn slim(object: &mut RawObject) {
    object.metadata.managed_fields = None;
    object.metadata.annotations = None;
}

impl<K: Kind> Reaper<K> {
    async fn reconcile(&self, cached: &RawObject) -> Result<Action, ApiError> {
        if let Some(wait) = self.wait(cached) {
            return Ok(wait);
        }
        // The cache may be behind an edit. The preconditions make sure that what is deleted is what was read.
        let collection = RawObject::url_path(&self.kind.resource(), cached.metadata.namespace.as_deref());
        let path = format!("{collection}/{}", cached.name_any());
        let live: RawObject = self.cluster.get(&path).await?;
        if let Some(wait) = self.wait(&live) {
            return Ok(wait);
        }
        let options = json!({
            "preconditions": {"uid": live.metadata.uid, "resourceVersion": live.metadata.resource_version},
            "propagationPolicy": K::PROPAGATION,
        });
        self.cluster.write_only(Verb::Delete, &path, &options).await?;
        info!(kind = self.kind.resource().kind, object = name(&live), "deleted: its TTL has passed");
        Ok(Action::await_change())
    }

    /// None if the object is due.
    fn wait(&self, object: &RawObject) -> Option<Action> {
        match expiry::judge(&self.kind, object, self.cluster.now()) {
            Expiry::Never => Some(Action::await_change()),
            Expiry::At(time) => Some(self.requeue_at(time)),
            Expiry::Due => None,
        }
    }

    fn retry(object: Arc<RawObject>, error: &ApiError, reaper: Arc<Self>) -> Action {
        // If it has really gone, the watch says so before this.
        if error.is_not_found() {
            return Action::requeue(LONGEST_TIMER);
        }
        let mut backoffs = reaper.backoffs();
        let backoff = backoffs.entry(object.uid().unwrap_or_default()).or_default();
        if backoff.failures == 0 && !error.is_conflict() {
            let (kind, why) = (reaper.kind.resource().kind, text::line(&error.message, 500));
            warn!(kind, object = name(&object), "could not delete, and will keep trying: {why}");
        }
        backoff.fail(error, reaper.cluster.now());
        reaper.requeue_at(backoff.until)
    }

    fn requeue_at(&self, time: Timestamp) -> Action {
        let wait: Duration = self.cluster.now().duration_until(time).try_into().unwrap_or_default();
        Action::requeue(wait.min(LONGEST_TIMER))
    }

    fn backoffs(&self) -> std::sync::MutexGuard<'_, HashMap<String, Backoff>> {
        self.backoffs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn name(object: &RawObject) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}
