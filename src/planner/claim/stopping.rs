//! Stopping a pod's containers.
//!
//! Kubernetes has no call that stops an ephemeral container. A second one in the same PID namespace can signal it.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{Claim, Context, Gone, Need};
use crate::{
    api::{
        STOP_ENV,
        container::{Container, PullPolicy, variable},
        limits::StopPolicy,
        pod::{ContainerState, PodPhase, bare_id},
    },
    planner::{
        outcome::{Basis, Decision, cannot_run},
        timing::Alarm,
    },
    time::after,
};

/// The script is the same for every job and pod. The container's ID is its argument.
const SCRIPT: &str = include_str!("stop.sh");
const GIVE_UP: Duration = Duration::from_secs(30);

pub struct Stop {
    pub since: Timestamp,
    /// The pod's result, less whether it was stopped.
    pub decision: Decision,
    /// Stoppers in the patch that is out, and in those that were accepted.
    pub sending: Vec<String>,
    pub accepted: Vec<String>,
    pub refusal: Option<String>,
}

/// Where the stop of one container stands.
enum Attempt {
    Send(Box<Container>),
    /// With what to say if the time runs out.
    Underway(String),
    Impossible(&'static str),
}

impl Claim {
    pub(super) fn need_while_stopping(&self, stop: &Stop, job: &Context, alarm: &mut Alarm) -> Need {
        let finished = self.pod.as_ref().is_some_and(|pod| pod.phase == PodPhase::Finished);
        if self.containers.all_over() && !self.containers.any_end_is_guessed() {
            let stopped = Decision { stopped: Some(true), basis: Basis::Fact, ..stop.decision.clone() };
            return self.once_complete(job, alarm, stopped);
        }
        // The deletion event may still show the end.
        if matches!(self.gone, Some(Gone::Unobserved(until)) if !alarm.reached(until)) {
            return Need::Wait;
        }
        // A pod that is deleted by force, or whose node is lost, leaves the API while its processes run.
        if self.containers.all_over() || self.is_gone() || finished {
            let decision = Decision { stopped: Some(false), basis: Basis::Fact, ..stop.decision.clone() };
            let why = "not known to have stopped: the pod went, or lost track of the command, before its end was seen";
            return self.once_complete(job, alarm, decision.noting(why));
        }
        let not_stopped = |why: &str| {
            let decision = Decision { stopped: Some(false), basis: Basis::Judgement, ..stop.decision.clone() };
            Need::Decide(decision.noting(&format!("not stopped: {why}")))
        };
        if job.spec.stop_policy == StopPolicy::Leave {
            return not_stopped("stopPolicy is Leave");
        }
        let limit = after(stop.since, GIVE_UP);
        let mut why = "it had not started, and the kubelet may still start it".to_owned();
        let (mut stoppers, mut underway) = (Vec::new(), false);
        if self.detail.is_none() && !(self.blind && alarm.reached(limit)) {
            return self.when_free(alarm, Need::Read);
        }
        for (name, id) in self.containers.running() {
            match self.attempt(stop, name, id, job) {
                Attempt::Send(stopper) => stoppers.push(*stopper),
                Attempt::Underway(so_far) => (underway, why) = (true, so_far),
                Attempt::Impossible(reason) => why = reason.into(),
            }
        }
        if !stoppers.is_empty() {
            if let Some(refusal) = &stop.refusal {
                let refused = || not_stopped(&format!("the pod refused the stopper: {refusal}"));
                return self.once_read(Timestamp::MIN, alarm, refused);
            }
            if !alarm.reached(limit) {
                return self.when_free(alarm, Need::Stop(stoppers));
            }
            why = format!("the stopper could not be injected: {}", self.patch_error.as_deref().unwrap_or("no answer"));
        } else if !underway {
            return not_stopped(&why);
        }
        self.once_read(limit, alarm, || not_stopped(&why))
    }

