//! The pods that a spec selects, as they are before anything runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::apps::v1::ReplicaSet;

use super::listing;
use crate::{
    api::{
        names,
        namespaces::{self, qualified},
        owner::Owner,
        pod::Pod,
        raw::RawObject,
        recipe::Approved,
        spec::{MOST_OWNERS, Spec},
    },
    executor::Collection,
    planner::Preview,
    plugin::{
        display::{terminal::complain, traits::TraitsByPod},
        failure::{Result, cannot, trying_to},
        plan::pods::PodChoice,
        session::Session,
    },
    text,
};

pub struct Matches {
    pub pods: Vec<Arc<Pod>>,
    pub traits: TraitsByPod,
    /// The spec that selects the pods. Its owners include the ReplicaSets that those owners have adopted.
    pub spec: Spec,
    /// Whether the selector also picks pods that the job's owners do not own.
    pub has_strangers: bool,
    /// False if the user may not list pods, in which case `pods` is empty.
    pub are_seen: bool,
    /// A watch can go on from this resource version.
    pub version: String,
    /// Where the pods were looked for, and by which labels. Both are for messages.
    place: String,
    labels: String,
}

impl Matches {
    /// A recipe may have a selector of its own, which narrows the choice.
    pub async fn list(
        session: &Session,
        choice: &PodChoice,
        recipe: Option<&Approved>,
        comparisons: &[String],
    ) -> Result<Matches> {
        let mut spec = choice.selection();
        spec.selector.narrow(recipe.map(|it| it.selector.clone()).unwrap_or_default());
        let (mut pods, mut traits) = (Vec::new(), TraitsByPod::new());
        // In one namespace, the pods are listed whatever their owner, so that adopted ReplicaSets can be found. Across
        // namespaces a ReplicaSet's name is ambiguous, so none is treated as adopted.
        let owners = spec.owners.take_if(|_| session.scope().is_some());
        let add = |pod: Pod, its_traits| {
            traits.insert(pod.uid.clone(), its_traits);
            pods.push(Arc::new(pod));
        };
        let listed = listing::list(&session.cluster, session.scope(), &spec, comparisons, add).await;
        let version = listed.map_err(trying_to("list the pods"))?;
        if let Some(mut owners) = owners {
            owners.extend(adopted(session, &owners, pods.iter().map(|pod| &**pod)).await?);
            if owners.len() > MOST_OWNERS {
                return Err(cannot("it has adopted too many ReplicaSets for one job; choose the pods with -l alone"));
            }
            spec.owners = Some(owners);
        }
        let has_strangers = pods.extract_if(.., |pod| !spec.selects(pod)).count() > 0;
        let place = match spec.narrowing_namespace_selector() {
            Some(selector) => format!("the namespaces with {selector}"),
            None if spec.leaves_out_system() => format!("any namespace but {}", namespaces::SYSTEM),
            None => session.place(),
        };
        let labels = [&[spec.selector.to_string()], comparisons].concat().join(",").trim_matches(',').into();
        Ok(Matches { pods, traits, spec, has_strangers, are_seen: true, version, place, labels })
    }

    pub fn unseen(spec: Spec) -> Matches {
        let (pods, traits, version, place, labels) = Default::default();
        Matches { pods, traits, spec, has_strangers: false, are_seen: false, version, place, labels }
    }

    /// Fails if the pods could not be listed. `flag` is the flag that needs the list.
    pub fn require_seen(&self, flag: &str) -> Result<()> {
        self.are_seen.then_some(()).ok_or_else(|| cannot(format!("{flag} needs the right to list pods")))
    }

    /// Adds the pods of another cluster. A pod that two contexts lead to is added only once.
    pub fn add(&mut self, mut other: Matches) {
        other.pods.retain(|pod| !self.traits.contains_key(&pod.uid));
        self.pods.extend(other.pods);
        self.traits.extend(other.traits);
    }

    /// Says that no pod matches, if none does.
    pub fn nothing(&self) -> Option<String> {
        let listed = |what, names: &Option<BTreeSet<String>>| {
            names
                .as_ref()
                .map(|names| format!("the {what} {}", Vec::from_iter(names.iter().map(|it| &**it)).join(", ")))
        };
        let Matches { spec, place, labels, .. } = self;
        let owner = spec.owners.iter().flatten().next().map(|it| format!("belongs to {} {}", it.kind, it.name));
        let labels = Some(labels.clone()).filter(|it| !it.is_empty());
        let wanted = [labels, listed("names", &spec.pod_names), listed("nodes", &spec.node_names), owner];
        let wanted = Vec::from_iter(wanted.into_iter().flatten()).join(" and ");
        let verb = if wanted.is_empty() { "exists" } else { "matches " };
        self.pods.is_empty().then(|| text::line(&format!("no pod in {place} {verb}{wanted}"), 500))
    }

