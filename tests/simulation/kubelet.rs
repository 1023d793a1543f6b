//! Pods, and what becomes of containers in them. A pod carries the fate of each image in an annotation.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    files::CONTAINER_PREFIX,
    probes::{self, Sickness},
    schedule::PodPlan,
    server::{Call, Change, Kind, Reply, Server},
    world::{World, items, millis, text},
};

/// The variables by which the operator marks a job's container, and a stopper.
pub const JOB_ID: &str = "KRUISE_EJOB_ID";
pub const STOP: &str = "EJOB_STOP";
/// A container of this image has a pod's second fate, and any other has the first.
pub const SECOND_IMAGE: &str = "second";

/// Times are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fate {
    Runs { starts_after: u64, runs_for: u64, code: i32 },
    RunsForEver,
    CannotRun,
    NeverStarts,
    RefusesPatch,
}

/// What comes of a stopper in the pod.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stopper {
    Works { after: u64, code: i32 },
    NoShell,
    HasNoEffect,
}

fn fate(pod: &Value, container: &Value) -> Option<Fate> {
    let key = if container["image"] == SECOND_IMAGE { "second-fate" } else { "fate" };
    serde_json::from_str(pod["metadata"]["annotations"][key].as_str()?).ok()
}

pub fn stopper(pod: &Value) -> Stopper {
    serde_json::from_str(text(&pod["metadata"]["annotations"]["stopper"])).unwrap()
}

pub fn pod(plan: &PodPlan, user: usize) -> Value {
    let annotations = json!({"fate": json!(plan.fate).to_string(), "second-fate": json!(plan.second_fate).to_string(), "stopper": json!(plan.stopper).to_string(), "harm": json!(plan.harm).to_string()});
    json!({
        "metadata": {"namespace": plan.namespace, "name": plan.name, "labels": {"app": app(plan.matches)}, "annotations": annotations},
        "spec": {"nodeName": plan.node, "containers": [{"name": "app", "securityContext": {"runAsUser": user}, "readinessProbe": probes::probe()}]},
        "status": {
            "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}],
            "containerStatuses": [{"name": "app", "restartCount": 0, "state": {"running": {}}}],
        },
    })
}

pub fn app(matches: bool) -> &'static str {
    if matches { "web" } else { "other" }
}

pub fn env<'a>(container: &'a Value, name: &str) -> Option<&'a str> {
    items(&container["env"]).iter().find(|variable| variable["name"] == name)?["value"].as_str()
}

/// What a container prints, and leaves as its termination message. No two print the same.
pub fn output(pod_uid: &str, container: &str) -> String {
    format!("{container} in {pod_uid}")
}

pub fn container_id(pod: &Value, container: &str) -> String {
    let mut hasher = DefaultHasher::new();
    (text(&pod["metadata"]["uid"]), container).hash(&mut hasher);
    format!("{:016x}", hasher.finish()).repeat(4)
}

pub fn log(server: &Server, call: &Call) -> Reply {
    let pod = server.get(Kind::Pod, &call.name).ok_or(404u16)?;
    let time = if call.query("timestamps") == "true" { "2027-01-15T08:00:00Z " } else { "" };
    if state(pod, call.query("container")).is_null() {
        Err(400)
    } else {
        Ok(format!("{time}{}", output(text(&pod["metadata"]["uid"]), call.query("container"))))
    }
}

pub fn app_status(pod: &Value) -> &Value {
    &pod["status"]["containerStatuses"][0]
}

/// The containers that have it as their target end with it.
pub fn end_app(pod: &mut Value, for_memory: bool, now: &str) {
    let app = &mut pod["status"]["containerStatuses"][0];
    if app["state"]["running"].is_object() {
        let reason = if for_memory { "OOMKilled" } else { "Error" };
        app["lastState"] = json!({"terminated": {"exitCode": 137, "reason": reason, "finishedAt": now}});
        app["state"] = json!({"waiting": {}});
    }
    kill_containers(pod);
}

pub fn restart_app(pod: &mut Value) {
    let app = &mut pod["status"]["containerStatuses"][0];
    if app["state"]["running"].is_null() {
        app["state"] = json!({"running": {}});
        app["restartCount"] = json!(app["restartCount"].as_u64().unwrap() + 1);
    }
}

/// As an admission webhook would.
pub fn refuses(server: &Server, call: &Call) -> bool {
    let is_refused =
        |container| server.get(Kind::Pod, &call.name).and_then(|pod| fate(pod, container)) == Some(Fate::RefusesPatch);
    call.subresource == "ephemeralcontainers" && items(&call.body["spec"]["ephemeralContainers"]).iter().any(is_refused)
}

pub fn is_leaving(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string() || pod["status"]["phase"] == "Failed"
}

pub fn state<'a>(pod: &'a Value, container: &str) -> &'a Value {
    let status = items(&pod["status"]["ephemeralContainerStatuses"]).iter().find(|it| it["name"] == container);
    status.map_or(&Value::Null, |status| &status["state"])
}

/// Does nothing to a container that has exited.
pub fn set_state(pod: &mut Value, container: &str, state: Value) {
    if self::state(pod, container)["terminated"].is_null() {
        let mut statuses = items(&pod["status"]["ephemeralContainerStatuses"]).to_vec();
        statuses.retain(|it| it["name"] != container);
        let id = format!("containerd://{}", container_id(pod, container));
        statuses.push(json!({"name": container, "state": state, "containerID": id}));
        pod["status"]["ephemeralContainerStatuses"] = statuses.into();
    }
}

