//! Follows a job that the operator runs, until it has finished.

use std::time::Duration;

use futures::{Stream, StreamExt, future::ready};
use kube::runtime::watcher::Event;
use serde_json::json;
use tokio::time::sleep;

use super::stored::StoredJob;
use crate::{
    api::{
        STOP_FINALIZER,
        error::ApiError,
        job::{Job, JobId},
        raw::RawObject,
    },
    executor::{self, Selection},
    plugin::{
        display::progress::Progress,
        failure::{Failure, Result, failed, trying_to},
        interrupt::Interrupt,
        session::Session,
    },
};

pub const CANCELLING: &str = "Cancelling, and stopping the commands that run. Ctrl-C again leaves at once.";

pub enum News {
    Changed(Box<Job>),
    /// The watch goes on trying.
    WatchFailed(ApiError),
}

/// The error is that the job has gone, or may not be watched.
pub fn news(session: &Session, stored: &StoredJob) -> impl Stream<Item = Result<News>> + Unpin + use<> {
    let id = stored.job.id.clone();
    let selection =
        Selection { fields: format!("metadata.name={}", id.name), ..Selection::all_in(id.scope().map(Into::into)) };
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
            Err(error) => return Some(Ok(News::WatchFailed(error))),
        }
        None
    };
    executor::watch::<RawObject>(&session.cluster, &stored.resource(), &selection)
        .map(translate)
        .filter_map(ready)
        .boxed()
}

/// Follows a job until it has finished, and never changes it.
pub async fn any_job(session: &Session, mut stored: StoredJob) -> Result<StoredJob> {
    let (progress, mut news) = (Progress::new(&stored.job.id.name), news(session, &stored));
    while !stored.job.status.is_finished()
        && let Some(news) = news.next().await
    {
        take(news?, &mut stored, &progress);
    }
    Ok(stored)
}

/// Waits for an operator to take the job up. It is None if that takes too long, or cannot be seen.
pub async fn taken_up(session: &Session, stored: &StoredJob, within: Duration) -> Option<StoredJob> {
    let mut news = news(session, stored);
    let first = async {
        while let Ok(news) = news.next().await? {
            match news {
                News::Changed(job) if is_taken_up(&job) => return Some(StoredJob { job: *job, ..stored.clone() }),
                News::Changed(_) | News::WatchFailed(_) => {}
            }
        }
        None
    };
    tokio::time::timeout(within, first).await.ok()?
}

pub enum Followed {
    Job(Box<StoredJob>),
    /// No operator took the job up in time. The text says what became of it.
    Withdrawn(String),
}

/// Follows a job that we have just created, and so may cancel or take back.
pub async fn own_job(
    session: &Session,
    mut stored: StoredJob,
    taken_up_within: Duration,
    until: fn(&Job) -> bool,
    interrupt: &mut Interrupt,
) -> Result<Followed> {
    let id = stored.job.id.clone();
    let name = &id.name;
    let (progress, mut news) = (Progress::new(name), news(session, &stored));
    let mut patience = std::pin::pin!(sleep(taken_up_within));
    while !until(&stored.job) {
        tokio::select! {
            Some(news) = news.next() => take(news.map_err(lost_sight_of(&id))?, &mut stored, &progress),
            () = interrupt.first() => {
                let command = format!("kubectl ejob cancel {}", id.as_arguments());
                progress.note(&format!("{CANCELLING} If you do, make sure with: {command}"));
                if let Some(fate) = withdraw(session, &stored).await? {
                    return Err(failed(format!("no operator had taken job {name} up, so it was {fate}")));
                }
                let cancelled = stored.edit(session, json!({"cancel": true})).await;
                cancelled.map_err(trying_to("cancel it")).map_err(lost_sight_of(&id))?;
            }
            () = &mut patience, if !is_taken_up(&stored.job) => {
                if let Some(fate) = withdraw(session, &stored).await? {
                    let fate = format!("no operator took job {name} up within {taken_up_within:?}, so it was {fate}");
                    return Ok(Followed::Withdrawn(fate));
                }
                patience.set(sleep(taken_up_within));
            }
        }
    }
    Ok(Followed::Job(stored.into()))
}

pub fn take(news: News, stored: &mut StoredJob, progress: &Progress) {
    match news {
        News::Changed(job) => {
            if is_taken_up(&job) {
                progress.show(&job.status)
            } else {
                progress.say("waiting for the operator")
            }
            stored.job = *job;
        }
        News::WatchFailed(error) => progress.cannot_watch(&error),
    }
}

pub fn is_taken_up(job: &Job) -> bool {
    job.status.start_time.is_some() || job.has_finalizer(STOP_FINALIZER)
}

/// Deletes or cancels a job that no operator has taken up, since it would run whenever one came. The version is a
/// precondition, in case one has just come.
async fn withdraw(session: &Session, stored: &StoredJob) -> Result<Option<&'static str>> {
    if is_taken_up(&stored.job) {
        return Ok(None);
    }
    let version = &stored.job.version;
    let mut answer = session.cluster.write(stored.delete(Some(version.clone()))).await.map(|_| "deleted");
    if answer.as_ref().is_err_and(ApiError::is_refusal) {
        let cancel = json!({"metadata": {"resourceVersion": version}, "spec": {"cancel": true}});
        answer = session.cluster.write(stored.merge(cancel)).await.map(|_| "cancelled");
    }
    match answer {
        Err(error) if error.is_refusal() => {
            Err(lost_sight_of(&stored.job.id)(trying_to("take it back, though no operator has taken it up")(error)))
        }
        answer => Ok(answer.ok()),
    }
}

/// Once a job exists, an error must not read as "could not run": a script would run the command again.
pub fn lost_sight_of(job: &JobId) -> impl Fn(Failure) -> Failure {
    let (name, job) = (&job.name, job.as_arguments());
    move |failure| match failure.code {
        2 => failed(format!("job {name} was created, but: {}. See: kubectl ejob results {job}", failure.message)),
        _ => failure,
    }
}
