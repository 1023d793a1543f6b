//! Runs every job: feeds watch events and answers to the planners, and gives them turns at the API server.
//!
//! The controller is one task with no locks. A planner is asked for its next request only when that request can be sent
//! at once, so no patch waits in a queue while the job is paused or its deadline passes. Only a status may wait.

mod job_watch;
mod namespace;
mod status_queue;
mod turns;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{
    FutureExt, StreamExt,
    channel::mpsc,
    future::BoxFuture,
    stream::{self, BoxStream, FuturesUnordered, SelectAll},
};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::watcher::Event as Watched;
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tracing::{info, warn};

use self::{
    job_watch::{Change, JobWatch},
    namespace::Namespace,
    status_queue::StatusQueue,
    turns::{JobKey, Turns},
};
use crate::{
    api::{self, Group, error::ApiError, job::Job, raw::RawObject},
    executor::{self, Cluster, Event, FileWork, Selection},
    index::{Input, PodSelection},
    metrics::METRICS,
    planner::{Action, Answer, Past, Planner, Settings, Step},
    time::after,
};

/// After SIGTERM, how long the planners get to store what they know.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);
/// Timers run on the monotonic clock and deadlines on the wall clock, which can jump.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// How long a job waits to start over after its planner was superseded. Two operators then take turns instead of
/// racing.
const COOL_DOWN: Duration = Duration::from_secs(1);

/// An event of a pod watch, preceded by the namespace of the jobs that it is for (empty for cluster jobs) and by the
/// watch's selection.
type PodEvent = (Arc<str>, Arc<PodSelection>, Result<Input, ApiError>);

pub struct JobController {
    cluster: Cluster,
    group: Group,
    /// Each planner gets a copy of these settings, with its own number appended to `writer`. `writer` itself differs
    /// for every process.
    settings: Settings,
    files: Option<Arc<dyn FileWork>>,
    /// It is told whenever a job has gone.
    pub deletions: Arc<Notify>,
    planners_made: u64,
    events: mpsc::Sender<Event>,
    namespaces: BTreeMap<String, Namespace>,
    job_watches: BTreeMap<Option<Arc<str>>, JobWatch>,
    pod_watches: SelectAll<BoxStream<'static, PodEvent>>,
    /// The open requests. Each yields its job, the number of the planner that asked, and the answer.
    requests: FuturesUnordered<BoxFuture<'static, (JobKey, u64, Answer)>>,
    turns: Turns,
    /// Each with the number of the planner that asked.
    statuses: StatusQueue<(u64, Action)>,
    has_token: bool,
}

impl JobController {
    pub fn new(
        cluster: &Cluster,
        group: Group,
        settings: Settings,
        files: Option<Arc<dyn FileWork>>,
        events: mpsc::Sender<Event>,
    ) -> JobController {
        JobController {
            cluster: cluster.prepaid(),
            group,
            settings,
            files,
            deletions: Arc::default(),
            planners_made: 0,
            events,
            namespaces: BTreeMap::new(),
            job_watches: BTreeMap::new(),
            pod_watches: SelectAll::new(),
            requests: FuturesUnordered::new(),
            turns: Turns::default(),
            statuses: StatusQueue::default(),
            has_token: false,
        }
    }

