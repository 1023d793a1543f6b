//! What the planner asks about one pod's files, and what it is told in return.

use serde::{Deserialize, Serialize};

use crate::{
    api::{error::ApiError, files::FileRecord},
    text,
};

/// Each can be sent again, by any planner, and none runs the command.
#[derive(Clone, Debug)]
pub enum FileRequest {
    /// Reads the pod's manifest from the store.
    Recall,
    /// Waits a little for the commands in these containers to end, and lists their files.
    Look(Vec<String>),
    /// Copies these files to the store, and then writes the pod's manifest there.
    Collect(Choice),
    /// Has these containers remove their files and end, as soon as their commands have.
    Release(Vec<String>),
}

#[derive(Debug)]
pub enum FileAnswer {
    Recalled(Result<Option<Manifest>, ApiError>),
    /// None if a command still runs.
    Looked(Result<Option<Vec<Listing>>, ApiError>),
    Collected(Result<Manifest, ApiError>),
    Released(Result<(), ApiError>),
}

impl FileRequest {
    pub fn failed(&self, error: ApiError) -> FileAnswer {
        match self {
            FileRequest::Recall => FileAnswer::Recalled(Err(error)),
            FileRequest::Look(_) => FileAnswer::Looked(Err(error)),
            FileRequest::Collect(_) => FileAnswer::Collected(Err(error)),
            FileRequest::Release(_) => FileAnswer::Released(Err(error)),
        }
    }
}

/// What one container says that its folder has.
#[derive(Debug, Default)]
pub struct Listing {
    pub container: String,
    /// Each path below the folder, with its size if it is a regular file or a link to one.
    pub entries: Vec<(Vec<u8>, Option<u64>)>,
    /// The folder has too many entries to list.
    pub has_more: bool,
}

/// Which files to keep.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// The containers that were listed.
    pub containers: Vec<String>,
    pub files: Vec<Chosen>,
    /// Each names what is left out, and says why.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Chosen {
    pub container: String,
    /// Below the container's folder.
    pub path: String,
    /// In the record.
    pub name: String,
    pub bytes: u64,
}

/// What has come of one pod's files. The store keeps it, for a planner that takes over after the container has gone.
///
/// This is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Manifest {
    pub files: Vec<FileRecord>,
    pub problems: Vec<String>,
}

impl Manifest {
    /// None if every file was kept.
    pub fn what_was_not_kept(&self) -> Option<String> {
        // A semicolon and a space would end a note.
        let list = text::some_of(self.problems.iter().cloned()).replace("; ", ";");
        (!self.problems.is_empty()).then(|| format!("not kept: {list}"))
    }
}

/// One of a choice's or a manifest's `problems`.
pub fn problem(name: &str, why: &str) -> String {
    format!("{} ({})", text::line(name, 80), text::line(why, 200))
}
