//! Whether a pod is Ready: while its app runs, and nothing has made it sick.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    kubelet,
    server::Kind,
    world::{World, millis},
};

/// In milliseconds, the longest that [`probe`] takes to notice a fault.
pub const NOTICES_WITHIN: u64 = 3_000;

/// A time in which a pod is not Ready, in milliseconds. The Ready condition has whole seconds, so it lasts at least one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sickness {
    pub after: u64,
    pub lasts: u64,
}

pub fn probe() -> Value {
    json!({"periodSeconds": 1, "timeoutSeconds": 1, "failureThreshold": 2})
}

pub fn is_ready(pod: &Value) -> bool {
    pod["status"]["conditions"][0]["status"] == "True"
}

/// Brings the Ready condition up to date.
pub fn report(pod: &mut Value, now: Timestamp) {
    let is_sick = pod["status"]["sicknesses"].as_i64().is_some_and(|count| count > 0);
    let holds = kubelet::app_status(pod)["state"]["running"].is_object() && !is_sick;
    if holds != is_ready(pod) {
        let (status, time) = (if holds { "True" } else { "False" }, Timestamp::from_second(now.as_second()).unwrap());
        pod["status"]["conditions"] =
            json!([{"type": "Ready", "status": status, "lastTransitionTime": time.to_string()}]);
    }
}

/// Does nothing to a pod that has taken the place of the one with this UID.
pub async fn sicken(world: World, name: String, uid: Value, sickness: Sickness) {
    for (wait, change) in [(sickness.after, 1), (sickness.lasts, -1)] {
        sleep(millis(wait)).await;
        let count = |pod: &mut Value| {
            if pod["metadata"]["uid"] == uid {
                pod["status"]["sicknesses"] = json!(pod["status"]["sicknesses"].as_i64().unwrap_or_default() + change);
                report(pod, world.now());
            }
            Ok(())
        };
        _ = world.step(|it| it.server.update(Kind::Pod, &name, count));
    }
}
