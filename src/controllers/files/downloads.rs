//! Serves a stored file to whoever presents the secret of an `EphemeralJobDownload` that the admission policy has checked.
//!
//! Any pod may reach this port, so nothing is trusted that does not come from the API server.

use std::{
    io,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use futures::channel::mpsc;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tracing::{info, warn};

use crate::{
    api::{
        self, Group,
        download::{DownloadSpec, OFFSET_HEADER, SECRET_HEADER, VALID_FOR},
        error::ApiError,
        event::Notice,
        job::Job,
        names,
        raw::{self, RawObject},
    },
    executor::{self, Cluster, Collection, Event},
    metrics::METRICS,
    planner::Policy,
    text,
    time::after,
    transfer::store::Store,
};

/// An API server takes a moment to enforce a new policy, and a request could get in meanwhile.
const POLICY_LAG: Duration = Duration::from_secs(3);
/// It is all that somebody learns who lacks the secret.
const UNKNOWN: Refusal =
    Refusal(StatusCode::FORBIDDEN, "there is no such EphemeralJobDownload, or the secret is not its own");

pub struct Downloads {
    pub cluster: Cluster,
    pub store: Store,
    pub group: Group,
    pub events: mpsc::Sender<Event>,
    /// The download that has last had an event. One may have thousands of files.
    pub announced: Mutex<Option<String>>,
}

#[derive(Debug, PartialEq)]
struct Refusal(StatusCode, &'static str);

impl Downloads {
    pub fn routes(self) -> Router {
        Router::new().route("/downloads/{download}/{pod}/{file}", get(serve)).with_state(Arc::new(self))
    }

    async fn file(&self, [name, pod, file]: [String; 3], headers: &HeaderMap) -> Result<Response, Refusal> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let is_hash = file.len() == 64 && file.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_well_formed = is_hash && names::subdomain(&name).is_ok() && names::subdomain(&pod).is_ok();
        let secret = header(SECRET_HEADER).filter(|_| is_well_formed).ok_or(UNKNOWN)?;
        let offset = header(OFFSET_HEADER).map_or(Ok(0), str::parse).map_err(|_| UNKNOWN)?;

        let download = self.find(Collection::new(&api::downloads(), None), &name).await?.ok_or(UNKNOWN)?;
        let spec: DownloadSpec = raw::decode(&download.spec).map_err(|_| UNKNOWN)?;
        if text::sha256(secret) != spec.secret_sha256 {
            return Err(UNKNOWN);
        }
        let policy =
            executor::policy_in_force(&self.cluster, &api::full_name(&api::downloads())).await.map_err(unreadable)?;
        let job = self.find(Collection::new(&self.group.jobs_in(spec.scope()), spec.scope()), &spec.job).await?;
        let created = download.metadata.creation_timestamp.map(|time| time.0).unwrap_or_default();
        let job = admit(&spec, created, policy, job.map(Job::from), self.cluster.now())?;

        let (length, content) = self.store.of_pod(&job.id, &pod).read(&file, offset).await.map_err(|error| {
            warn!(job = %job.id, "cannot serve a file: {error}");
            match error.kind() {
                io::ErrorKind::NotFound => Refusal(StatusCode::NOT_FOUND, "the store no longer has the file"),
                _ => Refusal(StatusCode::BAD_GATEWAY, "the store cannot be read, and the operator's log says why"),
            }
        })?;
        let user = text::line(&spec.user, 300);
        info!(job = %job.id, user, pod, file, offset, "serving a file");
        if self.announced.lock().unwrap_or_else(PoisonError::into_inner).replace(name.clone()) != Some(name) {
            let message = format!("{user} downloads the job's files");
            let notice = Notice { warning: false, reason: "FileDownloaded".into(), message };
            // A full queue drops the event.
            _ = self.events.clone().try_send(Event::about_job(&job.id, self.group, notice));
        }
        let headers =
            [(header::CONTENT_TYPE, "application/octet-stream".into()), (header::CONTENT_LENGTH, length.to_string())];
        Ok((headers, Body::from_stream(content)).into_response())
    }

    async fn find(&self, collection: Collection, name: &str) -> Result<Option<RawObject>, Refusal> {
        match self.cluster.call(collection.get(name)).await {
            Err(error) if error.is_not_found() => Ok(None),
            answer => answer.map(Some).map_err(unreadable),
        }
    }
}

async fn serve(State(downloads): State<Arc<Downloads>>, Path(path): Path<[String; 3]>, headers: HeaderMap) -> Response {
    let response = downloads.file(path, &headers).await.unwrap_or_else(|Refusal(code, message)| {
        let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code.as_u16(), "message": message});
        (code, [(header::CONTENT_TYPE, "application/json")], status.to_string()).into_response()
    });
    METRICS.download_answered(response.status().as_u16());
    response
}

fn unreadable(error: ApiError) -> Refusal {
    warn!("cannot check a download: {}", text::line(&error.message, 500));
    Refusal(StatusCode::SERVICE_UNAVAILABLE, "the operator cannot read the request or the job, and its log says why")
}

/// Returns the job, if a request that was created at this time gives a right to its files.
fn admit(
    spec: &DownloadSpec,
    created: Timestamp,
    policy: Option<Policy>,
    job: Option<Job>,
    now: Timestamp,
) -> Result<Job, Refusal> {
    let policy = policy.ok_or(Refusal(StatusCode::FORBIDDEN, "the admission policy for downloads is not in force"))?;
    if after(policy.since, POLICY_LAG) > created {
        return Err(Refusal(StatusCode::GONE, "the request is not newer than the admission policy for downloads"));
    }
    if now > after(created, VALID_FOR) {
        return Err(Refusal(StatusCode::GONE, "the request has expired"));
    }
    let job = job.filter(|job| *job.id.uid == spec.job_uid && job.deleted.is_none());
    let job = job.ok_or(Refusal(StatusCode::NOT_FOUND, "the job has been deleted, and its files with it"))?;
    let recipe = job.spec.as_ref().map(|it| it.recipe.as_ref().map_or("", |call| &call.name));
    match recipe == Ok(&spec.recipe) {
        true => Ok(job),
        false => Err(Refusal(StatusCode::FORBIDDEN, "the request names another recipe than the job does")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_fresh_request_that_was_checked_for_this_very_job_is_admitted() {
        let second = |number| Timestamp::from_second(number).unwrap();
        let code = |change: fn(&mut DownloadSpec), policy_since: Option<i64>, now| {
            let job = json!({
                "metadata": {"namespace": "shop", "uid": "u"}, "spec": {"allPods": true, "recipe": {"name": "jvm-heap"}},
            });
            let job = serde_json::from_str::<RawObject>(&job.to_string()).unwrap().into();
            let mut spec = DownloadSpec { job_uid: "u".into(), recipe: "jvm-heap".into(), ..DownloadSpec::default() };
            change(&mut spec);
            let policy = policy_since.map(|since| Policy { since: second(since), checks_recipes: true });
            admit(&spec, second(100), policy, Some(job), second(now)).map_or_else(|it| it.0.as_u16(), |_| 200)
        };
        assert_eq!([code(|_| (), Some(0), 160), code(|_| (), Some(0), 161)], [200, 410]);
        assert_eq!([code(|_| (), None, 100), code(|_| (), Some(99), 100)], [403, 410]);
        assert_eq!(code(|it| it.recipe = "dns".into(), Some(0), 100), 403);
        assert_eq!(code(|it| it.recipe.clear(), Some(0), 100), 403);
        assert_eq!(code(|it| it.job_uid = "earlier".into(), Some(0), 100), 404);
    }
}
