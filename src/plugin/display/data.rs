//! `-o json` and `-o yaml`: a record for each pod, for scripts.

use std::io::{self, Write};

use serde::Serialize;

use super::{
    report::{Report, Summary, Unreachable},
    samples::{Sample, Series},
    terminal,
};
use crate::api::{
    files::FileRecord,
    notes,
    page::{ContainerRecord, Outcome, Record, Streams},
    status::Phase,
    trigger::Evidence,
};

/// What `-o json` and `-o yaml` print. Scripts depend on it: see docs/plugin.md.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Data<'a> {
    job: &'a str,
    namespace: &'a str,
    phase: Phase,
    finished: bool,
    reason: &'a str,
    message: &'a str,
    not_reached: u32,
    missing_results: u32,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    unreachable: &'a [Unreachable],
    #[serde(skip_serializing_if = "Option::is_none")]
    same: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    firing: Option<&'a Evidence>,
    results: Vec<PodData<'a>>,
}

#[derive(Serialize)]
struct PodData<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    context: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'a str,
    pod: &'a str,
    uid: &'a str,
    node: &'a str,
    outcome: Outcome,
    reason: &'a str,
    message: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped: Option<bool>,
    containers: Vec<ContainerData<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    files: &'a [FileRecord],
}

#[derive(Serialize)]
struct ContainerData<'a> {
    #[serde(flatten)]
    output: OutputData<'a>,
    #[serde(flatten)]
    result: Option<ResultData<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    samples: Option<Vec<SampleData<'a>>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SampleData<'a> {
    time: String,
    seconds: f64,
    exit_code: Option<i32>,
    stdout: &'a str,
    stderr: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

impl<'a> From<&'a Sample> for SampleData<'a> {
    fn from(Sample { time, took, exit_code, streams, is_cut }: &'a Sample) -> SampleData<'a> {
        let (time, seconds) = (format!("{time:.3}"), took.as_millis() as f64 / 1000.0);
        SampleData {
            time,
            seconds,
            exit_code: *exit_code,
            stdout: &streams.stdout,
            stderr: &streams.stderr,
            truncated: *is_cut,
        }
    }
}

/// With `exec --all-containers`, what became of the command in one container.
#[derive(Serialize)]
struct ResultData<'a> {
    outcome: Outcome,
    reason: &'a str,
    message: &'a str,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum OutputData<'a> {
    Injected(&'a ContainerRecord),
    Entered {
        name: &'a str,
        #[serde(skip_serializing_if = "str::is_empty")]
        target: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        exit_code: Option<i32>,
        #[serde(flatten)]
        streams: &'a Streams,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        truncated: bool,
    },
}

impl<'a> ContainerData<'a> {
    fn new(record: &'a ContainerRecord, series: Option<&'a Series>) -> ContainerData<'a> {
        let ContainerRecord { name, target, exit_code, log_truncated, .. } = record;
        let output = record.streams.as_deref().map_or(OutputData::Injected(record), |streams| OutputData::Entered {
            name,
            target,
            exit_code: *exit_code,
            streams,
            truncated: *log_truncated,
        });
        let result = record.result.as_deref().map(|it| ResultData {
            outcome: it.outcome,
            reason: &it.reason,
            message: &it.message,
        });
        ContainerData { output, result, samples: series.map(|it| it.samples.iter().map(SampleData::from).collect()) }
    }
}

impl<'a> Data<'a> {
    pub fn new(report: &'a Report, shown: impl Iterator<Item = &'a Record>) -> Data<'a> {
        let results = shown.map(
            |Record {
                 context,
                 namespace,
                 pod,
                 uid,
                 node,
                 outcome,
                 reason,
                 message,
                 stopped,
                 containers,
                 files,
                 part: _,
             }| {
                PodData {
                    context,
                    namespace,
                    pod,
                    uid,
                    node,
                    outcome: *outcome,
                    reason,
                    message,
                    warnings: notes::warnings(message).collect(),
                    stopped: *stopped,
                    files,
                    containers: containers
                        .iter()
                        .map(|it| ContainerData::new(it, report.series_of(uid, &it.target)))
                        .collect(),
                }
            },
        );
        let Summary { phase, is_finished, reason, message, .. } = &report.summary;
        Data {
            job: &report.name,
            namespace: &report.namespace,
            phase: *phase,
            finished: *is_finished,
            reason,
            message,
            not_reached: report.not_reached(),
            missing_results: report.missing,
            unreachable: &report.unreachable,
            same: report.reading.expect_same.then(|| report.why_not_same().is_none()),
            firing: report.evidence.as_deref(),
            results: results.collect(),
        }
    }
}

pub fn json<T: Serialize>(out: &mut dyn Write, value: &T) -> io::Result<()> {
    serde_json::to_writer_pretty(JsonText(out), value)?;
    writeln!(out)
}

pub fn yaml<T: Serialize>(out: &mut dyn Write, value: &T) -> io::Result<()> {
    let to_yaml = |blocks| {
        serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { prefer_block_scalars: blocks })
            .map_err(io::Error::other)
    };
    let mut yaml = to_yaml(true)?;
    // Go's parser, and so kubectl, refuses a block of text that begins with a tab.
    if yaml.lines().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        yaml = to_yaml(false)?;
    }
    // The YAML writer does not escape characters that reorder text, and JSON is YAML too.
    if yaml.contains(terminal::is_active) { json(out, value) } else { out.write_all(yaml.as_bytes()) }
}

/// Escapes every active character, where serde escapes only the first 32 control characters. serde hands over whole
/// pieces of text, so no character is split between two writes.
struct JsonText<'a>(&'a mut dyn Write);

impl Write for JsonText<'_> {
    fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
        let escape = |character| format!(r"\u{:04x}", u32::from(character));
        self.0
            .write_all(terminal::replace_active(&String::from_utf8_lossy(piece), escape).as_bytes())
            .map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
