//! The request behind each of the planner's actions.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::core::{ApiResource, Resource};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{json, value::RawValue};
use tokio::time::Instant;
use tracing::{debug, warn};

use super::{Cluster, Verb, connection::decode, logs};
use crate::{
    api::{
        self, Group, JOB_NAME_LABEL, JOB_UID_LABEL,
        container::Container,
        error::ApiError,
        job::{Job, JobId},
        page::{Page, page_name},
        pod::{Detail, Pod, WirePod},
        raw::RawObject,
        spec::Spec,
    },
    metrics::METRICS,
    planner::{Action, Answer, History, LogTail, PodRef, inherit},
    text,
};

/// Pages can be a quarter of a megabyte each.
const PAGES_PER_LIST: usize = 16;
const LONGEST_LABEL: usize = 63;

pub async fn execute(cluster: Cluster, group: Group, job: Arc<JobId>, action: Action) -> Answer {
    let requests = Requests { cluster, group, job };
    match action {
        Action::ReadPages => Answer::Pages(requests.logged("read its results", requests.read_pages().await)),
        Action::WritePage { page, version } => {
            Answer::PageWritten(requests.logged("store its results", requests.write_page(&page, version).await))
        }
        Action::ReadPage { page } => {
            let stored = requests.cluster.get::<StoredPage>(&requests.page_path(page)).await;
            let answer = stored.map(|stored| (stored.metadata.resource_version, stored.page.journal));
            Answer::PageRead(requests.logged("read its results", answer))
        }
        Action::Patch { pod, containers } => Answer::Patched(pod.ticket, requests.patch(&pod, &containers).await),
        Action::ReadLog { pod, container, tail_bytes, first_line } => {
            Answer::Log(pod.ticket, requests.read_log(&pod, &container, tail_bytes, first_line).await)
        }
        Action::ReadFirstLine { pod, container } => Answer::FirstLine(
            pod.ticket,
            logs::first_line(&requests.cluster, &requests.log_path(&pod, &container)).await,
        ),
        Action::ReadPod { pod } => {
            Answer::PodRead(pod.ticket, requests.logged("read a pod", requests.read_pod(&pod).await))
        }
        Action::ReadJob => {
            let answer = requests.cluster.get(&requests.job_path()).await;
            Answer::Job(requests.logged("read the job", answer.map(into_job)))
        }
        Action::WriteStatus { status, version } => {
            let patch = json!({"metadata": {"resourceVersion": version}, "status": status});
            let answer = requests.cluster.write(Verb::Merge, &format!("{}/status", requests.job_path()), &patch).await;
            Answer::Job(requests.logged("write its status", answer.map(into_job)))
        }
        Action::WriteFinalizers { finalizers, version } => {
            let patch = json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});
            let answer = requests.cluster.write(Verb::Merge, &requests.job_path(), &patch).await;
            Answer::Job(requests.logged("write its finalizers", answer.map(into_job)))
        }
    }
}

/// Asks whether the pod would admit the job's containers, and changes nothing.
pub async fn rehearse(cluster: Cluster, job: Arc<JobId>, spec: &Spec, pod: &Pod) -> Result<(), ApiError> {
    let requests = Requests { cluster, group: Group::default(), job };
    let named =
        PodRef { ticket: 0, namespace: pod.namespace.clone(), name: pod.name.to_string(), uid: pod.uid.clone() };
    let detail = if inherit::needs_detail(spec, pod) { Some(requests.read_pod(&named).await?.1) } else { None };
    let containers = inherit::containers(spec, &requests.job.uid, pod, detail.as_deref());
    let containers = containers.map_err(|why| ApiError { code: Some(422), ..ApiError::unanswered(why) })?;
    requests.send_patch(&named, &containers, "&dryRun=All").await
}

/// A job's result pages, in order.
pub async fn list_pages<T: DeserializeOwned>(
    cluster: &Cluster,
    job: &JobId,
    each: impl FnMut(T),
) -> Result<(), ApiError> {
    let path = RawObject::url_path(&api::pages(), Some(&job.namespace));
    cluster.list(&path, &format!("{JOB_UID_LABEL}={}", job.uid), PAGES_PER_LIST, each).await
}

fn into_job(object: RawObject) -> Box<Job> {
    Box::new(object.into())
}

struct Requests {
    cluster: Cluster,
    group: Group,
    job: Arc<JobId>,
}

#[derive(Serialize)]
struct PodPatch<'a> {
    metadata: PodUid<'a>,
    spec: Added<'a>,
}

#[derive(Serialize)]
struct PodUid<'a> {
    uid: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Added<'a> {
    ephemeral_containers: &'a [Container],
}

#[derive(Deserialize)]
struct StoredPage {
    metadata: Version,
    #[serde(flatten)]
    page: Page,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Requests {
    fn collection(&self, resource: &ApiResource) -> String {
        RawObject::url_path(resource, Some(&self.job.namespace))
    }

    fn job_path(&self) -> String {
        format!("{}/{}", self.collection(&self.group.jobs()), self.job.name)
    }

    fn page_path(&self, page: u32) -> String {
        format!("{}/{}", self.collection(&api::pages()), page_name(&self.job.uid, page))
    }

    fn pod_path(&self, pod: &PodRef) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", pod.namespace, pod.name)
    }

