//! The flags of `exec`, `cp` and `shell`.

use std::{path::PathBuf, sync::Arc};

use clap::{Args, value_parser};
use serde_json::{Value, json};

use super::{
    command_line::CommandLine,
    container::{ContainerFlags, Profile, RunAs},
    limits::{Pace, Sequence, Timeouts, seconds},
    pods::{CHOICE, PodFlags},
    recipe::RecipeFlags,
};
use crate::{
    api::{
        container::PullPolicy,
        limits::{Inherit, MOST_LOCAL_TAIL_BYTES},
        names,
    },
    plugin::{
        display::{formats::View, reading::Reading},
        failure::{Result, cannot},
    },
};

#[derive(Args)]
pub struct Exec {
    #[command(flatten)]
    pub fleet: FleetFlags,
    #[command(flatten, next_help_heading = "What to run")]
    pub command: CommandLine,
    #[command(flatten)]
    pub recipe: RecipeFlags,
    /// Send standard input, 64 MiB at most, to the command in every pod
    #[arg(short = 'i', long)]
    pub stdin: bool,
    // kubectl's flag is taken only so that the error can say what to use in its place.
    #[arg(short, long, hide = true)]
    pub tty: bool,
    #[command(flatten, next_help_heading = "Output")]
    pub answers: AnswerFlags,
    /// Write each pod's output, byte for byte, to POD.out and POD.err in this folder
    #[arg(long, help_heading = "Output", value_name = "FOLDER", conflicts_with_all = ["mask", "mask_pod", "top"])]
    pub output_dir: Option<PathBuf>,
    /// Print lines as they come, each after its pod's name
    #[arg(long, help_heading = "Output", conflicts_with_all = ["output", "diff", "mask", "mask_pod", "top"])]
    pub follow: bool,
}

/// The workload is the first of the paths here, as clap allows no optional argument before two that are required.
#[derive(Args)]
#[command(
    override_usage = "kubectl ejob cp [OPTIONS] [WORKLOAD] <PATH> <FOLDER>",
    mut_arg("workload", |workload| workload.long("workload").hide(true)),
    mut_group(CHOICE, |pods| pods.required(false))
)]
pub struct Cp {
    /// A workload such as deploy/web, unless flags choose the pods; a file or folder in each pod; and a folder here
    #[arg(required = true, num_args = 2..=3, value_name = "PATH")]
    pub paths: Vec<String>,
    #[command(flatten)]
    pub fleet: FleetFlags,
    #[command(flatten, next_help_heading = "Output")]
    pub view: View,
}

#[derive(Args)]
pub struct Shell {
    #[command(flatten)]
    pub fleet: FleetFlags,
    #[command(flatten, next_help_heading = "Output")]
    pub answers: AnswerFlags,
}

#[derive(Args)]
pub struct AnswerFlags {
    #[command(flatten)]
    pub view: View,
    /// How much of the end of each stream to show
    #[arg(long, value_name = "N", default_value = "65536")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MOST_LOCAL_TAIL_BYTES)))]
    pub tail_bytes: u32,
    #[command(flatten)]
    pub reading: Reading,
}

/// Which pods, which container in each, and within which limits.
#[derive(Args)]
#[command(mut_arg("filename", |filename| filename.hide(true)))]
pub struct FleetFlags {
    #[command(flatten)]
    pub pods: PodFlags,
    /// Exit with 0 even if a live pod could not be asked
    #[arg(long)]
    pub allow_skipped: bool,
    /// Run nothing: list the pods, and check that they could be entered
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub container: WhereFlags,
    #[command(flatten, next_help_heading = "Limits")]
    pub pace: Pace,
    #[command(flatten)]
    sequence: Sequence,
    #[command(flatten)]
    timeouts: Timeouts,
}

#[derive(Args)]
#[command(next_help_heading = "Which container")]
pub struct WhereFlags {
    /// The app's container [default: the one that kubectl would pick in each pod]
    #[arg(short = 'c', long, alias = "container", value_name = "CONTAINER", value_parser = names::label)]
    pub target: Option<Arc<str>>,
    /// Work in a toolbox of this image beside the app, with $TARGET_PID and $TARGET_ROOT set. It is used again
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub image: Option<String>,
    /// When to pull that image
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    image_pull_policy: Option<PullPolicy>,
    /// The toolbox's privileges, as for kubectl debug [default: baseline]
    #[arg(long, requires = "image")]
    profile: Option<Profile>,
    /// The toolbox's user ID, and perhaps its group's [default: the pod's, or else the image's]
    #[arg(long, value_name = "UID[:GID]")]
    run_as_user: Option<RunAs>,
    /// What the toolbox takes from the app's container
    #[arg(long, value_name = "WHAT", value_delimiter = ',', ignore_case = true, requires = "image")]
    inherit: Vec<Inherit>,
    /// How long a new toolbox waits for another command [default: 30m, or 0 if it has more power than the app]
    #[arg(long, value_name = "DURATION", value_parser = seconds::<0>)]
    pub idle: Option<i32>,
}

impl FleetFlags {
    /// Finds the mistakes that can be seen without asking the cluster, for work that has no recipe.
    pub fn check(&self) -> Result<()> {
        if self.pods.filename.is_some() {
            return Err(cannot(
                "-f names a job's manifest, which only run takes. To see lines as they come, use --follow",
            ));
        }
        let WhereFlags { image, image_pull_policy, run_as_user, idle, .. } = &self.container;
        let for_a_toolbox = [
            ("--image-pull-policy", image_pull_policy.is_some()),
            ("--run-as-user", run_as_user.is_some()),
            ("--idle", idle.is_some()),
        ];
        if let Some((flag, _)) = for_a_toolbox.iter().find(|(_, is_given)| *is_given && image.is_none()) {
            return Err(cannot(format!("{flag} is for a toolbox, so it needs --image")));
        }
        self.container.toolbox().check()
    }

    /// Sets the limits, and the toolbox as the only container.
    pub fn apply(&self, spec: &mut Value) -> Result<()> {
        self.pace.apply(spec);
        self.sequence.apply(spec);
        self.timeouts.apply(spec);
        // Every command in a toolbox gets the target's process, but not from the container's spec.
        spec["inherit"] = json!(Vec::from_iter(self.container.inherit.iter().filter(|it| **it != Inherit::Process)));
        self.container.toolbox().apply(spec, true)
    }
}

impl WhereFlags {
    fn toolbox(&self) -> ContainerFlags {
        ContainerFlags::of_toolbox(self.image.clone(), self.image_pull_policy, self.profile, self.run_as_user)
    }
}
