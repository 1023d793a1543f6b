//! The default view: each distinct answer once, under the pods that gave it.

use std::{
    collections::{BTreeMap, HashSet},
    io::{self, Write},
    time::Duration,
};

use anstyle::{AnsiColor, Style};
use similar::TextDiff;

use super::{
    answers::{self, Group},
    caveats::{counted, names, note_answers, note_cut_logs},
    patterns,
    report::{Origin, Report},
    terminal::{one_line, visible, width_of, wrap},
    top::Ranking,
};
use crate::{
    api::{
        notes,
        page::{ContainerRecord, Outcome, Record},
    },
    text::pods,
};

/// The search for the shortest diff ends after this long. The diff is then still right, though longer than it need be.
const DIFF_TIME: Duration = Duration::from_millis(20);

/// What the output can show. The default suits a pipe or a file.
#[derive(Clone, Copy, Default)]
pub struct Screen {
    pub(super) has_colour: bool,
    /// Our own lines are wrapped to this width. An answer's lines are left whole.
    pub(super) width: Option<usize>,
}

impl Screen {
    pub fn of_stdout() -> Screen {
        let has_colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        Screen { has_colour, width: width_of(io::stdout()) }
    }
}

struct Page<'a> {
    out: &'a mut dyn Write,
    screen: Screen,
}

pub fn write(
    out: &mut dyn Write,
    screen: Screen,
    report: &Report,
    is_shown: impl Fn(&Record) -> bool,
    diff: bool,
) -> io::Result<()> {
    let mut page = Page { out, screen };
    let mut groups = report.groups();
    let mut patterns = patterns::find(&groups, &report.traits);
    if let Some(most) = report.reading.top {
        let ranking = Ranking::new(report.answers().iter().filter(|it| is_shown(it)));
        ranking.write(page.out, most.get(), screen.width)?;
        // The table has no room for these.
        note_answers(ranking.records());
        let ranked: HashSet<_> = ranking.records().map(|record| (&record.uid, &record.part)).collect();
        groups
            .iter_mut()
            .filter(|it| ranked.contains(&(&it.records[0].uid, &it.records[0].part)))
            .for_each(|group| group.records.clear());
    }
    let commonest = answers::commonest(&groups);
    let base = commonest.map(|it| answers::answer(&groups[it].sample)).unwrap_or_default();
    for (index, group) in groups.iter().enumerate().filter(|(_, it)| !it.records.is_empty() && is_shown(&it.sample)) {
        let (is_commonest, sample) = (commonest == Some(index), &*group.sample);
        let (colour, what) = match sample.outcome {
            Outcome::Succeeded if report.reading.top.is_some() => {
                (AnsiColor::Yellow, "gave no number to compare".into())
            }
            Outcome::Succeeded if !answers::has_answer(sample) => (AnsiColor::Green, "succeeded".into()),
            Outcome::Succeeded if is_commonest => (AnsiColor::Green, "said".into()),
            Outcome::Succeeded => (AnsiColor::Yellow, "said".into()),
            Outcome::Failed => (AnsiColor::Red, format!("failed ({})", sample.reason)),
            Outcome::Skipped => (AnsiColor::Cyan, format!("skipped ({})", sample.reason)),
        };
        let number = if report.origin == Origin::Shell { format!("[{}] ", index + 1) } else { String::new() };
        let pattern = patterns[index].take().map(|it| format!(" ({it})")).unwrap_or_default();
        let heading =
            format!("{number}{} {what}{pattern}: {}", counted(group.records.iter().copied()), names(&group.records));
        page.line(colour.on_default().bold(), "", &heading)?;
        page.notes(group, colour)?;
        let answer = answers::answer(sample);
        let has_run = sample.containers.iter().any(ContainerRecord::has_started);
        if diff && answers::has_answer(sample) && !is_commonest {
            let has_same_bytes = commonest.is_some_and(|it| digests(&groups[it].sample) == digests(sample));
            page.diff(&base, &answer, has_same_bytes)?;
        } else if !answer.is_empty() {
            answer.split('\n').try_for_each(|line| writeln!(page.out, "    {}", visible(line)))?;
        } else if has_run {
            let is_known = sample.containers.iter().all(|it| it.log.is_some() || it.streams.is_some());
            page.line(Style::new().dimmed(), "    ", if is_known { "(no output)" } else { "(no log was kept)" })?;
        }
        writeln!(page.out)?;
    }
    note_cut_logs(page.out, report, report.answers().iter().filter(|it| is_shown(it)))?;
    // A failure's summary goes to standard error, and a shell's prompt says enough.
    if report.verdict().is_ok() && report.origin != Origin::Shell {
        page.line(Style::new(), "", &report.last_line())
    } else {
        Ok(())
    }
}

