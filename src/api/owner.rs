//! The workloads whose pods a job is narrowed to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pod::Pod;

/// The longest name of an object.
const LONGEST_NAME: usize = 253;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    /// The workload's API group, such as apps or batch.
    #[schemars(length(max = LONGEST_NAME), regex(pattern = "^[-a-z0-9.]*$"))]
    pub api_group: String,
    /// Its kind, such as Deployment, StatefulSet, DaemonSet, ReplicaSet or Job.
    #[schemars(length(max = 63), regex(pattern = "^[A-Z][A-Za-z0-9]*$"))]
    pub kind: String,
    /// Its name, in its pods' namespace.
    #[schemars(length(min = 1, max = LONGEST_NAME))]
    pub name: String,
}

impl Owner {
    pub fn is_deployment(&self) -> bool {
        (&*self.api_group, &*self.kind) == ("apps", "Deployment")
    }

    /// A Deployment owns its pods through ReplicaSets, each of which it names after itself and the pods' template hash.
    /// So no ReplicaSet has to be read, and those of later rollouts are known in advance.
    pub fn owns(&self, pod: &Pod) -> bool {
        let Some(controller) = &pod.controller else { return false };
        if !self.is_deployment() {
            return controller.parts() == (&self.api_group, &self.kind, &self.name);
        }
        let ("apps", "ReplicaSet", replica_set) = controller.parts() else { return false };
        let stem = pod.labels.get("pod-template-hash").and_then(|it| replica_set.strip_suffix(it)?.strip_suffix('-'));
        // The Deployment's name is truncated where the hash would not fit.
        stem.is_some_and(|stem| stem == self.name || replica_set.len() == LONGEST_NAME && self.name.starts_with(stem))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::pod::Controller;

    fn owns(kind: &str, name: &str, (version, pods_kind, pods_name): (&str, &str, &str)) -> bool {
        let pod = Pod {
            controller: Some(Controller::new(version, pods_kind, pods_name)),
            labels: [("pod-template-hash", "5b76d")].into_iter().collect(),
            ..Pod::default()
        };
        Owner { api_group: "apps".into(), kind: kind.into(), name: name.into() }.owns(&pod)
    }

    #[test]
    fn a_deployment_owns_the_pods_of_the_replica_sets_that_it_names() {
        assert!(owns("Deployment", "cart", ("apps/v1", "ReplicaSet", "cart-5b76d")));
        for other in ["cart-worker-5b76d", "cart-worker", "cart", "car-5b76d"] {
            assert!(!owns("Deployment", "cart", ("apps/v1", "ReplicaSet", other)), "{other}");
        }
        assert!(!owns("Deployment", "cart", ("apps/v1", "StatefulSet", "cart-5b76d")));
        let truncated = format!("{}-5b76d", "a".repeat(247));
        assert!(owns("Deployment", &"a".repeat(253), ("apps/v1", "ReplicaSet", &truncated)));
    }

    #[test]
    fn any_other_workload_is_its_pods_controller_by_group_kind_and_name() {
        assert!(owns("StatefulSet", "db", ("apps/v1", "StatefulSet", "db")));
        assert!(!owns("StatefulSet", "db", ("apps.kruise.io/v1beta1", "StatefulSet", "db")));
        assert!(!owns("StatefulSet", "db", ("apps/v1", "DaemonSet", "db")));
        assert!(!owns("StatefulSet", "db", ("apps/v1", "StatefulSet", "db-backup")));
    }
}
