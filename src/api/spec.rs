//! An `EphemeralJob`'s spec. The comments on its fields are what `kubectl explain` prints.

use std::{collections::BTreeSet, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{
    TARGET_PID, TARGET_ROOT, Uid,
    container::Container,
    files::{CONTAINER_PREFIX, Files},
    limits::{self, Budget, CaptureLogs, Ceilings, Count, Inherit, MOST_TAIL_BYTES, Order, Seconds, StopPolicy},
    namespaces,
    owner::Owner,
    pod::Pod,
    recipe_call::{self, LEAST_START_TIMEOUT, MUST_STOP, MUST_WAIT, OF_THE_RECIPE, RECIPE_DECIDES, RecipeCall},
    rules::at_creation,
    selector::Selector,
};

/// What to run, in which pods, and within which limits. The fields that choose pods and say what to run cannot be
/// changed; the rest can be edited while the job runs.
// A new field must have no schema default. The API server would add it to every running job while the older operator
// still leads, and that one would hold or fail them all.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct Spec {
    /// Picks namespaces by label, as they are at each moment. kube-system is left out unless the selector names it, by the
    /// label kubernetes.io/metadata.name. Required, and not empty, unless allNamespaces is true. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<Selector>,
    /// Allows the empty namespaceSelector, which picks every namespace but kube-system. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_namespaces: Option<bool>,
    /// Picks pods by label. Pods that come to match while the job is unfinished are taken
    /// too. Required, and not empty, unless allPods is true. Cannot be changed.
    #[serde(default)]
    pub selector: Selector,
    /// Allows the empty selector, which picks every pod. Cannot be changed.
    #[serde(default)]
    pub all_pods: bool,
    /// Narrows the selector to the pods of these names, 1 to 5000 of them. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        with = "Option<Vec<String>>",
        length(min = 1, max = MOST_POD_NAMES),
        inner(length(max = 253), regex(pattern = POD_NAME))
    )]
    pub pod_names: Option<BTreeSet<String>>,
    /// Narrows the selector to the pods of these UIDs, 1 to 64 of them, and not to later ones of the same names. The first
    /// goes first. If none can be entered within 30 s, the job fails (NoTargets). Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<String>>", length(min = 1, max = 64), inner(length(max = 64)))]
    pub pod_uids: Option<Vec<Uid>>,
    /// Narrows the selector to the pods on these nodes, 1 to 5000 of them. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        with = "Option<Vec<String>>",
        length(min = 1, max = MOST_POD_NAMES),
        inner(length(max = 253), regex(pattern = POD_NAME))
    )]
    pub node_names: Option<BTreeSet<String>>,
    /// Narrows the selector to the pods that one of these workloads owns, 1 to 16 of them. A Deployment's pods are
    /// those of the ReplicaSets that it has made, or makes while the job runs. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = MOST_OWNERS))]
    pub owners: Option<Vec<Owner>>,
    /// Fails the job (PodsSkipped) if it skips a matching pod that has not finished and is not being deleted, or, with
    /// allContainers, a container that is down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_all: Option<bool>,
    /// What to run in each pod. A job has either this or recipe. Cannot be changed.
    #[serde(default, skip_serializing_if = "Template::is_empty")]
    pub template: Template,
    /// Runs an EphemeralJobRecipe, as it is when the job starts, within its selector and its limits. The job then has
    /// no template, inherit, defaultTarget, volumesOnly, captureLogs or files. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<RecipeCall>,
    /// A container with no targetContainerName targets each pod's own default container: the one that the annotation
    /// kubectl.kubernetes.io/default-container names, or else the first. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_target: Option<bool>,
    /// A container with no targetContainerName runs once for each running container of the pod, sidecars too, with that
    /// one as its target. The pod still has one slot and one result. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_containers: Option<bool>,
    /// For a target that may be down. The command sees none of its processes: it runs as the target's user, with the
    /// target's volumes read-only under $TARGET_ROOT. It needs sh and sleep in the image, and ends itself at
    /// podTimeoutSeconds, or after 600. The target is each pod's default container, unless targetContainerName names
    /// one. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volumes_only: Option<bool>,
    /// Adds a suffix from the job's UID to each container's name, so that the same manifest can run again in the same
    /// pods. A name that is too long for it is cut. Cannot be changed.
    #[serde(default)]
    pub unique_names: bool,
    /// What to take from each pod's target container: User (runAsUser, runAsGroup, runAsNonRoot),
    /// SecurityContext (that user, and its capabilities and profiles, but never privileged), VolumeMounts (but
    /// for subPath mounts), Env (env and envFrom) and Process (the variables TARGET_PID and TARGET_ROOT: its first
    /// process and its root folder). What the template sets wins. Needs targetContainerName or defaultTarget.
    /// Cannot be changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 5), extend("x-kubernetes-list-type" = "set"))]
    pub inherit: Vec<Inherit>,
    /// Which pods go first: Oldest (the default), Newest, Ordinal (web-2 before web-10) or ReverseOrdinal. Ties go by
    /// name, and a pod with no ordinal goes last.
    #[serde(default)]
    pub order: Order,
    /// The most pods to run in. A pod that is deleted after it was entered still counts. The default is
    /// every match; more than match is fine; 0 succeeds at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<Count>,
    /// The most pods in flight at once. A pod is in flight from its patch until its result, so also while it pulls the
    /// image. 0 holds the job. The default is 1.
    #[serde(default = "default_parallelism")]
    pub parallelism: Count,
    /// The most pods in flight on one node. The default is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_per_node: Option<Count>,
    /// A Ready pod is entered only while fewer than this many pods are in flight or not Ready: a number, or a percentage
    /// that is rounded down, to at least 1. It counts all the pods of selector and owners, whatever podNames and
    /// nodeNames say. The default is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("minimum" = 1, "pattern" = limits::SHARE_FROM_ONE))]
    pub max_unavailable: Option<Budget>,
    /// After its command has succeeded, a pod keeps its slot until it has stayed Ready. It fails if it has not within
    /// this many seconds (NotReady), or if one of its containers restarts (Restarted). The default is not to wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_timeout_seconds: Option<Seconds>,
    /// How long a pod must stay Ready. The default is long enough for its readiness and liveness probes to notice a fault. Needs
    /// readyTimeoutSeconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_ready_seconds: Option<Count>,
    /// Start with one pod, and allow one more at once for each that succeeds, up to parallelism. With maxFailures: 0,
    /// the first pod is a canary.
    #[serde(default)]
    pub slow_start: bool,
    /// How many pods may fail: a number, or a percentage of status.match such as 10%, rounded down. With one more the
    /// job starts nothing new, lets those in flight end, and fails (TooManyFailures). Without it, only an app that is
    /// killed for memory does that, or three pods in a row that fail to start (CannotStart).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_failures: Option<Budget>,
    /// Ends the job as Failed (Cancelled), stops its containers and keeps its results. Cannot be taken back.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self || !oldSelf", "message": "cannot be taken back"}]))]
    pub cancel: bool,
    /// Start nothing new. Running containers go on, their results are collected, and the deadline keeps counting.
    #[serde(default)]
    pub paused: bool,
    /// Seconds from status.startTime until the job ends as Failed (DeadlineExceeded). The default is no deadline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active_deadline_seconds: Option<Seconds>,
    /// Seconds that an injected container has to start, image pull included, before its pod counts as failed. The
    /// kubelet may still start it later. The default is 300.
    #[serde(default = "default_start_timeout")]
    pub start_timeout_seconds: Seconds,
    /// The longest that the command may run in one pod. It is then stopped, and the pod fails (PodTimeout). The
    /// default is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_timeout_seconds: Option<Seconds>,
    /// What happens to running containers at a deadline, timeout, cancel or deletion. Stop (the default) sends TERM, and
    /// KILL after 10 s, from a second ephemeral container; that needs targetContainerName or a shared PID namespace,
    /// and sh in the image. Leave lets them run.
    #[serde(default)]
    pub stop_policy: StopPolicy,
    /// Keeps the end of each container's log with its result, 16 MiB a job at most. {} is enough to turn it on. A log
    /// that is cut or cannot be fetched never changes an outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capture_logs: Option<CaptureLogs>,
    /// Keeps what the command leaves in the folder $EJOB_FILES, for as long as the job. {} is enough to turn it on. It
    /// needs an operator that has a store, and sh, dd, mkdir, rm, sleep and stat in the image. Cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Files>,
    /// Seconds from status.completionTime until the job and its results are deleted. 0 is at once. Can be edited until
    /// then. The default is 1800.
    #[serde(default = "default_ttl")]
    pub ttl_seconds_after_finished: Count,
    /// Takes the place of ttlSecondsAfterFinished if the job has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_seconds_after_failed: Option<Count>,
    /// Never delete the job, whatever its TTL. A GitOps tool would create a deleted job again, and so rerun it.
    #[serde(default)]
    pub keep: bool,
    /// The path of a field or value from a later release, which holds the job.
    #[serde(skip)]
    pub unknown: Option<String>,
    /// It is what a recipe has made of the job's own.
    #[serde(skip)]
    pub is_from_recipe: bool,
    /// `replicas` is a recipe's ceiling, so the job's author has not chosen to leave pods out.
    #[serde(skip)]
    pub has_recipes_replicas: bool,
    /// The recipe's limits. Those on readiness hold beside the job's own, since only the pods can say which is tighter.
    #[serde(skip)]
    pub ceilings: Ceilings,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// 1 to 16 containers, added to each pod together. A pod has succeeded when all of them have exited with 0.
    #[schemars(length(min = 1, max = MAX_CONTAINERS))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub ephemeral_containers: Vec<Container>,
}

