//! The files of a job, as a table or as data.

use std::io::{self, Write};

use indicatif::BinaryBytes;
use serde_json::json;
use tabwriter::TabWriter;

use super::{csv, formats::Format, terminal::cell};
use crate::{api::page::Record, text::pods};

/// As in "3 files, 1.20 GiB, from 2 pods". None if there are none.
pub fn summary<'a>(records: impl Iterator<Item = &'a Record> + Clone) -> Option<String> {
    let sizes = Vec::from_iter(records.clone().flat_map(|record| &record.files).map(|file| file.bytes));
    let (bytes, from) =
        (sizes.iter().copied().fold(0, u64::saturating_add), records.filter(|it| !it.files.is_empty()).count());
    let noun = if sizes.len() == 1 { "file" } else { "files" };
    (from > 0).then(|| format!("{} {noun}, {}, from {}", sizes.len(), BinaryBytes(bytes), pods(from as u32)))
}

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
