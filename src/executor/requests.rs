//! The request behind each of the planner's actions.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, Patch, PatchParams};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{json, value::RawValue};
use tokio::time::Instant;
use tracing::{debug, warn};

use super::{
    Cluster, Collection, FileWork,
    connection::decode,
    logs::{self, ContainerLog},
    recipe_and_policy,
};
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
const PAGES_PER_LIST: u32 = 16;
const LONGEST_LABEL: usize = 63;

pub async fn execute(
    cluster: Cluster,
    group: Group,
    files: Option<Arc<dyn FileWork>>,
    job: Arc<JobId>,
    action: Action,
) -> Answer {
    let requests = Requests { cluster, group, job };
    let no_store = || ApiError::unanswered("the operator has no store for files");
    match action {
        Action::ReadRecipeAndPolicy { recipe, requires_policy } => {
            let jobs = group.jobs_in(requests.job.scope());
            let answer = recipe_and_policy::read(&requests.cluster, &jobs, recipe, requires_policy).await;
            Answer::RecipeAndPolicy(requests.logged("read the recipes and the admission policy", answer))
        }
        Action::ReadPages => Answer::Pages(requests.logged("read its results", requests.read_pages().await)),
        Action::WritePage { page, version } => {
            Answer::PageWritten(requests.logged("store its results", requests.write_page(&page, version).await))
        }
        Action::ReadPage { page } => {
            let request = pages_of(&requests.job).get(&page_name(&requests.job.uid, page));
            let stored = requests.cluster.call::<StoredPage>(request).await;
            let answer = stored.map(|stored| Box::new((stored.metadata.resource_version, stored.page.journal)));
            Answer::PageRead(requests.logged("read its results", answer))
        }
        Action::Patch { pod, containers } => Answer::Patched(pod.ticket, requests.patch(&pod, &containers).await),
        Action::ReadLog { pod, container, tail_bytes, first_line } => {
            Answer::Log(pod.ticket, requests.read_log(&pod, &container, tail_bytes, first_line).await)
        }
        Action::ReadFirstLine { pod, container } => {
            Answer::FirstLine(pod.ticket, logs::first_line(&requests.cluster, &log_of(&pod, &container)).await)
        }
        Action::ReadPod { pod } => {
            Answer::PodRead(pod.ticket, requests.logged("read a pod", read_pod(&requests.cluster, &pod).await))
        }
        Action::CheckFiles => Answer::FilesChecked(match files {
            Some(files) => files.check(requests.job).await,
            None => Err(no_store()),
        }),
        Action::Files { pod, request } => Answer::Files(
            pod.ticket,
            match files {
                Some(files) => files.carry_out(requests.job, pod, request).await,
                None => request.failed(no_store()),
            },
        ),
        Action::ReadJob => {
            let answer = requests.cluster.call(requests.jobs().get(&requests.job.name)).await;
            Answer::Job(requests.logged("read the job", answer.map(into_job)))
        }
        Action::WriteStatus { status, version } => {
            let patch = json!({"metadata": {"resourceVersion": version}, "status": status});
            let request = requests.jobs().patch_subresource(
                &requests.job.name,
                "status",
                &PatchParams::default(),
                Patch::Merge(patch),
            );
            let answer = requests.cluster.call(request).await;
            Answer::Job(requests.logged("write its status", answer.map(into_job)))
        }
        Action::WriteFinalizers { finalizers, version } => {
            let patch = json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});
            let answer = requests.cluster.call(requests.jobs().merge(&requests.job.name, patch)).await;
            Answer::Job(requests.logged("write its finalizers", answer.map(into_job)))
        }
    }
}

/// Asks whether the pod would admit the job's containers, and changes nothing.
pub async fn rehearse(cluster: &Cluster, job_uid: &str, spec: &Spec, pod: &Pod) -> Result<(), ApiError> {
    let named = reference(pod);
    let detail = if inherit::needs_detail(spec, pod) { Some(read_pod(cluster, &named).await?.1) } else { None };
    let containers = inherit::containers(spec, job_uid, pod, detail.as_deref());
    let containers = containers.map_err(|unfit| ApiError { code: Some(422), ..ApiError::unanswered(unfit.message) })?;
    send_patch(cluster, &named, &containers, true).await
}

pub async fn read_pod(cluster: &Cluster, pod: &PodRef) -> Result<(Arc<Pod>, Box<Detail>), ApiError> {
    let body: Box<RawValue> = cluster.call(Collection::pods(&pod.namespace).get(&pod.name)).await?;
    let body = body.get().as_bytes();
    Ok((Arc::new(decode::<WirePod>(body)?.into()), decode(body)?))
}

