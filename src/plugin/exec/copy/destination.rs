//! One pod's folder on this machine. Nothing is written through a link, and a file gets its name only when it is whole.

use std::{
    fs::{self, File, Permissions},
    io::{self, Seek, Write},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use ring::digest::{Context, SHA256};

use super::listing::{Entry, stays_inside};
use crate::{
    plugin::{
        exec::folder::{create, partial, remove},
        failure::cannot_write,
    },
    text,
};

/// A copy carries on from a multiple of this, which `dd` can seek to.
pub const BLOCK: u64 = 1 << 20;

pub struct Destination {
    folder: PathBuf,
    /// Where the source itself goes, below that folder: the pod's name, and the last part of the source's path.
    root: PathBuf,
}

/// A file on its way.
pub struct Download {
    pub entry: Entry,
    digest: Context,
    bytes: u64,
    /// The number of whole blocks that have come, and their digest.
    checkpoint: (u64, Context),
    tries: u32,
    /// Its name until it is whole, once it has been created.
    partial: Option<PathBuf>,
}

impl Destination {
    /// `root` is the pod's folder, below `folder`.
    pub fn new(folder: &Path, mut root: PathBuf, source: &str) -> Destination {
        root.extend(Path::new(source).file_name());
        Destination { folder: folder.into(), root }
    }

    pub fn describe(&self, name: &str) -> String {
        if name.is_empty() { self.root.file_name().unwrap_or_default().to_string_lossy().into() } else { name.into() }
    }

    /// Makes the folders that lead to the entry, in place of any link or file that is in their way.
    fn path(&self, name: &str) -> io::Result<PathBuf> {
        let below: PathBuf = self.root.join(name).components().collect();
        let mut path = self.folder.clone();
        for part in below.parent().into_iter().flatten() {
            path.push(part);
            make_real_folder(&path)?;
        }
        Ok(self.folder.join(below))
    }

    pub fn make_folder(&self, name: &str) -> io::Result<()> {
        make_real_folder(&self.path(name)?)
    }

    /// Returns false, and makes nothing, unless the link can only lead further down.
    pub fn make_link(&self, name: &str, target: &[u8]) -> io::Result<bool> {
        let Some(target) = str::from_utf8(target).ok().filter(|target| stays_inside(target)) else { return Ok(false) };
        let path = self.path(name)?;
        remove(&path).and_then(|()| symlink(target, &path).map_err(cannot_write(&path))).map(|()| true)
    }

    /// Opens the file for what follows its last whole block.
    pub fn open(&self, download: &mut Download) -> io::Result<Arc<File>> {
        let path = self.path(&download.entry.name)?;
        (download.bytes, download.digest) = (download.checkpoint.0 * BLOCK, download.checkpoint.1.clone());
        let Some(partial) = download.partial.as_ref().filter(|_| download.bytes > 0) else {
            // The file of an earlier copy would pass for this one's.
            remove(&path)?;
            let partial = download.partial.get_or_insert_with(|| unused_partial(&path));
            return create(partial).map(Arc::new);
        };
        let mut file = File::options().write(true).open(partial).map_err(cannot_write(partial))?;
        file.set_len(download.bytes).and_then(|()| file.seek(io::SeekFrom::End(0))).map_err(cannot_write(partial))?;
        Ok(Arc::new(file))
    }

    pub fn complete(&self, download: &Download, file: &File) -> io::Result<()> {
        let (path, Entry { mode, modified, .. }) = (self.path(&download.entry.name)?, &download.entry);
        // These two are a courtesy, which some file systems refuse. A pod does not get to make a file setuid.
        _ = file.set_permissions(Permissions::from_mode(mode & 0o755 | 0o600));
        _ = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(*modified)).map(|time| file.set_modified(time));
        download.partial.as_ref().map_or(Ok(()), |partial| fs::rename(partial, &path)).map_err(cannot_write(&path))
    }
}

/// The pod may have a file that is named as ours would be.
fn unused_partial(path: &Path) -> PathBuf {
    let mut names = std::iter::successors(Some(partial(path)), |path| Some(partial(path)));
    names.find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
}

fn make_real_folder(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => Ok(()),
        Ok(_) | Err(_) => remove(path).and_then(|()| fs::create_dir(path).map_err(cannot_write(path))),
    }
}