    /// Says which of the pods or nodes that the job names have no match, if any.
    pub fn missing(&self) -> Option<String> {
        let found = self.pods.iter().map(|pod| [&*pod.namespace, &*pod.name, &*pod.node]);
        let what = named_in_vain(&self.spec, found).filter(|_| self.are_seen)?;
        Some(text::line(&format!("no matching pod in {} is {what}", self.place), 500))
    }

    /// The pods' names, in the form that a job's `podNames` takes.
    pub fn names(&self) -> BTreeSet<String> {
        let name =
            |pod: &Arc<Pod>| qualified(if self.spec.spans_namespaces() { &pod.namespace } else { "" }, &pod.name);
        self.pods.iter().map(name).collect()
    }

    /// The containers that kubectl would pick, in the pods that could be entered.
    pub fn default_containers(&self) -> BTreeSet<&str> {
        self.pods
            .iter()
            .filter(|pod| !pod.is_leaving() && !pod.is_static)
            .filter_map(|pod| pod.default_container())
            .collect()
    }
}

/// Describes the pods or nodes that the spec names and that have no match, such as "named web-9" or "on node-3".
/// `found` has the namespace, name and node of each matching pod.
pub fn named_in_vain<'a>(spec: &Spec, found: impl Iterator<Item = [&'a str; 3]> + Clone) -> Option<String> {
    let absent = |names: &Option<BTreeSet<String>>, found: &mut dyn Iterator<Item = String>| {
        let (names, found) = (names.as_ref()?, BTreeSet::from_iter(found));
        names.difference(&found).cloned().reduce(|all, more| format!("{all} or {more}"))
    };
    let mut names = found.clone().flat_map(|[namespace, name, _]| [name.into(), qualified(namespace, name)]);
    (absent(&spec.pod_names, &mut names).map(|it| format!("named {it}")))
        .or_else(|| absent(&spec.node_names, &mut found.map(|[.., node]| node.into())).map(|it| format!("on {it}")))
}

/// A job with no target would wait for one, which is not what somebody at a terminal wants.
pub fn require_targets(preview: &Preview) -> Result<()> {
    let mut causes = BTreeMap::<_, u32>::new();
    for (pod, reason) in &preview.skipped {
        *causes.entry(reason.explain(pod)).or_default() += 1;
    }
    let causes: Vec<_> = causes.iter().map(|(why, count)| format!("{}: {why}", text::pods(*count))).collect();
    match preview.targets.is_empty() && preview.beyond_replicas.is_empty() {
        true => Err(cannot(format!("no matching pod can be entered ({})", causes.join("; ")))),
        false => Ok(()),
    }
}

/// Finds the ReplicaSets through which the owners own further pods. A Deployment adopts a ReplicaSet that has no
/// controller, whatever its name, and a custom kind such as a Rollout may own its pods through ReplicaSets too. Only
/// the ReplicaSet's `ownerReferences` show this.
async fn adopted(session: &Session, owners: &[Owner], pods: impl Iterator<Item = &Pod>) -> Result<Vec<Owner>> {
    let may_adopt = |owner: &Owner| owner.is_deployment() || owner.api_group.contains('.');
    let strangers = pods.filter(|pod| owners.iter().any(may_adopt) && !owners.iter().any(|it| it.owns(pod)));
    let controllers: BTreeSet<_> =
        strangers.filter_map(|pod| Some((&*pod.namespace, pod.controller.as_ref()?.parts()))).collect();
    let mut adopted = Vec::new();
    for (namespace, (group, kind, name)) in controllers {
        if (group, kind) != ("apps", "ReplicaSet") || names::subdomain(name).is_err() {
            continue;
        }
        let references = match session.cluster.call(Collection::of::<ReplicaSet>(Some(namespace)).get(name)).await {
            Ok(RawObject { metadata, .. }) => metadata.owner_references,
            Err(error) if error.is_not_found() => None,
            Err(error) if error.code == Some(403) => {
                complain(&format!(
                    "the pods of ReplicaSet {name} are left out: you may not read it to see whose it is"
                ));
                None
            }
            Err(error) => return Err(trying_to("find out whose a ReplicaSet is")(error)),
        };
        if let Some(parent) = references.iter().flatten().find(|it| it.controller == Some(true))
            && owners.iter().any(|it| may_adopt(it) && (&it.kind, &it.name) == (&parent.kind, &parent.name))
        {
            adopted.push(Owner { api_group: group.into(), kind: kind.into(), name: name.into() });
        }
    }
    Ok(adopted)
}
