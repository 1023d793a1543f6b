//! An `EphemeralJob` or a `ClusterEphemeralJob`, as the planner sees it.

use std::sync::Arc;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::Deserialize;

use super::{
    AUTHOR_ANNOTATION, Uid, later, namespaces,
    raw::{self, RawObject},
    spec::Spec,
    status::Status,
    trigger::Evidence,
};

/// Before a name, it says that a `ClusterEphemeralJob` is meant.
pub const CLUSTER_JOB_PREFIX: &str = "cejob/";

/// What never changes about a job. Jobs sort by namespace, and then oldest first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    /// Empty for a `ClusterEphemeralJob`.
    pub namespace: String,
    pub created: Timestamp,
    pub name: String,
    pub uid: Uid,
}

impl JobId {
    /// The words that name the job in one of the plugin's commands.
    pub fn as_arguments(&self) -> String {
        match self.scope() {
            Some(namespace) => format!("-n {namespace} {}", self.name),
            None => format!("{CLUSTER_JOB_PREFIX}{}", self.name),
        }
    }

    /// Its namespace, if it has one.
    pub fn scope(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|it| !it.is_empty())
    }
}

impl std::fmt::Display for JobId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&namespaces::qualified(&self.namespace, &self.name))
    }
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: Arc<JobId>,
    pub version: String,
    pub generation: i64,
    /// When its deletion was asked for.
    pub deleted: Option<Timestamp>,
    pub finalizers: Vec<String>,
    pub author: Option<String>,
    /// Why a trigger has made it, if one has.
    pub evidence: Option<Box<Evidence>>,
    /// The error says why the job cannot be used.
    pub spec: Result<Arc<Spec>, String>,
    pub status: Status,
}

impl Job {
    pub fn is_live(&self) -> bool {
        !self.status.is_finished() && self.deleted.is_none()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }
}

impl From<RawObject> for Job {
    fn from(object: RawObject) -> Job {
        let (evidence, meta) = (Evidence::read(&object.metadata).map(Box::new), object.metadata);
        let uid: Uid = meta.uid.unwrap_or_default().into();
        let spec = raw::text(&object.spec);
        let fitting = Spec::parse(spec).and_then(|spec| spec.fitting(meta.namespace.is_none()));
        let spec = fitting.or_else(|error| later::read(spec).ok_or(error));
        Job {
            evidence,
            id: Arc::new(JobId {
                namespace: meta.namespace.unwrap_or_default(),
                created: meta.creation_timestamp.map(|time| time.0).unwrap_or_default(),
                name: meta.name.unwrap_or_default(),
                uid: uid.clone(),
            }),
            version: meta.resource_version.unwrap_or_default(),
            generation: meta.generation.unwrap_or_default(),
            deleted: meta.deletion_timestamp.map(|time| time.0),
            finalizers: meta.finalizers.unwrap_or_default(),
            author: meta.annotations.and_then(|mut all| all.remove(AUTHOR_ANNOTATION)),
            spec: spec.map(|spec| Arc::new(spec.for_job(&uid))),
            // A finished job must not run again because the rest of its status is unreadable.
            status: raw::decode(&object.status).unwrap_or_else(|_| Status {
                completion_time: raw::decode(&object.status).ok().and_then(|end: End| end.completion_time),
                ..Status::default()
            }),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct End {
    completion_time: Option<Time>,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::status::Phase;

    fn status_of(status: Value) -> Status {
        let text = json!({"metadata": {"name": "j"}, "status": status}).to_string();
        Job::from(serde_json::from_str::<RawObject>(&text).unwrap()).status
    }

    #[test]
    fn only_a_completion_time_means_finished() {
        let status = status_of(json!({
            "phase": "Error", "failed": 1,
            "conditions": [{"type": "JobFailed", "status": "True", "lastProbeTime": null}],
        }));
        assert_eq!((status.phase, status.failed, status.is_finished()), (Phase::Unknown, 1, false));
    }

    #[test]
    fn a_finished_job_with_an_unreadable_status_is_still_finished() {
        assert!(status_of(json!({"match": "many", "completionTime": "2026-01-01T00:00:00Z"})).is_finished());
    }
}
