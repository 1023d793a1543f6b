//! What becomes of a command's output: a digest of all of it, its end as text, and a copy in files or on the terminal.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use ring::digest::{Context, SHA256};

use crate::{
    api::page::Streams,
    executor::exec::Channel,
    plugin::{display::lines::Lines, failure::cannot_write},
    text,
};

/// The ends of all distinct answers together may take this much memory. After that each keeps only `LEAST_TAIL`.
const MOST_KEPT: usize = 32 << 20;
const LEAST_TAIL: usize = 512;

/// What all pods' outputs share.
#[derive(Default)]
pub struct Outputs {
    tail_bytes: usize,
    folder: Option<PathBuf>,
    follows: bool,
    /// Each distinct answer, by its two digests and whether it was verified.
    answers: RefCell<HashMap<(String, String, bool), Kept>>,
    kept_bytes: Cell<usize>,
    /// The digest of each file that is whole, by its name.
    sums: RefCell<BTreeMap<String, String>>,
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
    streams: [Stream; 2],
}

struct Stream {
    digest: Context,
    bytes: u64,
    tail: Vec<u8>,
    /// The file that is being written, and the name that it gets once it is whole.
    file: Option<(File, PathBuf)>,
    lines: Option<Lines>,
}

impl Outputs {
    pub fn new(tail_bytes: u32, folder: Option<PathBuf>, follows: bool) -> io::Result<Outputs> {
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(cannot_write(folder))?;
            // It is made now, so that a folder that cannot be written is found before anything runs.
            create(&folder.join("SHA256SUMS"))?;
        }
        Ok(Outputs { tail_bytes: tail_bytes as usize, folder, follows, ..Outputs::default() })
    }

    /// `pod` is the pod's name for people, and `stem` that of its files, below the folder.
    pub fn open(&self, pod: &str, stem: &Path) -> io::Result<Output<'_>> {
        let stream = |extension| {
            let file =
                self.folder.as_ref().map(|folder| folder.join(stem.with_added_extension(extension))).map(|path| {
                    path.parent().into_iter().try_for_each(fs::create_dir_all).map_err(cannot_write(&path))?;
                    // The file of an earlier run would pass for this one's.
                    remove(&path).and_then(|()| create(&partial(&path))).map(|file| (file, path))
                });
            let lines = self.follows.then(|| Lines::new(pod));
            io::Result::Ok(Stream {
                digest: Context::new(&SHA256),
                bytes: 0,
                tail: Vec::new(),
                file: file.transpose()?,
                lines,
            })
        };
        Ok(Output { shared: self, streams: [stream("out")?, stream("err")?] })
    }

    pub fn write_sums(&self) -> io::Result<()> {
        let Some(path) = self.folder.as_ref().map(|folder| folder.join("SHA256SUMS")) else { return Ok(()) };
        let lines: String = self.sums.borrow().iter().map(|(name, sum)| format!("{sum}  {name}\n")).collect();
        create(&path)?.write_all(lines.as_bytes()).map_err(cannot_write(&path))
    }
}

impl Output<'_> {
    pub fn write(&mut self, channel: Channel, bytes: &[u8]) -> io::Result<()> {
        let (stream, keep) = (&mut self.streams[channel as usize], self.shared.tail_bytes + 1);
        stream.digest.update(bytes);
        stream.bytes += bytes.len() as u64;
        stream.tail.extend_from_slice(bytes);
        if stream.tail.len() > 2 * keep {
            stream.tail.drain(..stream.tail.len() - keep);
        }
        if let Some((file, path)) = &mut stream.file {
            file.write_all(bytes).map_err(cannot_write(path))?;
        }
        stream.lines.iter_mut().try_for_each(|lines| lines.write(bytes, &mut *terminal(channel)))
    }

    /// Files get their names only if the output `is_whole`.
    pub fn close(mut self, is_whole: bool, verified: bool) -> (Kept, io::Result<()>) {
        let shared = self.shared;
        let [sha256, stderr_sha256] = self.streams.each_ref().map(|it| text::hex(it.digest.clone().finish().as_ref()));
        let sums = [(Channel::Stdout, &sha256), (Channel::Stderr, &stderr_sha256)];
        let closed = self.streams.iter_mut().zip(sums).try_for_each(|(stream, (channel, sum))| {
            if let Some((_, path)) = stream.file.take().filter(|_| is_whole) {
                fs::rename(partial(&path), &path).map_err(cannot_write(&path))?;
                let name = shared.folder.iter().find_map(|folder| path.strip_prefix(folder).ok()).unwrap_or(&path);
                shared.sums.borrow_mut().insert(name.to_string_lossy().into(), sum.clone());
            }
            stream.lines.take().map_or(Ok(()), |lines| lines.close(&mut *terminal(channel)))
        });
        let mut answers = shared.answers.borrow_mut();
        let kept = answers.entry((sha256.clone(), stderr_sha256.clone(), verified)).or_insert_with(|| {
            let most =
                if shared.kept_bytes.get() < MOST_KEPT { shared.tail_bytes } else { shared.tail_bytes.min(LEAST_TAIL) };
            let [(stdout, out_is_cut, out_is_altered), (stderr, err_is_cut, err_is_altered)] =
                self.streams.each_ref().map(|it| it.end(most));
            shared.kept_bytes.update(|sum| sum + stdout.len() + stderr.len());
            let (bytes, is_delivered) = (self.streams[0].bytes, shared.folder.is_some() || shared.follows);
            let streams = Arc::new(Streams { stdout, stderr, bytes, sha256, verified, stderr_sha256, is_delivered });
            Kept { streams, is_cut: out_is_cut || err_is_cut, is_altered: out_is_altered || err_is_altered }
        });
        (kept.clone(), closed)
    }
}

impl Stream {
    /// The last lines as text, whether that is less than all, and whether bytes had to be replaced.
    fn end(&self, most: usize) -> (String, bool, bool) {
        let is_cut = self.bytes > most as u64;
        let text = text::from_tail(&self.tail[self.tail.len().saturating_sub(most + 1)..], is_cut);
        (text::last_lines(&text, is_cut, usize::MAX, usize::MAX).0, is_cut, matches!(text, Cow::Owned(_)))
    }
}

fn terminal(channel: Channel) -> Box<dyn Write> {
    match channel {
        Channel::Stdout => Box::new(io::stdout()),
        Channel::Stderr => Box::new(io::stderr()),
    }
}

pub fn partial(path: &Path) -> PathBuf {
    path.with_added_extension("partial")
}

pub fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cannot_write(path)(error)) })
}

/// A file of that name is replaced and not opened, since it may be a link to something else.
pub fn create(path: &Path) -> io::Result<File> {
    remove(path)?;
    File::options().read(true).write(true).create_new(true).open(path).map_err(cannot_write(path))
}
