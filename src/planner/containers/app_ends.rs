//! The ends of a pod's own containers, and what they mean for the result of a command that ran meanwhile.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{
        notes::{self, warning},
        page::{APP_KILLED, Outcome, Record},
        pod::{AppEnd, Cause, Pod, SIGKILL_EXIT_CODE},
    },
    text,
    time::after,
};

pub const WHILE_IT_RAN: &str = "while the command ran";
/// The kubelet gives times in whole seconds, and the runtime notes a start or an end a moment after it has happened.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
/// The kubelet waits at most half of this before it starts a container that has crashed again.
const CRASH_LOOP: Duration = Duration::from_secs(600);
/// A result names at most this many kills for memory, and as many other ends, so that its size is bounded.
const MOST_TOLD: usize = 3;

/// What is known besides the kubelet's word about why a container got SIGKILL.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Evidence {
    #[default]
    None,
    /// The kernel's count of kills for memory has risen.
    ForMemory,
    /// The kernel's count of kills for memory has stayed the same, or the command sends SIGKILL itself.
    AgainstMemory,
}

impl Evidence {
    pub fn in_command<'a>(texts: impl IntoIterator<Item = &'a str>) -> Evidence {
        let sends_sigkill =
            |text: &str| text.split_whitespace().any(|it| ["-9", "-KILL", "-SIGKILL", "KILL"].contains(&it));
        let texts = Vec::from_iter(texts);
        match texts.iter().any(|it| it.contains("kill")) && texts.into_iter().any(sends_sigkill) {
            true => Evidence::AgainstMemory,
            false => Evidence::None,
        }
    }
}

/// The ends of a pod's own containers. A pod's status has only each container's last end, so the ends are gathered from
/// every view of the pod.
#[derive(Clone, Debug, Default)]
pub struct AppEnds(Vec<(Box<str>, AppEnd)>);

impl AppEnds {
    pub fn observe(&mut self, pod: &Pod) {
        for container in &pod.containers {
            // Deleting a pod ends its containers, and that is no news.
            let Some(end) = container.last_end.as_deref().filter(|it| !pod.terminating || it.cause == Cause::Memory)
            else {
                continue;
            };
            match self.0.iter_mut().find(|(name, known)| *name == container.name && known.run == end.run) {
                Some((_, known)) if end.exit_code.is_some() => *known = *end,
                Some(_) => {}
                None => self.0.push((container.name.clone(), *end)),
            }
        }
    }

    /// Leaves out the ends that were known earlier.
    pub fn without(mut self, earlier: &AppEnds) -> AppEnds {
        self.0.retain(|(name, end)| !earlier.0.iter().any(|(other, known)| other == name && known.run >= end.run));
        self
    }

    /// Keeps the ends between these two times of the node's clock.
    pub fn between(mut self, start: Timestamp, finish: Timestamp) -> AppEnds {
        self.0.retain(|(_, end)| after(end.at, CLOCK_SLACK) >= start && end.at <= after(finish, CLOCK_SLACK));
        self
    }

    /// Leaves out the containers that `known` shows to have ended shortly before `start` too. That such a container
    /// crashes again says nothing about a command that only reads its volumes.
    pub fn without_crash_loops(mut self, known: &AppEnds, start: Timestamp) -> AppEnds {
        let is_recent = |end: &AppEnd| end.at <= start && after(end.at, CRASH_LOOP) >= start;
        self.0.retain(|(name, _)| !known.0.iter().any(|(other, end)| other == name && is_recent(end)));
        self
    }

    /// Says how one of the containers has ended, unless only init containers have, by doing their work.
    pub fn first_restart(&self, pod: &Pod, when: &str) -> Option<String> {
        let mut ends = self.clone();
        ends.0.retain(|(name, _)| pod.live_containers().any(|it| it.name == *name));
        ends.sentences(when, |_| true).into_iter().next()
    }

    pub fn in_the_light_of(mut self, evidence: Evidence) -> AppEnds {
        let is_open = |end: &&mut AppEnd| {
            end.cause != Cause::Memory && end.exit_code.is_none_or(|code| code == SIGKILL_EXIT_CODE)
        };
        for end in self.0.iter_mut().map(|(_, end)| end).filter(is_open) {
            end.cause = match evidence {
                Evidence::None => end.cause,
                Evidence::ForMemory => Cause::Memory,
                Evidence::AgainstMemory => Cause::Other,
            };
        }
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, container: &str) -> bool {
        self.0.iter().any(|(name, _)| &**name == container)
    }

    pub fn has_oom_kill(&self) -> bool {
        self.0.iter().any(|(_, end)| end.cause != Cause::Other)
    }

    /// Whether the kubelet has reported a restart, and not yet how the run before it ended.
    pub fn lacks_a_cause(&self) -> bool {
        self.0.iter().any(|(_, end)| end.exit_code.is_none())
    }

    /// Adds the ends to a result. A kill for memory fails the pod, whatever became of the command. Any other end is a
    /// warning.
    pub fn tell(&self, record: &mut Record, when: &str) {
        let (killed, others) = (
            self.sentences(when, |end| end.cause != Cause::Other),
            self.sentences(when, |end| end.cause == Cause::Other),
        );
        if !killed.is_empty() {
            let parts = killed.into_iter().chain([std::mem::take(&mut record.message)]).filter(|it| !it.is_empty());
            record.message = parts.fold(String::new(), |all, part| notes::join(&all, &part));
            (record.outcome, record.reason) = (Outcome::Failed, APP_KILLED.into());
        }
        warn(record, others);
    }

    /// Adds the ends to a result as warnings only. Use this for ends that were reported after the result was known, and
    /// so may have come after the command.
    pub fn tell_late(&self, record: &mut Record) {
        warn(record, self.sentences("at about the time that the command ended", |_| true));
    }

    fn sentences(&self, when: &str, is_meant: impl Fn(&AppEnd) -> bool) -> Vec<String> {
        let sentence = |(name, end): &(Box<str>, AppEnd)| {
            let name = text::line(name, 100);
            match (end.cause, end.exit_code) {
                (Cause::Memory, _) => format!("the pod's container {name} was killed for memory {when}"),
                (Cause::LikelyMemory, _) => {
                    format!("the pod's container {name} was killed, most likely for memory, {when}")
                }
                (Cause::Other, Some(code)) => format!("the pod's container {name} ended with exit code {code} {when}"),
                (Cause::Other, None) => format!("the pod's container {name} restarted {when}"),
            }
        };
        let mut all: Vec<_> = self.0.iter().filter(|(_, end)| is_meant(end)).map(sentence).collect();
        all.sort();
        all.dedup();
        all.truncate(MOST_TOLD);
        all
    }
}

fn warn(record: &mut Record, warnings: Vec<String>) {
    for what in warnings {
        record.message = notes::join(&record.message, &warning(&what));
    }
}
