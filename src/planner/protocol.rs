//! What the planner asks for, and what it is told in return.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::history::History;
use crate::api::{
    container::Container,
    job::Job,
    page::{Journal, Page},
    pod::{Detail, Pod},
    status::Status,
};

#[derive(Debug)]
pub enum Step {
    /// Send this now, bring back its [`Answer`], and ask for the next step meanwhile.
    Act(Action),
    /// Nothing to do until something changes or this time comes.
    Wait(Option<Timestamp>),
    /// Somebody else has written the job's pages or status. Start over with a new planner.
    Superseded(Box<Job>, Past),
    Done,
}

/// What an earlier planner of this process knew of the job, and the cluster may not.
#[derive(Clone, Copy, Debug)]
pub struct Past {
    pub started: Timestamp,
    /// How many pages it had.
    pub pages: u32,
}

impl Past {
    pub fn none(now: Timestamp) -> Past {
        Past { started: now, pages: 0 }
    }
}

/// One request to the API server.
#[derive(Debug)]
pub enum Action {
    ReadPages,
    /// Creates the page if there is no version.
    WritePage {
        page: Arc<Page>,
        version: Option<String>,
    },
    ReadPage {
        page: u32,
    },
    /// Adds the job's containers to a pod, or their stoppers.
    Patch {
        pod: PodRef,
        containers: Vec<Container>,
    },
    ReadLog {
        pod: PodRef,
        container: String,
        tail_bytes: usize,
        /// The time of the log's first line, if that was seen while the command ran.
        first_line: Option<Timestamp>,
    },
    ReadFirstLine {
        pod: PodRef,
        container: String,
    },
    ReadPod {
        pod: PodRef,
    },
    ReadJob,
    WriteStatus {
        status: Box<Status>,
        version: String,
    },
    WriteFinalizers {
        finalizers: Vec<String>,
        version: String,
    },
}

#[derive(Debug)]
pub struct PodRef {
    pub ticket: Ticket,
    pub name: String,
    pub uid: crate::api::Uid,
}

/// A claim's place in line. Pods are patched in this order.
pub type Ticket = u64;

#[derive(Debug)]
pub enum Answer {
    Pages(Result<Box<History>, ApiError>),
    /// The page's new version.
    PageWritten(Result<String, ApiError>),
    /// The page's version and journal.
    PageRead(Result<(String, Journal), ApiError>),
    Patched(Ticket, Result<(), ApiError>),
    Log(Ticket, Result<LogTail, ApiError>),
    /// Its time. None if the log is still empty.
    FirstLine(Ticket, Result<Option<Timestamp>, ApiError>),
    PodRead(Ticket, Result<(Arc<Pod>, Box<Detail>), ApiError>),
    /// The job as it is after a read or a write.
    Job(Result<Box<Job>, ApiError>),
}

#[derive(Debug, Default)]
pub struct LogTail {
    pub bytes: Vec<u8>,
    /// There was more before it. It then has one byte more than was asked for, which shows whether a line begins.
    pub cut: bool,
    /// What else of the log is missing.
    pub flaw: Option<&'static str>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, if an answer came.
    pub code: Option<u16>,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl ApiError {
    pub fn unanswered(message: impl Into<String>) -> ApiError {
        ApiError { code: None, message: message.into(), retry_after: None }
    }

    /// For a request that was not sent, since there were no credentials to send it with.
    pub fn not_logged_in(message: impl Into<String>) -> ApiError {
        ApiError { code: Some(401), ..ApiError::unanswered(message) }
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    /// The server has looked at the request and would say the same again.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, Some(code @ 400..500) if ![401, 409, 429].contains(&code))
    }

    /// As opposed to a refusal by a schema, policy or webhook, which has the same code.
    pub fn is_from_rbac(&self) -> bool {
        self.code == Some(403) && self.message.contains("is forbidden: User")
    }

    /// The write may have been applied all the same, or may yet be.
    pub fn is_ambiguous(&self) -> bool {
        !matches!(self.code, Some(400..500))
    }
}

/// Something for the job's events and the operator's log. It holds no text from a pod, a kubelet or a webhook, any of
/// which may quote an env value.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}
