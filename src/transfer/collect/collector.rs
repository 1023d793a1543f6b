//! Carries out a planner's requests about files, through `pods/exec`.

use std::{io, sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, join_all, try_join_all},
};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
    task::spawn_blocking,
    time::sleep,
};
use tracing::warn;

use super::{
    FileCopy, Keeper, LocalFolder, NotCopied,
    home::{self, Signal, as_error},
};
use crate::{
    api::{
        error::ApiError,
        files::{CONTAINER_PREFIX, FileRecord},
        job::JobId,
        pod::{ContainerState, Pod},
    },
    executor::{self, Cluster, FileWork, exec::Cut},
    planner::{
        Choice, Chosen, FileAnswer, FileRequest, Listing, Manifest, PodRef,
        keep_files::{HOME, PATIENCE},
        problem,
    },
    transfer::{held_shell::HeldShell, store::Store},
};

/// One look waits this long for a command to end. That is less than a connection may be quiet.
const LOOK_SECONDS: u32 = 20;
/// Each request has a thread and a stream.
const MOST_AT_ONCE: usize = 128;
/// A copy is given up after this many broken streams in a row with nothing gained between them.
const MOST_BREAKS: u32 = 2;

pub struct Collector {
    cluster: Cluster,
    /// The client for `pods/exec`.
    streams: Cluster,
    place: Place,
    /// Copies have turns of their own, so that a long one keeps no other container from being looked at or released.
    turns: [Semaphore; 2],
}

enum Place {
    /// With the name of the admission policy that keeps the operator out of other containers.
    Store(Store, String),
    Folder(LocalFolder),
}

/// One request's work in one pod.
struct InPod {
    collector: Arc<Collector>,
    job: Arc<JobId>,
    pod: PodRef,
}

impl Collector {
    pub fn to_store(cluster: Cluster, store: Store, policy: String) -> Collector {
        Collector::new(cluster.clone(), cluster, Place::Store(store, policy))
    }

    pub fn to_folder(cluster: Cluster, streams: Cluster, folder: LocalFolder) -> Collector {
        Collector::new(cluster, streams, Place::Folder(folder))
    }

    fn new(cluster: Cluster, streams: Cluster, place: Place) -> Collector {
        Collector { cluster, streams, place, turns: [(); 2].map(|()| Semaphore::new(MOST_AT_ONCE)) }
    }

    async fn require_policy(&self) -> Result<(), ApiError> {
        let Place::Store(_, name) = &self.place else { return Ok(()) };
        let missing = || {
            ApiError::unanswered(format!(
                "the admission policy {name} is not in force, and the operator never execs without it"
            ))
        };
        executor::policy_in_force(&self.cluster, name).await?.map(drop).ok_or_else(missing)
    }
}

impl FileWork for Collector {
    fn check(self: Arc<Self>, job: Arc<JobId>) -> BoxFuture<'static, Result<(), ApiError>> {
        let check = async move {
            let Place::Store(store, _) = &self.place else { return Ok(()) };
            let checked = async {
                self.require_policy().await?;
                store.probe(&job).await.map_err(unanswered)
            };
            checked.await.inspect_err(|error| warn!(job = %job, "cannot collect files: {error}"))
        };
        check.boxed()
    }

    /// The work gets a thread, so that hashing and decrypting a dump hold up no other job.
    fn carry_out(
        self: Arc<Self>,
        job: Arc<JobId>,
        pod: PodRef,
        request: FileRequest,
    ) -> BoxFuture<'static, FileAnswer> {
        let work = async move {
            let _turn = self.turns[usize::from(matches!(request, FileRequest::Collect(_)))].acquire().await;
            let interrupted = request.failed(ApiError::unanswered("the work was interrupted"));
            let (work, runtime) = (InPod { collector: self.clone(), job, pod }, Handle::current());
            let (mut sender, answer) = oneshot::channel();
            spawn_blocking(move || {
                runtime.block_on(async move {
                    let answer = tokio::select! {
                        answer = work.answer(request) => answer,
                        () = sender.closed() => return,
                    };
                    _ = sender.send(answer);
                });
            });
            answer.await.unwrap_or(interrupted)
        };
        work.boxed()
    }
}

