//! What becomes of a command's output: a digest of all of it, its end as text, and a copy in files or on the terminal.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    collections::HashMap,
    fs::File,
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
};

use bytes::Bytes;
use ring::digest::{Context, SHA256};

use super::folder::{Extent, Folder};
use crate::{
    api::{limits::MOST_LOCAL_TAIL_BYTES, page::Streams},
    executor::exec::Channel,
    plugin::{blocking::Writer, display::lines::Lines, failure::cannot_write},
    text,
};

/// The ends of all distinct answers together may take this much memory. After that each keeps only `LEAST_TAIL`.
const MOST_KEPT: usize = 32 << 20;
const LEAST_TAIL: usize = 512;

/// What all pods' outputs share.
#[derive(Default)]
pub struct Outputs {
    tail_bytes: usize,
    folder: Option<Arc<Folder>>,
    follows: bool,
    /// Each output is handed over whole, to be boiled down, and is not kept here.
    is_for_reading: bool,
    disk: Writer,
    terminal: Writer,
    is_unwanted: Cell<bool>,
    /// Each distinct answer, by its two digests and whether it was verified.
    answers: RefCell<HashMap<(String, String, bool), Kept>>,
    kept_bytes: Cell<usize>,
}

#[derive(Clone)]
pub struct Kept {
    pub streams: Arc<Streams>,
    pub is_cut: bool,
    /// Bytes that are not UTF-8 were replaced.
    pub is_altered: bool,
}

/// One pod's output.
pub struct Output<'a> {
    shared: &'a Outputs,
    /// The name of its files below the folder, without their extensions.
    stem: PathBuf,
    streams: [Stream; 2],
}

struct Stream {
    digest: Context,
    bytes: u64,
    tail: Vec<u8>,
    /// The file that is being written, and the name that it gets once it is whole.
    file: Option<Arc<(File, PathBuf)>>,
    lines: Option<Lines>,
}

impl Outputs {
    pub fn new(tail_bytes: u32, folder: Option<PathBuf>, follows: bool) -> io::Result<Outputs> {
        let folder = folder.map(Folder::open).transpose()?.map(Arc::new);
        Ok(Outputs { tail_bytes: tail_bytes as usize, folder, follows, ..Outputs::default() })
    }

    /// For outputs that the plugin reads itself, as samples or as stacks. One of over 16 MiB is cut.
    pub fn for_reading(folder: Option<PathBuf>, follows: bool) -> io::Result<Outputs> {
        Ok(Outputs { is_for_reading: true, ..Outputs::new(MOST_LOCAL_TAIL_BYTES, folder, follows)? })
    }

    /// Keeps these texts as it would a command's output, with no copy in files or on the terminal.
    pub fn keep_text(&self, stdout: &str, stderr: &str) -> Kept {
        let streams = [stdout, stderr].map(|text| {
            let mut stream = Stream::new(None, None);
            stream.take_in(text.as_bytes(), self.tail_bytes);
            stream
        });
        Output { shared: self, stem: PathBuf::new(), streams }.keep(true)
    }

    /// `pod` is the pod's name for people, and `stem` that of its files, below the folder.
    pub async fn open(&self, pod: &str, stem: PathBuf) -> io::Result<Output<'_>> {
        let files = match (self.folder.clone(), stem.clone()) {
            (Some(folder), stem) => self.disk.run(move || folder.begin(&stem)).await?.map(Arc::new).map(Some),
            (None, _) => [None, None],
        };
        let streams = files.map(|file| Stream::new(file, self.follows.then(|| Lines::new(pod))));
        Ok(Output { shared: self, stem, streams })
    }

    /// Completes the folder, if there is one. Returns what the user must know of an earlier run's files in it.
    pub fn close(&self) -> io::Result<Vec<String>> {
        self.folder.as_ref().map_or(Ok(Vec::new()), |folder| folder.close())
    }

    /// Whether the only reader of the output has closed its pipe, as `head` does once it has seen enough.
    pub fn is_unwanted(&self) -> bool {
        self.is_unwanted.get()
    }

    async fn print(&self, channel: Channel, lines: Vec<u8>) -> io::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let print = move || match channel {
            Channel::Stdout => io::stdout().write_all(&lines),
            Channel::Stderr => io::stderr().write_all(&lines),
        };
        let printed = self.terminal.run(print).await;
        if printed.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) && self.folder.is_none() {
            self.is_unwanted.set(true);
        }
        printed
    }
}

