//! A batch Job has finished when it is Complete or Failed.

use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use kube::core::ApiResource;
use serde::Deserialize;

use super::{
    super::{
        expiry::{Facts, Finish},
        labels::Ttl,
    },
    conditions::Ends,
};
use crate::api::raw::{self, RawObject};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    ttl_seconds_after_finished: Option<u64>,
}

pub(super) fn batch_jobs() -> ApiResource {
    ApiResource::erase::<Job>(&())
}

pub(super) fn finish(job: &RawObject) -> Option<Finish> {
    Ends { succeeded: vec![("Complete".into(), "True")], failed: vec![("Failed".into(), "True")] }.finish(job)
}

pub(super) fn facts(job: &RawObject) -> Option<Facts> {
    let finish = Some(finish(job)?);
    let spec: Spec = raw::decode(&job.spec).ok()?;
    let field = spec.ttl_seconds_after_finished.map(|seconds| Ttl::After(Duration::from_secs(seconds)));
    Some(Facts { finish, field, ..Facts::default() })
}
