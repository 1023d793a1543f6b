//! Finds out whether one of the pod's own containers has ended while we worked in the pod, and puts that in the result.

use std::{
    cell::{Cell, OnceCell},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{execution::Execution, live, outcome::Answer, readiness::PodFacts, signs::Signs};
use crate::{
    api::{
        error::ApiError,
        notes::warning,
        page::{APP_KILLED, Record},
        pod::{ContainerState, Exit, Pod},
    },
    planner::{AppEnds, Ending, Evidence, WHILE_IT_RAN},
};

/// The kubelet reports an end within this long, unless its node is very busy.
const KUBELET_LAG: Duration = Duration::from_secs(5);
/// Where a container has most likely ended, the kubelet is worth waiting for on such a node too.
const BUSY_KUBELET_LAG: Duration = Duration::from_secs(20);
/// After an outage of the API server, any node can seem silent for a while.
const NODE_COMES_BACK: Duration = Duration::from_secs(45);
const POLL: Duration = Duration::from_millis(500);

pub struct Witness<'a> {
    execution: &'a Execution,
    pod: Arc<Pod>,
    target: String,
    /// The ends that were known when we began, and when that was. It is empty while nothing has been done to the pod.
    before: OnceCell<(AppEnds, Timestamp)>,
    /// By the node's clock. A toolbox can harm nothing while its image is pulled.
    not_before: Cell<Option<Timestamp>>,
    signs: Cell<Signs>,
    in_command: Cell<Evidence>,
    /// When the last of the command's output came.
    last_heard: Cell<Instant>,
    /// Whether the last look at the pod showed it, once there has been one.
    was_seen: Cell<Option<bool>>,
}

impl PodFacts for Witness<'_> {
    fn pod(&self) -> &Arc<Pod> {
        &self.pod
    }

    fn observe(&self, latest: &Pod) {
        self.execution.site(&self.pod).apps.observe(latest);
    }

    fn app_ends(&self) -> AppEnds {
        self.ends()
    }

    async fn read(&self) -> Result<Option<Pod>, ApiError> {
        Ok(live::read(self.execution, &self.pod).await?.map(|live| live.pod))
    }
}

