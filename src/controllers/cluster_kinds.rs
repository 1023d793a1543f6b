//! Waits for `ClusterEphemeralJob`, which the definitions and roles of the first release lack.

use std::time::Duration;

use kube::api::ListParams;
use serde::de::IgnoredAny;
use tracing::{info, warn};

use crate::{
    api::cluster_jobs,
    executor::{Cluster, Collection},
    text,
};

const LOOK_EVERY: Duration = Duration::from_secs(5);

/// Completes once `ClusterEphemeralJob`s can be listed. Until then the operator serves only `EphemeralJob`s.
pub async fn served(cluster: Cluster) {
    let (jobs, one, mut said) = (Collection::new(&cluster_jobs(), None), ListParams::default().limit(1), None);
    while let Err(error) = cluster.call::<IgnoredAny>(jobs.list(&one)).await {
        match error.code {
            code if code == said => {}
            Some(404) => info!("ClusterEphemeralJobs will be served once their definition is installed"),
            Some(403) => warn!("ClusterEphemeralJobs are not served: {}", text::line(&error.message, 500)),
            // Any other error also hits the operator's other watches, which report it.
            _ => {}
        }
        said = error.code;
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
