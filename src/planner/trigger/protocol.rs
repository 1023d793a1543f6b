//! The requests that a trigger's planner makes, and their answers.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::api::{
    Uid,
    error::ApiError,
    job::Job,
    trigger::{Trigger, TriggerStatus},
};

pub enum Request {
    /// It fails with a conflict unless the trigger still has this version.
    WriteStatus {
        version: String,
        status: Box<TriggerStatus>,
    },
    ReadTrigger,
    /// It must not be sent after `not_after`.
    CreateJob {
        name: String,
        job: Value,
        not_after: Timestamp,
    },
    FindJob {
        name: String,
    },
    /// Asks whether a pod that has left the watch still exists.
    FindPod {
        name: String,
        uid: Uid,
    },
}

pub enum Answer {
    Written(Result<Box<Trigger>, ApiError>),
    Read(Result<Box<Trigger>, ApiError>),
    JobCreated { name: String, job: Result<Box<Job>, ApiError> },
    JobFound { name: String, job: Result<Box<Job>, ApiError> },
    PodFound { uid: Uid, exists: Result<bool, ApiError> },
}
