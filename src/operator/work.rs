//! What an operator does while it leads: it runs the controllers, and publishes their events.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, channel::mpsc, future::pending};
use tokio::task::JoinSet;

use super::{files::Files, options::Options, triggers::Triggers};
use crate::{
    api,
    controllers::{
        files::sweeper::Sweeper,
        jobs::JobController,
        later_kinds,
        ttl::{self, TtlController},
    },
    executor::{Cluster, publish_events},
    metrics::METRICS,
    planner::{Runner, Settings},
};

const EVENT_QUEUE: usize = 4096;
/// At shutdown, the events that are still queued get this long to be published.
const EVENT_GRACE: Duration = Duration::from_millis(500);

/// Runs the controllers until `shutdown`. `instance` must differ from that of every other operator process.
pub async fn run(
    cluster: Cluster,
    options: Options,
    files: Option<Files>,
    triggers: Option<Triggers>,
    instance: String,
    shutdown: impl Future<Output = ()>,
) {
    let scopes = options.scopes();
    let (events, queued_events) = mpsc::channel(EVENT_QUEUE);
    // Dropping a set ends its tasks.
    let (mut publishing, mut beside_jobs) = (JoinSet::new(), JoinSet::new());
    publishing.spawn(publish_events(cluster.clone(), instance.clone(), queued_events));
    let reaper =
        |kind| TtlController::new(&cluster, kind, &options.ttl_kinds, &scopes, options.ttl_dry_run, events.clone());
    for kind in options.ttl_kinds.iter().cloned().chain([ttl::Kind::EphemeralJob(options.api_group)]) {
        beside_jobs.spawn(reaper(kind).run());
    }
    // An operator for some namespaces leaves cluster jobs alone.
    let cluster_jobs = if scopes == [None] {
        later_kinds::served(cluster.clone(), api::cluster_jobs(), None).boxed()
    } else {
        pending().boxed()
    };
    let (cluster_jobs, their_reaper) = (cluster_jobs.shared(), reaper(ttl::Kind::ClusterEphemeralJob));
    beside_jobs.spawn(cluster_jobs.clone().then(|()| their_reaper.run()));
    if let Some(triggers) = triggers {
        beside_jobs.spawn(triggers.run(&cluster, &options, instance.clone(), files.is_some(), events.clone()));
    }
    let settings = Settings {
        writer: instance,
        stop_image: options.stop_image.map(Arc::from),
        runner: Runner::Operator,
        lends_rights: true,
        requires_policy: options.require_policy,
        files: files.as_ref().map(|it| it.settings.clone()),
    };
    let (group, work) = (options.api_group, files.as_ref().map(|it| it.work.clone()));
    let jobs = JobController::new(&cluster, group, settings, work, events);
    if let Some(store) = files.and_then(|it| it.store) {
        beside_jobs.spawn(Sweeper { cluster: cluster.clone(), store, group, deletions: jobs.deletions.clone() }.run());
    }
    let _leading = Leading::begin();
    let first_failure = async {
        while let Some(ended) = beside_jobs.join_next().await {
            if let Err(error) = ended {
                return Some(error);
            }
        }
        None
    };
    tokio::select! {
        biased;
        () = jobs.run(&scopes, cluster_jobs, shutdown) => {}
        // It is better to be restarted than to go on, healthy to all appearances, and delete nothing.
        Some(error) = first_failure => panic!("a controller has ended: {error}"),
    }
    drop(beside_jobs);
    _ = tokio::time::timeout(EVENT_GRACE, publishing.join_all()).await;
}

/// Sets the leader metric for as long as it lives. It is a guard because [`run`] is dropped halfway when the lease is
/// lost.
struct Leading;

impl Leading {
    fn begin() -> Leading {
        METRICS.leader.inc();
        Leading
    }
}

impl Drop for Leading {
    fn drop(&mut self) {
        METRICS.leader.dec();
    }
}
