//! The recipe itself. The comments on its fields are what `kubectl explain` prints.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::parameter::Parameter;
use crate::{
    api::{
        files::Files,
        limits::{self, CaptureLogs, Ceilings, Inherit},
        raw::{self, RawObject},
        recipe_call::MOST_PARAMETERS,
        recipe_version::RecipeVersion,
        selector::Selector,
        spec::{self, Spec, Template},
    },
    text,
};

/// What runs, which values its users may give, and the limits that they may not exceed.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RecipeSpec {
    /// What it answers, and with which privileges. kubectl ejob recipes lists the first line.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The values that a job may give, 32 at most.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = MOST_PARAMETERS))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub parameters: Vec<Parameter>,
    /// What runs. These are the fields of the same names in an EphemeralJob's spec.
    pub job: Work,
    /// Ceilings for a job's fields of the same names, and their defaults.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Ceilings>,
    /// The only pods that it may enter. The default is any.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    pub selector: Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    /// The containers. Each gets every parameter as an environment variable, and a suffix to its name.
    pub template: Template,
    /// What to take from each pod's target container.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5), extend("x-kubernetes-list-type" = "set"))]
    pub inherit: Vec<Inherit>,
    /// Keeps the end of each log. Without it, the recipe's users get only exit codes and termination messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capture_logs: Option<CaptureLogs>,
    /// A container with no targetContainerName targets each pod's default container, or the one that the job names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_target: Option<bool>,
    /// The command gets its target's volumes, read-only, and not its processes, so the target may be down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volumes_only: Option<bool>,
    /// Keeps what the command leaves in the folder $EJOB_FILES. Whoever may use the recipe may download those files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Files>,
}

#[derive(Clone, Debug)]
pub struct Recipe {
    pub name: String,
    pub spec: RecipeSpec,
    pub version: RecipeVersion,
}

impl Recipe {
    /// The error names the recipe and its field. One that this release does not know may be a limit, so it is an error.
    pub fn parse(object: &RawObject) -> Result<Recipe, String> {
        let (name, json) = (object.metadata.name.clone().unwrap_or_default(), raw::text(&object.spec));
        let spec = match spec::decode::<RecipeSpec>(json) {
            (Ok(_), Some(path)) => Err(format!("{path}: unknown field")),
            (spec, _) => spec.and_then(|spec| spec.check().map(|()| spec)),
        };
        let spec = spec.map_err(|problem| format!("recipe {name} cannot be used: {problem}"))?;
        // It is taken from what is stored, with the keys sorted, so that every release comes to the same.
        let mut stored: Value = serde_json::from_str(json).unwrap_or_default();
        stored["description"] = Value::Null;
        let version = RecipeVersion {
            digest: text::sha256(stored.to_string()),
            generation: object.metadata.generation.unwrap_or_default(),
            containers: spec.job.template.ephemeral_containers.iter().map(|it| it.name.clone()).collect(),
            capture_logs: spec.job.capture_logs,
            files: spec.job.files,
            limits: spec.limits.unwrap_or_default(),
        };
        Ok(Recipe { name, spec, version })
    }
}

impl RecipeSpec {
    fn check(&self) -> Result<(), String> {
        let job = self.job.put_into(Spec { all_pods: true, ..Spec::placeholder() });
        job.check().map_err(|problem| problem.replacen("spec.", "spec.job.", 1))?;
        self.selector.check("selector")?;
        let Ceilings { ready_timeout_seconds, min_ready_seconds, max_unavailable, .. } =
            self.limits.unwrap_or_default();
        limits::check_readiness(ready_timeout_seconds, min_ready_seconds, max_unavailable)
            .map_err(|problem| format!("spec.limits.{problem}"))?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            if self.parameters[..index].iter().any(|earlier| earlier.name == parameter.name) {
                return Err(format!("spec.parameters[{index}].name: is used twice"));
            }
            parameter.check(job.containers()).map_err(|problem| format!("spec.parameters[{index}].{problem}"))?;
        }
        Ok(())
    }
}

impl Work {
    /// A stopper can signal a container only in a PID namespace that both can join. With `volumesOnly` it stops itself.
    pub fn can_be_stopped(&self) -> bool {
        let containers = &self.template.ephemeral_containers;
        self.default_target == Some(true)
            || self.volumes_only == Some(true)
            || containers.iter().all(|it| it.target_container_name.is_some())
    }

    /// Whether a job may say which of a pod's containers to target.
    pub fn leaves_target_open(&self) -> bool {
        let containers = &self.template.ephemeral_containers;
        self.default_target == Some(true) && containers.iter().any(|it| it.target_container_name.is_none())
    }

    pub(super) fn put_into(&self, spec: Spec) -> Spec {
        let Work { template, inherit, capture_logs, default_target, volumes_only, files } = self.clone();
        Spec { template, inherit, capture_logs, default_target, volumes_only, files, ..spec }
    }
}