    fn attempt(&self, stop: &Stop, name: &str, id: &str, job: &Context) -> Attempt {
        if self.is_leaving() {
            return Attempt::Underway("the pod is being deleted, and the kubelet has not ended it".into());
        }
        let Some((detail, original)) = self.detail.as_ref().and_then(|it| Some((it, it.container(name)?))) else {
            return Attempt::Impossible("the pod could not be read");
        };
        if original.target_container_name.is_none() && !detail.shares_pids {
            return Attempt::Impossible("it has no targetContainerName, and the pod has no shared PID namespace");
        }
        let Some(id) = bare_id(id) else { return Attempt::Impossible("its container ID is not of a known form") };
        // Its own image first: that one is on the node already.
        for (number, image) in [original.image.as_str()].into_iter().chain(job.stop_image).enumerate() {
            let stopper = stopper_name(name, id, number);
            let seen = self.stoppers.iter().find(|it| *it.name == stopper).map(|it| &it.state);
            match seen {
                Some(state) if cannot_run(state) => {}
                Some(state) => return Attempt::Underway(so_far(state)),
                None if stop.accepted.contains(&stopper) => {
                    return Attempt::Underway(so_far(&ContainerState::Unreported));
                }
                None => {
                    let mut container = Container::new(stopper, image.into());
                    container.image_pull_policy = Some(PullPolicy::IfNotPresent);
                    container.command = Some(["sh", "-c", SCRIPT, "ejob-stop", id].map(String::from).into());
                    container.target_container_name.clone_from(&original.target_container_name);
                    container.security_context.clone_from(&original.security_context);
                    // From this a successor knows that the exit it finds was a stop, and for what.
                    let mark = format!("{}/{}", job.uid, stop.decision.reason);
                    container.env.push(variable(STOP_ENV, &mark));
                    return Attempt::Send(Box::new(container));
                }
            }
        }
        Attempt::Impossible(match job.stop_image {
            None => "its image has no sh, and the operator has no --stop-image",
            Some(_) => "neither its image nor the operator's --stop-image could run sh",
        })
    }
}

fn so_far(stopper: &ContainerState) -> String {
    match stopper {
        ContainerState::Unreported => "the kubelet did not start the stopper within 30s".into(),
        ContainerState::Waiting { reason, .. } => format!("the stopper was still waiting after 30s: {reason}"),
        ContainerState::Exited(exit) if exit.code != 0 => "the stopper found none of its processes".into(),
        _ => "it was still running 30s after the stop began".into(),
    }
}

fn stopper_name(name: &str, id: &str, number: usize) -> String {
    let suffix = format!("-stop{}-{}", if number == 0 { "" } else { "2" }, &id[..8]);
    format!("{}{suffix}", &name[..name.floor_char_boundary(63 - suffix.len())])
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

    #[test]
    fn only_a_whole_id_is_used() {
        for runtime in ["containerd", "cri-o", "docker"] {
            assert_eq!(bare_id(&format!("{runtime}://{ID}")), Some(ID));
        }
        for bad in ["", "containerd://", ID, &format!("x://{}", &ID[1..]), &format!("x://{}*", &ID[1..])] {
            assert_eq!(bare_id(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_stoppers_name_is_valid_at_the_longest_name() {
        assert_eq!(stopper_name("probe", ID, 0), "probe-stop-01234567");
        assert_eq!(stopper_name(&"a".repeat(63), ID, 1).len(), 63);
    }

    #[test]
    fn the_kubelet_expands_nothing_in_the_script() {
        // It turns `$$` into `$`, and replaces `$(NAME)`. Arithmetic names no variable, and is left alone.
        assert!(!SCRIPT.contains("$$") && !SCRIPT.replace("$((", "").contains("$("));
    }

    /// Runs the script on a made-up /proc whose processes have these cgroups, from PID 1 up. No signal is sent: `kill`
    /// prints, and a process ends on the signal `ends_on`. Each `sleep` takes four seconds of the made-up clock.
    fn signals(id: &str, cgroups: &[String], ends_on: &str) -> String {
        let proc = tempfile::tempdir().unwrap();
        fs::write(proc.path().join("uptime"), "100.50 0.00\n").unwrap();
        for (index, cgroup) in cgroups.iter().enumerate() {
            let process = proc.path().join((index + 1).to_string());
            fs::create_dir(&process).unwrap();
            fs::write(process.join("cgroup"), format!("{cgroup}\n")).unwrap();
        }
        let stand_ins = r#"
            kill() { [ "$1" = -0 ] || printf '%s %s at %s; ' "$1" "$2" "${clock:-100}"; [ "$1" != "$ENDS_ON" ] || : >"$2/cgroup"; }
            sleep() { clock=$((${clock:-100} + 4)); echo "$clock.50 0.00" >uptime; }
        "#;
        assert!(SCRIPT.contains("cd /proc "));
        let script = format!("{stand_ins}\n{}", SCRIPT.replace("cd /proc ", "cd \"$PROC\" "));
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", &script, "stop", id]).env("PROC", proc.path()).env("ENDS_ON", ends_on).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    #[test]
    fn the_script_finds_the_container_under_each_cgroup_layout_and_nothing_else() {
        let slice = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice";
        for layout in [
            "12:pids:/kubepods/burstable/pod1-2/ID\n4:memory:/kubepods/burstable/pod1-2/ID\n0::/".to_owned(),
            format!("5:cpu,cpuacct:{slice}/cri-containerd-ID.scope"),
            "3:pids:/system.slice/containerd.service/kubepods-pod1_2.slice:cri-containerd:ID".to_owned(),
            format!("0::{slice}/cri-containerd-ID.scope"),
            "0::/../cri-containerd-ID.scope".to_owned(),
            "0::/../ID".to_owned(),
            format!("8:pids:{slice}/crio-ID.scope"),
            "0::/../../crio-ID.scope/container".to_owned(),
            "0::/../crio-ID".to_owned(),
        ] {
            let (ours, app) = (layout.replace("ID", ID), layout.replace("ID", &"f".repeat(64)));
            let monitor = format!("0::{slice}/crio-conmon-{ID}.scope");
            let processes = [ours.clone(), app, ours, monitor, "0::/".into()];
            assert_eq!(signals(ID, &processes, "-TERM"), "-TERM 3 at 100; ", "{layout}");
        }
    }

    #[test]
    fn the_script_kills_what_outlives_term_by_ten_seconds() {
        assert_eq!(signals(ID, &[String::new(), format!("0::/../{ID}")], "-KILL"), "-TERM 2 at 100; -KILL 2 at 112; ");
    }

    #[test]
    fn the_script_signals_nothing_without_a_whole_id() {
        for id in ["", "0", &ID[1..], &"?".repeat(64)] {
            assert_eq!(signals(id, &[String::new(), format!("0::/../{ID}")], "-TERM"), "", "{id:?}");
        }
    }
}
