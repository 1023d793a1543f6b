//! `readyTimeoutSeconds`: the wait, after a pod's command has succeeded, until the pod has stayed Ready.
//!
//! All times here are the caller's own. The time in the Ready condition is only ever compared with itself, so the node's
//! clock may be wrong.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::{
    api::{
        error::ApiError,
        limits::{Ceilings, Count, Seconds},
        notes::{self, warning},
        page::{NOT_READY, Outcome, POD_GONE, RESTARTED, Record},
        pod::Pod,
    },
    planner::{containers::app_ends::AppEnds, timing::Alarm},
    time::after,
};

/// The kubelet takes this long to report what a probe has found.
const KUBELET_LAG: Duration = Duration::from_secs(2);
/// It takes longer to kill a container and report that, above all if several end together.
const RESTART_LAG: Duration = Duration::from_secs(10);
/// Without a probe, only a container that ends shows a fault.
const STAY_WITHOUT_PROBE: Duration = Duration::from_secs(5);
/// After an outage the API server has the statuses from before it. A kubelet sends its news again every 10 s.
const KUBELET_CATCHES_UP: Duration = Duration::from_secs(15);
/// Each outage makes the wait longer, and it has to end. Even one lost request counts as an outage.
const MOST_OUTAGES: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReadyLimits {
    timeout: Duration,
    least_stay: Duration,
    /// The pod must also stay Ready for as long as its probes need to notice a fault.
    heeds_probes: bool,
}

impl ReadyLimits {
    /// The tighter of a run's own limits and its recipe's, or None if neither waits. A longer timeout is the tighter
    /// one, because a pod that times out gives up its slot.
    pub fn new(timeout: Option<Seconds>, least_stay: Option<Count>, recipe: Ceilings) -> Option<ReadyLimits> {
        let both = [(timeout, least_stay), (recipe.ready_timeout_seconds, recipe.min_ready_seconds)];
        let waiting = || both.into_iter().filter_map(|(timeout, stay)| Some((timeout?, stay)));
        let least_stay = waiting().filter_map(|(_, stay)| stay).max().map_or(0, |stay| stay.0);
        Some(ReadyLimits {
            timeout: waiting().map(|(timeout, _)| timeout.get()).max()?,
            least_stay: Duration::from_secs(least_stay.into()),
            heeds_probes: waiting().any(|(_, stay)| stay.is_none()),
        })
    }

    fn stay(self, pod: &Pod) -> Duration {
        let for_probes = match pod.live_containers().map(|it| it.probe_seconds).max().unwrap_or_default() {
            _ if !self.heeds_probes => Duration::ZERO,
            0 => STAY_WITHOUT_PROBE,
            seconds => Duration::from_secs(seconds.into()) + KUBELET_LAG,
        };
        self.least_stay.max(for_probes)
    }

    /// From the command's end. Nothing in a pod's status shows that its liveness probe has failed, until the restart.
    fn time_for_a_restart(self, pod: &Pod) -> Duration {
        match pod.live_containers().map(|it| it.liveness_seconds).max() {
            Some(seconds @ 1..) if self.heeds_probes => Duration::from_secs(seconds.into()) + RESTART_LAG,
            Some(_) | None => Duration::ZERO,
        }
    }
}

pub struct ReadyWait {
    began: Timestamp,
    pod: Arc<Pod>,
    /// The container that the command was for, if it was for one.
    target: Option<String>,
    was_ready_before: bool,
    /// Since when the pod has been seen Ready without a break. It is never before the command's end.
    ready_since: Option<Timestamp>,
    /// How often it has stopped being Ready.
    lapses: u32,
    /// When the watch last showed a change in readiness.
    news_at: Option<Timestamp>,
    /// When the latest read was sent that the watch did not overtake.
    read_at: Option<Timestamp>,
    /// When a request last failed as in an outage, unless a later read has been answered.
    outage_at: Option<Timestamp>,
    /// How many outages have ended during the wait, and when the last did.
    outages: (u32, Option<Timestamp>),
    is_gone: bool,
}

