//! Lists the pods that a spec selects, and leaves to the API server as much of the choice as it can make.

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    api::{
        error::ApiError,
        pod::{Pod, WirePod},
        raw::RawObject,
        spec::Spec,
    },
    executor::{Cluster, Collection},
    index::PodSelection,
    plugin::{display::traits::Traits, session::LIST_LIMIT},
};

/// If the spec names at most this many pods or nodes, each name gets a list request of its own.
const MOST_LISTS: usize = 16;

/// `namespace` is the job's, and `comparisons` are terms of a label selector that a spec cannot hold. Returns the
/// resource version of the first list.
pub async fn list(
    cluster: &Cluster,
    namespace: Option<&str>,
    spec: &Spec,
    comparisons: &[String],
    mut each: impl FnMut(Pod, Traits),
) -> Result<String, ApiError> {
    let (selections, mut seen) = (selections(namespace, spec), HashSet::new());
    let namespaces = match spec.narrowing_namespace_selector() {
        Some(selector) => Some(namespaces(cluster, &selector.to_string()).await?),
        None => None,
    };
    let mut add = |json: Box<RawValue>| {
        let Ok(pod) = serde_json::from_str::<WirePod>(json.get()).map(Pod::from) else { return };
        let is_in_scope = namespaces.as_ref().is_none_or(|names| names.contains(&*pod.namespace));
        if is_in_scope && spec.selects(&pod) && seen.insert(pod.uid.clone()) {
            let traits = traits(spec, &pod, serde_json::from_str(json.get()).unwrap_or_default());
            each(pod, traits);
        }
    };
    let mut first_version = None;
    for PodSelection { namespace, labels, fields, .. } in selections {
        let labels = Vec::from_iter([labels].iter().chain(comparisons).filter(|it| !it.is_empty()).cloned()).join(",");
        let given = |selector: String| Some(selector).filter(|it| !it.is_empty());
        let params = ListParams { label_selector: given(labels), field_selector: given(fields), ..Default::default() };
        let pods = Collection::of::<core::Pod>(namespace.as_deref());
        first_version.get_or_insert(cluster.list(&pods, params.limit(LIST_LIMIT), &mut add).await?);
    }
    Ok(first_version.unwrap_or_default())
}

fn selections(namespace: Option<&str>, spec: &Spec) -> Vec<PodSelection> {
    let one_by_one = |names: &Option<BTreeSet<String>>| {
        let few = names.clone().filter(|names| names.len() <= MOST_LISTS)?;
        Some(few.into_iter().map(|name| Some(BTreeSet::from([name]))))
    };
    let spec = &spec.only_choosing_pods();
    let of = |spec| PodSelection::of(namespace, &spec);
    match (one_by_one(&spec.pod_names), one_by_one(&spec.node_names)) {
        (Some(names), _) => names.map(|pod_names| of(Spec { pod_names, ..spec.clone() })).collect(),
        (None, Some(names)) => names.map(|node_names| of(Spec { node_names, ..spec.clone() })).collect(),
        (None, None) => vec![PodSelection::of(namespace, spec)],
    }
}

async fn namespaces(cluster: &Cluster, labels: &str) -> Result<HashSet<String>, ApiError> {
    let (mut names, params) = (HashSet::new(), ListParams::default().labels(labels).limit(LIST_LIMIT));
    let add = |namespace: RawObject| names.extend(namespace.metadata.name);
    cluster.list(&Collection::of::<core::Namespace>(None), params, add).await.map(|_| names)
}

/// What the display needs of a pod, and the planner does not.
#[derive(Default, Deserialize)]
#[serde(default)]
struct More {
    spec: Containers,
    status: Addresses,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Containers {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    image: String,
}

#[derive(Default, Deserialize)]
struct Addresses {
    #[serde(default, rename = "podIPs")]
    all: Vec<core::PodIP>,
}

fn traits(spec: &Spec, pod: &Pod, More { spec: all, status }: More) -> Traits {
    let target = spec.containers().first().and_then(|it| spec.target(it, pod)).or(pod.default_container());
    let container = all.containers.into_iter().chain(all.init_containers).find(|it| Some(&*it.name) == target);
    Traits {
        image: container.unwrap_or_default().image,
        owner: pod.controller.as_ref().map(|it| format!("{} {}", it.parts().1, it.parts().2)).unwrap_or_default(),
        other_containers: pod.live_containers().count().saturating_sub(1) as u32,
        addresses: status.all.into_iter().map(|it| it.ip).collect(),
    }
}
