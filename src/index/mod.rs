//! The pods that one watch selects, kept only while a job needs them.

mod selection;
mod watched;

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event;

pub use self::{selection::PodSelection, watched::WatchedPod};
use crate::{
    api::{Uid, error::ApiError, pod::Pod, raw::RawObject},
    planner::Planner,
    watch_cache::WatchCache,
};

pub struct PodIndex {
    /// The pods are kept without their termination messages.
    pods: WatchCache<Uid, Arc<Pod>>,
    are_pods_listed: bool,
    /// Whether a pod can leave the watch and go on existing.
    selects_labels: bool,
    /// The namespaces that the selection's namespace labels match, or None if it has no such labels. Planners are shown
    /// only the pods in these namespaces.
    namespaces: Option<Namespaces>,
}

#[derive(Default)]
struct Namespaces {
    selected: BTreeSet<String>,
    /// The namespaces that the list under way has brought so far.
    listing: BTreeSet<String>,
    are_listed: bool,
}

pub enum Input {
    Pod(Event<WatchedPod>),
    Namespace(Box<Event<RawObject>>),
}

pub enum Change {
    /// Jobs that have a container in the pod are given `whole`. Other jobs are given `kept`, which lacks the
    /// termination messages.
    Changed {
        whole: Arc<Pod>,
        kept: Arc<Pod>,
    },
    Deleted(Arc<Pod>),
    /// A new list no longer has the pod, so it has been deleted.
    Vanished(Uid),
    /// The pod or its namespace is no longer selected, or else the pod has been deleted.
    Left(Uid),
    /// Every pod has been shown.
    Listed,
    Unavailable(ApiError),
}

impl PodIndex {
    pub fn new(selection: &PodSelection) -> PodIndex {
        PodIndex {
            pods: WatchCache::default(),
            are_pods_listed: false,
            selects_labels: !selection.labels.is_empty(),
            namespaces: (!selection.namespace_labels.is_empty()).then(Namespaces::default),
        }
    }

    /// Returns the changes to pass on to the planners. An event that alters nothing that a job reads gives none.
    pub fn apply(&mut self, input: Result<Input, ApiError>) -> Vec<Change> {
        match input {
            Ok(Input::Pod(event)) => self.pod_event(event),
            Ok(Input::Namespace(event)) => self.namespace_event(*event),
            Err(error) => vec![Change::Unavailable(error)],
        }
    }

    fn pod_event(&mut self, event: Event<WatchedPod>) -> Vec<Change> {
        match event {
            Event::Init => {
                self.pods.begin_list();
                Vec::new()
            }
            Event::Apply(WatchedPod { pod: whole, .. }) | Event::InitApply(WatchedPod { pod: whole, .. }) => {
                let kept = whole.abridge().map_or_else(|| whole.clone(), Arc::new);
                // Planners share the cached copy of the pod, so that copy is kept if it equals the new one.
                let unchanged = self.pods.get(&kept.uid).filter(|known| **known == kept).cloned();
                let stays = unchanged.as_ref().unwrap_or(&kept);
                self.pods.insert(stays.uid.clone(), stays.clone());
                Vec::from_iter((unchanged.is_none() && self.shows(&kept)).then_some(Change::Changed { whole, kept }))
            }
            Event::Delete(WatchedPod { pod, is_removed, .. }) => {
                self.pods.remove(&pod.uid);
                let has_gone = self.shows(&pod) && (is_removed || !self.selects_labels);
                vec![if has_gone { Change::Deleted(pod) } else { Change::Left(pod.uid.clone()) }]
            }
            Event::InitDone => {
                self.are_pods_listed = true;
                let missing = if self.selects_labels { Change::Left } else { Change::Vanished };
                self.pods
                    .end_list()
                    .into_iter()
                    .map(missing)
                    .chain(self.is_listed().then_some(Change::Listed))
                    .collect()
            }
        }
    }

    fn namespace_event(&mut self, event: Event<RawObject>) -> Vec<Change> {
        let Some(Namespaces { selected, listing, are_listed }) = &mut self.namespaces else { return Vec::new() };
        let (name, ends_list) =
            (|it: RawObject| it.metadata.name.unwrap_or_default(), matches!(event, Event::InitDone));
        let mut crossed = BTreeSet::new();
        match event {
            Event::Init => listing.clear(),
            Event::InitApply(namespace) => _ = listing.insert(name(namespace)),
            Event::InitDone => {
                crossed = &*selected ^ &*listing;
                (*selected, *are_listed) = (std::mem::take(listing), true);
            }
            Event::Apply(namespace) => crossed.extend(Some(name(namespace)).filter(|it| selected.insert(it.clone()))),
            Event::Delete(namespace) => crossed.extend(selected.take(&name(namespace))),
        }
        let concerned =
            self.pods.values().take_while(|_| !crossed.is_empty()).filter(|it| crossed.contains(&*it.namespace));
        let changes = concerned.map(|pod| match self.shows(pod) {
            true => Change::Changed { whole: pod.clone(), kept: pod.clone() },
            false => Change::Left(pod.uid.clone()),
        });
        changes.chain((ends_list && self.is_listed()).then_some(Change::Listed)).collect()
    }

    fn shows(&self, pod: &Pod) -> bool {
        self.namespaces.as_ref().is_none_or(|it| it.selected.contains(&*pod.namespace))
    }

    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.values().filter(|pod| self.shows(pod))
    }

    pub fn is_listed(&self) -> bool {
        self.are_pods_listed && self.namespaces.as_ref().is_none_or(|it| it.are_listed)
    }
}

/// Returns whether the change concerns the planner's job.
pub fn tell(planner: &mut Planner, change: &Change, now: Timestamp) -> bool {
    match change {
        Change::Changed { whole, kept } => {
            return planner.pod_changed(if whole.is_injected_by(&planner.job().id.uid) { whole } else { kept }, now);
        }
        Change::Deleted(pod) => return planner.pod_deleted(pod, now),
        Change::Left(uid) => return planner.pod_left(uid, now),
        Change::Vanished(uid) => planner.pod_vanished(uid, now),
        Change::Listed => planner.pods_listed(),
        Change::Unavailable(error) => planner.pods_unavailable(error, now),
    }
    true
}
