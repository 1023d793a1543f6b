//! What happens to the trigger's pods. Each cause is in a container of its own, so a job's message tells which it is for.

use fastrand::Rng;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    server::{Kind, Server},
    world::{items, text},
};

pub const NAMES: [&str; 3] = ["a", "b", "c"];
pub const NOT_READY_SECONDS: i64 = 2;

pub struct Cause {
    pub kind: &'static str,
    pub pod_uid: String,
    pub container: String,
    pub began: Timestamp,
    /// When its pod stopped showing it, for good or for a while.
    pub hidden: Option<Timestamp>,
}

#[derive(Default)]
pub struct Truth {
    pub causes: Vec<Cause>,
}

fn conditions(ready: bool, containers_ready: bool, time: &str) -> Value {
    let status = |holds| if holds { "True" } else { "False" };
    json!([
        {"type": "Ready", "status": status(ready), "lastTransitionTime": time},
        {"type": "ContainersReady", "status": status(containers_ready)},
    ])
}

pub fn create(server: &mut Server, name: &str, is_ready: bool) {
    let (metadata, now) = (json!({"name": name, "labels": {"app": "web"}}), server.second());
    let status = json!({
        "phase": "Running", "startTime": now, "conditions": conditions(is_ready, is_ready, &now), "containerStatuses": [],
    });
    server
        .create(
            Kind::Pod,
            json!({"metadata": metadata, "spec": {"nodeName": "node", "containers": []}, "status": status}),
        )
        .unwrap();
}

impl Truth {
    pub fn change_a_pod(&mut self, server: &mut Server, is_calm: bool, rng: &mut Rng) {
        let (name, now, second) = (rng.choice(NAMES).unwrap(), server.now, server.second());
        let mut pod = server.get(Kind::Pod, name).unwrap().clone();
        let ready = &pod["status"]["conditions"][0];
        // A time in a pod has whole seconds, so two changes within one cannot be told apart.
        if ready["lastTransitionTime"] == second {
            return;
        }
        let (is_ready, uid) = (ready["status"] == "True", text(&pod["metadata"]["uid"]).to_owned());
        let is_shown = pod["metadata"]["labels"]["app"] == "web";
        let mut hide = |kinds: &[&str]| {
            let of_pod = self.causes.iter_mut().filter(|it| it.pod_uid == uid && kinds.contains(&it.kind));
            of_pod.for_each(|cause| _ = cause.hidden.get_or_insert(now));
        };
        let all = ["NotReady", "Restarted", "LivenessFailing"];
        let mut kind = None;
        match rng.u32(..12) {
            _ if pod["metadata"]["deletionTimestamp"].is_string() => {
                server.delete(Kind::Pod, name, &Value::Null).unwrap();
                return create(server, name, false);
            }
            _ if !is_shown => pod["metadata"]["labels"]["app"] = "web".into(),
            0 => {
                hide(&all);
                pod["metadata"]["deletionTimestamp"] = json!(second);
                pod["status"]["conditions"] = conditions(false, false, &second);
            }
            1 if !is_calm => {
                hide(&all);
                pod["metadata"]["labels"]["app"] = "other".into();
            }
            _ if !is_ready => {
                hide(&["NotReady"]);
                pod["status"]["conditions"] = conditions(true, true, &second);
                pod["status"]["containerStatuses"]
                    .as_array_mut()
                    .unwrap()
                    .iter_mut()
                    .for_each(|it| it["ready"] = true.into());
            }
            // Its node stops reporting.
            2 => {
                hide(&all);
                pod["status"]["conditions"] = conditions(false, true, &second);
            }
            3..=5 => {
                pod["status"]["conditions"] = conditions(false, false, &second);
                kind = Some("NotReady");
            }
            6 | 7 => kind = Some("LivenessFailing"),
            _ => kind = Some("Restarted"),
        }
        if let Some(kind) = kind {
            let container = format!("c{}x", self.causes.len());
            add_container(server, &mut pod, &container, kind);
            self.causes.push(Cause { kind, pod_uid: uid, container, began: now, hidden: None });
        }
        let change = |stored: &mut Value| {
            *stored = pod;
            Ok(())
        };
        server.update(Kind::Pod, name, change).unwrap();
    }
}

fn add_container(server: &mut Server, pod: &mut Value, name: &str, kind: &str) {
    let (now, probe) = (server.second(), json!({"periodSeconds": 10, "timeoutSeconds": 1, "failureThreshold": 3}));
    let mut status = json!({"name": name, "ready": kind != "NotReady", "state": {"running": {"startedAt": pod["status"]["startTime"]}}});
    if kind == "Restarted" {
        (status["restartCount"], status["lastState"]) =
            (1.into(), json!({"terminated": {"exitCode": 1, "finishedAt": now}}));
    }
    pod["spec"]["containers"] =
        json!([items(&pod["spec"]["containers"]), &[json!({"name": name, "livenessProbe": probe})]].concat());
    pod["status"]["containerStatuses"].as_array_mut().unwrap().push(status);
    if kind == "LivenessFailing" {
        let about =
            json!({"kind": "Pod", "uid": pod["metadata"]["uid"], "fieldPath": format!("spec.containers{{{name}}}")});
        let event = json!({
            "metadata": {"name": name}, "involvedObject": about, "reason": "Unhealthy", "message": "Liveness probe failed: ",
            "lastTimestamp": now,
        });
        server.create(Kind::Event, event).unwrap();
    }
}
