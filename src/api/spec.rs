//! An `EphemeralJob`'s spec. The comments on its fields are what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{container::Container, rules::at_creation, selector::Selector};

/// What to run, in which pods, and how many at a time. selector, allPods and template cannot be changed; the rest can
/// be edited while the job runs.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct Spec {
    /// Picks pods by label, in the job's own namespace. Pods that come to match while the job is unfinished are taken
    /// too. Required, and not empty, unless allPods is true. Cannot be changed.
    #[serde(default)]
    pub selector: Selector,
    /// Allows the empty selector, which picks every pod in the namespace. Cannot be changed.
    #[serde(default)]
    pub all_pods: bool,
    /// What to run in each pod. Cannot be changed.
    pub template: Template,
    /// The most pods to run in, oldest first. A pod that is deleted after it was entered still counts. The default is
    /// every match; more than match is fine; 0 succeeds at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<Count>,
    /// The most pods in flight at once. A pod is in flight from its patch until its result, so also while it pulls the
    /// image. 0 holds the job. The default is 1.
    #[serde(default = "default_parallelism")]
    pub parallelism: Count,
    /// Start nothing new. Running containers go on, their results are collected, and the deadline keeps counting.
    #[serde(default)]
    pub paused: bool,
    /// Seconds from status.startTime until the job ends as Failed (DeadlineExceeded). The default is no deadline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_deadline_seconds: Option<Seconds>,
    /// Seconds that an injected container has to start, image pull included, before its pod counts as failed. The
    /// kubelet may still start it later. The default is 300.
    #[serde(default = "default_start_timeout")]
    pub start_timeout_seconds: Seconds,
    /// Seconds from status.completionTime until the job and its results are deleted. 0 is at once. Can be edited until
    /// then. The default is 1800.
    #[serde(default = "default_ttl")]
    pub ttl_seconds_after_finished: Count,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// 1 to 16 containers, added to each pod together. A pod has succeeded when all of them have exited with 0.
    #[schemars(length(min = 1, max = MAX_CONTAINERS))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub ephemeral_containers: Vec<Container>,
}

const MAX_CONTAINERS: usize = 16;
const EMPTY_SELECTOR: &str = "is missing or empty; to run in every pod of the namespace, set allPods: true";

/// A Go `int32` that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[schemars(description = "", extend("format" = "int32", "maximum" = i32::MAX))]
pub struct Count(pub u32);

impl Count {
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

/// A Go `int64` that is above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[schemars(description = "", extend("format" = "int64", "minimum" = 1))]
pub struct Seconds(pub u64);

impl Seconds {
    pub fn get(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0)
    }
}

fn default_parallelism() -> Count {
    Count(1)
}

fn default_start_timeout() -> Seconds {
    Seconds(300)
}

pub fn default_ttl() -> Count {
    Count(1800)
}

pub(super) const IMMUTABLE: [&str; 3] = ["selector", "allPods", "template"];

fn rules() -> Vec<Value> {
    let selects = "self.allPods \
        || has(self.selector.matchLabels) && size(self.selector.matchLabels) > 0 \
        || has(self.selector.matchExpressions) && size(self.selector.matchExpressions) > 0";
    vec![at_creation(".selector", selects, EMPTY_SELECTOR)]
}

