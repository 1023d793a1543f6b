//! A file on this machine that is not yet whole, and so not yet under its name.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
};

use ring::digest::{Context, SHA256, digest};

use super::stamp::Stamp;
use crate::text;

const SUFFIX: &str = ".partial";
const TAG_LENGTH: usize = 8;
/// With the tag and the suffix, this stays below the 255 bytes that a name may have.
const LONGEST_STEM: usize = 200;
/// The usual block of a file system. One that is all zeros is not written, and so becomes a hole.
const PAGE: usize = 4096;

pub struct Partial {
    file: File,
    path: PathBuf,
    final_path: PathBuf,
}

impl Partial {
    /// It is named `NAME.TAG.partial`. The tag comes from the path here, so that no file of the pod's has that name, and a
    /// later copy takes the place of what this one leaves.
    pub fn named_after(final_path: PathBuf, stamp: &Stamp) -> io::Result<Partial> {
        let name = final_path.file_name().unwrap_or_default().to_string_lossy();
        let tag = text::hex(digest(&SHA256, std::path::absolute(&final_path)?.as_os_str().as_bytes()).as_ref());
        let name = format!("{}.{}{SUFFIX}", &name[..name.floor_char_boundary(LONGEST_STEM)], &tag[..TAG_LENGTH]);
        let path = final_path.with_file_name(name);
        _ = fs::remove_file(&path);
        Partial::create(path, final_path, stamp)
    }

    /// For a file that is written at once, and that nobody else may be writing.
    pub fn for_a_moment(final_path: PathBuf, stamp: &Stamp) -> io::Result<Partial> {
        Partial::create(momentary_name(&final_path), final_path, stamp)
    }

    /// The system takes the umask off the mode, and `create_new` follows no link.
    fn create(path: PathBuf, final_path: PathBuf, stamp: &Stamp) -> io::Result<Partial> {
        let file = File::options().read(true).write(true).create_new(true).mode(stamp.permissions()).open(&path)?;
        Ok(Partial { file, path, final_path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `offset` must be the file's length.
    pub fn append(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let pages = Vec::from_iter(bytes.chunks(PAGE).map(|page| page == &[0; PAGE][..page.len()]));
        let mut start = 0;
        for run in pages.chunk_by(bool::eq) {
            let (end, is_hole) = (bytes.len().min(start + run.len() * PAGE), run[0]);
            if !is_hole {
                self.file.write_all_at(&bytes[start..end], offset + start as u64)?;
            } else if end == bytes.len() {
                self.file.set_len(offset + end as u64)?;
            }
            start = end;
        }
        Ok(())
    }

    pub fn cut_to(&self, length: u64) -> io::Result<()> {
        self.file.set_len(length)
    }

    /// Its SHA-256, as it is on the disk.
    pub fn checksum(&self) -> io::Result<String> {
        let (mut digest, mut buffer, mut offset) = (Context::new(&SHA256), vec![0; 64 * PAGE], 0);
        while let length @ 1.. = self.file.read_at(&mut buffer, offset)? {
            digest.update(&buffer[..length]);
            offset += length as u64;
        }
        Ok(text::hex(digest.finish().as_ref()))
    }

    /// Fails if another copy into the same folder has put its own file under this one's name.
    pub fn require_own_name(&self) -> io::Result<()> {
        let ours = self.file.metadata()?.ino();
        match self.path.symlink_metadata().is_ok_and(|it| it.ino() == ours) {
            true => Ok(()),
            false => Err(io::Error::other("another copy is writing the same file")),
        }
    }

    /// Gives it its name, in place of any earlier file's.
    pub fn complete(&self, stamp: &Stamp) -> io::Result<()> {
        // The time is a courtesy, which some file systems refuse.
        _ = self.file.set_modified(stamp.modified());
        fs::rename(&self.path, &self.final_path).inspect_err(|_| self.discard())
    }

    pub fn discard(&self) {
        _ = fs::remove_file(&self.path);
    }
}

/// A name in the same folder that nothing else has.
pub fn momentary_name(beside: &Path) -> PathBuf {
    beside.with_file_name(format!(".{:08x}.{:08x}{SUFFIX}", fastrand::u32(..), fastrand::u32(..)))
}

/// Whether the name is of the form that a partial file has.
pub fn is_partial(name: &OsStr) -> bool {
    let tag = name.to_str().and_then(|name| Some(name.strip_suffix(SUFFIX)?.rsplit_once('.')?.1));
    tag.is_some_and(|tag| tag.len() == TAG_LENGTH && tag.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