    /// A scope is a namespace, or None for all. Cluster jobs are served from when `cluster_jobs` completes.
    pub async fn run(
        mut self,
        scopes: &[Option<Arc<str>>],
        cluster_jobs: impl Future<Output = ()> + Send + 'static,
        shutdown: impl Future<Output = ()>,
    ) {
        let mut jobs = stream::select_all(scopes.iter().cloned().map(|scope| {
            let watch =
                executor::watch::<RawObject>(&self.cluster, &self.group.jobs(), &Selection::all_in(scope.clone()));
            watch.map(move |event| (scope.clone(), event)).boxed()
        }));
        let watch = executor::watch::<RawObject>(&self.cluster, &api::cluster_jobs(), &Selection::default());
        jobs.push(cluster_jobs.map(|()| watch).flatten_stream().map(|event| (Some("".into()), event)).boxed());
        let mut shutdown = std::pin::pin!(shutdown);
        let mut give_up_at = None;
        let mut timer = std::pin::pin!(sleep(LONGEST_SLEEP));
        loop {
            let wait = self.give_turns();
            if give_up_at.is_some_and(|time| Instant::now() >= time || self.namespaces.values().all(Namespace::is_idle))
            {
                return;
            }
            let wake = Instant::now() + wait.min(LONGEST_SLEEP);
            let wake = give_up_at.map_or(wake, |time: Instant| time.min(wake));
            // Waking early is harmless, and cheaper than moving the timer after every event.
            if wake < timer.deadline() || timer.is_elapsed() {
                timer.as_mut().reset(wake);
            }
            // Requests are polled first, so that a request that was just decided on is sent before any newer event is
            // handled.
            tokio::select! {
                biased;
                Some((job, planner, answer)) = self.requests.next() => self.answered(&job, planner, answer),
                () = &mut shutdown, if give_up_at.is_none() => {
                    give_up_at = Some(Instant::now() + SHUTDOWN_GRACE);
                    for namespace in self.namespaces.values_mut() {
                        namespace.shut_down(&mut self.turns);
                    }
                }
                Some((scope, event)) = jobs.next(), if give_up_at.is_none() => {
                    if let Ok(event) = event {
                        self.job_event(scope, event);
                    }
                }
                Some((name, selection, input)) = self.pod_watches.next() => {
                    if let Some(namespace) = self.namespaces.get_mut(&*name) {
                        namespace.pod_event(&selection, input, self.cluster.now(), &mut self.turns);
                    }
                }
                () = &mut timer => {}
            }
        }
    }

    fn job_event(&mut self, scope: Option<Arc<str>>, event: Watched<RawObject>) {
        let has_planner = |id: &JobKey| self.namespaces.get(&id.namespace).is_some_and(|it| it.has(id));
        let watch = self.job_watches.entry(scope).or_default();
        for change in watch.apply(event, |job| Planner::is_needed(job) || has_planner(&job.id)) {
            match change {
                Change::Changed(job) => self.job_seen(job, true),
                Change::Listed(job) => self.job_seen(job, false),
                Change::Gone(id) => self.remove(&id),
            }
        }
    }

    fn job_seen(&mut self, job: Job, live_event: bool) {
        let id = job.id.clone();
        let namespace = self.namespaces.entry(id.namespace.clone()).or_default();
        if let Some(job) = namespace.job_seen(job) {
            let is_new = live_event && job.generation <= 1 && job.status.start_time.is_none();
            self.add_planner(job, (!is_new).then(|| Past::none(self.cluster.now())));
        }
        self.turns.wake(&id);
        self.tend(&id.namespace);
    }

    /// Gives the job a planner. `past` is None for a job that has just been created.
    fn add_planner(&mut self, job: Job, past: Option<Past>) {
        self.planners_made += 1;
        let namespace = self.namespaces.entry(job.id.namespace.clone()).or_default();
        let writer = format!("{}/{}", self.settings.writer, self.planners_made);
        let settings = Settings { writer, ..self.settings.clone() };
        let planner = match past {
            Some(past) => Planner::resume(job, settings, past),
            None => Planner::start(job, settings, self.cluster.now()),
        };
        namespace.add(planner, self.planners_made, self.cluster.now());
    }

    fn remove(&mut self, id: &JobKey) {
        self.deletions.notify_one();
        self.turns.forget(id);
        if let Some(namespace) = self.namespaces.get_mut(&id.namespace) {
            namespace.remove(id);
            self.tend(&id.namespace);
        }
    }

