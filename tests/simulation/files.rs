//! Containers that wait with their files, the store, and an operator's requests to both.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use ejob::operator::{ApiError, FileAnswer, FileRecord, FileRequest, FileWork, JobId, Listing, Manifest, PodRef};
use futures::{FutureExt, future::BoxFuture};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    kubelet,
    outage::Purpose,
    server::Kind,
    world::{State, World, millis, text},
};

pub const CONTAINER_PREFIX: &str = "ejob-files-";
/// Each command leaves one file of this size, and a job may keep this much.
pub const FILE_BYTES: u64 = 10;
pub const MOST_BYTES_OF_A_JOB: u64 = 45;
/// In milliseconds.
const LOOK: u64 = 20_000;
const POLL: u64 = 200;

/// Containers go by their pod's UID and their name.
#[derive(Default)]
pub struct Files {
    pub commands_ended: BTreeSet<(String, String)>,
    pub released: BTreeSet<(String, String)>,
    /// By the UIDs of the job and the pod.
    manifests: BTreeMap<(String, String), Manifest>,
}

/// One operator's way to the pods and the store.
#[derive(Clone)]
pub struct Collector {
    pub world: World,
    pub operator: usize,
}

impl FileWork for Collector {
    fn check(self: Arc<Self>, job: Arc<JobId>) -> BoxFuture<'static, Result<(), ApiError>> {
        async move { self.request(&job, true, 0, |_| Some(())).await }.boxed()
    }

    fn carry_out(
        self: Arc<Self>,
        job: Arc<JobId>,
        pod: PodRef,
        request: FileRequest,
    ) -> BoxFuture<'static, FileAnswer> {
        self.world.note(|| format!("operator {}: {} {request:?}", self.operator, pod.name));
        async move { self.answer(&job, &pod, request).await }.boxed()
    }
}

impl Collector {
    async fn answer(&self, job: &JobId, pod: &PodRef, request: FileRequest) -> FileAnswer {
        let key = (job.uid.to_string(), pod.uid.to_string());
        match request {
            FileRequest::Recall => {
                FileAnswer::Recalled(self.request(job, true, 0, |it| Some(it.files.manifests.get(&key).cloned())).await)
            }
            FileRequest::Look(containers) => {
                let is_due = || have_ended(&self.world.look(), pod, &containers) != Some(false);
                for _ in (0..LOOK / POLL).take_while(|_| !is_due()) {
                    sleep(millis(POLL)).await;
                }
                let listing = |container: &String| Listing {
                    container: container.clone(),
                    entries: vec![("dump".into(), Some(FILE_BYTES))],
                    has_more: false,
                };
                let look = |it: &mut State| {
                    Some(have_ended(it, pod, &containers)?.then(|| containers.iter().map(listing).collect()))
                };
                FileAnswer::Looked(self.request(job, false, 0, look).await)
            }
            FileRequest::Collect(choice) => {
                let files = choice.files.iter().map(|file| FileRecord {
                    name: file.name.clone(),
                    bytes: file.bytes,
                    sha256: kubelet::output(&pod.uid, &file.container),
                });
                let manifest = Manifest { files: files.collect(), problems: choice.problems };
                let takes = self.world.look().rng.choice([50, 50, 3_000, 15_000]).unwrap();
                let collect = |it: &mut State| {
                    let is_released = |name: &String| it.files.released.contains(&(key.1.clone(), name.clone()));
                    (have_ended(it, pod, &choice.containers)? && !choice.containers.iter().any(is_released))
                        .then_some(())?;
                    it.referee.collected(&key.0, &key.1, self.operator, &manifest);
                    it.files.manifests.insert(key.clone(), manifest.clone());
                    Some(manifest)
                };
                FileAnswer::Collected(self.request(job, true, takes, collect).await)
            }
            FileRequest::Release(containers) => {
                let release = |it: &mut State| {
                    it.referee.released(&key.0, &key.1);
                    let running = Vec::from_iter(containers.iter().filter(|name| runs(it, pod, name)));
                    it.files.released.extend(running.iter().map(|name| (key.1.clone(), name.to_string())));
                    (running.len() == containers.len()).then_some(())
                };
                FileAnswer::Released(self.request(job, false, 0, release).await)
            }
        }
    }

    /// The effect gives None if a container has gone. A fault may come before it, or lose its answer.
    async fn request<T>(
        &self,
        job: &JobId,
        needs_the_store: bool,
        takes: u64,
        effect: impl FnOnce(&mut State) -> Option<T>,
    ) -> Result<T, ApiError> {
        let latency = self.world.look().rng.u64(1..80);
        sleep(millis(latency + takes)).await;
        let now = self.world.elapsed();
        let answer = self.world.step(|it| {
            let is_down = it.faults.outages.iter().any(|it| now < it.ends && it.outage.purposes == [Purpose::Files]);
            let [fails_before, fails_after] = [(); 2].map(|()| it.rng.u32(..200) < it.faults.call_percent);
            let answer =
                if is_down && needs_the_store || fails_before { None } else { effect(it).filter(|_| !fails_after) };
            if answer.is_none() {
                it.referee.file_request_failed(&job.uid);
            }
            answer
        });
        self.world.note(|| format!("operator {}: a request about files succeeds: {}", self.operator, answer.is_some()));
        sleep(millis(latency)).await;
        answer.ok_or_else(|| ApiError::unanswered("connection reset"))
    }
}

fn runs(state: &State, pod: &PodRef, container: &str) -> bool {
    let same = |it: &&Value| text(&it["metadata"]["uid"]) == &*pod.uid;
    state
        .server
        .get(Kind::Pod, &pod.name)
        .filter(same)
        .is_some_and(|pod| kubelet::state(pod, container)["running"].is_object())
}

/// Whether all their commands have. None unless all the containers run.
fn have_ended(state: &State, pod: &PodRef, containers: &[String]) -> Option<bool> {
    let has_ended = |name: &String| state.files.commands_ended.contains(&(pod.uid.to_string(), name.clone()));
    containers.iter().all(|name| runs(state, pod, name)).then(|| containers.iter().all(has_ended))
}
