//! The pods that a spec selects, as they are before anything runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::apps::v1::ReplicaSet;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    api::{
        names,
        owner::Owner,
        pod::{Pod, WirePod},
        raw::RawObject,
        spec::{MOST_OWNERS, Spec},
    },
    executor::Collection,
    planner::Preview,
    plugin::{
        display::terminal::complain,
        failure::{Result, cannot, trying_to},
        session::Session,
    },
    text,
};

pub struct Matches {
    pub pods: Vec<Arc<Pod>>,
    /// The spec's owners, and the ReplicaSets that they have adopted.
    pub owners: Option<Vec<Owner>>,
    /// Says which of the pods that the job names are not among them, if any.
    pub missing: Option<String>,
    /// Whether the selector also picks pods that the job's owners do not own.
    pub has_strangers: bool,
    /// For each container name, in how many of the pods that could be entered kubectl would pick that container.
    default_containers: BTreeMap<Box<str>, u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotated {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    annotations: Annotations,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "kubectl.kubernetes.io/default-container")]
    default_container: Option<Box<str>>,
}

impl Matches {
    /// Only the spec's selector, owners and pod names are read. It is an error if no pod matches.
    pub async fn list(session: &Session, mut spec: Spec, comparisons: &[String]) -> Result<Matches> {
        let (owners, mut picked) = (spec.owners.take(), Vec::new());
        let selector = [&[spec.selector.to_string()], comparisons].concat().join(",");
        let add = |json: Box<RawValue>| {
            let pod = serde_json::from_str::<WirePod>(json.get()).map(Pod::from);
            let annotated: Annotated = serde_json::from_str(json.get()).unwrap_or_default();
            let annotation = annotated.metadata.annotations.default_container;
            picked.extend(pod.ok().filter(|pod| spec.selects(pod)).map(|pod| (pod, annotation)));
        };
        session.list_pods(&selector, add).await.map_err(trying_to("list the pods"))?;
        if let Some(mut owners) = owners {
            owners.extend(adopted(session, &owners, picked.iter().map(|(pod, _)| pod)).await?);
            if owners.len() > MOST_OWNERS {
                return Err(cannot("it has adopted too many ReplicaSets for one job; choose the pods with -l alone"));
            }
            spec.owners = Some(owners);
        }
        let has_strangers = picked.iter().any(|(pod, _)| !spec.selects(pod));
        let mut matches = Matches {
            pods: Vec::new(),
            owners: spec.owners.clone(),
            missing: None,
            has_strangers,
            default_containers: BTreeMap::new(),
        };
        picked.into_iter().filter(|(pod, _)| spec.selects(pod)).for_each(|(pod, default)| matches.add(pod, default));
        if matches.pods.is_empty() {
            let names = spec
                .pod_names
                .as_ref()
                .map(|names| format!("the names {}", Vec::from_iter(names.iter().map(|it| &**it)).join(", ")));
            let owner = spec.owners.iter().flatten().next().map(|it| format!("belongs to {} {}", it.kind, it.name));
            let wanted: Vec<_> =
                [Some(selector).filter(|it| !it.is_empty()), names, owner].into_iter().flatten().collect();
            let verb = if wanted.is_empty() { "exists" } else { "matches " };
            return Err(cannot(text::line(
                &format!("no pod in namespace {} {verb}{}", session.namespace, wanted.join(" and ")),
                500,
            )));
        }
        let found = matches.names();
        let named = spec.pod_names.iter().flat_map(|names| names.iter().map(|it| &**it));
        let missing: Vec<_> = named.filter(|name| !found.contains(name)).collect();
        let why = format!("no matching pod in namespace {} is named {}", session.namespace, missing.join(" or "));
        matches.missing = (!missing.is_empty()).then(|| text::line(&why, 500));
        Ok(matches)
    }

    fn add(&mut self, pod: Pod, annotation: Option<Box<str>>) {
        let named = pod.containers.iter().find(|it| Some(&it.name) == annotation.as_ref());
        if let Some(container) = named.or(pod.containers.first()).filter(|_| !pod.is_leaving() && !pod.is_static) {
            *self.default_containers.entry(container.name.clone()).or_default() += 1;
        }
        self.pods.push(Arc::new(pod));
    }

    pub fn has_live_pods(&self) -> bool {
        !self.default_containers.is_empty()
    }

    pub fn names(&self) -> BTreeSet<&str> {
        self.pods.iter().map(|pod| &*pod.name).collect()
    }

    /// The container that kubectl would pick in every pod. It is None if no pod can be entered anyway.
    pub fn default_container(&self, other_way_out: &str) -> Result<Option<&str>> {
        if self.default_containers.len() <= 1 {
            return Ok(self.default_containers.keys().next().map(|name| &**name));
        }
        let counts: Vec<_> =
            self.default_containers.iter().map(|(name, count)| format!("{name} in {}", text::pods(*count))).collect();
        Err(cannot(format!(
            "the pods disagree on their default container: {}. Choose one with --target NAME{other_way_out}",
            text::line(&counts.join(", "), 500)
        )))
    }
}

/// A job with no target would wait for one, which is not what somebody at a terminal wants.
pub fn require_targets(preview: &Preview) -> Result<()> {
    let mut causes = BTreeMap::<_, u32>::new();
    preview.skipped.iter().for_each(|(pod, reason)| *causes.entry(reason.explain(pod)).or_default() += 1);
    let causes: Vec<_> = causes.iter().map(|(why, count)| format!("{}: {why}", text::pods(*count))).collect();
    match preview.targets.is_empty() && preview.beyond_replicas.is_empty() {
        true => Err(cannot(format!("no matching pod can be entered ({})", causes.join("; ")))),
        false => Ok(()),
    }
}

/// A Deployment also owns a ReplicaSet that it found without a controller, whatever that is named. Only the ReplicaSet
/// says so.
async fn adopted(session: &Session, owners: &[Owner], pods: impl Iterator<Item = &Pod>) -> Result<Vec<Owner>> {
    let strangers = pods.filter(|pod| owners.iter().any(Owner::is_deployment) && !owners.iter().any(|it| it.owns(pod)));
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
            && owners.iter().any(|it| it.is_deployment() && (&it.kind, &it.name) == (&parent.kind, &parent.name))
        {
            adopted.push(Owner { api_group: group.into(), kind: kind.into(), name: name.into() });
        }
    }
    Ok(adopted)
}