impl Template {
    fn is_empty(&self) -> bool {
        self.ephemeral_containers.is_empty()
    }
}

pub const MOST_POD_NAMES: usize = 5000;
pub const MOST_OWNERS: usize = 16;
const MAX_CONTAINERS: usize = 16;
const POD_NAME: &str = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
const NEEDS_WORK: &str = "is required, unless the job has a recipe";
const NEEDS_TARGET: &str = "needs targetContainerName in every container, or defaultTarget";
const NEEDS_OPEN_TARGET: &str = "needs a container with no targetContainerName";
const NEEDS_COMMAND: &str = "needs a command in every container";
/// Nothing can stop a container that has no target, so it ends itself.
const VOLUMES_ONLY_TIMEOUT: Seconds = Seconds(600);
const PROCESS_SETS: &str = "Process sets TARGET_PID and TARGET_ROOT, so no container may have them in env";
const EMPTY_SELECTOR: &str = "is missing or empty; to run in every pod of the namespace, set allPods: true";
pub(super) const EMPTY_NAMESPACE_SELECTOR: &str =
    "is missing or empty; to run in every namespace but kube-system, set allNamespaces: true";

fn default_parallelism() -> Count {
    Count(1)
}

fn default_start_timeout() -> Seconds {
    Seconds(300)
}

