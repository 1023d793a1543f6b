//! Label selectors, and labels in the compact form that the pod index keeps.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::rules::at_creation;

const KEY: &str = r"^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
const VALUE: &str = r"^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selector {
    /// Labels that must be there, each with exactly this value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend(
        "maxProperties" = 64,
        "additionalProperties" = {"type": "string", "pattern": VALUE},
        "x-kubernetes-validations" = key_rule(),
    ))]
    pub match_labels: BTreeMap<String, String>,
    /// Further requirements, all of which must be met.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = values_rule()))]
    pub match_expressions: Vec<Requirement>,
}

fn key_rule() -> Value {
    let rule = format!("self.all(key, key.matches('{KEY}'))");
    json!([at_creation("", &rule, "a key is not a valid label name, so no pod could match")])
}

fn values_rule() -> Value {
    let rule = "self.all(it, (it.operator in ['In', 'NotIn']) == (has(it.values) && size(it.values) > 0))";
    json!([at_creation("", rule, VALUES_RULE)])
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Requirement {
    /// The label's name.
    #[schemars(regex(pattern = KEY))]
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist. NotIn also matches where the label is absent.
    pub operator: Operator,
    /// The values for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(regex(pattern = VALUE)))]
    pub values: Vec<String>,
}

const VALUES_RULE: &str = "In and NotIn need values; Exists and DoesNotExist take none";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }

    /// An equality goes into `matchLabels`, unless its key is there already.
    pub fn require(&mut self, mut requirement: Requirement) {
        let is_equality = requirement.operator == Operator::In && requirement.values.len() == 1;
        if is_equality && !self.match_labels.contains_key(&requirement.key) {
            self.match_labels.insert(requirement.key, requirement.values.remove(0));
        } else {
            self.match_expressions.push(requirement);
        }
    }

    pub fn narrow(&mut self, other: Selector) {
        let equalities = other.match_labels.into_iter().map(|(key, value)| Requirement {
            key,
            operator: Operator::In,
            values: vec![value],
        });
        equalities.chain(other.match_expressions).for_each(|requirement| self.require(requirement));
    }

    pub(super) fn check(&self, field: &str) -> Result<(), String> {
        let takes_values = |it: &Requirement| matches!(it.operator, Operator::In | Operator::NotIn);
        match self.match_expressions.iter().position(|it| takes_values(it) == it.values.is_empty()) {
            Some(index) => Err(format!("spec.{field}.matchExpressions[{index}].values: {VALUES_RULE}")),
            None => Ok(()),
        }
    }
}

/// As kubectl's `-l` takes it.
impl std::fmt::Display for Selector {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let equalities = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let others = self.match_expressions.iter().map(|Requirement { key, operator, values }| match operator {
            Operator::In => format!("{key} in ({})", values.join(",")),
            Operator::NotIn => format!("{key} notin ({})", values.join(",")),
            Operator::Exists => key.clone(),
            Operator::DoesNotExist => format!("!{key}"),
        });
        out.write_str(&equalities.chain(others).collect::<Vec<_>>().join(","))
    }
}

impl Requirement {
    fn matches(&self, labels: &Labels) -> bool {
        let value = labels.get(&self.key);
        let listed = value.is_some_and(|value| self.values.iter().any(|it| it == value));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

/// A pod's labels as one `key=value,` string: a map would be most of the index's memory. The API server allows neither
/// separator in a label.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(Box<str>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.split(',').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
        #[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
        struct Text<'a>(#[serde(borrow)] Cow<'a, str>);
        Ok(BTreeMap::<Text, Text>::deserialize(deserializer)?
            .into_iter()
            .map(|(key, value)| (key.0, value.0))
            .collect())
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut packed = String::with_capacity(256);
        for (key, value) in pairs {
            packed.extend([key.as_ref(), "=", value.as_ref(), ","]);
        }
        Labels(packed.as_str().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(selector: Value) -> bool {
        let labels = [("app", "web"), ("app.kubernetes.io/part", "shop"), ("empty", "")].into_iter().collect();
        serde_json::from_value::<Selector>(selector).unwrap().matches(&labels)
    }

    #[test]
    fn a_label_matches_by_its_whole_key_and_value() {
        assert!(matches(json!({"matchLabels": {"app": "web", "empty": ""}})));
        assert!(!matches(json!({"matchLabels": {"app": "we"}})));
        assert!(!matches(json!({"matchLabels": {"ap": "web"}})));
        assert!(!matches(json!({"matchLabels": {"part": "shop"}})));
        assert!(!matches(json!({"matchLabels": {"app": "web", "absent": ""}})));
    }

    #[test]
    fn operators_mean_what_they_do_for_a_deployment() {
        for (key, operator, values, expected) in [
            ("app", "In", vec!["db", "web"], true),
            ("app", "In", vec!["db"], false),
            ("absent", "In", vec![""], false),
            ("app", "NotIn", vec!["web"], false),
            ("absent", "NotIn", vec!["web"], true),
            ("empty", "Exists", vec![], true),
            ("absent", "Exists", vec![], false),
            ("empty", "DoesNotExist", vec![], false),
            ("absent", "DoesNotExist", vec![], true),
        ] {
            let selector = json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
            assert_eq!(matches(selector), expected, "{key} {operator} {values:?}");
        }
    }
}
