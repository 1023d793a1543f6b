//! Checks at start that the cluster is ready for the operator, and says what to do if it is not.

use std::time::Duration;

use kube::{Resource, core::ApiResource};
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::Options;
use crate::{
    api::{self, Group, raw::RawObject},
    executor::Cluster,
    planner::text,
};

/// Definitions are served a moment after they are applied.
const JUST_APPLIED: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum NotReady {
    #[error(
        "the cluster does not have {kind}. Install the definitions with:\n\n    ejob-operator manifests{flag} | kubectl apply -f -\n"
    )]
    NotInstalled { kind: String, flag: String },
    #[error("cannot list {kind}: {why}")]
    NotAllowed { kind: String, why: String },
}

/// Waits for as long as the API server does not answer.
pub async fn check(cluster: &Cluster, options: &Options) -> Result<(), NotReady> {
    for scope in options.scopes() {
        for resource in [options.api_group.jobs(), api::pages()] {
            check_served(cluster, options.api_group, &resource, scope.as_deref()).await?;
        }
    }
    Ok(())
}

async fn check_served(
    cluster: &Cluster,
    group: Group,
    resource: &ApiResource,
    scope: Option<&str>,
) -> Result<(), NotReady> {
    let kind = format!("{}.{}", resource.plural, resource.group);
    let path = format!("{}?limit=1", RawObject::url_path(resource, scope));
    let mut missing_since = None;
    while let Err(error) = cluster.get::<IgnoredAny>(&path).await {
        let why = text::line(&error.message, 500);
        let wait = match error.code {
            Some(404) if missing_since.get_or_insert_with(Instant::now).elapsed() >= JUST_APPLIED => {
                let flag =
                    if group == Group::default() { String::new() } else { format!(" --api-group {}", group.name()) };
                return Err(NotReady::NotInstalled { kind, flag });
            }
            Some(404) => Duration::from_millis(200),
            Some(401 | 403) => return Err(NotReady::NotAllowed { kind, why }),
            _ => {
                warn!("waiting for the API server: {why}");
                Duration::from_secs(1)
            }
        };
        sleep(error.retry_after.unwrap_or(wait)).await;
    }
    Ok(())
}
