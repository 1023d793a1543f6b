//! Removes the files of jobs that no longer exist, and requests for downloads that have expired.
//!
//! It compares the store with the cluster, and so needs no finalizer, and finds a job that went while no operator ran.

use std::{collections::HashSet, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Namespace;
use kube::api::{DeleteParams, ListParams};
use serde::de::IgnoredAny;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use crate::{
    api::{self, Group, download::VALID_FOR, error::ApiError, raw::RawObject},
    executor::{Cluster, Collection},
    time::after,
    transfer::store::Store,
};

const EVERY: Duration = Duration::from_secs(60);
/// Jobs often go in bursts, and one sweep does for all of them.
const LEAST_PAUSE: Duration = Duration::from_secs(2);
const LIST_LIMIT: u32 = 200;

pub struct Sweeper {
    pub cluster: Cluster,
    pub store: Store,
    pub group: Group,
    /// It is told whenever a job has gone.
    pub deletions: Arc<Notify>,
}

impl Sweeper {
    pub async fn run(self) {
        loop {
            if let Err(why) = self.sweep().await {
                warn!("cannot remove the files of deleted jobs: {why}");
            }
            if let Err(error) = self.delete_expired_downloads().await {
                warn!("cannot delete expired EphemeralJobDownloads: {error}");
            }
            sleep(LEAST_PAUSE).await;
            _ = timeout(EVERY, self.deletions.notified()).await;
        }
    }

    /// A namespace that fails does not keep the others from being swept.
    async fn sweep(&self) -> Result<(), String> {
        let mut swept = Ok(());
        for scope in self.store.scopes().await.map_err(|error| error.to_string())? {
            swept = swept.and(self.sweep_in(scope.as_deref()).await);
        }
        swept
    }

    /// The store is listed first. A job has files only after it was created, so one that a later list lacks has gone for good.
    async fn sweep_in(&self, scope: Option<&str>) -> Result<(), String> {
        let stored = self.store.jobs_in(scope).await.map_err(|error| error.to_string())?;
        if stored.is_empty() {
            return Ok(());
        }
        let existing = self.jobs_in(scope).await.map_err(|error| error.message)?;
        for uid in stored.iter().filter(|uid| !existing.contains(*uid)) {
            self.store.remove_job(scope, uid).await.map_err(|error| error.to_string())?;
            info!(namespace = scope, uid, "removed the files of a deleted job");
        }
        Ok(())
    }

    /// Their UIDs.
    async fn jobs_in(&self, scope: Option<&str>) -> Result<HashSet<String>, ApiError> {
        let (jobs, mut uids) = (Collection::new(&self.group.jobs_in(scope), scope), HashSet::new());
        let add = |job: RawObject| uids.extend(job.metadata.uid);
        let Err(error) = self.cluster.list(&jobs, ListParams::default().limit(LIST_LIMIT), add).await else {
            return Ok(uids);
        };
        // A namespace that has been deleted takes the operator's Role there with it.
        let Some(namespace) = scope.filter(|_| error.is_from_rbac()) else { return Err(error) };
        match self.cluster.call::<IgnoredAny>(Collection::of::<Namespace>(None).get(namespace)).await {
            Err(gone) if gone.is_not_found() => Ok(HashSet::new()),
            Ok(_) | Err(_) => Err(error),
        }
    }

    async fn delete_expired_downloads(&self) -> Result<(), ApiError> {
        let (downloads, now, mut expired) = (Collection::new(&api::downloads(), None), self.cluster.now(), Vec::new());
        let add = |RawObject { metadata, .. }| {
            let has_expired = metadata.creation_timestamp.is_some_and(|created| after(created.0, VALID_FOR) < now);
            expired.extend(metadata.name.filter(|_| has_expired));
        };
        self.cluster.list(&downloads, ListParams::default().limit(LIST_LIMIT), add).await?;
        for name in expired {
            match self.cluster.write(downloads.delete(&name, &DeleteParams::default())).await {
                Err(error) if !error.is_not_found() => return Err(error),
                Ok(_) | Err(_) => {}
            }
        }
        Ok(())
    }
}
