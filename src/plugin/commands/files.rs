//! `files`: lists a stored job's files, or downloads them.

use crate::{
    api::page::{Outcome, Record},
    plugin::{
        display::{
            caveats, files,
            formats::View,
            report::Report,
            terminal::{self, complain, one_line},
        },
        failure::{Result, cannot, failed},
        flags::commands::Files,
        job::{download::download, stored::StoredJob},
        session::Session,
    },
    text,
    transfer::collect::LocalFolder,
};

pub async fn show(session: &Session, flags: &Files) -> Result<()> {
    View { output: flags.output, ..View::default() }.refuse_graph([("files", true)])?;
    let stored = StoredJob::find(session, &flags.job).await?;
    let (report, job) = (stored.report(session).await?, &stored.job);
    let in_spec = job.spec.as_ref().is_ok_and(|spec| spec.files.is_some());
    let in_recipe = job.status.recipe.as_ref().is_none_or(|recipe| recipe.files.is_some());
    if !(in_spec || report.has_recipe && in_recipe) {
        return Err(cannot(format!(
            "job {} keeps no files. That takes --files, or a recipe that has files",
            flags.job
        )));
    }
    let is_named = |record: &Record, name: &String| record.pod == *name || record.name() == *name;
    if let Some(name) = flags.pods.iter().find(|name| !report.results.iter().any(|record| is_named(record, name))) {
        return Err(cannot(format!("job {} has no result for pod {}", flags.job, one_line(name, 300))));
    }
    let is_wanted = |record: &&Record| flags.pods.is_empty() || flags.pods.iter().any(|name| is_named(record, name));
    let records = Vec::from_iter(report.results.iter().filter(is_wanted));
    let (summary, gaps) =
        (caveats::counted_files(records.iter().copied()), gaps(&report, &records, flags.pods.is_empty()));
    match (&flags.output_dir, summary) {
        (Some(_), None) => return Err(failed(gaps.unwrap_or(format!("job {} has no files", flags.job)))),
        (Some(folder), Some(summary)) => {
            download(session, job, &records, &LocalFolder::open(folder)?).await?;
            terminal::line(&format!("Saved {summary}, in {}", folder.display()))?;
        }
        (None, None) if flags.output.is_none() => complain(&format!("Job {} has no files.", flags.job)),
        (None, _) => terminal::print(|out| files::write(out, &records, flags.output))?,
    }
    let unasked =
        Vec::from_iter(records.iter().filter(|it| it.is_of_a_live_pod_that_was_skipped()).map(|it| it.name()));
    if !unasked.is_empty() {
        complain(&one_line(&format!("Note: the job could not ask {}.", text::some_of(unasked.into_iter())), 2000));
    }
    gaps.map_or(Ok(()), |why| Err(failed(why)))
}

/// Why these may not be all the files that were wanted, or not whole ones. A command that failed may have left half a dump.
fn gaps(report: &Report, records: &[&Record], wants_all: bool) -> Option<String> {
    let failures = records.iter().filter(|it| it.outcome == Outcome::Failed);
    let failures = Vec::from_iter(failures.map(|it| format!("{} ({})", it.name(), it.reason)));
    if !failures.is_empty() {
        let (names, job) = (text::some_of(failures.into_iter()), report.full_name());
        return Some(format!(
            "files may be missing or unfinished from the pods that failed: {names}. See: kubectl ejob results {job}"
        ));
    }
    let unfinished = (!report.summary.is_finished).then(|| report.last_line());
    unfinished.or(report.verdict().err().map(|failure| failure.message)).filter(|_| wants_all)
}
