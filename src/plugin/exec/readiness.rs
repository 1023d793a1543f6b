//! `--max-unavailable` and `--wait-ready`: a watch in each cluster, whose news goes to the planner's own rules for them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::site::Site;
use crate::{
    api::{
        Uid,
        error::ApiError,
        notes,
        page::{Outcome, Record},
        pod::Pod,
        spec::Spec,
    },
    executor::{self, Cluster},
    index::{Change, PodIndex, PodSelection},
    planner::{Alarm, AppEnds, Availability, Limits, PodWatch, ReadyLimits, ReadyWait, WaitEnd, WaitStep},
    plugin::failure::Result,
};

/// For a pod that has left the watch, and for a read that has failed.
const READ_AGAIN: Duration = Duration::from_secs(2);
/// This leaves time for an API server to restart.
const KEEP_READING: Duration = Duration::from_secs(45);

pub struct Readiness {
    seen: watch::Sender<Seen>,
    _watches: JoinSet<()>,
}

/// What a wait must know of its pod, besides what the watch says.
pub trait PodFacts {
    fn pod(&self) -> &Arc<Pod>;
    /// Takes in the pod as the watch has it now.
    fn observe(&self, latest: &Pod);
    /// The pod's containers that have ended since the command began.
    fn app_ends(&self) -> AppEnds;
    /// There is none if the pod has gone, or has been replaced.
    async fn read(&self) -> std::result::Result<Option<Pod>, ApiError>;
}

#[derive(Default)]
struct Seen {
    /// One for each cluster.
    watches: Vec<PodWatch>,
    availability: Availability,
    /// The chosen pods that the watches show.
    pods: HashMap<Uid, Arc<Pod>>,
    waits: HashMap<Uid, ReadyWait>,
}

impl Readiness {
    /// There is none if the limits have no use for it.
    pub async fn start(sites: &[Site], limits: Limits) -> Result<Option<Readiness>> {
        if !limits.max_unavailable.is_set() && limits.wait_ready.is_none() {
            return Ok(None);
        }
        let watches = sites.iter().map(|_| PodWatch::default()).collect();
        let (seen, mut tasks) = (watch::Sender::new(Seen { watches, ..Seen::default() }), JoinSet::new());
        for (number, Site { session, choice, .. }) in sites.iter().enumerate() {
            let why = "for --wait-ready and --max-unavailable";
            session.require("watch", "pods", why).await?;
            session.require("get", "pods", why).await?;
            if choice.narrowing_namespace_selector().is_some() {
                session.require("watch", "namespaces", why).await?;
            }
            let max_unavailable = limits.max_unavailable.own.or(limits.max_unavailable.of_recipe);
            let choice = Spec { max_unavailable, ..choice.clone() };
            let selection = PodSelection::of(session.scope(), &choice);
            tasks.spawn(follow(session.cluster.clone(), selection, choice, number, seen.clone()));
        }
        _ = seen.subscribe().wait_for(|seen| !seen.watches.iter().any(PodWatch::is_pending)).await;
        Ok(Some(Readiness { seen, _watches: tasks }))
    }

    /// Has an item whenever something may have changed.
    pub fn changes(&self) -> impl Stream<Item = ()> + Unpin + use<> {
        let next = async |mut seen: watch::Receiver<Seen>| seen.changed().await.ok().map(|()| ((), seen));
        stream::unfold(self.seen.subscribe(), next).boxed()
    }

    /// Calls `look` with the pods as they are now. The error is why that is not known.
    pub fn if_current<T>(&self, look: impl FnOnce(&Availability) -> T) -> std::result::Result<T, String> {
        self.quietly(|seen| {
            let alarm = &mut Alarm::new(Timestamp::now());
            seen.availability.forget_departed(alarm);
            seen.watches.iter_mut().for_each(|watch| _ = watch.forget_past_fault(alarm));
        });
        let seen = self.seen.borrow();
        match seen.watches.iter().find_map(PodWatch::fault) {
            Some(fault) => Err(format!("the pods cannot be watched: {}", fault.message())),
            None => Ok(look(&seen.availability)),
        }
    }

    pub fn is_available(&self, pod: &Pod) -> bool {
        self.latest(pod).is_some_and(|pod| pod.is_available())
    }

    /// For the end of a run: a pod may break after its wait.
    pub fn warn_if_down_again(&self, record: &mut Record) {
        let is_down = self.seen.borrow().pods.get(&record.uid).is_some_and(|pod| !pod.is_available());
        if is_down && record.outcome == Outcome::Succeeded {
            let warning = notes::warning("the pod had stayed Ready, but was not Ready when the run ended");
            record.amend(|record| record.message = notes::join(&record.message, &warning));
        }
    }

