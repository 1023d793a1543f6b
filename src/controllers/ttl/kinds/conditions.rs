//! Reads from an object's status conditions whether it has finished.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use super::super::expiry::Finish;
use crate::api::raw::{self, RawObject};

/// The conditions that mean success and those that mean failure, each as a type and a status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ends {
    pub(super) succeeded: Vec<(String, &'static str)>,
    pub(super) failed: Vec<(String, &'static str)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    /// Some kinds have a string here.
    #[serde(default)]
    observed_generation: serde_json::Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    last_transition_time: Option<String>,
    observed_generation: Option<i64>,
}

impl Condition {
    fn is_among(&self, ends: &[(String, &str)]) -> bool {
        ends.iter().any(|(kind, status)| self.kind == *kind && self.status == *status)
    }
}

impl Ends {
    /// Parses text such as `succeeded=A,failed=B,failed=A=False`.
    pub(super) fn parse(text: &str) -> Option<Ends> {
        let is_type =
            |it: &str| !it.is_empty() && it.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it));
        let mut ends = Ends::default();
        for pair in text.split(',') {
            let (end, condition) = pair.split_once('=')?;
            let (kind, status) = condition.split_once('=').unwrap_or((condition, "True"));
            if !is_type(kind) {
                return None;
            }
            let condition = (kind.into(), ["True", "False"].into_iter().find(|it| *it == status)?);
            match end {
                "succeeded" => ends.succeeded.push(condition),
                "failed" => ends.failed.push(condition),
                _ => return None,
            }
        }
        Some(ends)
    }

    /// Returns how the object finished, if it has. When several of the conditions hold, the latest one gives the time,
    /// and the object has failed if any of them means failure.
    pub(super) fn finish(&self, object: &RawObject) -> Option<Finish> {
        let Status { mut conditions, observed_generation } = raw::decode(&object.status).ok()?;
        conditions.retain(|it| it.is_among(&self.succeeded) || it.is_among(&self.failed));
        // A condition is stale if the object's spec has changed since it was set. The object may then be about to run
        // again.
        let is_stale = |it: &Condition| {
            let seen = it.observed_generation.filter(|seen| *seen > 0).or(observed_generation.as_i64());
            seen.is_some_and(|seen| seen > 0 && Some(seen) < object.metadata.generation)
        };
        if conditions.is_empty() || conditions.iter().any(is_stale) {
            return None;
        }
        let times: Option<Vec<Timestamp>> =
            conditions.iter().map(|it| it.last_transition_time.as_ref()?.parse().ok()).collect();
        let failed = conditions.iter().any(|it| it.is_among(&self.failed));
        Some(Finish { at: times.into_iter().flatten().max(), failed })
    }
}
