//! The pods of one namespace, kept only while it has an unfinished job.

use std::{borrow::Cow, sync::Arc};

use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};
use kube::{
    Resource,
    core::{ApiResource, DynamicResourceScope},
    runtime::watcher::Event,
};
use serde::Deserialize;

use crate::{
    api::{
        Uid,
        error::ApiError,
        pod::{Pod, WirePod},
    },
    planner::Planner,
    watch_cache::WatchCache,
};

#[derive(Default)]
pub struct PodIndex {
    /// They are kept without their termination messages.
    pods: WatchCache<Uid, Arc<Pod>>,
    listed: bool,
}

pub enum Change {
    /// `whole` is for the jobs that have a container in the pod. Anyone else is given `kept`.
    Changed {
        whole: Arc<Pod>,
        kept: Arc<Pod>,
    },
    Deleted(Arc<Pod>),
    /// A list is complete. It reports no deletions, so these are the pods that it no longer had.
    Listed {
        vanished: Vec<Uid>,
    },
}

impl PodIndex {
    pub fn resource() -> ApiResource {
        ApiResource::erase::<core::Pod>(&())
    }

    /// There is no change if nothing that a job reads has changed.
    pub fn apply(&mut self, event: Event<WatchedPod>) -> Option<Change> {
        match event {
            Event::Init => {
                self.pods.begin_list();
                None
            }
            Event::Apply(WatchedPod { pod: whole, .. }) | Event::InitApply(WatchedPod { pod: whole, .. }) => {
                let kept = whole.abridge().map_or_else(|| whole.clone(), Arc::new);
                // Planners share the copy that is known, so that one stays if it is still right.
                let unchanged = self.pods.get(&kept.uid).filter(|known| **known == kept).cloned();
                let stays = unchanged.as_ref().unwrap_or(&kept);
                self.pods.insert(stays.uid.clone(), stays.clone());
                unchanged.is_none().then_some(Change::Changed { whole, kept })
            }
            Event::Delete(WatchedPod { pod, .. }) => {
                self.pods.remove(&pod.uid);
                Some(Change::Deleted(pod))
            }
            Event::InitDone => {
                self.listed = true;
                Some(Change::Listed { vanished: self.pods.end_list() })
            }
        }
    }

    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.values()
    }

    pub fn is_listed(&self) -> bool {
        self.listed
    }
}

/// Returns whether the change concerns the planner's job.
pub fn tell(planner: &mut Planner, change: &Result<Change, ApiError>, now: Timestamp) -> bool {
    match change {
        Ok(Change::Changed { whole, kept }) => {
            planner.pod_changed(if whole.is_injected_by(&planner.job().id.uid) { whole } else { kept }, now)
        }
        Ok(Change::Deleted(pod)) => planner.pod_deleted(pod, now),
        Ok(Change::Listed { vanished }) => {
            vanished.iter().for_each(|uid| planner.pod_vanished(uid, now));
            planner.pods_listed();
            true
        }
        Err(error) => {
            planner.pods_unavailable(error, now);
            true
        }
    }
}

/// A slim pod in the form that kube's watcher needs.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "WirePod")]
pub struct WatchedPod {
    /// Only the version.
    meta: Box<ObjectMeta>,
    pub pod: Arc<Pod>,
}

impl From<WirePod> for WatchedPod {
    fn from(mut wire: WirePod) -> WatchedPod {
        let meta = Box::new(ObjectMeta { resource_version: wire.take_version(), ..ObjectMeta::default() });
        WatchedPod { meta, pod: Arc::new(wire.into()) }
    }
}

impl Resource for WatchedPod {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(_: &ApiResource) -> Cow<'_, str> {
        core::Pod::kind(&())
    }

    fn group(_: &ApiResource) -> Cow<'_, str> {
        core::Pod::group(&())
    }

    fn version(_: &ApiResource) -> Cow<'_, str> {
        core::Pod::version(&())
    }

    fn plural(_: &ApiResource) -> Cow<'_, str> {
        core::Pod::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
