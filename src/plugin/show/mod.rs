//! Prints a job's results.

mod answers;
mod grouped;
#[cfg(test)]
mod tests;
pub mod text;
mod wide;

use std::io::{self, BufWriter, Write};

use serde::Serialize;

use self::grouped::Screen;
use super::{
    cli::{Format, View},
    failure::{Result, cannot, failed},
};
use crate::api::{
    job::Job,
    page::{ContainerRecord, Outcome, Record},
    status::{FINISHED, Phase, Status},
};

pub struct Report {
    pub name: String,
    namespace: String,
    status: Status,
    /// By pod name.
    pub results: Vec<Record>,
    /// The job is stored nowhere.
    is_local: bool,
}

impl Report {
    pub fn new(job: &Job, mut results: Vec<Record>, is_local: bool) -> Report {
        // web-2 before web-10.
        fn by_name(record: &Record) -> (&str, Option<u32>, &str) {
            let ordinal = record.pod.rsplit_once('-').and_then(|(stem, number)| Some((stem, number.parse().ok()?)));
            (ordinal.map_or(&record.pod, |it| it.0), ordinal.map(|it| it.1), &record.uid)
        }
        results.sort_by(|a, b| by_name(a).cmp(&by_name(b)));
        Report {
            name: job.id.name.clone(),
            namespace: job.id.namespace.clone(),
            status: job.status.clone(),
            results,
            is_local,
        }
    }

    /// The reason and message of its end, or of what it waits for.
    fn cause(&self) -> (&str, &str) {
        self.status.condition(FINISHED).map_or(("", ""), |it| (&it.reason, &it.message))
    }

    pub fn summary(&self) -> String {
        let (Report { name, status, .. }, (reason, message)) = (self, self.cause());
        let summary = match status.phase {
            Phase::Succeeded => format!("job {name} succeeded: {message}"),
            _ if status.is_finished() => format!("job {name} failed ({reason}): {message}"),
            _ => format!(
                "job {name} has not finished: {} of {} pods have answered",
                status.succeeded + status.failed,
                status.matched
            ),
        };
        text::one_line(&summary, 2000)
    }

    /// Pods that matched and have no result, because the job ended first.
    pub fn not_reached(&self) -> u32 {
        if self.status.is_finished() { self.status.unanswered() } else { 0 }
    }

    /// The error is that the job has failed.
    pub fn verdict(&self) -> Result<()> {
        if self.status.is_finished() && self.status.phase != Phase::Succeeded {
            Err(failed(self.summary()))
        } else {
            Ok(())
        }
    }
}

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
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped: Option<bool>,
    containers: &'a [ContainerRecord],
}

pub fn report(report: &Report, view: &View) -> Result<()> {
    print(|out| write(out, Screen::of_stdout(), report, view))?;
    // A table has no room for it, and in data it is a field.
    if view.output == Some(Format::Wide) {
        _ = grouped::note_cuts(&mut io::stderr(), report, report.results.iter().filter(|it| is_shown(it, view)));
    }
    report.verdict()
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
        stopped: *stopped,
        containers,
    });
    let (Report { name: job, namespace, status, .. }, (reason, message)) = (report, report.cause());
    let phase = if status.phase == Phase::Unknown { Phase::Waiting } else { status.phase };
    let (finished, not_reached, results) = (status.is_finished(), report.not_reached(), results.collect());
    data(out, &Data { job, namespace, phase, finished, reason, message, not_reached, results }, format)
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
