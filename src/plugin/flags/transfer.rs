//! The flags of `cp` and `put`.

use clap::Args;

use super::{exec::FleetFlags, pods::CHOICE};
use crate::{
    plugin::{
        display::{formats::View, terminal::complain},
        failure::{Result, cannot},
    },
    transfer::PodPath,
};

// The workload is the first of the paths here, as clap allows no optional argument before two that are required.
#[derive(Args)]
#[command(
    mut_arg("workload", |workload| workload.long("workload").hide(true)),
    mut_arg("env", |env| env.hide(true)),
    mut_group(CHOICE, |pods| pods.required(false))
)]
pub struct Transfer {
    /// A workload such as deploy/web, unless flags choose the pods; what to copy; and where to
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    #[command(flatten)]
    pub fleet: FleetFlags,
    #[command(flatten)]
    pub view: View,
}

impl Transfer {
    /// Completes the flags, and returns what to copy and where to. `example` is a right command line.
    pub fn take_paths(&mut self, example: &str) -> Result<[String; 2]> {
        let wrong = |what: String| cannot(format!("{what}. For example: kubectl ejob {example}"));
        if let [workload, _, _] = &self.paths[..] {
            let not_one = |forms| {
                cannot(format!("{workload}: {forms}. Only one path is copied at a time; for cp, quote a pattern"))
            };
            self.fleet.pods.workload = Some(workload.parse().map_err(not_one)?);
            self.paths.remove(0);
        }
        let paths = <[String; 2]>::try_from(std::mem::take(&mut self.paths)).map_err(|paths| match paths.len() {
            1 => wrong("give what to copy, and where to".into()),
            _ => wrong("only one path is copied at a time; for cp, quote a pattern".into()),
        })?;
        if !self.fleet.pods.are_given() {
            return Err(wrong("no pods are chosen, or a path is missing".into()));
        }
        if paths.iter().any(String::is_empty) {
            return Err(wrong("a path is empty".into()));
        }
        // The flag is shared with exec. No command of the user's runs here, so it has nothing to act on.
        self.fleet.container.env.clear();
        self.view.refuse_graph([("cp or put", true)])?;
        self.view.check()?;
        if self.view.diff {
            complain("Warning: --diff compares no files. For that, use: kubectl ejob exec ... --diff -- cat PATH");
        }
        self.view.warn_of_earlier_name();
        self.fleet.container.default_to_the_apps_user();
        Ok(paths)
    }

    pub fn pod_path(&self, typed: &str) -> Result<PodPath> {
        let (path, flags) = (PodPath::new(typed), &self.fleet.container);
        match (flags.image.is_some() || flags.volumes_only) && !path.is_absolute() {
            true => {
                let flag = if flags.volumes_only { "--volumes-only" } else { "--image" };
                Err(cannot(format!("with {flag}, give the path in the pod from its root, as in /var/dumps")))
            }
            false => Ok(path),
        }
    }
}