#[derive(Debug, PartialEq)]
pub enum WaitStep {
    NotYet,
    /// The watch may lag, so the wait ends only on a read that is sent at this time or later.
    NeedsRead(Timestamp),
    Over(WaitEnd),
}

#[derive(Clone, Debug, PartialEq)]
pub enum WaitEnd {
    Ready {
        warning: Option<String>,
    },
    Failed {
        reason: &'static str,
        message: String,
    },
    /// With the reason of a cancel or a deadline.
    CutShort(&'static str),
}

impl ReadyWait {
    pub fn new(pod: Arc<Pod>, target: Option<String>, was_ready_before: bool, now: Timestamp) -> ReadyWait {
        let ready_since = pod.is_available().then_some(now);
        let (news_at, read_at) = (None, None);
        ReadyWait {
            began: now,
            pod,
            target,
            was_ready_before,
            ready_since,
            lapses: 0,
            news_at,
            read_at,
            outage_at: None,
            outages: (0, None),
            is_gone: false,
        }
    }

    pub fn watched(&mut self, pod: &Arc<Pod>, now: Timestamp) {
        if pod.readiness != self.pod.readiness {
            self.news_at = Some(now);
        }
        self.see(pod, now);
    }

    /// Takes in the answer to a read that was `sent` at that time.
    pub fn read(&mut self, pod: &Arc<Pod>, sent: Timestamp, now: Timestamp) {
        if self.outage_at.take_if(|at| *at <= sent).is_some() {
            self.outages = (self.outages.0 + 1, Some(now));
        }
        let is_overtaken = self.news_at > Some(sent) && pod.readiness != self.pod.readiness;
        if !is_overtaken {
            self.read_at = Some(sent);
            self.see(pod, now);
        }
    }

    /// The watch or a read has failed. If the API server is down, the kubelet cannot report a fault either.
    pub fn request_failed(&mut self, error: &ApiError, now: Timestamp) {
        if !error.is_refusal() {
            self.outage_at = Some(now);
        }
    }

    pub fn gone(&mut self) {
        self.is_gone = true;
    }

    fn see(&mut self, pod: &Arc<Pod>, now: Timestamp) {
        self.is_gone |= pod.is_leaving();
        if pod.readiness != self.pod.readiness && self.ready_since.take().is_some() {
            self.lapses += 1;
        }
        self.ready_since = pod.is_available().then(|| self.ready_since.unwrap_or(now));
        self.pod = pod.clone();
    }

    /// `ends` are those of the pod's own containers since the command began.
    pub fn next(&self, limits: ReadyLimits, ends: &AppEnds, alarm: &mut Alarm) -> WaitStep {
        if self.is_gone || self.pod.is_leaving() {
            let what = "the pod was deleted, evicted or finished before it had stayed Ready";
            return WaitStep::Over(WaitEnd::failed(POD_GONE, what));
        }
        if let Some(what) = ends.first_restart(&self.pod, "before the pod had stayed Ready") {
            return WaitStep::Over(WaitEnd::failed(RESTARTED, &what));
        }
        let (stay, limit) = (limits.stay(&self.pod), after(self.began, limits.timeout));
        // A pod that is Ready all along is given its whole stay, even if the timeout is shorter.
        let has_time = |since: &Timestamp| *since == self.began || after(*since, stay) <= limit;
        let (outages, caught_up) = (self.outages.0, self.outages.1.map(|back| after(back, KUBELET_CATCHES_UP)));
        if outages > MOST_OUTAGES {
            return WaitStep::Over(WaitEnd::unreadable());
        }
        let earliest = after(self.began, limits.time_for_a_restart(&self.pod)).max(caught_up.unwrap_or(self.began));
        let stayed_at = self.ready_since.filter(has_time).map(|since| after(since, stay).max(earliest));
        let end = stayed_at.unwrap_or(limit);
        if !alarm.reached(end) {
            WaitStep::NotYet
        } else if self.read_at < Some(end) {
            WaitStep::NeedsRead(end)
        } else if let Some(outage_at) = self.outage_at.filter(|_| stayed_at.is_some()) {
            WaitStep::NeedsRead(outage_at)
        } else if stayed_at.is_some() {
            WaitStep::Over(WaitEnd::Ready { warning: self.lack_of_a_probe() })
        } else {
            WaitStep::Over(WaitEnd::failed(NOT_READY, &self.why_not_ready(limits.timeout, stay)))
        }
    }

