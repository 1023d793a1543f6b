//! `EphemeralJobResult`: one page of a job's results, and of its write-ahead log.
//!
//! This is a stored format. Later versions must read every page that this one writes.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Uid, files::FileRecord, namespaces::qualified, notes, recipe_version::RecipeVersion};

/// The reason in the result of a pod one of whose own containers was killed for memory while the command ran.
pub const APP_KILLED: &str = "AppKilled";
/// The reason in the result of a pod that was deleted, or finished, before its command had ended.
pub const POD_GONE: &str = "PodGone";
/// The reason in the result of a pod whose command ran for longer than `podTimeoutSeconds`.
pub const POD_TIMEOUT: &str = "PodTimeout";
/// The reason in the result of a pod that did not stay Ready after its command.
pub const NOT_READY: &str = "NotReady";
/// The reason in the result of a pod one of whose own containers restarted before it had stayed Ready.
pub const RESTARTED: &str = "Restarted";
/// Why a pod, or one of its containers, was skipped.
pub const NOT_RUNNING: &str = "NotRunning";

/// One page of a job's per-pod results. Find a job's pages by the label ejob.dev/job-uid. Only the operator
/// writes them, and they are deleted with the job.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    /// This page's number, from 0.
    pub page: u32,
    /// One record a pod. A pod is on one page only, and its record never changes.
    #[serde(default)]
    pub results: Vec<Record>,
    /// The operator's own notes, from which it carries on after a restart.
    pub journal: Journal,
}

/// The number is padded so that a list returns the pages in order.
pub fn page_name(job_uid: &str, page: u32) -> String {
    format!("{job_uid}-{page:06}")
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The pod's namespace.
    // It is empty where all the pods are in the job's own.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The kubeconfig's context, where several clusters were asked. It is never stored.
    #[serde(skip)]
    pub context: String,
    /// The pod's name.
    pub pod: String,
    /// One of the pod's containers, in a record that shows the answer of that one alone. It is never stored.
    #[serde(skip)]
    pub part: String,
    /// The pod's UID.
    pub uid: Uid,
    /// The pod's node, if it had one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub node: String,
    /// Succeeded, Failed or Skipped.
    pub outcome: Outcome,
    /// Why, in one word.
    pub reason: String,
    /// Why, for people, then the target container if the pod has several, and warnings about the answer. Never the
    /// command's output.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// For a pod that was given up on, as at a deadline: whether the command is known to have ended. If not, message says why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<bool>,
    /// What is known of each injected container. Absent for a pod that was not entered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub containers: Vec<ContainerRecord>,
    /// With spec.files, the files that the store has whole. kubectl ejob files fetches them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileRecord>,
}

impl Record {
    /// The pod's name, after its context and namespace where those may differ.
    pub fn name(&self) -> String {
        let pod = qualified(&self.context, &qualified(&self.namespace, &self.pod));
        if self.part.is_empty() { pod } else { format!("{pod}/{}", self.part) }
    }

    /// Changes the pod's result, and with `exec --all-containers` the result in each of its containers.
    pub fn amend(&mut self, change: impl Fn(&mut Record)) {
        change(self);
        self.containers.iter_mut().filter_map(|it| it.result.as_deref_mut()).for_each(change);
    }

    /// The pod's own containers that `allContainers` could not ask.
    pub fn skipped_containers(&self) -> impl Iterator<Item = &ContainerRecord> {
        self.containers.iter().filter(|it| it.is_skipped())
    }

    /// The containers that were injected, or in which a command was run.
    pub fn asked_containers(&self) -> impl Iterator<Item = &ContainerRecord> {
        self.containers.iter().filter(|it| !it.is_skipped())
    }

    /// What sets this failure apart from others of its reason. The API server's messages differ by the pod's name. The
    /// kubelet's differ by addresses and IDs as well, so for those the reason alone is the cause.
    pub fn cause_detail(&self) -> String {
        let reason = self.reason.as_str();
        let (deadline, cancelled) = (EndReason::DeadlineExceeded.name(), EndReason::Cancelled.name());
        let was_ended = [APP_KILLED, POD_TIMEOUT, deadline, cancelled].contains(&reason);
        if self.containers.is_empty() {
            self.message.replace(&self.pod, "")
        } else if was_ended || reason != POD_GONE && self.asked_containers().all(|it| it.exit_code.is_some()) {
            notes::without_warnings(&self.message)
        } else {
            String::new()
        }
    }

