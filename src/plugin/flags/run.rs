//! The flags of `run` and `rerun`.

use std::{path::PathBuf, sync::Arc};

use clap::Args;

use super::{
    command_line::CommandLine,
    container::{ContainerFlags, InheritFlag},
    files::{self, FilesFlag},
    job::{JobFlags, job_name},
    limits::{DryRunFlag, LimitFlags},
    pods::{CHOICE, PodFlags},
    recipe::RecipeFlags,
};
use crate::{
    api::{
        container::{literal, variable},
        names,
    },
    plugin::{
        display::{
            formats::{Format, View},
            reading::Reading,
        },
        failure::{Result, cannot},
        plan::work::Work,
    },
};

#[derive(Args)]
#[command(override_usage = "kubectl ejob run <WORKLOAD | -l SELECTOR | -f FILE> [OPTIONS] [-- COMMAND...]")]
pub struct Run {
    #[command(flatten)]
    pub pods: PodFlags,
    /// A job's manifest, or - for standard input. Flags override it
    #[arg(short, long, group = CHOICE, value_name = "FILE", conflicts_with_all = ["workload", "selector", "all_pods"])]
    pub filename: Option<PathBuf>,
    #[command(flatten)]
    pub command: CommandLine,
    #[command(flatten)]
    pub recipe: RecipeFlags,
    #[command(flatten)]
    pub container: ContainerFlags,
    #[command(flatten)]
    files: FilesFlag,
    /// Share no container's processes. Such a command cannot be stopped
    #[arg(long, hide_short_help = true, conflicts_with_all = ["target", "all_containers", "volumes_only"])]
    pub no_target: bool,
    /// The start of the ephemeral container's name [default: ejob]
    #[arg(long, hide_short_help = true, value_name = "NAME", value_parser = names::label)]
    container_name: Option<Arc<str>>,
    // These two flags of kubectl's are taken only so that the error can say what to use in their place.
    #[arg(short = 'i', long, hide = true)]
    stdin: bool,
    #[arg(short, long, hide = true)]
    tty: bool,
    #[command(flatten)]
    pub launch: Launch,
}

#[derive(Args)]
pub struct Rerun {
    /// The job's name. Its limits and TTL hold unless you give others
    #[arg(value_parser = job_name)]
    pub job: String,
    /// Only in the pods that failed
    #[arg(long)]
    pub failed: bool,
    #[command(flatten)]
    pub inherit: InheritFlag,
    #[command(flatten)]
    pub launch: Launch,
}

#[derive(Args)]
pub struct Launch {
    #[command(flatten)]
    pub limits: LimitFlags,
    #[command(flatten)]
    pub dry_run: DryRunFlag,
    /// Need no operator: run the job from here, and store nothing
    #[arg(long, help_heading = "The job", conflicts_with = "paused")]
    pub local: bool,
    /// Print the job's name and return at once
    #[arg(long, help_heading = "The job", conflicts_with_all = ["local", "Reading"])]
    pub detach: bool,
    /// The job's name [default: made up]
    #[arg(long, help_heading = "The job", hide_short_help = true, value_parser = names::subdomain)]
    pub name: Option<String>,
    #[command(flatten)]
    pub job: JobFlags,
    /// wide, json, yaml or csv: a record for each pod. flamegraph: one SVG
    ///
    /// With --dry-run, json and yaml print the manifest.
    #[arg(short, long, help_heading = "Output", value_name = "FORMAT", hide_possible_values = true)]
    pub output: Option<Format>,
    /// Save the job's files in FOLDER/POD
    #[arg(long, help_heading = "Output", hide_short_help = true, value_name = "FOLDER", conflicts_with = "detach")]
    pub output_dir: Option<PathBuf>,
    /// Show only the pods that failed or could not be asked
    #[arg(long, help_heading = "Output", conflicts_with = "detach")]
    pub show_failed: bool,
    /// Show how each answer differs from the commonest
    #[arg(long, help_heading = "Output", conflicts_with_all = ["detach", "dry_run"])]
    pub diff: bool,
    #[command(flatten)]
    pub reading: Reading,
}

impl Launch {
    pub fn view(&self) -> View {
        View { show_failed: self.show_failed, diff: self.diff, output: self.output, ..View::default() }
    }

    /// Finds the mistakes that can be seen without asking the cluster.
    pub fn check(&self) -> Result<()> {
        self.view().refuse_graph([("--detach", self.detach), ("--dry-run", self.dry_run.is_given())])?;
        self.view().check()
    }
}

impl Run {
    /// Finds the mistakes that can be seen without asking the cluster.
    pub fn check(&self) -> Result<()> {
        if self.stdin || self.tty {
            return Err(cannot(
                "run has no standard input or terminal for the command. To send input, use: kubectl ejob exec -i. \
                 To send a script to every pod, use --script FILE, or --script - for a pipe",
            ));
        }
        if self.command.reads_stdin() && self.filename.as_ref().is_some_and(|path| path == "-") {
            return Err(cannot("standard input can be the manifest or the script, but not both"));
        }
        if self.filename.is_none()
            && self.recipe.recipe.is_none()
            && self.container.image.is_none()
            && !self.command.is_given()
        {
            return Err(cannot("no command: put it after --, as in: kubectl ejob run -l app=web -- ps"));
        }
        self.launch.check()?;
        self.container.check()
    }

    /// Applies the flags to every container of the template, or to the call of a recipe.
    pub fn apply(&self, work: &mut Work) -> Result<()> {
        self.container.inherit.apply(work)?;
        self.recipe.set_parameters(work)?;
        // clap finds some of these beside `--recipe`, but a manifest can name a recipe too.
        work.refuse_beside_recipe([
            ("a command", self.command.is_given()),
            ("--no-target", self.no_target),
            ("--files", self.files.over(None).is_some()),
            ("--env", !self.container.env.is_empty()),
            ("--profile", self.container.profile.is_some()),
            ("--container-name", self.container_name.is_some()),
        ])?;
        let containers = match work {
            Work::Containers(containers) => containers,
            Work::Recipe { recipe } => {
                recipe.target = self.container.target().or(recipe.target.take());
                return Ok(());
            }
            Work::InApp { .. } => return Ok(()),
        };
        let invocation = self.command.invocation()?;
        containers.files = self.files.over(containers.files);
        files::warn_if_unset(&invocation, containers.files);
        // The words are escaped, so that the kubelet expands nothing in them.
        let command =
            Vec::from_iter(invocation.for_a_container(self.command.is_a_script()).iter().map(|word| literal(word)));
        self.container.inherit_for_volumes(&mut containers.inherit);
        if self.no_target {
            containers.default_target = None;
        }
        for container in containers.all_mut() {
            self.container.change(container);
            if let Some(name) = &self.container_name {
                container.name = name.to_string();
            }
            if !command.is_empty() {
                (container.command, container.args) = (Some(command.clone()), None);
            }
            if self.container.target.is_some() || self.no_target {
                container.target_container_name = self.container.target();
            }
            container.env.retain(|old| self.container.env.iter().all(|(name, _)| *name != old.name));
            container.env.extend(self.container.env.iter().map(|(name, value)| variable(name, &literal(value))));
        }
        Ok(())
    }
}
