//! Reads recipes, and the admission policy without which they would lend rights to anybody.

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding, ValidatingAdmissionPolicyBindingSpec,
    ValidatingAdmissionPolicySpec,
};
use kube::{api::ListParams, core::ApiResource};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    collection::{Collection, Request},
    connection::Cluster,
};
use crate::{
    api::{
        self,
        error::ApiError,
        policy::RECIPE_VARIABLE,
        raw::{self, RawObject},
        recipe::Recipe,
    },
    planner::{Policy, RecipeAndPolicy},
};

pub fn recipes() -> Collection {
    Collection::new(&api::recipes(), None)
}

/// `jobs` is the job's kind, and `recipe` the one that it names.
pub async fn read(
    cluster: &Cluster,
    jobs: &ApiResource,
    recipe: Option<String>,
    requires_policy: bool,
) -> Result<RecipeAndPolicy, ApiError> {
    let named = match recipe {
        None if !requires_policy && !cluster.has_recipes.get(has_recipes(cluster)).await? => {
            return Ok(RecipeAndPolicy::NoRecipes);
        }
        None => None,
        Some(name) => {
            let object = find::<RawObject>(cluster, recipes().get(&name)).await?;
            Some(object.ok_or(format!("there is no recipe {name}")).and_then(|object| Recipe::parse(&object)).into())
        }
    };
    Ok(RecipeAndPolicy::Recipes { named, policy: policy_in_force(cluster, &api::full_name(jobs)).await? })
}

/// The admission policy of this name, if it has a binding that denies.
pub async fn policy_in_force(cluster: &Cluster, name: &str) -> Result<Option<Policy>, ApiError> {
    let shared = cluster.policies.lock().await.entry(name.into()).or_default().clone();
    shared.get(policy(cluster, name)).await
}

async fn has_recipes(cluster: &Cluster) -> Result<bool, ApiError> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<IgnoredAny>,
    }
    match cluster.call::<List>(recipes().list(&ListParams::default().limit(1))).await {
        // The definitions and roles of the first release have no recipes, and its jobs must go on running.
        Err(ApiError { code: Some(403 | 404), .. }) => Ok(false),
        answer => answer.map(|list| !list.items.is_empty()),
    }
}

async fn policy(cluster: &Cluster, name: &str) -> Result<Option<Policy>, ApiError> {
    let (policy, binding) = futures::try_join!(
        find::<RawObject>(cluster, Collection::of::<ValidatingAdmissionPolicy>(None).get(name)),
        find::<RawObject>(cluster, Collection::of::<ValidatingAdmissionPolicyBinding>(None).get(name)),
    )?;
    Ok(policy.zip(binding).and_then(|(policy, binding)| in_force(&policy, &binding)))
}

/// What the two amount to, if the binding is the policy's and denies.
pub fn in_force(policy: &RawObject, binding: &RawObject) -> Option<Policy> {
    let (rules, bound): (ValidatingAdmissionPolicySpec, ValidatingAdmissionPolicyBindingSpec) =
        (raw::decode(&policy.spec).ok()?, raw::decode(&binding.spec).ok()?);
    let denies =
        Some(bound.policy_name) == policy.metadata.name && bound.validation_actions.iter().any(|it| it == "Deny");
    let since = policy.metadata.creation_timestamp.as_ref()?.0.max(binding.metadata.creation_timestamp.as_ref()?.0);
    let checks_recipes = rules.variables.iter().flatten().any(|it| it.name == RECIPE_VARIABLE);
    denies.then_some(Policy { since, checks_recipes })
}

async fn find<T: DeserializeOwned>(cluster: &Cluster, request: Request) -> Result<Option<T>, ApiError> {
    match cluster.call(request).await {
        Err(error) if error.is_not_found() => Ok(None),
        answer => answer.map(Some),
    }
}
