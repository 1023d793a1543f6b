//! Finds what the user's path means in the container: one file or folder, or all that match a pattern.

use std::{
    collections::HashSet,
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use super::{backlog::Entry, findings::Findings, stop::Stop, tree::Tree};
use crate::{
    text::quote,
    transfer::{PodPath, shell::Said},
};

/// The exit code by which `find_sources` says that the toolbox is not let into the app's root.
const SHUT_OUT: i32 = 126;

pub struct Sources {
    entries: Vec<Entry>,
    /// The user's pattern, below the last folder that has no wildcard. None if the path was there as it is.
    pattern: Option<String>,
    /// The folders in which the pattern could not be tried.
    unread: Vec<String>,
}

/// The line that calls `find_sources` in `fetch.sh`.
pub fn line(source: &PodPath) -> String {
    let pattern = source.as_pattern().map(|(folder, pattern)| format!(" {} {}", quote(&folder), quote(&pattern)));
    format!("find_sources {}{}", quote(&source.whole()), pattern.unwrap_or_default())
}

impl Sources {
    pub fn parse(source: &PodPath, said: &Said) -> Result<Sources, Stop> {
        let absent = || format!("the container has no {source}");
        match (said.code, said.missing_program()) {
            (0, _) => {}
            (_, Some(program)) => return Err(Stop::Missing(program)),
            (SHUT_OUT, _) => return Err(Stop::ShutOut),
            _ if said.cause() == "No such file or directory" => return Err(Stop::NotFound(absent())),
            _ => return Err(Stop::NotFound(format!("{source} cannot be reached: {}", said.cause()))),
        }
        let fields = Vec::from_iter(said.stdout.split(|byte| *byte == 0));
        if let [b"", in_pod, b""] = fields[..] {
            let entry = Entry { in_pod: in_pod.into(), name: source.name().unwrap_or_default().into(), depth: 0 };
            return Ok(Sources { entries: vec![entry], pattern: None, unread: Vec::new() });
        }
        let entries = fields.chunks_exact(2).map(|pair| Entry {
            in_pod: pair[1].into(),
            name: OsStr::from_bytes(pair[0]).into(),
            depth: 0,
        });
        let entries = Vec::from_iter(entries.filter(|entry| leads_down(&entry.name)));
        let unread = Vec::from_iter(String::from_utf8_lossy(&said.stderr).split_terminator('\0').map(String::from));
        match (entries.iter().all(|entry| entry.in_pod.is_empty()), unread.first()) {
            (true, Some(folder)) => {
                Err(Stop::NotFound(format!("nothing matches {source}, but {folder} cannot be read")))
            }
            (true, None) if let Some(link) = entries.first() => Err(Stop::NotFound(format!(
                "nothing matches {source}, but the link {} cannot be followed",
                link.describe()
            ))),
            (true, None) => Err(Stop::NotFound(format!("{}, and nothing that matches it", absent()))),
            (false, _) => Ok(Sources { entries, pattern: source.as_pattern().map(|(_, pattern)| pattern), unread }),
        }
    }

    /// Gives them to the tree. It blocks, and the error is that the disk is full.
    pub fn plant(self, tree: &mut Tree, findings: &mut Findings) -> io::Result<()> {
        tree.is_of_a_pattern = self.pattern.is_some();
        for folder in &self.unread {
            findings.not_copied(folder, "the folder cannot be read");
        }
        if let Some(pattern) = self.pattern.filter(|_| self.unread.is_empty()) {
            let matches = HashSet::<PathBuf>::from_iter(self.entries.iter().map(|entry| entry.name.clone()));
            for name in tree.destination.other_matches(&pattern, &matches) {
                // The pattern .* matches . and .. here.
                if leads_down(&name) && name.iter().count() == pattern.split('/').count() {
                    findings.stale.add_name(&name.to_string_lossy());
                }
            }
        }
        for entry in self.entries {
            if entry.in_pod.is_empty() {
                findings.left_out.add_name(&entry.describe());
            } else if findings.written(|| entry.describe(), tree.destination.make_way_to(&entry))?.is_some() {
                tree.backlog.sources.push_back(entry);
            }
        }
        Ok(())
    }
}

/// The pod may say anything, so no name is taken that could lead out of its folder.
fn leads_down(name: &Path) -> bool {
    name.file_name().is_some() && name.components().all(|part| matches!(part, Component::Normal(_)))
}