impl InPod {
    async fn answer(&self, request: FileRequest) -> FileAnswer {
        match request {
            FileRequest::Recall => FileAnswer::Recalled(self.logged(self.recall().await)),
            FileRequest::Look(containers) => FileAnswer::Looked(self.look(&containers).await),
            FileRequest::Collect(choice) => FileAnswer::Collected(self.logged(tokio::select! {
                collected = self.collect(&choice) => collected,
                never = self.keep_waiting(&choice.containers) => never,
            })),
            FileRequest::Release(containers) => FileAnswer::Released(self.signal(&containers, Signal::Release).await),
        }
    }

    fn logged<T>(&self, answer: Result<T, ApiError>) -> Result<T, ApiError> {
        answer.inspect_err(|error| warn!(job = %self.job, pod = self.pod.name, "cannot collect files: {error}"))
    }

    async fn recall(&self) -> Result<Option<Manifest>, ApiError> {
        let Place::Store(store, _) = &self.collector.place else { return Ok(None) };
        store.of_pod(&self.job, &self.pod.uid).read_manifest().await.map_err(unanswered)
    }

    async fn look(&self, containers: &[String]) -> Result<Option<Vec<Listing>>, ApiError> {
        let look = async |container: &String| {
            let mut shell = self.enter(container).await?;
            let listing = home::await_files(&mut shell, HOME, container, LOOK_SECONDS).await;
            shell.close().await;
            listing
        };
        Ok(try_join_all(containers.iter().map(look)).await?.into_iter().collect())
    }

    async fn signal(&self, containers: &[String], signal: Signal) -> Result<(), ApiError> {
        let tell = async |container: &String| {
            let mut shell = self.enter(container).await?;
            let told = home::signal(&mut shell, HOME, signal).await;
            shell.close().await;
            told
        };
        join_all(containers.iter().map(tell)).await.into_iter().collect()
    }

    /// A copy may take longer than a container waits.
    async fn keep_waiting<T>(&self, containers: &[String]) -> T {
        loop {
            sleep(PATIENCE / 4).await;
            _ = self.signal(containers, Signal::KeepWaiting).await;
        }
    }

    async fn collect(&self, choice: &Choice) -> Result<Manifest, ApiError> {
        let keeper = match &self.collector.place {
            Place::Store(store, _) => Keeper::Store(store.of_pod(&self.job, &self.pod.uid)),
            Place::Folder(folder) => {
                let namespace = if self.job.scope().is_some() { "" } else { &self.pod.namespace };
                Keeper::Folder(folder.of_pod(namespace, &self.pod.name, &self.pod.uid).map_err(unanswered)?)
            }
        };
        let mut manifest = Manifest { files: Vec::new(), problems: choice.problems.clone() };
        for files in choice.files.chunk_by(|a, b| a.container == b.container) {
            let mut shell = None;
            for file in files {
                match self.copy(file, &keeper, &mut shell).await {
                    Ok(record) => manifest.files.push(record),
                    Err(NotCopied::Flawed(why)) => manifest.problems.push(problem(&file.name, &why)),
                    // Somebody at a terminal will not wait for their disk to get room.
                    Err(NotCopied::Cut(Cut::Sink(error))) if matches!(keeper, Keeper::Folder(_)) => {
                        manifest.problems.push(problem(&file.name, &error.to_string()));
                    }
                    Err(NotCopied::Cut(Cut::Stream(_)))
                        if !manifest.files.is_empty() && self.has_lost(&file.container).await =>
                    {
                        return self.salvage(manifest, choice, &keeper).await;
                    }
                    Err(NotCopied::Cut(cut)) => return Err(as_error(cut)),
                }
            }
            if let Some(shell) = shell {
                shell.close().await;
            }
        }
        // A file may have gone because another operator has collected it. That one's manifest must then stand.
        if manifest.files.len() < choice.files.len() && self.look(&choice.containers).await?.is_none() {
            return Err(ApiError::unanswered("the container is no longer waiting with its files"));
        }
        if let Keeper::Store(prefix) = &keeper {
            prefix.write_manifest(&manifest).await.map_err(unanswered)?;
        }
        Ok(manifest)
    }

