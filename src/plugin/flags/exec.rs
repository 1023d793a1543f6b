//! The flags of `exec` and `shell`, and those that they share with `cp` and `put`.

use std::path::PathBuf;

use clap::{Args, value_parser};

use super::{
    command_line::CommandLine,
    container::ContainerFlags,
    files::FilesFlag,
    limits::{DryRunFlag, LimitFlags, seconds},
    pods::PodFlags,
    recipe::RecipeFlags,
    repeat::RepeatFlags,
};
use crate::{
    api::limits::MOST_LOCAL_TAIL_BYTES,
    plugin::{
        display::{formats::View, reading::Reading},
        failure::{Result, cannot},
        plan::{
            Plan,
            limits::GivenLimits,
            pods::PodChoice,
            reach::GivenReach,
            work::{Containers, DEFAULT_IMAGE, Work},
        },
    },
};

/// `shell` shares these flags with `exec`, and refuses them.
const NOT_FOR_A_SHELL: [&str; 4] = ["all_containers", "wait_ready", "min_ready", "max_unavailable"];

#[derive(Args)]
#[command(override_usage = "kubectl ejob exec <WORKLOAD | -l SELECTOR> [OPTIONS] [-- COMMAND...]")]
pub struct Exec {
    #[command(flatten)]
    pub fleet: FleetFlags,
    #[command(flatten)]
    pub command: CommandLine,
    #[command(flatten)]
    pub recipe: RecipeFlags,
    #[command(flatten)]
    pub files: FilesFlag,
    /// Send standard input, 64 MiB at most, to every pod's command
    #[arg(short = 'i', long)]
    pub stdin: bool,
    // kubectl's flag is taken only so that the error can say what to use in its place.
    #[arg(short, long, hide = true)]
    pub tty: bool,
    #[command(flatten)]
    pub answers: AnswerFlags,
    #[command(flatten)]
    pub repeat: RepeatFlags,
    /// Write all output to POD.out and POD.err in this folder
    ///
    /// With --files, or a recipe that leaves files, those go to FOLDER/POD.
    #[arg(long, help_heading = "Output", value_name = "FOLDER", conflicts_with_all = ["mask", "mask_pod", "top"])]
    pub output_dir: Option<PathBuf>,
    /// Print lines as they come, each after its pod's name
    #[arg(long, help_heading = "Output", conflicts_with_all = ["output", "diff", "mask", "mask_pod", "top"])]
    pub follow: bool,
}

#[derive(Args)]
#[command(override_usage = "kubectl ejob shell <WORKLOAD | -l SELECTOR> [OPTIONS]")]
#[command(mut_args(|flag| if NOT_FOR_A_SHELL.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag }))]
pub struct Shell {
    #[command(flatten)]
    pub fleet: FleetFlags,
    #[command(flatten)]
    pub answers: AnswerFlags,
}

#[derive(Args)]
pub struct AnswerFlags {
    #[command(flatten)]
    pub view: View,
    /// How much of the end of each stream to show
    #[arg(long, hide_short_help = true, value_name = "N", default_value = "65536")]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(MOST_LOCAL_TAIL_BYTES)))]
    pub tail_bytes: u32,
    #[command(flatten)]
    pub reading: Reading,
}

/// Which pods, which container in each, and within which limits.
#[derive(Args)]
pub struct FleetFlags {
    #[command(flatten)]
    pub pods: PodFlags,
    // run's flag is taken only so that the error can say what to use in its place.
    #[arg(short, long, hide = true, num_args = 0..=1, default_missing_value = "-")]
    filename: Option<PathBuf>,
    #[command(flatten)]
    pub container: ContainerFlags,
    /// How long a new toolbox, which --image adds, waits for another command [default: 30m, or 0 if it has more power
    /// than the app]
    #[arg(long, hide_short_help = true, value_name = "DURATION", value_parser = seconds::<0>)]
    pub idle: Option<u32>,
    #[command(flatten)]
    pub limits: LimitFlags,
    #[command(flatten)]
    pub dry_run: DryRunFlag,
}

impl FleetFlags {
    pub fn plan(&self, work: Work) -> Result<Plan> {
        let mut pods = PodChoice::default();
        self.pods.apply(&mut pods)?;
        let (reach, limits) =
            (self.container.reach(GivenReach::default(), &work), self.limits.over(GivenLimits::default()));
        Ok(Plan { pods, work, reach, limits })
    }

    /// Where a command of the user's own runs: in the app's container, or in a toolbox.
    pub fn work(&self) -> Result<Work> {
        if self.filename.is_some() {
            return Err(cannot(
                "-f names a job's manifest, which only run takes. To see lines as they come, use --follow",
            ));
        }
        self.container.check()?;
        let Some(image) = self.container.image.as_deref().or(self.container.volumes_only.then_some(DEFAULT_IMAGE))
        else {
            return match self.container.first_for_an_ephemeral_container().or(self.idle.map(|_| "--idle")) {
                Some(flag) => Err(cannot(format!("{flag} is for a toolbox, so it needs --image"))),
                None => Ok(Work::InApp { container: self.container.target() }),
            };
        };
        let mut toolbox = Containers { inherit: self.container.inherit.inherit.clone(), ..Containers::one(image) };
        self.container.inherit_for_volumes(&mut toolbox.inherit);
        for container in toolbox.all_mut() {
            self.container.change(container);
            container.target_container_name = self.container.target();
        }
        Ok(Work::Containers(toolbox))
    }
}
