//! What is still to be asked of the container, and how that is put into requests.
//!
//! Starting a process takes a thousand times as long as reading a small file, so each request is about many files.

use std::{
    collections::VecDeque,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::stamp::Stamp;
use crate::text::quote_bytes;

/// A file of up to this size is fetched together with others, and held in memory until all of them are proved.
pub const SMALL: u64 = 1 << 20;
/// The requests that wait for the shell must fit in a pipe's 64 KiB, or it could not notice the end of its input.
const LONGEST_LINE: usize = 28 << 10;
/// What a path takes in a line besides itself: a space, and quotes that are quoted once more on their way.
const AROUND_A_PATH: usize = 9;
/// Folders are listed once this many wait, so that they do not pile up.
const MANY_FOLDERS: usize = 500;
/// On the usual file systems, a folder of this size has some thousands of names.
const LARGE_FOLDER: u64 = 256 << 10;

/// A file, folder or link.
#[derive(Clone)]
pub struct Entry {
    /// Its path for the shell.
    pub in_pod: Vec<u8>,
    /// Its path below the pod's folder on this machine.
    pub name: PathBuf,
    /// How far it is below what the user has named.
    pub depth: usize,
}

impl Entry {
    pub fn child(&self, name: &[u8]) -> Entry {
        let in_pod = [&self.in_pod, &b"/"[..], name].concat();
        Entry { in_pod, name: self.name.join(OsStr::from_bytes(name)), depth: self.depth + 1 }
    }

    pub fn describe(&self) -> String {
        if self.name == Path::new("") { ".".into() } else { self.name.display().to_string() }
    }
}

/// An entry with its stamp of some time ago.
#[derive(Clone)]
pub struct Stamped {
    pub entry: Entry,
    pub stamp: Stamp,
}

/// The names in one folder that have yet to be looked at.
pub struct Listing {
    pub folder: Entry,
    /// Each is ended by NUL. A folder can have millions, so they are not kept as entries.
    pub names: bytes::Bytes,
}

pub enum Request {
    Stamps(Vec<Entry>),
    Names(Vec<Entry>),
    NamesInLargeFolder(Entry),
    LinkTargets(Vec<Entry>),
    Contents(Vec<Stamped>),
    /// For folders, once all else has been fetched.
    LastStamps(Vec<Stamped>),
}

impl Request {
    /// The line that calls its function in `fetch.sh`.
    pub fn line(&self) -> Vec<u8> {
        match self {
            // What the user has named is followed if it is a link, as a ConfigMap's files are.
            Request::Stamps(entries) if entries[0].depth == 0 => call("time_and_followed_stamps", entries),
            Request::Stamps(entries) => call("time_and_stamps", entries),
            Request::LastStamps(folders) => call("stamps -L", folders.iter().map(|it| &it.entry)),
            Request::Names(folders) => call("names_in", folders),
            Request::NamesInLargeFolder(folder) => call("many_names_in", [folder]),
            Request::LinkTargets(links) => call("link_targets", links),
            // One byte more than there should be shows that a file is longer than its stamp says.
            Request::Contents(files) => {
                call(&format!("contents {}", total_size(files) + 1), files.iter().map(|it| &it.entry))
            }
        }
    }
}

pub fn total_size(files: &[Stamped]) -> u64 {
    files.iter().map(|file| file.stamp.size).sum()
}

pub fn call<'a>(function: &str, entries: impl IntoIterator<Item = &'a Entry>) -> Vec<u8> {
    let words = entries.into_iter().map(|entry| quote_bytes(&entry.in_pod));
    Vec::from_iter([function.into()].into_iter().chain(words)).join(&b' ')
}

#[derive(Default)]
pub struct Backlog {
    pub sources: VecDeque<Entry>,
    pub listings: Vec<Listing>,
    pub links: VecDeque<Entry>,
    pub small_files: VecDeque<Stamped>,
    /// Requests that must stay as they are.
    pub requests: Vec<Request>,
    folders: VecDeque<Entry>,
}

impl Backlog {
    pub fn add_folder(&mut self, folder: Entry, stamp: &Stamp) {
        match stamp.size >= LARGE_FOLDER {
            true => self.requests.push(Request::NamesInLargeFolder(folder)),
            false => self.folders.push_back(folder),
        }
    }

    pub fn check_again(&mut self, folders: &[Stamped]) {
        let mut folders = folders.iter().cloned().peekable();
        while folders.peek().is_some() {
            self.requests.push(Request::LastStamps(batch(|| folders.next(), |it| (&it.entry, 0))));
        }
    }

    /// What ends work goes before what finds more of it, so that little waits in memory.
    pub fn next(&mut self) -> Option<Request> {
        if !self.small_files.is_empty() {
            Some(Request::Contents(batch(|| self.small_files.pop_front(), |it| (&it.entry, it.stamp.size))))
        } else if !self.links.is_empty() {
            Some(Request::LinkTargets(entries(|| self.links.pop_front())))
        } else if let Some(request) = self.requests.pop() {
            Some(request)
        } else if !self.listings.is_empty() && self.folders.len() < MANY_FOLDERS {
            Some(Request::Stamps(entries(|| self.next_listed())))
        } else if !self.folders.is_empty() {
            Some(Request::Names(entries(|| self.folders.pop_front())))
        } else {
            (!self.sources.is_empty()).then(|| Request::Stamps(entries(|| self.sources.pop_front())))
        }
    }

    fn next_listed(&mut self) -> Option<Entry> {
        let Listing { folder, names } = self.listings.last_mut()?;
        let name = names.split_to(memchr::memchr(0, names)? + 1);
        let entry = folder.child(&name[..name.len() - 1]);
        self.listings.pop_if(|listing| listing.names.is_empty());
        Some(entry)
    }
}

fn entries(next: impl FnMut() -> Option<Entry>) -> Vec<Entry> {
    batch(next, |entry| (entry, 0))
}

/// Takes as many as one request may have. `weigh` gives the entry of each, and how many bytes it adds to the answer.
fn batch<T>(mut next: impl FnMut() -> Option<T>, weigh: impl Fn(&T) -> (&Entry, u64)) -> Vec<T> {
    let (mut batch, mut line, mut answer) = (Vec::new(), 0, 0);
    while line < LONGEST_LINE
        && answer < SMALL
        && let Some(item) = next()
    {
        let (entry, bytes) = weigh(&item);
        (line, answer) = (line + entry.in_pod.len() + AROUND_A_PATH, answer + bytes);
        batch.push(item);
    }
    batch
}
