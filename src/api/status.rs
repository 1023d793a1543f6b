//! An `EphemeralJob`'s status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recipe_version::RecipeVersion;

/// How far the job has come. Counts are of pods. Each pod's own result is in the job's EphemeralJobResult objects.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// Waiting (nothing has started), Running, Paused, Succeeded or Failed. Only completionTime means that the job has
    /// finished.
    #[schemars(with = "String")]
    pub phase: Phase,
    /// Targets past, present and to come, capped by replicas. Skipped pods are not among them.
    #[serde(rename = "match")]
    pub matched: u32,
    /// Injected, and not started yet.
    pub waiting: u32,
    /// Started, and not ended yet.
    pub running: u32,
    /// Every container exited with 0.
    pub succeeded: u32,
    /// Ended any other way. failures says why.
    pub failed: u32,
    /// Match the selector but cannot be entered. Final only once the job has finished.
    pub skipped: u32,
    /// When the operator took the job up. The deadline counts from here.
    pub start_time: Option<Time>,
    /// When the job finished, with every result stored. The TTL counts from here.
    pub completion_time: Option<Time>,
    /// The metadata.generation that this status answers to.
    pub observed_generation: Option<i64>,
    /// Finished is true at either end and gives the reason; until then it says what the job is waiting for. Also
    /// Initialized, MatchedEmpty, JobSucceeded, JobFailed, Reconciling, and Stalled, which is true while something
    /// keeps the job from going on and once it has failed.
    #[schemars(length(max = 32))]
    pub conditions: Vec<Condition>,
    /// The first ten distinct causes of failure.
    pub failures: Vec<Failure>,
    /// Which version of spec.recipe the job runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<RecipeVersion>,
    /// For a job that keeps files, the Service that serves them, as NAMESPACE/NAME.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files_service: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum Phase {
    Waiting,
    Running,
    Paused,
    Succeeded,
    Failed,
    /// No status yet, or one of the phases that only OpenKruise writes.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Phase {
    /// This is the word that is stored, so it must never change.
    pub fn name(self) -> &'static str {
        match self {
            Phase::Waiting => "Waiting",
            Phase::Running => "Running",
            Phase::Paused => "Paused",
            Phase::Succeeded => "Succeeded",
            Phase::Failed => "Failed",
            Phase::Unknown => "Unknown",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    /// What the condition is about.
    #[serde(rename = "type")]
    pub kind: String,
    /// True or False.
    pub status: String,
    /// The cause, in one word.
    pub reason: String,
    /// The cause, for people.
    pub message: String,
    /// When status last changed.
    pub last_transition_time: Option<Time>,
    /// Written by OpenKruise only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_probe_time: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Failure {
    /// The reason in these pods' results.
    pub reason: String,
    /// How many pods failed this way.
    pub count: u32,
    /// The first of them.
    pub pod: String,
    /// What the kubelet or the API server said about that pod. Never the command's output.
    pub message: String,
}

pub const FINISHED: &str = "Finished";
pub const MATCHED_EMPTY: &str = "MatchedEmpty";
pub const STALLED: &str = "Stalled";

impl Status {
    /// Matching pods that have neither succeeded nor failed.
    pub fn unanswered(&self) -> u32 {
        self.matched.saturating_sub(self.succeeded + self.failed)
    }

    pub fn is_finished(&self) -> bool {
        self.completion_time.is_some()
    }

    /// What keeps an unfinished job from going on.
    pub fn stall(&self) -> Option<&Condition> {
        self.condition(STALLED).filter(|it| it.status == "True" && !self.is_finished())
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}
