//! `-o wide`: one line for each pod.

use std::io::{self, Write};

use tabwriter::TabWriter;

use super::{
    answers::answer,
    terminal::{cell, one_line},
};
use crate::api::{notes, page::Record};

pub fn write<'a>(out: &mut dyn Write, records: impl Iterator<Item = &'a Record>) -> io::Result<()> {
    let mut table = TabWriter::new(out).padding(3);
    writeln!(table, "POD\tNODE\tOUTCOME\tREASON\tEXIT\tTIME\tANSWER")?;
    for record in records {
        let codes: Vec<_> = record.containers.iter().filter_map(|it| Some(it.exit_code?.to_string())).collect();
        let times = record
            .containers
            .iter()
            .filter_map(|it| Some(it.finished_at.as_ref()?.0.duration_since(it.started_at.as_ref()?.0)));
        let time = times.max().map(|time| format!("{}s", time.as_secs())).unwrap_or_default();
        let cells = [&*record.name(), &record.node, record.outcome.name(), &record.reason, &codes.join(","), &time];
        let (answer, cause) = (answer(record), notes::cause(&record.message));
        let answer = one_line(if answer.is_empty() { &cause } else { &answer }, 60);
        writeln!(table, "{}\t{}", cells.map(cell).join("\t"), if answer.is_empty() { "-" } else { &answer })?;
    }
    table.flush()
}
