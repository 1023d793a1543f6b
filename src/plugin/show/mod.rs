//! Prints a job's results.

mod answers;
mod grouped;
mod report;
#[cfg(test)]
mod tests;
pub mod text;
mod wide;

use std::{
    collections::BTreeMap,
    io::{self, BufWriter, Write},
};

pub use grouped::USE_EXEC;
pub use report::Report;
use serde::Serialize;

use self::grouped::Screen;
use super::{
    cli::{Format, View},
    failure::{Result, cannot},
};
use crate::api::{
    notes,
    page::{ContainerRecord, Outcome, Record},
    status::Phase,
};

/// What `-o json` and `-o yaml` print. Scripts depend on it: see docs/plugin.md.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    job: &'a str,
    namespace: &'a str,
    phase: Phase,
    finished: bool,
    reason: &'a str,
    message: &'a str,
    not_reached: u32,
    missing_results: u32,
    results: Vec<PodData<'a>>,
}

#[derive(Serialize)]
struct PodData<'a> {
    pod: &'a str,
    uid: &'a str,
    node: &'a str,
    outcome: Outcome,
    reason: &'a str,
    message: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped: Option<bool>,
    containers: &'a [ContainerRecord],
}

pub fn report(report: &Report, view: &View) -> Result<()> {
    print(|out| write(out, Screen::of_stdout(), report, view))?;
    // A table has no room for it, and in data it is a field.
    if view.output == Some(Format::Wide) {
        let shown = || report.results.iter().filter(|it| is_shown(it, view));
        note_answers(shown());
        _ = grouped::note_cuts(&mut io::stderr(), report, shown());
    }
    report.verdict()
}

/// On standard error, for a view that has no place for them: what the results' messages say about the answers.
pub fn note_answers<'a>(records: impl Iterator<Item = &'a Record>) {
    let mut noted = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        notes::about_the_answer(&record.message).for_each(|note| noted.entry(note).or_default().push(record));
    }
    for (note, records) in noted {
        complain(&text::one_line(&format!("{}: {note}", grouped::names(&records)), 4000));
    }
}

fn is_shown(record: &Record, view: &View) -> bool {
    !view.failed || record.outcome == Outcome::Failed
}

fn write(out: &mut dyn Write, screen: Screen, report: &Report, view: &View) -> io::Result<()> {
    let shown = report.results.iter().filter(|record| is_shown(record, view));
    let format = match view.output {
        None => return grouped::write(out, screen, report, view),
        Some(Format::Wide) => return wide::write(out, shown),
        Some(format) => format,
    };
    let results = shown.map(|Record { pod, uid, node, outcome, reason, message, stopped, containers }| PodData {
        pod,
        uid,
        node,
        outcome: *outcome,
        reason,
        message,
        warnings: notes::warnings(message).collect(),
        stopped: *stopped,
        containers,
    });
    let (Report { name: job, namespace, status, .. }, (reason, message)) = (report, report.cause());
    let phase = if status.phase == Phase::Unknown { Phase::Waiting } else { status.phase };
    let (finished, not_reached, results) = (status.is_finished(), report.not_reached(), results.collect());
    data(
        out,
        &Data {
            job,
            namespace,
            phase,
            finished,
            reason,
            message,
            not_reached,
            missing_results: report.missing,
            results,
        },
        format,
    )
}

pub fn detached(job: &Report, format: Option<Format>) -> Result<()> {
    match format {
        Some(Format::Json | Format::Yaml) => report(job, &View { failed: false, diff: false, output: format }),
        _ => line(&job.name),
    }
}

pub fn data(out: &mut dyn Write, value: &impl Serialize, format: Format) -> io::Result<()> {
    if format == Format::Json {
        serde_json::to_writer_pretty(JsonText(out), value)?;
        return writeln!(out);
    }
    let to_yaml = |blocks| {
        serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { prefer_block_scalars: blocks })
            .map_err(io::Error::other)
    };
    let mut yaml = to_yaml(true)?;
    // Go's parser, and so kubectl, refuses a block of text that begins with a tab.
    if yaml.lines().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        yaml = to_yaml(false)?;
    }
    // Characters that reorder text are left as they are in YAML. JSON is YAML too.
    if yaml.contains(text::is_active) { data(out, value, Format::Json) } else { out.write_all(yaml.as_bytes()) }
}

/// JSON must escape only the first 32 control characters. Its writer hands over whole pieces of text.
struct JsonText<'a>(&'a mut dyn Write);

impl Write for JsonText<'_> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        let escape = |character| format!(r"\u{:04x}", u32::from(character));
        self.0.write_all(text::replace_active(&String::from_utf8_lossy(piece), escape).as_bytes()).map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// On standard error.
pub fn complain(message: &str) {
    _ = writeln!(io::stderr(), "{}", text::wrap(&text::visible(message), text::width_of(io::stderr()), "").join("\n"));
}

pub fn line(line: &str) -> Result<()> {
    print(|out| writeln!(out, "{}", text::visible(line)))
}

/// A closed pipe is no failure, and leaves the exit code to the job.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(cannot(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}
