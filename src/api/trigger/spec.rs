//! A trigger's spec. The comments on its fields are what `kubectl explain` prints.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{limits::Count, recipe_call::RecipeCall, selector::Selector, spec};

const DEFAULT_LIMITS: TriggerLimits = TriggerLimits { cooldown_seconds: 600, per_pod: 3, per_hour: 10 };
const DEFAULT_NOT_READY_SECONDS: u32 = 5;
const DEFAULT_TTL: Count = Count(7 * 24 * 3600);

/// Which pods to watch, for what, and which recipe to run in one that goes bad.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct TriggerSpec {
    /// Picks pods by label. It cannot be empty.
    pub selector: Selector,
    /// The causes to fire for. Any one of them is enough.
    pub when: When,
    /// What to run, as in a job. Without a target, a recipe that has defaultTarget runs in the container that failed.
    pub recipe: RecipeCall,
    /// Ask this many Ready pods of the selector too, for comparison. The default is 0.
    #[schemars(range(max = 5))]
    pub healthy_pods: Option<u32>,
    /// How often it may fire. The operator may have tighter limits, which the condition Ready then names.
    limits: Option<GivenLimits>,
    /// For its jobs. The default is 604800, a week.
    ttl_seconds_after_finished: Option<Count>,
    /// Fire nothing. What happens meanwhile is held back, and does not fire later.
    suspend: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct When {
    /// A pod that has been Ready no longer is.
    pub not_ready: Option<NotReady>,
    /// A liveness probe has failed, so the kubelet counts towards a restart. This comes from events, which can be lost.
    pub liveness_failing: Option<LivenessFailing>,
    /// A container has ended, and is or will be restarted.
    pub restarted: Option<Restarted>,
    /// Alertmanager sends a firing alert whose labels namespace and pod name the pod.
    pub alert: Option<AlertName>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotReady {
    /// For how long. The default is 5.
    #[schemars(range(max = 3600))]
    for_seconds: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct LivenessFailing {}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Restarted {
    /// OOMKilled, Error or Completed. The default is any. OOMKilled includes exit code 137 under a memory limit, which
    /// is all that some runtimes report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 3))]
    pub reasons: Vec<RestartReason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum RestartReason {
    #[serde(rename = "OOMKilled")]
    OomKilled,
    Error,
    Completed,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct AlertName {
    /// The alert's label alertname.
    #[schemars(length(min = 1, max = 200))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct GivenLimits {
    /// After it has fired for a pod, it does not for that pod again within this time. The default is 600.
    #[schemars(range(max = 604_800))]
    cooldown_seconds: Option<u32>,
    /// The most jobs in one pod, as the sick one or as a healthy one, in the pod's whole life. The default is 3.
    #[schemars(range(min = 1, max = 100))]
    per_pod: Option<u32>,
    /// The most firings in any 60 minutes. The default is 10.
    #[schemars(range(min = 1, max = 300))]
    per_hour: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TriggerLimits {
    pub cooldown_seconds: u32,
    pub per_pod: u32,
    pub per_hour: u32,
}

impl TriggerLimits {
    /// The tighter of each pair.
    pub fn within(self, caps: TriggerLimits) -> TriggerLimits {
        TriggerLimits {
            cooldown_seconds: self.cooldown_seconds.max(caps.cooldown_seconds),
            per_pod: self.per_pod.min(caps.per_pod),
            per_hour: self.per_hour.min(caps.per_hour),
        }
    }
}

fn rules() -> Value {
    let selects = "has(self.selector.matchLabels) && size(self.selector.matchLabels) > 0 \
        || has(self.selector.matchExpressions) && size(self.selector.matchExpressions) > 0";
    let has_cause = "has(self.when.notReady) || has(self.when.livenessFailing) || has(self.when.restarted) \
        || has(self.when.alert)";
    json!([
        {"rule": selects, "fieldPath": ".selector", "message": "cannot be empty"},
        {
            "rule": has_cause,
            "fieldPath": ".when",
            "message": "needs notReady, livenessFailing, restarted or alert. Write one that has no options as notReady: {}",
        },
    ])
}

impl TriggerSpec {
    /// The error names the field. One that this release does not know may be a limit, so it is an error.
    pub fn parse(json: &str) -> Result<TriggerSpec, String> {
        match spec::decode::<TriggerSpec>(json) {
            (_, Some(path)) => Err(format!("{path}: unknown field")),
            (spec, None) => spec.and_then(|spec| spec.selector.check("selector").map(|()| spec)),
        }
    }

    pub fn limits(&self) -> TriggerLimits {
        let GivenLimits { cooldown_seconds, per_pod, per_hour } = self.limits.unwrap_or_default();
        TriggerLimits {
            cooldown_seconds: cooldown_seconds.unwrap_or(DEFAULT_LIMITS.cooldown_seconds),
            per_pod: per_pod.unwrap_or(DEFAULT_LIMITS.per_pod),
            per_hour: per_hour.unwrap_or(DEFAULT_LIMITS.per_hour),
        }
    }

    pub fn ttl(&self) -> Count {
        self.ttl_seconds_after_finished.unwrap_or(DEFAULT_TTL)
    }

    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }
}

impl NotReady {
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.for_seconds.unwrap_or(DEFAULT_NOT_READY_SECONDS).into())
    }
}
