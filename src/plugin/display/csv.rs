//! `-o csv`: a row for each pod, for a spreadsheet.

use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};

use super::{answers::answer, terminal::visible};
use crate::api::page::{ContainerRecord, Record};

const HEADER: [&str; 10] =
    ["context", "namespace", "pod", "node", "outcome", "reason", "exitCode", "cut", "message", "answer"];

/// `namespace` is that of the pods whose records have none.
pub fn write<'a>(out: &mut dyn Write, namespace: &str, records: impl Iterator<Item = &'a Record>) -> io::Result<()> {
    let row = |record: &Record| {
        let Record { context, pod, node, reason, message, containers, .. } = record;
        let codes = Vec::from_iter(containers.iter().filter_map(|it| Some(it.exit_code?.to_string()))).join(" ");
        let cut = containers.iter().any(ContainerRecord::lacks_output).to_string();
        let namespace = if record.namespace.is_empty() { namespace } else { &record.namespace };
        let pod = &if record.part.is_empty() { pod.clone() } else { format!("{pod}/{}", record.part) };
        [context, namespace, pod, node, record.outcome.name(), reason, &codes, &cut, message, &answer(record)]
            .map(String::from)
    };
    table(out, HEADER, records.map(row))
}

pub fn table<const N: usize>(
    out: &mut dyn Write,
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    // Where the separator is a semicolon, only quotes keep what follows one in its cell.
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::Always).from_writer(out);
    writer.write_record(header).map_err(io_error)?;
    for row in rows {
        writer.write_record(row.map(|cell| plain_text(&cell))).map_err(io_error)?;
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
