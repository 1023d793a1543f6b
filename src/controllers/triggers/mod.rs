//! One task that feeds the triggers' planners from watches and alerts, and sends their requests.

pub mod alerts;
mod announcements;
mod probe_events;
mod requests;
mod sources;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{
    FutureExt, StreamExt,
    channel::{mpsc, oneshot},
    future::BoxFuture,
    stream::{self, FuturesUnordered},
};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event as WatchEvent;
use tracing::warn;

use self::{
    alerts::{Delivery, Inbox},
    sources::{News, Source, Sources},
};
use super::later_kinds;
use crate::{
    api::{self, Uid, raw::RawObject, trigger::Trigger},
    executor::{Cluster, Event, Selection, watch},
    index::{Change, PodSelection},
    metrics::METRICS,
    planner::{
        Alarm,
        trigger::{Answer, Approvals, TriggerPlanner, TriggerSettings},
    },
    watch_cache::WatchCache,
};

/// Each watch costs the API server a pass over all the pods. A namespace's further triggers share one unfiltered watch.
const MOST_WATCHES: usize = 4;

/// A namespace that the operator serves, or None for all.
type Scope = Option<Arc<str>>;

struct Entry {
    planner: TriggerPlanner,
    /// The selector for which `pods` was chosen, and the watch from which the trigger gets its pods.
    pods: Option<(String, PodSelection)>,
    /// When the planner is to be asked again.
    wakes: Option<Timestamp>,
}

impl Entry {
    fn sources(&self) -> impl Iterator<Item = Source> {
        let Trigger { namespace, spec, .. } = self.planner.trigger();
        let needs_events = spec.as_ref().is_ok_and(|spec| spec.when.liveness_failing.is_some());
        let pods = self.pods.iter().map(|(_, selection)| Source::Pods(selection.clone()));
        pods.chain(needs_events.then(|| Source::ProbeEvents(namespace.as_str().into())))
    }

    fn wake(&mut self) {
        self.wakes = Some(Timestamp::MIN);
    }
}

pub struct TriggerController {
    cluster: Cluster,
    settings: TriggerSettings,
    events: mpsc::Sender<Event>,
    triggers: BTreeMap<Uid, Entry>,
    /// The triggers that each scope's watch has shown, and the scopes that have been listed.
    seen: BTreeMap<Scope, WatchCache<Uid, ()>>,
    listed: BTreeSet<Scope>,
    sources: Sources,
    approvals: Option<Approvals>,
    /// A trigger has come, gone or been edited since the watches were last chosen.
    needs_other_watches: bool,
    answers: FuturesUnordered<BoxFuture<'static, (Uid, Answer)>>,
    /// Alertmanager's requests that wait for a status to be written, each with its answer.
    deliveries: Vec<(oneshot::Sender<usize>, usize)>,
}

impl Drop for TriggerController {
    fn drop(&mut self) {
        METRICS.set_triggers(0, 0);
    }
}

impl TriggerController {
    pub fn new(cluster: &Cluster, settings: TriggerSettings, events: mpsc::Sender<Event>) -> TriggerController {
        let (triggers, seen, listed, answers, deliveries) = Default::default();
        TriggerController {
            cluster: cluster.clone(),
            sources: Sources::new(cluster, settings.group),
            settings,
            events,
            triggers,
            seen,
            listed,
            approvals: None,
            needs_other_watches: false,
            answers,
            deliveries,
        }
    }

    pub async fn run(mut self, scopes: Vec<Scope>, inbox: Inbox) {
        let watch_scope = |scope: &Scope| {
            let (cluster, scope) = (self.cluster.clone(), scope.clone());
            let served = later_kinds::served(cluster.clone(), api::triggers(), scope.clone());
            let events = watch(&cluster, &api::triggers(), &Selection::all_in(scope.clone()));
            served.map(move |()| events.map(move |event| (scope.clone(), event))).flatten_stream().boxed()
        };
        let (mut triggers, mut alerts) = (stream::select_all(scopes.iter().map(watch_scope)), inbox.open());
        loop {
            let wait = self.plan().map_or(Duration::MAX, |time| self.cluster.time_until(time));
            tokio::select! {
                biased;
                Some((uid, answer)) = self.answers.next() => self.update(&uid, |planner, now| planner.answered(answer, now)),
                Some((scope, event)) = triggers.next() => event.into_iter().for_each(|it| self.trigger_event(&scope, it)),
                Some(delivery) = alerts.next() => self.alerted(delivery),
                Some(first) = self.sources.items.next() => {
                    // What has arrived together is judged together.
                    let ready = std::iter::from_fn(|| self.sources.items.next().now_or_never().flatten());
                    for (source, item) in Vec::from_iter([first].into_iter().chain(ready.take(100))) {
                        if let Some(news) = self.sources.take(&source, item, self.cluster.now()) {
                            self.spread(&source, news);
                        }
                    }
                }
                () = tokio::time::sleep(wait) => {}
            }
        }
    }

