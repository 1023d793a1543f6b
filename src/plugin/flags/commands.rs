//! The commands, and which flags each takes.

use std::{path::PathBuf, time::Duration};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use super::{
    exec,
    job::job_name,
    run::{Rerun, Run},
    transfer::Transfer,
};
use crate::{
    api::{duration, names},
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
  kubectl ejob exec deploy/web -- cat /etc/app.conf
  kubectl ejob cp deploy/web /var/dumps ./dumps
  kubectl ejob put deploy/web ca.pem /etc/ssl/ca.pem
  kubectl ejob shell deploy/web
  kubectl ejob run deploy/web --recipe find-file --set 'NAME=log4j*.jar'";

const EXEC_EXAMPLES: &str = "\
Examples:
  kubectl ejob exec deploy/web -- cat /etc/app.conf
  kubectl ejob exec deploy/web --mask-pod --expect-same -- env
  kubectl ejob exec -A -l app=web --top 5 -- du -sh /tmp
  kubectl ejob exec -l app=db -i -- psql <check.sql
  kubectl ejob exec sts/db --image busybox:1.37 --sh 'du -sh $TARGET_ROOT/tmp'

Exit codes: 0 every pod succeeded, 1 one failed or could not be asked, 2 it could not run.";

const CP_EXAMPLES: &str = "\
Examples:
  kubectl ejob cp deploy/web /var/dumps ./dumps
  kubectl ejob cp sts/db '/var/log/db/*.log' ./logs
  kubectl ejob cp -l app=web --image busybox:1.37 /etc/app.conf .";

const PUT_EXAMPLES: &str = "\
Examples:
  kubectl ejob put deploy/web ca.pem /etc/ssl/ca.pem --dry-run
  kubectl ejob put deploy/web ca.pem /etc/ssl/ --slow-start --max-failures 0";

const SHELL_EXAMPLES: &str = "\
Examples:
  kubectl ejob shell deploy/web
  kubectl ejob shell -l app=web --max-failures 0 <steps.sh";

const RUN_EXAMPLES: &str = "\
Examples:
  kubectl ejob run -l app=web --sh 'cat $TARGET_ROOT/etc/app.conf'
  kubectl ejob run sts/db --slow-start --dry-run --sh 'kill -HUP $TARGET_PID'
  kubectl ejob run deploy/web --recipe find-file --set 'NAME=log4j*.jar'

Exit codes: 0 the job succeeded, 1 it failed, 2 it could not run. The default image is busybox.";

const FILES_EXAMPLES: &str = "\
Examples:
  kubectl ejob run deploy/api --recipe jvm-heap --replicas 1 --name heap
  kubectl ejob run deploy/web --files --name load --sh 'top -bn3 >$EJOB_FILES/top'
  kubectl ejob files heap
  kubectl ejob files heap --output-dir dumps

Exit codes: 0 the files are all here, 1 one is missing or was not collected, 2 it could not run.";

const MORE_OPTIONS: &str = "For -n, -A, --context and kubectl's other flags, see: kubectl ejob options";

/// Runs a command in many running pods, and shows their answers grouped.
#[derive(Parser)]
#[command(name = "kubectl-ejob", bin_name = "kubectl ejob", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub connection: ConnectionFlags,
}

impl Cli {
    pub fn from_arguments() -> Cli {
        Cli::from_arg_matches(&Cli::with_help().get_matches()).unwrap_or_else(|error| error.exit())
    }

    /// As kubectl does, it keeps the flags for the connection out of each command's help.
    fn with_help() -> clap::Command {
        let point_to_options = |command: clap::Command| {
            let examples = command.get_after_help().map(|it| format!("{it}\n")).unwrap_or_default();
            command.after_help(format!("{examples}{MORE_OPTIONS}"))
        };
        let command = Cli::command().mut_args(|arg| if arg.is_global_set() { arg.hide(true) } else { arg });
        point_to_options(command).mut_subcommands(point_to_options)
    }
}

