//! One attempt to delete an object: read it from the API server, check its expiry again, and delete only the version
//! that was read.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use k8s_openapi::{api::core::v1::Namespace, jiff::Timestamp};
use kube::{
    api::{ListParams, Preconditions},
    core::ApiResource,
};
use tracing::info;

use super::{
    discovery::look_up,
    expiry::{Due, Expiry, Owner, Source},
    kinds::Kind,
    labels::Labels,
    queue::{Attempt, Key},
};
use crate::{
    api::{error::ApiError, raw::RawObject},
    executor::{Cluster, Collection},
    metrics::METRICS,
    time::after,
};

/// Deletions share one read of their namespace for this long, so that a backlog costs only two requests for each
/// object.
const NAMESPACE_READ_LASTS: Duration = Duration::from_millis(500);

type NamespaceRead = Shared<BoxFuture<'static, Result<Labels, ApiError>>>;

pub struct Deleter {
    pub cluster: Cluster,
    pub kind: Kind,
    pub resource: ApiResource,
    pub owner_kinds: Vec<Kind>,
    pub dry_run: bool,
    /// The latest read of each namespace, and when it was sent.
    pub namespace_reads: Mutex<BTreeMap<Arc<str>, (Timestamp, NamespaceRead)>>,
}

impl Deleter {
    /// `since` is when the object's timer fired.
    pub async fn attempt(&self, key: &Key, since: Timestamp) -> Attempt {
        self.try_delete(key, since).await.unwrap_or_else(Attempt::Failed)
    }

    async fn try_delete(&self, key: &Key, since: Timestamp) -> Result<Attempt, ApiError> {
        let objects = Collection::new(&self.resource, Some(&*key.namespace).filter(|it| !it.is_empty()));
        let live: RawObject = self.cluster.call(objects.get(&key.name)).await?;
        let facts = self.kind.facts(&live);
        if live.metadata.uid.as_deref() != Some(&key.uid) {
            return Ok(Attempt::NotDue);
        }
        if let Some(owner) = &facts.owner
            && let Some(kept) = self.is_kept_for(owner, key).await?
        {
            return Ok(kept);
        }
        // A deletion's preconditions cannot cover the namespace's labels, so the namespace is read last, after any wait
        // for the rate limit.
        let reserved = self.cluster.reserve().await;
        let namespace = match facts.leaves_it_to_the_namespace() && !key.namespace.is_empty() {
            true => Some(self.read_namespace(&key.namespace, since).await?),
            false => None,
        };
        let due = match facts.expiry(namespace.as_ref()) {
            Expiry::At(due) if due.time <= self.cluster.now() => due,
            Expiry::At(_) | Expiry::Undated | Expiry::Never => return Ok(Attempt::NotDue),
        };
        if !self.dry_run {
            let preconditions =
                Preconditions { uid: live.metadata.uid, resource_version: live.metadata.resource_version };
            let params = self.kind.delete_params().preconditions(preconditions);
            reserved.write(objects.delete(&key.name, &params)).await?;
        }
        self.report(key, due);
        Ok(Attempt::Deleted)
    }

    /// Says why the object must stay for its owner. None means that the owner has finished or gone.
    async fn is_kept_for(&self, owner: &Owner, key: &Key) -> Result<Option<Attempt>, ApiError> {
        for kind in self.owner_kinds.iter().filter(|kind| kind.may_be_of(owner)) {
            let found = look_up(&self.cluster, kind).await?.filter(|(resource, _)| resource.kind == owner.kind);
            let Some((resource, is_namespaced)) = found else { continue };
            // The owner is listed instead of fetched by name, because a 404 may come from a proxy, and an owner
            // reference's name may hold any characters.
            let name = owner.name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            let params = ListParams::default().fields(&format!("metadata.name={name}"));
            let owners = Collection::new(&resource, is_namespaced.then_some(&key.namespace));
            let List { items } = self.cluster.call(owners.list(&params)).await?;
            let needs_it =
                |live: &RawObject| live.metadata.uid.as_deref() == Some(&owner.uid) && !kind.has_finished(live);
            return Ok(items.iter().any(needs_it).then_some(Attempt::NotDue));
        }
        Ok(Some(Attempt::OwnerUnknown))
    }

    fn read_namespace(&self, name: &Arc<str>, since: Timestamp) -> NamespaceRead {
        let now = self.cluster.now();
        let mut reads = self.namespace_reads.lock().unwrap_or_else(PoisonError::into_inner);
        reads.retain(|_, (sent, _)| (*sent..after(*sent, NAMESPACE_READ_LASTS)).contains(&now));
        if let Some((_, read)) = reads.get(name).filter(|(sent, _)| *sent >= since) {
            return read.clone();
        }
        let (cluster, request) = (self.cluster.clone(), Collection::of::<Namespace>(None).get(name));
        let read = async move { Ok(Labels::of(&cluster.call::<RawObject>(request).await?.metadata)) }.boxed().shared();
        reads.insert(name.clone(), (now, read.clone()));
        read
    }

    fn report(&self, key: &Key, due: Due) {
        let kind = self.kind.name();
        let lateness = self.cluster.now().duration_since(due.time).try_into().unwrap_or_default();
        METRICS.ttl_deleted(&kind, due.failed, self.dry_run, lateness);
        info!(
            kind,
            object = %key,
            "{}: it {}, and the TTL of {} s in {} ended at {}",
            if self.dry_run { "would delete" } else { "deleted" },
            if due.failed { "failed" } else { "succeeded" },
            due.ttl.as_secs(),
            match due.source {
                Source::Spec => "its spec",
                Source::Label => "its label",
                Source::Namespace => "its namespace's label",
            },
            due.time,
        );
    }
}

#[derive(serde::Deserialize)]
struct List {
    items: Vec<RawObject>,
}

impl std::fmt::Display for Key {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}{}{}", self.namespace, if self.namespace.is_empty() { "" } else { "/" }, self.name)
    }
}
