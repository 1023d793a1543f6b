//! A trigger's status. It is also the only record of what the trigger has done, so its limits are counted from it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Uid, status::Condition};

pub const READY: &str = "Ready";

/// What the trigger has done. Its limits are counted from this, so do not edit it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TriggerStatus {
    /// The metadata.generation that this status answers to.
    pub observed_generation: i64,
    /// Ready is false while the trigger could not fire, and says why.
    pub conditions: Vec<Condition>,
    /// How often it has fired.
    pub fired: i64,
    /// How many causes it has held back.
    pub held: i64,
    /// The latest firings, newest first: ten, or all those of the last hour.
    pub firings: Vec<Firing>,
    /// The causes that were held back, by the reason.
    pub held_back: Vec<HeldBack>,
    /// The pods that its jobs have asked, for as long as they exist.
    pub pods: Vec<AskedPod>,
    /// The causes that have fired or been held back, so that none does again.
    pub judged: Vec<Judged>,
    /// A cause from before this time fires nothing, since judged no longer goes back that far.
    pub judged_before: Option<Time>,
}

impl TriggerStatus {
    pub fn ready(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == READY)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Firing {
    /// When it fired.
    pub time: Time,
    /// NotReady, LivenessFailing, Restarted or Alert.
    #[schemars(with = "String")]
    pub cause: CauseKind,
    /// The pod that had gone bad.
    pub pod: String,
    /// The name of the job.
    pub job: String,
    /// Pending, Created, Refused, or Lost if the job could not be found afterwards.
    #[schemars(with = "String")]
    pub outcome: JobFate,
    /// The cause, for people, or why there is no job.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum CauseKind {
    Restarted,
    LivenessFailing,
    NotReady,
    Alert,
}

impl CauseKind {
    /// This is the word that is stored, so it must never change.
    pub fn name(self) -> &'static str {
        match self {
            CauseKind::Restarted => "Restarted",
            CauseKind::LivenessFailing => "LivenessFailing",
            CauseKind::NotReady => "NotReady",
            CauseKind::Alert => "Alert",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum JobFate {
    Pending,
    Created,
    Refused,
    Lost,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HeldBack {
    /// Cooldown, PerPod, PerHour, Suspended, OwnJob, PodGone, CannotEnter, NotRunning or StatusFull.
    pub reason: String,
    /// How many causes were held back for it.
    pub count: i64,
    /// The pod of the latest.
    pub last_pod: String,
    /// When that was.
    pub last_time: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AskedPod {
    /// The pod's name.
    pub name: String,
    /// The pod's UID.
    pub uid: Uid,
    /// How many jobs have asked it.
    pub jobs: u32,
    /// The UID of the latest, if that is known.
    pub last_job_uid: String,
    /// When its cooldown began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cooldown_from: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Judged {
    /// When these causes began.
    pub time: Time,
    /// A digest of each.
    pub causes: String,
}
