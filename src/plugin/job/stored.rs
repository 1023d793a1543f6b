//! The jobs that are stored in the cluster, and their results.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use kube::{
    api::{DeleteParams, Preconditions},
    core::ApiResource,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{
        self, Group,
        definitions::OWN_SHORT_NAME,
        error::ApiError,
        job::{CLUSTER_JOB_PREFIX, Job},
        page::Record,
        raw::RawObject,
    },
    backoff::Backoff,
    executor::{Collection, Request, list_pages},
    plugin::{
        display::report::Report,
        failure::{Failure, Result, cannot, trying_to},
        session::Session,
    },
};

pub const NOT_INSTALLED: &str = "ejob is not installed in this cluster";
pub const TRY_LOCAL: &str = "Add --local to run it from here, with your own rights and nothing installed";
const RETRIES: u32 = 5;

pub fn too_old_for(needs: &str) -> Failure {
    cannot(format!("the ejob in this cluster is too old for {needs}. Upgrade it, or add --local"))
}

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
        let mut short_names = served(session, group).await?.into_iter().flat_map(|it| it.short_names).flatten();
        groups.extend(short_names.any(|name| name == OWN_SHORT_NAME).then_some(group));
    }
    Ok(groups)
}

/// The same, for the kind of job that the session calls for.
pub async fn groups_to_create_in(session: &Session) -> Result<Vec<Group>> {
    if session.scope().is_some() {
        return served_groups(session).await;
    }
    match &served(session, Group::Own).await?[..] {
        [] => Ok(Vec::new()),
        kinds if kinds.iter().any(|it| it.name == api::cluster_jobs().plural) => Ok(vec![Group::Own]),
        _ => Err(too_old_for("ClusterEphemeralJob (-A and --namespace-selector)")),
    }
}

async fn served(session: &Session, group: Group) -> Result<Vec<APIResource>> {
    match session.cluster.call::<APIResourceList>(Request::resources(group.name(), api::VERSION)).await {
        Err(error) if error.is_not_found() => Ok(Vec::new()),
        answer => {
            Ok(answer.map_err(trying_to(&format!("use the cluster at {}", session.connection.server)))?.resources)
        }
    }
}

pub fn jobs(session: &Session, group: Group) -> Collection {
    Collection::new(&group.jobs_in(session.scope()), session.scope())
}

impl StoredJob {
    pub fn new(group: Group, object: RawObject) -> StoredJob {
        StoredJob { group, spec: api::raw::decode(&object.spec).unwrap_or_default(), job: object.into() }
    }

    /// A cluster job is found too, unless a namespace was given or a job there has the name.
    pub async fn find(session: &Session, name: &str) -> Result<StoredJob> {
        let (mut failure, bare) = (None, name.trim_start_matches(CLUSTER_JOB_PREFIX));
        let namespace = session.scope().filter(|_| bare == name);
        let groups = if namespace.is_some() { served_groups(session).await? } else { Vec::new() };
        let across = (namespace.is_none() || !session.namespace_is_given).then_some((Group::Own, None));
        for (group, scope) in groups.iter().map(|group| (*group, namespace)).chain(across) {
            match session.cluster.call(Collection::new(&group.jobs_in(scope), scope).get(bare)).await {
                Ok(object) => return Ok(StoredJob::new(group, object)),
                Err(error) if error.is_not_found() || scope != namespace => {}
                Err(error) => _ = failure.get_or_insert(trying_to("read the job")(error)),
            }
            // The job that could not be read may be the one that is meant, so no cluster job is taken for it.
            if failure.is_some() && groups.last() == Some(&group) {
                break;
            }
        }
        let is_installed = namespace.is_none() || !groups.is_empty();
        let why = if is_installed { "a finished job is deleted after its TTL" } else { NOT_INSTALLED };
        let what = namespace.map_or(format!("cluster job {bare}"), |it| format!("job {name} in namespace {it}"));
        Err(failure.unwrap_or_else(|| cannot(format!("there is no {what}; {why}"))))
    }

    pub fn resource(&self) -> ApiResource {
        self.group.jobs_in(self.job.id.scope())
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
                Ok(()) => return Ok(Report::of_job(&self.job, results)),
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
        Collection::new(&self.resource(), self.job.id.scope())
    }
}
