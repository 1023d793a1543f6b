//! What a pod's result will say, and how sure that is.

use crate::{
    api::{
        notes::{self},
        page::{Outcome, POD_GONE, POD_TIMEOUT},
    },
    text::{self},
};

/// A failure that says nothing about the command, and so counts towards no limit.
pub const NODE_NOT_READY: &str = "NodeNotReady";
pub const DEADLINE_EXCEEDED: &str = "DeadlineExceeded";
pub const CANCELLED: &str = "Cancelled";

const TOO_EARLY: &str = "before the command had ended";

pub const REASON_LIMIT: usize = 64;
const MESSAGE_LIMIT: usize = 1024;
/// A message with notes may be longer, so that a long message does not crowd its notes out.
const NOTED_MESSAGE_LIMIT: usize = 2 * MESSAGE_LIMIT;

/// A pod's result, less the pod and its containers.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub outcome: Outcome,
    pub reason: String,
    pub message: String,
    pub stopped: Option<bool>,
    pub source: DecisionSource,
}

/// What a decision rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecisionSource {
    /// The pod itself shows the outcome for good, so any later planner would decide the same. The slot is free at once.
    Fact,
    /// This planner has stopped waiting. A later planner could still see the container run, so the slot is held until
    /// the decision is stored.
    Judgement,
    /// A judgement that counts towards `CannotStart`.
    FailedStart,
}

impl Decision {
    pub fn failed(reason: &str, message: &str, source: DecisionSource) -> Decision {
        Decision {
            outcome: Outcome::Failed,
            reason: text::line(reason, REASON_LIMIT),
            message: text::line(message, MESSAGE_LIMIT),
            stopped: None,
            source,
        }
    }

    pub fn stopped_for(reason: &str) -> Decision {
        let message = match reason {
            POD_TIMEOUT => "the command ran for longer than podTimeoutSeconds".into(),
            DEADLINE_EXCEEDED => format!("the job's deadline passed {TOO_EARLY}"),
            _ => format!("the job was cancelled {TOO_EARLY}"),
        };
        Decision::failed(reason, &message, DecisionSource::Judgement)
    }

    /// With `files` a container outlives its command. This corrects when the message says that something cut it short.
    pub fn after_the_command(self, when: &str) -> Decision {
        Decision { message: self.message.replace(TOO_EARLY, when), ..self }
    }

    pub fn noting(self, note: &str) -> Decision {
        Decision { message: text::line(&notes::join(&self.message, note), NOTED_MESSAGE_LIMIT), ..self }
    }

    pub fn node_not_ready() -> Decision {
        let message = "the pod's node stopped reporting; the command may have run, or may still";
        Decision { stopped: Some(false), ..Decision::failed(NODE_NOT_READY, message, DecisionSource::Judgement) }
    }

    pub fn pod_gone() -> Decision {
        Decision::failed(POD_GONE, &format!("the pod was deleted or finished {TOO_EARLY}"), DecisionSource::Fact)
    }

    pub fn lost() -> Decision {
        Decision::failed(
            "Lost",
            "the pod vanished unobserved; the command may or may not have run",
            DecisionSource::Fact,
        )
    }
}
