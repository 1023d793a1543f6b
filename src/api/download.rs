//! `EphemeralJobDownload`: a request for one job's files, which the admission policy has checked.
//!
//! The API server's proxy does not tell a Service who is calling. So the caller first creates this object, with the hash of a
//! secret, and then presents the secret.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::sha256;

/// A download may begin for this long after its request was made. That is how long a right outlasts being taken away.
pub const VALID_FOR: Duration = Duration::from_secs(60);
/// The secret goes in a header, since the audit log has every URL.
pub const SECRET_HEADER: &str = "x-ejob-secret";
/// How many of the file's first bytes the caller has already.
pub const OFFSET_HEADER: &str = "x-ejob-offset";

/// Which job's files are asked for, and by whom. Cannot be changed.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "cannot be changed"}]))]
pub struct DownloadSpec {
    /// The job's namespace. Empty for a ClusterEphemeralJob.
    #[schemars(length(max = 63), regex(pattern = "^[-a-z0-9]*$"))]
    pub namespace: String,
    /// The job's name.
    #[schemars(length(max = 253), regex(pattern = "^[a-z0-9][-a-z0-9.]*$"))]
    pub job: String,
    /// The job's UID.
    #[schemars(length(max = 64))]
    pub job_uid: String,
    /// The recipe that the job names. Empty if it names none.
    #[schemars(length(max = 253))]
    pub recipe: String,
    /// The name of the user who creates this object.
    #[schemars(length(max = 1024))]
    pub user: String,
    /// The SHA-256 of the secret that each request for a file presents.
    #[schemars(length(max = 64), regex(pattern = "^[0-9a-f]{64}$"))]
    pub secret_sha256: String,
}

impl DownloadSpec {
    pub fn scope(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|it| !it.is_empty())
    }
}

/// Where the operator serves one file. A file goes by the hash of its name, so that no text from a pod is in a URL or a key.
pub fn path_of(download: &str, pod_uid: &str, file: &str) -> String {
    format!("downloads/{download}/{pod_uid}/{}", sha256(file))
}