    /// Such a pod could have had something to say, which is what `requireAll` is about.
    pub fn is_of_a_live_pod_that_was_skipped(&self) -> bool {
        self.outcome == Outcome::Skipped && !["Terminating", "Finished"].contains(&self.reason.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Outcome {
    Succeeded,
    Failed,
    Skipped,
}

impl Outcome {
    /// This is the word that is stored, so it must never change.
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Succeeded => "Succeeded",
            Outcome::Failed => "Failed",
            Outcome::Skipped => "Skipped",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerRecord {
    /// The container's name in the pod. Empty if none was injected, because the target was down.
    pub name: String,
    /// With allContainers, which of the pod's own containers this is about.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub target: String,
    /// Absent if the container was not seen to end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The kubelet's word for how the container ended, or for why it had not started.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// When the container started, by its node's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When the container ended, by its node's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// What the command wrote to its terminationMessagePath.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub termination_message: String,
    /// With captureLogs, the end of the container's log, from the start of a line. Bytes that are not UTF-8 are replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    /// True if log is not the whole log.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub log_truncated: bool,
    /// Why the log, or a part of it, could not be fetched.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log_error: String,
    /// What a command printed that was run through `pods/exec`. It is never stored.
    #[serde(skip)]
    pub streams: Option<Arc<Streams>>,
    /// With `exec --all-containers`, the result in this target alone. It is never stored.
    #[serde(skip)]
    pub result: Option<Box<Record>>,
}

/// Pods that printed the same share one of these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Streams {
    /// The end of each stream, as text.
    pub stdout: String,
    pub stderr: String,
    /// The length and digest of all of standard output.
    pub bytes: u64,
    pub sha256: String,
    /// Whether the last byte is known to have arrived.
    pub verified: bool,
    #[serde(skip)]
    pub stderr_sha256: String,
    /// The output has gone to files or to the terminal, and is not to be shown again.
    #[serde(skip)]
    pub is_delivered: bool,
}

/// The `logError` of a log whose start the log API no longer serves.
pub const ROTATED: &str = "the kubelet has rotated the log, so its start is gone";

impl ContainerRecord {
    /// Stands for a target that was not asked.
    pub fn skipped(target: &str, reason: &str) -> ContainerRecord {
        ContainerRecord { target: target.into(), reason: reason.into(), ..ContainerRecord::default() }
    }

    pub fn is_skipped(&self) -> bool {
        self.name.is_empty() && !self.target.is_empty()
    }

    /// Whether a log was to be kept, and not all of it was.
    pub fn lacks_output(&self) -> bool {
        self.log_truncated || !self.log_error.is_empty()
    }

    pub fn has_started(&self) -> bool {
        self.started_at.is_some() || self.exit_code.is_some()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    /// Open: the page is still being written. Full: the next page continues it. Last: the job has no more to say.
    pub state: PageState,
    /// The operator process that wrote the page last.
    pub writer: String,
    /// When it did.
    pub written_at: Option<MicroTime>,
    /// Claims given up without an injection, by pod UID. They apply before this page's claims.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub released: Vec<Uid>,
    /// Pods that the operator may inject, in this order. A claim lasts until a result or a release.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<ClaimRecord>,
    #[serde(flatten)]
    pub progress: Progress,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum PageState {
    #[default]
    Open,
    Full,
    Last,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClaimRecord {
    /// The pod's namespace.
    // It is empty where all the pods are in the job's own.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The pod's name.
    pub pod: String,
    /// The pod's UID.
    pub uid: Uid,
    /// The pod's node.
    #[serde(default)]
    pub node: String,
    /// When the patch was first sent. Noted for slow starters, so that a restart does not reset their timeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent_at: Option<Time>,
}

/// What the next planner could not work out from the records and the pods. The highest page has the current values.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// How many pods in a row have failed to start.
    #[serde(default)]
    pub failed_starts: u32,
    /// When the one wait for pods that are not running yet is over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub await_until: Option<Time>,
    /// How many targets were left when the job ended.
    #[serde(default)]
    pub unreached: u32,
    /// Why the job ends. Once there is one, nothing more is injected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// Which version of its recipe the job runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<RecipeVersion>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Verdict {
    /// The cause, in one word.
    pub reason: EndReason,
    /// The cause, for people.
    #[serde(default)]
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum EndReason {
    Completed,
    PodsFailed,
    DeadlineExceeded,
    TooManyFailures,
    CannotStart,
    Cancelled,
    NoTargets,
    InvalidSpec,
    PodsSkipped,
    ResultsLost,
    RecipeChanged,
    PolicyMissing,
}

impl EndReason {
    /// This is the word that is stored, so it must never change.
    pub fn name(self) -> &'static str {
        match self {
            EndReason::Completed => "Completed",
            EndReason::PodsFailed => "PodsFailed",
            EndReason::DeadlineExceeded => "DeadlineExceeded",
            EndReason::TooManyFailures => "TooManyFailures",
            EndReason::CannotStart => "CannotStart",
            EndReason::Cancelled => "Cancelled",
            EndReason::NoTargets => "NoTargets",
            EndReason::InvalidSpec => "InvalidSpec",
            EndReason::PodsSkipped => "PodsSkipped",
            EndReason::ResultsLost => "ResultsLost",
            EndReason::RecipeChanged => "RecipeChanged",
            EndReason::PolicyMissing => "PolicyMissing",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A sample is never edited: it stands for what users have stored.
    #[test]
    fn a_page_of_the_first_format_opens_whole() {
        let stored: serde_json::Value = serde_json::from_str(include_str!("../../tests/stored/page-1.json")).unwrap();
        let page: Page = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::json!(page), stored);
    }

    /// The second has the same fields, one more verdict, and texts that readers look for.
    #[test]
    fn a_page_of_the_second_format_opens_whole() {
        let stored: serde_json::Value = serde_json::from_str(include_str!("../../tests/stored/page-2.json")).unwrap();
        let page: Page = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::json!(page), stored);
        assert_eq!(page.results[0].containers[0].log_error, ROTATED);
        assert_eq!(notes::about_the_answer(&page.results[0].message).count(), 2);
    }

    /// The third is a cluster job's, whose records and claims have a namespace.
    #[test]
    fn a_page_of_the_third_format_opens_whole() {
        let stored: serde_json::Value = serde_json::from_str(include_str!("../../tests/stored/page-3.json")).unwrap();
        let page: Page = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!((serde_json::json!(page), page.results[0].name()), (stored, "shop/web-0".into()));
    }

    /// The fourth is of a job that has a recipe, with its version and two more verdicts.
    #[test]
    fn a_page_of_the_fourth_format_opens_whole() {
        let stored: serde_json::Value = serde_json::from_str(include_str!("../../tests/stored/page-4.json")).unwrap();
        assert_eq!(serde_json::json!(serde_json::from_value::<Page>(stored.clone()).unwrap()), stored);
    }

    /// The fifth has the target of each container, a target that was down, and a recipe's limits on readiness.
    #[test]
    fn a_page_of_the_fifth_format_opens_whole() {
        let stored: serde_json::Value = serde_json::from_str(include_str!("../../tests/stored/page-5.json")).unwrap();
        let page: Page = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::json!(page), stored);
        assert_eq!(Vec::from_iter(page.results[0].skipped_containers().map(|it| &*it.target)), ["proxy"]);
    }

    /// The sixth has the files of a pod, and a recipe's limit on them.
    #[test]
    fn a_page_of_the_sixth_format_opens_whole() {
        let stored: serde_json::Value = serde_json::from_str(include_str!("../../tests/stored/page-6.json")).unwrap();
        let page: Page = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::json!(page), stored);
        assert_eq!(page.results[0].files[0].bytes, 5 << 30);
    }
}
