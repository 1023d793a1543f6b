//! Whether a cause fires, which pods its job asks, and that job.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    cause::{self, Cause},
    fitness::Fit,
    ledger::{self, Hold},
    pods::Pods,
};
use crate::{
    api::{
        Group,
        pod::{AppContainer, ContainerState, Ephemeral, Pod},
        recipe_call::RecipeCall,
        trigger::{CauseKind, Evidence, TriggerLimits, TriggerStatus},
    },
    time::after,
};

/// What a command has done to an app may show for this long after its end, or for as long as the app's probes take.
const AFTEREFFECT: Duration = Duration::from_secs(10);
const UNTIL_AN_ALERT: Duration = Duration::from_secs(300);
/// A job has this long besides its command's timeout, for its image to be pulled and its files to be collected.
const DEADLINE_SECONDS: u64 = 3600;

/// What a cause is judged by.
pub struct Circumstances<'a, 'status> {
    pub fit: &'a Fit,
    pub status: &'status TriggerStatus,
    pub pods: &'a Pods,
    pub now: Timestamp,
}

impl<'a> Circumstances<'a, '_> {
    /// The cause's pod if it fires, or else why it does not.
    pub fn judge(&self, cause: &Cause) -> Result<&'a Pod, Hold> {
        let Circumstances { fit, status, pods, now } = *self;
        if fit.spec.is_suspended() {
            return Err(Hold::Suspended);
        }
        let pod = pods.all.get(&cause.pod_uid).filter(|pod| cause::is_in_service(pod)).ok_or(Hold::PodGone)?;
        let hold = (!self.can_enter(pod, cause))
            .then_some(Hold::CannotEnter)
            .or_else(|| ledger::pod_limit(status, fit.limits, &pod.uid, now))
            .or_else(|| self.may_be_our_doing(pod, cause).then_some(Hold::OwnJob))
            .or_else(|| ledger::hourly_limit(status, fit.limits, now));
        hold.map_or(Ok(pod), Err)
    }

    fn can_enter(&self, pod: &Pod, cause: &Cause) -> bool {
        let has = |target: &str| pod.live_containers().any(|it| &*it.name == target);
        !pod.is_static && self.fit.recipe.selector.matches(&pod.labels) && self.target(cause).is_none_or(has)
    }

    /// Whether a container that the recipe needs is down.
    pub fn awaits_target(&self, pod: &Pod, cause: &Cause) -> bool {
        let work = &self.fit.recipe.work;
        let open = self.target(cause).or(pod.default_container().filter(|_| work.default_target == Some(true)));
        let mut targets =
            work.template.ephemeral_containers.iter().filter_map(|it| it.target_container_name.as_deref().or(open));
        work.volumes_only != Some(true)
            && targets.any(|name| pod.containers.iter().any(|it| &*it.name == name && !it.running))
    }

    fn target<'c>(&'c self, cause: &'c Cause) -> Option<&'c str> {
        let failed = cause.container.as_deref().filter(|_| self.fit.recipe.work.leaves_target_open());
        self.fit.spec.recipe.target.as_deref().or(failed)
    }

    /// Whether the cause began while the trigger's last job ran in the pod, or soon after. Otherwise a recipe that pauses
    /// the app would make each healthy pod that it asks the next sick one.
    fn may_be_our_doing(&self, pod: &Pod, cause: &Cause) -> bool {
        let Some(entry) = ledger::entry(self.status, &pod.uid) else { return false };
        let probes =
            pod.containers.iter().map(|it| it.probe_seconds.max(it.liveness_seconds)).max().unwrap_or_default();
        let aftereffect = match cause.kind {
            CauseKind::Alert => UNTIL_AN_ALERT,
            _ => AFTEREFFECT.max(Duration::from_secs(probes.into())),
        };
        let is_ours = |it: &&Ephemeral| it.job.as_deref().is_some_and(|job| ["", job].contains(&&*entry.last_job_uid));
        pod.ephemeral.iter().filter(is_ours).any(|ours| match &ours.state {
            // It may have started, and harmed the app, before the kubelet has said so.
            ContainerState::Unreported => true,
            ContainerState::Waiting { .. } => false,
            ContainerState::Running { started, .. } => *started <= Some(cause.began),
            ContainerState::Exited(exit) => {
                exit.started <= Some(cause.began)
                    && exit.finished.is_some_and(|end| cause.began <= after(end, aftereffect))
            }
        })
    }

    /// The cause for people. The answer of a process that has not had the fault must not pass for the sick one's.
    fn describe(&self, sick: &Pod, cause: &Cause) -> String {
        let target = self.target(cause).or(sick.default_container());
        let is_new =
            |it: &AppContainer| it.last_end.is_some() && i64::from(it.running_since) >= cause.began.as_second();
        let has_new_process = sick.containers.iter().any(|it| Some(&*it.name) == target && is_new(it));
        match has_new_process && self.fit.recipe.work.volumes_only != Some(true) {
            true => format!("{}; the job asks the process that has started since", cause.message),
            false => cause.message.clone(),
        }
    }

    /// Those of the sick pod's own controller are the most like it, and among them those that were asked least go first. One
    /// in which some job's command still runs is left alone.
    pub fn healthy_pods(&self, sick: &Pod, cause: &Cause) -> Vec<&'a Pod> {
        let Circumstances { fit, status, pods, now } = *self;
        // A pod's last job is kept for when it is the sick one, unless that is its only one.
        let limits = TriggerLimits { per_pod: fit.limits.per_pod.saturating_sub(1).max(1), ..fit.limits };
        let is_fit = |pod: &&Pod| {
            pod.uid != sick.uid
                && pods.is_healthy(pod, now)
                && pod.ephemeral.iter().all(|it| it.job.is_none() || matches!(it.state, ContainerState::Exited(_)))
                && self.can_enter(pod, cause)
                && ledger::pod_limit(status, limits, &pod.uid, now).is_none()
        };
        let all = pods.all.values().map(|pod| &**pod).take_while(|_| fit.healthy_pods() > 0);
        let mut healthy = Vec::from_iter(all.filter(is_fit));
        healthy.sort_by_cached_key(|pod| {
            (pod.controller != sick.controller, ledger::entry(status, &pod.uid).map_or(0, |it| it.jobs), pod.created)
        });
        healthy.truncate(fit.healthy_pods());
        healthy
    }

    /// `pods` begins with the sick one.
    pub fn job(&self, group: Group, trigger: &str, name: &str, cause: &Cause, pods: &[&Pod]) -> Value {
        let Fit { spec, author, recipe, .. } = self.fit;
        let evidence = Evidence {
            trigger: trigger.into(),
            cause: cause.kind.name().into(),
            message: self.describe(pods[0], cause),
            pod: cause.pod.clone(),
        };
        json!({
            "apiVersion": group.jobs().api_version,
            "kind": group.jobs().kind,
            "metadata": evidence.job_metadata(name, author),
            "spec": {
                "selector": spec.selector,
                "podNames": Vec::from_iter(pods.iter().map(|pod| &pod.name)),
                "podUids": Vec::from_iter(pods.iter().map(|pod| &pod.uid)),
                "recipe": RecipeCall { target: self.target(cause).map(String::from), ..spec.recipe.clone() },
                "parallelism": recipe.limits.parallelism.map_or(pods.len(), |most| most.get().min(pods.len())),
                "activeDeadlineSeconds": DEADLINE_SECONDS.saturating_add(recipe.limits.pod_timeout_seconds.map_or(0, |it| it.0)),
                "ttlSecondsAfterFinished": spec.ttl(),
            },
        })
    }
}
