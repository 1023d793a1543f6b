//! The pod has the job's containers, and they are starting or running.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    next::{Change, Next, Request},
    pod_view::{Gone, PodView},
    situation::Situation,
};
use crate::{
    api::{
        page::{Outcome, POD_TIMEOUT},
        pod::{Pod, PodPhase, is_starting},
        spec::Spec,
    },
    planner::{containers::volumes, job_state::Abort, results::decision::Decision, timing::Alarm},
    time::after,
};

/// The kubelet reports a second or two late. So a terminating pod gets this long to show an exit that has happened, and
/// a container that was just injected to show that it runs and can be stopped.
const KUBELET_LAG: Duration = Duration::from_secs(5);
/// A container that takes longer than this to start gets its time noted in the journal.
const SLOW_START: Duration = Duration::from_secs(5);

pub struct Injected {
    /// When the injection became known. The start timeout counts from then.
    pub since: Timestamp,
    /// Whether `since` has been noted in the journal.
    pub since_is_noted: bool,
    /// When this planner sent its first patch, if it sent one.
    pub first_patch: Option<Timestamp>,
}

impl Injected {
    pub fn next(&self, now: &Situation, alarm: &mut Alarm) -> Next {
        let (Situation { job, pod, .. }, containers) = (now, &now.pod.containers);
        let stop_for = |reason| Next::Make(Change::Stop(Decision::stopped_for(reason)));
        if let Some(reason) = pod.stoppers.iter().find_map(|stopper| stopper.stop_reason(&job.id.uid)) {
            return stop_for(reason);
        }
        // Deleting a pod kills its containers, and their exit codes show before the pod goes.
        let is_killed = pod.is(Pod::is_leaving) || pod.gone == Some(Gone::Observed);
        if let Some(decision) = containers.ended() {
            if !is_killed && awaits_the_apps_end(pod, &job.spec, alarm) {
                return Next::Wait;
            }
            let is_pod_gone = is_killed && decision.outcome == Outcome::Failed;
            return now.once_complete(alarm, if is_pod_gone { Decision::pod_gone() } else { decision });
        }
        if pod.is_leaving() {
            return as_the_pod_goes(pod, is_killed, alarm);
        }
        if let Some(decision) = containers.hopeless() {
            return if awaits_the_apps_end(pod, &job.spec, alarm) { Next::Wait } else { Next::decide(decision) };
        }
        if let Some(Abort { since, reason }) = job.abort {
            let may_be_starting =
                !containers.all_started() && containers.waiting().is_none_or(|(reason, _)| is_starting(reason));
            let known_by = if may_be_starting { after(self.since, KUBELET_LAG).max(since) } else { since };
            return now.once_read(known_by, alarm, || stop_for(reason));
        }
        if let Some(limit) = self.run_limit(now).filter(|limit| alarm.reached(*limit)) {
            return now.once_read(limit, alarm, || stop_for(POD_TIMEOUT));
        }
        if containers.all_started() { while_running(now, alarm) } else { self.while_starting(now, alarm) }
    }

    fn while_starting(&self, now: &Situation, alarm: &mut Alarm) -> Next {
        if !self.since_is_noted && alarm.reached(after(self.since, SLOW_START)) {
            return Next::Make(Change::NoteStart);
        }
        // A pod on a silent node also holds its slot until the start timeout: the command may be running, and the node
        // may come back.
        let timed_out = || match now.pod.node_is_silent() {
            true => Decision::node_not_ready(),
            false => now.pod.containers.start_timed_out(now.job.spec.start_timeout_seconds.0),
        };
        now.once_read(now.start_limit(Some(self.since)), alarm, || Next::decide(timed_out()))
    }

    /// When `podTimeoutSeconds` runs out. The node's clock may be wrong, so the start time that the kubelet reports is
    /// clamped between our first patch and the moment when we saw the start.
    fn run_limit(&self, Situation { job, pod, files, .. }: &Situation) -> Option<Timestamp> {
        let spec = &job.spec;
        let seen = pod.seen_started.filter(|_| pod.containers.running().next().is_some())?;
        let reported = pod.containers.first_start().map_or(seen, |second| after(second, Duration::from_secs(1)));
        let limit = after(reported.max(self.first_patch.unwrap_or(Timestamp::MIN)).min(seen), spec.pod_timeout()?);
        if spec.files.is_some() {
            return files.overrun(limit);
        }
        Some(if spec.is_volumes_only() { after(limit, volumes::TIME_TO_END) } else { limit })
    }
}

/// Whether to wait for the kubelet to report how the app ended. An ephemeral container is killed when its target is,
/// and the kubelet may report the ephemeral container's end first, or the app's restart before its cause.
fn awaits_the_apps_end(pod: &PodView, spec: &Spec, alarm: &mut Alarm) -> bool {
    let ends = pod.app_ends(spec);
    let is_unexplained = if ends.is_empty() { pod.containers.any_killed() } else { ends.lacks_a_cause() };
    is_unexplained && pod.seen_over.is_some_and(|since| !alarm.reached(after(since, KUBELET_LAG)))
}

fn while_running(now: &Situation, alarm: &mut Alarm) -> Next {
    if now.log_room.is_none() || now.requests.is_busy() || now.pod.node_is_silent() {
        return Next::Wait;
    }
    let due = now.pod.containers.running().find(|(name, _)| now.first_lines.is_due(name, alarm));
    due.map_or(Next::Wait, |(name, _)| Next::Send(Request::FirstLine(name.into())))
}

fn as_the_pod_goes(pod: &PodView, is_killed: bool, alarm: &mut Alarm) -> Next {
    let has_said_all = pod.terminating_since.is_some_and(|since| alarm.reached(after(since, KUBELET_LAG)));
    let is_over = match pod.gone {
        Some(Gone::Observed) => true,
        Some(Gone::Unobserved(until)) => alarm.reached(until),
        None => false,
    };
    match pod.is(|pod| pod.phase == PodPhase::Finished) || has_said_all || is_over {
        true if pod.node_is_silent() => Next::decide(Decision::node_not_ready()),
        true => Next::decide(if is_killed { Decision::pod_gone() } else { Decision::lost() }),
        false => Next::Wait,
    }
}
