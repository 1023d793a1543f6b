//! `--local`: the operator's planner and executor, with the job and its pages in memory.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::sleep;

use super::watch::CANCELLING;
use crate::{
    api::{Group, job::Job, page::Page, spec::Spec},
    executor::{self, FileWork},
    index::{self, PodIndex, PodSelection},
    planner::{Action, Answer, FileSettings, Planner, Runner, Settings, Step},
    plugin::{
        display::{
            progress::Progress,
            report::{Origin, Report},
        },
        failure::{Result, cannot},
        interrupt::Interrupt,
        session::Session,
    },
    transfer::collect::{Collector, LocalFolder},
};

/// Timers run on the monotonic clock, which stops while a laptop sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

struct Memory {
    job: Job,
    pages: BTreeMap<u32, Arc<Page>>,
}

impl Memory {
    /// Gives back an action that is for the cluster. No write here fails, so no page is ever read.
    fn answer(&mut self, action: Action) -> std::result::Result<Answer, Box<Action>> {
        match action {
            Action::WritePage { page, .. } => {
                self.pages.insert(page.page, page);
                return Ok(Answer::PageWritten(Ok(String::new())));
            }
            Action::WriteStatus { status, .. } => self.job.status = *status,
            Action::WriteFinalizers { finalizers, .. } => self.job.finalizers = finalizers,
            Action::ReadJob => {}
            Action::ReadRecipeAndPolicy { .. }
            | Action::ReadPages
            | Action::ReadPage { .. }
            | Action::Patch { .. }
            | Action::ReadLog { .. }
            | Action::ReadFirstLine { .. }
            | Action::CheckFiles
            | Action::Files { .. }
            | Action::ReadPod { .. } => return Err(action.into()),
        }
        Ok(Answer::Job(Ok(self.job.clone().into())))
    }
}

/// `folder` is where the files go, if the job keeps any.
pub async fn run(session: &Session, job: Job, tail_bytes: usize, folder: Option<LocalFolder>) -> Result<Report> {
    let spec = job.spec.clone().map_err(cannot)?;
    check(session, &spec).await?;
    let (cluster, id) = (&session.cluster.prepaid(), job.id.clone());
    let mut files: Option<Arc<dyn FileWork>> = None;
    if let Some(folder) = folder {
        let streams = session.connection.cluster_for_streams(&session.flags).await?;
        files = Some(Arc::new(Collector::to_folder(session.cluster.clone(), streams, folder)));
    }
    let mut interrupt = Interrupt::catch(true)?;
    let progress = Progress::new(&id.name);
    let runner = Runner::Plugin { tail_bytes };
    let settings =
        Settings { writer: "local".into(), runner, files: Some(FileSettings::default()), ..Settings::default() };
    let mut planner = Planner::start(job.clone(), settings, cluster.now());
    let mut memory = Memory { job, pages: BTreeMap::new() };
    let selection = PodSelection::of(id.scope(), &spec);
    let (mut pods, mut index) = (executor::watch_pods(cluster, &selection), PodIndex::new(&selection));
    let mut requests = FuturesUnordered::new();
    loop {
        let wake = match planner.next(cluster.now(), &|_, _| false) {
            Step::Act(action) => {
                match memory.answer(action) {
                    Ok(answer) => {
                        planner.answered(answer, cluster.now());
                        progress.show(&memory.job.status);
                    }
                    Err(action) => requests.push(executor::execute(
                        cluster.clone(),
                        Group::Own,
                        files.clone(),
                        id.clone(),
                        *action,
                    )),
                }
                continue;
            }
            Step::Wait(time) => time.map_or(LONGEST_SLEEP, |time| cluster.time_until(time).min(LONGEST_SLEEP)),
            Step::Done | Step::Superseded(..) => break,
        };
        tokio::select! {
            biased;
            () = interrupt.first() => {
                progress.note(CANCELLING);
                memory.job.generation += 1;
                memory.job.spec = Ok(Arc::new(Spec { cancel: true, ..Spec::clone(&spec) }));
                planner.job_changed(memory.job.clone());
            }
            Some(answer) = requests.next() => planner.answered(answer, cluster.now()),
            Some(input) = pods.next() => {
                for change in index.apply(input).iter() { index::tell(&mut planner, change, cluster.now()); }
            }
            () = sleep(wake) => {}
        }
    }
    drop(planner);
    let results = memory.pages.into_values().flat_map(|page| Arc::unwrap_or_clone(page).results);
    Ok(Report { origin: Origin::Local, ..Report::of_job(&memory.job, results.collect()) })
}

async fn check(session: &Session, spec: &Spec) -> Result<()> {
    if spec.is_held() {
        return Err(cannot(
            "nothing could resume a job that runs with --local, so it cannot be paused or have parallelism 0",
        ));
    }
    for (verb, resource) in [("patch", "pods/ephemeralcontainers"), ("watch", "pods"), ("get", "pods")] {
        session.require(verb, resource, "to run with --local").await?;
    }
    if spec.narrowing_namespace_selector().is_some() {
        session.require("watch", "namespaces", "to run with --local and --namespace-selector").await?;
    }
    if spec.files.is_some() {
        session.require("get", "pods/exec", "to fetch files with --local").await?;
    }
    match spec.capture_logs {
        Some(_) if spec.is_from_recipe => session.require("get", "pods/log", "to read a recipe's answers").await,
        Some(_) => session.require("get", "pods/log", "unless you pass --no-logs").await,
        None => Ok(()),
    }
}