impl Spec {
    /// The schema refuses all of these, but a job may have been stored under another one. The error names the field.
    pub fn parse(json: &str) -> Result<Spec, String> {
        let mut unknown = None;
        let mut text = serde_json::Deserializer::from_str(json);
        let mut note_unknown = |path: serde_ignored::Path| _ = unknown.get_or_insert_with(|| path.to_string());
        let spec: Spec =
            serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&mut text, &mut note_unknown)).map_err(
                |error| match error.path().to_string() {
                    // serde quotes the value that it did not like.
                    path if path.contains(".env[") => format!("spec.{path}: has the wrong type"),
                    path if path == "." => format!("spec: {}", error.inner()),
                    path => format!("spec.{path}: {}", error.inner()),
                },
            )?;
        match unknown {
            // It may be a limit from a later version, and running without a limit is worse than not running.
            Some(path) => Err(format!("spec.{path}: unknown field")),
            None => spec.check().map(|()| spec),
        }
    }

    fn check(&self) -> Result<(), String> {
        if self.selector.is_empty() && !self.all_pods {
            return Err(format!("spec.selector: {EMPTY_SELECTOR}"));
        }
        self.selector.check()?;
        let containers = self.containers();
        if !(1..=MAX_CONTAINERS).contains(&containers.len()) {
            return Err(format!("spec.template.ephemeralContainers: needs 1 to {MAX_CONTAINERS} containers"));
        }
        for (index, container) in containers.iter().enumerate() {
            let at = format!("spec.template.ephemeralContainers[{index}]");
            if containers[..index].iter().any(|earlier| earlier.name == container.name) {
                return Err(format!("{at}.name: is used twice"));
            }
            container.check().map_err(|problem| format!("{at}.{problem}"))?;
        }
        Ok(())
    }

    /// Stands in for a spec that cannot be used: nothing to run, and the default limits.
    pub fn placeholder() -> Spec {
        serde_json::from_value(json!({"template": {"ephemeralContainers": []}})).expect("the rest has defaults")
    }

    /// Whether the fields that cannot be changed are the same.
    pub fn has_same_work(&self, other: &Spec) -> bool {
        (&self.selector, self.all_pods, &self.template) == (&other.selector, other.all_pods, &other.template)
    }

    pub fn containers(&self) -> &[Container] {
        &self.template.ephemeral_containers
    }

    pub fn is_held(&self) -> bool {
        self.paused || self.parallelism.get() == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(change: impl FnOnce(&mut Value)) -> Result<Spec, String> {
        let mut spec = json!({
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"ephemeralContainers": [{"name": "probe", "image": "busybox", "resources": {}}]},
        });
        change(&mut spec);
        Spec::parse(&spec.to_string())
    }

    fn container(spec: &mut Value) -> &mut Value {
        &mut spec["template"]["ephemeralContainers"][0]
    }

    #[test]
    fn an_openkruise_spec_gets_the_defaults() {
        let spec = parse(|_| ()).unwrap();
        assert_eq!(
            (spec.parallelism, spec.start_timeout_seconds, spec.ttl_seconds_after_finished, spec.replicas),
            (Count(1), Seconds(300), Count(1800), None)
        );
    }

    #[test]
    fn a_spec_that_cannot_be_used_names_its_field() {
        let twice = json!([{"name": "a", "image": "i"}, {"name": "a", "image": "i"}]);
        let no_values = json!([{"key": "a", "operator": "NotIn"}]);
        for (error, field) in [
            (parse(|it| it["replicas"] = json!(-1)), "spec.replicas: "),
            (parse(|it| it["selector"] = json!({})), "spec.selector: "),
            (parse(|it| it["selector"]["matchExpressions"] = no_values), "matchExpressions[0].values: "),
            (parse(|it| it["newLimit"] = json!(1)), "spec.newLimit: unknown field"),
            (parse(|it| it["template"]["ephemeralContainers"] = json!([])), "ephemeralContainers: needs"),
            (parse(|it| it["template"]["ephemeralContainers"] = twice), "[1].name: "),
            (parse(|it| container(it)["comand"] = json!(["true"])), "comand: unknown field"),
            (parse(|it| container(it)["command"] = json!("true")), "[0].command: "),
            (parse(|it| container(it)["ports"] = json!([{"containerPort": 80}])), "[0].ports: "),
            (parse(|it| container(it)["env"] = json!([{"name": "KRUISE_EJOB_ID"}])), "[0].env: "),
            (parse(|it| *it = json!({})), "spec: missing field `template`"),
        ] {
            let error = error.unwrap_err();
            assert!(error.contains(field), "{error:?} should contain {field:?}");
        }
    }

    #[test]
    fn an_env_value_of_the_wrong_type_is_not_quoted() {
        let error = parse(|it| container(it)["env"] = json!([{"name": "PIN", "value": 987654}])).unwrap_err();
        assert_eq!(error, "spec.template.ephemeralContainers[0].env[0].value: has the wrong type");
    }
}
