//! The command that writes one file into a container, and what its answer means.

use bytes::Bytes;
use ring::digest::{SHA256, digest};

use super::{PodPath, Root, shell::Said};
use crate::text;

const SCRIPT: &str = include_str!("put.sh");
/// The exit code by which the script says that the toolbox is not let into the app's root.
const SHUT_OUT: i32 = 126;
const FATES: [&str; 3] = ["created", "changed", "unchanged"];
const REFUSALS: [&str; 5] = ["DiskFull", "NotAFile", "NotFound", "NotWritten", "ReadOnly"];

pub struct Upload {
    /// The command's standard input.
    pub content: Bytes,
    sha256: String,
    folder: String,
    name: String,
    /// That of a new file.
    mode: u32,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// The file has been, or would be, `created`, `changed` or `unchanged`.
    Done(&'static str),
    /// The old file is as it was.
    Refused { reason: &'static str, message: String },
    /// The container lacks this program.
    Missing(String),
    /// The command is in a toolbox that may not look into the app's root.
    ShutOut,
}

impl Upload {
    /// None if the path cannot be a file's.
    pub fn new(path: &PodPath, content: Bytes, mode: u32) -> Option<Upload> {
        let sha256 = text::hex(digest(&SHA256, &content).as_ref());
        Some(Upload { content, sha256, folder: path.folder(), name: path.name()?.into(), mode: mode & 0o777 })
    }

    /// The words of the command. Pods may share a volume, so each pod needs a call of its own.
    pub fn command(&self, root: Root) -> Vec<String> {
        [self.rehearsal(root), vec![format!(".ejob-put-{:016x}", fastrand::u64(..))]].concat()
    }

    /// The same for a command that takes no input, writes nothing, and says what it would do.
    pub fn rehearsal(&self, root: Root) -> Vec<String> {
        let (size, mode) = (self.content.len().to_string(), format!("{:o}", self.mode));
        ["sh", "-c", &root.script(SCRIPT), "ejob-put", &self.folder, &self.name, &size, &self.sha256, &mode]
            .map(String::from)
            .into()
    }
}

impl Outcome {
    /// None if the script has not come to any of its own ends, as when it was killed.
    pub fn of(said: &Said) -> Option<Outcome> {
        let [stdout, stderr] = [&said.stdout, &said.stderr].map(|it| String::from_utf8_lossy(it));
        match (said.code, said.missing_program()) {
            (0, _) => FATES.into_iter().find(|fate| *fate == stdout.trim_end()).map(Outcome::Done),
            (_, Some(program)) => Some(Outcome::Missing(program)),
            (SHUT_OUT, _) => Some(Outcome::ShutOut),
            _ => REFUSALS.into_iter().find_map(|reason| {
                // bash may have complained of a locale before.
                let (_, message) = stderr
                    .split_once(&format!("{reason} "))
                    .filter(|(before, _)| before.is_empty() || before.ends_with('\n'))?;
                Some(Outcome::Refused { reason, message: message.trim_end().into() })
            }),
        }
    }
}
