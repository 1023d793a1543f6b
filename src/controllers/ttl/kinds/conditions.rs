//! A finish that is told by conditions.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use super::super::expiry::Finish;
use crate::api::raw::{self, RawObject};

/// The types of the conditions that, when true, mean each end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ends {
    pub(super) succeeded: Vec<String>,
    pub(super) failed: Vec<String>,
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

impl Ends {
    /// `succeeded=A,failed=B,failed=C`
    pub(super) fn parse(text: &str) -> Option<Ends> {
        let is_type =
            |it: &str| !it.is_empty() && it.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it));
        let mut ends = Ends::default();
        for pair in text.split(',') {
            match pair.split_once('=').filter(|(_, condition)| is_type(condition))? {
                ("succeeded", condition) => ends.succeeded.push(condition.into()),
                ("failed", condition) => ends.failed.push(condition.into()),
                _ => return None,
            }
        }
        Some(ends)
    }

    /// If several are true, it is the latest, and a failure if any is.
    pub(super) fn finish(&self, object: &RawObject) -> Option<Finish> {
        let Status { mut conditions, observed_generation } = raw::decode(&object.status).ok()?;
        conditions
            .retain(|it| it.status == "True" && (self.succeeded.contains(&it.kind) || self.failed.contains(&it.kind)));
        // Its spec has changed since, so it may be about to run again.
        let is_stale = |it: &Condition| {
            let seen = it.observed_generation.filter(|seen| *seen > 0).or(observed_generation.as_i64());
            seen.is_some_and(|seen| seen > 0 && Some(seen) < object.metadata.generation)
        };
        if conditions.is_empty() || conditions.iter().any(is_stale) {
            return None;
        }
        let times: Option<Vec<Timestamp>> =
            conditions.iter().map(|it| it.last_transition_time.as_ref()?.parse().ok()).collect();
        let failed = conditions.iter().any(|it| self.failed.contains(&it.kind));
        Some(Finish { at: times.into_iter().flatten().max(), failed })
    }
}
