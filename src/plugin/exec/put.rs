//! `put` in one pod: runs the [`Upload`]'s command, and gives its answer as the pod's result.

use bytes::Bytes;

use super::{outcome::Answer, output::Outputs, question, scripts::Task, visit::Visit};
use crate::{
    plugin::flags::invocation::Invocation,
    transfer::{
        put::{Outcome, Upload},
        shell::Said,
    },
};

pub async fn write(visit: &Visit<'_>, upload: &Upload, outputs: &Outputs) -> Answer {
    let (words, input) = (upload.command(visit.execution.root()), upload.content.clone());
    let answer = question::exec(visit, &Task::Command { invocation: Invocation::plain(words), input }, outputs).await;
    judge(visit, &answer, "").unwrap_or_else(|| {
        let mut answer = answer;
        // What our script printed as it was stopped is of no use.
        match std::mem::take(&mut answer.record.containers).is_empty() {
            true => answer,
            false => answer.noting("the pod has the old file or the whole new one, and --dry-run tells which"),
        }
    })
}

pub async fn rehearse(visit: &Visit<'_>, upload: &Upload, outputs: &Outputs) -> Answer {
    let invocation = Invocation::plain(upload.rehearsal(visit.execution.root()));
    let answer = question::exec(visit, &Task::Command { invocation, input: Bytes::new() }, outputs).await;
    judge(visit, &answer, "would be ").unwrap_or(answer)
}

/// None unless the command has come to its own end. `tense` goes before what became of the file.
fn judge(visit: &Visit, answer: &Answer, tense: &str) -> Option<Answer> {
    let (Visit { execution, pod, .. }, container) = (visit, answer.record.containers.first()?);
    let streams = container.streams.as_ref()?;
    let said = Said {
        code: container.exit_code?,
        stdout: streams.stdout.clone().into(),
        stderr: streams.stderr.clone().into(),
    };
    let answer = match Outcome::of(&said)? {
        Outcome::Done(fate) => Answer::succeeded(pod, &format!("{tense}{fate}")),
        Outcome::Refused { reason, message } => Answer::failed(pod, reason, &message),
        Outcome::Missing(program) => Answer::missing(pod, &program, execution.toolbox.is_some()),
        Outcome::ShutOut => Answer::shut_out(pod),
    };
    Some(visit.with_notes(answer))
}
