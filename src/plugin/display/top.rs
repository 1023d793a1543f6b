//! `--top`: answers that are numbers, the largest first, and how they are spread.

use std::io::{self, Write};

use tabwriter::TabWriter;

use super::{
    answers::answer,
    terminal::{cell, one_line},
};
use crate::{
    api::page::{Outcome, Record},
    text::pods,
};

const BARS: usize = 10;
const LONGEST_BAR: usize = 30;

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    /// It goes with any other, since tools print 0 and small sizes bare.
    Plain,
    Size,
    Time,
    Share,
}

/// Sizes count in 1024s however they are written, as `du`, `df` and `/proc` do.
fn unit(text: &str) -> Option<(Measure, f64)> {
    let sizes = ["Kk", "M", "G", "T", "P"].iter().zip(1..).find_map(|(letters, power)| {
        let rest = text.strip_prefix(|it| letters.contains(it))?;
        ["", "B", "i", "iB"].contains(&rest).then(|| (Measure::Size, 1024f64.powi(power)))
    });
    sizes.or(match text {
        "" => Some((Measure::Plain, 1.0)),
        // As in Kubernetes' 250m of CPU.
        "m" => Some((Measure::Plain, 1e-3)),
        "B" => Some((Measure::Size, 1.0)),
        "%" => Some((Measure::Share, 1.0)),
        "ns" => Some((Measure::Time, 1e-9)),
        "us" | "µs" => Some((Measure::Time, 1e-6)),
        "ms" => Some((Measure::Time, 1e-3)),
        "s" => Some((Measure::Time, 1.0)),
        "min" => Some((Measure::Time, 60.0)),
        "h" => Some((Measure::Time, 3600.0)),
        "d" => Some((Measure::Time, 86400.0)),
        _ => None,
    })
}

struct Number<'a> {
    record: &'a Record,
    measure: Measure,
    value: f64,
    /// The number and its unit, as the pod wrote them.
    text: String,
}

/// The answer must be one line that begins with the number. Words may follow, as the path does in `du`'s.
fn number(record: &Record) -> Option<Number<'_>> {
    let is_whole = record.outcome == Outcome::Succeeded && !record.containers.iter().any(|it| it.lacks_output());
    let answer = Some(answer(record)).filter(|it| is_whole && it.trim().lines().count() == 1)?;
    let mut words = answer.split_whitespace();
    let first = words.next()?;
    let digits = first.trim_end_matches(|it: char| it.is_alphabetic() || it == '%');
    let apart = words.next().filter(|word| digits == first && unit(word).is_some());
    let (measure, factor) = unit(apart.unwrap_or(&first[digits.len()..]))?;
    let value = Some(digits.parse::<f64>().ok()? * factor).filter(|it| it.is_finite())?;
    Some(Number { record, measure, value, text: apart.map_or(first.into(), |unit| format!("{first} {unit}")) })
}

/// The answers that can be compared, the largest first.
pub struct Ranking<'a>(Vec<Number<'a>>);

impl<'a> Ranking<'a> {
    /// Bytes cannot be ranked against seconds, so only the commonest kind of unit is taken.
    pub fn new(records: impl Iterator<Item = &'a Record>) -> Ranking<'a> {
        let mut numbers: Vec<_> = records.filter_map(number).collect();
        let count = |measure: &Measure| numbers.iter().filter(|it| it.measure == *measure).count();
        let commonest = [Measure::Share, Measure::Time, Measure::Size].into_iter().max_by_key(count);
        numbers.retain(|it| it.measure == Measure::Plain || Some(it.measure) == commonest);
        numbers.sort_by(|a, b| b.value.total_cmp(&a.value));
        Ranking(numbers)
    }

    pub fn records(&self) -> impl Iterator<Item = &'a Record> + Clone {
        self.0.iter().map(|number| number.record)
    }

    pub fn write(&self, out: &mut dyn Write, most: usize) -> io::Result<()> {
        let (Some(greatest), Some(least)) = (self.0.first(), self.0.last()) else { return Ok(()) };
        let mut table = TabWriter::new(out).padding(3);
        writeln!(table, "POD\tNODE\tANSWER")?;
        for Number { record, .. } in self.0.iter().take(most) {
            let said = one_line(answer(record).trim(), 60);
            writeln!(table, "{}\t{}\t{said}", one_line(&record.name(), 600), cell(&record.node))?;
        }
        // Each is the smallest answer that this share of the pods do not exceed.
        let [median, high] =
            [50, 99].map(|percent| &self.0[self.0.len() - (self.0.len() * percent).div_ceil(100)].text);
        let (count, [low, top]) = (pods(self.0.len() as u32), [&least.text, &greatest.text]);
        writeln!(table, "\n{count}: least {low}, median {median}, 99th percentile {high}, greatest {top}")?;
        let share = |it: &Number| (it.value - least.value) / (greatest.value - least.value);
        let bar = |it: &Number| ((share(it) * BARS as f64) as usize).min(BARS - 1);
        let bars: Vec<_> = self.0.chunk_by(|a, b| bar(a) == bar(b)).collect();
        let longest = bars.iter().map(|bar| bar.len()).max().unwrap_or(1);
        for bar in bars {
            let (low, high) = (&bar[bar.len() - 1].text, &bar[0].text);
            let range = if low == high { low.clone() } else { format!("{low} to {high}") };
            writeln!(table, "    {range}\t{} {}", "#".repeat((bar.len() * LONGEST_BAR).div_ceil(longest)), bar.len())?;
        }
        writeln!(table).and_then(|()| table.flush())
    }
}