pub fn default_ttl() -> Count {
    Count(1800)
}

pub(super) const IMMUTABLE: [&str; 14] = [
    "selector",
    "allPods",
    "podNames",
    "podUids",
    "nodeNames",
    "owners",
    "template",
    "recipe",
    "defaultTarget",
    "allContainers",
    "volumesOnly",
    "uniqueNames",
    "inherit",
    "files",
];
/// Only a `ClusterEphemeralJob` has these, and they cannot be changed either.
pub(super) const OF_CLUSTER_JOBS: [&str; 2] = ["namespaceSelector", "allNamespaces"];

fn rules() -> Vec<Value> {
    let selects = "self.allPods \
        || has(self.selector.matchLabels) && size(self.selector.matchLabels) > 0 \
        || has(self.selector.matchExpressions) && size(self.selector.matchExpressions) > 0";
    let has_targets = "!has(self.inherit) || size(self.inherit) == 0 || has(self.defaultTarget) && self.defaultTarget \
        || has(self.allContainers) && self.allContainers || has(self.volumesOnly) && self.volumesOnly \
        || !has(self.template) || self.template.ephemeralContainers.all(it, has(it.targetContainerName))";
    let leaves_variables = format!(
        "!has(self.inherit) || !('Process' in self.inherit) || !has(self.template) \
         || self.template.ephemeralContainers.all(it, \
         !has(it.env) || it.env.all(variable, variable.name != '{TARGET_PID}' && variable.name != '{TARGET_ROOT}'))"
    );
    let has_open_target = "!has(self.allContainers) || !self.allContainers || !has(self.template) \
        || self.template.ephemeralContainers.exists(it, !has(it.targetContainerName))";
    let has_commands =
        "!has(self.template) || self.template.ephemeralContainers.all(it, has(it.command) && size(it.command) > 0)";
    let own = vec![
        at_creation(".selector", selects, EMPTY_SELECTOR),
        at_creation(".template", "has(self.template) || has(self.recipe)", NEEDS_WORK),
        at_creation(".inherit", has_targets, NEEDS_TARGET),
        at_creation(".inherit", &leaves_variables, PROCESS_SETS),
        at_creation(".allContainers", has_open_target, NEEDS_OPEN_TARGET),
        at_creation(
            ".volumesOnly",
            &format!("!has(self.volumesOnly) || !self.volumesOnly || {has_commands}"),
            NEEDS_COMMAND,
        ),
        at_creation(".files", &format!("!has(self.files) || {has_commands}"), NEEDS_COMMAND),
        limits::readiness_rule(),
    ];
    [own, recipe_call::rules()].concat()
}

