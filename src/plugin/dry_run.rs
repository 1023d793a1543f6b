//! `--dry-run`, for a job and for `exec`: which pods would be entered, and whether the server would allow it.

use std::{
    io::{self, Write},
    sync::Arc,
};

use futures::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;

use super::{
    choice::matches::require_targets,
    display::{
        csv,
        formats::Format,
        progress::Progress,
        terminal::{self, cell, one_line},
    },
    failure::{Result, failed, trying_to},
};
use crate::{
    api::{error::ApiError, namespaces::qualified, pod::Pod},
    planner::{Preview, Reach, SkipReason},
    text,
};

const AT_ONCE: usize = 16;

pub struct DryRun<'a> {
    preview: &'a Preview,
    /// The server's answer for each target.
    answers: Vec<std::result::Result<(), ApiError>>,
}

/// What would become of one pod. Scripts depend on its fields: see docs/exec.md.
#[derive(Serialize)]
pub struct Row<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    context: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    namespace: &'a str,
    pod: &'a str,
    node: &'a str,
    action: Action,
    reason: &'static str,
    message: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
enum Action {
    Enter,
    Refuse,
    LeaveOut,
    Skip,
}

impl<'a> DryRun<'a> {
    /// `rehearse` asks the server whether it would admit the container in one pod.
    pub async fn new(
        preview: &'a Preview,
        rehearse: impl AsyncFn(&Pod) -> std::result::Result<(), ApiError>,
    ) -> DryRun<'a> {
        let progress = Progress::new("dry run");
        progress.say("asking the server about each pod");
        let answers = stream::iter(&preview.targets).map(|pod| rehearse(pod)).buffered(AT_ONCE).collect().await;
        DryRun { preview, answers }
    }

    /// The targets come first, in their order. `home` gives a pod's context and namespace, each only if it varies.
    pub fn rows(
        &self,
        home: impl Fn(&'a Pod) -> (&'a str, &'a str),
        notes: impl Fn(&Pod) -> Vec<String>,
    ) -> Vec<Row<'a>> {
        let row = |pod: &'a Arc<Pod>, action, reason, message| {
            let (context, namespace) = home(pod);
            Row { context, namespace, pod: &pod.name, node: &pod.node, action, reason, message }
        };
        let Preview { targets, beyond_replicas, skipped } = self.preview;
        let targets = targets.iter().zip(&self.answers).map(|(pod, answer)| match answer {
            Ok(()) => row(pod, Action::Enter, "", notes(pod).join("; ")),
            Err(error) => row(pod, Action::Refuse, "Refused", why(error)),
        });
        let beyond = beyond_replicas.iter().map(|pod| row(pod, Action::LeaveOut, "", "beyond --replicas".into()));
        let skipped = skipped.iter().map(|(pod, reason)| row(pod, Action::Skip, reason.name(), reason.explain(pod)));
        targets.chain(beyond).chain(skipped).collect()
    }

    /// Fails if the dry run itself could not be made.
    pub fn require_answers(&self) -> Result<()> {
        require_targets(self.preview)?;
        match self.refusals().find(|it| !it.is_refusal() || it.is_from_rbac()) {
            Some(error) => Err(trying_to("ask whether the container would be admitted")(error.clone())),
            None => Ok(()),
        }
    }

    /// Fails if the real run would. With `requires_all`, it would for a live pod or a container that is skipped.
    pub fn verdict(&self, requires_all: bool, reach: Reach) -> Result<()> {
        if let Some(first) = self.refusals().next() {
            let count = text::pods(self.refusals().count() as u32);
            return Err(failed(format!("{count} would refuse the container: {}", why(first))));
        }
        let containers = self.preview.targets.iter().flat_map(|pod| pod.live_containers());
        let down = containers.filter(|it| reach.all_containers && !reach.can_ask(it)).count() as u32;
        let unasked = match (self.preview.skipped.iter().filter(|(pod, _)| !pod.is_leaving()).count() as u32, down) {
            (count @ 1.., _) if requires_all => text::pods(count),
            (_, count @ 1..) if requires_all => text::containers(count),
            _ => return Ok(()),
        };
        Err(failed(format!("{unasked} could not be asked, and all are required without --allow-skipped")))
    }

    fn refusals(&self) -> impl Iterator<Item = &ApiError> {
        self.answers.iter().filter_map(|answer| answer.as_ref().err())
    }
}

fn why(error: &ApiError) -> String {
    text::line(&text::without_echo(&error.message), 1000)
}

/// Prints the rows. JSON and YAML print `data` in their place. With `awaits`, a pod that is not running would be waited for,
/// as a job does.
pub fn print(rows: &[Row], data: &Value, output: Option<Format>, awaits: bool) -> Result<()> {
    terminal::print(|out| match output.and_then(Format::manifest_writer) {
        Some(write) => write(out, data),
        None if rows.is_empty() => Ok(()),
        None if output == Some(Format::Csv) => spreadsheet(out, rows),
        None => table(out, rows, awaits),
    })
}

fn spreadsheet(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    let cells = rows.iter().map(|Row { context, namespace, pod, node, action, reason, message }| {
        [*context, namespace, pod, node, &format!("{action:?}"), reason, message].map(String::from)
    });
    csv::table(out, &["context", "namespace", "pod", "node", "action", "reason", "message"], cells)
}

fn table(out: &mut dyn Write, rows: &[Row], awaits: bool) -> io::Result<()> {
    let mut table = tabwriter::TabWriter::new(out).padding(3);
    writeln!(table, "ORDER\tPOD\tNODE\tWOULD BE")?;
    for (number, Row { context, namespace, pod, node, action, reason, message }) in (1..).zip(rows) {
        let (order, fate) = match action {
            Action::Enter if message.is_empty() => (number.to_string(), "entered".into()),
            Action::Enter => (number.to_string(), format!("entered; {message}")),
            Action::Refuse => (number.to_string(), format!("refused: {message}")),
            Action::LeaveOut => ("-".into(), format!("left out: {message}")),
            Action::Skip if awaits && *reason == SkipReason::NotRunning.name() => {
                ("-".into(), format!("awaited, then skipped ({reason}): {message}"))
            }
            Action::Skip => ("-".into(), format!("skipped ({reason}): {message}")),
        };
        let name = qualified(context, &qualified(namespace, pod));
        writeln!(table, "{order}\t{}\t{}\t{}", one_line(&name, 600), cell(node), one_line(&fate, 1100))?;
    }
    table.flush()
}
