//! A pod's result in the making.

use crate::{
    api::{
        notes,
        page::{ContainerRecord, Outcome, Record},
        pod::Pod,
    },
    planner::{Ending, SkipReason},
    text,
};

pub const EXIT_CODE_ERROR: &str = "Error";
pub const FORBIDDEN: &str = "Forbidden";
pub const INTERRUPTED: &str = "Interrupted";
pub const NOT_SAVED: &str = "NotSaved";
const MESSAGE_LIMIT: usize = 1024;

pub struct Answer {
    pub record: Record,
    /// What it counts as towards the limits.
    pub ending: Ending,
    /// A toolbox has been injected in vain.
    pub has_left_a_container: bool,
}

impl Answer {
    fn new(pod: &Pod, outcome: Outcome, reason: &str, message: &str, ending: Ending) -> Answer {
        let (name, node, message) = (pod.name.to_string(), pod.node.to_string(), text::line(message, MESSAGE_LIMIT));
        let record = Record {
            namespace: String::new(),
            context: String::new(),
            pod: name,
            part: String::new(),
            uid: pod.uid.clone(),
            node,
            outcome,
            reason: reason.into(),
            message,
            stopped: None,
            containers: Vec::new(),
            files: Vec::new(),
        };
        Answer { record, ending, has_left_a_container: false }
    }

    pub fn succeeded(pod: &Pod, message: &str) -> Answer {
        Answer::new(pod, Outcome::Succeeded, "Completed", message, Ending::Succeeded)
    }

    pub fn failed(pod: &Pod, reason: &str, message: &str) -> Answer {
        Answer::new(pod, Outcome::Failed, reason, message, Ending::Failed)
    }

    pub fn not_started(pod: &Pod, reason: &str, message: &str) -> Answer {
        Answer::new(pod, Outcome::Failed, reason, message, Ending::FailedToStart)
    }

    pub fn missing(pod: &Pod, program: &str, is_toolbox: bool) -> Answer {
        let way_out = match is_toolbox {
            _ if program.contains(' ') => "for a line of shell, use --sh",
            true => "choose another --image",
            false => "bring it along with --image IMAGE",
        };
        Answer::not_started(pod, "CommandNotFound", &format!("the container has no {program}: {way_out}"))
    }

    pub fn shut_out(pod: &Pod) -> Answer {
        let why = "the toolbox may not look at the app's files, since the app's process has another user or more \
                   capabilities. --profile general lets it";
        Answer::not_started(pod, "TargetUnreadable", why)
    }

    pub fn skipped(pod: &Pod, reason: SkipReason) -> Answer {
        Answer { record: reason.record(pod), ending: Ending::Skipped, has_left_a_container: false }
    }

    /// Its record is dropped.
    pub fn put_back(pod: &Pod) -> Answer {
        Answer::new(pod, Outcome::Skipped, "", "", Ending::PutBack)
    }

    pub fn noting(mut self, note: &str) -> Answer {
        self.record.message = notes::join(&self.record.message, &text::line(note, MESSAGE_LIMIT));
        self
    }

    /// Adds a warning, unless the answer has it already.
    pub fn warning_once(self, what: &str) -> Answer {
        let is_known = notes::warnings(&self.record.message).any(|known| known == what);
        if is_known { self } else { self.noting(&notes::warning(what)) }
    }

    /// Says whether the command is known to have ended, and if not, why.
    pub fn after_stop(mut self, stop: Result<(), String>) -> Answer {
        self.record.stopped = Some(stop.is_ok());
        stop.err().iter().fold(self, |answer, why| answer.noting(&format!("not stopped: {why}")))
    }

    pub fn with(mut self, container: ContainerRecord) -> Answer {
        self.record.containers.push(container);
        self
    }
}