    fn latest(&self, pod: &Pod) -> Option<Arc<Pod>> {
        self.seen.borrow().pods.get(&pod.uid).cloned()
    }

    /// Makes a change that nobody else waits for.
    fn quietly(&self, change: impl FnOnce(&mut Seen)) {
        self.seen.send_if_modified(|seen| {
            change(seen);
            false
        });
    }

    /// Waits until the pod, whose command has just succeeded, has stayed Ready or has failed to.
    pub async fn wait(
        &self,
        facts: &impl PodFacts,
        target: Option<String>,
        was_ready: bool,
        limits: ReadyLimits,
    ) -> WaitEnd {
        let (pod, mut changes) = (facts.pod(), self.changes());
        let wait = ReadyWait::new(self.latest(pod).unwrap_or(pod.clone()), target, was_ready, Timestamp::now());
        self.quietly(|seen| _ = seen.waits.insert(pod.uid.clone(), wait));
        let (mut failing_since, mut next_poll) = (None, Instant::now());
        let end = loop {
            let latest = self.latest(pod).inspect(|latest| facts.observe(latest));
            let mut alarm = Alarm::new(Timestamp::now());
            let step = self.seen.borrow().waits[&pod.uid].next(limits, &facts.app_ends(), &mut alarm);
            match step {
                WaitStep::Over(end) => break end,
                WaitStep::NotYet if latest.is_some() || Instant::now() < next_poll => {
                    let until_due = alarm.next.map(|time| time.duration_since(alarm.now).unsigned_abs());
                    _ = timeout(until_due.unwrap_or(READ_AGAIN).min(READ_AGAIN), changes.next()).await;
                }
                WaitStep::NotYet | WaitStep::NeedsRead(_) if self.read(facts).await => {
                    (failing_since, next_poll) = (None, Instant::now() + READ_AGAIN);
                }
                _ if failing_since.get_or_insert(Instant::now()).elapsed() > KEEP_READING => {
                    break WaitEnd::unreadable();
                }
                WaitStep::NotYet | WaitStep::NeedsRead(_) => sleep(READ_AGAIN).await,
            }
        };
        self.quietly(|seen| _ = seen.waits.remove(&pod.uid));
        end
    }

    /// Returns whether the API server has answered.
    async fn read(&self, facts: &impl PodFacts) -> bool {
        let (pod, sent) = (facts.pod(), Timestamp::now());
        let read = match facts.read().await {
            Ok(read) => read.map(Arc::new),
            Err(error) => {
                self.quietly(|seen| seen.tell_wait(&pod.uid, |wait| wait.request_failed(&error, Timestamp::now())));
                return false;
            }
        };
        self.quietly(|seen| {
            seen.availability.read(&pod.uid, read.as_deref());
            seen.tell_wait(&pod.uid, |wait| match &read {
                Some(read) => wait.read(read, sent, Timestamp::now()),
                None => wait.gone(),
            });
        });
        true
    }
}

async fn follow(cluster: Cluster, selection: PodSelection, choice: Spec, number: usize, seen: watch::Sender<Seen>) {
    let (mut inputs, mut index) = (executor::watch_pods(&cluster, &selection), PodIndex::new(&selection));
    while let Some(input) = inputs.next().await {
        let changes = index.apply(input);
        seen.send_modify(|seen| changes.into_iter().for_each(|change| seen.take_in(change, &choice, number)));
    }
}

impl Seen {
    /// `number` is that of the cluster.
    fn take_in(&mut self, change: Change, choice: &Spec, number: usize) {
        let now = Timestamp::now();
        match change {
            Change::Changed { kept: pod, .. } if choice.selects_whatever_its_name(&pod) => {
                self.watches[number].delivered();
                self.availability.watched(&pod, now);
                self.tell_wait(&pod.uid, |wait| wait.watched(&pod, now));
                self.pods.insert(pod.uid.clone(), pod);
            }
            // Whoever waits for such a pod reads it, and so learns whether it still exists.
            Change::Changed { kept: pod, .. } | Change::Deleted(pod) => self.leave(&pod.uid, now),
            Change::Vanished(uid) | Change::Left(uid) => self.leave(&uid, now),
            Change::Listed => {
                self.watches[number].listed();
                self.availability.listed();
            }
            Change::Unavailable(error) => {
                self.watches[number].failed(&error, now);
                self.waits.values_mut().for_each(|wait| wait.request_failed(&error, now));
            }
        }
    }

    fn leave(&mut self, uid: &str, now: Timestamp) {
        self.availability.gone(uid, now);
        self.pods.remove(uid);
    }

    fn tell_wait(&mut self, uid: &str, tell: impl FnOnce(&mut ReadyWait)) {
        self.waits.get_mut(uid).map(tell);
    }
}
