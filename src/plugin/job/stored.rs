//! The jobs that are stored in the cluster, and their results.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::api::{DeleteParams, Preconditions};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{self, Group, definitions::OWN_SHORT_NAME, error::ApiError, job::Job, page::Record, raw::RawObject},
    backoff::Backoff,
    executor::{Collection, Request, list_pages},
    plugin::{
        display::report::Report,
        failure::{Result, cannot, trying_to},
        session::Session,
    },
};

pub const NOT_INSTALLED: &str = "ejob is not installed in this cluster";
pub const TRY_LOCAL: &str = "Add --local to run it from here, with your own rights and nothing installed";
const RETRIES: u32 = 5;

#[derive(Clone)]
pub struct StoredJob {
    pub group: Group,
    pub job: Job,
    /// The spec as it is stored, with any fields that this release does not know.
    pub spec: Value,
}

/// Finds the API groups whose definition of jobs is ours, and not OpenKruise's.
pub async fn served_groups(session: &Session) -> Result<Vec<Group>> {
    let mut groups = Vec::new();
    for group in session.api_group.map_or(vec![Group::Own, Group::Kruise], |group| vec![group]) {
        let served: APIResourceList = match session.cluster.call(Request::resources(group.name(), api::VERSION)).await {
            Err(error) if error.is_not_found() => continue,
            answer => answer.map_err(trying_to(&format!("use the cluster at {}", session.connection.server)))?,
        };
        let mut short_names = served.resources.into_iter().flat_map(|it| it.short_names).flatten();
        groups.extend(short_names.any(|name| name == OWN_SHORT_NAME).then_some(group));
    }
    Ok(groups)
}

pub fn jobs(session: &Session, group: Group) -> Collection {
    Collection::new(&group.jobs(), Some(&session.namespace))
}

impl StoredJob {
    pub fn new(group: Group, object: RawObject) -> StoredJob {
        StoredJob { group, spec: api::raw::decode(&object.spec).unwrap_or_default(), job: object.into() }
    }

    pub async fn find(session: &Session, name: &str) -> Result<StoredJob> {
        let mut failure = None;
        let groups = served_groups(session).await?;
        for &group in &groups {
            match session.cluster.call(jobs(session, group).get(name)).await {
                Ok(object) => return Ok(StoredJob::new(group, object)),
                Err(error) if error.is_not_found() => {}
                Err(error) => _ = failure.get_or_insert(trying_to("read the job")(error)),
            }
        }
        let why = if groups.is_empty() { NOT_INSTALLED } else { "a finished job is deleted after its TTL" };
        Err(failure
            .unwrap_or_else(|| cannot(format!("there is no job {name} in namespace {}; {why}", session.namespace))))
    }

    /// The UID is a precondition: a new job of the same name is left alone.
    pub async fn edit(&self, session: &Session, spec: Value) -> std::result::Result<(), ApiError> {
        let patch = json!({"metadata": {"uid": self.job.id.uid}, "spec": spec});
        session.cluster.write(self.merge(patch)).await.map(drop)
    }

    pub async fn report(&self, session: &Session) -> Result<Report> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(default)]
            results: Vec<Record>,
        }
        let mut backoff = Backoff::default();
        loop {
            let mut results = Vec::new();
            match list_pages(&session.cluster, &self.job.id, |page: Page| results.extend(page.results)).await {
                Ok(()) => return Ok(Report::new(&self.job, results, false)),
                Err(error) if error.is_refusal() || backoff.failures >= RETRIES => {
                    return Err(trying_to("read the job's results")(error));
                }
                Err(error) => backoff.fail(&error, session.cluster.now()),
            }
            tokio::time::sleep(session.cluster.time_until(backoff.until)).await;
        }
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
