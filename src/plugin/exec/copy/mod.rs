//! Fetches a file or folder from one pod, over a held shell.
//!
//! There is no archive. The pod lists its files, and each is then asked for by name with its checksum, so that after a
//! broken stream the copy can carry on in the middle of any file.

mod destination;
mod listing;

use std::{collections::VecDeque, io, path::Path};

use bytes::Bytes;
use futures::future::join_all;

use self::{
    destination::{BLOCK, Destination, Download},
    listing::{Entry, Kind},
};
use super::{
    live,
    outcome::{Answer, INTERRUPTED},
    question::{enter, not_saved},
    remote::{Cut, Remote, StopHandle},
    scripts::Task,
    sweep::{Halt, Visit},
};
use crate::{
    api::{notes::warning, page::POD_GONE},
    executor::exec::Channel,
    planner::inherit,
    plugin::blocking::Writer,
    text::{self, quote},
};

const FUNCTIONS: &str = include_str!("functions.sh");
/// This many files are asked for ahead, so that small ones do not each wait for the network.
const AHEAD: usize = 32;
/// The copy is given up after this many broken streams in a row with nothing gained between them.
const MOST_BREAKS: u32 = 3;
/// A file that fails its checksum is fetched this many times in all.
const MOST_TRIES: u32 = 2;
const LONGEST_LISTING: usize = 32 << 20;
const LONGEST_COMPLAINT: usize = 1024;

struct Copy<'a> {
    visit: &'a Visit<'a>,
    source: &'a str,
    destination: Destination,
    disk: Writer,
    /// The files that have yet to be fetched, once they have been listed.
    queue: Option<VecDeque<Download>>,
    /// One for each stream that has not come to its proper end.
    unfinished: Vec<StopHandle>,
    files: u32,
    /// How many bytes have come, whether they were kept or not, and how many are in whole files.
    received: u64,
    bytes: u64,
    problems: Vec<String>,
    grown: Vec<String>,
    left_out: Vec<String>,
}

enum Stop {
    Cut(Cut),
    Answered(Box<Answer>),
}

impl From<Cut> for Stop {
    fn from(cut: Cut) -> Stop {
        Stop::Cut(cut)
    }
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Stop {
        Stop::Cut(Cut::Sink(error))
    }
}

/// What a line printed, and its exit code.
struct Said {
    code: i32,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

pub async fn fetch(visit: &Visit<'_>, source: &str, folder: &Path) -> Answer {
    let destination = match visit.execution.path(&visit.pod) {
        Ok(pod) => Destination::new(folder, pod, source),
        Err(error) => return not_saved(visit, &error),
    };
    let (queue, unfinished, problems, grown, left_out) = Default::default();
    let mut copy = Copy {
        visit,
        source,
        destination,
        disk: Writer::default(),
        queue,
        unfinished,
        files: 0,
        received: 0,
        bytes: 0,
        problems,
        grown,
        left_out,
    };
    let answer = tokio::select! {
        answer = copy.run() => answer,
        Halt(reason, why) = visit.halted() => Answer::failed(&visit.pod, reason, &why),
    };
    // These only read, so one that cannot be reached changes nothing about the result.
    if answer.record.reason != POD_GONE {
        join_all(copy.unfinished.iter().map(StopHandle::abandon)).await;
    }
    visit.execution.notes(&visit.pod).iter().fold(answer, |answer, note| answer.noting(note))
}

impl Copy<'_> {
    async fn run(&mut self) -> Answer {
        let (visit, mut breaks) = (self.visit, 0);
        loop {
            let before = self.received;
            match self.over_one_stream().await {
                Ok(()) => return self.result(),
                Err(Stop::Answered(answer)) if self.queue.is_none() => return *answer,
                Err(Stop::Cut(Cut::Sink(error))) => return not_saved(visit, &error),
                // To carry on would be to do the same to the app again.
                Err(_) if visit.witness.ends().has_oom_kill() => {
                    return Answer::failed(&visit.pod, INTERRUPTED, "the copy is not complete");
                }
                Err(_) if live::has_gone(visit.execution, &visit.pod).await => {
                    return Answer::failed(&visit.pod, POD_GONE, "the pod was deleted before the copy was complete");
                }
                Err(Stop::Answered(answer)) => {
                    return Answer::failed(
                        &visit.pod,
                        INTERRUPTED,
                        &format!("the copy could not be resumed: {}", answer.record.message),
                    );
                }
                Err(Stop::Cut(Cut::Stream(why))) => {
                    breaks = if self.received > before + BLOCK { 1 } else { breaks + 1 };
                    if breaks == MOST_BREAKS {
                        return Answer::failed(&visit.pod, INTERRUPTED, &format!("the stream kept breaking: {why}"));
                    }
                }
            }
        }
    }