/// Adds containers that belong to no job.
pub async fn inject(cluster: &Cluster, pod: &Pod, containers: &[Container]) -> Result<(), ApiError> {
    send_patch(cluster, &reference(pod), containers, false).await
}

fn reference(pod: &Pod) -> PodRef {
    PodRef { ticket: 0, namespace: pod.namespace.clone(), name: pod.name.to_string(), uid: pod.uid.clone() }
}

async fn send_patch(cluster: &Cluster, pod: &PodRef, containers: &[Container], dry_run: bool) -> Result<(), ApiError> {
    // The UID is immutable, so naming it is a precondition: a new pod of the same name refuses the patch.
    let patch = PodPatch { metadata: PodUid { uid: &pod.uid }, spec: Added { ephemeral_containers: containers } };
    let params = PatchParams { dry_run, ..PatchParams::default() }.validation_strict();
    let pods = Collection::pods(&pod.namespace);
    cluster
        .write(pods.patch_subresource(&pod.name, "ephemeralcontainers", &params, Patch::Strategic(patch)))
        .await
        .map(drop)
}

/// A job's result pages, in order.
pub async fn list_pages<T: DeserializeOwned>(
    cluster: &Cluster,
    job: &JobId,
    each: impl FnMut(T),
) -> Result<(), ApiError> {
    let params = ListParams::default().labels(&format!("{JOB_UID_LABEL}={}", job.uid)).limit(PAGES_PER_LIST);
    cluster.list(&pages_of(job), params, each).await.map(drop)
}

fn pages_of(job: &JobId) -> Collection {
    Collection::new(&api::pages_in(job.scope()), job.scope())
}

fn log_of<'a>(pod: &'a PodRef, container: &'a str) -> ContainerLog<'a> {
    ContainerLog { namespace: &pod.namespace, pod: &pod.name, container }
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
    fn jobs(&self) -> Collection {
        Collection::new(&self.group.jobs_in(self.job.scope()), self.job.scope())
    }

    /// The log API goes by name and takes no precondition, so afterwards the pod must still be the same one.
    async fn read_log(
        &self,
        pod: &PodRef,
        container: &str,
        tail_bytes: usize,
        first_line: Option<Timestamp>,
    ) -> Result<LogTail, ApiError> {
        let tail = logs::tail(&self.cluster, &log_of(pod, container), tail_bytes, first_line).await?;
        let afterwards: WirePod = self.cluster.call(Collection::pods(&pod.namespace).get(&pod.name)).await?;
        match Pod::from(afterwards).uid == pod.uid {
            true => Ok(tail),
            false => Err(ApiError::unanswered("the pod was replaced by another of its name")),
        }
    }

    async fn patch(&self, pod: &PodRef, containers: &[Container]) -> Result<(), ApiError> {
        let sent = Instant::now();
        let answer = send_patch(&self.cluster, pod, containers, false).await;
        // A webhook's text may quote the container, so the server's text is logged only if it is RBAC's. The
        // pod's result has the text in any case.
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
        let job = &self.job;
        let (pages, jobs) = (api::pages_in(job.scope()), self.group.jobs_in(job.scope()));
        let mut labels = json!({JOB_UID_LABEL: job.uid});
        if job.name.len() <= LONGEST_LABEL {
            labels[JOB_NAME_LABEL] = job.name.as_str().into();
        }
        let name = page_name(&job.uid, page.page);
        let head = json!({
            "apiVersion": pages.api_version,
            "kind": pages.kind,
            "metadata": {
                "name": name,
                "resourceVersion": version,
                "labels": labels,
                "ownerReferences": [{
                    "apiVersion": jobs.api_version, "kind": jobs.kind, "name": job.name, "uid": job.uid, "controller": true,
                }],
            },
        });
        let (object, pages) = (Object { head, page }, pages_of(job));
        let request = if version.is_some() { pages.replace(&name, &object) } else { pages.create(&object) };
        // An older definition would drop fields silently, and with them what the next planner needs.
        let answer = self.cluster.write(request.strict()).await?;
        Ok(decode::<Versioned>(&answer)?.metadata.resource_version)
    }

    fn logged<T>(&self, what: &str, answer: Result<T, ApiError>) -> Result<T, ApiError> {
        match &answer {
            Ok(_) => {}
            Err(error) if error.is_conflict() || error.is_not_found() || error.is_namespace_terminating() => {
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
