//! Gives a request the recipe that it names.

use super::request::Request;
use crate::plugin::{
    failure::{Result, cannot},
    flags::container::{RecipeChanges, RunAs},
    recipes::lookup::{self, Stored},
    session::Session,
};

pub async fn resolve(session: &Session, request: &mut Request, is_local: bool, changes: RecipeChanges) -> Result<()> {
    let name = request.spec["recipe"]["name"].as_str().unwrap_or_default();
    let manifest = match is_local {
        true => Some(lookup::for_own_use(Some(session), name).await?),
        false if changes != RecipeChanges::default() => {
            return Err(cannot(
                "the operator runs a recipe only with its own image and user; --local and exec take another",
            ));
        }
        false => of_the_operator(session, name).await?,
    };
    request.recipe = manifest.map(|manifest| lookup::approve(&manifest, &request.spec["recipe"])).transpose()?;
    for container in request.recipe.iter_mut().flat_map(|it| &mut it.work.template.ephemeral_containers) {
        container.image = changes.image.clone().unwrap_or(container.image.clone());
        container.image_pull_policy = changes.pull_policy.or(container.image_pull_policy);
        if let Some(RunAs { user, group }) = changes.run_as {
            let context = container.security_context.get_or_insert_default();
            context.run_as_user = Some(user.into());
            context.run_as_group = group.map(i64::from).or(context.run_as_group);
            context.run_as_non_root = context.run_as_non_root.filter(|_| user != 0);
        }
    }
    let ceiling = request.recipe.as_ref().and_then(|recipe| recipe.limits.parallelism);
    if request.spec["parallelism"].is_null() {
        request.spec["parallelism"] = ceiling.map_or(10, |most| most.0).into();
    }
    request.sees_pods = is_local || request.recipe.is_some() && may_list_pods(session, request).await?;
    Ok(())
}

/// None if the user may not read it. They may still be allowed to use it.
async fn of_the_operator(session: &Session, name: &str) -> Result<Option<serde_json::Value>> {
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
    let needs_namespaces = !request.spec["namespaceSelector"].is_null();
    Ok(session.may("list", "pods", "").await? && (!needs_namespaces || session.may("list", "namespaces", "").await?))
}