/// What `kubectl ejob options` prints.
pub fn connection_help() -> String {
    let command = clap::Command::new("options").disable_help_flag(true);
    let template = "These flags can be given to any command.\n\n{all-args}";
    ConnectionFlags::augment_args(command).help_template(template).render_help().to_string()
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a command in each pod's own container. It needs nothing installed
    #[command(after_help = EXEC_EXAMPLES)]
    Exec(Box<exec::Exec>),
    /// Fetch a file or folder from each pod into FOLDER/POD
    #[command(after_help = CP_EXAMPLES)]
    #[command(override_usage = "kubectl ejob cp <WORKLOAD | -l SELECTOR> [OPTIONS] <PATH> <FOLDER>")]
    Cp(Box<Transfer>),
    /// Write a file into each pod. The app sees the old file or the whole new one
    #[command(after_help = PUT_EXAMPLES)]
    #[command(override_usage = "kubectl ejob put <WORKLOAD | -l SELECTOR> [OPTIONS] <FILE> <PATH>")]
    Put(Box<Transfer>),
    /// Keep a shell open in each pod, and send every line to all of them
    #[command(after_help = SHELL_EXAMPLES)]
    Shell(Box<exec::Shell>),
    /// Run a command in an ephemeral container in each pod, as a job
    #[command(after_help = RUN_EXAMPLES)]
    Run(Box<Run>),
    /// List the recipes that you may use, or describe one
    Recipes(Recipes),
    /// List the triggers, and the jobs that they have fired
    Triggers(Triggers),
    /// Show a job's answers
    Results(Box<Results>),
    /// List a job's files, or download them
    #[command(after_help = FILES_EXAMPLES)]
    Files(Files),
    /// Print all that the nodes have of a job's logs, each line after its pod's name
    Logs(Logs),
    /// Wait until a job has finished
    Wait {
        /// The job's name
        #[arg(value_parser = job_name)]
        job: String,
        /// Exit with 124 after this long, such as 90s or 5m
        #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
        timeout: Option<Duration>,
    },
    /// Let a job enter no more pods
    Pause {
        /// The job's name
        #[arg(value_parser = job_name)]
        job: String,
    },
    /// Let a paused job go on
    Resume {
        /// The job's name
        #[arg(value_parser = job_name)]
        job: String,
    },
    /// End a job, stop its commands, and keep its results
    Cancel {
        /// The job's name
        #[arg(value_parser = job_name)]
        job: String,
    },
    /// Run a finished job again, as a new job
    Rerun(Box<Rerun>),
    /// List the flags that every command takes, as kubectl's do
    Options,
    /// Print a script for shell completion
    Completion { shell: Shell },
    #[command(name = "__complete", hide = true, disable_help_flag = true)]
    Complete {
        #[arg(last = true)]
        words: Vec<String>,
    },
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
pub struct Triggers {
    /// Only this one
    #[arg(value_parser = names::subdomain)]
    pub trigger: Option<String>,
    /// wide: all the firings that are kept. json or yaml: the triggers as they are stored
    #[arg(short, long, value_name = "FORMAT", hide_possible_values = true)]
    pub output: Option<Format>,
}

#[derive(Args)]
pub struct Results {
    /// The job's name
    #[arg(value_parser = job_name)]
    pub job: String,
    /// Fail if a live pod was skipped, or if any output was cut or could not be fetched
    #[arg(long)]
    pub require_all: bool,
    #[command(flatten)]
    pub view: View,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Files {
    /// The job's name
    #[arg(value_parser = job_name)]
    pub job: String,
    /// Download them to FOLDER/POD
    #[arg(long, value_name = "FOLDER")]
    pub output_dir: Option<PathBuf>,
    /// Only those of these pods
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    pub pods: Vec<String>,
    /// wide, json, yaml or csv
    #[arg(short, long, value_name = "FORMAT", hide_possible_values = true, conflicts_with = "output_dir")]
    pub output: Option<Format>,
}

#[derive(Args)]
pub struct Logs {
    /// The job's name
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_do_not_contradict_each_other() {
        Cli::with_help().debug_assert();
    }

    #[test]
    fn each_short_help_fits_on_a_screen_and_offers_nothing_that_is_refused() {
        let mut cli = Cli::with_help().term_width(100);
        cli.build();
        for command in cli.get_subcommands_mut() {
            let help = command.render_help().to_string();
            assert!(help.lines().count() <= 60 && help.lines().all(|line| line.len() <= 100), "{help}");
            assert!(
                !help.contains("--kubeconfig") && (command.get_name() == "run" || !help.contains("--filename")),
                "{help}"
            );
        }
        assert!(["--kubeconfig", "--namespace", "--token"].iter().all(|flag| connection_help().contains(flag)));
    }

    #[test]
    fn run_and_exec_take_the_same_flags_for_the_same_things() {
        for command in ["run", "exec"] {
            let parse =
                |flags: &str| Cli::try_parse_from(format!("ejob {command} deploy/web {flags} -- true").split(' '));
            for flags in [
                "-c app",
                "--dry-run",
                "--dry-run=server",
                "--env A=b",
                "--require-all",
                "--allow-skipped",
                "--show-failed",
                "--files --output-dir out",
                "--files=2Gi",
            ] {
                assert!(parse(flags).is_ok(), "{command} {flags}");
            }
            assert!(parse("--require-all --allow-skipped").is_err());
        }
    }
}
