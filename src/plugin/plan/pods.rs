//! Which pods a plan is for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::api::{Uid, owner::Owner, selector::Selector, spec::Spec};

/// Each field means what it does in a job's [`Spec`].
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodChoice {
    pub namespace_selector: Option<Selector>,
    pub all_namespaces: Option<bool>,
    pub selector: Option<Selector>,
    pub all_pods: Option<bool>,
    pub pod_names: Option<BTreeSet<String>>,
    pub pod_uids: Option<Vec<Uid>>,
    pub node_names: Option<BTreeSet<String>>,
    pub owners: Option<Vec<Owner>>,
}

impl PodChoice {
    /// A spec that only selects pods, as listing and watching them takes.
    pub fn selection(&self) -> Spec {
        let PodChoice {
            namespace_selector,
            all_namespaces,
            selector,
            all_pods,
            pod_names,
            pod_uids,
            node_names,
            owners,
        } = self.clone();
        let (selector, all_pods) = (selector.unwrap_or_default(), all_pods.unwrap_or_default());
        Spec {
            namespace_selector,
            all_namespaces,
            selector,
            all_pods,
            pod_names,
            pod_uids,
            node_names,
            owners,
            ..Spec::placeholder()
        }
    }
}
