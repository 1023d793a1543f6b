//! `pause`, `resume` and `cancel`: each edits the spec of a job.

use serde_json::json;

use crate::plugin::{
    display::terminal,
    failure::{Result, cannot, trying_to},
    job::stored::StoredJob,
    session::Session,
};

pub async fn pause(session: &Session, name: &str, paused: bool) -> Result<()> {
    let stored = StoredJob::find(session, name).await?;
    if stored.job.status.is_finished() {
        return Err(cannot(format!("job {name} has already finished")));
    }
    let verb = if paused { "pause" } else { "resume" };
    stored.edit(session, json!({"paused": paused})).await.map_err(trying_to(&format!("{verb} the job")))?;
    let but = if !paused && stored.spec["parallelism"] == 0 { ", but its parallelism of 0 still holds it" } else { "" };
    terminal::line(&format!("job {name} {verb}d{but}"))
}

pub async fn cancel(session: &Session, name: &str) -> Result<()> {
    let stored = StoredJob::find(session, name).await?;
    if stored.job.status.is_finished() {
        return terminal::line(&format!("job {name} had already finished"));
    }
    stored.edit(session, json!({"cancel": true})).await.map_err(trying_to("cancel the job"))?;
    terminal::line(&format!("job {name} cancelled"))
}
