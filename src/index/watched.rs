//! A pod as a watch brings it.

use std::{borrow::Cow, sync::Arc};

use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{
    Resource,
    core::{ApiResource, DynamicResourceScope},
};
use serde::Deserialize;

use crate::api::pod::{Pod, WirePod};

/// A slim pod in the form that kube's watcher needs.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "WirePod")]
pub struct WatchedPod {
    /// Only `resourceVersion` is set.
    meta: Box<ObjectMeta>,
    /// Whether the pod has really been deleted. A filtered watch also reports as deleted a pod that has only lost a
    /// label.
    pub is_removed: bool,
    pub pod: Arc<Pod>,
}

impl WatchedPod {
    pub fn resource_version(&self) -> &str {
        self.meta.resource_version.as_deref().unwrap_or_default()
    }
}

impl From<WirePod> for WatchedPod {
    fn from(mut wire: WirePod) -> WatchedPod {
        let meta = Box::new(ObjectMeta { resource_version: wire.take_version(), ..ObjectMeta::default() });
        WatchedPod { meta, is_removed: wire.is_removed(), pod: Arc::new(wire.into()) }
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
