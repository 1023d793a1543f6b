//! The files that a process may be writing through memory. Such a write changes a file's stamp only if it is the first to a
//! page since that page was on the disk, and on tmpfs not at all.

use std::{collections::HashSet, os::unix::ffi::OsStrExt, path::Path};

use k8s_openapi::jiff::SignedDuration;
use memchr::memmem;

use super::{backlog::SMALL, stamp::Stamp};
use crate::transfer::shell::Said;

/// By default the kernel writes a changed page to the disk within 35 s.
const WRITTEN_BACK_WITHIN: SignedDuration = SignedDuration::from_secs(60);

pub struct Mapped {
    inodes: HashSet<u64>,
    /// On overlayfs, `stat` may give another inode than the mapping has.
    names: HashSet<Vec<u8>>,
    /// It stands for the time of the look.
    time: Option<Stamp>,
    /// Some process's mappings could not be read, as those of another user cannot without SYS_PTRACE.
    is_incomplete: bool,
}

impl Mapped {
    /// Reads the answers of `time_and_stamps` and `mapped_files` in `fetch.sh`.
    pub fn parse(time: &Said, maps: &Said) -> Mapped {
        let (mut inodes, mut names) = (HashSet::new(), HashSet::new());
        for line in maps.stdout.split(|byte| *byte == b'\n') {
            let fields = Vec::from_iter(line.splitn(6, |byte| *byte == b' '));
            if let [_, [_, b'w', _, b's'], _, _, inode, path] = fields[..] {
                inodes.extend(str::from_utf8(inode).ok().and_then(|it| it.parse::<u64>().ok()));
                names.extend(path.rsplit(|byte| *byte == b'/').next().map(Vec::from));
            }
        }
        let is_incomplete = memmem::find(&maps.stderr, b"Permission denied").is_some();
        Mapped { inodes, names, time: Stamp::parse_all(&time.stdout).next().map(|(stamp, _)| stamp), is_incomplete }
    }

    /// It errs towards yes, which only costs a checksum.
    pub fn may_have(&self, path: &Path, stamp: &Stamp) -> bool {
        let Some(time) = &self.time else { return true };
        let was_seen =
            self.inodes.contains(&stamp.inode) || path.file_name().is_some_and(|it| self.names.contains(it.as_bytes()));
        let may_have_been_mapped_since = !stamp.is_settled(time);
        // A checksum of each small file would take many times as long as the copy.
        let is_suspect = stamp.size > SMALL || time.changed.duration_since(stamp.changed) < WRITTEN_BACK_WITHIN;
        was_seen || may_have_been_mapped_since || self.is_incomplete && is_suspect
    }
}
