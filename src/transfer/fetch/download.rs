//! One file by itself: a large one, one that is being changed, or one that could not be read together with others.
//!
//! The shell opens the file once, so all that comes is of one file, whatever is renamed meanwhile. The copy is true if the
//! file's stamp was the same before and after. Failing that, the shell reads the file again and compares a checksum.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    appender::Appender,
    backlog::{Entry, SMALL, call},
    destination::{Destination, on_disk},
    findings::Findings,
    mapped::Mapped,
    open_file::{BLOCK, LONGEST_ANSWER, Opened, receive_stamp},
    partial::Partial,
    stamp::Stamp,
};
use crate::{
    executor::exec::{Channel, Cut},
    transfer::shell::{Said, Shell},
};

/// A file that the kernel makes up as it is read, as in `/proc` and `/sys`, has a size of 0 or of one page.
const LARGEST_PAGE: u64 = 64 << 10;
/// Some of those never end.
const MOST_GENERATED: u64 = 64 << 20;

pub struct Download {
    entry: Entry,
    /// Its stamp when it was listed, if it had one.
    listed: Option<Stamp>,
    tries: u32,
    attempt: Option<Attempt>,
}

/// It outlasts a broken stream.
struct Attempt {
    before: Stamp,
    /// Whether any change to the file must show in its stamp.
    can_be_trusted: bool,
    may_be_generated: bool,
    partial: Arc<Partial>,
    saved: u64,
}

enum Verdict {
    Whole,
    /// The copy is a true beginning of the file.
    Grown,
    Changed(&'static str),
    Failed(String),
}

impl Download {
    pub fn new(entry: Entry, listed: Option<Stamp>) -> Download {
        Download { entry, listed, tries: 0, attempt: None }
    }

    pub fn saved(&self) -> u64 {
        self.attempt.as_ref().map_or(0, |it| it.saved)
    }

    /// After a broken stream, call it again with another shell. No other line may be on its way.
    pub async fn run(
        &mut self,
        shell: &mut impl Shell,
        destination: &Arc<Destination>,
        mapped: &Mapped,
        findings: &mut Findings,
    ) -> Result<(), Cut> {
        let name = self.entry.describe();
        loop {
            self.attempt.take_if(|it| it.saved < BLOCK || it.may_be_generated);
            shell.send(&call("open_file", [&self.entry]));
            let opened = Said::receive(shell, LONGEST_ANSWER).await?;
            let Some(Opened { now, stamp, has_disk }) = Opened::parse(&opened) else {
                findings.not_copied(&name, &opened.cause());
                return Ok(());
            };
            let attempt = match &mut self.attempt {
                Some(attempt) => attempt,
                none => {
                    let (destination, entry) = (destination.clone(), self.entry.clone());
                    let partial = on_disk(move || destination.begin(&entry, &stamp)).await;
                    let Some(partial) = findings.written(|| name.clone(), partial).map_err(Cut::Sink)? else {
                        return Ok(());
                    };
                    none.insert(Attempt {
                        before: stamp,
                        can_be_trusted: stamp.is_settled(&now) && !mapped.may_have(&self.entry.name, &stamp),
                        may_be_generated: !has_disk && stamp.blocks == 0 && stamp.size <= LARGEST_PAGE,
                        partial: partial.into(),
                        saved: 0,
                    })
                }
            };
            let verdict = attempt.read(shell).await?;
            let (partial, stamp, saved) = (attempt.partial.clone(), attempt.before, attempt.saved);
            // Reading a small file again costs little, and may well find it at rest.
            self.tries += 1;
            let (is_small, may_retry) = (stamp.size <= SMALL, self.tries < if stamp.size <= SMALL { 4 } else { 2 });
            match verdict {
                Verdict::Changed(_) if may_retry => self.attempt = None,
                Verdict::Grown if may_retry && is_small => self.attempt = None,
                Verdict::Whole | Verdict::Grown => {
                    let complete = move || partial.require_own_name().and_then(|()| partial.complete(&stamp));
                    if findings.written(|| name.clone(), on_disk(complete).await).map_err(Cut::Sink)?.is_some() {
                        findings.copied(saved);
                        // Within a folder, the folder's own stamp tells of this. The kernel's files get new inodes at will.
                        let is_another =
                            self.listed.is_some_and(|listed| listed.inode != stamp.inode || listed.size > stamp.size);
                        if is_another && self.entry.depth == 0 && has_disk {
                            findings.rearranged.add_name(&name);
                        }
                        if matches!(verdict, Verdict::Grown) {
                            findings.grown.add_name(&name);
                        }
                    }
                    return Ok(());
                }
                Verdict::Changed(why) => {
                    findings.not_copied(&name, why);
                    return Ok(());
                }
                Verdict::Failed(why) => {
                    if saved == 0 {
                        on_disk(move || partial.discard()).await;
                    }
                    findings.not_copied(&name, &why);
                    return Ok(());
                }
            }
        }
    }
}

impl Attempt {
    /// Reads the rest of the open file, and judges the copy.
    async fn read(&mut self, shell: &mut impl Shell) -> Result<Verdict, Cut> {
        let size = self.before.size;
        let most = if self.may_be_generated { MOST_GENERATED + 1 } else { size };
        let first = self.saved / BLOCK;
        let line = match size <= SMALL && first == 0 {
            true => format!("read_bytes {most}"),
            false => format!("read_blocks {first} {} {BLOCK}", size.div_ceil(BLOCK) - first),
        };
        shell.send(line.as_bytes());
        shell.send(b"stamp_file");
        let read = self.save(shell, most).await?;
        let is_unchanged = receive_stamp(shell).await?.is_some_and(|after| after.is_same_as(&self.before));
        Ok(if let Some(program) = read.missing_program() {
            Verdict::Failed(format!("the container has no {program}, which a file of this size needs"))
        } else if read.code != 0 {
            Verdict::Failed(read.cause())
        } else if self.may_be_generated && self.saved > MOST_GENERATED {
            Verdict::Failed(format!(
                "the kernel makes it up as it is read, and it has over {} MiB",
                MOST_GENERATED >> 20
            ))
        } else if is_unchanged && self.may_be_generated && self.saved != size {
            // Each reading of it may differ, and this one is a snapshot.
            Verdict::Whole
        } else if is_unchanged && self.saved < size {
            Verdict::Failed(format!("only {} of its {size} bytes could be read", self.saved))
        } else if is_unchanged && (self.can_be_trusted || size == 0) {
            Verdict::Whole
        } else if self.saved < size {
            Verdict::Changed(KEPT_CHANGING)
        } else {
            self.compare(shell).await?
        })
    }

