//! Where one pod's files go.

use std::{io, path::PathBuf};

use super::local_folder::LocalFile;
use crate::{
    planner::Chosen,
    transfer::store::{PodPrefix, Upload},
};

pub enum Keeper {
    Store(PodPrefix),
    /// The pod's own folder on this machine.
    Folder(PathBuf),
}

/// A file that has no name until it is whole.
pub enum Writer {
    Upload(Upload),
    Local(Box<LocalFile>),
}

impl Keeper {
    pub async fn begin(&self, file: &Chosen) -> io::Result<Writer> {
        Ok(match self {
            Keeper::Store(prefix) => Writer::Upload(prefix.upload(&file.name, file.bytes).await?),
            Keeper::Folder(folder) => Writer::Local(LocalFile::create(folder, &file.name)?.into()),
        })
    }
}

impl Writer {
    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Writer::Upload(upload) => upload.write(bytes).await,
            Writer::Local(file) => file.write(bytes).await,
        }
    }

    pub async fn finish(self) -> io::Result<()> {
        match self {
            Writer::Upload(upload) => upload.finish().await,
            Writer::Local(file) => file.finish().await,
        }
    }

    pub async fn abandon(self) {
        match self {
            Writer::Upload(upload) => upload.abandon().await,
            Writer::Local(_) => {}
        }
    }
}
