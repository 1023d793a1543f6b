//! The pod has failed by a timeout or an abort, and its containers are being stopped.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{
    next::{Next, Request},
    pod_view::Gone,
    situation::Situation,
};
use crate::{
    api::{
        container::Container,
        limits::StopPolicy,
        pod::{ContainerState, PodPhase},
    },
    planner::{
        containers::{
            states::cannot_run,
            stopper::{self},
        },
        results::decision::{Decision, DecisionSource},
        timing::Alarm,
    },
    time::after,
};

const GIVE_UP: Duration = Duration::from_secs(30);

pub struct Stopping {
    pub since: Timestamp,
    /// The pod's result, except for `stopped`, which is not known yet.
    pub decision: Decision,
    /// The names of the stoppers whose patch was accepted.
    pub accepted: Vec<String>,
    /// The last error of a patch that may be sent again.
    pub patch_error: Option<String>,
    pub refusal: Option<String>,
}

/// Where the stop of one container stands.
enum Attempt {
    Send(Box<Container>),
    /// A stop is under way. The text goes into the result if the time runs out.
    Underway(String),
    Impossible(&'static str),
}

impl Stopping {
    pub fn next(&self, now: &Situation, alarm: &mut Alarm) -> Next {
        let pod = now.pod;
        if pod.containers.all_over() && !pod.containers.any_end_is_guessed() {
            return now.once_complete(alarm, self.result(true, DecisionSource::Fact));
        }
        // The deletion event may still show the end.
        if matches!(pod.gone, Some(Gone::Unobserved(until)) if !alarm.reached(until)) {
            return Next::Wait;
        }
        // A pod that is deleted by force, or whose node is lost, leaves the API while its processes run.
        if pod.containers.all_over() || pod.gone.is_some() || pod.is(|pod| pod.phase == PodPhase::Finished) {
            let why = "not known to have stopped: the pod went, or lost track of the command, before its end was seen";
            return now.once_complete(alarm, self.result(false, DecisionSource::Fact).noting(why));
        }
        match now.job.spec.stop_policy {
            StopPolicy::Leave => self.not_stopped("stopPolicy is Leave"),
            StopPolicy::Stop => self.send_stoppers(now, alarm),
        }
    }

    fn send_stoppers(&self, now: &Situation, alarm: &mut Alarm) -> Next {
        let limit = after(self.since, GIVE_UP);
        if now.pod.detail.is_none() && !(now.requests.reads_are_given_up() && alarm.reached(limit)) {
            return now.when_free(alarm, Request::Read);
        }
        let mut why = "it had not started, and the kubelet may still start it".to_owned();
        let (mut stoppers, mut is_underway) = (Vec::new(), false);
        for (name, id) in now.pod.containers.running() {
            match self.attempt(name, id, now) {
                Attempt::Send(stopper) => stoppers.push(*stopper),
                Attempt::Underway(so_far) => (is_underway, why) = (true, so_far),
                Attempt::Impossible(reason) => why = reason.into(),
            }
        }
        if !stoppers.is_empty() {
            if let Some(refusal) = &self.refusal {
                let refused = || self.not_stopped(&format!("the pod refused the stopper: {refusal}"));
                return now.once_read(Timestamp::MIN, alarm, refused);
            }
            if !alarm.reached(limit) {
                return now.when_free(alarm, Request::Stop(stoppers));
            }
            why = format!("the stopper could not be injected: {}", self.patch_error.as_deref().unwrap_or("no answer"));
        } else if !is_underway {
            return self.not_stopped(&why);
        }
        now.once_read(limit, alarm, || self.not_stopped(&why))
    }

    fn attempt(&self, name: &str, id: &str, Situation { job, pod, files, .. }: &Situation) -> Attempt {
        if pod.is_leaving() {
            return Attempt::Underway("the pod is being deleted, and the kubelet has not ended it".into());
        }
        if files.are_leaving() {
            return Attempt::Underway("the command has ended, and its container has not".into());
        }
        let (stop_image, mark) =
            (job.settings.stop_image.as_deref(), format!("{}/{}", job.id.uid, self.decision.reason));
        let stoppers = match stopper::stoppers(name, id, pod.detail.as_deref(), stop_image, &mark) {
            Ok(stoppers) => stoppers,
            Err(_) if job.spec.is_volumes_only() && pod.detail.is_some() => {
                return Attempt::Impossible("with volumesOnly nothing can reach it, but it ends itself at its timeout");
            }
            Err(why) => return Attempt::Impossible(why),
        };
        for stopper in stoppers {
            match pod.stoppers.iter().find(|seen| *seen.name == stopper.name) {
                Some(seen) if cannot_run(&seen.state) => {}
                Some(seen) => return Attempt::Underway(so_far(&seen.state)),
                None if self.accepted.contains(&stopper.name) => {
                    return Attempt::Underway(so_far(&ContainerState::Unreported));
                }
                None => return Attempt::Send(stopper.into()),
            }
        }
        Attempt::Impossible(match stop_image {
            None => "its image has no sh, and the operator has no --stop-image",
            Some(_) => "neither its image nor the operator's --stop-image could run sh",
        })
    }

    fn result(&self, stopped: bool, source: DecisionSource) -> Decision {
        Decision { stopped: Some(stopped), source, ..self.decision.clone() }
    }

    fn not_stopped(&self, why: &str) -> Next {
        Next::decide(self.result(false, DecisionSource::Judgement).noting(&format!("not stopped: {why}")))
    }
}

fn so_far(stopper: &ContainerState) -> String {
    match stopper {
        ContainerState::Unreported => "the kubelet did not start the stopper within 30s".into(),
        ContainerState::Waiting { reason, .. } => format!("the stopper was still waiting after 30s: {reason}"),
        ContainerState::Exited(exit) if exit.code != 0 => "the stopper found none of its processes".into(),
        ContainerState::Exited(_) | ContainerState::Running { .. } => {
            "it was still running 30s after the stop began".into()
        }
    }
}
