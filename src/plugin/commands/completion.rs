//! Shell completion: scripts for `kubectl-ejob`, and answers for kubectl's own completion of `kubectl ejob`.

use std::time::Duration;

use clap::{CommandFactory, Parser};
use clap_complete::aot;
use kube::api::ListParams;

use crate::{
    api::raw::RawObject,
    plugin::{
        display::terminal,
        failure::Result,
        flags::commands::{Cli, Shell},
        job::stored,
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

/// The last word is the one being typed. The answer's last line tells kubectl whether to offer files.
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
        (Some(flag), _) => values(flag),
        _ if typed.starts_with('-') => command.get_arguments().flat_map(spellings).flatten().collect(),
        (_, Some(job)) if job.get_id() == "job" => {
            tokio::time::timeout(Duration::from_secs(3), job_names(before)).await.ok().flatten().unwrap_or_default()
        }
        (_, Some(other)) => values(other),
        (_, None) => command.get_subcommands().filter(|it| !it.is_hide_set()).map(|it| it.get_name().into()).collect(),
    };
    found.retain(|it| it.starts_with(typed));
    let wants_files = flag.is_some_and(|flag| matches!(flag.get_value_hint(), clap::ValueHint::AnyPath));
    found.push(if wants_files { ":0" } else { ":4" }.into());
    terminal::line(&found.join("\n"))
}

async fn job_names(words: &[String]) -> Option<Vec<String>> {
    let line = ["kubectl-ejob"].into_iter().chain(words.iter().map(String::as_str)).chain(["any-job"]);
    let session = Session::open(&Cli::try_parse_from(line).ok()?.connection).await.ok()?;
    let mut names = Vec::new();
    for group in stored::groups_to_create_in(&session).await.ok()? {
        let add = |job: RawObject| names.extend(job.metadata.name);
        _ = session.cluster.list(&stored::jobs(&session, group), ListParams::default().limit(LIST_LIMIT), add).await;
    }
    Some(names)
}
