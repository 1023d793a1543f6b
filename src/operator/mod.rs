//! The `ejob-operator` program.

mod cli;
mod election;
mod http;
mod manifests;
mod startup;

use std::{sync::Arc, time::Duration};

pub use cli::main;
use futures::channel::mpsc;
use tokio::task::JoinSet;

pub use crate::executor::{Cluster, Limits};
use crate::{
    api::{Group, names},
    controllers::{
        jobs::JobController,
        ttl::{self, TtlController},
    },
    executor::publish_events,
    metrics::METRICS,
};

const EVENT_QUEUE: usize = 4096;
/// At shutdown, for the events still queued.
const EVENT_GRACE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// The API group that serves EphemeralJob
    #[arg(long, global = true, value_enum, default_value_t, value_name = "GROUP")]
    api_group: Group,
    /// Serve only this namespace; can be repeated [default: all]
    #[arg(short, long = "namespace", value_name = "NAME", value_parser = names::label)]
    namespaces: Vec<Arc<str>>,
    /// An image with sh, for stopping containers whose own image has none
    #[arg(long, value_name = "IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    stop_image: Option<String>,
    /// Also delete finished objects of this kind, by their TTL labels; can be repeated
    ///
    /// pods, jobs.batch, or PLURAL.GROUP:succeeded=CONDITION,failed=CONDITION, where a condition is TYPE or TYPE=False
    #[arg(long = "ttl-kind", value_name = "KIND")]
    ttl_kinds: Vec<ttl::Kind>,
    /// Only log what --ttl-kind would delete
    #[arg(long)]
    ttl_dry_run: bool,
}

impl Options {
    /// Two sets of conditions for one kind would each delete by their own.
    fn repeated_kind(&self) -> Option<String> {
        let mut names = std::collections::BTreeSet::new();
        self.ttl_kinds.iter().map(ttl::Kind::name).find(|name| !names.insert(name.clone()))
    }

    /// Each namespace once, or None for all of them.
    fn scopes(&self) -> Vec<Option<Arc<str>>> {
        let named: std::collections::BTreeSet<_> = self.namespaces.iter().cloned().map(Some).collect();
        if named.is_empty() { vec![None] } else { named.into_iter().collect() }
    }
}

/// Runs the controllers until `shutdown`. `instance` must differ from that of every other operator process.
pub async fn run(cluster: Cluster, options: Options, instance: String, shutdown: impl Future<Output = ()>) {
    let scopes = options.scopes();
    let (events, queued_events) = mpsc::channel(EVENT_QUEUE);
    // Dropping a set ends its tasks.
    let (mut publishing, mut reaping) = (JoinSet::new(), JoinSet::new());
    publishing.spawn(publish_events(cluster.clone(), instance.clone(), queued_events));
    for kind in options.ttl_kinds.iter().cloned().chain([ttl::Kind::EphemeralJob(options.api_group)]) {
        reaping.spawn(
            TtlController::new(&cluster, kind, &options.ttl_kinds, &scopes, options.ttl_dry_run, events.clone()).run(),
        );
    }
    let stop_image = options.stop_image.map(Arc::from);
    let jobs = JobController::new(&cluster, options.api_group, instance, stop_image, events);
    let _leading = Leading::begin();
    let first_failure = async {
        while let Some(ended) = reaping.join_next().await {
            if let Err(error) = ended {
                return Some(error);
            }
        }
        None
    };
    tokio::select! {
        biased;
        () = jobs.run(&scopes, shutdown) => {}
        // Better to be restarted than to go on, healthy to all appearances, and delete nothing.
        Some(error) = first_failure => panic!("the TTL controller has ended: {error}"),
    }
    drop(reaping);
    _ = tokio::time::timeout(EVENT_GRACE, publishing.join_all()).await;
}

/// Shows in the metrics for as long as it lives: a leader that loses its lease is dropped halfway.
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
