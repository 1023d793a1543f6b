//! `results` and `wait`: say what has come of a stored job.

use std::time::Duration;

use crate::api::{page::Record, pod::Pod, spec::Spec};
use crate::plugin::{
    choice::listing,
    display::{
        formats::{self, Format},
        report::Report,
        terminal,
    },
    failure::{Result, failed, timed_out},
    flags::commands::Results,
    job::{stored::StoredJob, watch},
    session::Session,
};

/// Listing more pods than this takes far longer than reading their results, and a heading is not worth that.
const MOST_LOOKED_UP: usize = 1000;

pub async fn show(session: &Session, Results { job, view, require_all, reading }: Results) -> Result<()> {
    view.check()?;
    let stored = StoredJob::find(session, &job).await?;
    let mut report = stored.report(session).await?;
    // A result has no image, owner or address. Without the pods a heading is poorer, or less is masked.
    let needs_addresses = reading.mask_pod && report.may_hold_addresses();
    let has_headings = view.output.is_none() && report.results.len() <= MOST_LOOKED_UP && report.groups().len() > 1;
    if let Some(spec) = stored.job.spec.as_ref().ok().filter(|_| needs_addresses || has_headings) {
        let spec = Spec { pod_names: Some(report.results.iter().map(Record::name).collect()), ..Spec::clone(spec) };
        let add = |pod: Pod, traits| _ = report.traits.insert(pod.uid, traits);
        let listed = listing::list(&session.cluster, stored.job.id.scope(), &spec, &[], add).await;
        if let Some(error) = listed.err().filter(|_| needs_addresses) {
            terminal::complain(&format!("Note: only the pods' names are masked, and not their addresses: {error}"));
        }
    }
    (report.requires_all, report.reading) = (report.requires_all || require_all, reading);
    formats::show(&report, &view)?;
    match view.output {
        _ if report.summary.is_finished => {}
        _ if require_all => return Err(failed(format!("all is required, and {}", report.last_line()))),
        // The other formats say so themselves.
        Some(Format::Wide | Format::Csv) => terminal::complain(&format!("Note: {}.", report.last_line())),
        None | Some(Format::Json | Format::Yaml | Format::Flamegraph) => {}
    }
    Ok(())
}

pub async fn wait(session: &Session, name: &str, timeout: Option<Duration>) -> Result<()> {
    let timeout = timeout.unwrap_or(Duration::MAX);
    let finished = tokio::time::timeout(timeout, watch::any_job(session, StoredJob::find(session, name).await?)).await;
    let finished =
        finished.map_err(|_| timed_out(format!("timed out: job {name} has not finished after {timeout:?}")))??;
    let needs_whole_logs = |spec: &Spec| spec.requires_all() && (spec.capture_logs.is_some() || spec.recipe.is_some());
    let report = match finished.job.spec.as_deref().is_ok_and(needs_whole_logs) || finished.job.evidence.is_some() {
        true => finished.report(session).await?,
        false => Report::without_results(&finished.job),
    };
    report.verdict()?;
    terminal::line(&report.last_line())
}