    /// Whether the container has surely ended.
    async fn has_lost(&self, container: &str) -> bool {
        match executor::read_pod(&self.collector.cluster, &self.pod).await {
            Ok((pod, _)) => {
                let has_exited =
                    pod.ephemeral(container).is_some_and(|it| matches!(it.state, ContainerState::Exited(_)));
                has_exited || pod.uid != self.pod.uid
            }
            Err(error) => error.is_not_found(),
        }
    }

    /// Keeps the files that were copied before their container ended. If another operator has ended it, that one has
    /// written its manifest first.
    async fn salvage(&self, mut manifest: Manifest, choice: &Choice, keeper: &Keeper) -> Result<Manifest, ApiError> {
        if let Some(theirs) = self.recall().await? {
            return Ok(theirs);
        }
        let lost = choice.files.iter().filter(|file| manifest.files.iter().all(|kept| kept.name != file.name));
        let lost = Vec::from_iter(lost.map(|file| problem(&file.name, "its container ended first")));
        manifest.problems.extend(lost);
        if let Keeper::Store(prefix) = keeper {
            prefix.write_manifest(&manifest).await.map_err(unanswered)?;
        }
        Ok(manifest)
    }

    /// `shell` is one in the file's container that is ready for a line, before and after.
    async fn copy(
        &self,
        file: &Chosen,
        keeper: &Keeper,
        shell: &mut Option<HeldShell>,
    ) -> Result<FileRecord, NotCopied> {
        let (mut copy, mut breaks) = (FileCopy::new(file.clone(), keeper.begin(file).await.map_err(Cut::Sink)?), 0);
        loop {
            let before = copy.saved();
            match self.carry_on(&mut copy, &file.container, shell).await {
                Ok(()) => return Ok(copy.finish().await.map_err(Cut::Sink)?),
                Err(NotCopied::Cut(Cut::Stream(_))) if copy.saved() > before => breaks = 0,
                Err(NotCopied::Cut(Cut::Stream(_))) if breaks < MOST_BREAKS => breaks += 1,
                Err(not_copied) => {
                    copy.abandon().await;
                    return Err(not_copied);
                }
            }
            sleep(Duration::from_millis(200) * breaks).await;
        }
    }

    async fn carry_on(
        &self,
        copy: &mut FileCopy,
        container: &str,
        kept: &mut Option<HeldShell>,
    ) -> Result<(), NotCopied> {
        let broken = |error: ApiError| Cut::Stream(error.message);
        let mut shell = match kept.take() {
            Some(shell) => shell,
            None => {
                let mut shell = self.enter(container).await.map_err(broken)?;
                home::signal(&mut shell, HOME, Signal::KeepWaiting).await.map_err(broken)?;
                shell
            }
        };
        let copied = copy.carry_on(&mut shell).await;
        *kept = Some(shell).filter(|_| !matches!(copied, Err(NotCopied::Cut(_))));
        copied
    }

    /// An exec goes by the pod's name and takes no precondition, so the pod is read before and after.
    async fn enter(&self, container: &str) -> Result<HeldShell, ApiError> {
        let ((), pod) = futures::try_join!(self.collector.require_policy(), self.read_pod(container))?;
        let mut shell = HeldShell::open(&self.collector.streams, &pod, container).await?;
        self.read_pod(container).await?;
        home::prepare(&mut shell).await?;
        Ok(shell)
    }

    /// Fails unless the pod is the same one, and the container is the job's.
    async fn read_pod(&self, container: &str) -> Result<Arc<Pod>, ApiError> {
        let (pod, _) = executor::read_pod(&self.collector.cluster, &self.pod).await?;
        let is_the_jobs = pod.ephemeral(container).is_some_and(|it| it.job.as_deref() == Some(&self.job.uid));
        match pod.uid == self.pod.uid && is_the_jobs && container.starts_with(CONTAINER_PREFIX) {
            true => Ok(pod),
            false => Err(ApiError::unanswered("the pod was replaced by another of its name")),
        }
    }
}

fn unanswered(error: io::Error) -> ApiError {
    ApiError::unanswered(error.to_string())
}
