//! What the planner asks for, and what it is told in return.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;

use super::{
    files::protocol::{FileAnswer, FileRequest},
    results::history::History,
    scheduling::slots::Ticket,
};
use crate::api::{
    Uid,
    container::Container,
    error::ApiError,
    job::Job,
    page::{Journal, Page},
    pod::{Detail, Pod},
    recipe::Recipe,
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
    /// How many pages the job was known to have.
    pub pages: u32,
}

impl Past {
    pub fn none(now: Timestamp) -> Past {
        Past { started: now, pages: 0 }
    }
}

/// One request to the API server, or one step with a pod's files.
#[derive(Debug)]
pub enum Action {
    /// Reads the admission policy, and the job's recipe if it names one.
    ReadRecipeAndPolicy {
        recipe: Option<String>,
        /// The answer must not be `NoRecipes`.
        requires_policy: bool,
    },
    ReadPages,
    /// Updates the page, or creates it if `version` is None.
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
    /// Finds out whether files can be collected and stored.
    CheckFiles,
    Files {
        pod: PodRef,
        request: FileRequest,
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
    pub namespace: Arc<str>,
    pub name: String,
    pub uid: Uid,
}

#[derive(Debug)]
pub enum Answer {
    RecipeAndPolicy(Result<RecipeAndPolicy, ApiError>),
    Pages(Result<Box<History>, ApiError>),
    /// The page's new version.
    PageWritten(Result<String, ApiError>),
    /// The page's version and journal.
    PageRead(Result<Box<(String, Journal)>, ApiError>),
    Patched(Ticket, Result<(), ApiError>),
    Log(Ticket, Result<LogTail, ApiError>),
    /// The time of the log's first line, or None if the log is still empty.
    FirstLine(Ticket, Result<Option<Timestamp>, ApiError>),
    PodRead(Ticket, Result<(Arc<Pod>, Box<Detail>), ApiError>),
    FilesChecked(Result<(), ApiError>),
    Files(Ticket, FileAnswer),
    /// The job as it is after a read or a write.
    Job(Result<Box<Job>, ApiError>),
}

/// What the cluster has that bears on whether a job may run.
#[derive(Debug)]
pub enum RecipeAndPolicy {
    /// The job names no recipe, the cluster has no recipes, and the admission policy is not required.
    NoRecipes,
    Recipes {
        /// The recipe that the job names, or why that recipe cannot be had.
        named: Option<Box<Result<Recipe, String>>>,
        policy: Option<Policy>,
    },
}

/// An admission policy for the job's kind, with a binding whose action is `Deny`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Policy {
    pub since: Timestamp,
    pub checks_recipes: bool,
}

#[derive(Debug, Default)]
pub struct LogTail {
    pub bytes: Vec<u8>,
    /// Whether the log has more before these bytes. If so, `bytes` has one byte more than was asked for, which shows
    /// whether the tail begins at the start of a line.
    pub cut: bool,
    /// Says what is missing from the log, apart from what `cut` covers.
    pub flaw: Option<&'static str>,
}
