//! The output formats, and the flags that choose among them. To add one, add it to [`Format`]: each match here then
//! asks what it is to do.

use std::io::{self, IsTerminal, Write};

use clap::{Args, ValueEnum};
use serde_json::Value;

use super::{
    caveats, csv,
    data::{self, Data},
    flamegraph::Graph,
    grouped::{self, Screen},
    report::Report,
    terminal, wide,
};
use crate::{
    api::{
        notes,
        page::{Outcome, Record},
    },
    plugin::failure::{Result, cannot, failed},
};

#[derive(Args, Default)]
#[command(next_help_heading = "Output")]
pub struct View {
    /// Show only the pods that failed or could not be asked
    #[arg(long)]
    pub show_failed: bool,
    // The earlier name of that flag.
    #[arg(long, hide = true)]
    pub failed: bool,
    /// Show how each answer differs from the commonest
    #[arg(long)]
    pub diff: bool,
    /// wide, json, yaml or csv: a record for each pod. flamegraph: one SVG
    #[arg(short, long, value_name = "FORMAT", hide_possible_values = true)]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Wide,
    Json,
    Yaml,
    Csv,
    Flamegraph,
}

type ManifestWriter = fn(&mut dyn Write, &Value) -> io::Result<()>;

impl Format {
    /// How it writes a manifest. A format that is meant for people writes none.
    pub fn manifest_writer(self) -> Option<ManifestWriter> {
        match self {
            Format::Wide | Format::Csv | Format::Flamegraph => None,
            Format::Json => Some(data::json),
            Format::Yaml => Some(data::yaml),
        }
    }
}

impl View {
    /// Finds the mistakes that can be seen before anything runs.
    pub fn check(&self) -> Result<()> {
        match self.output {
            Some(Format::Flamegraph) if io::stdout().is_terminal() => {
                Err(cannot("-o flamegraph prints an SVG file, so send it to one: add >graph.svg"))
            }
            Some(Format::Wide | Format::Json | Format::Yaml | Format::Csv) if self.diff => {
                Err(cannot("--diff cannot be used with --output, except with -o flamegraph"))
            }
            Some(_) | None => Ok(()),
        }
    }

    /// Each of these is a flag or a command that has no stacks to draw, and whether it has been given.
    pub fn refuse_graph<const N: usize>(&self, given: [(&str, bool); N]) -> Result<()> {
        match given.iter().find(|(_, is_given)| *is_given && self.output == Some(Format::Flamegraph)) {
            Some((what, _)) => Err(cannot(format!("-o flamegraph cannot be used with {what}"))),
            None => Ok(()),
        }
    }

    /// For a command that is about to run in pods. `rerun --failed` picks pods, so this is easily taken for a retry.
    pub fn warn_of_earlier_name(&self) {
        if self.failed {
            terminal::complain(
                "Warning: --failed only filters the display, and this runs in all the pods. It is now --show-failed. To \
                 retry some pods, name them with --pods.",
            );
        }
    }

    fn shows(&self, record: &Record) -> bool {
        let is_unasked = self.show_failed
            && (record.is_of_a_live_pod_that_was_skipped() || record.skipped_containers().next().is_some());
        !(self.show_failed || self.failed) || record.outcome == Outcome::Failed || is_unasked
    }
}

/// Prints the results. The error is the job's failure too, if it has failed.
pub fn show(report: &Report, view: &View) -> Result<()> {
    if view.output == Some(Format::Flamegraph) {
        return show_graph(report, view.diff);
    }
    terminal::print(|out| write(out, Screen::of_stdout(), report, view))?;
    if view.show_failed {
        let has_warning = |record: &&Record| notes::warnings(&record.message).next().is_some();
        caveats::note_answers(report.answers().iter().filter(|record| !view.shows(record)).filter(has_warning));
    }
    match view.output {
        // A table has no room for the caveats, so they go to standard error.
        Some(Format::Wide) => {
            let shown = || report.answers().iter().filter(|record| view.shows(record));
            caveats::note_answers(shown());
            _ = caveats::note_cut_logs(&mut io::stderr(), report, shown());
        }
        None | Some(Format::Json | Format::Yaml | Format::Csv | Format::Flamegraph) => {}
    }
    if let Some(cause) = report.why_it_fired().filter(|_| matches!(view.output, Some(Format::Wide | Format::Csv))) {
        terminal::complain(&format!("Note: {cause}."));
    }
    let verdict = report.verdict();
    // The default view ends with the summary, and so does the error.
    if let Some(unasked) = report.what_was_not_asked().filter(|_| view.output.is_some() && verdict.is_ok()) {
        terminal::complain(&format!("Note: {unasked}."));
    }
    verdict
}

/// The picture goes to standard output, and all that is said about it to standard error.
fn show_graph(report: &Report, diff: bool) -> Result<()> {
    let graph = Graph::new(report, diff);
    if let Ok(graph) = &graph {
        terminal::print(|out| graph.write(out))?;
        graph.notes.iter().for_each(|note| terminal::complain(&format!("Note: {note}.")));
    }
    let succeeded = || report.answers().iter().filter(|record| record.outcome == Outcome::Succeeded);
    caveats::note_answers(succeeded());
    caveats::note_standard_error(succeeded());
    _ = grouped::write(
        &mut io::stderr(),
        Screen::default(),
        report,
        |record| record.outcome != Outcome::Succeeded,
        false,
    );
    _ = caveats::note_cut_logs(&mut io::stderr(), report, succeeded());
    match (graph, report.verdict()) {
        (Ok(_), verdict) => verdict,
        (Err(why), Ok(())) => Err(failed(why)),
        (Err(why), Err(failure)) => Err(failed(format!("{}; {why}", failure.message))),
    }
}

/// Prints on standard error the pods that did not succeed or have a warning, for answers that have been shown already.
pub fn show_problems(report: &Report) -> Result<()> {
    let has_problem =
        |record: &Record| record.outcome != Outcome::Succeeded || notes::warnings(&record.message).next().is_some();
    _ = grouped::write(&mut io::stderr(), Screen::default(), report, has_problem, false);
    report.verdict()
}

/// Prints a job that has only just been created.
pub fn show_detached(job: &Report, output: Option<Format>) -> Result<()> {
    match output {
        None | Some(Format::Wide | Format::Csv | Format::Flamegraph) => terminal::line(&job.full_name()),
        Some(Format::Json | Format::Yaml) => show(job, &View { output, ..View::default() }),
    }
}

pub(super) fn write(out: &mut dyn Write, screen: Screen, report: &Report, view: &View) -> io::Result<()> {
    let [shown, answers] =
        [&report.results, report.answers()].map(|all| all.iter().filter(|record| view.shows(record)));
    match view.output {
        None => grouped::write(out, screen, report, |record| view.shows(record), view.diff),
        Some(Format::Wide) => wide::write(out, answers),
        Some(Format::Csv) => csv::write(out, report, answers),
        Some(Format::Flamegraph) => Graph::new(report, view.diff).map_err(io::Error::other)?.write(out),
        Some(Format::Json) => data::json(out, &Data::new(report, shown)),
        Some(Format::Yaml) => data::yaml(out, &Data::new(report, shown)),
    }
}
