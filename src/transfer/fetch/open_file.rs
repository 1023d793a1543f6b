//! The answers of the functions in `fetch.sh` that work on one open file.

use super::stamp::Stamp;
use crate::{
    executor::exec::Cut,
    transfer::shell::{Said, Shell},
};

/// After a broken stream, a copy carries on from a multiple of this, which `dd` can seek to.
pub const BLOCK: u64 = 1 << 20;
pub const LONGEST_ANSWER: usize = 16 << 10;

/// The answer of `open_file`.
pub struct Opened {
    pub now: Stamp,
    pub stamp: Stamp,
    /// Whether the file system has any blocks.
    pub has_disk: bool,
}

impl Opened {
    pub fn parse(said: &Said) -> Option<Opened> {
        let (blocks, stamps) = said.stdout.split_at(memchr::memchr(b'\n', &said.stdout)? + 1);
        let mut stamps = Stamp::parse_all(stamps).map(|(stamp, _)| stamp);
        Some(Opened { now: stamps.next()?, stamp: stamps.next()?, has_disk: blocks != b"0\n" })
    }
}

/// The answer of `stamp_file`.
pub async fn receive_stamp(shell: &mut impl Shell) -> Result<Option<Stamp>, Cut> {
    Ok(Stamp::parse_all(&Said::receive(shell, LONGEST_ANSWER).await?.stdout).next().map(|(stamp, _)| stamp))
}
