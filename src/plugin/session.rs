//! The cluster and namespace that a command is about, and the jobs that are stored there.

use k8s_openapi::{
    api::authorization::v1::SelfSubjectAccessReview, apimachinery::pkg::apis::meta::v1::APIResourceList,
};
use kube::api::{DeleteParams, ListParams, Preconditions};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    connection::{Connection, ConnectionFlags},
    failure::{Result, cannot, trying_to},
    show::Report,
};
use crate::{
    api::{self, Group, definitions::OWN_SHORT_NAME, error::ApiError, job::Job, page::Record, raw::RawObject},
    backoff::Backoff,
    executor::{Cluster, Collection, Request, list_pages},
};

pub const NOT_INSTALLED: &str = "ejob is not installed in this cluster";

/// How many objects to ask for in each part of a list. kubectl does the same.
pub const LIST_LIMIT: u32 = 500;
const RETRIES: u32 = 5;

pub struct Session {
    pub cluster: Cluster,
    pub connection: Connection,
    pub namespace: String,
    pub namespace_is_given: bool,
    pub api_group: Option<Group>,
}

#[derive(Clone)]
pub struct StoredJob {
    pub group: Group,
    pub job: Job,
    /// As it is stored.
    pub spec: Value,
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

    /// The groups whose definition of jobs is ours, and not OpenKruise's.
    pub async fn groups(&self) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        for group in self.api_group.map_or(vec![Group::Own, Group::Kruise], |group| vec![group]) {
            let served: APIResourceList = match self.cluster.call(Request::resources(group.name(), api::VERSION)).await
            {
                Err(error) if error.is_not_found() => continue,
                answer => answer.map_err(trying_to(&format!("use the cluster at {}", self.connection.server)))?,
            };
            let mut short_names = served.resources.into_iter().flat_map(|it| it.short_names).flatten();
            groups.extend(short_names.any(|name| name == OWN_SHORT_NAME).then_some(group));
        }
        Ok(groups)
    }

    pub fn jobs(&self, group: Group) -> Collection {
        Collection::new(&group.jobs(), Some(&self.namespace))
    }

    pub async fn find_job(&self, name: &str) -> Result<StoredJob> {
        let mut failure = None;
        let groups = self.groups().await?;
        for &group in &groups {
            match self.cluster.call(self.jobs(group).get(name)).await {
                Ok(object) => return Ok(StoredJob::new(group, object)),
                Err(error) if error.is_not_found() => {}
                Err(error) => _ = failure.get_or_insert(trying_to("read the job")(error)),
            }
        }
        let why = if groups.is_empty() { NOT_INSTALLED } else { "a finished job is deleted after its TTL" };
        Err(failure.unwrap_or_else(|| cannot(format!("there is no job {name} in namespace {}; {why}", self.namespace))))
    }

    /// The UID is a precondition: a successor of the same name is left alone.
    pub async fn edit(&self, stored: &StoredJob, spec: Value) -> std::result::Result<(), ApiError> {
        let patch = json!({"metadata": {"uid": stored.job.id.uid}, "spec": spec});
        self.cluster.write(stored.merge(patch)).await.map(drop)
    }

    pub async fn report(&self, stored: &StoredJob) -> Result<Report> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(default)]
            results: Vec<Record>,
        }
        let mut backoff = Backoff::default();
        loop {
            let mut results = Vec::new();
            match list_pages(&self.cluster, &stored.job.id, |page: Page| results.extend(page.results)).await {
                Ok(()) => return Ok(Report::new(&stored.job, results, false)),
                Err(error) if error.is_refusal() || backoff.failures >= RETRIES => {
                    return Err(trying_to("read the job's results")(error));
                }
                Err(error) => backoff.fail(&error, self.cluster.now()),
            }
            tokio::time::sleep(self.cluster.time_until(backoff.until)).await;
        }
    }

    /// `resource` is as kubectl writes it: `pods/log`, `jobs.batch`.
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

impl StoredJob {
    pub fn new(group: Group, object: RawObject) -> StoredJob {
        StoredJob { group, spec: api::raw::decode(&object.spec).unwrap_or_default(), job: object.into() }
    }

    pub fn merge(&self, patch: Value) -> Request {
        self.collection().merge(&self.job.id.name, patch)
    }

    /// The UID is a precondition, and so is the version if one is given.
    pub fn delete(&self, resource_version: Option<String>) -> Request {
        let preconditions = Preconditions { uid: Some(self.job.id.uid.to_string()), resource_version };
        self.collection().delete(&self.job.id.name, &DeleteParams::default().preconditions(preconditions))
    }

    fn collection(&self) -> Collection {
        Collection::new(&self.group.jobs(), Some(&self.job.id.namespace))
    }
}
