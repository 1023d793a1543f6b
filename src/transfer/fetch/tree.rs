//! Takes in the answers about a tree: makes its folders and links here, saves its small files, and finds what to ask next.
//!
//! Small files come one after another, with nothing between them. They are told apart by their sizes, which holds only if
//! the length is right and no stamp has changed. Otherwise none of them is saved, and they are asked for again.
//!
//! All of this blocks, and so runs through [`on_disk`](super::destination::on_disk).

use std::{collections::VecDeque, io, path::Path, sync::Arc};

use bytes::Bytes;

use super::{
    backlog::{Backlog, Entry, Listing, Request, SMALL, Stamped, total_size},
    destination::Destination,
    download::Download,
    findings::Findings,
    mapped::Mapped,
    stamp::{Kind, Stamp},
};
use crate::transfer::shell::Said;

/// Each level takes two round trips, and a path may have only 4,096 bytes.
pub const DEEPEST: usize = 100;
/// What the shell prints for one of `names_in`'s patterns that matches nothing.
const UNMATCHED: [&[u8]; 3] = [b"/*", b"/.[!.]*", b"/..?*"];

pub struct Tree {
    pub destination: Arc<Destination>,
    pub mapped: Mapped,
    pub backlog: Backlog,
    /// The files that are to be fetched one by one.
    pub singles: VecDeque<Download>,
    /// Each folder that has been made, after the one that it is in.
    folders: Vec<Stamped>,
    has_checked_folders: bool,
    /// Whether the sources are the matches of a pattern.
    pub is_of_a_pattern: bool,
    /// The memory that the names of the tree have taken, in all.
    pub name_bytes: usize,
}

impl Tree {
    pub fn new(destination: Destination, mapped: Mapped) -> Tree {
        let (backlog, singles, folders, has_checked_folders, is_of_a_pattern) = Default::default();
        Tree {
            destination: destination.into(),
            mapped,
            backlog,
            singles,
            folders,
            has_checked_folders,
            is_of_a_pattern,
            name_bytes: 0,
        }
    }

    /// The error is that the disk is full.
    pub fn take_in(&mut self, request: Request, said: Said, findings: &mut Findings) -> io::Result<()> {
        match request {
            Request::Stamps(entries) => self.sort(entries, &said.stdout, findings),
            Request::Names(folders) => self.list(folders, said.stdout.into(), findings),
            Request::NamesInLargeFolder(folder) => self.list(vec![folder], said.stdout.into(), findings),
            Request::LinkTargets(links) => self.link(&links, &said, findings),
            Request::Contents(files) => self.save(files, &said, findings),
            Request::LastStamps(folders) => {
                for folder in part_by_change(folders, &said.stdout).1 {
                    findings.rearranged.add_name(&folder.entry.describe());
                }
                Ok(())
            }
        }
    }

    /// Call it when nothing is left to ask. Returns whether there is something now.
    pub fn check_folders(&mut self) -> bool {
        let is_due = !std::mem::replace(&mut self.has_checked_folders, true);
        if is_due {
            self.backlog.check_again(&self.folders);
        }
        is_due
    }

    pub fn finish(&self) {
        for Stamped { entry, stamp } in self.folders.iter().rev() {
            self.destination.finish_folder(&entry.name, stamp);
        }
    }

    fn sort(&mut self, entries: Vec<Entry>, output: &[u8], findings: &mut Findings) -> io::Result<()> {
        let mut stamps = Stamp::parse_all(output).peekable();
        let now = stamps.next().map(|(now, _)| now);
        for entry in entries {
            let Some((stamp, _)) = stamps.next_if(|(_, path)| *path == entry.in_pod) else {
                // The attempt to open it will say what is wrong.
                if entry.depth == 0 || !UNMATCHED.iter().any(|pattern| entry.in_pod.ends_with(pattern)) {
                    self.singles.push_back(Download::new(entry, None));
                }
                continue;
            };
            let can_be_trusted =
                now.is_some_and(|now| stamp.is_settled(&now)) && !self.mapped.may_have(&entry.name, &stamp);
            match stamp.kind() {
                // This is the pod's own folder here, so anything else would be written beside that.
                kind if kind != Kind::Folder && entry.name == Path::new("") => {
                    findings.not_copied(".", "it is no folder")
                }
                Kind::File if stamp.size <= SMALL && can_be_trusted => {
                    self.backlog.small_files.push_back(Stamped { entry, stamp });
                }
                Kind::File => self.singles.push_back(Download::new(entry, Some(stamp))),
                Kind::Link => self.backlog.links.push_back(entry),
                Kind::Special if entry.depth == 0 && !self.is_of_a_pattern => {
                    findings.not_copied(&entry.describe(), "it is a device, a pipe or a socket")
                }
                Kind::Special => findings.left_out.add_name(&entry.describe()),
                Kind::Folder if entry.depth > DEEPEST => {
                    findings.not_copied(&entry.describe(), &format!("it is more than {DEEPEST} folders deep"));
                }
                Kind::Folder => {
                    if findings.written(|| entry.describe(), self.destination.make_folder(&entry, &stamp))?.is_some() {
                        self.name_bytes += entry.name.as_os_str().len() + entry.in_pod.len() + size_of::<Stamped>();
                        self.folders.push(Stamped { entry: entry.clone(), stamp });
                        self.backlog.add_folder(entry, &stamp);
                    }
                }
            }
        }
        Ok(())
    }

