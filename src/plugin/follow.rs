//! Follows a job that the operator runs, until it has finished.

use std::time::Duration;

use futures::{Stream, StreamExt, future::ready};
use kube::runtime::watcher::Event;
use serde_json::json;
use tokio::time::sleep;

use super::{
    failure::{Result, cannot, failed, trying_to},
    interrupt::Interrupt,
    progress::Progress,
    run::TRY_LOCAL,
    session::{Session, StoredJob},
};
use crate::{
    api::{job::Job, raw::RawObject},
    executor::{self, Selection, Verb},
    planner::ApiError,
};

/// Long enough for a standby to replace a leader that was killed.
const TAKEN_UP_WITHIN: Duration = Duration::from_secs(20);
pub const CANCELLING: &str = "Cancelling, and stopping the commands that run. Ctrl-C again leaves at once.";

pub enum News {
    Changed(Box<Job>),
    /// The watch goes on trying.
    Trouble(ApiError),
}

/// The error is that the job has gone, or may not be watched.
pub fn news(session: &Session, stored: &StoredJob) -> impl Stream<Item = Result<News>> + Unpin + use<> {
    let id = stored.job.id.clone();
    let selection = Selection {
        fields: format!("metadata.name={}", id.name),
        ..Selection::all_in(Some(id.namespace.as_str().into()))
    };
    let mut is_there = true;
    let translate = move |event| {
        let gone = || Some(Err(failed(format!("job {} was deleted before it had finished", id.name))));
        match event {
            Ok(Event::Init) => is_there = false,
            Ok(Event::Apply(object) | Event::InitApply(object)) => {
                let job = Job::from(object);
                is_there = job.id == id;
                return if is_there { Some(Ok(News::Changed(job.into()))) } else { gone() };
            }
            Ok(Event::InitDone) if is_there => {}
            Ok(Event::Delete(_) | Event::InitDone) => return gone(),
            Err(error @ ApiError { code: Some(401 | 403), .. }) => return Some(Err(trying_to("watch the job")(error))),
            Err(error) => return Some(Ok(News::Trouble(error))),
        }
        None
    };
    executor::watch::<RawObject>(&session.cluster, &stored.group.jobs(), &selection)
        .map(translate)
        .filter_map(ready)
        .boxed()
}

pub async fn any_job(session: &Session, mut stored: StoredJob) -> Result<StoredJob> {
    let (progress, mut news) = (Progress::new(&stored.job.id.name), news(session, &stored));
    while !stored.job.status.is_finished()
        && let Some(news) = news.next().await
    {
        take(news?, &mut stored, &progress);
    }
    Ok(stored)
}

/// One that we have just created, and so may cancel or take back.
pub async fn own_job(session: &Session, mut stored: StoredJob, interrupt: &mut Interrupt) -> Result<StoredJob> {
    let name = stored.job.id.name.clone();
    let (progress, mut news) = (Progress::new(&name), news(session, &stored));
    let mut patience = std::pin::pin!(sleep(TAKEN_UP_WITHIN));
    while !stored.job.status.is_finished() {
        tokio::select! {
            Some(news) = news.next() => take(news?, &mut stored, &progress),
            () = interrupt.first() => {
                progress.note(CANCELLING);
                if withdraw(session, &stored).await {
                    return Err(failed(format!("job {name} was cancelled before an operator took it up")));
                }
                let cancelled = session.edit(&stored, json!({"cancel": true})).await;
                cancelled.map_err(trying_to(&format!("cancel job {name}, which goes on")))?;
            }
            () = &mut patience, if !is_taken_up(&stored.job) => {
                if withdraw(session, &stored).await {
                    return Err(cannot(format!(
                        "no operator took the job up within {TAKEN_UP_WITHIN:?}, so it was deleted. Is one running, for \
                         namespace {} and --api-group {}? {TRY_LOCAL}",
                        session.namespace,
                        stored.group.name()
                    )));
                }
                patience.set(sleep(TAKEN_UP_WITHIN));
            }
        }
    }
    Ok(stored)
}

fn take(news: News, stored: &mut StoredJob, progress: &Progress) {
    match news {
        News::Changed(job) => {
            if is_taken_up(&job) {
                progress.show(&job.status)
            } else {
                progress.say("waiting for the operator")
            }
            stored.job = *job;
        }
        News::Trouble(error) => progress.say(&format!("trying again: {error}")),
    }
}

fn is_taken_up(job: &Job) -> bool {
    job.status.start_time.is_some() || job.has_finalizer(crate::api::STOP_FINALIZER)
}

/// A job that was left behind would run whenever an operator came. The version makes sure that none just has.
async fn withdraw(session: &Session, stored: &StoredJob) -> bool {
    let options = json!({"preconditions": {"uid": stored.job.id.uid, "resourceVersion": stored.job.version}});
    if is_taken_up(&stored.job) {
        return false;
    }
    session.cluster.write_only(Verb::Delete, &session.job_path(stored), &options).await.is_ok()
}