    /// Saves a line's output from the last whole block on, until the file has `most` bytes.
    async fn save(&mut self, shell: &mut impl Shell, most: u64) -> Result<Said, Cut> {
        let (partial, start) = (self.partial.clone(), self.saved - self.saved % BLOCK);
        on_disk(move || partial.cut_to(start)).await.map_err(Cut::Sink)?;
        self.saved = start;
        let (mut said, mut appender) = (Said::default(), Appender::new(self.partial.clone(), start));
        let sink = async |channel, bytes: Bytes| match channel {
            Channel::Stdout => {
                let room = usize::try_from(most - appender.length()).unwrap_or(usize::MAX);
                appender.add(&bytes[..bytes.len().min(room)]).await
            }
            Channel::Stderr => {
                said.keep(channel, &bytes, LONGEST_ANSWER);
                Ok(())
            }
        };
        let received = shell.receive(sink).await;
        if !matches!(received, Err(Cut::Sink(_))) {
            self.saved = appender.finish().await.map_err(Cut::Sink)?;
        }
        Ok(Said { code: received?, ..said })
    }

    /// Checks that the file still begins with what has been saved.
    async fn compare(&self, shell: &mut impl Shell) -> Result<Verdict, Cut> {
        shell.send(format!("checksum {}", self.saved).as_bytes());
        shell.send(b"stamp_file");
        let partial = self.partial.clone();
        let ours = on_disk(move || partial.checksum()).await.map_err(Cut::Sink)?;
        let (theirs, last) = (Said::receive(shell, LONGEST_ANSWER).await?, receive_stamp(shell).await?);
        let agree = theirs.stdout.starts_with(ours.as_bytes());
        Ok(match last.map(|it| it.size) {
            _ if theirs.missing_program().is_some() => {
                Verdict::Changed("it may be changing, and the container has no sha256sum to check the copy with")
            }
            Some(size) if agree && size == self.saved => Verdict::Whole,
            Some(size) if agree && size > self.saved => Verdict::Grown,
            Some(_) | None => Verdict::Changed(KEPT_CHANGING),
        })
    }
}

const KEPT_CHANGING: &str = "it kept changing while it was copied";
