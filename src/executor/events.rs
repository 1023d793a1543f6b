//! Publishes events. They are a courtesy: one that fails is dropped, and none holds anything up.

use futures::{StreamExt, channel::mpsc};
use k8s_openapi::{
    api::{core::v1::ObjectReference, events},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use serde_json::json;
use tracing::debug;

use super::{Cluster, Collection};
use crate::{
    api::{Group, event::Notice, job::JobId},
    text,
};

const AT_ONCE: usize = 2;
/// The API server refuses an event with a longer note.
const NOTE_LIMIT: usize = 1024;

pub struct Event {
    pub about: ObjectReference,
    pub notice: Notice,
}

impl Event {
    pub fn about_job(id: &JobId, group: Group, notice: Notice) -> Event {
        let jobs = group.jobs_in(id.scope());
        let about = ObjectReference {
            api_version: Some(jobs.api_version),
            kind: Some(jobs.kind),
            namespace: id.scope().map(String::from),
            name: Some(id.name.clone()),
            uid: Some(id.uid.to_string()),
            ..ObjectReference::default()
        };
        Event { about, notice }
    }
}

/// Ends when every sender has gone and the queue is empty.
// kube's Recorder folds events of one reason into a series, which would hide every cause of failure but the first.
pub async fn publish_events(cluster: Cluster, instance: String, events: mpsc::Receiver<Event>) {
    let publish = async |Event { about, notice }| {
        let event = json!({
            "metadata": {"generateName": format!("{}-", about.name.as_deref().unwrap_or_default())},
            "eventTime": MicroTime(cluster.now()),
            "type": if notice.warning { "Warning" } else { "Normal" },
            "action": "Reconcile",
            "reason": notice.reason,
            "note": text::line(&notice.message, NOTE_LIMIT),
            "regarding": about,
            "reportingController": "ejob.dev/operator",
            "reportingInstance": instance,
        });
        let events = Collection::of::<events::v1::Event>(Some(about.namespace.as_deref().unwrap_or("default")));
        if let Err(error) = cluster.write(events.create(&event)).await {
            debug!(code = error.code, "could not publish an event");
        }
    };
    events.for_each_concurrent(AT_ONCE, publish).await;
}
