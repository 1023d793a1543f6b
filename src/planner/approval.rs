//! Whether a job may run at all, and with which recipe.
//!
//! A role for recipes lets people create jobs who may not enter pods. Only the admission policy keeps them to their
//! recipes, so in a cluster that has recipes no job runs unless that policy has checked it.

use k8s_openapi::jiff::Timestamp;

use super::{
    fault::Fault,
    protocol::{Action, Policy, RecipeAndPolicy},
    timing::Alarm,
};
use crate::{
    api::{
        error::ApiError,
        job::JobId,
        page::{EndReason, Verdict},
        recipe::{Approved, Recipe},
        recipe_call::RecipeCall,
        recipe_version::RecipeVersion,
        spec::Spec,
    },
    backoff::Backoff,
};

pub enum Approval {
    Asking {
        is_sent: bool,
        backoff: Backoff,
        fault: Option<Fault>,
    },
    /// With the job's recipe if it names one, or why that cannot be had.
    Given(Option<Box<Result<Recipe, String>>>),
    Refused(Verdict),
}

/// What a job that has a recipe goes on with.
pub struct Settled {
    pub approved: Approved,
    pub version: Option<RecipeVersion>,
}

impl Approval {
    pub fn new(is_needed: bool) -> Approval {
        match is_needed {
            true => Approval::Asking { is_sent: false, backoff: Backoff::default(), fault: None },
            false => Approval::Given(None),
        }
    }

    pub fn request(&mut self, call: Option<&RecipeCall>, requires_policy: bool, alarm: &mut Alarm) -> Option<Action> {
        let Approval::Asking { is_sent: is_sent @ false, backoff, .. } = self else { return None };
        *is_sent = alarm.reached(backoff.until);
        is_sent.then(|| Action::ReadRecipeAndPolicy { recipe: call.map(|call| call.name.clone()), requires_policy })
    }

    pub fn answered(&mut self, answer: Result<RecipeAndPolicy, ApiError>, job: &JobId, now: Timestamp) {
        let Approval::Asking { is_sent, backoff, fault } = self else { return };
        match answer {
            Err(error) => {
                backoff.fail(&error, now);
                (*is_sent, *fault) = (false, Some(Fault::add(fault.take(), error, now)));
            }
            Ok(RecipeAndPolicy::NoRecipes) => *self = Approval::Given(None),
            Ok(RecipeAndPolicy::Recipes { named, policy }) => {
                *self = match why_unchecked(policy, job, named.is_some()) {
                    Some(why) => {
                        refused(EndReason::PolicyMissing, format!("{why}, so the job's author was not checked"))
                    }
                    None => Approval::Given(named),
                }
            }
        }
    }

    /// Call it once the pages have been read. `started_with` is the version that an earlier planner has recorded.
    pub fn settle(&mut self, call: &RecipeCall, job: &Spec, started_with: Option<RecipeVersion>) -> Settled {
        let is_same = |recipe: &Recipe| started_with.as_ref().is_none_or(|old| old.digest == recipe.version.digest);
        match self {
            Approval::Given(Some(recipe)) => match &**recipe {
                Ok(recipe) if is_same(recipe) => match Approved::new(recipe, call)
                    .and_then(|it| it.check_reach(job).map(|()| it))
                {
                    Ok(approved) => {
                        return Settled { approved, version: started_with.or_else(|| Some(recipe.version.clone())) };
                    }
                    Err(problem) => *self = refused(EndReason::InvalidSpec, problem),
                },
                Err(why) if started_with.is_none() => {
                    *self = refused(EndReason::InvalidSpec, format!("spec.recipe.name: {why}"));
                }
                Ok(_) | Err(_) => {
                    let message = format!("recipe {} is no longer as it was when the job started", call.name);
                    *self = refused(EndReason::RecipeChanged, message);
                }
            },
            // The job has been interrupted. An answer that comes now must not let the stand-in be injected.
            Approval::Asking { .. } | Approval::Given(None) => {
                *self = refused(EndReason::RecipeChanged, format!("recipe {} could not be read", call.name));
            }
            Approval::Refused(_) => {}
        }
        Settled { approved: started_with.as_ref().map(Approved::stand_in).unwrap_or_default(), version: started_with }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self, Approval::Asking { .. })
    }

    pub fn is_given(&self) -> bool {
        matches!(self, Approval::Given(_))
    }

    pub fn refusal(&self) -> Option<&Verdict> {
        if let Approval::Refused(verdict) = self { Some(verdict) } else { None }
    }

    pub fn fault(&self) -> Option<&Fault> {
        if let Approval::Asking { fault, .. } = self { fault.as_ref() } else { None }
    }
}

fn refused(reason: EndReason, message: String) -> Approval {
    Approval::Refused(Verdict { reason, message })
}

fn why_unchecked(policy: Option<Policy>, job: &JobId, has_recipe: bool) -> Option<&'static str> {
    match policy {
        None => Some("the admission policy for jobs is not in force, which recipes and --require-policy need"),
        Some(policy) if policy.since > job.created => Some("the admission policy for jobs is newer than this job"),
        Some(policy) if has_recipe && !policy.checks_recipes => {
            Some("the admission policy for jobs is of a release without recipes")
        }
        Some(_) => None,
    }
}