    fn trigger_event(&mut self, scope: &Scope, event: WatchEvent<RawObject>) {
        let seen = self.seen.entry(scope.clone()).or_default();
        let gone = match event {
            WatchEvent::Init => return seen.begin_list(),
            WatchEvent::Apply(object) | WatchEvent::InitApply(object) => {
                let trigger = Trigger::from(object);
                seen.insert(trigger.uid.clone(), ());
                return self.trigger_seen(trigger);
            }
            WatchEvent::Delete(object) => vec![object.metadata.uid.unwrap_or_default().into()],
            WatchEvent::InitDone => {
                self.listed.insert(scope.clone());
                seen.end_list()
            }
        };
        for uid in gone {
            seen.remove(&uid);
            self.needs_other_watches |= self.triggers.remove(&uid).is_some();
        }
    }

    fn trigger_seen(&mut self, trigger: Trigger) {
        if trigger.status.is_none() {
            warn!(namespace = trigger.namespace, trigger = trigger.name, "cannot fire, as its status does not decode");
        }
        let uid = trigger.uid.clone();
        self.triggers.entry(uid.clone()).or_insert_with(|| Entry {
            planner: TriggerPlanner::new(trigger.clone(), self.settings.clone()),
            pods: None,
            wakes: None,
        });
        self.update(&uid, |planner, _| planner.trigger_changed(trigger));
    }

    /// For a change that may bring a new version of the trigger.
    fn update(&mut self, uid: &Uid, change: impl FnOnce(&mut TriggerPlanner, Timestamp)) {
        let Some(entry) = self.triggers.get_mut(uid) else { return };
        let old = entry.planner.trigger().status.clone();
        change(&mut entry.planner, self.cluster.now());
        entry.wake();
        self.needs_other_watches |= entry.planner.needs_check();
        for event in old.iter().flat_map(|old| announcements::of_change(entry.planner.trigger(), old)) {
            _ = self.events.try_send(event);
        }
    }

    fn alerted(&mut self, Delivery { alerts, stored }: Delivery) {
        // A namespace whose triggers cannot be listed must not hold up the others' alerts.
        let is_known = |namespace: &str| self.listed.contains(&None) || self.listed.contains(&Some(namespace.into()));
        let is_awaited = |namespace: &str| self.seen.contains_key(&Some(namespace.into())) && !is_known(namespace);
        let is_ready = !self.listed.is_empty() && !alerts.iter().any(|alert| is_awaited(&alert.namespace));
        let mut matches = is_ready.then_some(0);
        for entry in self.triggers.values_mut() {
            matches = matches.zip(entry.planner.alerted(&alerts, self.cluster.now())).map(|(sum, more)| sum + more);
            entry.wake();
        }
        self.deliveries.extend(matches.map(|matches| (stored, matches)));
    }

    fn spread(&mut self, source: &Source, news: News) {
        let now = self.cluster.now();
        let concerned = self.triggers.values_mut().filter(|entry| entry.sources().any(|it| it == *source));
        match news {
            News::Approvals | News::Access => self.check_all(),
            News::Probe(failure) => {
                concerned.for_each(|entry| {
                    if entry.planner.probe_failed(&failure, now) {
                        entry.wake();
                    }
                });
            }
            News::Pods(changes) => {
                for entry in concerned {
                    if changes.iter().filter(|change| tell(&mut entry.planner, change, now)).count() > 0 {
                        entry.wake();
                    }
                }
            }
        }
    }

