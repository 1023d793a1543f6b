//! Deletes finished objects when their TTL has passed. One controller serves every kind, each in a task of its own.

mod deletion;
mod discovery;
mod expiry;
mod kinds;
mod labels;
mod queue;
mod watches;

use std::{collections::BTreeMap, time::Duration};

use futures::{
    StreamExt,
    channel::mpsc,
    future::ready,
    stream::{self, AbortHandle, BoxStream, FuturesUnordered, SelectAll},
};
use k8s_openapi::api::core::v1::{Namespace, ObjectReference};
pub use kinds::Kind;
use kube::core::ApiResource;
use tokio::time::sleep;
use tracing::{info, warn};

use self::{
    deletion::Deleter,
    expiry::Facts,
    labels::Labels,
    queue::{DeletionQueue, Key},
    watches::{Scope, changes},
};
use crate::{
    api::event::Notice,
    executor::{Cluster, Event, Selection},
    metrics::METRICS,
};

const AT_ONCE: usize = 16;
/// Timers run on the monotonic clock and TTLs on the wall clock, which can jump. Looking again costs no request.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

enum Input {
    Object(Key, Option<Facts>),
    Namespace(Key, Option<Labels>),
    /// An object that may own pods, and whether that object is unfinished.
    Owner(Key, bool),
    KindIsGone,
}

pub struct TtlController {
    cluster: Cluster,
    kind: Kind,
    /// The kinds that are watched because they own pods.
    watched_owners: Vec<Kind>,
    scopes: Vec<Scope>,
    dry_run: bool,
    events: mpsc::Sender<Event>,
    queue: DeletionQueue,
    inputs: SelectAll<BoxStream<'static, Input>>,
    /// The watches on the kind's own objects, each with its number.
    watches: BTreeMap<Selection, (u64, AbortHandle)>,
    watches_made: u64,
}

impl TtlController {
    pub fn new(
        cluster: &Cluster,
        kind: Kind,
        kinds: &[Kind],
        scopes: &[Scope],
        dry_run: bool,
        events: mpsc::Sender<Event>,
    ) -> Self {
        let mut queue = DeletionQueue::default();
        queue.owner_kinds = kinds.iter().filter(|it| **it != Kind::BatchJob).cloned().chain([Kind::BatchJob]).collect();
        TtlController {
            cluster: cluster.clone(),
            dry_run: dry_run && kind.is_opt_in(),
            kind,
            watched_owners: Vec::new(),
            scopes: scopes.to_vec(),
            events,
            queue,
            inputs: SelectAll::new(),
            watches: BTreeMap::new(),
            watches_made: 0,
        }
    }

    /// Ends only if the kind can never be served.
    pub async fn run(mut self) {
        loop {
            let (resource, is_namespaced) = discovery::discover(&self.cluster, &self.kind).await;
            if !is_namespaced && self.scopes != [None] {
                return warn!(
                    kind = self.kind.name(),
                    "this kind has no namespace, so it is left alone under --namespace"
                );
            }
            if self.kind.is_opt_in() {
                info!(kind = self.kind.name(), dry_run = self.dry_run, "watching for what has finished");
            }
            if self.kind.is_opt_in() && is_namespaced {
                self.watch_surroundings();
            }
            self.reap(resource).await;
            self = TtlController::new(
                &self.cluster,
                self.kind,
                &self.queue.owner_kinds,
                &self.scopes,
                self.dry_run,
                self.events,
            );
            sleep(discovery::LOOK_EVERY).await;
        }
    }

    /// Deletes objects as they expire. Returns when the kind's CustomResourceDefinition has been deleted.
    async fn reap(&mut self, resource: ApiResource) {
        let (cluster, kind) = (self.cluster.clone(), self.kind.clone());
        let owner_kinds = self.queue.owner_kinds.clone();
        let deleter = &Deleter {
            cluster,
            kind,
            resource,
            owner_kinds,
            dry_run: self.dry_run,
            namespace_reads: Default::default(),
        };
        let mut attempts = FuturesUnordered::new();
        self.tend_watches(&deleter.resource);
        loop {
            for (key, notice) in std::mem::take(&mut self.queue.warnings) {
                self.warn(&deleter.resource, &key, notice);
            }
            while attempts.len() < AT_ONCE
                && let Some((key, since)) = self.queue.take_due(self.cluster.now())
            {
                attempts.push(async move { (deleter.attempt(&key, since).await, key) });
            }
            let timer = self.queue.next_timer().filter(|_| attempts.len() < AT_ONCE);
            let wait = timer.map(|time| self.cluster.time_until(time).min(LONGEST_SLEEP));
            tokio::select! {
                biased;
                Some((attempt, key)) = attempts.next() => self.queue.attempted(&key, attempt, self.cluster.now()),
                Some(input) = self.inputs.next() => match input {
                    Input::Object(key, facts) => self.object_seen(key, facts),
                    Input::Namespace(key, labels) => self.namespace_seen(&deleter.resource, key, labels),
                    Input::Owner(key, is_unfinished) => self.queue.owner_seen(key.uid, is_unfinished),
                    Input::KindIsGone => return,
                },
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => {}
            }
        }
    }

