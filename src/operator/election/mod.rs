//! Leader election on a Lease.
//!
//! Nobody compares clocks: a standby takes a lease that it has seen unchanged for its duration, and a leader counts its
//! tenure from when it sent its last renewal that was accepted.

#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout, timeout_at},
};
use tracing::{info, warn};

use crate::{
    api::error::ApiError,
    executor::{Cluster, Collection},
    text,
};

const LEASE: Duration = Duration::from_secs(15);
/// The rest of the lease is for writes that are on their way.
const TENURE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Short enough that a connection gone silent costs one try, not the tenure.
const TRY_FOR: Duration = Duration::from_secs(4);
const RELEASE_WITHIN: Duration = Duration::from_secs(1);

pub struct Election {
    /// A connection of its own: a renewal waits neither for the rate limit nor behind other requests.
    cluster: Cluster,
    leases: Collection,
    name: String,
    identity: String,
    /// The lease as we last wrote it.
    ours: Option<Lease>,
    /// The lease as somebody else last wrote it, and when we first saw that.
    theirs: Option<(LeaseSpec, Instant)>,
    /// An error is logged only if it differs from this one.
    last_error: Option<String>,
}

enum Standing {
    /// We lead until this time, unless the lease is renewed.
    Leading(Instant),
    Following,
    Unknown,
}

impl Election {
    pub fn new(cluster: Cluster, namespace: &str, name: String, identity: String) -> Election {
        let leases = Collection::of::<Lease>(Some(namespace));
        Election { cluster, leases, name, identity, ours: None, theirs: None, last_error: None }
    }

    /// Runs `work` whenever we lead, and drops it when we no longer do. It is told when its tenure ends, and is to end
    /// by itself after `shutdown`.
    pub async fn run<F: Future<Output = ()>>(
        mut self,
        shutdown: impl Future<Output = ()>,
        mut work: impl FnMut(watch::Receiver<Instant>) -> F,
    ) {
        let mut shutdown = std::pin::pin!(shutdown);
        loop {
            let tenure = tokio::select! {
                biased;
                () = &mut shutdown => break,
                end = self.acquire() => watch::Sender::new(end),
            };
            info!(lease = self.name, identity = self.identity, "leading");
            tokio::select! {
                biased;
                why = self.keep(&tenure) => warn!("lost the lease, and stopped working: {why}"),
                () = work(tenure.subscribe()) => break,
            }
        }
        if !matches!(timeout(RELEASE_WITHIN, self.release()).await, Ok(Ok(()))) {
            warn!("could not release the lease; it ends by itself within {LEASE:?}");
        }
    }

    async fn acquire(&mut self) -> Instant {
        loop {
            if let Standing::Leading(end) = self.contend().await {
                return end;
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Renews the lease until it is lost, and returns why it was.
    async fn keep(&mut self, tenure: &watch::Sender<Instant>) -> &'static str {
        let mut pause = RENEW_EVERY;
        loop {
            let end = *tenure.borrow();
            sleep_until(end.min(Instant::now() + pause)).await;
            match timeout_at(end, self.contend()).await {
                Ok(Standing::Leading(end)) => {
                    tenure.send_replace(end);
                    pause = RENEW_EVERY;
                }
                Ok(Standing::Following) => return "another operator has it",
                Ok(Standing::Unknown) if Instant::now() < end => pause = LOOK_EVERY / 2,
                Ok(Standing::Unknown) | Err(_) => return "it could not be renewed in time",
            }
        }
    }

    async fn contend(&mut self) -> Standing {
        let answer = timeout(TRY_FOR, self.take_or_renew()).await;
        match answer.unwrap_or_else(|_| Err(ApiError::unanswered(format!("no answer within {TRY_FOR:?}")))) {
            Ok(standing) => {
                self.last_error = None;
                standing
            }
            Err(error) => {
                let why = text::line(&error.message, 500);
                if !error.is_conflict() && self.last_error.replace(why.clone()).as_ref() != Some(&why) {
                    warn!(lease = self.name, "cannot read or write the lease: {why}");
                }
                Standing::Unknown
            }
        }
    }

    async fn take_or_renew(&mut self) -> Result<Standing, ApiError> {
        let mut lease = self.current().await?;
        if self.is_held_by_another(&lease) {
            return Ok(Standing::Following);
        }
        let (sent, now) = (Instant::now(), Some(MicroTime(self.cluster.now())));
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(LEASE.as_secs() as i32);
        self.ours = Some(self.write(&lease).await?);
        self.theirs = None;
        Ok(Standing::Leading(sent + TENURE))
    }

    /// A lease that was deleted is waited out too, since its holder may not know yet.
    fn is_held_by_another(&mut self, lease: &Lease) -> bool {
        if let Some(spec) = &lease.spec {
            let Some(holder) = spec.holder_identity.as_ref().filter(|it| !it.is_empty() && **it != self.identity)
            else {
                self.theirs = None;
                return false;
            };
            let known = self.theirs.as_ref().map(|(known, _)| known);
            if known.is_none_or(|known| known.holder_identity != spec.holder_identity) {
                info!(leader = text::line(holder, 300), "standing by");
            }
            if known != Some(spec) {
                self.theirs = Some((spec.clone(), Instant::now()));
            }
        }
        self.theirs.as_ref().is_some_and(|(spec, since)| {
            let seconds = spec.lease_duration_seconds.and_then(|it| it.try_into().ok());
            since.elapsed() < seconds.map_or(LEASE, Duration::from_secs)
        })
    }

    async fn release(&mut self) -> Result<(), ApiError> {
        let mut lease = self.current().await?;
        let Some(spec) = lease.spec.as_mut().filter(|it| it.holder_identity.as_ref() == Some(&self.identity)) else {
            return Ok(());
        };
        spec.holder_identity = None;
        self.write(&lease).await.map(drop)
    }

    /// A lease that does not exist has no spec and no version.
    async fn current(&mut self) -> Result<Lease, ApiError> {
        if let Some(lease) = self.ours.take() {
            return Ok(lease);
        }
        match self.cluster.call(self.leases.get(&self.name)).await {
            Err(error) if error.is_not_found() => Ok(Lease {
                metadata: ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() },
                spec: None,
            }),
            answer => answer,
        }
    }

    async fn write(&self, lease: &Lease) -> Result<Lease, ApiError> {
        match lease.metadata.resource_version {
            Some(_) => self.cluster.call(self.leases.replace(&self.name, lease)).await,
            None => self.cluster.call(self.leases.create(lease)).await,
        }
    }
}
