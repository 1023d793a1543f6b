//! The watches that triggers need. Each runs only while some trigger needs it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{
    StreamExt, TryStreamExt,
    stream::{AbortHandle, BoxStream, SelectAll, abortable},
};
use k8s_openapi::{
    api::{
        admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
        core::v1 as core,
    },
    jiff::Timestamp,
};
use kube::{
    core::{ApiResource, DynamicObject},
    runtime::watcher::Event,
};

use super::probe_events;
use crate::{
    api::{self, Group, error::ApiError, raw::RawObject, recipe::Recipe},
    executor::{Cluster, Selection, in_force, watch, watch_pods},
    index::{Change, Input, PodIndex, PodSelection},
    planner::{
        Alarm, PodWatch,
        trigger::{Approvals, ProbeFailure},
    },
    text,
    watch_cache::WatchCache,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Recipes,
    /// Each of these two is of one name, which is all that the operator's rights allow.
    Policy(String),
    Binding(String),
    Pods(PodSelection),
    /// Of one namespace.
    ProbeEvents(Arc<str>),
}

pub enum Item {
    Object(Box<Event<RawObject>>),
    Pods(Input),
    Probe(Box<Event<DynamicObject>>),
}

type Arrival = (Arc<Source>, Result<Item, ApiError>);

/// What an item means for the triggers.
pub enum News {
    Approvals,
    Pods(Vec<Change>),
    Probe(ProbeFailure),
    /// The watch has been refused, or no longer is.
    Access,
}

struct Running {
    stop: AbortHandle,
    health: PodWatch,
    objects: WatchCache<String, RawObject>,
    pods: Option<PodIndex>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop.abort();
    }
}

pub struct Sources {
    cluster: Cluster,
    /// The names of the admission policies for triggers and for jobs.
    policies: [String; 2],
    running: BTreeMap<Source, Running>,
    pub items: SelectAll<BoxStream<'static, Arrival>>,
}

impl Sources {
    pub fn new(cluster: &Cluster, group: Group) -> Sources {
        let policies = [api::triggers(), group.jobs()].map(|kind| api::full_name(&kind));
        Sources { cluster: cluster.clone(), policies, running: BTreeMap::new(), items: SelectAll::new() }
    }

    pub fn of_approvals(&self) -> Vec<Source> {
        let policies =
            self.policies.iter().flat_map(|name| [Source::Policy(name.clone()), Source::Binding(name.clone())]);
        policies.chain([Source::Recipes]).collect()
    }

    pub fn run_only(&mut self, needed: BTreeSet<Source>) {
        self.running.retain(|source, _| needed.contains(source));
        for source in needed {
            if !self.running.contains_key(&source) {
                let (items, stop) = abortable(self.start(&source));
                let pods = if let Source::Pods(selection) = &source { Some(PodIndex::new(selection)) } else { None };
                let (health, objects, name) = (PodWatch::default(), WatchCache::default(), Arc::new(source.clone()));
                self.items.push(items.map(move |item| (name.clone(), item)).boxed());
                self.running.insert(source, Running { stop, health, objects, pods });
            }
        }
    }

    fn start(&self, source: &Source) -> BoxStream<'static, Result<Item, ApiError>> {
        let objects = |kind: ApiResource, name: Option<&String>| {
            let fields = name.map(|name| format!("metadata.name={name}")).unwrap_or_default();
            let events = watch(&self.cluster, &kind, &Selection { fields, ..Selection::default() });
            events.map_ok(|event| Item::Object(Box::new(event))).boxed()
        };
        match source {
            Source::Recipes => objects(api::recipes(), None),
            Source::Policy(name) => objects(ApiResource::erase::<ValidatingAdmissionPolicy>(&()), Some(name)),
            Source::Binding(name) => objects(ApiResource::erase::<ValidatingAdmissionPolicyBinding>(&()), Some(name)),
            Source::Pods(selection) => watch_pods(&self.cluster, selection).map_ok(Item::Pods).boxed(),
            Source::ProbeEvents(namespace) => {
                let selection =
                    Selection { fields: probe_events::FIELDS.into(), ..Selection::all_in(Some(namespace.clone())) };
                let events = watch(&self.cluster, &ApiResource::erase::<core::Event>(&()), &selection);
                events.map_ok(|event| Item::Probe(Box::new(event))).boxed()
            }
        }
    }

    pub fn take(&mut self, source: &Source, item: Result<Item, ApiError>, now: Timestamp) -> Option<News> {
        let Running { health, objects, pods, .. } = self.running.get_mut(source)?;
        let name = |object: &RawObject| object.metadata.name.clone().unwrap_or_default();
        match item {
            Err(error) => {
                health.failed(&error, now);
                return Some(News::Access);
            }
            Ok(Item::Pods(input)) => {
                let changes = pods.as_mut()?.apply(Ok(input));
                if changes.iter().any(|change| matches!(change, Change::Listed)) {
                    health.listed();
                }
                return Some(News::Pods(changes));
            }
            Ok(Item::Probe(event)) => match *event {
                Event::Apply(event) | Event::InitApply(event) => {
                    return probe_events::liveness_failure(event).map(News::Probe);
                }
                Event::Init | Event::Delete(_) => return None,
                Event::InitDone => {
                    health.listed();
                    return Some(News::Access);
                }
            },
            Ok(Item::Object(event)) => match *event {
                Event::Init => objects.begin_list(),
                Event::Apply(object) | Event::InitApply(object) => _ = objects.insert(name(&object), object),
                Event::Delete(object) => _ = objects.remove(&name(&object)),
                Event::InitDone => {
                    objects.end_list();
                    health.listed();
                }
            },
        }
        Some(News::Approvals)
    }

    /// Returns whether a watch that had failed has recovered.
    pub fn forget_past_faults(&mut self, alarm: &mut Alarm) -> bool {
        self.running.values_mut().map(|it| it.health.forget_past_fault(alarm)).filter(|has| *has).count() > 0
    }

    pub fn refusal(&self, source: &Source) -> Option<String> {
        let error = &self.running.get(source)?.health.fault()?.error;
        matches!(error.code, Some(403 | 404)).then(|| text::line(&error.message, 500))
    }

    pub fn pods(&self, selection: &PodSelection) -> Option<&PodIndex> {
        self.running.get(&Source::Pods(selection.clone()))?.pods.as_ref()
    }

    /// None until they have been listed, or refused.
    pub fn approvals(&self) -> Option<Approvals> {
        if let Some(refusal) = self.of_approvals().iter().find_map(|source| self.refusal(source)) {
            return Some(Approvals { refusal: Some(refusal), ..Approvals::default() });
        }
        let listed = |source| self.running.get(&source).filter(|it| it.health.is_listed()).map(|it| &it.objects);
        let policy = |name: &String| {
            let (policy, binding) = (listed(Source::Policy(name.clone()))?, listed(Source::Binding(name.clone()))?);
            Some(policy.get(name).zip(binding.get(name)).and_then(|(policy, binding)| in_force(policy, binding)))
        };
        let recipes = listed(Source::Recipes)?.values();
        Some(Approvals {
            recipes: recipes.map(|it| (it.metadata.name.clone().unwrap_or_default(), Recipe::parse(it))).collect(),
            triggers_policy: policy(&self.policies[0])?,
            jobs_policy: policy(&self.policies[1])?,
            refusal: None,
        })
    }
}