    /// Watches the other objects that bear on an expiry: namespaces for their labels, and for pods also Jobs.
    fn watch_surroundings(&mut self) {
        for scope in &self.scopes {
            let fields = scope.as_ref().map(|name| format!("metadata.name={name}")).unwrap_or_default();
            let namespaces =
                changes(&self.cluster, &namespaces(), &Selection { fields, ..Selection::default() }, |it| {
                    Some(Labels::of(&it.metadata)).filter(|labels| *labels != Labels::default())
                });
            self.inputs
                .push(namespaces.filter_map(|it| ready(it.ok().map(|(key, it)| Input::Namespace(key, it)))).boxed());
        }
        if self.kind == Kind::Pod {
            self.watch_owners(Kind::BatchJob);
        }
    }

    /// No label can narrow a watch of owners, so a custom kind gets one only when a pod turns out to wait for it.
    fn object_seen(&mut self, key: Key, facts: Option<Facts>) {
        if let Some(owner) = facts.as_ref().and_then(|facts| facts.owner.as_ref()) {
            let is_wanted = |kind: &&Kind| kind.may_be_of(owner) && !self.watched_owners.contains(kind);
            let wanted: Vec<_> = self.queue.owner_kinds.iter().filter(is_wanted).cloned().collect();
            for kind in wanted {
                self.watch_owners(kind);
            }
        }
        self.queue.object_seen(key, facts);
    }

    fn watch_owners(&mut self, kind: Kind) {
        for scope in &self.scopes {
            let owners = watches::unfinished(self.cluster.clone(), kind.clone(), scope.clone());
            self.inputs.push(owners.map(|(key, is_unfinished)| Input::Owner(key, is_unfinished)).boxed());
        }
        self.watched_owners.push(kind);
    }

    fn namespace_seen(&mut self, resource: &ApiResource, key: Key, labels: Option<Labels>) {
        let before = self.queue.namespace(&key.name);
        let is_new = |complaint: &&str| Some(*complaint) != before.and_then(Labels::complaint);
        if let Some(complaint) = labels.as_ref().and_then(Labels::complaint).filter(is_new) {
            // The event is recorded in the namespace itself, where the namespace's users look for events.
            self.warn(&namespaces(), &Key { namespace: key.name.clone(), ..key.clone() }, queue::unreadable(complaint));
        }
        if self.queue.namespace_seen(key, labels) {
            self.tend_watches(resource);
        }
    }

    fn tend_watches(&mut self, resource: &ApiResource) {
        let wanted = watches::wanted(&self.kind, &self.scopes, self.queue.labelled_namespaces());
        for (_, (number, stop)) in self.watches.extract_if(.., |selection, _| !wanted.contains(selection)) {
            stop.abort();
            self.queue.watch_ended(number);
        }
        for selection in wanted {
            if self.watches.contains_key(&selection) {
                continue;
            }
            self.watches_made += 1;
            let (kind, watch, can_go) = (self.kind.clone(), self.watches_made, self.kind.resource().is_err());
            let keep = move |object: &_| {
                Some(kind.facts(object)).filter(|facts| facts.finish.is_some() || facts.labels.complaint().is_some())
            };
            let inputs = changes(&self.cluster, resource, &selection, keep).filter_map(move |change| {
                ready(match change {
                    Ok((key, facts)) => Some(Input::Object(Key { watch, ..key }, facts)),
                    Err(error) => (can_go && error.is_not_found()).then_some(Input::KindIsGone),
                })
            });
            let (inputs, stop) = stream::abortable(inputs);
            self.inputs.push(inputs.boxed());
            self.watches.insert(selection, (watch, stop));
        }
    }

    fn warn(&mut self, resource: &ApiResource, key: &Key, notice: Notice) {
        let kind = self.kind.name();
        warn!(kind, object = %key, reason = notice.reason, "{}", notice.message);
        if notice.reason == queue::CANNOT_DELETE {
            METRICS.ttl_refused(&kind);
        }
        let about = ObjectReference {
            api_version: Some(resource.api_version.clone()),
            kind: Some(resource.kind.clone()),
            namespace: Some(key.namespace.to_string()).filter(|it| !it.is_empty()),
            name: Some(key.name.to_string()),
            uid: Some(key.uid.to_string()),
            ..ObjectReference::default()
        };
        // A full queue drops the event.
        _ = self.events.try_send(Event { about, notice });
    }
}

fn namespaces() -> ApiResource {
    ApiResource::erase::<Namespace>(&())
}
