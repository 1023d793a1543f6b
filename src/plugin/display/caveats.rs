//! What has to be said beside the answers: warnings about them, and logs that are not whole.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use indicatif::BinaryBytes;

use super::{
    report::{Origin, Report, is_not_all_there},
    terminal::{complain, one_line},
};
use crate::{
    api::{
        limits::{MOST_LOCAL_TAIL_BYTES, MOST_TAIL_BYTES},
        notes,
        page::{ROTATED, Record},
    },
    text::{containers, pods},
};

pub const USE_EXEC: &str = "Output of this size needs a stream, not a log: kubectl ejob exec --output-dir FOLDER";
/// More pods than this are not named in full: a crowd is not what anybody looks for.
const MOST_NAMED: usize = 12;

/// Prints on standard error what the results' messages say about the answers, for a view that has no place for it.
pub fn note_answers<'a>(records: impl Iterator<Item = &'a Record>) {
    let mut noted = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        notes::about_the_answer(&record.message).for_each(|note| noted.entry(note).or_default().push(record));
    }
    for (note, records) in noted {
        complain(&one_line(&format!("{}: {note}", names(&records)), 4000));
    }
}

/// Prints on standard error what these pods have printed on theirs, for a view that has no place for it.
pub fn note_standard_error<'a>(records: impl Iterator<Item = &'a Record>) {
    let mut said = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        let texts = record.containers.iter().filter_map(|it| Some(it.streams.as_ref()?.stderr.trim()));
        texts.filter(|text| !text.is_empty()).for_each(|text| said.entry(text).or_default().push(record));
    }
    for (text, records) in said.iter().take(MOST_NAMED) {
        complain(&one_line(&format!("{}: {text}", names(records)), 600));
    }
}

pub fn note_cut_logs<'a>(
    out: &mut dyn Write,
    report: &Report,
    shown: impl Iterator<Item = &'a Record>,
) -> io::Result<()> {
    let cut = shown.filter_map(|record| Some((record, record.containers.iter().find(|it| is_not_all_there(it))?)));
    let (rotated, cut): (Vec<_>, Vec<_>) = cut.partition(|(_, container)| container.log_error == ROTATED);
    if !rotated.is_empty() {
        writeln!(out, "The start of the output is gone in {}. {USE_EXEC}\n", counted(rotated.iter().map(|it| it.0)))?;
    }
    let Some((record, container)) = cut.first() else { return Ok(()) };
    let (most, command) = match &report.origin {
        Origin::Stored(id) => (MOST_TAIL_BYTES, format!("kubectl ejob logs {}", id.as_arguments())),
        Origin::Local => (
            MOST_LOCAL_TAIL_BYTES,
            format!(
                "kubectl logs -n {} {} -c {}",
                if report.namespace.is_empty() { &record.namespace } else { &report.namespace },
                record.pod,
                container.name
            ),
        ),
        Origin::Exec | Origin::Shell => (MOST_LOCAL_TAIL_BYTES, "kubectl ejob exec --output-dir FOLDER ...".into()),
    };
    let can_keep_more = container.log_error.is_empty()
        && report.profiles.is_none()
        && !(report.has_recipe && matches!(report.origin, Origin::Stored(_)));
    let hint = if can_keep_more { format!("; --tail-bytes keeps up to {most}") } else { String::new() };
    writeln!(out, "Output was cut in {}{hint}. For all of it:", counted(cut.iter().map(|it| it.0)))?;
    writeln!(out, "    {}\n", one_line(&command, 600))
}

/// As in "3 files, 1.20 GiB, from 2 pods". None if there are none.
pub fn counted_files<'a>(records: impl Iterator<Item = &'a Record> + Clone) -> Option<String> {
    let sizes = Vec::from_iter(records.clone().flat_map(|record| &record.files).map(|file| file.bytes));
    let (bytes, from) =
        (sizes.iter().copied().fold(0, u64::saturating_add), records.filter(|it| !it.files.is_empty()).count());
    let noun = if sizes.len() == 1 { "file" } else { "files" };
    (from > 0).then(|| format!("{} {noun}, {}, from {}", sizes.len(), BinaryBytes(bytes), pods(from as u32)))
}

/// Says what files there are, and how to get at them.
pub fn note_files(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let Some(files) = counted_files(report.results.iter()) else {
        let is_news = report.keeps_files && report.files_folder.is_none() && report.summary.is_finished;
        return if is_news { writeln!(out, "No file was kept.\n") } else { Ok(()) };
    };
    match (&report.files_folder, &report.origin) {
        (None, Origin::Stored(id)) => {
            writeln!(out, "Kept {files}, until the job's TTL ends (--ttl, 30m by default). To download:")?;
            writeln!(out, "    kubectl ejob files {} --output-dir FOLDER\n", id.as_arguments())
        }
        (Some(folder), _) => writeln!(out, "Saved {files}, in {}\n", one_line(&folder.display().to_string(), 600)),
        (None, Origin::Local | Origin::Exec | Origin::Shell) => Ok(()),
    }
}

/// How many answers these are, as in "3 pods", or with `--all-containers` "6 containers".
pub fn counted<'a>(records: impl IntoIterator<Item = &'a Record>) -> String {
    let (of_pods, of_containers): (Vec<_>, Vec<_>) = records.into_iter().partition(|it| it.part.is_empty());
    match (of_pods.len() as u32, of_containers.len() as u32) {
        (count, 0) => pods(count),
        (0, count) => containers(count),
        (whole, parts) => format!("{} and {}", pods(whole), containers(parts)),
    }
}

pub fn names(records: &[&Record]) -> String {
    let named = if records.len() > MOST_NAMED { 3 } else { MOST_NAMED };
    let names = records.iter().take(named).map(|it| it.name()).collect::<Vec<_>>().join(", ");
    if records.len() > named { format!("{names} and {} more", records.len() - named) } else { names }
}
