//! A job's files on this machine: `FOLDER/POD/NAME`.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use tempfile::TempPath;
use tokio::{
    fs::File,
    io::{AsyncWriteExt, BufWriter},
};

use crate::api::{files::is_fit_name, names};

pub struct LocalFolder {
    path: PathBuf,
    /// The UID of the pod that each folder is for.
    owners: Mutex<HashMap<PathBuf, String>>,
}

impl LocalFolder {
    /// A folder that cannot be written is found here, before anything runs.
    pub fn open(path: &Path) -> io::Result<LocalFolder> {
        fs::create_dir_all(path).and_then(|()| tempfile::tempfile_in(path)).map_err(about(path))?;
        Ok(LocalFolder { path: path.into(), owners: Mutex::default() })
    }

    /// `namespace` is empty if all the pods have the same. A second pod of one name gets its UID after that.
    pub fn of_pod(&self, namespace: &str, name: &str, uid: &str) -> io::Result<PathBuf> {
        let checked = |name: &str| names::subdomain(name).map_err(io::Error::other);
        let parent = if namespace.is_empty() { self.path.clone() } else { self.path.join(checked(namespace)?) };
        let (folder, mut owners) =
            (parent.join(checked(name)?), self.owners.lock().unwrap_or_else(PoisonError::into_inner));
        let is_first = owners.entry(folder.clone()).or_insert(uid.into()) == uid;
        Ok(if is_first { folder } else { parent.join(format!("{name}_{}", checked(uid)?)) })
    }
}

/// Only the user can read it, since a dump holds secrets. It goes if it is dropped before it is finished.
pub struct LocalFile {
    file: BufWriter<File>,
    partial: TempPath,
    path: PathBuf,
}

impl LocalFile {
    pub fn create(folder: &Path, name: &str) -> io::Result<LocalFile> {
        if !is_fit_name(name) {
            return Err(io::Error::other("the file's name could lead out of the folder"));
        }
        let path = folder.join(name);
        let parent = path.parent().unwrap_or(folder);
        let partial =
            fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().suffix(".partial").tempfile_in(parent));
        let (file, partial) = partial.map_err(about(&path))?.into_parts();
        Ok(LocalFile { file: BufWriter::with_capacity(1 << 20, file.into()), partial, path })
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes).await.map_err(about(&self.path))
    }

    /// Gives it its name. An earlier file of that name may be the only copy of a dump, and becomes `NAME.~1~`, as under `cp --backup`.
    pub async fn finish(mut self) -> io::Result<()> {
        self.file.flush().await.map_err(about(&self.path))?;
        if self.path.is_file() {
            let mut backups = (1..).map(|number| self.path.with_added_extension(format!("~{number}~")));
            let backup = backups.find(|path| !path.exists()).unwrap_or_default();
            fs::rename(&self.path, backup).map_err(about(&self.path))?;
        }
        self.partial.persist(&self.path).map_err(|it| about(&self.path)(it.error))
    }
}

fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_earlier_file_of_the_same_name_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        for content in ["first", "second", "third"] {
            let mut file = LocalFile::create(folder.path(), "heap.gz").unwrap();
            file.write(content.as_bytes()).await.unwrap();
            file.finish().await.unwrap();
        }
        let saved =
            ["heap.gz.~1~", "heap.gz.~2~", "heap.gz"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
        assert_eq!(saved, ["first", "second", "third"]);
    }
}
