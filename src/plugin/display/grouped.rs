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
    caveats::{counted, names, note_answers, note_cut_logs, note_files},
    patterns,
    rates::Rates,
    report::{Origin, Report},
    samples::{self, Common, Series},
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

/// With `--diff`, a longer answer of a healthy pod would bury what the sick one has.
const MOST_HEALTHY_LINES: usize = 10;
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
    let has_sick = |group: &Group| group.records.iter().any(|it| report.is_sick(it));
    let has_healthy = |group: &Group| group.records.iter().any(|it| !report.is_sick(it));
    // The sick pod's answer goes next to the prompt.
    groups.sort_by_key(has_sick);
    let mut patterns = patterns::find(&groups, &report.traits);
    if let Some(cause) = report.why_it_fired() {
        page.line(Style::new(), "", &cause)?;
        if diff && report.summary.is_finished && !groups.iter().any(has_healthy) {
            page.line(Style::new(), "", "No healthy pod was asked, so there is nothing to compare with.")?;
        }
        writeln!(page.out)?;
    }
    if let Some(most) = report.reading.top {
        let ranked = page.rank(report, report.answers().iter().filter(|it| is_shown(it)), most.get())?;
        // The table has no room for these.
        note_answers(ranked.iter().copied());
        // A pod that failed may have a rate so far, and its failure is still to be shown.
        let ranked = ranked.iter().filter(|it| it.outcome == Outcome::Succeeded);
        let ranked: HashSet<_> = ranked.map(|record| (&record.uid, &record.part)).collect();
        for group in &mut groups {
            group.records.retain(|record| !ranked.contains(&(&record.uid, &record.part)));
        }
    }
    let healthy = groups.iter().take_while(|group| !has_sick(group)).count();
    let commonest = answers::commonest(&groups[..healthy]).or_else(|| answers::commonest(&groups));
    let base = commonest.map(|it| answers::answer(&groups[it].sample)).unwrap_or_default();
    for (index, group) in groups.iter().enumerate().filter(|(_, it)| !it.records.is_empty() && is_shown(&it.sample)) {
        let (is_commonest, sample) = (commonest == Some(index), &*group.sample);
        let (colour, what) = match sample.outcome {
            Outcome::Succeeded if report.reading.top.is_some() => (
                AnsiColor::Yellow,
                format!("gave no {} to compare", if report.series.is_some() { "rate" } else { "number" }),
            ),
            Outcome::Succeeded if !answers::has_answer(sample) => (AnsiColor::Green, "succeeded".into()),
            Outcome::Succeeded if is_commonest => (AnsiColor::Green, "said".into()),
            Outcome::Succeeded => (AnsiColor::Yellow, "said".into()),
            Outcome::Failed => (AnsiColor::Red, format!("failed ({})", sample.reason)),
            Outcome::Skipped => (AnsiColor::Cyan, format!("skipped ({})", sample.reason)),
        };
        let number = if report.origin == Origin::Shell { format!("[{}] ", index + 1) } else { String::new() };
        let pattern = patterns[index].take().map(|it| format!(" ({it})")).unwrap_or_default();
        let mut heading =
            format!("{number}{} {what}{pattern}: {}", counted(group.records.iter().copied()), names(&group.records));
        if let Some(evidence) = &report.evidence {
            heading += &match (has_sick(group), has_healthy(group)) {
                (true, true) => format!(" ({} is the sick one)", evidence.pod),
                (true, false) => " (sick)".into(),
                (false, _) => " (healthy)".into(),
            };
        }
        page.line(colour.on_default().bold(), "", &heading)?;
        page.notes(group, colour)?;
        let series =
            Vec::from_iter(group.records.iter().filter_map(|it| Some((*it, report.series_of(&it.uid, &it.part)?))));
        page.notes_on_samples(&series, report.reading.top.is_some(), colour)?;
        let answer = answers::answer(sample);
        let has_run = sample.containers.iter().any(ContainerRecord::has_started);
        if diff && series.is_empty() && answers::has_answer(sample) && !is_commonest {
            let has_same_bytes = commonest.is_some_and(|it| digests(&groups[it].sample) == digests(sample));
            page.diff(&base, &answer, has_same_bytes)?;
        } else if diff
            && is_commonest
            && healthy < groups.len()
            && !has_sick(group)
            && answer.lines().count() > MOST_HEALTHY_LINES
        {
            page.line(
                Style::new().dimmed(),
                "    ",
                &format!("({} lines, which are shown without --diff)", answer.lines().count()),
            )?;
        } else if !answer.is_empty() {
            answer.split('\n').try_for_each(|line| writeln!(page.out, "    {}", visible(line)))?;
        } else if series.iter().any(|(_, series)| series.common.passing() > 0) {
            if report.reading.top.is_none() {
                page.line(Style::new().dimmed(), "    ", "(nothing in common)")?;
            }
        } else if has_run {
            let is_known = sample.containers.iter().all(|it| it.log.is_some() || it.streams.is_some());
            page.line(Style::new().dimmed(), "    ", if is_known { "(no output)" } else { "(no log was kept)" })?;
        }
        series.iter().filter(|_| diff).try_for_each(|(record, series)| page.came_and_went(record, &series.common))?;
        writeln!(page.out)?;
    }
    note_cut_logs(page.out, report, report.answers().iter().filter(|it| is_shown(it)))?;
    note_files(page.out, report)?;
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
    /// Writes the table of `--top`, and returns the answers that are ranked.
    fn rank<'a>(
        &mut self,
        report: &'a Report,
        shown: impl Iterator<Item = &'a Record>,
        most: usize,
    ) -> io::Result<Vec<&'a Record>> {
        if report.series.is_none() {
            let ranking = Ranking::new(shown);
            return ranking.write(self.out, most, self.screen.width).map(|()| ranking.records().collect());
        }
        let rates = Rates::new(shown.filter_map(|it| Some((it, report.series_of(&it.uid, &it.part)?))));
        rates.write(self.out, most).map(|()| rates.records().collect())
    }

    fn notes_on_samples(
        &mut self,
        series: &[(&Record, &Series)],
        wants_rates: bool,
        colour: AnsiColor,
    ) -> io::Result<()> {
        if !wants_rates {
            let described = samples::describe(&Vec::from_iter(series.iter().map(|(_, series)| *series)));
            return described.map_or(Ok(()), |note| self.line(colour.on_default(), "  ", &note));
        }
        let mut without_rate = BTreeMap::<_, Vec<_>>::new();
        for (record, series) in series {
            let other_unit = (record.outcome == Outcome::Succeeded).then_some("its unit is not that of the other pods");
            if let Some(why) = series.trend.rate().err().or(other_unit) {
                without_rate.entry((why, series.trend.course())).or_default().push(*record);
            }
        }
        without_rate.iter().try_for_each(|((why, course), records)| {
            let course = course.as_ref().map(|course| format!(" ({course})")).unwrap_or_default();
            self.line(colour.on_default(), "  ", &format!("no rate for {}{course}: {why}", names(records)))
        })
    }

    fn came_and_went(&mut self, record: &Record, common: &Common) -> io::Result<()> {
        let ((pieces, has_more), all) = (common.came_and_went(), common.samples());
        if !pieces.is_empty() {
            self.line(Style::new().bold(), "  ", &format!("came and went in {}:", record.name()))?;
        }
        for (piece, samples) in pieces {
            let share = format!("{samples:>0$}/{all}", all.to_string().len());
            for (index, line) in piece.split('\n').enumerate() {
                writeln!(self.out, "    {:1$}  {2}", if index == 0 { &share } else { "" }, share.len(), visible(line))?;
            }
        }
        if has_more {
            self.line(Style::new().dimmed(), "    ", "(and more: --output-dir keeps every sample)")
        } else {
            Ok(())
        }
    }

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
