//! Finds the recipe that somebody names, and checks their values against it.

use std::path::Path;

use serde_json::Value;

use super::built_in;
use crate::{
    api::{
        self, names,
        recipe::{Approved, Recipe},
        recipe_call::RecipeCall,
    },
    executor,
    plugin::{
        display::terminal::{complain, one_line},
        failure::{Result, cannot, trying_to},
        flags::{container::ContainerFlags, text_file, yaml_file},
        session::Session,
    },
    text,
};

pub enum Stored {
    Found(Value),
    Absent,
    Forbidden,
}

pub fn is_a_file(given: &str) -> bool {
    given.contains('/') || [".yaml", ".yml", ".json"].iter().any(|ending| given.ends_with(ending))
}

pub fn built_in(name: &str) -> Option<Value> {
    built_in::all().find(|manifest| manifest["metadata"]["name"] == name)
}

pub async fn stored(session: &Session, name: &str) -> Result<Stored> {
    names::subdomain(name).map_err(|why| cannot(format!("{} is not a recipe: {why}", one_line(name, 300))))?;
    match session.cluster.call(executor::recipes().get(name)).await {
        Err(error) if error.is_not_found() => Ok(Stored::Absent),
        Err(error) if error.code == Some(403) => Ok(Stored::Forbidden),
        answer => answer.map(Stored::Found).map_err(trying_to("read the recipe")),
    }
}

/// The manifest of a recipe that is to run with the user's own rights. The cluster's comes before the plugin's, as it
/// may name a mirror for its image.
pub async fn for_own_use(session: Option<&Session>, given: &str) -> Result<Value> {
    if is_a_file(given) {
        return in_file(Path::new(given)).map_err(|problem| cannot(format!("{given}: {problem}")));
    }
    let found = match session {
        Some(session) => Some(stored(session, given).await?),
        None => None,
    };
    let why = match found {
        Some(Stored::Found(manifest)) => return Ok(manifest),
        Some(Stored::Absent) => "the cluster has none of that name; see: kubectl ejob recipes",
        Some(Stored::Forbidden) => "you may not read the cluster's",
        None => "without one cluster to read it from, any other has to be given as a file",
    };
    built_in(given).ok_or_else(|| cannot(format!("recipe {} is not built in, and {why}", one_line(given, 300))))
}

fn in_file(path: &Path) -> std::result::Result<Value, String> {
    let text = text_file::read(path, yaml_file::MOST_KIB).map_err(|error| error.to_string())?;
    let mut recipes = yaml_file::objects(&text)?;
    recipes.retain(|object| object["kind"] == api::recipes().kind);
    match recipes.len() {
        1 => Ok(recipes.remove(0)),
        count => Err(format!("it has {count} objects of kind EphemeralJobRecipe, and needs one")),
    }
}

pub fn parse(manifest: &Value) -> Result<Recipe> {
    let explain = |it: String| cannot(one_line(text::without_line_number(&it), 1000));
    let object = serde_json::from_str(&manifest.to_string()).map_err(|error| format!("it is not a recipe: {error}"));
    object.and_then(|object| Recipe::parse(&object)).map_err(explain)
}

/// For `exec` and `run --local`, where the user may give it another image and user.
pub async fn approve_for_own_use(
    session: Option<&Session>,
    call: &RecipeCall,
    flags: &ContainerFlags,
) -> Result<Approved> {
    let mut approved = approve(&for_own_use(session, &call.name).await?, call)?;
    for container in &mut approved.work.template.ephemeral_containers {
        flags.change(container);
    }
    if flags.volumes_only && !approved.work.can_be_stopped() {
        return Err(cannot(
            "--volumes-only: the recipe has no target container, so it does not look at an app's files",
        ));
    }
    approved.work.volumes_only = flags.volumes_only.then_some(true).or(approved.work.volumes_only);
    Ok(approved)
}

pub fn check_reach(recipe: &Approved, asks_all_containers: bool) -> Result<()> {
    match asks_all_containers && !recipe.work.leaves_target_open() {
        true => Err(cannot("--all-containers: the recipe leaves no choice of a container")),
        false => Ok(()),
    }
}

/// It says so if the recipe leaves pods out, since nothing in the answer would.
pub fn approve(manifest: &Value, call: &RecipeCall) -> Result<Approved> {
    let recipe = parse(manifest)?;
    let as_flag = |it: String| it.replacen("spec.recipe.parameters.", "--set ", 1).replacen("spec.recipe.", "--", 1);
    let approved = Approved::new(&recipe, call).map_err(|problem| cannot(as_flag(problem)))?;
    if !approved.selector.is_empty() {
        complain(&format!("Note: recipe {} enters only pods with {}.", recipe.name, approved.selector));
    }
    Ok(approved)
}
