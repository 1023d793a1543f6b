//! Checks at start that the cluster is ready for the operator, and says what to do if it is not.

use std::time::Duration;

use k8s_openapi::{
    api::admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::{api::ListParams, core::ApiResource};
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::options::Options;
use crate::{
    api::{self, Group},
    executor::{self, Cluster, Collection, Request},
    text,
};

/// Definitions are served a moment after they are applied.
const JUST_APPLIED: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum NotReady {
    #[error("the cluster does not have {kind}. Install the definitions with:\n\n    {command}\n")]
    NotInstalled { kind: String, command: String },
    #[error("cannot list {kind}: {why}")]
    NotAllowed { kind: String, why: String },
    #[error(
        "the cluster's definition of ephemeraljobs.apps.kruise.io is OpenKruise's. To run beside OpenKruise:\n\n    \
         ejob-operator manifests --api-group ejob.dev | kubectl apply -f -\n    ejob-operator --api-group ejob.dev\n\n\
         To take its jobs over, follow docs/openkruise.md."
    )]
    OpenKruise,
}

/// Waits for as long as the API server does not answer.
pub async fn check(cluster: &Cluster, options: &Options) -> Result<(), NotReady> {
    let group = options.api_group;
    check_scopes(cluster, options, &group.jobs()).await?;
    if group == Group::Kruise {
        check_openkruise(cluster).await?;
    }
    check_scopes(cluster, options, &api::pages()).await?;
    warn_without_policies(cluster, options).await;
    Ok(())
}

/// A namespace that has been deleted takes the operator's Role there with it, and must not stop the others.
async fn check_scopes(cluster: &Cluster, options: &Options, resource: &ApiResource) -> Result<(), NotReady> {
    let (scopes, mut refusals) = (options.scopes(), Vec::new());
    for scope in &scopes {
        match check_served(cluster, options.api_group, resource, scope.as_deref()).await {
            Err(refusal @ NotReady::NotAllowed { .. }) if refusals.len() + 1 < scopes.len() => refusals.push(refusal),
            other => other?,
        }
    }
    refusals.iter().for_each(|refusal| warn!("{refusal}"));
    Ok(())
}

/// Neither read is needed for running jobs, so one that fails is passed over.
async fn check_openkruise(cluster: &Cluster) -> Result<(), NotReady> {
    let request = Collection::of::<CustomResourceDefinition>(None).get("ephemeraljobs.apps.kruise.io");
    if cluster.call(request).await.is_ok_and(|definition| api::definitions::is_openkruises(&definition)) {
        return Err(NotReady::OpenKruise);
    }
    let served: Value = cluster.call(Request::resources(Group::Kruise.name(), api::VERSION)).await.unwrap_or_default();
    if served["resources"].as_array().into_iter().flatten().any(|resource| resource["kind"] != "EphemeralJob") {
        warn!(
            "OpenKruise is installed. Unless its EphemeralJob controller is off, both will run every job, past its \
             limits; --api-group ejob.dev avoids that. See docs/openkruise.md"
        );
    }
    Ok(())
}

async fn warn_without_policies(cluster: &Cluster, options: &Options) {
    let (group, forgery) = (options.api_group, "whoever has a wide role can forge results");
    let mut risks =
        vec![(group.jobs(), "whoever can create a job can enter any pod of its namespace"), (api::pages(), forgery)];
    let cluster_jobs = Collection::new(&api::cluster_jobs(), None).list(&ListParams::default().limit(1));
    if options.scopes() == [None] && cluster.call::<IgnoredAny>(cluster_jobs).await.is_ok() {
        risks.push((api::cluster_jobs(), "whoever can create a cluster job can enter any pod"));
        risks.push((api::cluster_pages(), forgery));
    }
    if cluster.call::<IgnoredAny>(executor::recipes().list(&ListParams::default().limit(1))).await.is_ok() {
        risks.push((api::recipes(), "whoever can write a recipe can enter any pod where it is used"));
    }
    for (name, risk) in risks.iter().map(|(kind, risk)| (api::full_name(kind), risk)) {
        for kind in [
            Collection::of::<ValidatingAdmissionPolicy>(None),
            Collection::of::<ValidatingAdmissionPolicyBinding>(None),
        ] {
            match cluster.call::<IgnoredAny>(kind.get(&name)).await {
                Ok(_) => continue,
                Err(error) if error.is_not_found() => warn!(
                    "the admission policy {name} is not in force, so {risk}. Install it with: {}",
                    install_command(group)
                ),
                Err(error) => {
                    warn!(
                        "cannot tell whether the admission policy {name} is there: {}",
                        text::line(&error.message, 500)
                    );
                }
            }
            break;
        }
    }
}

fn install_command(group: Group) -> String {
    let flag = if group == Group::default() { String::new() } else { format!(" --api-group {}", group.name()) };
    format!("ejob-operator manifests{flag} | kubectl apply -f -")
}

async fn check_served(
    cluster: &Cluster,
    group: Group,
    resource: &ApiResource,
    scope: Option<&str>,
) -> Result<(), NotReady> {
    let kind = api::full_name(resource);
    let (objects, one) = (Collection::new(resource, scope), ListParams::default().limit(1));
    let mut missing_since = None;
    while let Err(error) = cluster.call::<IgnoredAny>(objects.list(&one)).await {
        let why = text::line(&error.message, 500);
        let wait = match error.code {
            Some(404) if missing_since.get_or_insert_with(Instant::now).elapsed() >= JUST_APPLIED => {
                return Err(NotReady::NotInstalled { kind, command: install_command(group) });
            }
            Some(404) => Duration::from_millis(200),
            Some(401 | 403) => return Err(NotReady::NotAllowed { kind, why }),
            _ => {
                warn!("waiting for the API server: {why}");
                Duration::from_secs(1)
            }
        };
        sleep(error.retry_after.unwrap_or(wait)).await;
    }
    Ok(())
}
