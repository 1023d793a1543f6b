//! The pods that a job would be about, as they are before it starts.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    failure::{Result, cannot, trying_to},
    session::Session,
};
use crate::{
    api::{
        pod::{Pod, WirePod},
        spec::Spec,
    },
    planner::text,
};

pub struct Matches {
    pub pods: Vec<Arc<Pod>>,
    /// Says which of the pods that the job names are not among them, if any.
    pub missing: Option<String>,
    /// How many pods that could be entered have each as the container that kubectl would pick.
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
    pub async fn list(session: &Session, spec: &Spec, comparisons: &[String]) -> Result<Matches> {
        let mut matches = Matches { pods: Vec::new(), missing: None, default_containers: BTreeMap::new() };
        let selector = [&[spec.selector.to_string()], comparisons].concat().join(",");
        let add = |json: Box<RawValue>| {
            let pod = serde_json::from_str::<WirePod>(json.get()).map(Pod::from);
            let annotated: Annotated = serde_json::from_str(json.get()).unwrap_or_default();
            if let Some(pod) = pod.ok().filter(|pod| spec.selects(pod)) {
                matches.add(pod, annotated.metadata.annotations.default_container);
            }
        };
        session.list_pods(&selector, add).await.map_err(trying_to("list the pods"))?;
        if matches.pods.is_empty() {
            let names = spec
                .pod_names
                .as_ref()
                .map(|names| format!("the names {}", Vec::from_iter(names.iter().map(|it| &**it)).join(", ")));
            let wanted: Vec<_> = [Some(selector).filter(|it| !it.is_empty()), names].into_iter().flatten().collect();
            let verb = if wanted.is_empty() { "exists" } else { "matches " };
            return Err(cannot(text::line(
                &format!("no pod in namespace {} {verb}{}", session.namespace, wanted.join(" and ")),
                500,
            )));
        }
        let found: HashSet<_> = matches.pods.iter().map(|pod| &*pod.name).collect();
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

    /// None if no pod can be entered anyway.
    pub fn default_container(&self) -> Result<Option<&str>> {
        if self.default_containers.len() <= 1 {
            return Ok(self.default_containers.keys().next().map(|name| &**name));
        }
        let counts: Vec<_> =
            self.default_containers.iter().map(|(name, count)| format!("{name} in {}", text::pods(*count))).collect();
        Err(cannot(format!(
            "the pods disagree on their default container: {}. Choose one with --target NAME, or none with --no-target",
            text::line(&counts.join(", "), 500)
        )))
    }
}
