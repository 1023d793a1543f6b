//! Waits for a kind that the definitions and roles of an earlier release lack.

use std::{sync::Arc, time::Duration};

use kube::{api::ListParams, core::ApiResource};
use serde::de::IgnoredAny;
use tracing::{info, warn};

use crate::{
    executor::{Cluster, Collection},
    text,
};

const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Completes once the kind can be listed in this namespace, or in all. Until then the operator serves its other kinds.
pub async fn served(cluster: Cluster, resource: ApiResource, namespace: Option<Arc<str>>) {
    let (objects, kind) = (Collection::new(&resource, namespace.as_deref()), &resource.kind);
    let (one, mut said) = (ListParams::default().limit(1), None);
    while let Err(error) = cluster.call::<IgnoredAny>(objects.list(&one)).await {
        match error.code {
            code if code == said => {}
            Some(404) => info!("{kind}s will be served once their definition is installed"),
            Some(403) => warn!("{kind}s are not served: {}", text::line(&error.message, 500)),
            // Any other error also hits the operator's other watches, which report it.
            _ => {}
        }
        said = error.code;
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