/// Decodes an object's spec, with the path of the first field or value that this release does not know.
pub(super) fn decode<T: DeserializeOwned>(json: &str) -> (Result<T, String>, Option<String>) {
    let mut unknown = None;
    let mut text = serde_json::Deserializer::from_str(json);
    // In these paths a question mark stands for an optional value.
    let mut note_unknown =
        |path: serde_ignored::Path| _ = unknown.get_or_insert_with(|| format!("spec.{path}").replace(".?", ""));
    let spec = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&mut text, &mut note_unknown));
    let spec = spec.map_err(|error| {
        let (path, problem) = (format!("spec.{}", error.path()), error.inner().to_string());
        let path = path.trim_end_matches('.');
        if problem.starts_with("unknown variant") {
            unknown.get_or_insert(path.into());
        }
        // serde quotes the value that it did not like.
        format!(
            "{path}: {}",
            if path.contains("].env") || path.contains("recipe.parameters") { "has the wrong type" } else { &problem }
        )
    });
    (spec, unknown)
}

impl Spec {
    /// Whether it is the spec of a `ClusterEphemeralJob`.
    pub fn spans_namespaces(&self) -> bool {
        self.all_namespaces == Some(true) || self.narrowing_namespace_selector().is_some()
    }

    /// There is none if it would pick every namespace.
    pub fn narrowing_namespace_selector(&self) -> Option<&Selector> {
        self.namespace_selector.as_ref().filter(|selector| !selector.is_empty())
    }

    pub fn leaves_out_system(&self) -> bool {
        self.spans_namespaces() && !self.namespace_selector.as_ref().is_some_and(namespaces::names_system)
    }

