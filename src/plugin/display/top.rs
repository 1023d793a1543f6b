//! `--top`: answers that are numbers, the largest first, and how they are spread.

use std::io::{self, Write};

use tabwriter::TabWriter;

use super::{
    answers::answer,
    caveats::counted,
    quantity::{self, Quantity},
    terminal::{cell, one_line},
};
use crate::api::page::{Outcome, Record};

const BARS: usize = 10;
const LONGEST_BAR: usize = 30;
const LONGEST_ANSWER: usize = 60;

struct Number<'a> {
    record: &'a Record,
    quantity: Quantity,
}

/// The answer must be one line that begins with the number.
fn number(record: &Record) -> Option<Number<'_>> {
    let is_whole = record.outcome == Outcome::Succeeded && !record.containers.iter().any(|it| it.lacks_output());
    // A warning on standard error must not take the largest out of the ranking.
    let stdout = record.containers.first().and_then(|it| it.streams.as_ref()).filter(|it| !it.is_delivered);
    let answer = stdout.map_or_else(|| answer(record), |streams| streams.stdout.as_str().into());
    Some(Number { record, quantity: Quantity::of_answer(&answer).filter(|_| is_whole)? })
}

/// The answers that can be compared, the largest first.
pub struct Ranking<'a>(Vec<Number<'a>>);

impl<'a> Ranking<'a> {
    pub fn new(records: impl Iterator<Item = &'a Record>) -> Ranking<'a> {
        let mut numbers: Vec<_> = records.filter_map(number).collect();
        let commonest = quantity::commonest(numbers.iter().map(|it| &it.quantity.measure));
        numbers.retain(|it| it.quantity.is_in(&commonest));
        numbers.sort_by(|a, b| b.quantity.value.total_cmp(&a.quantity.value));
        Ranking(numbers)
    }

    pub fn records(&self) -> impl Iterator<Item = &'a Record> + Clone {
        self.0.iter().map(|number| number.record)
    }

    pub fn write(&self, out: &mut dyn Write, most: usize, width: Option<usize>) -> io::Result<()> {
        let all = Vec::from_iter(self.0.iter().map(|number| &number.quantity));
        let (Some(greatest), Some(least)) = (all.first(), all.last()) else { return Ok(()) };
        let widest = |cell: fn(&Record) -> usize| self.records().take(most).map(cell).max().unwrap_or(0).max(4) + 3;
        let before_answers = widest(|it| it.name().len()) + widest(|it| it.node.len());
        let room = width.map_or(LONGEST_ANSWER, |width| width.saturating_sub(before_answers).clamp(20, LONGEST_ANSWER));
        let mut table = TabWriter::new(out).padding(3);
        writeln!(table, "POD\tNODE\tANSWER")?;
        for Number { record, .. } in self.0.iter().take(most) {
            let said = one_line(answer(record).trim(), room);
            writeln!(table, "{}\t{}\t{said}", one_line(&record.name(), 600), cell(&record.node))?;
        }
        let shown = |quantity: &Quantity| one_line(&quantity.text, 40);
        // Each is the smallest answer that this share of the pods do not exceed.
        let [median, high] = [50, 99].map(|percent| shown(all[all.len() - (all.len() * percent).div_ceil(100)]));
        let (count, [low, top]) = (counted(self.records()), [least, greatest].map(|it| shown(it)));
        let spread = [
            format!("{count}: least {low},"),
            format!("median {median},"),
            format!("99th percentile {high},"),
            format!("greatest {top}"),
        ];
        writeln!(table, "\n{}", fill(&spread, width))?;
        let share = |it: &Quantity| (it.value - least.value) / (greatest.value - least.value);
        let bar = |it: &Quantity| ((share(it) * BARS as f64) as usize).min(BARS - 1);
        let bars: Vec<_> = all.chunk_by(|a, b| bar(a) == bar(b)).collect();
        let longest = bars.iter().map(|bar| bar.len()).max().unwrap_or(1);
        let range = |bar: &[&Quantity]| {
            let (low, high) = (shown(bar[bar.len() - 1]), shown(bar[0]));
            if low == high { low } else { format!("{low} to {high}") }
        };
        // Each row has an indent, a gap and a count too.
        let beside_bars = bars.iter().map(|bar| range(bar).len()).max().unwrap_or(0) + 8 + longest.to_string().len();
        let room = width.map_or(LONGEST_BAR, |width| width.saturating_sub(beside_bars).clamp(5, LONGEST_BAR));
        for bar in bars {
            writeln!(table, "    {}\t{} {}", range(bar), "#".repeat((bar.len() * room).div_ceil(longest)), bar.len())?;
        }
        writeln!(table).and_then(|()| table.flush())
    }
}

/// Puts the phrases on as few lines as they fit, so that no number is parted from its name or its unit.
fn fill(phrases: &[String], width: Option<usize>) -> String {
    let mut lines = Vec::<String>::new();
    for phrase in phrases {
        match lines.last_mut() {
            Some(line) if width.is_none_or(|width| line.len() + 1 + phrase.len() <= width) => {
                *line += &format!(" {phrase}")
            }
            Some(_) => lines.push(format!("  {phrase}")),
            None => lines.push(phrase.clone()),
        }
    }
    lines.join("\n")
}
