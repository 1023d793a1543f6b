//! A pod has finished in the phases Succeeded and Failed, unless its controller may still need it.

use k8s_openapi::{api::core::v1::PodStatus, jiff::Timestamp};

use super::super::expiry::{Facts, Finish, Owner};
use crate::api::raw::{self, RawObject};

pub(super) fn facts(pod: &RawObject) -> Option<Facts> {
    let status: PodStatus = raw::decode(&pod.status).ok()?;
    let failed = match status.phase.as_deref()? {
        "Succeeded" => false,
        "Failed" => true,
        _ => return None,
    };
    let controller = pod.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
    // By group too: others have kinds of these names, with habits of their own.
    let job = match controller.map(|it| (it.api_version.split('/').next(), it.kind.as_str(), it)) {
        None | Some((Some("apps"), "ReplicaSet" | "StatefulSet" | "DaemonSet", _)) => None,
        Some((Some("batch"), "Job", job)) => Some(Owner { name: job.name.clone(), uid: job.uid.as_str().into() }),
        Some(_) => return None,
    };
    // A pod that the kubelet rejects after its node's restart may show only the start that it had weeks ago.
    let rejected_at = status.reason.as_ref().and_then(|_| last_report(pod));
    Some(Facts { finish: Some(Finish { at: latest_time(status).max(rejected_at), failed }), job, ..Facts::default() })
}

/// A pod has no finish time. One that the kubelet rejected has only a start time.
fn latest_time(status: PodStatus) -> Option<Timestamp> {
    let containers = [status.init_container_statuses, status.container_statuses, status.ephemeral_container_statuses];
    let states = containers.into_iter().flatten().flatten().flat_map(|it| [it.state, it.last_state]).flatten();
    let of_containers = states.flat_map(|state| {
        let ended = state.terminated.unwrap_or_default();
        [state.running.and_then(|it| it.started_at), ended.started_at, ended.finished_at]
    });
    let of_conditions = status.conditions.into_iter().flatten().map(|it| it.last_transition_time);
    of_containers.chain(of_conditions).chain([status.start_time]).flatten().map(|time| time.0).max()
}

fn last_report(pod: &RawObject) -> Option<Timestamp> {
    let writes = pod.metadata.managed_fields.iter().flatten();
    writes.filter(|it| it.manager.as_deref() == Some("kubelet")).filter_map(|it| Some(it.time.as_ref()?.0)).max()
}
