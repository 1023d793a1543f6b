//! The cluster and namespace that a command is about.

use k8s_openapi::api::{authentication::v1::SelfSubjectReview, authorization::v1::SelfSubjectAccessReview};
use serde_json::{Value, json};

use super::{
    connection::{Connection, ConnectionFlags},
    failure::{Result, cannot, trying_to},
};
use crate::{
    api::Group,
    executor::{Cluster, Collection},
};

/// How many objects to ask for in each part of a list. kubectl does the same.
pub const LIST_LIMIT: u32 = 500;

pub struct Session {
    pub cluster: Cluster,
    pub connection: Connection,
    pub flags: ConnectionFlags,
    /// Empty for all of them.
    pub namespace: String,
    pub namespace_is_given: bool,
    pub api_group: Option<Group>,
}

impl Session {
    pub async fn open(flags: &ConnectionFlags) -> Result<Session> {
        if flags.contexts.len() > 1 {
            return Err(cannot(
                "a job is in one cluster, so only exec, cp, put and shell take --context more than once",
            ));
        }
        let connection = Connection::open(flags).await?;
        Ok(Session {
            cluster: connection.cluster()?,
            namespace: if flags.all_namespaces { String::new() } else { connection.namespace.clone() },
            namespace_is_given: flags.namespace.is_some(),
            api_group: flags.api_group,
            connection,
            flags: flags.clone(),
        })
    }

    /// Fails unless the user has the right. `resource` is as kubectl writes it, such as `pods/log` or `jobs.batch`.
    pub async fn require(&self, verb: &str, resource: &str, purpose: &str) -> Result<()> {
        match self.may(verb, resource, "").await? {
            true => Ok(()),
            false => Err(cannot(format!(
                "forbidden: {purpose}, you need the right to {verb} {resource} in {}",
                self.place()
            ))),
        }
    }

    /// `object` is a name, or empty for all of them.
    pub async fn may(&self, verb: &str, resource: &str, object: &str) -> Result<bool> {
        let (name, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (name, group) = name.split_once('.').unwrap_or((name, ""));
        let what = json!({
            "namespace": self.namespace, "verb": verb, "group": group, "resource": name, "subresource": subresource,
            "name": object,
        });
        let review = json!({"spec": {"resourceAttributes": what}});
        let answer = self.cluster.call(Collection::of::<SelfSubjectAccessReview>(None).create(&review));
        let answer: Value = answer.await.map_err(trying_to("check your rights"))?;
        Ok(answer["status"]["allowed"] == true)
    }

    /// As the API server knows the user, if it will say.
    pub async fn user_name(&self) -> Option<String> {
        let request = Collection::of::<SelfSubjectReview>(None).create(&SelfSubjectReview::default());
        self.cluster.call::<SelfSubjectReview>(request).await.ok()?.status?.user_info?.username
    }

    /// The namespace, unless the command is about all of them.
    pub fn scope(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|it| !it.is_empty())
    }

    /// The same, for a message.
    pub fn place(&self) -> String {
        self.scope().map_or("all namespaces".into(), |namespace| format!("namespace {namespace}"))
    }

    pub fn span_namespaces(&mut self) {
        self.namespace.clear();
    }
}
