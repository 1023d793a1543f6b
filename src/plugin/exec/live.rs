//! Reads one of the chosen pods as it is now.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{execution::Execution, outcome::Answer};
use crate::{
    api::{
        container::Container,
        error::ApiError,
        pod::{Detail, Pod, WirePod},
    },
    executor::{self, Collection},
    planner::SkipReason,
};

/// Why a pod has not been entered.
pub enum EntryError {
    Final(Box<Answer>),
    Retryable(ApiError),
}

impl From<Answer> for EntryError {
    fn from(answer: Answer) -> EntryError {
        EntryError::Final(answer.into())
    }
}

pub struct Live {
    pub pod: Pod,
    pub detail: Detail,
    /// Its ephemeral containers.
    pub injected: Vec<Container>,
}

#[derive(Deserialize)]
struct WithSpec {
    spec: Injected,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Injected {
    ephemeral_containers: Vec<serde_json::Value>,
}

/// There is none if the pod has gone, or another has its name.
pub async fn read(execution: &Execution, listed: &Pod) -> Result<Option<Live>, ApiError> {
    let site = execution.site(listed);
    let request = Collection::pods(&listed.namespace).get(&listed.name);
    let json: Box<RawValue> = match site.session.cluster.call(request).await {
        Err(error) if error.is_not_found() => return Ok(None),
        answer => answer?,
    };
    let json = json.get().as_bytes();
    let pod = Pod::from(executor::decode::<WirePod>(json)?);
    if pod.uid != listed.uid {
        return Ok(None);
    }
    site.apps.observe(&pod);
    let injected = executor::decode::<WithSpec>(json)?.spec.ephemeral_containers;
    let injected = injected.iter().filter_map(|json| Container::deserialize(json).ok()).collect();
    Ok(Some(Live { pod, detail: executor::decode(json)?, injected }))
}

/// The same, unless this container of the pod can no longer be entered.
pub async fn read_enterable(execution: &Execution, listed: &Pod, target: &str) -> Result<Live, EntryError> {
    let Some(live) = read(execution, listed).await.map_err(EntryError::Retryable)? else {
        return Err(Answer::skipped(listed, SkipReason::Terminating).into());
    };
    require_enterable(execution, &live.pod, target).map(|()| live)
}

pub fn require_enterable(execution: &Execution, pod: &Pod, target: &str) -> Result<(), EntryError> {
    // The exec itself finds out whether a node is back that has only just gone silent.
    match execution.why_skip(pod, target).filter(|reason| *reason != SkipReason::NodeNotReady) {
        Some(reason) => Err(Answer::skipped(pod, reason).into()),
        None => Ok(()),
    }
}

/// Whether the pod has been deleted or has finished, or is being deleted.
pub async fn has_gone(execution: &Execution, pod: &Pod) -> bool {
    read(execution, pod).await.is_ok_and(|live| live.is_none_or(|live| live.pod.is_leaving()))
}
