//! Shell completion: scripts for `kubectl-ejob`, and answers for kubectl's own completion of `kubectl ejob`.

use std::time::Duration;

use clap::{CommandFactory, FromArgMatches};
use clap_complete::aot;
use kube::api::ListParams;

use crate::{
    api::raw::RawObject,
    plugin::{
        connection::ConnectionFlags,
        display::terminal,
        failure::Result,
        flags::commands::{Cli, Shell},
        job::stored,
        recipes::{catalogue, lookup},
        session::{LIST_LIMIT, Session},
    },
};

/// kubectl runs a program of this name from PATH.
const FOR_KUBECTL: &str =
    "#!/bin/sh\n# Save as kubectl_complete-ejob, executable and on PATH.\nexec kubectl-ejob __complete -- \"$@\"\n";

pub fn script(shell: Shell) -> Result<()> {
    let generate = |shell: aot::Shell| {
        let mut script = Vec::new();
        aot::generate(shell, &mut Cli::command(), "kubectl-ejob", &mut script);
        script
    };
    let script = match shell {
        Shell::Kubectl => FOR_KUBECTL.into(),
        Shell::Bash => generate(aot::Shell::Bash),
        Shell::Zsh => generate(aot::Shell::Zsh),
        Shell::Fish => generate(aot::Shell::Fish),
    };
    terminal::print(|out| out.write_all(&script))
}

/// The last word is the one being typed. The answer's last line tells kubectl whether to offer files, and
/// whether to put a space after the word.
pub async fn candidates(words: &[String]) -> Result<()> {
    let (typed, before) = words.split_last().map_or(("", words), |(typed, before)| (typed, before));
    let mut cli = Cli::command();
    cli.build();
    let command = before.iter().find_map(|word| cli.find_subcommand(word)).unwrap_or(&cli);
    let spellings =
        |it: &clap::Arg| [it.get_long().map(|it| format!("--{it}")), it.get_short().map(|it| format!("-{it}"))];
    let flag = command.get_arguments().find(|it| {
        it.get_action().takes_values() && spellings(it).contains(&Some(before.last().cloned().unwrap_or_default()))
    });
    let values = |it: &clap::Arg| it.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
    let positional = command.get_positionals().next();
    let mut found: Vec<String> = match (flag, positional) {
        (Some(flag), _) if flag.get_id() == "set" => in_time(parameters(before)).await,
        (Some(flag), _) if flag.get_id() == "recipe" => in_time(recipe_names(before)).await,
        (Some(flag), _) => values(flag),
        _ if typed.starts_with('-') => command.get_arguments().flat_map(spellings).flatten().collect(),
        (_, Some(job)) if job.get_id() == "job" => in_time(job_names(before)).await,
        (_, Some(recipe)) if recipe.get_id() == "recipe" => in_time(recipe_names(before)).await,
        (_, Some(other)) => values(other),
        (_, None) => command.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name().into()).collect(),
    };
    found.retain(|it| it.starts_with(typed));
    let wants_files = flag.is_some_and(|flag| matches!(flag.get_value_hint(), clap::ValueHint::AnyPath));
    let wants_no_space = flag.is_some_and(|flag| flag.get_id() == "set");
    found.push(
        if wants_files {
            ":0"
        } else if wants_no_space {
            ":6"
        } else {
            ":4"
        }
        .into(),
    );
    terminal::line(&found.join("\n"))
}

async fn in_time(names: impl Future<Output = Option<Vec<String>>>) -> Vec<String> {
    tokio::time::timeout(Duration::from_secs(3), names).await.ok().flatten().unwrap_or_default()
}

/// The line is not finished, so only the flags that say where to connect are taken from it.
async fn connect(words: &[String]) -> Option<Session> {
    let line = ["kubectl-ejob"].into_iter().chain(words.iter().map(String::as_str));
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(line).ok()?;
    Session::open(&ConnectionFlags::from_arg_matches(&matches).ok()?).await.ok()
}

async fn recipe_names(words: &[String]) -> Option<Vec<String>> {
    Some(catalogue::read(&connect(words).await?).await.ok()?.entries.into_keys().collect())
}

/// Those of the line's recipe that it has not set yet, each with its equals sign.
async fn parameters(words: &[String]) -> Option<Vec<String>> {
    let after_flag = words.windows(2).find(|pair| pair[0] == "--recipe").map(|pair| &*pair[1]);
    let name = after_flag.or_else(|| words.iter().find_map(|word| word.strip_prefix("--recipe=")))?;
    let recipe = lookup::parse(&lookup::for_own_use(connect(words).await.as_ref(), name).await.ok()?).ok()?;
    let all = recipe.spec.parameters.iter().map(|parameter| format!("{}=", parameter.name));
    Some(all.filter(|start| !words.iter().any(|word| word.starts_with(start))).collect())
}

async fn job_names(words: &[String]) -> Option<Vec<String>> {
    let session = connect(words).await?;
    let mut names = Vec::new();
    for group in stored::groups_to_create_in(&session).await.ok()? {
        let add = |job: RawObject| names.extend(job.metadata.name);
        _ = session.cluster.list(&stored::jobs(&session, group), ListParams::default().limit(LIST_LIMIT), add).await;
    }
    Some(names)
}