    fn lack_of_a_probe(&self) -> Option<String> {
        let is_meant = |name: &str| self.target.as_deref().is_none_or(|target| target == name);
        let has_probe = self.pod.live_containers().any(|it| is_meant(&it.name) && it.probe_seconds > 0);
        let subject = self.target.as_ref().map_or("the pod".into(), |name| format!("the pod's container {name}"));
        (!has_probe).then(|| format!("{subject} has no readiness probe, so Ready says only that it still runs"))
    }

    fn why_not_ready(&self, timeout: Duration, stay: Duration) -> String {
        let [timeout, stay] =
            [timeout, stay].map(|it| format!("{:#}", SignedDuration::try_from(it).unwrap_or_default()));
        if self.pod.node_is_silent {
            format!("the pod's node stopped reporting, so the pod was not known to be Ready within {timeout}")
        } else if self.lapses > 1 {
            format!(
                "the pod kept changing between Ready and not Ready, and did not stay Ready for {stay} within {timeout}"
            )
        } else if self.ready_since.is_some() {
            format!("the pod became Ready too late to stay so for {stay} within {timeout}")
        } else if self.was_ready_before {
            format!("the pod stopped being Ready, and was not Ready again within {timeout}")
        } else {
            format!("the pod was not Ready within {timeout}, as it had not been before the command")
        }
    }
}

impl WaitEnd {
    fn failed(reason: &'static str, what: &str) -> WaitEnd {
        WaitEnd::Failed { reason, message: format!("the command succeeded, but {what}") }
    }

    pub fn unreadable() -> WaitEnd {
        WaitEnd::failed(NOT_READY, "the pod could not be read, so it is not known to have stayed Ready")
    }

    pub fn is_ready(&self) -> bool {
        matches!(self, WaitEnd::Ready { .. })
    }

