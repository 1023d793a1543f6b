//! The kubelet's events about probes that have failed.

use k8s_openapi::{
    api::core::v1::{EventSeries, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{MicroTime, Time},
};
use kube::core::DynamicObject;
use serde::Deserialize;

use crate::planner::trigger::ProbeFailure;

/// The API server cannot tell a liveness probe's events from a readiness probe's.
pub const FIELDS: &str = "reason=Unhealthy,involvedObject.kind=Pod";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProbeEvent {
    involved_object: ObjectReference,
    message: String,
    last_timestamp: Option<Time>,
    event_time: Option<MicroTime>,
    series: Option<EventSeries>,
}

pub fn liveness_failure(event: DynamicObject) -> Option<ProbeFailure> {
    serde_json::from_value::<ProbeEvent>(event.data).ok()?.liveness_failure()
}

impl ProbeEvent {
    fn liveness_failure(self) -> Option<ProbeFailure> {
        // After ten events that differ only in their messages, the kubelet puts this before the next.
        let message = self.message.trim_start_matches("(combined from similar events): ");
        // Such as spec.containers{app}.
        let (_, container) = self.involved_object.field_path.as_deref()?.strip_suffix('}')?.split_once('{')?;
        let in_micros = self.series.and_then(|series| series.last_observed_time).or(self.event_time);
        let time = self.last_timestamp.map(|time| time.0).or(in_micros.map(|time| time.0))?;
        let pod_uid = self.involved_object.uid?.into();
        message.starts_with("Liveness probe failed").then(|| ProbeFailure {
            pod_uid,
            container: container.into(),
            time,
        })
    }
}
