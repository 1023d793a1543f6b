//! Which version of a recipe a job runs. It is stored in the job's pages and status.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    files::Files,
    limits::{CaptureLogs, Ceilings},
};

// It holds enough to follow the pods in flight to their end once the recipe has gone, and nothing that could be run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RecipeVersion {
    /// The SHA-256 of the recipe's spec, without its description.
    pub digest: String,
    /// The recipe's metadata.generation when the job started.
    pub generation: i64,
    /// The names in the recipe's template.
    pub containers: Vec<String>,
    /// The recipe's captureLogs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capture_logs: Option<CaptureLogs>,
    /// The recipe's files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Files>,
    /// The recipe's ceilings. The job runs with the lower of each and its own.
    pub limits: Ceilings,
}