    /// `output` is that of `names_in`, with only the last part of each path.
    fn list(&mut self, folders: Vec<Entry>, output: Bytes, findings: &mut Findings) -> io::Result<()> {
        self.name_bytes += output.len();
        let mut rest = output.split_inclusive(|byte| *byte == 0);
        for folder in folders {
            let (mut names, mut is_whole) = (Vec::new(), true);
            loop {
                match rest.next() {
                    Some(b"\0") => break,
                    // The pod may say anything, and only these two names could lead elsewhere.
                    Some(b".\0" | b"..\0") => is_whole = false,
                    Some(name @ [.., 0]) => names.extend(name),
                    Some(_) | None => {
                        is_whole = false;
                        break;
                    }
                }
            }
            if is_whole {
                for name in self.destination.others_in(&folder, &names) {
                    findings.stale.add_name(&name.to_string_lossy());
                }
            } else {
                findings.not_copied(&folder.describe(), "the folder cannot be read");
            }
            if !names.is_empty() {
                self.backlog.listings.push(Listing { folder, names: names.into() });
            }
        }
        Ok(())
    }

    fn link(&self, links: &[Entry], said: &Said, findings: &mut Findings) -> io::Result<()> {
        let mut targets = said.stdout.split(|byte| *byte == 0);
        for link in links {
            match (targets.next().and_then(|it| it.strip_suffix(b"\n")), said.missing_program()) {
                (_, Some(program)) => {
                    findings
                        .not_copied(&link.describe(), &format!("the container has no {program}, which a link needs"));
                }
                (None, None) => findings.not_copied(&link.describe(), "it is no longer a link"),
                (Some(target), None) => {
                    if findings.written(|| link.describe(), self.destination.make_link(link, target))? == Some(false) {
                        findings.left_out.add_name(&link.describe());
                    }
                }
            }
        }
        Ok(())
    }

    fn save(&mut self, files: Vec<Stamped>, said: &Said, findings: &mut Findings) -> io::Result<()> {
        let after_errors = said.stderr.strip_prefix(b"unread\n");
        let is_all_there = after_errors.is_none() && said.stdout.len() as u64 == total_size(&files);
        let asked = files.len();
        let (mut unchanged, changed) = part_by_change(files, after_errors.unwrap_or(&said.stderr));
        let single = |file: Stamped| Download::new(file.entry, Some(file.stamp));
        self.singles.extend(changed.into_iter().map(single));
        if unchanged.len() < asked {
            self.backlog.small_files.extend(unchanged);
        } else if is_all_there {
            let mut rest = &said.stdout[..];
            for Stamped { entry, stamp } in unchanged {
                let content;
                (content, rest) = rest.split_at(stamp.size as usize);
                if findings.written(|| entry.describe(), self.destination.save(&entry, &stamp, content))?.is_some() {
                    findings.copied(stamp.size);
                }
            }
        } else if asked == 1 {
            self.singles.extend(unchanged.pop().map(single));
        } else {
            // One of them cannot be read, or is not of the size that its stamp says. Halving finds it.
            let half = unchanged.split_off(asked / 2);
            self.backlog.requests.extend([half, unchanged].map(Request::Contents));
        }
        Ok(())
    }
}

/// Returns those whose stamps in the output are the same as before, and the others.
fn part_by_change(entries: Vec<Stamped>, output: &[u8]) -> (Vec<Stamped>, Vec<Stamped>) {
    let mut stamps = Stamp::parse_all(output).peekable();
    entries.into_iter().partition(|Stamped { entry, stamp }| {
        stamps.next_if(|(_, path)| *path == entry.in_pod).is_some_and(|(now, _)| now.is_same_as(stamp))
    })
}
