//! Gives a request the recipe that it names.

use serde_json::Value;

use super::request::Request;
use crate::plugin::{
    failure::{Result, cannot},
    flags::container::ContainerFlags,
    plan::limits::PARALLELISM,
    recipes::lookup::{self, Stored},
    session::Session,
};

pub async fn resolve(session: &Session, request: &mut Request, is_local: bool, flags: &ContainerFlags) -> Result<()> {
    let Some(call) = request.spec.plan.work.recipe() else { return Ok(()) };
    request.recipe = match is_local {
        true => Some(lookup::approve_for_own_use(Some(session), call, flags).await?),
        false if flags.volumes_only => {
            return Err(cannot(
                "--volumes-only mounts Secrets too, so for the operator only the recipe itself can ask for it; --local \
                 and exec take the flag",
            ));
        }
        false if flags.first_for_an_ephemeral_container().is_some() => {
            return Err(cannot(
                "the operator runs a recipe only with its own image and user; --local and exec take another",
            ));
        }
        false => of_the_operator(session, &call.name).await?.map(|it| lookup::approve(&it, call)).transpose()?,
    };
    let ceiling = request.recipe.as_ref().and_then(|recipe| recipe.limits.parallelism);
    request.spec.plan.limits.parallelism.get_or_insert(ceiling.unwrap_or(PARALLELISM));
    request.sees_pods = is_local || request.recipe.is_some() && may_list_pods(session, request).await?;
    Ok(())
}

/// None if the user may not read it. They may still be allowed to use it.
async fn of_the_operator(session: &Session, name: &str) -> Result<Option<Value>> {
    if lookup::is_a_file(name) {
        return Err(cannot("the operator runs only recipes that are in the cluster; for a file, use --local or exec"));
    }
    match lookup::stored(session, name).await? {
        Stored::Found(manifest) => Ok(Some(manifest)),
        Stored::Forbidden => Ok(None),
        Stored::Absent if lookup::built_in(name).is_some() => Err(cannot(format!(
            "recipe {name} is not installed in this cluster. The chart's recipes.builtIn installs it, and --local or \
             exec runs it with your own rights"
        ))),
        Stored::Absent => Err(cannot(format!("there is no recipe {name}; see: kubectl ejob recipes"))),
    }
}

async fn may_list_pods(session: &Session, request: &Request) -> Result<bool> {
    let needs_namespaces = request.spec.plan.pods.namespace_selector.is_some();
    Ok(session.may("list", "pods", "").await? && (!needs_namespaces || session.may("list", "namespaces", "").await?))
}