    fn check_all(&mut self) {
        self.approvals = self.sources.approvals();
        for entry in self.triggers.values_mut() {
            self.approvals.iter().for_each(|approvals| entry.planner.check_against(approvals, self.cluster.now()));
            entry.wake();
        }
    }

    /// Gives each trigger that is new or has been edited its watches and their pods, and ends the watches that none needs.
    fn choose_watches(&mut self) {
        let mut in_use = BTreeSet::from_iter(self.triggers.values().filter_map(|it| Some(it.pods.as_ref()?.1.clone())));
        for entry in self.triggers.values_mut() {
            let Trigger { namespace, spec, .. } = entry.planner.trigger();
            let labels = spec.as_ref().ok().map(|spec| spec.selector.to_string());
            if labels.as_ref() != entry.pods.as_ref().map(|(labels, _)| labels) {
                entry.pods = labels.map(|labels| {
                    let own = PodSelection {
                        namespace: Some(namespace.as_str().into()),
                        labels: labels.clone(),
                        ..PodSelection::default()
                    };
                    let is_crowded = in_use.iter().filter(|it| it.namespace == own.namespace).count() >= MOST_WATCHES;
                    let selection = if is_crowded && !in_use.contains(&own) { own.widened() } else { own };
                    in_use.insert(selection.clone());
                    (labels, selection)
                });
            }
        }
        let approvals = if self.triggers.is_empty() { Vec::new() } else { self.sources.of_approvals() };
        self.sources.run_only(self.triggers.values().flat_map(Entry::sources).chain(approvals).collect());
        self.approvals = self.sources.approvals();
        let now = self.cluster.now();
        for Entry { planner, pods, .. } in self.triggers.values_mut() {
            if let Some(index) = pods.as_ref().filter(|_| !planner.has_pods()).and_then(|(_, it)| self.sources.pods(it))
            {
                index.pods().for_each(|pod| _ = planner.pod_changed(pod, now));
                if index.is_listed() {
                    planner.pods_listed();
                }
            }
            if let Some(approvals) = self.approvals.as_ref().filter(|_| planner.needs_check()) {
                planner.check_against(approvals, now);
            }
        }
    }

    /// Sends the requests that are due, and returns when there may be more.
    fn plan(&mut self) -> Option<Timestamp> {
        let mut alarm = Alarm::new(self.cluster.now());
        if std::mem::take(&mut self.needs_other_watches) {
            self.choose_watches();
        }
        if self.sources.forget_past_faults(&mut alarm) {
            self.check_all();
        }
        for (uid, entry) in &mut self.triggers {
            if entry.wakes.is_some_and(|time| time <= alarm.now) {
                let refusal = entry.sources().find_map(|source| self.sources.refusal(&source));
                entry.planner.set_watch_refusal(refusal);
                let requests;
                (requests, entry.wakes) = entry.planner.next(alarm.now);
                for request in requests {
                    let (uid, answer) = (
                        uid.clone(),
                        requests::send(&self.cluster, self.settings.group, entry.planner.trigger(), request),
                    );
                    self.answers.push(answer.map(|answer| (uid, answer)).boxed());
                }
            }
            entry.wakes.inspect(|time| _ = alarm.reached(*time));
        }
        self.deliveries.retain(|(delivery, _)| !delivery.is_canceled());
        if !self.deliveries.is_empty() && !self.triggers.values().any(|entry| entry.planner.has_unstored_alert()) {
            self.deliveries.drain(..).for_each(|(delivery, matches)| _ = delivery.send(matches));
        }
        let statuses = self.triggers.values().map(|entry| entry.planner.trigger().status.as_ref());
        METRICS
            .set_triggers(self.triggers.len(), statuses.filter(|it| it.is_none_or(announcements::is_broken)).count());
        alarm.next
    }
}

/// Returns whether the change concerns the trigger.
fn tell(planner: &mut TriggerPlanner, change: &Change, now: Timestamp) -> bool {
    match change {
        Change::Changed { kept, .. } => planner.pod_changed(kept, now),
        Change::Deleted(pod) => planner.pod_left(&pod.uid, now),
        Change::Vanished(uid) | Change::Left(uid) => planner.pod_left(uid, now),
        Change::Listed => {
            planner.pods_listed();
            true
        }
        Change::Unavailable(_) => false,
    }
}