pub fn kill_containers(pod: &mut Value) {
    for status in items(&pod["status"]["ephemeralContainerStatuses"]).to_vec() {
        if let Some(running) = status["state"].get("running") {
            let killed = json!({"terminated": {"exitCode": 137, "reason": "Error", "startedAt": running["startedAt"]}});
            set_state(pod, text(&status["name"]), killed);
        }
    }
}

/// Starts the containers that a change has added.
pub fn notice(world: &World, change: &Change) {
    let Some(old) = change.old.as_ref().filter(|_| change.kind == Kind::Pod) else { return };
    let (pod, before) = (&change.new.value, items(&old.value["spec"]["ephemeralContainers"]).len());
    let containers = items(&pod["spec"]["ephemeralContainers"]);
    for container in &containers[..containers.len() - before] {
        let Some(fate) = fate(pod, container) else { continue };
        let run = Run {
            world: world.clone(),
            pod: text(&pod["metadata"]["name"]).into(),
            uid: text(&pod["metadata"]["uid"]).into(),
            container: text(&container["name"]).into(),
            harm: serde_json::from_str(text(&pod["metadata"]["annotations"]["harm"])).unwrap(),
        };
        if env(container, STOP).is_some() {
            let id = text(items(&container["command"]).last().unwrap());
            let victim = containers.iter().map(|it| text(&it["name"])).find(|name| container_id(pod, name) == id);
            tokio::spawn(run.stop(stopper(pod), victim.unwrap_or_default().into()));
        } else if run.container.starts_with(CONTAINER_PREFIX) {
            tokio::spawn(run.keep_files(fate, text(&container["command"][5]).parse().unwrap()));
        } else {
            tokio::spawn(run.follow(fate));
        }
    }
}

struct Run {
    world: World,
    pod: String,
    uid: String,
    container: String,
    harm: Option<Sickness>,
}

impl Run {
    async fn stop(self, stopper: Stopper, victim: String) -> Option<()> {
        let fate = if stopper == Stopper::NoShell { Fate::CannotRun } else { Fate::RunsForEver };
        let victim = Run {
            world: self.world.clone(),
            pod: self.pod.clone(),
            uid: self.uid.clone(),
            container: victim,
            harm: None,
        };
        self.follow(fate).await;
        let Stopper::Works { after, code } = stopper else { return None };
        victim.report(after, |_| json!({"terminated": {"exitCode": code, "reason": "Error"}})).await
    }

    /// The container ends its command after this many seconds, and then waits to be released.
    async fn keep_files(self, fate: Fate, timeout: u64) -> Option<()> {
        let (starts_after, runs_for, code) = match fate {
            Fate::Runs { starts_after, runs_for, code } => (starts_after, runs_for, code),
            Fate::RunsForEver => (500, u64::MAX, 0),
            Fate::CannotRun | Fate::NeverStarts | Fate::RefusesPatch => return self.follow(fate).await,
        };
        self.report(starts_after, |now| json!({"running": {"startedAt": now}})).await?;
        let started = self.world.look().server.second();
        let (code, message) = match runs_for > timeout * 1000 {
            true => (124, "ejob: the command was stopped at its timeout".into()),
            false => (code, output(&self.uid, &self.container)),
        };
        sleep(millis(runs_for.min(timeout * 1000))).await;
        let key = (self.uid.clone(), self.container.clone());
        self.world.look().files.commands_ended.insert(key.clone());
        while !self.world.look().files.released.contains(&key) {
            sleep(millis(500)).await;
        }
        let reason = if code == 0 { "Completed" } else { "Error" };
        let exit = |now| json!({"exitCode": code, "reason": reason, "message": message, "startedAt": started, "finishedAt": now});
        self.report(300, |now| json!({"terminated": exit(now)})).await
    }

    async fn follow(self, fate: Fate) -> Option<()> {
        let waiting = |reason| json!({"waiting": {"reason": reason, "message": "says the kubelet"}});
        let (starts_after, end) = match fate {
            Fate::CannotRun => return self.report(700, |_| waiting("RunContainerError")).await,
            Fate::NeverStarts | Fate::RefusesPatch => return self.report(700, |_| waiting("ImagePullBackOff")).await,
            Fate::RunsForEver => (500, None),
            Fate::Runs { starts_after, runs_for, code } => (starts_after, Some((runs_for, code))),
        };
        if starts_after > 2000 {
            self.report(700, |_| waiting("ContainerCreating")).await?;
        }
        let mut started = String::new();
        // A short command is never seen running.
        let seen_running = end.is_none_or(|(runs_for, _)| runs_for > 500);
        let running = |now: String| {
            started.clone_from(&now);
            if seen_running { json!({"running": {"startedAt": now}}) } else { Value::Null }
        };
        self.report(starts_after, running).await?;
        let (runs_for, code) = end?;
        let reason = if code == 0 { "Completed" } else { "Error" };
        let message = output(&self.uid, &self.container);
        let exit = |now| json!({"exitCode": code, "reason": reason, "message": message, "startedAt": started, "finishedAt": now});
        self.report(runs_for, |now| json!({"terminated": exit(now)})).await?;
        probes::sicken(self.world, self.pod, self.uid.into(), self.harm?).await;
        Some(())
    }

    /// None if the pod is gone, or is leaving and the container is not running.
    async fn report(&self, after: u64, new: impl FnOnce(String) -> Value) -> Option<()> {
        sleep(millis(after)).await;
        let reply = self.world.step(|it| {
            let new = new(it.server.second());
            it.server.update(Kind::Pod, &self.pod, |pod| {
                if pod["metadata"]["uid"] != *self.uid
                    || is_leaving(pod) && state(pod, &self.container)["running"].is_null()
                {
                    return Err(404);
                }
                if !new.is_null() {
                    set_state(pod, &self.container, new);
                }
                Ok(())
            })
        });
        reply.ok().map(drop)
    }
}
