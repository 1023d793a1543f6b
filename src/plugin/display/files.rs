//! The files of a job, as a table or as data.

use std::io::{self, Write};

use indicatif::BinaryBytes;
use serde_json::json;
use tabwriter::TabWriter;

use super::{csv, formats::Format, terminal::cell};
use crate::api::page::Record;

pub fn write(out: &mut dyn Write, records: &[&Record], format: Option<Format>) -> io::Result<()> {
    let files = records.iter().flat_map(|record| record.files.iter().map(move |file| (record, file)));
    if let Some(write) = format.and_then(Format::manifest_writer) {
        let files = files.map(|(record, file)| {
            json!({"pod": record.name(), "uid": record.uid, "name": file.name, "bytes": file.bytes, "sha256": file.sha256})
        });
        return write(out, &json!({"files": Vec::from_iter(files)}));
    }
    if format == Some(Format::Csv) {
        let rows =
            files.map(|(record, file)| [record.name(), file.name.clone(), file.bytes.to_string(), file.sha256.clone()]);
        return csv::table(out, &["pod", "name", "bytes", "sha256"], rows);
    }
    let mut table = TabWriter::new(out).padding(3);
    writeln!(table, "POD\tFILE\tSIZE\tSHA256")?;
    for (record, file) in files {
        let sum = file.sha256.get(..12).filter(|_| format.is_none()).unwrap_or(&file.sha256);
        writeln!(
            table,
            "{}",
            [&*record.name(), &file.name, &BinaryBytes(file.bytes).to_string(), sum].map(cell).join("\t")
        )?;
    }
    table.flush()
}
