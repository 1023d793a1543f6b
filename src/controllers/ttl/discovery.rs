//! Finds a custom kind in the cluster, whenever its definition arrives.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::core::{ApiResource, GroupVersionKind};
use tokio::time::sleep;
use tracing::warn;

use super::kinds::Kind;
use crate::{
    api::error::ApiError,
    executor::{Cluster, Request},
    text,
};

pub const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Waits until the cluster serves the kind, and also returns whether its objects have a namespace.
pub async fn discover(cluster: &Cluster, kind: &Kind) -> (ApiResource, bool) {
    let mut warned = false;
    loop {
        let why = match look_up(cluster, kind).await {
            Ok(Some(found)) => return found,
            Err(error) if !error.is_not_found() => text::line(&error.message, 500),
            _ => "the cluster does not serve it".into(),
        };
        if !std::mem::replace(&mut warned, true) {
            warn!(kind = kind.name(), "waiting for this kind: {why}");
        }
        sleep(LOOK_EVERY).await;
    }
}

/// Returns the kind's resource and whether it is namespaced, if the cluster serves the kind. A kind need not be in its
/// group's preferred version, so each version is tried, in the server's order of preference.
pub async fn look_up(cluster: &Cluster, kind: &Kind) -> Result<Option<(ApiResource, bool)>, ApiError> {
    let (plural, group) = match kind.resource() {
        Ok(resource) => return Ok(Some((resource, *kind != Kind::ClusterEphemeralJob))),
        Err(names) => names,
    };
    for served in cluster.call::<APIGroup>(Request::versions(group)).await?.versions {
        let list: APIResourceList = cluster.call(Request::resources(group, &served.version)).await?;
        if let Some(found) = list.resources.into_iter().find(|resource| resource.name == plural) {
            let kind = GroupVersionKind::gvk(group, &served.version, &found.kind);
            return Ok(Some((ApiResource::from_gvk_with_plural(&kind, plural), found.namespaced)));
        }
    }
    Ok(None)
}