impl Download {
    pub fn new(entry: Entry) -> Download {
        let digest = Context::new(&SHA256);
        Download { entry, checkpoint: (0, digest.clone()), digest, bytes: 0, tries: 0, partial: None }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn blocks_kept(&self) -> u64 {
        self.checkpoint.0
    }

    /// Counts the bytes, and returns what writes them. What the file has gained since it was listed is dropped.
    pub fn take_in(&mut self, file: &Arc<File>, mut arrived: Bytes) -> impl FnOnce() -> io::Result<()> + use<> {
        if self.entry.size > 0 {
            arrived.truncate((self.entry.size - self.bytes).try_into().unwrap_or(usize::MAX));
        }
        let mut bytes = &arrived[..];
        while !bytes.is_empty() {
            let (piece, rest) = bytes.split_at(bytes.len().min((BLOCK - self.bytes % BLOCK) as usize));
            self.digest.update(piece);
            (self.bytes, bytes) = (self.bytes + piece.len() as u64, rest);
            if self.bytes.is_multiple_of(BLOCK) && self.entry.size > 0 {
                self.checkpoint = (self.bytes / BLOCK, self.digest.clone());
            }
        }
        let (file, path) = (file.clone(), self.partial.clone().unwrap_or_default());
        move || (&*file).write_all(&arrived).map_err(cannot_write(&path))
    }

    /// If the checksum from the pod is that of what has come, says whether the file has grown meanwhile.
    pub fn agrees_with(&self, said: &[u8]) -> Option<bool> {
        said.starts_with(text::hex(self.digest.clone().finish().as_ref()).as_bytes())
            .then(|| said.ends_with(b"grown\n"))
    }

    /// Returns how often it has been tried.
    pub fn start_again(&mut self) -> u32 {
        self.checkpoint = (0, Context::new(&SHA256));
        self.tries += 1;
        self.tries
    }
}

#[cfg(test)]
mod tests {
    use super::{super::listing::Kind, *};

    fn download(name: &str, size: u64) -> Download {
        Download::new(Entry { name: name.into(), kind: Kind::File, size, mode: 0o104_755, modified: 0 })
    }

    #[test]
    fn nothing_is_written_through_a_link_whoever_made_it() {
        let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let destination = Destination::new(folder.path(), "web".into(), "/var/dumps/");
        for target in [outside.path().to_str().unwrap(), "../..", "a/../../..", ""] {
            assert!(!destination.make_link("link", target.as_bytes()).unwrap(), "{target}");
        }
        destination.make_folder("").unwrap();
        let root = folder.path().join("web/dumps");
        symlink(outside.path(), root.join("folder")).unwrap();
        symlink(outside.path().join("file"), root.join("file")).unwrap();
        for name in ["folder/file", "file"] {
            let download = &mut download(name, 1);
            let file = destination.open(download).unwrap();
            download.take_in(&file, Bytes::copy_from_slice(b"x"))().unwrap();
            assert!(!root.join(name).exists());
            destination.complete(download, &file).unwrap();
            assert_eq!(root.join(name).symlink_metadata().unwrap().permissions().mode(), 0o100_755);
        }
        assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_download_carries_on_from_its_last_whole_block_and_ends_at_the_size_that_was_listed() {
        let (folder, size) = (tempfile::tempdir().unwrap(), 2 * BLOCK as usize + 5);
        let (destination, download) =
            (Destination::new(folder.path(), "web".into(), "dump"), &mut download("", size as u64));
        let mut rng = fastrand::Rng::with_seed(1);
        let content: Vec<_> = (0..size + 9).map(|_| rng.u8(..)).collect();
        let file = destination.open(download).unwrap();
        download.take_in(&file, Bytes::copy_from_slice(&content[..BLOCK as usize + 77]))().unwrap();
        assert_eq!(download.blocks_kept(), 1);
        let file = destination.open(download).unwrap();
        download.take_in(&file, Bytes::copy_from_slice(&content[BLOCK as usize..]))().unwrap();
        let sum = text::hex(ring::digest::digest(&SHA256, &content[..size]).as_ref());
        assert_eq!(download.agrees_with(format!("{sum}  -\ngrown\n").as_bytes()), Some(true));
        destination.complete(download, &file).unwrap();
        assert!(fs::read(folder.path().join("web/dump")).unwrap() == content[..size]);
    }
}
