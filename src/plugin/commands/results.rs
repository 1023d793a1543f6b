//! `results` and `wait`: say what has come of a stored job.

use std::time::Duration;

use crate::plugin::{
    display::{
        formats::{self, View},
        report::Report,
        terminal,
    },
    failure::{Result, timed_out},
    job::{stored::StoredJob, watch},
    session::Session,
};

pub async fn show(session: &Session, name: &str, view: &View, require_all: bool) -> Result<()> {
    let mut report = StoredJob::find(session, name).await?.report(session).await?;
    report.requires_all |= require_all;
    formats::show(&report, view)
}

pub async fn wait(session: &Session, name: &str, timeout: Option<Duration>) -> Result<()> {
    let timeout = timeout.unwrap_or(Duration::MAX);
    let finished = tokio::time::timeout(timeout, watch::any_job(session, StoredJob::find(session, name).await?)).await;
    let finished =
        finished.map_err(|_| timed_out(format!("timed out: job {name} has not finished after {timeout:?}")))??;
    let report = match finished.job.spec.as_ref().is_ok_and(|spec| spec.requires_all() && spec.capture_logs.is_some()) {
        true => finished.report(session).await?,
        false => Report::without_results(&finished.job),
    };
    report.verdict()?;
    terminal::line(&report.summary())
}
