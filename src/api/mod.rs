//! What is stored in the cluster: the kinds, their schemas, and the part of a pod that matters to a job.

pub mod container;
pub mod definitions;
pub mod download;
pub mod duration;
pub mod error;
pub mod event;
pub mod files;
pub mod job;
mod later;
pub mod limits;
pub mod names;
pub mod namespaces;
pub mod notes;
pub mod owner;
pub mod page;
pub mod pod;
pub mod policy;
pub mod raw;
pub mod recipe;
pub mod recipe_call;
pub mod recipe_version;
mod rules;
pub mod selector;
pub mod spec;
pub mod status;
pub mod trigger;

use std::sync::Arc;

use kube::core::{ApiResource, GroupVersionKind};

/// An object's `metadata.uid`.
pub type Uid = Arc<str>;

pub const VERSION: &str = "v1alpha1";
/// The group of everything that is our own.
pub const OWN_GROUP: &str = "ejob.dev";
/// How a job tells its own containers from others of the same name. OpenKruise sets the same variable.
pub const JOB_ID_ENV: &str = "KRUISE_EJOB_ID";
/// OpenKruise puts this on every job, and with OpenKruise gone nobody else would take it off.
pub const KRUISE_FINALIZER: &str = "apps.kruise.io/ephemeralcontainers-cleanup";
/// Holds a job's deletion while its containers are stopped.
pub const STOP_FINALIZER: &str = "ejob.dev/stop";
/// Marks a container that was injected to stop another. The value is the job's UID, a slash, and the reason for the stop.
pub const STOP_ENV: &str = "EJOB_STOP";
/// What `inherit: [Process]` sets: the ID of the target container's first process, and that process's root folder.
pub const TARGET_PID: &str = "TARGET_PID";
pub const TARGET_ROOT: &str = "TARGET_ROOT";
/// Says which of the pod's containers an injected one is about, where a job has `allContainers`.
pub const TARGET_ENV: &str = "EJOB_TARGET";
/// The admission policy refuses any value but the name of the user who creates the job.
pub const AUTHOR_ANNOTATION: &str = "ejob.dev/author";
pub const JOB_UID_LABEL: &str = "ejob.dev/job-uid";
pub const JOB_NAME_LABEL: &str = "ejob.dev/job";

/// The API group that serves `EphemeralJob`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Group {
    #[default]
    Kruise,
    Own,
}

impl Group {
    pub fn name(self) -> &'static str {
        match self {
            Group::Kruise => "apps.kruise.io",
            Group::Own => OWN_GROUP,
        }
    }

    pub fn jobs(self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk(self.name(), VERSION, "EphemeralJob"))
    }

    /// The kind of a job in this namespace, or in none.
    pub fn jobs_in(self, namespace: Option<&str>) -> ApiResource {
        if namespace.is_some() { self.jobs() } else { cluster_jobs() }
    }
}

/// Such as `ephemeraljobs.ejob.dev`. A kind's definition and its admission policy are named so too.
pub fn full_name(resource: &ApiResource) -> String {
    format!("{}.{}", resource.plural, resource.group)
}

pub fn cluster_jobs() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(OWN_GROUP, VERSION, "ClusterEphemeralJob"))
}

pub fn recipes() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(OWN_GROUP, VERSION, "EphemeralJobRecipe"))
}

pub fn downloads() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(OWN_GROUP, VERSION, "EphemeralJobDownload"))
}

pub fn triggers() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(OWN_GROUP, VERSION, "EphemeralJobTrigger"))
}

pub fn cluster_pages() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(OWN_GROUP, VERSION, "ClusterEphemeralJobResult"))
}

/// The kind of the pages of a job in this namespace, or in none.
pub fn pages_in(namespace: Option<&str>) -> ApiResource {
    if namespace.is_some() { pages() } else { cluster_pages() }
}

pub fn pages() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(OWN_GROUP, VERSION, "EphemeralJobResult"))
}
