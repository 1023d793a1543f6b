//! `EphemeralJobTrigger`: runs a recipe in a pod as soon as that pod goes bad.

mod evidence;
mod spec;
mod status;

use k8s_openapi::jiff::Timestamp;

pub use self::{
    evidence::{Evidence, TRIGGER_LABEL},
    spec::{RestartReason, TriggerLimits, TriggerSpec, When},
    status::{AskedPod, CauseKind, Firing, HeldBack, JobFate, Judged, READY, TriggerStatus},
};
use super::{
    AUTHOR_ANNOTATION, Uid,
    raw::{self, RawObject},
};

#[derive(Clone, Debug)]
pub struct Trigger {
    pub namespace: String,
    pub name: String,
    pub uid: Uid,
    pub created: Timestamp,
    pub version: String,
    pub generation: i64,
    pub is_being_deleted: bool,
    pub author: Option<String>,
    /// The error says why the trigger cannot be used.
    pub spec: Result<TriggerSpec, String>,
    /// None if it does not decode. The limits cannot be kept without it.
    pub status: Option<TriggerStatus>,
}

impl Trigger {
    /// An answer and a watch can bring two versions in either order.
    pub fn is_older_than(&self, other: &Trigger) -> bool {
        (self.version.len(), &self.version) < (other.version.len(), &other.version)
    }
}

impl From<RawObject> for Trigger {
    fn from(RawObject { metadata, spec, status }: RawObject) -> Trigger {
        Trigger {
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default().into(),
            created: metadata.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            version: metadata.resource_version.unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            author: metadata.annotations.and_then(|mut all| all.remove(AUTHOR_ANNOTATION)),
            spec: TriggerSpec::parse(raw::text(&spec)),
            status: raw::decode(&status).ok(),
        }
    }
}
