//! The kinds that can expire. Each supplies only whether an object has finished, when, and whether it failed.

mod batch_job;
mod conditions;
mod ephemeral_job;
mod pod;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use k8s_openapi::api::core::v1::Pod;
use kube::{api::DeleteParams, core::ApiResource};

use self::conditions::Ends;
use super::{
    expiry::{Facts, Owner},
    labels::Labels,
};
use crate::api::{Group, OWN_GROUP, cluster_jobs, names, raw::RawObject};

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    EphemeralJob(Group),
    ClusterEphemeralJob,
    BatchJob,
    Pod,
    Custom { plural: String, group: String, ends: Ends },
}

impl Kind {
    /// The name is written as in `--ttl-kind`.
    pub fn name(&self) -> String {
        match self {
            Kind::EphemeralJob(group) => format!("ephemeraljobs.{}", group.name()),
            Kind::ClusterEphemeralJob => format!("clusterephemeraljobs.{OWN_GROUP}"),
            Kind::BatchJob => "jobs.batch".into(),
            Kind::Pod => "pods".into(),
            Kind::Custom { plural, group, .. } => format!("{plural}.{group}"),
        }
    }

    /// Returns the resource of a built-in kind. For a custom kind, the error has the plural and group to look up
    /// through discovery.
    pub fn resource(&self) -> Result<ApiResource, (&str, &str)> {
        match self {
            Kind::EphemeralJob(group) => Ok(group.jobs()),
            Kind::ClusterEphemeralJob => Ok(cluster_jobs()),
            Kind::BatchJob => Ok(batch_job::batch_jobs()),
            Kind::Pod => Ok(ApiResource::erase::<Pod>(&())),
            Kind::Custom { plural, group, .. } => Err((plural, group)),
        }
    }

    pub fn is_opt_in(&self) -> bool {
        !matches!(self, Kind::EphemeralJob(_) | Kind::ClusterEphemeralJob)
    }

    /// The server cannot filter by a field of the spec, so every object of such a kind has to be watched.
    pub fn has_ttl_field(&self) -> bool {
        !self.is_opt_in() || *self == Kind::BatchJob
    }

    /// A field selector that leaves out objects that have not finished.
    pub fn finished_only(&self) -> &'static str {
        if *self == Kind::Pod { "status.phase!=Running,status.phase!=Pending" } else { "" }
    }

    /// The garbage collector takes half a minute to learn a new kind, and a foreground deletion would wait for it.
    pub fn delete_params(&self) -> DeleteParams {
        if self.is_opt_in() { DeleteParams::foreground() } else { DeleteParams::background() }
    }

    /// Whether the owner may be of this kind. A custom kind is known only by its plural and group until it has been
    /// looked up, so only the group is compared.
    pub fn may_be_of(&self, owner: &Owner) -> bool {
        match self {
            Kind::BatchJob => owner.is_batch_job(),
            Kind::Custom { group, .. } => *group == owner.group,
            Kind::EphemeralJob(_) | Kind::ClusterEphemeralJob | Kind::Pod => false,
        }
    }

    /// Whether a pod's owner has finished, and so will run no more pods. Unlike `facts`, this also answers for an
    /// object that is being deleted.
    pub fn has_finished(&self, owner: &RawObject) -> bool {
        match self {
            Kind::BatchJob => batch_job::finish(owner).is_some(),
            Kind::Custom { ends, .. } => ends.finish(owner).is_some(),
            Kind::EphemeralJob(_) | Kind::ClusterEphemeralJob | Kind::Pod => false,
        }
    }

    /// An object that does not decode counts as unfinished.
    pub fn facts(&self, object: &RawObject) -> Facts {
        if object.metadata.deletion_timestamp.is_some() {
            return Facts::default();
        }
        let facts = match self {
            Kind::EphemeralJob(_) | Kind::ClusterEphemeralJob => {
                return ephemeral_job::facts(object).unwrap_or_default();
            }
            Kind::BatchJob => batch_job::facts(object),
            Kind::Pod => pod::facts(object),
            Kind::Custom { ends, .. } => Some(Facts { finish: ends.finish(object), ..Facts::default() }),
        };
        Facts { labels: Labels::of(&object.metadata), ..facts.unwrap_or_default() }
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Kind, String> {
        const FORMS: &str = "expected pods, jobs.batch, or PLURAL.GROUP:succeeded=CONDITION,failed=CONDITION, where a condition is TYPE or TYPE=False";
        let (name, ends) = text.split_once(':').map_or((text, None), |(name, ends)| (name, Some(ends)));
        match (name, name.split_once('.'), ends) {
            ("pods", _, None) => Ok(Kind::Pod),
            ("jobs.batch", _, None) => Ok(Kind::BatchJob),
            ("pods" | "jobs.batch", ..) => Err(format!("{name} takes no conditions")),
            (
                _,
                Some(
                    ("ephemeraljobs", "apps.kruise.io" | OWN_GROUP)
                    | ("ephemeraljobresults" | "clusterephemeraljobs" | "clusterephemeraljobresults", OWN_GROUP),
                ),
                _,
            ) => Err("EphemeralJobs and their results always expire, by spec.ttlSecondsAfterFinished".into()),
            (_, Some((plural, group)), Some(ends)) if names::subdomain(name).is_ok() => {
                Ok(Kind::Custom { plural: plural.into(), group: group.into(), ends: Ends::parse(ends).ok_or(FORMS)? })
            }
            _ => Err(FORMS.into()),
        }
    }
}