    /// Starts or stops the namespace's pod watches, and drops the namespace with its last job.
    fn tend(&mut self, name: &str) {
        let Some(namespace) = self.namespaces.get_mut(name) else { return };
        for (selection, stop) in namespace.tend_watches() {
            let (name, inputs) = (Arc::<str>::from(name), executor::watch_pods(&self.cluster, &selection));
            let events =
                stream::Abortable::new(inputs, stop).map(move |input| (name.clone(), selection.clone(), input));
            self.pod_watches.push(events.boxed());
        }
        if namespace.is_empty() {
            self.namespaces.remove(name);
        }
    }

    fn answered(&mut self, id: &JobKey, number: u64, answer: Answer) {
        let may_unblock = matches!(answer, Answer::PageWritten(Ok(_)) | Answer::Job(Ok(_)));
        if !matches!(answer, Answer::Files(..)) {
            self.turns.request_ended(id);
        }
        // A job has one request about its own object at a time.
        if matches!(answer, Answer::Job(_)) {
            self.statuses.ended(id);
        }
        if let Some(planner) = self.namespaces.get_mut(&id.namespace).and_then(|it| it.planner(id, number)) {
            planner.answered(answer, self.cluster.now());
            for (outcome, reason) in planner.take_outcomes() {
                METRICS.result_stored(outcome, reason);
            }
        }
        // A patch may have waited for this page or finalizer, and a page allows injections for a few seconds only.
        if may_unblock { self.turns.wake_first(id) } else { self.turns.wake(id) }
    }

    /// Gives a turn to each job that is ready. Returns how long the controller may sleep if no event arrives.
    fn give_turns(&mut self) -> Duration {
        let now = self.cluster.now();
        let mut token_wait = Duration::MAX;
        self.turns.wake_due(now);
        while self.turns.is_anyone_ready() || self.turns.has_room() && self.statuses.is_ready(now) {
            if !self.has_token
                && let Err(wait) = self.cluster.take_token()
            {
                token_wait = wait;
                break;
            }
            self.has_token = true;
            if let Some((id, (planner, write))) = self.statuses.take(now) {
                self.send(&id, planner, write);
            } else if let Some(id) = self.turns.take_ready() {
                self.give_turn(&id, now);
            }
        }
        let timers = [self.turns.next_timer(), self.statuses.next_timer().filter(|time| *time > now)];
        let timer = timers.into_iter().flatten().min().map(|time| self.cluster.time_until(time));
        timer.unwrap_or(Duration::MAX).min(token_wait)
    }

    fn give_turn(&mut self, id: &JobKey, now: Timestamp) {
        let Some(turn) = self.namespaces.get_mut(&id.namespace).and_then(|namespace| namespace.turn(id, now)) else {
            return self.turns.forget(id);
        };
        for notice in turn.notices {
            info!(job = %id, reason = notice.reason, "{}", notice.message);
            // A full queue drops the event.
            _ = self.events.try_send(Event::about_job(id, self.group, notice));
        }
        match turn.step {
            Step::Act(write @ Action::WriteStatus { .. }) => {
                self.statuses.add(id.clone(), (turn.planner, write));
                self.turns.wake(id);
            }
            Step::Act(action) => self.send(id, turn.planner, action),
            Step::Wait(time) => self.turns.set_timer(id, time),
            Step::Superseded(job, past) => {
                warn!(job = %id, "this job's results were written or deleted by somebody else, unless its maxUnavailable was just edited; is a second operator running?");
                self.add_planner(*job, Some(past));
                self.tend(&id.namespace);
                self.turns.hold_until(id, after(now, COOL_DOWN));
            }
            Step::Done => {
                self.turns.forget(id);
                self.tend(&id.namespace);
            }
        }
    }

    fn send(&mut self, id: &JobKey, planner: u64, action: Action) {
        self.has_token = false;
        // Work on files can take hours, and has limits of its own.
        if matches!(action, Action::Files { .. }) {
            self.turns.wake(id)
        } else {
            self.turns.request_began(id)
        }
        let answer = executor::execute(self.cluster.clone(), self.group, self.files.clone(), id.clone(), action);
        let id = id.clone();
        self.requests.push(answer.map(move |answer| (id, planner, answer)).boxed());
    }
}
