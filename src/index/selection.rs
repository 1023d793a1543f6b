//! As much of a job's choice of pods as the API server can make.

use std::{collections::BTreeSet, sync::Arc};

use crate::api::{namespaces, spec::Spec};

/// The filter of a pod watch. A field that is None or empty filters nothing out. The filter may select more pods than
/// the job does, but never fewer.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct PodSelection {
    pub namespace: Option<Arc<str>>,
    pub labels: String,
    pub fields: String,
    /// The API server cannot select pods by their namespace's labels, so the namespaces are looked up as well.
    pub namespace_labels: String,
}

impl PodSelection {
    /// `namespace` is the job's.
    pub fn of(namespace: Option<&str>, spec: &Spec) -> PodSelection {
        // A field selector has no "or".
        fn only(names: &Option<BTreeSet<String>>) -> Option<&str> {
            names.as_ref().filter(|names| names.len() == 1)?.first().map(String::as_str)
        }
        // `maxUnavailable` counts the pods that the names leave out.
        let narrows = !spec.may_count_unavailable();
        let (pods_namespace, pod) = only(&spec.pod_names).filter(|_| narrows).map(namespaces::unqualified).unzip();
        let fields = [
            pod.map(|name| format!("metadata.name={name}")),
            only(&spec.node_names).filter(|_| narrows).map(|name| format!("spec.nodeName={name}")),
            spec.leaves_out_system().then(|| format!("metadata.namespace!={}", namespaces::SYSTEM)),
        ];
        PodSelection {
            namespace: namespace.or(pods_namespace.flatten()).map(Arc::from),
            labels: spec.selector.to_string(),
            fields: Vec::from_iter(fields.into_iter().flatten()).join(","),
            namespace_labels: spec.narrowing_namespace_selector().map(ToString::to_string).unwrap_or_default(),
        }
    }

    /// Returns the selection of all the pods in the same namespaces.
    pub fn widened(&self) -> PodSelection {
        PodSelection { labels: String::new(), fields: String::new(), ..self.clone() }
    }
}
