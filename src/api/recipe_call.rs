//! A job's `spec.recipe`, and what each of the job's other fields means beside it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const MOST_PARAMETERS: usize = 32;
pub const MOST_VALUE_BYTES: usize = 1024;
/// A pod that times out gives up its slot, though the kubelet may yet start its container. With a shorter timeout, a
/// job could leave any number of them running at once, and none would be stopped.
pub const LEAST_START_TIMEOUT: u64 = 300;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RecipeCall {
    /// The name of an EphemeralJobRecipe. The job's author needs the verb use on it.
    #[schemars(length(max = 253), regex(pattern = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))]
    pub name: String,
    /// Values for the recipe's parameters. Each reaches the container as an environment variable, exactly as it is here.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend(
        "maxProperties" = MOST_PARAMETERS,
        "additionalProperties" = {"type": "string", "maxLength": MOST_VALUE_BYTES},
    ))]
    pub parameters: BTreeMap<String, String>,
    /// The container to target in place of each pod's default one. Only for a recipe that has defaultTarget.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub target: Option<String>,
}

/// These say what runs or what is read, so a job that has a recipe may not have them.
pub const OF_THE_RECIPE: [&str; 6] = ["template", "inherit", "defaultTarget", "volumesOnly", "captureLogs", "files"];
pub const RECIPE_DECIDES: &str = "cannot go with recipe, which says what runs and what is kept";
pub const MUST_STOP: &str = "must be Stop in a job that has a recipe, or the recipe's timeout would not hold";
pub const MUST_WAIT: &str = "must be at least 300 in a job that has a recipe";

/// No job with a recipe was stored under a schema without these, so they hold for edits too.
pub fn rules() -> Vec<Value> {
    let rule = |field: &str, holds: &str, message: &str| json!({"rule": format!("!has(self.recipe) || {holds}"), "fieldPath": format!(".{field}"), "message": message});
    let absent = OF_THE_RECIPE.map(|field| rule(field, &format!("!has(self.{field})"), RECIPE_DECIDES));
    let kept = [
        rule("stopPolicy", "self.stopPolicy == 'Stop'", MUST_STOP),
        rule("startTimeoutSeconds", &format!("self.startTimeoutSeconds >= {LEAST_START_TIMEOUT}"), MUST_WAIT),
    ];
    absent.into_iter().chain(kept).collect()
}
