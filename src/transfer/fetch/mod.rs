//! Fetches a file, a folder or the matches of a pattern from a container.
//!
//! There is no archive: `tar` is often missing, cannot carry on after a broken stream, and pads or cuts a file that changes.
//! This side walks the tree, and keeps several requests on their way, so that the stream stays full. The [`backlog`] makes
//! the requests, the [`tree`] takes in their answers, and a file that needs care is a [`download`] of its own.
//!
//! A file gets its name only once it is known to be a true copy. Every request can be sent again, so a copy outlasts its shell.

mod appender;
mod backlog;
mod destination;
mod download;
mod findings;
mod mapped;
pub(super) mod open_file;
mod partial;
mod sources;
pub(super) mod stamp;
mod stop;
mod tree;

use std::{collections::VecDeque, io, path::PathBuf};

use bytes::Bytes;
pub use findings::Findings;
pub use stop::Stop;

use self::{
    backlog::{Request, SMALL},
    destination::{Destination, on_disk},
    download::Download,
    mapped::Mapped,
    sources::Sources,
    tree::Tree,
};
use super::{
    PodPath, Root,
    shell::{Said, Shell},
};
use crate::executor::exec::{Channel, Cut};

pub(super) const SCRIPT: &str = include_str!("fetch.sh");
/// This many requests are on their way at once.
const AHEAD: usize = 3;
/// The names of a tree may take this much memory, which is enough for about three million files.
pub const MOST_NAME_BYTES: usize = 64 << 20;
/// No request but a listing has a longer answer: small files of less than `SMALL`, and one more.
const LONGEST_ANSWER: usize = 2 * SMALL as usize + 1;

pub struct Fetch {
    source: PodPath,
    /// The user's folder, and the pod's below it.
    folders: (PathBuf, PathBuf),
    /// There is one once the sources have been found.
    tree: Option<Tree>,
    /// The requests that have been sent and not answered.
    sent: VecDeque<Request>,
    download: Option<Download>,
    answered: u64,
    pub findings: Findings,
}

impl Fetch {
    /// The files go to `pod`, below `folder`. Nothing is written outside that.
    pub fn new(source: PodPath, folder: PathBuf, pod: PathBuf) -> Fetch {
        let (tree, sent, download, answered, findings) = Default::default();
        Fetch { source, folders: (folder, pod), tree, sent, download, answered, findings }
    }

    /// It grows whenever something has been gained that a broken stream does not take back.
    pub fn progress(&self) -> (u64, u64) {
        (self.answered, self.download.as_ref().map_or(0, Download::saved))
    }

    /// Copies what is left to copy. After a broken stream, call it again with a new shell.
    pub async fn carry_on(&mut self, shell: &mut impl Shell, root: Root) -> Result<(), Stop> {
        self.begin(shell, root).await?;
        for request in &self.sent {
            shell.send(&request.line());
        }
        while let Some(tree) = &mut self.tree {
            if tree.name_bytes > MOST_NAME_BYTES {
                return Err(Stop::TooManyFiles);
            }
            while self.sent.len() < AHEAD
                && self.download.is_none()
                && tree.singles.is_empty()
                && let Some(request) = tree.backlog.next()
            {
                shell.send(&request.line());
                self.sent.push_back(request);
            }
            if let Some(request) = self.sent.front() {
                let said = receive(shell, request).await?;
                let request = self.sent.pop_front();
                self.with_tree(|tree, findings| request.map_or(Ok(()), |it| tree.take_in(it, said, findings))).await?;
            } else if let Some(download) = &mut self.download {
                download.run(shell, &tree.destination, &tree.mapped, &mut self.findings).await?;
                self.download = None;
            } else if let Some(download) = tree.singles.pop_front() {
                self.download = Some(download);
            } else if !tree.check_folders() {
                break;
            }
            self.answered += 1;
        }
        self.with_tree(|tree, _| {
            tree.finish();
            Ok(())
        })
        .await
    }

    /// Gives the shell its functions, and finds the sources unless an earlier shell has.
    async fn begin(&mut self, shell: &mut impl Shell, root: Root) -> Result<(), Stop> {
        // An interactive shell has read the file that $ENV names.
        let mut lines = vec![r"\unalias -a".into(), root.script(SCRIPT)];
        if self.tree.is_none() {
            lines =
                [lines, vec!["time_and_stamps".into(), "mapped_files".into(), sources::line(&self.source)]].concat();
        }
        let mut answers = Vec::new();
        for line in &lines {
            shell.send(line.as_bytes());
        }
        for _ in &lines {
            answers.push(Said::receive(shell, MOST_NAME_BYTES / 4).await?);
        }
        let [_, _, time, maps, found] = &answers[..] else { return Ok(()) };
        if found.stdout.len() > MOST_NAME_BYTES / 4 {
            return Err(Stop::TooManyFiles);
        }
        let (sources, (folder, pod)) = (Sources::parse(&self.source, found)?, self.folders.clone());
        let destination = on_disk(move || Destination::open(&folder, &pod)).await.map_err(Cut::Sink)?;
        self.tree = Some(Tree::new(destination, Mapped::parse(time, maps)));
        self.with_tree(|tree, findings| sources.plant(tree, findings)).await
    }

    /// Lends the tree to a job that blocks. The findings are copied, so that they are still there if this is dropped.
    async fn with_tree(
        &mut self,
        job: impl FnOnce(&mut Tree, &mut Findings) -> io::Result<()> + Send + 'static,
    ) -> Result<(), Stop> {
        let (Some(mut tree), mut findings) = (self.tree.take(), self.findings.clone()) else { return Ok(()) };
        let (done, tree, findings) = on_disk(move || (job(&mut tree, &mut findings), tree, findings)).await;
        (self.tree, self.findings) = (Some(tree), findings);
        Ok(done.map_err(Cut::Sink)?)
    }
}

async fn receive(shell: &mut impl Shell, request: &Request) -> Result<Said, Stop> {
    match request {
        Request::Names(_) | Request::NamesInLargeFolder(_) => receive_names(shell).await,
        Request::Stamps(_) | Request::LastStamps(_) | Request::Contents(_) => {
            Ok(Said::receive(shell, LONGEST_ANSWER).await?)
        }
        // A target may have 4,096 bytes.
        Request::LinkTargets(links) => Ok(Said::receive(shell, links.len() * 4100).await?),
    }
}

/// Keeps only the last part of each path.
async fn receive_names(shell: &mut impl Shell) -> Result<Said, Stop> {
    let (mut names, mut start) = (Vec::new(), 0);
    let keep = async |channel, bytes: Bytes| {
        for byte in bytes.into_iter().filter(|_| channel == Channel::Stdout) {
            match byte {
                b'/' => names.truncate(start),
                _ => names.push(byte),
            }
            start = if byte == 0 { names.len() } else { start };
        }
        if names.len() > MOST_NAME_BYTES { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(()) }
    };
    match shell.receive(keep).await {
        Ok(code) => Ok(Said { code, stdout: names, stderr: Vec::new() }),
        Err(Cut::Sink(_)) => Err(Stop::TooManyFiles),
        Err(cut @ Cut::Stream(_)) => Err(cut.into()),
    }
}
