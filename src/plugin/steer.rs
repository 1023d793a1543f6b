//! `wait`, `pause`, `resume` and `cancel`.

use std::time::Duration;

use serde_json::json;

use super::{
    failure::{Result, cannot, timed_out, trying_to},
    follow,
    session::Session,
    show::{self, Report},
};

pub async fn wait(session: &Session, name: &str, timeout: Option<Duration>) -> Result<()> {
    let timeout = timeout.unwrap_or(Duration::MAX);
    let finished = tokio::time::timeout(timeout, follow::any_job(session, session.find_job(name).await?)).await;
    let finished =
        finished.map_err(|_| timed_out(format!("timed out: job {name} has not finished after {timeout:?}")))??;
    let report = match finished.job.spec.as_ref().is_ok_and(|spec| spec.requires_all() && spec.capture_logs.is_some()) {
        true => session.report(&finished).await?,
        false => Report::without_results(&finished.job),
    };
    report.verdict()?;
    show::line(&report.summary())
}

pub async fn pause(session: &Session, name: &str, paused: bool) -> Result<()> {
    let stored = session.find_job(name).await?;
    if stored.job.status.is_finished() {
        return Err(cannot(format!("job {name} has already finished")));
    }
    let verb = if paused { "pause" } else { "resume" };
    session.edit(&stored, json!({"paused": paused})).await.map_err(trying_to(&format!("{verb} the job")))?;
    let but = if !paused && stored.spec["parallelism"] == 0 { ", but its parallelism of 0 still holds it" } else { "" };
    show::line(&format!("job {name} {verb}d{but}"))
}

pub async fn cancel(session: &Session, name: &str) -> Result<()> {
    let stored = session.find_job(name).await?;
    if stored.job.status.is_finished() {
        return show::line(&format!("job {name} had already finished"));
    }
    session.edit(&stored, json!({"cancel": true})).await.map_err(trying_to("cancel the job"))?;
    show::line(&format!("job {name} cancelled"))
}
