//! The states of the job's containers in one pod, and the result that follows from them.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::{
    runtime_errors::names_a_missing_executable,
    volumes,
    waiting::{self, RUN_CONTAINER_ERROR},
};
use crate::{
    api::{
        page::{ContainerRecord, Outcome, POD_TIMEOUT},
        pod::{ContainerState, Exit, Pod, is_starting},
    },
    planner::results::decision::{Decision, DecisionSource, REASON_LIMIT},
    text::{self},
};

/// The runtime reports a container that it could not start as exited, with one of these.
const NEVER_RAN: [&str; 2] = ["StartError", "ContainerCannotRun"];
/// The kubelet makes up an exit with this reason for a container that it can no longer find.
const END_NOT_SEEN: &str = "ContainerStatusUnknown";
/// The kubelet keeps this much of one termination message, and the containers of a pod share three times as much.
const TERMINATION_MESSAGE_BYTES: usize = 4096;
/// The kubelet's 4096 bytes, after the API server has replaced each one that is not UTF-8 with three.
const TERMINATION_MESSAGE_LIMIT: usize = 3 * TERMINATION_MESSAGE_BYTES;

/// The job's containers in one pod, each as far as it has been seen to get. Views of a pod arrive out of order, and
/// the kubelet runs a container again if the runtime forgets it, so a container never goes back and its first exit
/// stands.
#[derive(Debug, Default)]
pub struct Containers {
    seen: Vec<(Box<str>, ContainerState)>,
    /// With `allContainers`, the name of each container and that of its target.
    targets: Vec<(Box<str>, Box<str>)>,
    /// Whether an exit was read from an abridged pod, which has no termination messages.
    pub lacks_message: bool,
}

impl Containers {
    pub fn observe(&mut self, pod: &Pod, job_uid: &str) {
        let refill = self.lacks_message && !pod.abridged;
        for container in pod.ephemeral.iter().filter(|it| it.job.as_deref() == Some(job_uid)) {
            let index = self.seen.iter().position(|(name, _)| *name == container.name).unwrap_or_else(|| {
                self.seen.push((container.name.clone(), ContainerState::Unreported));
                self.targets.extend(container.target.clone().map(|target| (container.name.clone(), target)));
                self.seen.len() - 1
            });
            let known = &mut self.seen[index].1;
            let exited = matches!(known, ContainerState::Exited(_));
            if progress(&container.state) >= progress(known) && (!exited || refill) {
                *known = container.state.clone();
                if matches!(known, ContainerState::Exited(_)) {
                    self.lacks_message = pod.abridged;
                }
            }
        }
    }

    fn started(&self) -> impl Iterator<Item = bool> {
        self.seen.iter().map(|(_, state)| match state {
            ContainerState::Running { .. } => true,
            ContainerState::Exited(exit) => ran(exit),
            ContainerState::Unreported | ContainerState::Waiting { .. } => false,
        })
    }

    pub fn any_started(&self) -> bool {
        self.started().any(|started| started)
    }

    pub fn all_started(&self) -> bool {
        !self.seen.is_empty() && self.started().all(|started| started)
    }

    pub fn first_start(&self) -> Option<Timestamp> {
        let starts = self.seen.iter().filter_map(|(_, state)| match state {
            ContainerState::Running { started, .. } => *started,
            ContainerState::Exited(exit) if ran(exit) => exit.started,
            _ => None,
        });
        starts.min()
    }

    /// The time from the first container's start to the last one's end, as the kubelet reports them. The end is left
    /// open until all are over, and also if a container may have been killed along with the app, because the app's end
    /// may be dated well after that container's.
    pub fn lifetime(&self) -> Option<(Timestamp, Timestamp)> {
        let start = self.seen.iter().filter_map(|(_, state)| began(state)).min()?;
        let finish = self
            .exits()
            .map(|exit| exit.finished.filter(|_| !may_be_with_the_app(exit)).unwrap_or(Timestamp::MAX))
            .max();
        Some((start, finish.filter(|_| self.all_over()).unwrap_or(Timestamp::MAX)))
    }

    /// Whether any container has ended in the way that it would if the app were killed.
    pub fn any_killed(&self) -> bool {
        self.exits().any(may_be_with_the_app)
    }

