//! Keeps track of the chosen pods, and of the ends of their own containers, with one watch for each cluster.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::StreamExt;
use kube::api::WatchEvent;
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};

use crate::{
    api::{Uid, error::ApiError, pod::Pod},
    executor::{self, Cluster},
    index::PodSelection,
    planner::AppEnds,
};

const RETRY: Duration = Duration::from_secs(2);

pub struct AppWatch {
    seen: Arc<Mutex<Seen>>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct Seen {
    is_open: bool,
    pods: HashMap<Uid, SeenPod>,
}

#[derive(Default)]
struct SeenPod {
    ends: AppEnds,
    /// It has been deleted, or has lost a label that the watch selects.
    has_left: bool,
    /// The pod as it is, if it has been seen since the list.
    latest: Option<Arc<Pod>>,
}

impl AppWatch {
    /// The watch goes on from `version`, at which the pods were listed.
    pub fn start(cluster: Cluster, selection: PodSelection, version: String, pods: &[Arc<Pod>]) -> AppWatch {
        let seen = Arc::new(Mutex::new(Seen::default()));
        for pod in pods {
            lock(&seen).pods.entry(pod.uid.clone()).or_default().ends.observe(pod);
        }
        AppWatch { task: tokio::spawn(follow(cluster, selection, version, seen.clone())), seen }
    }

    /// Whether the watch would tell of a change to this pod. If not, the pod has to be read.
    pub fn shows(&self, pod: &Pod) -> bool {
        let seen = lock(&self.seen);
        seen.is_open && seen.pods.get(&pod.uid).is_some_and(|it| !it.has_left)
    }

    pub fn node_is_silent(&self, pod: &Pod) -> bool {
        self.shows(pod) && self.latest(pod).is_some_and(|it| it.node_is_silent)
    }

    /// There is none if the pod has not been seen since the list.
    pub fn latest(&self, pod: &Pod) -> Option<Arc<Pod>> {
        lock(&self.seen).pods.get(&pod.uid)?.latest.clone()
    }

    /// Whether the pod is known to have been deleted, or to match no longer.
    pub fn has_left(&self, pod: &Pod) -> bool {
        lock(&self.seen).pods.get(&pod.uid).is_some_and(|it| it.has_left)
    }

    /// Takes in a pod that has been read.
    pub fn observe(&self, pod: &Pod) {
        lock(&self.seen).observe(pod, false);
    }

    pub fn ends(&self, pod: &Pod) -> AppEnds {
        lock(&self.seen).pods.get(&pod.uid).map(|it| it.ends.clone()).unwrap_or_default()
    }
}

impl Drop for AppWatch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Seen {
    fn observe(&mut self, pod: &Pod, has_left: bool) {
        if let Some(known) = self.pods.get_mut(&pod.uid) {
            known.ends.observe(pod);
            known.latest = Some(Arc::new(pod.clone()));
            known.has_left |= has_left;
        }
    }
}

fn lock(seen: &Mutex<Seen>) -> MutexGuard<'_, Seen> {
    seen.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends if the user may not watch pods, or if the server no longer has the changes since the version.
async fn follow(cluster: Cluster, selection: PodSelection, mut version: String, seen: Arc<Mutex<Seen>>) {
    loop {
        let Err(error) = watch_once(&cluster, &selection, &mut version, &seen).await else { continue };
        lock(&seen).is_open = false;
        if matches!(error.code, Some(403 | 410)) {
            return;
        }
        sleep(RETRY).await;
    }
}

async fn watch_once(
    cluster: &Cluster,
    selection: &PodSelection,
    version: &mut String,
    seen: &Mutex<Seen>,
) -> Result<(), ApiError> {
    let opened = Instant::now();
    let mut events = executor::watch_pods_from(cluster, selection, version).await?;
    lock(seen).is_open = true;
    while let Some(event) = events.next().await {
        let (watched, has_left) = match event? {
            WatchEvent::Added(watched) | WatchEvent::Modified(watched) => (watched, false),
            WatchEvent::Deleted(watched) => (watched, true),
            WatchEvent::Bookmark(bookmark) => {
                *version = bookmark.metadata.resource_version;
                continue;
            }
            WatchEvent::Error(status) => {
                return Err(ApiError { code: Some(status.code), ..ApiError::unanswered(status.message) });
            }
        };
        watched.resource_version().clone_into(version);
        lock(seen).observe(&watched.pod, has_left);
    }
    // kube shows a connection that was dropped as a watch that has ended.
    if opened.elapsed() < RETRY { Err(ApiError::unanswered("the watch ended at once")) } else { Ok(()) }
}
