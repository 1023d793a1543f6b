//! The cluster and namespace that a command is about.

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::api::ListParams;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    connection::{Connection, ConnectionFlags},
    failure::{Result, cannot, trying_to},
};
use crate::{
    api::{Group, error::ApiError},
    executor::{Cluster, Collection},
};

/// How many objects to ask for in each part of a list. kubectl does the same.
pub const LIST_LIMIT: u32 = 500;

pub struct Session {
    pub cluster: Cluster,
    pub connection: Connection,
    pub namespace: String,
    pub namespace_is_given: bool,
    pub api_group: Option<Group>,
}

impl Session {
    pub async fn open(flags: &ConnectionFlags) -> Result<Session> {
        let connection = Connection::open(flags).await?;
        Ok(Session {
            cluster: connection.cluster()?,
            namespace: connection.namespace.clone(),
            namespace_is_given: flags.namespace.is_some(),
            api_group: flags.api_group,
            connection,
        })
    }

    /// Fails unless the user has the right. `resource` is as kubectl writes it, such as `pods/log` or `jobs.batch`.
    pub async fn require(&self, verb: &str, resource: &str, purpose: &str) -> Result<()> {
        let (name, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (name, group) = name.split_once('.').unwrap_or((name, ""));
        let what = json!({
            "namespace": self.namespace, "verb": verb, "group": group, "resource": name, "subresource": subresource,
        });
        let review = json!({"spec": {"resourceAttributes": what}});
        let answer = self.cluster.call(Collection::of::<SelfSubjectAccessReview>(None).create(&review));
        let answer: Value = answer.await.map_err(trying_to("check your rights"))?;
        match answer["status"]["allowed"] == true {
            true => Ok(()),
            false => Err(cannot(format!(
                "forbidden: {purpose}, you need the right to {verb} {resource} in namespace {}",
                self.namespace
            ))),
        }
    }

    pub async fn list_pods<T: DeserializeOwned>(
        &self,
        labels: &str,
        each: impl FnMut(T),
    ) -> std::result::Result<(), ApiError> {
        self.cluster
            .list(&Collection::pods(&self.namespace), ListParams::default().labels(labels).limit(LIST_LIMIT), each)
            .await
    }
}
