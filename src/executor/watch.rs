//! A watch that never ends.

use std::{fmt::Debug, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, TryStreamExt, stream};
use k8s_openapi::{
    api::core::v1::{Namespace, Pod},
    jiff::Timestamp,
};
use kube::{
    Api, Resource,
    api::{WatchEvent, WatchParams},
    core::{ApiResource, DynamicResourceScope},
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;
use tracing::{debug, warn};

use super::{Cluster, causes::from_kube, unanswered};
use crate::{
    api::error::ApiError,
    backoff::Backoff,
    index::{Input, PodSelection, WatchedPod},
    text,
    time::after,
};

/// A connection that has gone silent looks like a quiet watch. This is how long that can last.
const WATCH_SECONDS: u32 = 30;
/// A page is in memory three times over while it is decoded, and a pod can be 20 KB.
const PAGE_SIZE: u32 = 100;
/// A watch that comes back says nothing, so the backoff is reset by time.
const CALM: Duration = Duration::from_secs(30);

/// Which objects to watch. What is None or empty leaves nothing out.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selection {
    pub namespace: Option<Arc<str>>,
    pub labels: String,
    pub fields: String,
}

impl Selection {
    pub fn all_in(namespace: Option<Arc<str>>) -> Selection {
        Selection { namespace, ..Selection::default() }
    }
}

/// An error in the stream has been logged already, and the watch is tried again after a wait.
pub fn watch<K>(
    cluster: &Cluster,
    resource: &ApiResource,
    selection: &Selection,
) -> impl Stream<Item = Result<Event<K>, ApiError>> + Send + use<K>
where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>
        + Clone
        + DeserializeOwned
        + Debug
        + Send
        + 'static,
{
    let namespace = selection.namespace.as_deref();
    let api = api(cluster, resource, namespace);
    let what = format!("{} in {}", resource.plural, namespace.unwrap_or("all namespaces"));
    let given = |selector: &String| Some(selector.clone()).filter(|it| !it.is_empty());
    let config = watcher::Config {
        label_selector: given(&selection.labels),
        field_selector: given(&selection.fields),
        ..Default::default()
    };
    let events = watcher::watcher(api, config.timeout(WATCH_SECONDS).page_size(PAGE_SIZE)).boxed();
    let watch = Watch { events, cluster: cluster.clone(), what, backoff: Backoff::default(), retry_at: None };
    stream::unfold(Box::new(watch), |mut watch| async move { Some((watch.next().await?, watch)) })
}

/// Two watches at most, however many namespaces there are.
pub fn watch_pods(cluster: &Cluster, selection: &PodSelection) -> stream::BoxStream<'static, Result<Input, ApiError>> {
    let PodSelection { namespace, labels, fields, namespace_labels } = selection.clone();
    let pods =
        watch(cluster, &ApiResource::erase::<Pod>(&()), &Selection { namespace, labels, fields }).map_ok(Input::Pod);
    if namespace_labels.is_empty() {
        return pods.boxed();
    }
    let selection = Selection { labels: namespace_labels, ..Selection::default() };
    let namespaces = watch(cluster, &ApiResource::erase::<Namespace>(&()), &selection);
    stream::select(pods, namespaces.map_ok(|event| Input::Namespace(event.into()))).boxed()
}

/// One watch request, for a caller that has listed the pods at this version. Nothing is logged or tried again.
pub async fn watch_pods_from(
    cluster: &Cluster,
    selection: &PodSelection,
    version: &str,
) -> Result<stream::BoxStream<'static, Result<WatchEvent<WatchedPod>, ApiError>>, ApiError> {
    let params = WatchParams::default().labels(&selection.labels).fields(&selection.fields).timeout(WATCH_SECONDS);
    let pods = api(cluster, &ApiResource::erase::<Pod>(&()), selection.namespace.as_deref());
    Ok(pods.watch(&params, version).await.map_err(from_kube)?.map_err(from_kube).boxed())
}

fn api<K>(cluster: &Cluster, resource: &ApiResource, namespace: Option<&str>) -> Api<K>
where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
{
    match namespace {
        Some(namespace) => Api::namespaced_with(cluster.client.clone(), namespace, resource),
        None => Api::all_with(cluster.client.clone(), resource),
    }
}

struct Watch<K> {
    events: stream::BoxStream<'static, watcher::Result<Event<K>>>,
    cluster: Cluster,
    what: String,
    backoff: Backoff,
    retry_at: Option<Timestamp>,
}

impl<K> Watch<K> {
    async fn next(&mut self) -> Option<Result<Event<K>, ApiError>> {
        if let Some(time) = self.retry_at.take() {
            tokio::time::sleep(self.cluster.time_until(time)).await;
        }
        Some(self.events.next().await?.map_err(|error| self.failed(&error)))
    }

    fn failed(&mut self, error: &watcher::Error) -> ApiError {
        use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
        let error = match error {
            WatchError(status)
            | InitialListFailed(kube::Error::Api(status))
            | WatchStartFailed(kube::Error::Api(status))
            | WatchFailed(kube::Error::Api(status)) => {
                ApiError { code: Some(status.code), message: text::line(&status.message, 500), ..ApiError::default() }
            }
            InitialListFailed(kube::Error::SerdeError(_)) | WatchFailed(kube::Error::SerdeError(_)) => {
                ApiError::unanswered("the API server's answer does not decode")
            }
            other => unanswered(other),
        };
        let now = self.cluster.now();
        if now > after(self.backoff.until, CALM) {
            self.backoff = Backoff::default();
        }
        self.backoff.fail(&error, now);
        self.retry_at = Some(self.backoff.until);
        match error.code {
            Some(410) => debug!("listing {} again: {error}", self.what),
            // The API server says this for a moment whenever a kind's definition is new or has changed.
            Some(429) if self.backoff.failures <= 3 => debug!("waiting to watch {}: {error}", self.what),
            _ => warn!("cannot watch {}: {error}", self.what),
        }
        error
    }
}