    /// The name and ID of each container that runs.
    pub fn running(&self) -> impl Iterator<Item = (&str, &str)> {
        self.seen.iter().filter_map(|(name, state)| match state {
            ContainerState::Running { id, .. } => Some((&**name, &**id)),
            _ => None,
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.seen.iter().map(|(name, _)| &**name)
    }

    /// Whether no container runs, and none will.
    pub fn all_over(&self) -> bool {
        let is_over = |state: &ContainerState| matches!(state, ContainerState::Exited(_)) || cannot_run(state);
        !self.seen.is_empty() && self.seen.iter().all(|(_, state)| is_over(state))
    }

    pub fn any_end_is_guessed(&self) -> bool {
        self.exits().any(|exit| &*exit.reason == END_NOT_SEEN)
    }

    /// Whether a termination message is as long as the kubelet lets one be in this pod.
    pub fn any_message_may_be_cut(&self, pod: &Pod) -> bool {
        let share = 3 * TERMINATION_MESSAGE_BYTES / (pod.containers.len() + pod.ephemeral.len()).max(3);
        self.exits().any(|exit| ran(exit) && exit.message.len() >= share)
    }

    pub fn exits(&self) -> impl Iterator<Item = &Exit> {
        self.seen
            .iter()
            .filter_map(|(_, state)| if let ContainerState::Exited(exit) = state { Some(exit) } else { None })
    }

    /// The result, if every container has run to its end.
    pub fn ended(&self) -> Option<Decision> {
        let mut first_failure = None;
        for (name, state) in &self.seen {
            match state {
                ContainerState::Exited(exit) if ran(exit) && exit.code == 0 => {}
                ContainerState::Exited(exit) if ran(exit) => _ = first_failure.get_or_insert((name, exit)),
                _ => return None,
            }
        }
        (!self.seen.is_empty()).then(|| match first_failure {
            None => Decision {
                outcome: Outcome::Succeeded,
                reason: "Completed".into(),
                message: String::new(),
                stopped: None,
                source: DecisionSource::Fact,
            },
            Some((_, exit)) if volumes::has_timed_out(exit) => {
                Decision { stopped: Some(true), source: DecisionSource::Fact, ..Decision::stopped_for(POD_TIMEOUT) }
            }
            Some((name, exit)) => {
                let subject =
                    self.target_of(name).map_or(format!("container {name}"), |it| format!("the command for {it}"));
                Decision::failed(
                    if exit.reason.is_empty() { "Error" } else { &exit.reason },
                    &format!("{subject} exited with code {}", exit.code),
                    DecisionSource::Fact,
                )
            }
        })
    }

    pub fn target_of(&self, container: &str) -> Option<&str> {
        self.targets.iter().find(|(name, _)| &**name == container).map(|(_, target)| &**target)
    }

    /// The result, if a container will never start.
    pub fn hopeless(&self) -> Option<Decision> {
        self.seen.iter().find_map(|(_, state)| why_it_cannot_run(state))
    }

    /// The kubelet's reason and message for a container that has not started. A reason that reports a problem is
    /// preferred to one such as `ContainerCreating`.
    pub fn waiting(&self) -> Option<(&str, &str)> {
        self.seen.iter().filter_map(|(_, state)| waits_for(state)).min_by_key(|(reason, _)| is_starting(reason))
    }

    pub fn start_timed_out(&self, seconds: u64) -> Decision {
        start_timed_out(self.waiting(), seconds)
    }

    /// The containers' records, sorted by target and name because the API server keeps no stable order.
    pub fn records(&self) -> Vec<ContainerRecord> {
        let mut records: Vec<_> = self.seen.iter().map(|(name, state)| record(name, state)).collect();
        for record in &mut records {
            record.target = text::line(self.target_of(&record.name).unwrap_or_default(), 100);
        }
        records.sort_by(|a, b| (&a.target, &a.name).cmp(&(&b.target, &b.name)));
        records
    }
}

fn waits_for(state: &ContainerState) -> Option<(&str, &str)> {
    match state {
        ContainerState::Waiting { reason, message } if !reason.is_empty() => Some((reason, message)),
        _ => None,
    }
}

fn start_timed_out(waiting: Option<(&str, &str)>, seconds: u64) -> Decision {
    let (reason, message) = waiting.unwrap_or(("StartTimeout", "the kubelet did not report on it"));
    not_started(
        reason,
        &format!("not started within {seconds}s: {}", if message.is_empty() { reason } else { message }),
    )
}

/// The result, if a person at a terminal should wait no longer for this container, as for a toolbox. The rules are a job's,
/// except that a failed pull ends the wait: the kubelet would go on trying for minutes.
pub fn why_wait_no_longer(state: &ContainerState, waited: Duration, timeout: Duration) -> Option<Decision> {
    let waiting = waits_for(state);
    let limit = waiting.and_then(|(_, message)| waiting::longest_wait(message)).unwrap_or(timeout);
    why_it_cannot_run(state).or_else(|| match waiting {
        Some((reason @ "ImagePullBackOff", message)) => Some(not_started(reason, message)),
        _ if matches!(state, ContainerState::Exited(_)) => None,
        _ => (waited > limit).then(|| start_timed_out(waiting, limit.as_secs())),
    })
}

fn not_started(reason: &str, message: &str) -> Decision {
    Decision::failed(reason, message, DecisionSource::FailedStart)
}

/// When the runtime began to run the container, or tried to. Even a failed attempt takes some of the pod's memory.
pub fn began(state: &ContainerState) -> Option<Timestamp> {
    match state {
        ContainerState::Running { started, .. } => *started,
        ContainerState::Exited(exit) => exit.started.filter(|_| ran(exit)).into_iter().chain(exit.finished).min(),
        ContainerState::Unreported | ContainerState::Waiting { .. } => None,
    }
}

/// Whether a container has ended as it does when the app is killed: by SIGKILL, or while the runtime was starting it.
pub fn may_be_with_the_app(exit: &Exit) -> bool {
    match ran(exit) {
        true => exit.is_by_sigkill() && &*exit.reason != END_NOT_SEEN,
        false => !names_a_missing_executable(&exit.message),
    }
}

fn ran(exit: &Exit) -> bool {
    !NEVER_RAN.contains(&&*exit.reason)
}

/// The result, if a container in this state will never start.
fn why_it_cannot_run(state: &ContainerState) -> Option<Decision> {
    match state {
        ContainerState::Waiting { reason, message } => {
            waiting::is_hopeless(reason, message).then(|| not_started(reason, message))
        }
        ContainerState::Exited(exit) => (!ran(exit)).then(|| not_started(RUN_CONTAINER_ERROR, &exit.message)),
        ContainerState::Unreported | ContainerState::Running { .. } => None,
    }
}

pub fn cannot_run(state: &ContainerState) -> bool {
    why_it_cannot_run(state).is_some()
}

/// A container only ever goes on to a state of a higher number.
pub fn progress(state: &ContainerState) -> u8 {
    match state {
        ContainerState::Unreported => 0,
        ContainerState::Waiting { .. } => 1,
        ContainerState::Running { .. } => 2,
        ContainerState::Exited(_) => 3,
    }
}

fn record(name: &str, state: &ContainerState) -> ContainerRecord {
    let named = ContainerRecord { name: name.into(), ..ContainerRecord::default() };
    match state {
        ContainerState::Unreported => named,
        ContainerState::Waiting { reason, .. } => ContainerRecord { reason: text::line(reason, REASON_LIMIT), ..named },
        ContainerState::Running { started, .. } => ContainerRecord { started_at: started.map(Time), ..named },
        ContainerState::Exited(exit) if !ran(exit) => ContainerRecord { reason: RUN_CONTAINER_ERROR.into(), ..named },
        ContainerState::Exited(exit) => ContainerRecord {
            exit_code: Some(exit.code),
            reason: text::line(&exit.reason, REASON_LIMIT),
            // The runtime notes a start once it has returned, and by then a quick command may have ended.
            started_at: exit.started.map(|started| Time(exit.finished.map_or(started, |end| started.min(end)))),
            finished_at: exit.finished.map(Time),
            termination_message: exit.message[..exit.message.floor_char_boundary(TERMINATION_MESSAGE_LIMIT)].into(),
            ..named
        },
    }
}
