//! An `EphemeralJob` has finished when it has a `completionTime`. Its TTL is in its spec, and labels do not count.

use std::time::Duration;

use serde::Deserialize;

use super::super::{
    expiry::{Facts, Finish},
    labels::Ttl,
};
use crate::api::{
    limits::Count,
    raw::{self, RawObject},
    spec::default_ttl,
    status::{Phase, Status},
};

/// These fields are decoded apart from the rest of the spec, so that a job that failed with `InvalidSpec` is cleaned up
/// too.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Retention {
    #[serde(default = "default_ttl")]
    ttl_seconds_after_finished: Count,
    ttl_seconds_after_failed: Option<Count>,
    #[serde(default)]
    keep: bool,
}

pub(super) fn facts(job: &RawObject) -> Option<Facts> {
    let status: Status = raw::decode(&job.status).ok()?;
    let (at, failed) = (Some(status.completion_time?.0), status.phase != Phase::Succeeded);
    let retention: Retention = raw::decode(&job.spec).ok()?;
    let seconds = retention.ttl_seconds_after_failed.filter(|_| failed).unwrap_or(retention.ttl_seconds_after_finished);
    let ttl = if retention.keep { Ttl::Never } else { Ttl::After(Duration::from_secs(seconds.0.into())) };
    Some(Facts { finish: Some(Finish { at, failed }), field: Some(ttl), ..Facts::default() })
}