    async fn over_one_stream(&mut self) -> Result<(), Stop> {
        let mut remote = enter(self.visit, &Task::Shell).await.map_err(Stop::Answered)?;
        let copied = self.copy_over(&mut remote).await;
        self.visit.witness.notice(remote.take_signs());
        match copied {
            Ok(()) => remote.close().await,
            Err(Stop::Cut(Cut::Stream(_))) => _ = self.visit.witness.look(remote.location.toolbox()).await,
            Err(Stop::Cut(Cut::Sink(_)) | Stop::Answered(_)) => {}
        }
        copied
    }

    async fn copy_over(&mut self, remote: &mut Remote) -> Result<(), Stop> {
        let pod = &self.visit.pod;
        let root = if remote.location.setting.is_toolbox { "\"$TARGET_ROOT\"" } else { "''" };
        let found =
            ask(remote, &format!("{}\nejob_find {root} {}", text::bare_script(FUNCTIONS), quote(self.source))).await?;
        match found.code {
            0 => self.visit.started(),
            127 => {
                return Err(Stop::Answered(
                    Answer::missing(pod, found.complaint().trim(), remote.location.setting.is_toolbox).into(),
                ));
            }
            _ => {
                let or = match self.visit.execution.toolbox.as_ref().is_some_and(|it| !inherit::takes_user(it.spec())) {
                    true => "the toolbox cannot reach it: --inherit SecurityContext gives it the app's user",
                    false => "its user cannot reach it",
                };
                let why = format!("the container has no {}, or {or}", self.source);
                return Err(Stop::Answered(Answer::failed(pod, "NotFound", &why).into()));
            }
        }
        self.unfinished.extend(remote.stop_handle());
        if self.queue.is_none() {
            self.queue = Some(self.list(remote).await?);
        }
        while self.fetch_some(remote).await? {}
        self.unfinished.pop();
        Ok(())
    }

    /// Makes the folders and links, and returns the files.
    async fn list(&mut self, remote: &mut Remote) -> Result<VecDeque<Download>, Stop> {
        let listed = ask(remote, "ejob_list").await?;
        (self.problems, self.left_out) = (Vec::from_iter((listed.code != 0).then(|| listed.complaint())), Vec::new());
        if listed.stdout.len() > LONGEST_LISTING {
            let why = "it has too many files to list: fetch its folders one by one, or tar it with exec --output-dir";
            return Err(Stop::Answered(Answer::failed(&self.visit.pod, "TooManyFiles", why).into()));
        }
        let mut files = VecDeque::new();
        for entry in listing::parse(&listed.stdout) {
            match entry {
                Err(line) => self.problems.push(format!("a name is not UTF-8 or leads out of the folder: {line}")),
                Ok(entry @ Entry { kind: Kind::File, .. }) => files.push_back(Download::new(entry)),
                Ok(Entry { kind: Kind::Folder, name, .. }) => self.destination.make_folder(&name)?,
                Ok(Entry { kind: Kind::Link, name, .. }) => {
                    let target = ask(remote, &format!("readlink {}", in_pod(&name))).await?.stdout;
                    if !self.destination.make_link(&name, target.strip_suffix(b"\n").unwrap_or_default())? {
                        self.left_out.push(name);
                    }
                }
                Ok(Entry { kind: Kind::Special, name, .. }) => self.left_out.push(name),
            }
        }
        Ok(files)
    }

