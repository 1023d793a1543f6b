//! Whether a trigger could fire, which its condition `Ready` says before it has to.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    api::{
        AUTHOR_ANNOTATION, Group,
        recipe::{Approved, Recipe},
        trigger::{Trigger, TriggerLimits, TriggerSpec},
    },
    planner::Policy,
};

/// What the operator has been started with.
#[derive(Clone, Debug)]
pub struct TriggerSettings {
    /// It differs from that of every other operator, and from this one's in its earlier terms as the leader.
    pub instance: String,
    pub group: Group,
    pub caps: TriggerLimits,
    pub has_store: bool,
    pub takes_alerts: bool,
}

/// The recipes and admission policies, as watches show them.
#[derive(Default)]
pub struct Approvals {
    pub recipes: BTreeMap<String, Result<Recipe, String>>,
    pub triggers_policy: Option<Policy>,
    pub jobs_policy: Option<Policy>,
    /// Why they cannot be watched.
    pub refusal: Option<String>,
}

/// A reason and message of `Ready`.
#[derive(Clone, Debug, PartialEq)]
pub struct Unfit {
    pub reason: &'static str,
    pub message: String,
}

/// A trigger that has all that it needs to fire.
pub struct Fit {
    pub spec: TriggerSpec,
    pub author: String,
    pub recipe: Approved,
    /// Its own, within the operator's.
    pub limits: TriggerLimits,
}

pub fn unfit(reason: &'static str, message: impl Into<String>) -> Unfit {
    Unfit { reason, message: message.into() }
}

pub fn check(trigger: &Trigger, approvals: &Approvals, settings: &TriggerSettings) -> Result<Arc<Fit>, Unfit> {
    let spec = trigger.spec.clone().map_err(|problem| unfit("InvalidSpec", problem))?;
    if let Some(refusal) = &approvals.refusal {
        return Err(unfit("AccessDenied", refusal));
    }
    if let Some(why) = why_unchecked(trigger, approvals) {
        return Err(unfit("PolicyMissing", why));
    }
    let author = trigger.author.clone();
    let author = author.ok_or_else(|| unfit("InvalidSpec", format!("it needs the annotation {AUTHOR_ANNOTATION}")))?;
    let name = &spec.recipe.name;
    let recipe = approvals.recipes.get(name).ok_or_else(|| {
        unfit(
            "RecipeMissing",
            format!("there is no recipe {name}. The chart's recipes.builtIn installs the built-in ones"),
        )
    })?;
    let recipe = recipe.as_ref().map_err(|why| unfit("InvalidSpec", why))?;
    let recipe = Approved::new(recipe, &spec.recipe).map_err(|problem| unfit("InvalidSpec", problem))?;
    if recipe.work.files.is_some() && !settings.has_store {
        let why =
            format!("recipe {name} keeps files, and the operator has no store. The chart's files.enabled gives it one");
        return Err(unfit("NoStore", why));
    }
    Ok(Arc::new(Fit { limits: spec.limits().within(settings.caps), spec, author, recipe }))
}

fn why_unchecked(trigger: &Trigger, approvals: &Approvals) -> Option<&'static str> {
    match (approvals.triggers_policy, approvals.jobs_policy) {
        (None, _) => Some("the admission policy for triggers is not in force, so the trigger's author was not checked"),
        (Some(policy), _) if policy.since > trigger.created => Some(
            "the admission policy for triggers is newer than this trigger, so its author was not checked. Delete the \
             trigger and create it again",
        ),
        (_, Some(Policy { checks_recipes: true, .. })) => None,
        (_, Some(_) | None) => Some("the admission policy for jobs is not in force, which recipes need"),
    }
}

impl Fit {
    /// What the trigger asks for and does not get.
    pub fn shortfalls(&self) -> Vec<String> {
        let (own, kept) = (self.spec.limits(), self.limits);
        let limits = [
            ("cooldownSeconds", own.cooldown_seconds, kept.cooldown_seconds),
            ("perPod", own.per_pod, kept.per_pod),
            ("perHour", own.per_hour, kept.per_hour),
        ];
        let capped = limits.iter().filter(|(_, own, kept)| own != kept);
        let mut all = Vec::from_iter(capped.map(|(name, _, kept)| format!("the operator holds {name} to {kept}")));
        if self.healthy_pods() < self.spec.healthy_pods.unwrap_or_default() as usize {
            all.push(format!("the recipe's replicas holds healthyPods to {}", self.healthy_pods()));
        }
        all
    }

    pub fn healthy_pods(&self) -> usize {
        let room = self.recipe.limits.replicas.map_or(usize::MAX, |most| most.get().saturating_sub(1));
        room.min(self.spec.healthy_pods.unwrap_or_default() as usize)
    }
}
