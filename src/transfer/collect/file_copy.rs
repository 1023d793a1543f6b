//! One file, from its first byte to its record. It is only ever appended to, since an upload cannot go back.

use std::{io, time::Duration};

use bytes::Bytes;
use ring::digest::{Context, SHA256};
use tokio::time::sleep;

use super::keeper::Writer;
use crate::{
    api::files::FileRecord,
    executor::exec::{Channel, Cut},
    planner::Chosen,
    text,
    transfer::{
        fetch::{
            open_file::{BLOCK, LONGEST_ANSWER, Opened, receive_stamp},
            stamp::Stamp,
        },
        shell::{Said, Shell},
    },
};

const CHANGED: &str = "it changed after the command had ended";
/// A stamp proves nothing until the clock has ticked, which on some file systems takes a second.
const WAITS_FOR_A_TICK: [Duration; 2] = [Duration::from_millis(50), Duration::from_millis(2100)];

pub struct FileCopy {
    file: Chosen,
    writer: Writer,
    /// The file's stamp before its first byte was read.
    before: Option<Stamp>,
    digest: Context,
    saved: u64,
}

pub enum NotCopied {
    /// After [`Cut::Stream`], the copy can be carried on with another shell.
    Cut(Cut),
    /// Another attempt would come to the same.
    Flawed(String),
}

impl From<Cut> for NotCopied {
    fn from(cut: Cut) -> NotCopied {
        NotCopied::Cut(cut)
    }
}

impl FileCopy {
    pub fn new(file: Chosen, writer: Writer) -> FileCopy {
        FileCopy { file, writer, before: None, digest: Context::new(&SHA256), saved: 0 }
    }

    pub fn saved(&self) -> u64 {
        self.saved
    }

    /// Reads what is left. The shell must know where the folder is.
    pub async fn carry_on(&mut self, shell: &mut impl Shell) -> Result<(), NotCopied> {
        let (opened, size) = (self.open(shell).await?, self.file.bytes);
        let before = *self.before.get_or_insert(opened);
        if before.size != size || !opened.is_same_as(&before) {
            return Err(NotCopied::Flawed(CHANGED.into()));
        }
        // One block more than the size needs shows a file that has more than it says, as those in /proc do.
        let first = self.saved / BLOCK;
        shell.send(format!("read_blocks {first} {} {BLOCK}", size / BLOCK + 1 - first).as_bytes());
        let (mut said, mut position) = (Said::default(), first * BLOCK);
        let sink = async |channel, bytes: Bytes| {
            if channel == Channel::Stderr {
                said.keep(channel, &bytes, LONGEST_ANSWER);
                return Ok(());
            }
            let start = position;
            position += bytes.len() as u64;
            if position > size + BLOCK {
                return Err(io::Error::other("the container sent more than it was asked for"));
            }
            let [from, to] = [self.saved, size].map(|offset| (offset.clamp(start, position) - start) as usize);
            self.digest.update(&bytes[from..to]);
            self.saved += (to - from) as u64;
            self.writer.write(&bytes[from..to]).await
        };
        said.code = shell.receive(sink).await?;
        shell.send(b"stamp_file");
        let flaw = match receive_stamp(shell).await? {
            _ if said.code != 0 => said.cause(),
            after if after.is_none_or(|after| !after.is_same_as(&before)) => CHANGED.into(),
            _ if position != size => {
                format!("it says that it has {size} bytes, and has {}", if position > size { "more" } else { "fewer" })
            }
            _ => return Ok(()),
        };
        Err(NotCopied::Flawed(flaw))
    }

    /// Returns a stamp that any later write must change.
    async fn open(&self, shell: &mut impl Shell) -> Result<Stamp, NotCopied> {
        let mut waits = WAITS_FOR_A_TICK.into_iter();
        loop {
            shell.send(format!("open_own_file {}", text::quote(&self.file.path)).as_bytes());
            let said = Said::receive(shell, LONGEST_ANSWER).await?;
            let Opened { now, stamp, .. } = Opened::parse(&said).ok_or_else(|| NotCopied::Flawed(said.cause()))?;
            // A file on a network volume may have a time that this node's clock has yet to reach.
            match waits.next().filter(|_| !stamp.is_settled(&now)) {
                Some(wait) => sleep(wait).await,
                None => return Ok(stamp),
            }
        }
    }

    /// Gives the file its name. Call this only after [`FileCopy::carry_on`] has succeeded.
    pub async fn finish(self) -> io::Result<FileRecord> {
        self.writer.finish().await?;
        Ok(FileRecord { name: self.file.name, bytes: self.saved, sha256: text::hex(self.digest.finish().as_ref()) })
    }

    pub async fn abandon(self) {
        self.writer.abandon().await;
    }
}