    /// Fetches the next few files. Returns whether there were any.
    async fn fetch_some(&mut self, remote: &mut Remote) -> Result<bool, Stop> {
        let Some(queue) = self.queue.as_mut().filter(|queue| !queue.is_empty()) else { return Ok(false) };
        let count = queue.len().min(AHEAD);
        queue.iter().take(count).for_each(|download| request(remote, download));
        for _ in 0..count {
            let Some(download) = queue.front_mut() else { break };
            let (file, mut stderr) = (self.destination.open(download)?, Vec::new());
            let code = remote
                .receive(async |channel, bytes: Bytes| match channel {
                    Channel::Stdout => {
                        self.received += bytes.len() as u64;
                        self.visit.count_bytes(bytes.len());
                        let write = download.take_in(&file, bytes);
                        self.disk.run(write).await
                    }
                    Channel::Stderr => keep(&mut stderr, &bytes, LONGEST_COMPLAINT),
                })
                .await?;
            let Some(mut download) = queue.pop_front() else { break };
            let name = self.destination.describe(&download.entry.name);
            if code != 0 {
                let said = Said { code, stdout: Vec::new(), stderr };
                self.problems.push(format!("{name}: {}", said.complaint()));
            } else if let Some(has_grown) = download.agrees_with(&stderr) {
                self.destination.complete(&download, &file)?;
                (self.files, self.bytes) = (self.files + 1, self.bytes + download.bytes());
                self.grown.extend(has_grown.then_some(name));
            } else if download.start_again() < MOST_TRIES {
                queue.push_back(download);
            } else {
                self.problems.push(format!("{name} kept changing while it was copied"));
            }
        }
        Ok(true)
    }

    fn result(&self) -> Answer {
        let some = |names: &[String]| match names {
            [first, rest @ ..] if !rest.is_empty() => format!("{first}, and {} more", rest.len()),
            names => names.concat(),
        };
        let copied = format!(
            "{} {}, {}",
            self.files,
            if self.files == 1 { "file" } else { "files" },
            indicatif::BinaryBytes(self.bytes)
        );
        let mut answer = match self.problems.is_empty() {
            true => Answer::succeeded(&self.visit.pod, &copied),
            false => Answer::failed(&self.visit.pod, "Incomplete", &format!("{copied}, but: {}", some(&self.problems))),
        };
        for (names, what) in [
            (&self.grown, "grew meanwhile, and copied as far as when it was listed"),
            (&self.left_out, "left out, as a link that may lead elsewhere, a device, a pipe or a socket"),
        ] {
            if !names.is_empty() {
                answer = answer.noting(&warning(&format!("{what}: {}", some(names)).replace("; ", ";")));
            }
        }
        answer
    }
}

/// Asks for the rest of the file, and for the checksum of all of it.
fn request(remote: &Remote, download: &Download) {
    let (path, size) = (in_pod(&download.entry.name), download.entry.size);
    remote.send(&format!("ejob_fetch {path} {size} {}", download.blocks_kept()));
}

/// The word for the file of this name, which is empty for the source itself.
fn in_pod(name: &str) -> String {
    if name.is_empty() { "\"$ejob_path\"".into() } else { format!("\"$ejob_path\"/{}", quote(name)) }
}

async fn ask(remote: &mut Remote, line: &str) -> Result<Said, Cut> {
    remote.send(line);
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let code = remote
        .receive(async |channel, bytes: Bytes| match channel {
            Channel::Stdout => keep(&mut stdout, &bytes, LONGEST_LISTING),
            Channel::Stderr => keep(&mut stderr, &bytes, LONGEST_COMPLAINT),
        })
        .await?;
    Ok(Said { code, stdout, stderr })
}

/// Keeps nothing more once there is more than the limit.
fn keep(kept: &mut Vec<u8>, bytes: &[u8], limit: usize) -> io::Result<()> {
    if kept.len() <= limit {
        kept.extend(bytes);
    }
    Ok(())
}

impl Said {
    fn complaint(&self) -> String {
        let stderr = String::from_utf8_lossy(&self.stderr);
        let is_checksum = |line: &&str| line.ends_with("  -") || *line == "grown";
        stderr.lines().find(|line| !is_checksum(line)).map_or(format!("exit code {}", self.code), String::from)
    }
}
