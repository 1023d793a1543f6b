//! Goes through all that was stored, and works out for itself what was due when.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::KINDS;
use crate::{
    server::{Kind, Server},
    world::text,
};

pub const FINISHED: &str = "ejob.dev/ttl-after-finished";
pub const FAILED: &str = "ejob.dev/ttl-after-failed";
const SECOND: Duration = Duration::from_secs(1);

pub struct Record {
    pub is_calm: bool,
    pub is_dry_run: bool,
    /// The changes in the history that the operator did not make.
    pub by_others: BTreeSet<usize>,
}

#[derive(Default)]
struct Cluster<'a> {
    objects: BTreeMap<(Kind, &'a str), &'a Value>,
    /// Each state of the namespace, and since when.
    namespace: Vec<(Timestamp, &'a Value)>,
    /// When each Run, by its UID, last began to run again.
    restarted: BTreeMap<&'a str, Timestamp>,
}

/// When, and whether it failed.
pub fn finish(kind: Kind, object: &Value) -> Option<(Option<Timestamp>, bool)> {
    let (status, condition) = (&object["status"], &object["status"]["conditions"][0]);
    let (has_finished, time, end) = match kind {
        Kind::Pod => (status["phase"] != "Running", &status["startTime"], &status["phase"]),
        _ => (condition["status"] == "True", &condition["lastTransitionTime"], &condition["type"]),
    };
    has_finished.then(|| (text(time).parse().ok(), end == "Failed"))
}

impl Cluster<'_> {
    /// An owner that has run again only after `known` counts as finished.
    fn due(&self, kind: Kind, object: &Value, namespace: &Value, known: Timestamp) -> Option<Timestamp> {
        let (time, failed) = finish(kind, object).filter(|_| object["metadata"]["deletionTimestamp"].is_null())?;
        let owner = &object["metadata"]["ownerReferences"][0];
        let keys = &[FAILED, FINISHED][usize::from(!failed)..];
        let runs = |kind| {
            let live = self.objects.get(&(kind, "a")).filter(|live| live["metadata"]["uid"] == owner["uid"]);
            live.is_some_and(|live| finish(kind, live).is_none())
                && self.restarted.get(text(&owner["uid"])).is_none_or(|at| *at <= known)
        };
        let has_own_label = keys.iter().any(|key| object["metadata"]["labels"][key].is_string());
        let is_kept = match text(&owner["kind"]) {
            "Job" => runs(Kind::BatchJob),
            "Run" => runs(Kind::Run) || !has_own_label,
            _ => false,
        };
        if kind == Kind::Pod && owner["controller"] == true && is_kept {
            return None;
        }
        let label = [object, namespace]
            .iter()
            .find_map(|it| keys.iter().find_map(|key| it["metadata"]["labels"][key].as_str()));
        let seconds = match (object["spec"]["ttlSecondsAfterFinished"].as_u64(), label) {
            (Some(seconds), _) if kind == Kind::BatchJob => seconds,
            (_, Some("1h")) => 3600,
            (_, label) => label?.trim_end_matches('s').parse().ok()?,
        };
        Some(time? + Duration::from_secs(seconds))
    }

    /// Something that was due by then, and is still there.
    fn overdue(&self, time: Timestamp) -> Option<&Value> {
        let namespace = self.namespace.last()?.1;
        let mut objects = self.objects.iter().filter(|((kind, _), _)| KINDS.contains(kind));
        objects
            .find(|((kind, _), object)| {
                self.due(*kind, object, namespace, Timestamp::MAX).is_some_and(|due| due <= time)
            })
            .map(|it| *it.1)
    }
}

impl Record {
    pub fn check(&self, server: &Server) -> Result<usize, String> {
        // No precondition covers the namespace or an owner, so they may have changed while the deletion was on its way.
        let underway = if self.is_calm { SECOND } else { 15 * SECOND };
        let (mut cluster, mut deletions, mut quiet_since) = (Cluster::default(), 0, Timestamp::MIN);
        for (index, change) in server.history.iter().enumerate() {
            let is_watched = self.is_calm && !self.is_dry_run && quiet_since < change.at - SECOND;
            if let Some(object) = cluster.overdue(change.at - SECOND).filter(|_| is_watched) {
                return Err(format!("over a second late, at {}: {object}", change.at));
            }
            if index == 0 || self.by_others.contains(&index) {
                quiet_since = change.at;
            } else {
                let object = &change.old.as_ref().ok_or("the operator created something")?.value;
                let recent =
                    cluster.namespace.iter().rposition(|(since, _)| *since < change.at - underway).unwrap_or(0);
                let is_due = |(_, namespace): &(_, &Value)| {
                    cluster
                        .due(change.kind, object, namespace, change.at - underway)
                        .is_some_and(|due| due <= change.at)
                };
                if self.is_dry_run || !cluster.namespace[recent..].iter().any(is_due) {
                    return Err(format!("promise 7: deleted early, at {}: {object}", change.at));
                }
                deletions += 1;
            }
            let key = (change.kind, text(&change.new.value["metadata"]["name"]));
            let had_finished = change.old.as_ref().is_some_and(|old| finish(change.kind, &old.value).is_some());
            if had_finished && finish(change.kind, &change.new.value).is_none() {
                cluster.restarted.insert(text(&change.new.value["metadata"]["uid"]), change.at);
            }
            match change.kind {
                Kind::Namespace => cluster.namespace.push((change.at, &change.new.value)),
                _ if change.deleted => _ = cluster.objects.remove(&key),
                _ => _ = cluster.objects.insert(key, &change.new.value),
            }
        }
        match cluster.overdue(server.now - SECOND).filter(|_| !self.is_dry_run) {
            Some(object) => Err(format!("never deleted: {object}")),
            None => Ok(deletions),
        }
    }
}
