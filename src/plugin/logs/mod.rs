//! `logs`: each container's whole log from its pod, or what was stored of it when the pod has gone.

mod sink;

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet, VecDeque},
    io,
    time::Duration,
};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, FuturesUnordered},
};
use http_body_util::BodyExt;
use kube::runtime::watcher::Event;

use self::sink::Sinks;
use super::{
    cli::Logs,
    failure::{Result, cannot, trying_to},
    follow::{self, News},
    session::{Session, StoredJob, no_client},
    show::{complain, text::one_line},
};
use crate::{
    api::{
        Uid,
        page::ContainerRecord,
        pod::{ContainerState, Pod, WirePod},
    },
    executor::{self, Cluster, Selection},
    index::{PodIndex, WatchedPod},
    planner::ApiError,
};

/// Each is a connection and may be a file, and macOS allows a process 256 of those.
const MOST_FOLLOWED: usize = 100;
/// Lines are printed pod by pod, but files need no order.
const FILES_AT_ONCE: usize = 16;

/// Once the job has finished, a log that is quiet for this long is of a command that was left running.
const QUIET: Duration = Duration::from_secs(3);

/// One container of one pod.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Source {
    pod: String,
    uid: Uid,
    container: String,
}

/// The inner error is that the log could not be opened, so nothing of it has been written.
type Copied = io::Result<std::result::Result<(), ApiError>>;

struct Reader<'a> {
    session: &'a Session,
    /// For streams that may be quiet for long.
    patient: Cluster,
    sinks: Sinks,
    /// Until the job has finished.
    follow: Cell<bool>,
    /// How many logs are missing or broke off.
    incomplete: Cell<usize>,
}

pub async fn show(session: &Session, flags: &Logs) -> Result<()> {
    let mut stored = session.find_job(&flags.job).await?;
    let several = stored.job.spec.as_ref().is_ok_and(|spec| spec.containers().len() > 1);
    let sinks = Sinks::new(flags.output_dir.clone(), several)?;
    let follow = Cell::new(flags.follow && !stored.job.status.is_finished());
    // Each client runs the kubeconfig's credential plugin, so there is a second only when it is needed.
    let patient = match follow.get() {
        true => Cluster::connect_patiently(session.config.clone()).map_err(no_client)?,
        false => session.cluster.clone(),
    };
    let (reader, mut shown) = (Reader { session, patient, sinks, follow, incomplete: Cell::new(0) }, HashSet::new());
    reader.follow(&mut stored, &mut shown).await?;
    reader.rest(&stored, &shown, if flags.output_dir.is_some() { FILES_AT_ONCE } else { 1 }).await?;
    match reader.incomplete.get() {
        0 => Ok(()),
        count => Err(cannot(format!("{count} of the logs could not be read in full"))),
    }
}

fn warn(source: &Source, problem: &str) {
    complain(&one_line(&format!("{}: {problem}", source.pod), 600));
}

/// The job's containers in this pod that have started.
fn sources<'a>(pod: &'a Pod, job: &'a str) -> impl Iterator<Item = Source> + 'a {
    let has_started =
        |state: &ContainerState| matches!(state, ContainerState::Running { .. } | ContainerState::Exited(_));
    let ours = pod.ephemeral.iter().filter(move |it| it.job.as_deref() == Some(job) && has_started(&it.state));
    ours.map(|it| Source { pod: pod.name.to_string(), uid: pod.uid.clone(), container: it.name.to_string() })
}

