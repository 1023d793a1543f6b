//! The flags that choose pods.

use std::path::PathBuf;

use clap::Args;

use super::{selector, workload::Workload};
use crate::api::names;

#[derive(Args)]
#[command(next_help_heading = "Which pods")]
#[group(required = true, multiple = true)]
pub struct PodFlags {
    /// Such as deploy/web, sts/db, ds/agent or pod/web-0
    #[arg(conflicts_with = "filename")]
    pub workload: Option<Workload>,
    /// A label selector, such as 'app=web,tier in (a,b),!canary'
    #[arg(short = 'l', long, value_parser = selector::parse, conflicts_with = "filename")]
    pub selector: Option<selector::Typed>,
    /// An EphemeralJob manifest, or - for standard input. Flags override it
    #[arg(short, long, value_name = "FILE")]
    pub filename: Option<PathBuf>,
    /// Every pod in the namespace
    #[arg(long, conflicts_with_all = ["workload", "selector", "filename"])]
    all_pods: bool,
    /// Only the pods of these names
    #[arg(
        long,
        visible_alias = "pods",
        value_name = "NAME,...",
        value_delimiter = ',',
        value_parser = names::subdomain
    )]
    pub pod_names: Vec<String>,
}

impl PodFlags {
    pub fn are_given(&self) -> bool {
        self.workload.is_some() || self.selector.is_some() || self.all_pods || !self.pod_names.is_empty()
    }

    pub fn comparisons(&self) -> &[String] {
        self.selector.as_ref().map_or(&[], |typed| &typed.comparisons)
    }
}
