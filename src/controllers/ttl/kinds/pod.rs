//! A pod has finished in the phases Succeeded and Failed, unless its controller may still need it.

use k8s_openapi::{api::core::v1::PodStatus, jiff::Timestamp};

use super::super::{
    expiry::{Facts, Finish, Owner},
    labels::Labels,
};
use crate::api::raw::{self, RawObject};

pub(super) fn facts(pod: &RawObject) -> Option<Facts> {
    let status: PodStatus = raw::decode(&pod.status).ok()?;
    let failed = match status.phase.as_deref()? {
        "Succeeded" => false,
        "Failed" => true,
        _ => return None,
    };
    let controller = pod.metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
    let owner = controller.map(|it| Owner {
        group: it.api_version.split_once('/').map_or("", |(group, _)| group).into(),
        kind: it.kind.clone(),
        name: it.name.clone(),
        uid: it.uid.as_str().into(),
    });
    // These controllers have already replaced a finished pod. The API group is checked too, because other groups have
    // kinds of the same names that behave differently.
    let owner =
        owner.filter(|it| it.group != "apps" || !["ReplicaSet", "StatefulSet", "DaemonSet"].contains(&&*it.kind));
    // A pod with any other controller than a Job needs a TTL label of its own. Its namespace's label is not enough.
    if owner.as_ref().is_some_and(|it| !it.is_batch_job()) && Labels::of(&pod.metadata).ttl(failed).is_none() {
        return None;
    }
    // A pod that the kubelet rejects after its node's restart may show only the start that it had weeks ago.
    let rejected_at = status.reason.as_ref().and_then(|_| last_report(pod));
    Some(Facts { finish: Some(Finish { at: latest_time(status).max(rejected_at), failed }), owner, ..Facts::default() })
}

/// A pod has no finish time, so the latest time in its status stands in. A pod that the kubelet rejected has only a
/// start time.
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

/// When the pod's status was last written, by any field manager. The kubelet's manager is named after its program,
/// which differs by distribution.
fn last_report(pod: &RawObject) -> Option<Timestamp> {
    let writes = pod.metadata.managed_fields.iter().flatten();
    writes.filter(|it| it.subresource.as_deref() == Some("status")).filter_map(|it| Some(it.time.as_ref()?.0)).max()
}
