//! `logs`: each container's whole log from its pod, or what was stored of it when the pod has gone.

mod sink;

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    io::Write,
};

use futures::{StreamExt, stream::FuturesUnordered};
use http_body_util::BodyExt;
use kube::runtime::watcher::Event;

use self::sink::Sinks;
use super::{
    cli::Logs,
    failure::{Result, cannot, trying_to},
    follow::{self, News},
    session::{Session, StoredJob, no_client},
    show::text::one_line,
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

/// Each is a connection.
const MOST_FOLLOWED: usize = 200;

/// One container of one pod.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Source {
    pod: String,
    uid: Uid,
    container: String,
}

struct Reader<'a> {
    session: &'a Session,
    /// For streams that may be quiet for long.
    patient: Cluster,
    sinks: Sinks,
    follow: bool,
}

pub async fn show(session: &Session, flags: &Logs) -> Result<()> {
    let mut stored = session.find_job(&flags.job).await?;
    let several = stored.job.spec.as_ref().is_ok_and(|spec| spec.containers().len() > 1);
    let patient = Cluster::connect_patiently(session.config.clone()).map_err(no_client)?;
    let reader = Reader { session, patient, sinks: Sinks::new(flags.output_dir.clone(), several)?, follow: false };
    let mut shown = HashSet::new();
    let reader = if flags.follow && !stored.job.status.is_finished() {
        let reader = Reader { follow: true, ..reader };
        reader.follow(&mut stored, &mut shown).await?;
        Reader { follow: false, ..reader }
    } else {
        reader
    };
    reader.rest(&stored, &shown).await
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
        while !stored.job.status.is_finished() || !streams.is_empty() {
            let is_over = stored.job.status.is_finished();
            tokio::select! {
                Some((source, copied)) = streams.next() => {
                    // One that could not be opened is tried again at the end.
                    if Result::<std::result::Result<(), ApiError>>::from(copied)?.is_ok() {
                        shown.insert(source);
                    }
                }
                Some(news) = news.next(), if !is_over => {
                    if let News::Changed(job) = news? {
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
    async fn rest(&self, stored: &StoredJob, shown: &HashSet<Source>) -> Result<()> {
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
        let listed = self.session.list_pods("", note).await;
        let mut missing = 0;
        for (source, (is_there, record)) in logs.iter().filter(|(source, _)| !shown.contains(source)) {
            // Bytes that were not UTF-8 have been replaced in what is stored.
            let is_whole = record.exit_code.is_some() && !record.log_truncated && record.log_error.is_empty();
            let why = match record.log.as_ref().filter(|log| is_whole && !log.contains(char::REPLACEMENT_CHARACTER)) {
                Some(_) => String::new(),
                None if *is_there => match self.copy(source).await? {
                    Ok(()) => continue,
                    Err(error) => error.message,
                },
                None => listed.as_ref().map_or_else(|error| error.message.clone(), |()| "the pod has gone".into()),
            };
            if let Some(log) = &record.log {
                let mut sink = self.sinks.open(source)?;
                sink.write(log.as_bytes())?;
                sink.close()?;
            }
            missing += usize::from(record.log.is_none());
            if record.log.is_none() || !is_whole {
                let what =
                    if record.log.is_some() { "this is only the part that was stored" } else { "no log was stored" };
                _ = writeln!(std::io::stderr(), "{}", one_line(&format!("{}: {why}; {what}", source.pod), 600));
            }
        }
        match missing {
            0 => Ok(()),
            _ => Err(cannot(format!("{missing} of {} logs could not be read", logs.len()))),
        }
    }

    /// The inner error is that the log could not be opened, so nothing of it has been written.
    async fn copy(&self, source: &Source) -> Result<std::result::Result<(), ApiError>> {
        let Source { pod, container, .. } = source;
        let path = format!(
            "/api/v1/namespaces/{}/pods/{pod}/log?container={container}&follow={}",
            self.session.namespace, self.follow
        );
        let cluster = if self.follow { &self.patient } else { &self.session.cluster };
        let mut body = match cluster.open(&path).await {
            Ok(body) => body,
            Err(error) => return Ok(Err(error)),
        };
        let mut sink = self.sinks.open(source)?;
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|error| cannot(format!("the log of pod {pod} broke off: {error}")))?;
            sink.write(&frame.into_data().unwrap_or_default())?;
        }
        sink.close()?;
        Ok(Ok(()))
    }
}
