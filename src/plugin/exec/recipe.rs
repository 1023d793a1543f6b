//! `exec --recipe`: the recipe's container becomes the toolbox, and its command runs in that.

use regex::Regex;
use serde_json::{Value, json};

use super::plan::Plan;
use crate::{
    api::{container::Container, limits::Inherit},
    plugin::{
        connection::ConnectionFlags,
        failure::{Result, cannot},
        flags::exec::Exec,
        recipes::lookup,
        session::Session,
    },
};

/// Tells a recipe that its output is kept byte for byte, so it need not be text.
const TO_FILE: &str = "EJOB_OUTPUT=file";

/// `call` is as a job's `spec.recipe` would be. Returns the command too.
pub async fn plan(connection: &ConnectionFlags, flags: &Exec, mut call: Value) -> Result<(Plan, Vec<String>)> {
    call["target"] = json!(flags.fleet.container.target);
    let session = if connection.contexts.len() < 2 { Some(Session::open(connection).await?) } else { None };
    let manifest = lookup::for_own_use(session.as_ref(), call["name"].as_str().unwrap_or_default()).await?;
    let recipe = lookup::approve(&manifest, &call)?;
    let container = match &recipe.work.template.ephemeral_containers[..] {
        [only] if only.command.as_ref().is_some_and(|command| !command.is_empty()) => only,
        _ => return Err(cannot("exec takes a recipe that has one container, with a command; use run --local")),
    };
    if let Some(reference) = kubelet_reference(container) {
        return Err(cannot(format!(
            "only the kubelet fills in {reference}, so use run --local, or a shell's variable"
        )));
    }
    // The values are no part of the toolbox, which can then serve again with others.
    let values = recipe.values.iter().map(|(name, value)| format!("{name}={value}"));
    let variables = values.chain(flags.output_dir.is_some().then(|| TO_FILE.into()));
    // The command is written for the kubelet, which reads $$ as $.
    let command = container.command.iter().chain(&container.args).flatten().map(|word| word.replace("$$", "$"));
    let words: Vec<_> = ["env".into()].into_iter().chain(variables).chain(command).collect();

    // A toolbox always has a target. If the recipe has none, it needs no warning about which process is the first.
    let has_target = container.target_container_name.is_some() || recipe.work.default_target == Some(true);
    let mut toolbox = json!(container);
    (toolbox["command"], toolbox["args"]) = (Value::Null, json!(has_target.then_some(&words)));
    let parallelism = recipe.limits.parallelism.map_or(10, |most| most.0);
    let mut work = json!({
        "allPods": true, "defaultTarget": true, "parallelism": parallelism, "template": {"ephemeralContainers": [toolbox]},
    });
    flags.fleet.apply(&mut work)?;
    work["inherit"] = json!(Vec::from_iter(recipe.work.inherit.iter().filter(|it| **it != Inherit::Process)));
    Ok((Plan::of_work(connection, session, &flags.fleet, "exec", work, Some(&recipe)).await?, words))
}

/// The first `$(NAME)` in the command that looks like a variable. A shell would take it for a command, and go on without.
fn kubelet_reference(container: &Container) -> Option<&str> {
    let reference = Regex::new(r"\$\(([\w.-]+)\)").expect("the pattern is valid");
    let unescaped = container.command.iter().chain(&container.args).flatten().flat_map(|word| word.split("$$"));
    let mut found = unescaped.flat_map(|text| reference.captures_iter(text)).map(|it| it.extract());
    found.find(|(_, [name])| container.sets(name) || !name.contains(char::is_lowercase)).map(|(whole, _)| whole)
}