fn digests(record: &Record) -> Vec<(&str, &str)> {
    let streams = record.containers.iter().filter_map(|it| it.streams.as_deref());
    streams.map(|it| (&*it.sha256, &*it.stderr_sha256)).collect()
}

/// Names the target container of the pods that have several containers.
fn targets(records: &[&Record]) -> Option<String> {
    let mut counts = BTreeMap::<_, u32>::new();
    records
        .iter()
        .filter_map(|it| notes::target_in(&it.message))
        .for_each(|name| *counts.entry(name).or_default() += 1);
    let counted = |(name, count): (&&str, &u32)| match *count as usize == records.len() {
        true => name.to_string(),
        false => format!("{name} in {}", pods(*count)),
    };
    (!counts.is_empty()).then(|| notes::target(&Vec::from_iter(counts.iter().map(counted)).join(", ")))
}

impl Page<'_> {
    /// What stands between a group's heading and its answer.
    fn notes(&mut self, group: &Group, colour: AnsiColor) -> io::Result<()> {
        let record = &*group.sample;
        let errors =
            record.containers.iter().filter(|it| !it.log_error.is_empty()).map(|it| format!("log: {}", it.log_error));
        let is_cut = |it: &ContainerRecord| it.log_truncated && it.streams.as_ref().is_none_or(|it| !it.is_delivered);
        let cut = record.containers.iter().any(is_cut).then(|| "cut: only the end is shown".to_owned());
        let stuck =
            record.containers.iter().filter(|it| !it.has_started() && !["", &record.reason].contains(&&*it.reason));
        let errors = stuck.map(|it| format!("the container was waiting: {}", it.reason)).chain(errors);
        let cause = notes::cause(&record.message);
        let is_shared = group.records.iter().all(|it| notes::cause(&it.message) == cause);
        let cause = if is_shared { cause } else { format!("in {}: {cause}", record.name()) };
        let message = targets(&group.records).map_or(cause.clone(), |targets| notes::join(&cause, &targets));
        let mut lines = std::iter::once(message).filter(|it| !it.is_empty()).chain(errors).chain(cut);
        lines.try_for_each(|note| self.line(colour.on_default(), "  ", &note))?;
        let mut warnings = notes::warnings(&record.message).map(notes::warning);
        warnings.try_for_each(|warning| self.line(AnsiColor::Yellow.on_default().bold(), "  ", &warning))
    }

    fn diff(&mut self, base: &str, answer: &str, has_same_bytes: bool) -> io::Result<()> {
        if base == answer {
            let what = match has_same_bytes {
                true => "(the same output as the commonest)",
                false => {
                    "(it differs where no line shows it: in a last newline, in which stream has what, or in a part that is cut or masked)"
                }
            };
            return self.line(Style::new().dimmed(), "    ", what);
        }
        let [base, answer] =
            [base, answer].map(|text| text.split('\n').filter(|_| !text.is_empty()).collect::<Vec<_>>());
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&base, &answer);
        for (index, hunk) in diff.grouped_ops(2).iter().enumerate() {
            if index > 0 {
                writeln!(self.out, "    ...")?;
            }
            for change in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
                let style = self.style(match change.tag() {
                    similar::ChangeTag::Delete => AnsiColor::Red.on_default(),
                    similar::ChangeTag::Insert => AnsiColor::Green.on_default(),
                    similar::ChangeTag::Equal => Style::new(),
                });
                writeln!(self.out, "  {style}{} {}{style:#}", change.tag(), visible(change.value()))?;
            }
        }
        Ok(())
    }

    fn style(&self, style: Style) -> Style {
        if self.screen.has_colour { style } else { Style::new() }
    }

    fn line(&mut self, style: Style, indent: &str, text: &str) -> io::Result<()> {
        let (style, text) = (self.style(style), one_line(text, 4000));
        let lines = wrap(&text, self.screen.width, indent);
        lines.iter().try_for_each(|line| writeln!(self.out, "{style}{line}{style:#}"))
    }
}