    /// Adds the end to the result of the command, whose output and notes stay.
    pub fn tell(&self, record: &mut Record) {
        match self {
            // With `allContainers`, the command has failed in another of the pod's containers.
            WaitEnd::Failed { message, .. } if record.outcome == Outcome::Failed => {
                record.message = notes::join(&record.message, &warning(&format!("in another container {message}")));
            }
            _ if record.outcome == Outcome::Failed => {}
            WaitEnd::Ready { warning: None } => {}
            WaitEnd::Ready { warning: Some(what) } => record.message = notes::join(&record.message, &warning(what)),
            WaitEnd::CutShort(reason) => {
                record.stopped = Some(true);
                WaitEnd::failed(reason, "the run ended before the pod had stayed Ready").tell(record);
            }
            WaitEnd::Failed { reason, message } => {
                (record.outcome, record.reason) = (Outcome::Failed, (*reason).into());
                record.message =
                    if record.message.is_empty() { message.clone() } else { notes::join(message, &record.message) };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::pod::{AppContainer, PodPhase, Readiness};

    fn at(second: u32) -> Timestamp {
        Timestamp::from_second(second.into()).unwrap()
    }

    fn pod(is_ready: bool, changed: u32, probe_seconds: u16) -> Arc<Pod> {
        let containers = [AppContainer { name: "db".into(), running: true, probe_seconds, ..AppContainer::default() }];
        let (readiness, phase) = (Readiness { is_ready, changed }, PodPhase::Running);
        Arc::new(Pod { readiness, phase, containers: containers.into(), ..Pod::default() })
    }

    /// The command ends at second 100, and the timeout is 60 s. The probe needs 8 s, so the stay is 10 s. `changes` are
    /// the seconds at which Ready changes. Returns when the wait ends, and its message.
    fn wait(is_ready: bool, changes: &[u32], is_watched: bool) -> (u32, String) {
        let limits = ReadyLimits::new(Some(Seconds(60)), None, Ceilings::default()).unwrap();
        let mut truth = pod(is_ready, 1, 8);
        let mut wait = ReadyWait::new(truth.clone(), None, is_ready, at(100));
        for second in 100..200 {
            if changes.contains(&second) {
                truth = pod(!truth.readiness.is_ready, second, 8);
                if is_watched {
                    wait.watched(&truth, at(second));
                }
            }
            let step = |wait: &ReadyWait| wait.next(limits, &AppEnds::default(), &mut Alarm::new(at(second)));
            if matches!(step(&wait), WaitStep::NeedsRead(_)) {
                wait.read(&truth, at(second), at(second));
            }
            match step(&wait) {
                WaitStep::Over(WaitEnd::Ready { warning }) => return (second, warning.unwrap_or_default()),
                WaitStep::Over(WaitEnd::Failed { message, .. }) => return (second, message),
                WaitStep::Over(WaitEnd::CutShort(_)) | WaitStep::NotYet | WaitStep::NeedsRead(_) => {}
            }
        }
        panic!("the wait did not end");
    }

    #[test]
    fn the_stay_counts_from_the_commands_end_or_from_the_pods_return() {
        assert_eq!(wait(true, &[], true), (110, String::new()));
        assert_eq!(wait(true, &[105, 120], true), (130, String::new()));
        assert_eq!(wait(false, &[150], true), (160, String::new()));
    }

    #[test]
    fn a_pod_that_does_not_stay_ready_is_told_apart_by_what_it_did() {
        let flapping = Vec::from_iter((101..200).step_by(4));
        for (is_ready, changes, says) in [
            (true, &[109][..], "stopped being Ready, and was not Ready again within 1m"),
            (true, &flapping, "kept changing"),
            (true, &[105, 151], "too late to stay so for 10s"),
            (false, &[], "had not been before the command"),
        ] {
            let (second, message) = wait(is_ready, changes, true);
            assert!(second == 160 && message.contains(says), "{second} {message}");
        }
    }

    #[test]
    fn a_watch_that_says_nothing_does_not_pass_for_a_pod_that_stays_ready() {
        assert!(wait(true, &[105], false).1.contains("stopped being Ready"));
        assert_eq!(wait(true, &[103, 106], false), (120, String::new()));
    }

    #[test]
    fn a_read_that_the_watch_has_overtaken_is_not_believed() {
        let mut wait = ReadyWait::new(pod(false, 1, 8), None, true, at(100));
        wait.watched(&pod(true, 102, 8), at(102));
        wait.read(&pod(false, 1, 8), at(101), at(103));
        assert_eq!((wait.ready_since, wait.read_at), (Some(at(102)), None));
    }

    #[test]
    fn a_job_can_only_tighten_its_recipes_wait() {
        let limits = |timeout: Option<u64>, stay: Option<u32>, recipes_stay: Option<u32>| {
            let min_ready_seconds = recipes_stay.map(Count);
            let recipe =
                Ceilings { ready_timeout_seconds: Some(Seconds(60)), min_ready_seconds, ..Ceilings::default() };
            let limits = ReadyLimits::new(timeout.map(Seconds), stay.map(Count), recipe).unwrap();
            (limits.timeout.as_secs(), limits.stay(&pod(true, 1, 8)).as_secs())
        };
        assert_eq!(limits(None, None, Some(3)), (60, 3));
        assert_eq!(limits(Some(1), Some(0), Some(3)), (60, 3));
        assert_eq!(limits(Some(1), Some(0), None), (60, 10));
        assert_eq!(limits(Some(90), Some(30), None), (90, 30));
    }
}
