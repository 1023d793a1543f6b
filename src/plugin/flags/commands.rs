//! The commands, and which flags each takes.

use std::{path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::{container::ContainerFlags, exec, job::JobFlags, pods::PodFlags, recipe::RecipeFlags};
use crate::{
    api::{duration, job::CLUSTER_JOB_PREFIX, names},
    plugin::{
        connection::ConnectionFlags,
        display::{
            formats::{Format, View},
            reading::Reading,
        },
    },
};

const EXAMPLES: &str = "\
Examples:
  kubectl ejob run -l app=web --sh 'cat $TARGET_ROOT/etc/app.conf'
  kubectl ejob run sts/db --slow-start --max-failures 0 --dry-run --sh 'kill -HUP $TARGET_PID'
  kubectl ejob run deploy/web --local -- netstat -tln
  kubectl ejob run deploy/web --recipe find-file --set 'NAME=log4j*.jar'

Exit codes: 0 the job succeeded, 1 it failed, 2 it could not run.";

const EXEC_EXAMPLES: &str = "\
Examples:
  kubectl ejob exec deploy/web -- cat /etc/app.conf
  kubectl ejob exec deploy/web --mask-pod --expect-same -- env
  kubectl ejob exec -A -l app=web --top 5 -- du -sh /tmp
  kubectl ejob exec -l app=db -i -- psql <check.sql
  kubectl ejob exec -l app=web --image busybox:1.37 --sh 'du -sh $TARGET_ROOT/tmp'
  kubectl ejob exec -l app=web --output-dir out -- tcpdump -c 1000 -w -

Exit codes: 0 every pod succeeded, 1 one failed or could not be asked, 2 it could not run.";

/// Runs a command in many running pods, and shows their answers grouped.
#[derive(Parser)]
#[command(name = "kubectl-ejob", bin_name = "kubectl ejob", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a command in each pod's own container, and show what they answer. It needs nothing installed
    #[command(after_help = EXEC_EXAMPLES)]
    Exec(Box<exec::Exec>),
    /// Fetch a file or folder from each pod into FOLDER/POD
    Cp(Box<exec::Cp>),
    /// Keep a shell open in each pod, and send every line to all of them
    Shell(Box<exec::Shell>),
    /// Run a command in an ephemeral container in each pod, as a job, and show what they answer
    #[command(after_help = EXAMPLES)]
    Run(Box<Run>),
    /// List the recipes that you may use, or describe one
    Recipes(Recipes),
    /// Show a job's answers
    Results(Box<Results>),
    /// Print all that the nodes have of a job's logs, each line after its pod's name
    Logs(Logs),
    /// Wait until a job has finished
    Wait {
        #[arg(value_parser = job_name)]
        job: String,
        /// Exit with 124 after this long, such as 90s or 5m
        #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
        timeout: Option<Duration>,
    },
    /// Let a job enter no more pods
    Pause {
        #[arg(value_parser = job_name)]
        job: String,
    },
    /// Let a paused job go on
    Resume {
        #[arg(value_parser = job_name)]
        job: String,
    },
    /// End a job, stop its commands, and keep its results
    Cancel {
        #[arg(value_parser = job_name)]
        job: String,
    },
    /// Run a finished job again, as a new job
    Rerun(Box<Rerun>),
    /// Print a script for shell completion
    Completion { shell: Shell },
    #[command(name = "__complete", hide = true, disable_help_flag = true)]
    Complete {
        #[arg(last = true)]
        words: Vec<String>,
    },
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub pods: PodFlags,
    #[command(flatten)]
    pub container: ContainerFlags,
    #[command(flatten)]
    pub recipe: RecipeFlags,
    #[command(flatten)]
    pub launch: Launch,
}

#[derive(Args)]
pub struct Recipes {
    /// A recipe's name, or a file that has one
    pub recipe: Option<String>,
    /// With json or yaml, their manifests
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(Args)]
pub struct Results {
    #[arg(value_parser = job_name)]
    pub job: String,
    #[command(flatten)]
    pub view: View,
    /// Exit with 1 if a live pod was skipped, or if any output was cut or could not be fetched
    #[arg(long)]
    pub require_all: bool,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Rerun {
    #[arg(value_parser = job_name)]
    pub job: String,
    /// Only in the pods that failed
    #[arg(long)]
    pub failed: bool,
    #[command(flatten)]
    pub launch: Launch,
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct Launch {
    /// The job's name [default: made up]
    #[arg(long, value_parser = names::subdomain)]
    pub name: Option<String>,
    /// Print the job's name and return at once
    #[arg(long, conflicts_with_all = ["local", "Reading"])]
    pub detach: bool,
    /// Change nothing: list the pods, and ask the server whether each would admit the container
    #[arg(
        long,
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "server",
        value_parser = ["server"],
        hide_possible_values = true
    )]
    pub dry_run: Option<String>,
    /// Need no operator: run the job from here, with your own rights, and store nothing
    #[arg(long, conflicts_with = "paused")]
    pub local: bool,
    /// A record for each pod, in place of groups. With --dry-run, json and yaml print the manifest
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// Show how each answer differs from the commonest
    #[arg(long, conflicts_with_all = ["output", "detach", "dry_run"])]
    pub diff: bool,
    #[command(flatten)]
    pub job: JobFlags,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Logs {
    #[arg(value_parser = job_name)]
    pub job: String,
    /// Go on until the job has finished
    #[arg(short, long)]
    pub follow: bool,
    /// Write each pod's log, with nothing escaped, to POD.log in this folder
    #[arg(long, value_name = "FOLDER")]
    pub output_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    /// For `kubectl ejob`, in any shell where kubectl completes. Save it on PATH as kubectl_complete-ejob
    Kubectl,
    Bash,
    Zsh,
    Fish,
}

/// A name may also be given as `kubectl get -o name` prints it. A cluster job's keeps a prefix.
fn job_name(text: &str) -> Result<String, &'static str> {
    let is_cluster_job = |kind: &str| kind.starts_with("cejob") || kind.starts_with("clusterephemeraljob");
    if let Some((_, name)) = text.split_once('/').filter(|(kind, _)| is_cluster_job(kind)) {
        return Ok(format!("{CLUSTER_JOB_PREFIX}{}", names::subdomain(name)?));
    }
    let is_job = |kind: &str| kind.starts_with("ejob") || kind.starts_with("ephemeraljob");
    names::subdomain(text.split_once('/').filter(|(kind, _)| is_job(kind)).map_or(text, |(_, name)| name))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_do_not_contradict_each_other() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
