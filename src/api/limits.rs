//! The types of the spec's fields that limit a run, or say what to do in each pod.

use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A Go `int32` that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[schemars(description = "", extend("format" = "int32", "maximum" = i32::MAX))]
pub struct Count(pub u32);

impl Count {
    pub fn get(self) -> usize {
        self.0 as usize
    }
}

/// A Go `int64` that is above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[schemars(description = "", extend("format" = "int64", "minimum" = 1))]
pub struct Seconds(pub u64);

impl Seconds {
    pub fn get(self) -> std::time::Duration {
        std::time::Duration::from_secs(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(untagged, expecting = "a number, or a percentage up to 100%")]
pub enum Budget {
    Pods(u32),
    Share(Percent),
}

impl Budget {
    pub fn of(self, matched: usize) -> usize {
        match self {
            Budget::Pods(count) => count as usize,
            Budget::Share(Percent(percent)) => matched * usize::from(percent) / 100,
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Budget::Pods(count) => write!(out, "{count}"),
            Budget::Share(Percent(percent)) => write!(out, "{percent}%"),
        }
    }
}

impl JsonSchema for Budget {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Budget".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true, "minimum": 0, "maximum": i32::MAX, "pattern": "^(100|[1-9]?[0-9])%$",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Percent(pub u8);

impl TryFrom<String> for Percent {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Percent, Self::Error> {
        let number = text.strip_suffix('%').and_then(|number| number.parse().ok());
        number.filter(|number| *number <= 100).map(Percent).ok_or("not a percentage up to 100%")
    }
}

impl From<Percent> for String {
    fn from(Percent(percent): Percent) -> String {
        format!("{percent}%")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Order {
    #[default]
    Oldest,
    Newest,
    Ordinal,
    ReverseOrdinal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum StopPolicy {
    #[default]
    Stop,
    Leave,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Inherit {
    User,
    VolumeMounts,
    Process,
    Env,
    SecurityContext,
}

impl Inherit {
    /// Whether the container runs as its target's user with this.
    pub fn gives_user(self) -> bool {
        matches!(self, Inherit::User | Inherit::SecurityContext)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CaptureLogs {
    /// How much of the end of each log to keep: 1 to 65536 bytes. The default is 4096.
    #[serde(default = "default_tail")]
    #[schemars(range(min = 1, max = MOST_TAIL_BYTES))]
    pub tail_bytes: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [readiness_rule()]))]
pub struct Ceilings {
    /// The most pods that one job may have in flight at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub parallelism: Option<Count>,
    /// The most pods that one job may run in.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub replicas: Option<Count>,
    /// The longest that the command may run in one pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_timeout_seconds: Option<Seconds>,
    /// Each pod is waited for until it has stayed Ready. A job may wait longer, but not give up sooner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_timeout_seconds: Option<Seconds>,
    /// The least time that a pod must stay Ready. Needs readyTimeoutSeconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_ready_seconds: Option<Count>,
    /// The most pods that may be in flight or not Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("minimum" = 1, "pattern" = SHARE_FROM_ONE))]
    pub max_unavailable: Option<Budget>,
}

pub(super) const SHARE_FROM_ONE: &str = "^(100|[1-9][0-9]?)%$";
const NEEDS_READY_TIMEOUT: &str = "needs readyTimeoutSeconds";

/// Nothing was stored under a schema without this rule, so it holds for edits too.
pub(super) fn readiness_rule() -> Value {
    let rule = "!has(self.minReadySeconds) || has(self.readyTimeoutSeconds)";
    json!({"rule": rule, "fieldPath": ".minReadySeconds", "message": NEEDS_READY_TIMEOUT})
}

/// The error starts with the name of the field.
pub(super) fn check_readiness(
    timeout: Option<Seconds>,
    least: Option<Count>,
    max_unavailable: Option<Budget>,
) -> Result<(), String> {
    if least.is_some() && timeout.is_none() {
        Err(format!("minReadySeconds: {NEEDS_READY_TIMEOUT}"))
    } else if max_unavailable.is_some_and(|it| it.of(100) == 0) {
        Err("maxUnavailable: must be at least 1".into())
    } else {
        Ok(())
    }
}

pub const MOST_TAIL_BYTES: u32 = 65536;
/// With `--local` a log is not stored, and is limited only by memory.
pub const MOST_LOCAL_TAIL_BYTES: u32 = 16 << 20;

fn default_tail() -> u32 {
    4096
}
