//! `logs` shows each container's log as far as the node still has it, or the stored part of the log if the pod has
//! gone.

mod rotation;
mod sink;
mod source;

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, HashSet, VecDeque},
    io,
    sync::Arc,
    time::Duration,
};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, FuturesUnordered},
};
use http_body_util::BodyExt;
use k8s_openapi::jiff::Timestamp;
use kube::{api::LogParams, runtime::watcher::Event};

use self::{
    rotation::{Size, Start},
    sink::Sinks,
    source::{Source, sources},
};
use crate::{
    api::{
        error::ApiError,
        page::{ContainerRecord, ROTATED},
        pod::{Pod, WirePod},
        spec::Spec,
    },
    executor::{
        self, Cluster, Collection,
        logs::{COMPLAINT_BYTES, ContainerLog, check_end, first_line},
    },
    index::{Input, PodSelection},
    plugin::{
        choice::listing,
        display::{
            caveats::{USE_EXEC, note_answers},
            progress::Progress,
            terminal::{complain, one_line},
        },
        failure::{Result, cannot, trying_to},
        flags::commands::Logs,
        job::{stored::StoredJob, watch},
        session::Session,
    },
};

/// Each log that is followed is a connection and may be a file, and macOS allows a process 256 of those.
const MOST_FOLLOWED: usize = 100;
/// Lines are printed pod by pod, but files need no order.
const FILES_AT_ONCE: usize = 16;

/// Once the job has finished, a log that is quiet for this long is taken to belong to a command that was left running.
const QUIET: Duration = Duration::from_secs(3);

/// What is known of a container besides its log.
#[derive(Default)]
struct Known {
    /// Whether the container's pod still exists.
    is_there: bool,
    started: Option<Timestamp>,
    record: ContainerRecord,
}

/// The inner error means that the log could not be opened, so none of it has been written.
type Copied = io::Result<std::result::Result<(), ApiError>>;

struct Reader<'a> {
    session: &'a Session,
    /// A connection with no read timeout, since a log that is followed may be quiet for long.
    patient: Cluster,
    sinks: Sinks,
    /// Whether logs are still followed, which ends when the job has finished.
    follow: Cell<bool>,
    /// Whether a log counts as incomplete when its pod has gone and only its tail was stored.
    requires_all: bool,
    /// How many logs are missing or broke off.
    incomplete: Cell<usize>,
    /// The logs that were followed and were so small that any rotation must have come before they were opened.
    small: RefCell<HashSet<Source>>,
}

pub async fn show(session: &Session, flags: &Logs) -> Result<()> {
    let mut stored = StoredJob::find(session, &flags.job).await?;
    let several = stored.job.spec.as_ref().is_ok_and(|spec| spec.containers().len() > 1)
        || stored.job.status.recipe.as_ref().is_some_and(|recipe| recipe.containers.len() > 1);
    let sinks = Sinks::new(flags.output_dir.clone(), several, stored.job.id.scope().is_none())?;
    let follow = Cell::new(flags.follow && !stored.job.status.is_finished());
    // Without kubectl, each client runs the credential plugin, so a second client is made only for following logs.
    let patient = match follow.get() {
        true => session.connection.patient_cluster()?,
        false => session.cluster.clone(),
    };
    let requires_all = stored.job.spec.as_ref().is_ok_and(|spec| spec.requires_all());
    let reader =
        Reader { session, patient, sinks, follow, requires_all, incomplete: Cell::new(0), small: RefCell::default() };
    let mut shown = HashSet::new();
    reader.follow(&mut stored, &mut shown).await?;
    reader.rest(&stored, &shown, if flags.output_dir.is_some() { FILES_AT_ONCE } else { 1 }).await?;
    match reader.incomplete.get() {
        0 => Ok(()),
        count => Err(cannot(format!("{count} of the logs could not be read in full"))),
    }
}

/// A job whose spec cannot be read may have entered any pod.
fn spec_of(stored: &StoredJob) -> Arc<Spec> {
    stored.job.spec.clone().unwrap_or_else(|_| Spec::placeholder().into())
}