impl<'a> Witness<'a> {
    pub fn new(execution: &'a Execution, pod: Arc<Pod>, target: &str) -> Witness<'a> {
        let (before, not_before, signs, was_seen) = Default::default();
        let in_command = Cell::new(Evidence::in_command(execution.invocation.words.iter().map(String::as_str)));
        Witness {
            execution,
            pod,
            target: target.into(),
            before,
            not_before,
            signs,
            in_command,
            last_heard: Cell::new(Instant::now()),
            was_seen,
        }
    }

    /// Something is about to be started in the pod. Only the first call counts.
    pub fn begin(&self) {
        self.before.get_or_init(|| (self.known(), Timestamp::now()));
    }

    pub fn has_begun(&self) -> bool {
        self.before.get().is_some()
    }

    /// The same for a line of a shell, whose pod has not just been listed or read.
    pub async fn begin_line(&self, line: &str) {
        self.in_command.set(Evidence::in_command([line]));
        if !self.is_watched() {
            _ = live::read(self.execution, &self.pod).await;
        }
        self.begin();
    }

    /// Of several such times, the earliest counts.
    pub fn ignore_before(&self, time: Timestamp) {
        self.not_before.update(|known| Some(known.map_or(time, |known| known.min(time))));
    }

    pub fn notice(&self, signs: Signs) {
        self.signs.update(|known| known.or(signs));
        // An earlier look says nothing of what has happened since.
        self.was_seen.set(None);
    }

    pub fn hear_output(&self) {
        self.last_heard.set(Instant::now());
    }

    /// Completes once the pod's node has stopped reporting, and the command has printed nothing for a while since. A
    /// stream to a node that has lost its power does not break, but only goes quiet.
    pub async fn node_has_stopped(&self) {
        let mut last_reporting = Instant::now();
        while last_reporting.max(self.last_heard.get()).elapsed() < NODE_COMES_BACK {
            sleep(POLL).await;
            if !self.execution.site(&self.pod).apps.node_is_silent(&self.pod) {
                last_reporting = Instant::now();
            }
        }
    }

    /// Completes once the watch has shown that this one of the pod's own containers has ended, and the stream has had time to
    /// end too. With a shared PID namespace, a runtime that still has input for the command may keep the stream open for ever.
    pub async fn stream_has_outlived(&self, container: &str) {
        let mut last_alive = Instant::now();
        while last_alive.max(self.last_heard.get()).elapsed() < KUBELET_LAG {
            sleep(POLL).await;
            if !self.ends().has(container) {
                last_alive = Instant::now();
            }
        }
    }

    pub fn ends(&self) -> AppEnds {
        let Some((before, began)) = self.before.get() else { return AppEnds::default() };
        let evidence = match self.signs.get() {
            Signs { oom_kill: true, .. } => Evidence::ForMemory,
            Signs { has_counted: true, .. } => Evidence::AgainstMemory,
            Signs { .. } => self.in_command.get(),
        };
        let ends = self.known().without(before);
        if self.execution.reach.volumes_only { ends.without_crash_loops(before, *began) } else { ends }
            .in_the_light_of(evidence)
            .between(self.not_before.get().unwrap_or(Timestamp::MIN), Timestamp::MAX)
    }

    /// Whether the kubelet, or a shell in the pod, has shown that the target container has ended.
    pub fn suspects_an_end(&self) -> bool {
        self.signs.get().container_ended || self.ends().has(&self.target)
    }

    fn known(&self) -> AppEnds {
        self.execution.site(&self.pod).apps.ends(&self.pod)
    }

    fn is_watched(&self) -> bool {
        self.execution.site(&self.pod).apps.shows(&self.pod)
    }

    /// Learns what the kubelet has reported. It is waited for only after a sign of harm, or for a restart's cause.
    /// `toolbox` is the one that the command ran in. Returns how that has ended, if it has.
    pub async fn look(&self, toolbox: Option<&str>) -> Option<Exit> {
        let (signs, began) = (self.signs.get(), Instant::now());
        let mut limit = began + if signs.container_ended { BUSY_KUBELET_LAG } else { KUBELET_LAG };
        let mut toolbox_exit = None;
        let is_awaited = || {
            let ends = self.ends();
            let explains_signs = ends.has_oom_kill() || ends.has(&self.target);
            ends.lacks_a_cause() || signs.show_harm() && !explains_signs
        };
        self.was_seen.set(Some(true));
        if self.is_watched() && !signs.show_harm() && !is_awaited() {
            return None;
        }
        loop {
            let read = live::read(self.execution, &self.pod).await;
            self.was_seen.set(Some(read.is_ok()));
            let Ok(Some(live)) = read else { break };
            if let Some(ContainerState::Exited(exit)) = toolbox.and_then(|it| Some(&live.pod.ephemeral(it)?.state)) {
                // If the app has taken the toolbox with it, the app's end is at most one report behind.
                limit = limit.min(Instant::now() + KUBELET_LAG);
                toolbox_exit = Some(exit.clone());
            }
            if !is_awaited() || live.pod.terminating || Instant::now() >= limit {
                break;
            }
            sleep(POLL).await;
        }
        toolbox_exit
    }

    /// Adds to the answer what has become of the app.
    pub async fn testify(&self, mut answer: Answer) -> Answer {
        if !self.has_begun() {
            return answer;
        }
        let is_reachable = self.execution.site(&self.pod).lost.borrow().is_none();
        if self.was_seen.get().is_none() && is_reachable {
            self.look(None).await;
        }
        let ends = self.ends();
        match answer.ending {
            Ending::Skipped | Ending::PutBack | Ending::FailedToStart => {
                ends.tell(&mut answer.record, "as the command was being started")
            }
            Ending::Succeeded | Ending::Failed | Ending::AppKilled => ends.tell(&mut answer.record, WHILE_IT_RAN),
        }
        if answer.record.reason == APP_KILLED {
            answer.ending = Ending::AppKilled;
        } else if self.was_seen.get() == Some(false) {
            answer = answer.noting(&warning("the pod could not be read afterwards, so its app may have restarted"));
        } else if ends.is_empty() && self.signs.get().oom_kill {
            answer = answer.noting(&warning(
                "the kernel killed a process for memory while the command ran, and none of the pod's containers has \
                 ended: it was the command's, a child of the app's, or another pod's",
            ));
        }
        answer
    }

    /// For a watch that goes on after the result is known.
    pub fn afterwards(self) -> Afterwards<'a> {
        Afterwards { known: self.known(), until: Instant::now() + KUBELET_LAG, witness: self }
    }
}

/// Catches an end that the kubelet reports just after a pod's result. Nothing waits for it.
pub struct Afterwards<'a> {
    witness: Witness<'a>,
    known: AppEnds,
    pub until: Instant,
}

impl Afterwards<'_> {
    pub fn amend(self, record: &mut Record) {
        let late = self.witness.ends().without(&self.known);
        record.amend(|record| late.tell_late(record));
    }
}
