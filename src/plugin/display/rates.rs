//! `--top` with `--repeat`: the pods whose number grows fastest.

use std::io::{self, Write};

use indicatif::BinaryBytes;
use tabwriter::TabWriter;

use crate::{
    api::page::Record,
    plugin::display::{
        caveats::counted,
        quantity::{self, Measure},
        samples::{Rate, Series},
        terminal::{cell, one_line},
    },
};

struct Row<'a> {
    record: &'a Record,
    series: &'a Series,
    rate: Rate<'a>,
}

/// The rates that can be compared, the highest first. A pod that was cut short has the rate of the samples so far.
pub struct Rates<'a> {
    rows: Vec<Row<'a>>,
    measure: Measure,
}

impl<'a> Rates<'a> {
    pub fn new(all: impl Iterator<Item = (&'a Record, &'a Series)>) -> Rates<'a> {
        let mut rows = Vec::from_iter(
            all.filter_map(|(record, series)| Some(Row { record, series, rate: series.trend.rate().ok()? })),
        );
        let measure = quantity::commonest(rows.iter().map(|row| row.rate.measure));
        rows.retain(|row| row.rate.first.is_in(&measure) && row.rate.last.is_in(&measure));
        rows.sort_by(|a, b| b.rate.a_minute.total_cmp(&a.rate.a_minute));
        Rates { rows, measure }
    }

    pub fn records(&self) -> impl Iterator<Item = &'a Record> + Clone {
        self.rows.iter().map(|row| row.record)
    }

    pub fn write(&self, out: &mut dyn Write, most: usize) -> io::Result<()> {
        let (Some(greatest), Some(least)) = (self.rows.first(), self.rows.last()) else { return Ok(()) };
        let mut table = TabWriter::new(out).padding(3);
        writeln!(table, "POD\tNODE\tFIRST\tLAST\tA MINUTE\tSAMPLES")?;
        let shown = |row: &Row| one_line(&change(row.rate.a_minute, &self.measure), 40);
        for row @ Row { record, series, rate } in self.rows.iter().take(most) {
            let [first, last] = [rate.first, rate.last].map(|it| one_line(&it.text, 40));
            let cells = [cell(&record.name()), cell(&record.node), first, last, shown(row), series.trend.sparkline()];
            writeln!(table, "{}", cells.join("\t").trim_end())?;
        }
        let [least, median, greatest] = [least, &self.rows[self.rows.len() / 2], greatest].map(shown);
        writeln!(
            table,
            "\n{}, a minute: least {least}, median {median}, greatest {greatest}\n",
            counted(self.records())
        )?;
        table.flush()
    }
}

/// Such as "+1.50 MiB".
fn change(value: f64, measure: &Measure) -> String {
    let (sign, size) = (if value < 0.0 { "-" } else { "+" }, value.abs());
    // Three digits are more than the times can vouch for.
    let number = |size: f64| format!("{sign}{size:.*}", (2.0 - size.log10().floor()).clamp(0.0, 9.0) as usize);
    match measure {
        _ if value == 0.0 => "0".into(),
        Measure::Plain => number(size),
        Measure::Milli => format!("{}m", number(size * 1000.0)),
        Measure::Size if size < 1024.0 => format!("{} B", number(size)),
        Measure::Size => format!("{sign}{}", BinaryBytes(size as u64)),
        Measure::Time => format!("{} s", number(size)),
        Measure::Share => format!("{}%", number(size)),
        Measure::Rate(amount) => format!("{}/s", change(value, amount)),
        Measure::Other(unit) => format!("{} {unit}", number(size)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_has_its_sign_and_its_unit_and_is_never_rounded_to_nothing() {
        let per_second = Measure::Rate(Measure::Size.into());
        let changes = [(1234.5, Measure::Plain), (-0.004, Measure::Share), (1536.0, per_second), (0.0, Measure::Size)];
        assert_eq!(changes.map(|(value, measure)| change(value, &measure)), ["+1234", "-0.00400%", "+1.50 KiB/s", "0"]);
    }
}
