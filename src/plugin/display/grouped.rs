//! The default view: each distinct answer once, under the pods that gave it.

use std::{
    io::{self, Write},
    time::Duration,
};

use anstyle::{AnsiColor, Style};
use similar::TextDiff;

use super::{
    answers::{self, Group},
    caveats::{names, note_cut_logs},
    report::{Origin, Report},
    terminal::{one_line, visible, width_of, wrap},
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
    has_colour: bool,
    /// Our own lines are wrapped to this width. An answer's lines are left whole.
    width: Option<usize>,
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
    let groups = answers::groups(&report.results);
    let commonest = answers::commonest(&groups).map(Group::sample);
    let base = commonest.map(answers::answer).unwrap_or_default();
    for (index, group) in groups.iter().enumerate().filter(|(_, group)| is_shown(group.sample())) {
        let is_commonest = commonest.is_some_and(|it| std::ptr::eq(it, group.sample()));
        page.heading(group, is_commonest, (report.origin == Origin::Shell).then_some(index + 1))?;
        let answer = answers::answer(group.sample());
        let has_run = group.sample().containers.iter().any(ContainerRecord::has_started);
        if diff && answers::has_answer(group.sample()) && !is_commonest {
            page.diff(&base, &answer)?;
        } else if !answer.is_empty() {
            answer.split('\n').try_for_each(|line| writeln!(page.out, "    {}", visible(line)))?;
        } else if has_run {
            let is_known = group.sample().containers.iter().all(|it| it.log.is_some() || it.streams.is_some());
            page.line(Style::new().dimmed(), "    ", if is_known { "(no output)" } else { "(no log was kept)" })?;
        }
        writeln!(page.out)?;
    }
    note_cut_logs(page.out, report, report.results.iter().filter(|it| is_shown(it)))?;
    // A failure's summary goes to standard error, and a shell's prompt says enough.
    if report.verdict().is_ok() && report.origin != Origin::Shell {
        page.line(Style::new(), "", &report.summary())
    } else {
        Ok(())
    }
}

impl Page<'_> {
    fn heading(&mut self, group: &Group, is_commonest: bool, number: Option<usize>) -> io::Result<()> {
        let record = group.sample();
        let (colour, what) = match record.outcome {
            Outcome::Succeeded if !answers::has_answer(record) => (AnsiColor::Green, "succeeded".into()),
            Outcome::Succeeded if is_commonest => (AnsiColor::Green, "said".into()),
            Outcome::Succeeded => (AnsiColor::Yellow, "said".into()),
            Outcome::Failed => (AnsiColor::Red, format!("failed ({})", record.reason)),
            Outcome::Skipped => (AnsiColor::Cyan, format!("skipped ({})", record.reason)),
        };
        let (names, number) = (names(&group.records), number.map(|it| format!("[{it}] ")).unwrap_or_default());
        self.line(
            colour.on_default().bold(),
            "",
            &format!("{number}{} {what}: {names}", pods(group.records.len() as u32)),
        )?;
        let errors =
            record.containers.iter().filter(|it| !it.log_error.is_empty()).map(|it| format!("log: {}", it.log_error));
        let is_cut = |it: &ContainerRecord| it.log_truncated && it.streams.as_ref().is_none_or(|it| !it.is_delivered);
        let cut = record.containers.iter().any(is_cut).then(|| "cut: only the end is shown".to_owned());
        let stuck =
            record.containers.iter().filter(|it| !it.has_started() && !["", &record.reason].contains(&&*it.reason));
        let errors = stuck.map(|it| format!("the container was waiting: {}", it.reason)).chain(errors);
        let is_shared = group.records.iter().all(|it| it.message == record.message);
        let message = notes::without_warnings(&record.message);
        let message = if is_shared { message } else { format!("in {}: {message}", record.pod) };
        let mut lines = std::iter::once(message).filter(|it| !it.is_empty()).chain(errors).chain(cut);
        lines.try_for_each(|note| self.line(colour.on_default(), "  ", &note))?;
        let mut warnings = notes::warnings(&record.message).map(notes::warning);
        warnings.try_for_each(|warning| self.line(AnsiColor::Yellow.on_default().bold(), "  ", &warning))
    }

    fn diff(&mut self, base: &str, answer: &str) -> io::Result<()> {
        if base == answer {
            return self.line(Style::new().dimmed(), "    ", "(the same output as the commonest)");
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
