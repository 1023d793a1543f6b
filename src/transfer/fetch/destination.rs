//! One pod's folder on this machine. Nothing is written through a link, and no folder takes the place of a file.
//!
//! All of this blocks, and so runs through [`on_disk`].

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, DirBuilder, File, Permissions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, PermissionsExt, symlink},
    },
    panic,
    path::{Path, PathBuf},
};

use tokio::task::spawn_blocking;

use super::{
    backlog::Entry,
    partial::{Partial, is_partial, momentary_name},
    stamp::Stamp,
};

/// We must be able to fill a folder, whatever its mode is to be.
const FOR_THE_OWNER: u32 = 0o700;

pub struct Destination {
    folder: PathBuf,
    /// The permissions that the umask leaves.
    allowed: u32,
}

/// A disk can hang, and limits and signals must still be acted on meanwhile.
pub async fn on_disk<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> T {
    spawn_blocking(job).await.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
}

impl Destination {
    /// Makes `below` in the user's folder. Whatever is in its way is the user's own, and stays.
    pub fn open(users_folder: &Path, below: &Path) -> io::Result<Destination> {
        let mut folder = users_folder.to_owned();
        let about = |path: &Path, error: io::Error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
        };
        for part in below {
            folder.push(part);
            make_folder(&folder, 0o777).map_err(|error| about(&folder, error))?;
        }
        // An earlier copy of / has given the pod's folder that mode.
        let allowed = allowed_permissions(&folder).or_else(|_| allowed_permissions(users_folder));
        Ok(Destination { allowed: allowed.map_err(|error| about(&folder, error))?, folder })
    }

    /// Makes the folders that lead to a pattern's match.
    pub fn make_way_to(&self, entry: &Entry) -> io::Result<()> {
        let mut path = self.folder.clone();
        for part in entry.name.parent().into_iter().flatten() {
            path.push(part);
            make_folder_in_place_of_link(&path, 0o777)?;
        }
        Ok(())
    }

    /// The folder that it is in must have been made by this copy.
    pub fn make_folder(&self, entry: &Entry, stamp: &Stamp) -> io::Result<()> {
        let (path, mode) = (self.path(&entry.name), stamp.permissions() & self.allowed | FOR_THE_OWNER);
        if !make_folder_in_place_of_link(&path, mode)? {
            _ = fs::set_permissions(&path, Permissions::from_mode(mode));
        }
        Ok(())
    }

    /// Gives a folder its time and mode, once it has all its files. Some file systems refuse both.
    pub fn finish_folder(&self, name: &Path, stamp: &Stamp) {
        if let Ok(folder) = File::open(self.path(name)) {
            _ = folder.set_modified(stamp.modified());
            _ = folder.set_permissions(Permissions::from_mode(stamp.permissions() & self.allowed));
        }
    }

    /// Returns false, and makes nothing, if the link may lead out of what is copied.
    pub fn make_link(&self, entry: &Entry, target: &[u8]) -> io::Result<bool> {
        if !stays_inside(target, entry.depth.saturating_sub(1)) {
            return Ok(false);
        }
        let path = self.path(&entry.name);
        let momentary = momentary_name(&path);
        symlink(OsStr::from_bytes(target), &momentary)?;
        fs::rename(&momentary, path).inspect_err(|_| _ = fs::remove_file(&momentary)).map(|()| true)
    }

    pub fn save(&self, entry: &Entry, stamp: &Stamp, content: &[u8]) -> io::Result<()> {
        let partial = Partial::for_a_moment(self.path(&entry.name), stamp)?;
        partial.append(0, content).inspect_err(|_| partial.discard())?;
        partial.complete(stamp)
    }

    pub fn begin(&self, entry: &Entry, stamp: &Stamp) -> io::Result<Partial> {
        let path = self.path(&entry.name);
        if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        Partial::named_after(path, stamp)
    }

    /// What the folder has besides these names, which are each ended by NUL.
    pub fn others_in(&self, folder: &Entry, names: &[u8]) -> Vec<PathBuf> {
        let mut here = fs::read_dir(self.path(&folder.name)).into_iter().flatten().flatten().peekable();
        let names = HashSet::<_>::from_iter(here.peek().map(|_| names.split(|byte| *byte == 0)).into_iter().flatten());
        let others = here.map(|it| it.file_name()).filter(|name| !names.contains(name.as_bytes()) && !is_partial(name));
        others.map(|name| folder.name.join(name)).collect()
    }

    /// What matches the pattern here, and is not among the pod's matches.
    pub fn other_matches(&self, pattern: &str, matches: &HashSet<PathBuf>) -> Vec<PathBuf> {
        let pattern = format!("{}/{pattern}", glob::Pattern::escape(&self.folder.to_string_lossy()));
        let as_a_shell = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let depth = self.folder.components().filter(|it| *it != std::path::Component::CurDir).count();
        let here = glob::glob_with(&pattern, as_a_shell).into_iter().flatten().flatten();
        let names = here.map(|path| PathBuf::from_iter(path.iter().filter(|part| *part != ".").skip(depth)));
        names.filter(|name| !matches.contains(name) && !name.file_name().is_some_and(is_partial)).collect()
    }

    fn path(&self, name: &Path) -> PathBuf {
        self.folder.join(name).components().collect()
    }
}

/// Returns whether it is new.
fn make_folder(path: &Path, mode: u32) -> io::Result<bool> {
    match DirBuilder::new().mode(mode).create(path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        Err(_) if path.symlink_metadata()?.is_dir() => Ok(false),
        Err(_) => {
            Err(io::Error::new(io::ErrorKind::NotADirectory, "it is to be a folder, and a file or link has its name"))
        }
    }
}

/// Below the pod's folder, a link is an earlier copy's.
fn make_folder_in_place_of_link(path: &Path, mode: u32) -> io::Result<bool> {
    match make_folder(path, mode) {
        Err(_) if path.is_symlink() => fs::remove_file(path).and_then(|()| make_folder(path, mode)),
        made => made,
    }
}

/// The umask can be read only by changing it, which would race with other threads. A new folder shows it.
fn allowed_permissions(folder: &Path) -> io::Result<u32> {
    let probe =
        tempfile::Builder::new().prefix(".ejob-").permissions(Permissions::from_mode(0o777)).tempdir_in(folder)?;
    Ok(probe.path().metadata()?.permissions().mode() & 0o777)
}

/// Whether a link can only lead to what is at most `levels` folders above its own. It may go up only before it goes down,
/// since what it goes down into may be another link.
fn stays_inside(target: &[u8], levels: usize) -> bool {
    let parts = Vec::from_iter(target.split(|byte| *byte == b'/').filter(|part| !part.is_empty() && *part != b"."));
    let ups = parts.iter().take_while(|part| **part == b"..").count();
    target.first().is_some_and(|first| *first != b'/') && ups <= levels && !parts[ups..].contains(&&b".."[..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_kept_if_it_cannot_lead_out() {
        for target in ["old", "./old", "d/", ".", "..data/conf", "../a/./b", "./..//a"] {
            assert!(stays_inside(target.as_bytes(), 1), "{target}");
        }
        for target in ["", "/etc", "//etc", "../..", "./../../a", "link/..", "a/../../b"] {
            assert!(!stays_inside(target.as_bytes(), 1), "{target}");
        }
    }
}