    fn log_path(&self, pod: &PodRef, container: &str) -> String {
        format!("{}/log?container={container}", self.pod_path(pod))
    }

    async fn read_pod(&self, pod: &PodRef) -> Result<(Arc<Pod>, Box<Detail>), ApiError> {
        let body: Box<RawValue> = self.cluster.get(&self.pod_path(pod)).await?;
        let body = body.get().as_bytes();
        Ok((Arc::new(decode::<WirePod>(body)?.into()), decode(body)?))
    }

    /// The log API goes by name and takes no precondition, so afterwards the pod must still be the same one.
    async fn read_log(
        &self,
        pod: &PodRef,
        container: &str,
        tail_bytes: usize,
        first_line: Option<Timestamp>,
    ) -> Result<LogTail, ApiError> {
        let tail = logs::tail(&self.cluster, &self.log_path(pod, container), tail_bytes, first_line).await?;
        match Pod::from(self.cluster.get::<WirePod>(&self.pod_path(pod)).await?).uid == pod.uid {
            true => Ok(tail),
            false => Err(ApiError::unanswered("the pod was replaced by another of its name")),
        }
    }

    async fn send_patch(&self, pod: &PodRef, containers: &[Container], query: &str) -> Result<(), ApiError> {
        // The UID is immutable, so naming it is a precondition: a successor of the same name refuses the patch.
        let patch = PodPatch { metadata: PodUid { uid: &pod.uid }, spec: Added { ephemeral_containers: containers } };
        let path = format!("{}/ephemeralcontainers?fieldValidation=Strict{query}", self.pod_path(pod));
        self.cluster.write_only(Verb::StrategicMerge, &path, &patch).await.map(drop)
    }

    async fn patch(&self, pod: &PodRef, containers: &[Container]) -> Result<(), ApiError> {
        let sent = Instant::now();
        let answer = self.send_patch(pod, containers, "").await;
        // A webhook's text may quote the container, so of the server's only RBAC's is logged. The result has it.
        match &answer {
            Ok(()) => {
                METRICS.injection.observe(sent.elapsed().as_secs_f64());
                debug!(job = %self.job, pod = pod.name, "patched");
            }
            Err(error) if error.code.is_none() || error.is_from_rbac() => {
                warn!(job = %self.job, pod = pod.name, "patch failed: {error}");
            }
            Err(error) if error.is_refusal() || error.is_conflict() => {
                debug!(job = %self.job, pod = pod.name, code = error.code, "patch refused");
            }
            Err(error) => warn!(job = %self.job, pod = pod.name, code = error.code, "patch failed"),
        }
        answer
    }

    async fn read_pages(&self) -> Result<Box<History>, ApiError> {
        let mut history = Box::<History>::default();
        let replay = |stored: StoredPage| history.replay(stored.page, stored.metadata.resource_version);
        list_pages(&self.cluster, &self.job, replay).await?;
        Ok(history)
    }

    async fn write_page(&self, page: &Page, version: Option<String>) -> Result<String, ApiError> {
        #[derive(Serialize)]
        struct Object<'a> {
            #[serde(flatten)]
            head: serde_json::Value,
            #[serde(flatten)]
            page: &'a Page,
        }
        let (pages, jobs, job) = (api::pages(), self.group.jobs(), &self.job);
        let mut labels = json!({JOB_UID_LABEL: job.uid});
        if job.name.len() <= LONGEST_LABEL {
            labels[JOB_NAME_LABEL] = job.name.as_str().into();
        }
        let (verb, path) = match version {
            None => (Verb::Create, self.collection(&pages)),
            Some(_) => (Verb::Replace, self.page_path(page.page)),
        };
        let head = json!({
            "apiVersion": pages.api_version,
            "kind": pages.kind,
            "metadata": {
                "name": page_name(&job.uid, page.page),
                "resourceVersion": version,
                "labels": labels,
                "ownerReferences": [{
                    "apiVersion": jobs.api_version, "kind": jobs.kind, "name": job.name, "uid": job.uid, "controller": true,
                }],
            },
        });
        // An older definition would drop fields silently, and with them what a successor needs.
        let path = format!("{path}?fieldValidation=Strict");
        let object = Object { head, page };
        let answer = self.cluster.write_only(verb, &path, &object).await?;
        Ok(decode::<Versioned>(answer.as_ref())?.metadata.resource_version)
    }

    fn logged<T>(&self, what: &str, answer: Result<T, ApiError>) -> Result<T, ApiError> {
        match &answer {
            Ok(_) => {}
            Err(error) if error.is_conflict() || error.is_not_found() || error.message.contains("being terminated") => {
                debug!(job = %self.job, code = error.code, "could not {what}");
            }
            // A schema, policy or webhook may quote the value that it did not like. RBAC does not.
            Err(error) if error.is_refusal() && !error.is_from_rbac() => {
                warn!(job = %self.job, code = error.code, "could not {what}: refused by a policy, quota or old definition");
            }
            Err(error) => {
                warn!(job = %self.job, "could not {what}: {}", text::line(&text::without_echo(&error.message), 500))
            }
        }
        answer
    }
}
