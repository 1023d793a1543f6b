//! Promise 12: a record lists only files that the store has, a success has them all, and none is given up without a cause.

use std::collections::BTreeSet;

use ejob::operator::Manifest;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{job::JobReferee, pod::PodTruth, require};
use crate::{
    files::{FILE_BYTES, MOST_BYTES_OF_A_JOB},
    kubelet,
    world::{items, text},
};

/// A manifest that the store has had.
pub struct Collected {
    pub operator: usize,
    pub at: Timestamp,
    pub manifest: Manifest,
}

/// An operator that has been taken over from may finish a copy this long after its successor has asked the store.
const OVERLAP: SignedDuration = SignedDuration::from_secs(1);

impl JobReferee {
    pub fn keeps_files(&self) -> bool {
        self.job()["spec"]["files"].is_object()
    }

    /// The pod's containers are told to remove their files.
    pub fn check_release(&self, uid: &str) -> Result<(), String> {
        let pod = &self.pods[uid];
        require(!pod.collected.is_empty() || self.may_be_cut_short() || self.has_timed_out(pod), || {
            format!("promise 12: {uid} is released before the store has its files")
        })
    }

    /// A result is being stored.
    pub fn check_files(&self, record: &Value, pod: &PodTruth) -> Result<(), String> {
        let files = items(&record["files"]);
        let is_stored = pod.collected.iter().any(|it| json!(it.manifest.files) == record["files"]);
        require(files.is_empty() || is_stored, || format!("promise 12: the store lacks the files of {record}"))?;

        let wanted = pod.names().map(|name| kubelet::output(text(&record["uid"]), name));
        let is_whole = BTreeSet::from_iter(wanted) == files.iter().map(|file| text(&file["sha256"]).into()).collect();
        let claims_all = self.keeps_files() && ["Completed", "Error"].contains(&text(&record["reason"]));
        require(is_whole || !claims_all, || format!("promise 12: files are missing, in silence, from {record}"))?;

        let others = self.pods.values().filter_map(|pod| pod.result.as_ref()).flat_map(|it| items(&it["files"]));
        let bytes = (others.count() + files.len()) as u64 * FILE_BYTES;
        require(bytes <= MOST_BYTES_OF_A_JOB, || format!("promise 12: the job keeps {bytes} bytes, with {record}"))?;

        let is_past_doubt = |it: &Collected| {
            let is_by_the_newest =
                self.operators.values().all(|other| other.began <= self.operators[&it.operator].began);
            let gone_since = pod.ended_at.filter(|ended| *ended > it.at + OVERLAP);
            it.manifest.problems.is_empty() && (is_by_the_newest || gone_since.is_some())
        };
        let is_disowned = record["reason"] == "FilesNotCollected"
            && !pod.collected.is_empty()
            && pod.collected.iter().all(is_past_doubt);
        require(!is_disowned || self.may_be_cut_short(), || format!("promise 12: the store has the files of {record}"))
    }
}

/// Whether anything has happened that takes a pod's files, or leaves some out.
pub fn may_have_lost_files(pod: &PodTruth) -> bool {
    let is_left_out = pod.collected.iter().any(|it| !it.manifest.problems.is_empty());
    pod.is_leaving() || pod.app_ends > 0 || is_left_out || pod.was_released_early
}