impl Reader<'_> {
    /// Until the job has finished and the logs that were begun have ended.
    async fn follow(&self, stored: &mut StoredJob, shown: &mut HashSet<Source>) -> Result<()> {
        let namespace = Selection::all_in(Some(self.session.namespace.as_str().into()));
        let mut pods = executor::watch::<WatchedPod>(&self.session.cluster, &PodIndex::resource(), &namespace).boxed();
        let (mut news, uid) = (follow::news(self.session, stored), stored.job.id.uid.clone());
        let (mut seen, mut queue, mut streams) = (HashSet::new(), VecDeque::new(), FuturesUnordered::new());
        while self.follow.get() || !streams.is_empty() {
            let is_over = !self.follow.get();
            tokio::select! {
                Some((source, copied)) = streams.next() => {
                    // One that could not be opened is tried again at the end.
                    if Copied::from(copied)?.is_ok() {
                        shown.insert(source);
                    }
                }
                Some(news) = news.next(), if !is_over => {
                    if let News::Changed(job) = news? {
                        self.follow.set(!job.status.is_finished());
                        stored.job = *job;
                    }
                }
                Some(event) = pods.next(), if !is_over => match event {
                    Ok(Event::Apply(watched) | Event::InitApply(watched)) => {
                        queue.extend(sources(&watched.pod, &uid).filter(|source| seen.insert(source.clone())));
                    }
                    Err(error) if error.code == Some(403) => return Err(trying_to("watch the pods")(error)),
                    _ => {}
                },
            }
            while streams.len() < MOST_FOLLOWED
                && let Some(source) = queue.pop_front()
            {
                streams.push(async move {
                    let copied = self.copy(&source).await;
                    (source, copied)
                });
            }
        }
        Ok(())
    }

    /// All that has not been shown, by pod name.
    async fn rest(&self, stored: &StoredJob, shown: &HashSet<Source>, at_once: usize) -> Result<()> {
        // Whether each is in a pod that exists, and what was stored of it.
        let mut logs = BTreeMap::<Source, (bool, ContainerRecord)>::new();
        for record in self.session.report(stored).await?.results {
            for container in record.containers.into_iter().filter(ContainerRecord::has_started) {
                let source =
                    Source { pod: record.pod.clone(), uid: record.uid.clone(), container: container.name.clone() };
                logs.insert(source, (false, container));
            }
        }
        let note =
            |pod: WirePod| sources(&pod.into(), &stored.job.id.uid).for_each(|it| logs.entry(it).or_default().0 = true);
        let unlisted = self.session.list_pods("", note).await.err();
        let rest = stream::iter(logs.iter().filter(|(source, _)| !shown.contains(source)).map(Ok));
        let shown = rest.try_for_each_concurrent(at_once, |(source, (is_there, record))| {
            self.whole(source, *is_there, unlisted.as_ref(), record)
        });
        Ok(shown.await?)
    }

    /// From the record if that has all of it, or else from the pod, or else as much as the record has.
    async fn whole(
        &self,
        source: &Source,
        is_there: bool,
        unlisted: Option<&ApiError>,
        record: &ContainerRecord,
    ) -> io::Result<()> {
        let is_whole = record.exit_code.is_some() && !record.log_truncated && record.log_error.is_empty();
        // Bytes that were not UTF-8 have been replaced in what is stored.
        let is_exact = is_whole && record.log.as_ref().is_some_and(|log| !log.contains(char::REPLACEMENT_CHARACTER));
        let mut error = unlisted.cloned();
        if is_there && !is_exact {
            match self.copy(source).await? {
                Ok(()) => return Ok(()),
                Err(refusal) => error = Some(refusal),
            }
        }
        if let Some(log) = &record.log {
            let mut sink = self.sinks.open(source)?;
            sink.write(log.as_bytes())?;
            sink.close()?;
        }
        if record.log.is_none() || !is_whole {
            // What was stored is all there is of a pod that has gone.
            self.incomplete.update(|count| count + usize::from(record.log.is_none() || error.is_some()));
            let what = if record.log.is_some() { "this is only the part that was stored" } else { "no log was stored" };
            warn(source, &format!("{}; {what}", error.as_ref().map_or("the pod has gone", |it| &it.message)));
        }
        Ok(())
    }

    async fn copy(&self, source: &Source) -> Copied {
        let (Source { pod, container, .. }, follow) = (source, self.follow.get());
        let path = format!(
            "/api/v1/namespaces/{}/pods/{pod}/log?container={container}&follow={follow}",
            self.session.namespace
        );
        let cluster = if follow { &self.patient } else { &self.session.cluster };
        let mut body = match cluster.open(&path).await {
            Ok(body) => body,
            Err(error) => return Ok(Err(error)),
        };
        let mut sink = self.sinks.open(source)?;
        loop {
            let is_over = follow && !self.follow.get();
            match tokio::time::timeout(QUIET, body.frame()).await {
                Ok(Some(Ok(frame))) => sink.write(&frame.into_data().unwrap_or_default())?,
                Ok(Some(Err(error))) => {
                    warn(source, &format!("its log broke off: {error}"));
                    self.incomplete.update(|count| count + 1);
                    break;
                }
                Ok(None) => break,
                Err(_) if is_over => break warn(source, "the job has finished, but its command may still run"),
                Err(_) => {}
            }
        }
        sink.close().map(Ok)
    }
}
