//! `EphemeralJob` as a kind for the TTL controller.

use std::time::Duration;

use kube::core::ApiResource;
use serde::Deserialize;

use super::expiry::{Finish, Kind};
use crate::api::{
    Group,
    limits::Count,
    raw::{self, RawObject},
    spec::default_ttl,
    status::{Phase, Status},
};

pub struct EphemeralJobs(pub Group);

/// Read apart from the rest of the spec, so that a job that failed with `InvalidSpec` is cleaned up too.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Retention {
    #[serde(default = "default_ttl")]
    ttl_seconds_after_finished: Count,
    ttl_seconds_after_failed: Option<Count>,
    #[serde(default)]
    keep: bool,
}

impl Kind for EphemeralJobs {
    /// The garbage collector takes half a minute to learn a new kind, and a foreground deletion would wait for it.
    const PROPAGATION: &str = "Background";

    fn resource(&self) -> ApiResource {
        self.0.jobs()
    }

    fn finish(&self, object: &RawObject) -> Option<Finish> {
        let status: Status = raw::decode(&object.status).ok()?;
        Some(Finish { at: status.completion_time?.0, failed: status.phase != Phase::Succeeded })
    }

    fn ttl(&self, object: &RawObject, failed: bool) -> Option<Duration> {
        let retention: Retention = raw::decode(&object.spec).ok()?;
        let ttl = retention.ttl_seconds_after_failed.filter(|_| failed).unwrap_or(retention.ttl_seconds_after_finished);
        (!retention.keep).then(|| Duration::from_secs(ttl.0.into()))
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;
    use serde_json::{Value, json};

    use super::{
        super::expiry::{Expiry, judge},
        *,
    };

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn expiry(mut job: Value, now: i64) -> Expiry {
        job["metadata"]["name"] = json!("job");
        judge(&EphemeralJobs(Group::Kruise), &serde_json::from_str(&job.to_string()).unwrap(), at(now))
    }

    fn finished_at_100(spec: Value) -> Value {
        json!({"spec": spec, "status": {"completionTime": at(100).to_string()}})
    }

    #[test]
    fn a_job_is_due_at_its_finish_plus_its_ttl_and_not_before() {
        let job = finished_at_100(json!({"ttlSecondsAfterFinished": 5}));
        assert_eq!(expiry(job.clone(), 104), Expiry::At(at(105)));
        assert_eq!(expiry(job, 105), Expiry::Due);
        assert_eq!(expiry(finished_at_100(json!({})), 100), Expiry::At(at(1900)));
    }

    #[test]
    fn a_failed_job_has_its_own_ttl_and_a_kept_one_has_none() {
        let mut job = finished_at_100(json!({"ttlSecondsAfterFinished": 5, "ttlSecondsAfterFailed": 50}));
        for (phase, due) in [("Succeeded", 105), ("Failed", 150)] {
            job["status"]["phase"] = json!(phase);
            assert_eq!(expiry(job.clone(), 100), Expiry::At(at(due)));
        }
        job["spec"]["keep"] = json!(true);
        assert_eq!(expiry(job, 9999), Expiry::Never);
    }

    #[test]
    fn a_finish_in_the_future_waits() {
        assert_eq!(expiry(finished_at_100(json!({"ttlSecondsAfterFinished": 0})), 50), Expiry::At(at(100)));
    }

    #[test]
    fn the_largest_ttl_does_not_overflow() {
        let job = finished_at_100(json!({"ttlSecondsAfterFinished": i32::MAX}));
        assert_eq!(expiry(job, 100), Expiry::At(at(100 + i64::from(i32::MAX))));
    }

    #[test]
    fn a_failed_phase_without_a_completion_time_is_not_a_finish() {
        let status = json!({"phase": "Failed", "conditions": [{"type": "JobFailed", "status": "True"}]});
        assert_eq!(expiry(json!({"spec": {"ttlSecondsAfterFinished": 0}, "status": status}), 9999), Expiry::Never);
    }

    #[test]
    fn a_ttl_that_cannot_be_read_deletes_nothing() {
        for ttl in [json!(-1), json!("soon")] {
            assert_eq!(expiry(finished_at_100(json!({"ttlSecondsAfterFinished": ttl})), 9999), Expiry::Never);
        }
    }

    #[test]
    fn a_job_that_is_being_deleted_is_left_to_its_finalizers() {
        let mut job = finished_at_100(json!({}));
        job["metadata"] = json!({"deletionTimestamp": at(200).to_string()});
        assert_eq!(expiry(job, 9999), Expiry::Never);
    }
}
