//! `-o flamegraph`: takes the stacks out of each answer as it comes, so that no more than a few answers are in memory.

use std::{cell::RefCell, sync::Arc};

use super::{outcome::Answer, output::Outputs, visit::Visit};
use crate::{
    api::page::{Outcome, Streams},
    plugin::display::stacks::Profiles,
};

/// The answer keeps only what is to be shown beside the graph: standard error, and for a failure the output's end.
pub fn take_stacks(visit: &Visit, mut answer: Answer, profiles: &RefCell<Profiles>, shown: &Outputs) -> Answer {
    let has_succeeded = answer.record.outcome == Outcome::Succeeded;
    for container in &mut answer.record.containers {
        let Some(whole) = container.streams.take() else { continue };
        if has_succeeded {
            profiles.borrow_mut().add(visit.answer_key(), &whole.stdout, container.log_truncated);
        }
        let kept = shown.keep_text(if has_succeeded { "" } else { &whole.stdout }, &whole.stderr);
        // `--expect-same` goes by the digest.
        container.streams = Some(Arc::new(Streams { sha256: whole.sha256.clone(), ..Streams::clone(&kept.streams) }));
    }
    answer
}
