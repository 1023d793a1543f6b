//! Which namespaces a job reaches that spans them, and how its pods are named.

use super::selector::{Operator, Selector};

/// The control plane runs here, so a job leaves it out unless it asks for it by name.
pub const SYSTEM: &str = "kube-system";
/// The API server gives every namespace this label.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Whether the selector asks for `SYSTEM` by its name.
pub fn names_system(selector: &Selector) -> bool {
    let mut lists = selector.match_expressions.iter().filter(|it| it.key == NAME_LABEL);
    selector.match_labels.get(NAME_LABEL).is_some_and(|name| name == SYSTEM)
        || lists.any(|it| it.operator == Operator::In && it.values.iter().any(|name| name == SYSTEM))
}

/// `NAMESPACE/NAME`, or the name alone if the namespace is empty.
pub fn qualified(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.into() } else { format!("{namespace}/{name}") }
}

/// The reverse.
pub fn unqualified(name: &str) -> (Option<&str>, &str) {
    name.split_once('/').map_or((None, name), |(namespace, name)| (Some(namespace), name))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::{pod::Pod, spec::Spec};

    fn selects(mut spec: Value, namespace: &str) -> bool {
        spec["allPods"] = true.into();
        spec["template"] = json!({"ephemeralContainers": [{"name": "a", "image": "i"}]});
        let pod = Pod { namespace: namespace.into(), name: "web-0".into(), ..Pod::default() };
        Spec::parse(&spec.to_string()).unwrap().selects(&pod)
    }

    #[test]
    fn kube_system_is_entered_only_if_it_is_named() {
        let by = |operator, values: &[&str]| json!({"namespaceSelector": {"matchExpressions": [{"key": NAME_LABEL, "operator": operator, "values": values}]}});
        for spec in [json!({"allNamespaces": true}), by("Exists", &[]), by("NotIn", &["shop"])] {
            assert!(!selects(spec.clone(), SYSTEM) && selects(spec, "other"));
        }
        for spec in
            [json!({}), by("In", &["a", SYSTEM]), json!({"namespaceSelector": {"matchLabels": {NAME_LABEL: SYSTEM}}})]
        {
            assert!(selects(spec, SYSTEM));
        }
    }

    #[test]
    fn a_pods_name_may_come_with_its_namespace() {
        let named = |name| json!({"allNamespaces": true, "podNames": [name]});
        assert_eq!(["web-0", "shop/web-0", "pay/web-0"].map(|name| selects(named(name), "shop")), [true, true, false]);
    }
}
