//! The store for jobs' files: a bucket, or a folder of the operator's own.
//!
//! A key is `PREFIX/CLUSTER/INSTALLATION/GROUP/NAMESPACE/JOB/POD/FILE`. The cluster, the job and the pod go by UIDs, and
//! a file by the hash of its name, so nothing that a pod or a user has written is in a key.

mod address;
mod errors;
mod upload;

use std::{
    io::{self, Seek, SeekFrom},
    path::PathBuf,
    sync::Arc,
};

pub use address::Address;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use object_store::{GetOptions, GetRange, GetResultPayload, ObjectStore, ObjectStoreExt, path::Path};
use tokio::sync::Semaphore;
use tokio_util::io::ReaderStream;
pub use upload::Upload;

use self::errors::{described, in_time};
use crate::{
    api::{Group, job::JobId},
    planner::Manifest,
};

/// It stands for the namespace of a cluster job.
const NO_NAMESPACE: &str = "_cluster";
const MANIFEST: &str = "manifest.json";
const PROBE: &str = "probe";
const LONGEST_MANIFEST: u64 = 8 << 20;

#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    /// Nothing outside this is ever touched.
    root: Path,
    /// The same on the disk, if the store is a folder.
    folder: Option<PathBuf>,
    group: Group,
    /// How many MiB uploads may still take.
    memory: Arc<Semaphore>,
}

/// The keys of one pod of one job.
pub struct PodPrefix {
    store: Store,
    path: Path,
}

impl Store {
    /// `identity` is the cluster's and the installation's. Nothing is sent yet.
    pub fn open(address: &Address, identity: [&str; 2], group: Group) -> Result<Store, String> {
        let (objects, prefix, folder) = address.open()?;
        let root = Path::from_iter(prefix.parts().chain(identity.map(Into::into)));
        let folder = folder.map(|folder| folder.join(root.as_ref()));
        Ok(Store { objects, root, folder, group, memory: Arc::new(Semaphore::new(upload::ALL_MIB)) })
    }

    /// The parts of a key below the root. `scope` is a namespace, or None for cluster jobs.
    fn scope_parts<'a>(&self, scope: Option<&'a str>) -> [&'a str; 2] {
        scope.map_or([Group::Own.name(), NO_NAMESPACE], |namespace| [self.group.name(), namespace])
    }

    fn path(&self, scope: Option<&str>, below: &[&str]) -> Path {
        Path::from_iter(self.root.parts().chain(self.scope_parts(scope).iter().chain(below).map(|it| (*it).into())))
    }

    pub fn of_pod(&self, job: &JobId, pod_uid: &str) -> PodPrefix {
        PodPrefix { store: self.clone(), path: self.path(job.scope(), &[&job.uid, pod_uid]) }
    }

    /// Fails unless the store gives back what it is given.
    pub async fn probe(&self, job: &JobId) -> io::Result<()> {
        self.put_and_compare(&self.path(job.scope(), &[&job.uid, PROBE]), job.uid.to_string().into()).await
    }

    async fn put_and_compare(&self, path: &Path, content: Bytes) -> io::Result<()> {
        in_time(self.objects.put(path, content.clone().into())).await?;
        if self.read_small(path).await? == Some(content) { Ok(()) } else { Err(errors::kept_nothing()) }
    }

    async fn read_small(&self, path: &Path) -> io::Result<Option<Bytes>> {
        match in_time(self.objects.get(path)).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Ok(object) if object.meta.size > LONGEST_MANIFEST => Err(errors::kept_nothing()),
            object => in_time(object?.bytes()).await.map(Some),
        }
    }

    /// The namespaces, and None for cluster jobs, that may have files.
    pub async fn scopes(&self) -> io::Result<Vec<Option<String>>> {
        let folders = self.folders_in(&self.root.clone().join(self.group.name())).await?;
        Ok(folders.into_iter().filter(|it| it != NO_NAMESPACE).map(Some).chain([None]).collect())
    }

    /// The UIDs of the jobs that have anything here.
    pub async fn jobs_in(&self, scope: Option<&str>) -> io::Result<Vec<String>> {
        self.folders_in(&self.path(scope, &[])).await
    }

    async fn folders_in(&self, path: &Path) -> io::Result<Vec<String>> {
        let listed = self.objects.list_with_delimiter(Some(path)).await.map_err(described)?;
        Ok(listed.common_prefixes.iter().filter_map(|it| it.filename().map(String::from)).collect())
    }

    pub async fn remove_job(&self, scope: Option<&str>, uid: &str) -> io::Result<()> {
        // In a folder, what a crash has left of an upload is not listed.
        if let Some(folder) = &self.folder {
            return tokio::fs::remove_dir_all(folder.join(PathBuf::from_iter(self.scope_parts(scope))).join(uid)).await;
        }
        let keys = self.objects.list(Some(&self.path(scope, &[uid]))).map_ok(|object| object.location);
        self.objects.delete_stream(keys.boxed()).try_for_each(async |_| Ok(())).await.map_err(described)
    }
}

impl PodPrefix {
    fn key(&self, name: &str) -> Path {
        self.path.clone().join(name)
    }

    pub async fn upload(&self, name: &str, bytes: u64) -> io::Result<Upload> {
        Upload::begin(
            self.store.objects.clone(),
            self.key(&crate::text::sha256(name)),
            bytes,
            self.store.memory.clone(),
        )
        .await
    }

    pub async fn write_manifest(&self, manifest: &Manifest) -> io::Result<()> {
        self.store.put_and_compare(&self.key(MANIFEST), serde_json::to_vec(manifest)?.into()).await
    }

    pub async fn read_manifest(&self) -> io::Result<Option<Manifest>> {
        let stored = self.store.read_small(&self.key(MANIFEST)).await?;
        stored.map(|bytes| serde_json::from_slice(&bytes).map_err(|_| errors::kept_nothing())).transpose()
    }

    /// The content of the file whose name has this hash, from an offset, and how many bytes that is.
    pub async fn read(&self, name_hash: &str, offset: u64) -> io::Result<(u64, BoxStream<'static, io::Result<Bytes>>)> {
        let options = GetOptions { range: (offset > 0).then_some(GetRange::Offset(offset)), ..GetOptions::default() };
        let object = in_time(self.store.objects.get_opts(&self.key(name_hash), options)).await?;
        let length = object.range.end - object.range.start;
        Ok((
            length,
            match object.payload {
                // The crate would read a file 8 KiB at a time, each on another thread.
                GetResultPayload::File(mut file, _) => {
                    file.seek(SeekFrom::Start(offset))?;
                    ReaderStream::with_capacity(tokio::fs::File::from(file), 256 << 10).boxed()
                }
                GetResultPayload::Stream(stream) => stream.map_err(described).boxed(),
            },
        ))
    }
}