impl Output<'_> {
    pub async fn write(&mut self, channel: Channel, bytes: Bytes) -> io::Result<()> {
        let stream = &mut self.streams[channel as usize];
        stream.take_in(&bytes, self.shared.tail_bytes);
        let mut printed = Vec::new();
        if let Some(lines) = &mut stream.lines {
            lines.write(&bytes, &mut printed)?;
        }
        if let Some(opened) = stream.file.clone() {
            self.shared.disk.run(move || (&opened.0).write_all(&bytes).map_err(cannot_write(&opened.1))).await?;
        }
        self.shared.print(channel, printed).await
    }

    /// Gives the files their names, and prints the last lines.
    pub async fn close(&mut self, extent: Extent) -> io::Result<()> {
        if let Some(folder) = self.shared.folder.clone() {
            let (stem, sums) = (self.stem.clone(), self.sums());
            self.shared.disk.run(move || folder.end(&stem, extent, sums)).await?;
        }
        for channel in [Channel::Stdout, Channel::Stderr] {
            let mut printed = Vec::new();
            if let Some(lines) = self.streams[channel as usize].lines.take() {
                lines.close(&mut printed)?;
            }
            self.shared.print(channel, printed).await?;
        }
        Ok(())
    }

    fn sums(&self) -> [String; 2] {
        self.streams.each_ref().map(|stream| text::hex(stream.digest.clone().finish().as_ref()))
    }

    /// What the pod's result has of the output.
    pub fn keep(self, verified: bool) -> Kept {
        let (shared, [sha256, stderr_sha256]) = (self.shared, self.sums());
        let key = (sha256.clone(), stderr_sha256.clone(), verified);
        let make = || {
            let most =
                if shared.kept_bytes.get() < MOST_KEPT { shared.tail_bytes } else { shared.tail_bytes.min(LEAST_TAIL) };
            let [(stdout, out_is_cut, out_is_altered), (stderr, err_is_cut, err_is_altered)] =
                self.streams.each_ref().map(|it| it.end(most));
            if !shared.is_for_reading {
                shared.kept_bytes.update(|sum| sum + stdout.len() + stderr.len());
            }
            let (bytes, is_delivered) = (self.streams[0].bytes, shared.folder.is_some() || shared.follows);
            let streams = Arc::new(Streams { stdout, stderr, bytes, sha256, verified, stderr_sha256, is_delivered });
            Kept { streams, is_cut: out_is_cut || err_is_cut, is_altered: out_is_altered || err_is_altered }
        };
        if shared.is_for_reading { make() } else { shared.answers.borrow_mut().entry(key).or_insert_with(make).clone() }
    }
}

impl Stream {
    fn new(file: Option<Arc<(File, PathBuf)>>, lines: Option<Lines>) -> Stream {
        Stream { digest: Context::new(&SHA256), bytes: 0, tail: Vec::new(), file, lines }
    }

    fn take_in(&mut self, bytes: &[u8], tail_bytes: usize) {
        // One byte more shows whether the tail begins a line.
        let keep = tail_bytes + 1;
        self.digest.update(bytes);
        self.bytes += bytes.len() as u64;
        self.tail.extend_from_slice(bytes);
        if self.tail.len() > 2 * keep {
            self.tail.drain(..self.tail.len() - keep);
        }
    }

    /// The last lines as text, whether that is less than all, and whether bytes had to be replaced.
    fn end(&self, most: usize) -> (String, bool, bool) {
        let is_cut = self.bytes > most as u64;
        let text = text::from_tail(&self.tail[self.tail.len().saturating_sub(most + 1)..], is_cut);
        let is_altered = matches!(text, Cow::Owned(_));
        let lines = if is_cut { text::last_lines(&text, true, usize::MAX, usize::MAX).0 } else { text.into_owned() };
        (lines, is_cut, is_altered)
    }
}