impl Reader<'_> {
    fn warn(&self, source: &Source, problem: &str) {
        complain(&one_line(&format!("{}: {problem}", source.name(self.sinks.names_namespaces)), 600));
    }

    /// Follows logs until the job has finished and every log that was opened has ended.
    async fn follow(&self, stored: &mut StoredJob, shown: &mut HashSet<Source>) -> Result<()> {
        let selection = PodSelection::of(stored.job.id.scope(), &spec_of(stored));
        let selection = PodSelection { namespace_labels: String::new(), ..selection };
        let mut pods = executor::watch_pods(&self.session.cluster, &selection);
        let (mut news, uid) = (watch::news(self.session, stored), stored.job.id.uid.clone());
        let progress = Progress::without_bar();
        let (mut seen, mut queue, mut streams) = (HashSet::new(), VecDeque::new(), FuturesUnordered::new());
        while self.follow.get() || !streams.is_empty() {
            let is_over = !self.follow.get();
            tokio::select! {
                Some((source, copied)) = streams.next() => {
                    // A log that could not be opened is tried again at the end.
                    if Copied::from(copied)?.is_ok() {
                        shown.insert(source);
                    }
                }
                Some(news) = news.next(), if !is_over => {
                    watch::take(news?, stored, &progress);
                    self.follow.set(!stored.job.status.is_finished());
                }
                Some(event) = pods.next(), if !is_over => match event {
                    Ok(Input::Pod(Event::Apply(watched) | Event::InitApply(watched))) => {
                        queue.extend(sources(&watched.pod, &uid).filter(|(source, _)| seen.insert(source.clone())));
                    }
                    Err(error) if error.code == Some(403) => return Err(trying_to("watch the pods")(error)),
                    _ => {}
                },
            }
            while streams.len() < MOST_FOLLOWED
                && let Some((source, started)) = queue.pop_front()
            {
                streams.push(async move {
                    let copied = self.copy(&source, &Known { started, ..Known::default() }).await;
                    (source, copied)
                });
            }
        }
        Ok(())
    }

    /// Writes every log that has not been shown yet, in the order of the pods' names.
    async fn rest(&self, stored: &StoredJob, shown: &HashSet<Source>, at_once: usize) -> Result<()> {
        let report = stored.report(self.session).await?;
        note_answers(report.results.iter());
        let (missing, mut logs) = (report.what_is_missing(), BTreeMap::<Source, Known>::new());
        let recorded: HashSet<_> = report.results.iter().map(|record| record.uid.clone()).collect();
        for record in report.results {
            for container in record.containers.into_iter().filter(ContainerRecord::has_started) {
                let source = Source {
                    namespace: stored.job.id.scope().unwrap_or(&record.namespace).into(),
                    pod: record.pod.clone(),
                    uid: record.uid.clone(),
                    container: container.name.clone(),
                    target: container.target.clone(),
                };
                logs.entry(source).or_default().record = container;
            }
        }
        let note = |pod: Pod, _| {
            for (source, started) in sources(&pod, &stored.job.id.uid) {
                let known = logs.entry(source).or_default();
                (known.is_there, known.started) = (true, started);
            }
        };
        let unlisted =
            listing::list(&self.session.cluster, stored.job.id.scope(), &spec_of(stored), &[], note).await.err();
        if let Some(missing) = missing {
            // Until the job has finished, a pod without a result may be one that has yet to get it.
            let found =
                logs.keys().map(|it| &it.uid).filter(|uid| stored.job.status.is_finished() && !recorded.contains(*uid));
            let lost = (report.missing as usize).saturating_sub(found.collect::<HashSet<_>>().len());
            complain(&format!("job {}: {missing}", report.name));
            self.incomplete.update(|count| count + lost);
        }
        for (source, known) in &logs {
            if known.record.log_error == ROTATED && self.small.borrow().contains(source) {
                self.warn(source, &format!("{ROTATED}. {USE_EXEC}"));
                self.incomplete.update(|count| count + 1);
            }
        }
        let rest = stream::iter(logs.iter().filter(|(source, _)| !shown.contains(source)).map(Ok));
        Ok(rest
            .try_for_each_concurrent(at_once, |(source, known)| self.whole(source, known, unlisted.as_ref()))
            .await?)
    }

    /// Writes one log. The stored result is used if it has the whole log. Otherwise the log is read from the pod, and
    /// if that fails, the stored part is written.
    async fn whole(&self, source: &Source, known: &Known, unlisted: Option<&ApiError>) -> io::Result<()> {
        let record = &known.record;
        let is_whole = record.exit_code.is_some() && !record.lacks_output();
        // Bytes that were not UTF-8 have been replaced in what is stored.
        let is_exact = is_whole && record.log.as_ref().is_some_and(|log| !log.contains(char::REPLACEMENT_CHARACTER));
        let mut error = unlisted.cloned();
        if !is_exact && (known.is_there || unlisted.is_none() && self.has_only_lost_a_label(source).await) {
            match self.copy(source, known).await? {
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
            self.incomplete
                .update(|count| count + usize::from(record.log.is_none() || error.is_some() || self.requires_all));
            let what = if record.log.is_some() { "this is only the part that was stored" } else { "no log was stored" };
            self.warn(source, &format!("{}; {what}", error.as_ref().map_or("the pod has gone", |it| &it.message)));
        }
        Ok(())
    }

    /// Whether a pod that the job's selectors no longer match still exists. A pod that cannot be read counts as
    /// existing, so that the request for its log reports the error.
    async fn has_only_lost_a_label(&self, source: &Source) -> bool {
        match self.session.cluster.call::<WirePod>(Collection::pods(&source.namespace).get(&source.pod)).await {
            Ok(pod) => Pod::from(pod).uid == source.uid,
            Err(error) => !error.is_not_found(),
        }
    }

    async fn copy(&self, source: &Source, known: &Known) -> Copied {
        let (Source { namespace, pod, container, .. }, follow) = (source, self.follow.get());
        let log = ContainerLog { namespace, pod, container };
        let cluster = if follow { &self.patient } else { &self.session.cluster };
        let request = log.request(LogParams { follow, ..LogParams::default() });
        let open = async { Ok((first_line(cluster, &log).await?, cluster.open(request).await?)) };
        let (first_line, mut body) = match open.await {
            Ok(opened) => opened,
            Err(error) => return Ok(Err(error)),
        };
        let (mut sink, mut size, mut end) = (self.sinks.open(source)?, Size::default(), Vec::new());
        let broke_off = loop {
            let is_over = follow && !self.follow.get();
            match tokio::time::timeout(QUIET, body.frame()).await {
                Ok(Some(Ok(frame))) => {
                    let bytes = frame.into_data().unwrap_or_default();
                    sink.write(&bytes)?;
                    size.add(&bytes);
                    end.drain(..end.len().saturating_sub(COMPLAINT_BYTES));
                    end.extend(bytes);
                }
                Ok(Some(Err(error))) => break Some(format!("its log broke off: {error}")),
                Ok(None) => {
                    let error = check_end(cluster, &log, &end).await.err();
                    break error.map(|error| format!("its log broke off, and ends with the kubelet's error: {error}"));
                }
                Err(_) if is_over => {
                    self.warn(source, "the job has finished, but its command may still run");
                    break None;
                }
                Err(_) => {}
            }
        };
        sink.close()?;
        if follow && size.is_small() {
            self.small.borrow_mut().insert(source.clone());
        }
        let rotated = match size.judge(known.started, first_line, follow) {
            _ if known.record.log_error == ROTATED => Some(format!("{ROTATED}. {USE_EXEC}")),
            Start::SeemsGone => Some(format!(
                "the log is large and begins late, so its start seems to be gone: the kubelet has rotated it. {USE_EXEC}"
            )),
            Start::MayBeGone => {
                self.warn(
                    source,
                    &format!("the kubelet rotates a log this large, so its start may be gone. {USE_EXEC}"),
                );
                None
            }
            Start::Kept => None,
        };
        self.incomplete.update(|count| count + usize::from(rotated.is_some() || broke_off.is_some()));
        rotated.iter().chain(&broke_off).for_each(|problem| self.warn(source, problem));
        Ok(Ok(()))
    }
}
