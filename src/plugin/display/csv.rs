//! `-o csv`: a row for each pod, or with `--repeat` for each sample, for a spreadsheet.

use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};

use super::{answers::answer, report::Report, samples::Sample, terminal::visible};
use crate::api::page::{ContainerRecord, Record};

const HEADER: [&str; 10] =
    ["context", "namespace", "pod", "node", "outcome", "reason", "exitCode", "cut", "message", "answer"];

const SAMPLE_HEADER: [&str; 3] = ["sample", "time", "seconds"];

pub fn write<'a>(out: &mut dyn Write, report: &Report, records: impl Iterator<Item = &'a Record>) -> io::Result<()> {
    let row = |record: &Record| row(record, &report.namespace).to_vec();
    if report.series.is_none() {
        return table(out, &HEADER, records.map(row));
    }
    let rows = |record: &Record| {
        let samples = report.series_of(&record.uid, &record.part).map_or(&[][..], |series| &series.samples);
        let of_sample = |(number, sample): (usize, &Sample)| {
            let Sample { time, took, exit_code, streams, is_cut } = sample;
            let said = ContainerRecord {
                exit_code: *exit_code,
                streams: Some(streams.clone()),
                log_truncated: *is_cut,
                ..ContainerRecord::default()
            };
            let when = vec![number.to_string(), format!("{time:.3}"), format!("{:.3}", took.as_secs_f64())];
            [row(&Record { containers: vec![said], ..record.clone() }), when].concat()
        };
        match samples {
            [] => vec![[row(record), vec![String::new(); SAMPLE_HEADER.len()]].concat()],
            _ => (1..).zip(samples).map(of_sample).collect(),
        }
    };
    table(out, &[&HEADER[..], &SAMPLE_HEADER].concat(), records.flat_map(rows))
}

/// `namespace` is that of the pods whose records have none.
fn row(record: &Record, namespace: &str) -> [String; HEADER.len()] {
    let Record { context, pod, part, node, reason, message, containers, .. } = record;
    let codes = Vec::from_iter(containers.iter().filter_map(|it| Some(it.exit_code?.to_string()))).join(" ");
    let cut = containers.iter().any(ContainerRecord::lacks_output).to_string();
    let namespace = if record.namespace.is_empty() { namespace } else { &record.namespace };
    let pod = &if part.is_empty() { pod.clone() } else { format!("{pod}/{part}") };
    [context, namespace, pod, node, record.outcome.name(), reason, &codes, &cut, message, &answer(record)]
        .map(String::from)
}

pub fn table(
    out: &mut dyn Write,
    header: &[&str],
    rows: impl Iterator<Item = impl IntoIterator<Item = String>>,
) -> io::Result<()> {
    // Where the separator is a semicolon, only quotes keep what follows one in its cell.
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(out);
    writer.write_record(header).map_err(io_error)?;
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| plain_text(&cell))).map_err(io_error)?;
    }
    writer.flush()
}

/// A spreadsheet runs a cell that begins with one of these signs, unless an apostrophe comes first.
fn plain_text(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with('\t');
    let is_number = cell.parse::<f64>().is_ok_and(f64::is_finite);
    format!("{}{}", if is_formula && !is_number { "'" } else { "" }, visible(cell))
}

/// A closed pipe must stay recognisable.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
