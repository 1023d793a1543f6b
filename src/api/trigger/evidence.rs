//! What a trigger's job says of why it was made.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::AUTHOR_ANNOTATION;

pub const TRIGGER_LABEL: &str = "ejob.dev/trigger";
const CAUSE: &str = "ejob.dev/cause";
const CAUSE_MESSAGE: &str = "ejob.dev/cause-message";
const SICK_POD: &str = "ejob.dev/sick-pod";

/// `-o json` prints it, so scripts depend on its fields.
#[derive(Clone, Debug, Serialize)]
pub struct Evidence {
    pub trigger: String,
    pub cause: String,
    pub message: String,
    /// The pod that had gone bad.
    pub pod: String,
}

impl Evidence {
    pub fn read(job: &ObjectMeta) -> Option<Evidence> {
        let annotation = |key: &str| job.annotations.as_ref()?.get(key).cloned();
        Some(Evidence {
            trigger: job.labels.as_ref()?.get(TRIGGER_LABEL)?.clone(),
            cause: annotation(CAUSE)?,
            message: annotation(CAUSE_MESSAGE)?,
            pod: annotation(SICK_POD)?,
        })
    }

    /// The job has no owner, so that it outlives its trigger.
    pub fn job_metadata(&self, name: &str, author: &str) -> Value {
        json!({
            "name": name,
            "labels": {TRIGGER_LABEL: self.trigger},
            "annotations": {AUTHOR_ANNOTATION: author, CAUSE: self.cause, CAUSE_MESSAGE: self.message, SICK_POD: self.pod},
        })
    }
}