    /// The schema refuses all of these, but a job may have been stored under another one. The error names the field.
    pub fn parse(json: &str) -> Result<Spec, String> {
        match decode::<Spec>(json) {
            (Err(error), _) => Err(error),
            (Ok(_), Some(path)) => Err(format!("{path}: unknown field")),
            (Ok(spec), None) => spec.check().map(|()| spec),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if self.selector.is_empty() && !self.all_pods {
            return Err(format!("spec.selector: {EMPTY_SELECTOR}"));
        }
        self.selector.check("selector")?;
        if let Some(selector) = &self.namespace_selector {
            selector.check("namespaceSelector")?;
        }
        let containers = self.containers();
        if self.recipe.is_some() {
            self.check_beside_recipe()?;
        } else if !(1..=MAX_CONTAINERS).contains(&containers.len()) {
            return Err(format!("spec.template.ephemeralContainers: needs 1 to {MAX_CONTAINERS} containers"));
        }
        if !self.inherit.is_empty() && !containers.iter().all(|it| self.has_target(it)) {
            return Err(format!("spec.inherit: {NEEDS_TARGET}"));
        }
        if self.inherits(Inherit::Process) && containers.iter().any(|it| it.sets(TARGET_PID) || it.sets(TARGET_ROOT)) {
            return Err(format!("spec.inherit: {PROCESS_SETS}"));
        }
        let has_open_target = containers.iter().any(|it| it.target_container_name.is_none());
        if self.asks_all_containers() && self.recipe.is_none() && !has_open_target {
            return Err(format!("spec.allContainers: {NEEDS_OPEN_TARGET}"));
        }
        let lacks_a_command = containers.iter().any(|it| it.command.as_ref().is_none_or(Vec::is_empty));
        if self.is_volumes_only() && lacks_a_command {
            return Err(format!("spec.volumesOnly: {NEEDS_COMMAND}"));
        }
        if self.files.is_some() && lacks_a_command {
            return Err(format!("spec.files: {NEEDS_COMMAND}"));
        }
        self.files.unwrap_or_default().check().map_err(|problem| format!("spec.files.maxBytes: {problem}"))?;
        limits::check_readiness(self.ready_timeout_seconds, self.min_ready_seconds, self.max_unavailable)
            .map_err(|problem| format!("spec.{problem}"))?;
        if self.max_per_node == Some(Count(0)) {
            return Err("spec.maxPerNode: must be at least 1".into());
        }
        if self.capture_logs.is_some_and(|it| !(1..=MOST_TAIL_BYTES).contains(&it.tail_bytes)) {
            return Err(format!("spec.captureLogs.tailBytes: must be 1 to {MOST_TAIL_BYTES}"));
        }
        for (index, container) in containers.iter().enumerate() {
            let at = format!("spec.template.ephemeralContainers[{index}]");
            if containers[..index].iter().any(|earlier| earlier.name == container.name) {
                return Err(format!("{at}.name: is used twice"));
            }
            container.check().map_err(|problem| format!("{at}.{problem}"))?;
        }
        Ok(())
    }

    fn check_beside_recipe(&self) -> Result<(), String> {
        let own = json!(self);
        if let Some(field) = OF_THE_RECIPE.iter().find(|field| !own[field].is_null()) {
            Err(format!("spec.{field}: {RECIPE_DECIDES}"))
        } else if self.stop_policy != StopPolicy::Stop {
            Err(format!("spec.stopPolicy: {MUST_STOP}"))
        } else if self.start_timeout_seconds < Seconds(LEAST_START_TIMEOUT) {
            Err(format!("spec.startTimeoutSeconds: {MUST_WAIT}"))
        } else {
            Ok(())
        }
    }

    /// Fails unless it suits the kind of job that it is in.
    pub fn fitting(self, is_cluster_job: bool) -> Result<Spec, String> {
        match (is_cluster_job, self.spans_namespaces()) {
            (true, false) => Err(format!("spec.namespaceSelector: {EMPTY_NAMESPACE_SELECTOR}")),
            (false, true) => Err("spec.namespaceSelector: only a ClusterEphemeralJob spans namespaces".into()),
            (true, true) | (false, false) => Ok(self),
        }
    }

    /// Nothing to run, and the default limits. It also stands in for a spec that cannot be used.
    pub fn placeholder() -> Spec {
        serde_json::from_value(json!({})).expect("every field has a default")
    }

    /// For listing the job's pods, and no others that `maxUnavailable` would count.
    pub fn only_choosing_pods(&self) -> Spec {
        Spec { max_unavailable: None, recipe: None, ceilings: Ceilings::default(), ..self.clone() }
    }

    /// Whether the fields that cannot be changed are the same.
    pub fn has_same_work(&self, other: &Spec) -> bool {
        (&self.selector, &self.pod_names, &self.owners, &self.template, &self.inherit)
            == (&other.selector, &other.pod_names, &other.owners, &other.template, &other.inherit)
            && (&self.namespace_selector, &self.node_names, self.default_target, &self.recipe)
                == (&other.namespace_selector, &other.node_names, other.default_target, &other.recipe)
            && (self.all_containers, self.volumes_only, self.files, &self.pod_uids)
                == (other.all_containers, other.volumes_only, other.files, &other.pod_uids)
    }

    /// With the containers named as they are in the pods.
    pub fn for_job(mut self, uid: &str) -> Spec {
        let suffix: String = uid.chars().filter(char::is_ascii_alphanumeric).take(8).collect();
        let start = if self.files.is_some() { CONTAINER_PREFIX } else { "" };
        let end = if self.unique_names { format!("-{suffix}") } else { String::new() };
        for (index, Container { name, .. }) in self.template.ephemeral_containers.iter_mut().enumerate() {
            *name = match start.len() + name.len() + end.len() {
                ..=63 => format!("{start}{name}{end}"),
                // Two names may differ only in the part that is dropped.
                _ => format!("{start}{}-{index:x}{end}", &name[..name.floor_char_boundary(52 - start.len())]),
            };
        }
        self
    }

    /// A pod does not show its namespace's labels, so whoever brings the pods applies `namespaceSelector`.
    pub fn selects(&self, pod: &Pod) -> bool {
        let is_named = |names: &BTreeSet<String>| {
            names.contains(&*pod.name)
                || self.spans_namespaces() && names.contains(&namespaces::qualified(&pod.namespace, &pod.name))
        };
        self.selects_whatever_its_name(pod)
            && self.pod_names.as_ref().is_none_or(is_named)
            && self.pod_uids.as_ref().is_none_or(|uids| uids.contains(&pod.uid))
            && self.node_names.as_ref().is_none_or(|names| names.contains(&*pod.node))
    }

    /// Before `podNames`, `podUids` and `nodeNames` narrow the choice. These are the pods that `maxUnavailable` counts.
    pub fn selects_whatever_its_name(&self, pod: &Pod) -> bool {
        self.selector.matches(&pod.labels)
            && !(&*pod.namespace == namespaces::SYSTEM && self.leaves_out_system())
            && self.owners.as_ref().is_none_or(|owners| owners.iter().any(|owner| owner.owns(pod)))
    }

    /// The pod that goes first, whatever `order` says.
    pub fn first_pod(&self) -> Option<Uid> {
        self.pod_uids.as_ref()?.first().cloned()
    }

    pub fn has_target(&self, container: &Container) -> bool {
        container.target_container_name.is_some() || self.picks_targets()
    }

    /// Whether a container with no `targetContainerName` is given a target in each pod.
    pub fn picks_targets(&self) -> bool {
        self.default_target == Some(true) || self.asks_all_containers() || self.is_volumes_only()
    }

    /// Whether the job leaves it to ejob which one of each pod's containers is the target.
    pub fn picks_one_target(&self) -> bool {
        let has_open_target = self.containers().iter().any(|it| it.target_container_name.is_none());
        has_open_target && self.picks_targets() && !self.asks_all_containers()
    }

    /// Whether pods that the job does not enter may hold it back. A recipe may bring `maxUnavailable`.
    pub fn may_count_unavailable(&self) -> bool {
        self.max_unavailable.or(self.ceilings.max_unavailable).is_some() || self.recipe.is_some()
    }

    pub fn asks_all_containers(&self) -> bool {
        self.all_containers == Some(true)
    }

    pub fn is_volumes_only(&self) -> bool {
        self.volumes_only == Some(true)
    }

    /// The longest that the command may run in one pod.
    pub fn pod_timeout(&self) -> Option<Duration> {
        let own = self.pod_timeout_seconds;
        own.or(self.is_volumes_only().then_some(VOLUMES_ONLY_TIMEOUT)).map(Seconds::get)
    }

    /// The name of the container that this one targets in this pod.
    pub fn target<'a>(&self, container: &'a Container, pod: &'a Pod) -> Option<&'a str> {
        let default = || pod.default_container().filter(|_| self.picks_targets());
        container.target_container_name.as_deref().or_else(default)
    }

    pub fn inherits(&self, what: Inherit) -> bool {
        self.inherit.contains(&what)
    }

    pub fn requires_all(&self) -> bool {
        self.require_all == Some(true)
    }

    pub fn containers(&self) -> &[Container] {
        &self.template.ephemeral_containers
    }

    pub fn is_held(&self) -> bool {
        self.paused || self.parallelism.get() == 0 || self.unknown.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(change: impl FnOnce(&mut Value)) -> Result<Spec, String> {
        let mut spec = json!({
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"ephemeralContainers": [{"name": "probe", "image": "busybox", "resources": {}}]},
        });
        change(&mut spec);
        Spec::parse(&spec.to_string())
    }

    fn container(spec: &mut Value) -> &mut Value {
        &mut spec["template"]["ephemeralContainers"][0]
    }

    #[test]
    fn an_openkruise_spec_gets_the_defaults() {
        let spec = parse(|_| ()).unwrap();
        assert_eq!(
            (spec.parallelism, spec.start_timeout_seconds, spec.ttl_seconds_after_finished, spec.replicas),
            (Count(1), Seconds(300), Count(1800), None)
        );
    }

    #[test]
    fn a_spec_that_cannot_be_used_names_its_field() {
        let twice = json!([{"name": "a", "image": "i"}, {"name": "a", "image": "i"}]);
        let no_values = json!([{"key": "a", "operator": "NotIn"}]);
        for (error, field) in [
            (parse(|it| it["replicas"] = json!(-1)), "spec.replicas: "),
            (parse(|it| it["selector"] = json!({})), "spec.selector: "),
            (parse(|it| it["selector"]["matchExpressions"] = no_values), "matchExpressions[0].values: "),
            (parse(|it| it["newLimit"] = json!(1)), "spec.newLimit: unknown field"),
            (parse(|it| it["template"]["ephemeralContainers"] = json!([])), "ephemeralContainers: needs"),
            (parse(|it| it["template"]["ephemeralContainers"] = twice), "[1].name: "),
            (parse(|it| container(it)["comand"] = json!(["true"])), "comand: unknown field"),
            (parse(|it| container(it)["command"] = json!("true")), "[0].command: "),
            (parse(|it| container(it)["ports"] = json!([{"containerPort": 80}])), "[0].ports: "),
            (parse(|it| container(it)["env"] = json!([{"name": "KRUISE_EJOB_ID"}])), "[0].env: "),
            (parse(|it| it["minReadySeconds"] = json!(5)), "spec.minReadySeconds: needs"),
            (parse(|it| it["maxUnavailable"] = json!(0)), "spec.maxUnavailable: "),
            (parse(|it| it["files"] = json!({})), "spec.files: needs a command"),
            (
                parse(|it| {
                    it["files"] = json!({"maxBytes": "49Gi"});
                    container(it)["command"] = json!(["true"]);
                }),
                "spec.files.maxBytes: ",
            ),
            (parse(|it| it["volumesOnly"] = json!(true)), "spec.volumesOnly: needs a command"),
            (
                parse(|it| {
                    it["allContainers"] = json!(true);
                    container(it)["targetContainerName"] = json!("app");
                }),
                "spec.allContainers: ",
            ),
            (parse(|it| *it = json!({"allPods": true})), "spec.template.ephemeralContainers: needs"),
        ] {
            let error = error.unwrap_err();
            assert!(error.contains(field), "{error:?} should contain {field:?}");
        }
    }

    #[test]
    fn unique_names_are_valid_and_distinct_at_the_longest_name() {
        let names = ["probe".into(), "a".repeat(54), format!("{}1", "a".repeat(62)), format!("{}2", "a".repeat(62))];
        let containers: Vec<_> = names.iter().map(|name| json!({"name": name, "image": "i"})).collect();
        let spec = parse(|it| {
            json_patch::merge(it, &json!({"uniqueNames": true, "template": {"ephemeralContainers": containers}}))
        });
        for (files, unique_names, first) in [
            (None, true, "probe-0a1b2c3d"),
            (Some(Files::default()), true, "ejob-files-probe-0a1b2c3d"),
            (Some(Files::default()), false, "ejob-files-probe"),
        ] {
            let spec = Spec { files, unique_names, ..spec.clone().unwrap() }.for_job("0a1b2c3d-4e5f");
            let unique: BTreeSet<_> = spec.containers().iter().map(|container| container.name.as_str()).collect();
            assert!(unique.len() == 4 && unique.iter().all(|name| name.len() <= 63), "{unique:?}");
            assert!(unique.contains(first), "{unique:?}");
        }
    }

    #[test]
    fn an_env_value_of_the_wrong_type_is_not_quoted() {
        let error = parse(|it| container(it)["env"] = json!([{"name": "PIN", "value": 987654}])).unwrap_err();
        assert_eq!(error, "spec.template.ephemeralContainers[0].env[0].value: has the wrong type");
        let error = parse(|it| container(it)["env"] = json!("PIN=987654")).unwrap_err();
        assert_eq!(error, "spec.template.ephemeralContainers[0].env: has the wrong type");
    }
}
