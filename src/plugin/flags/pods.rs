//! The flags that choose pods.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::{selector, workload::Workload};
use crate::api::{names, namespaces, selector::Selector};

/// The group of the flags of which one must be given.
pub const CHOICE: &str = "choice";

#[derive(Args)]
#[command(next_help_heading = "Which pods")]
#[command(group(ArgGroup::new(CHOICE).required(true).multiple(true)))]
pub struct PodFlags {
    /// Such as deploy/web, sts/db, svc/web, pod/web-0, or any other kind that has a selector
    #[arg(group = CHOICE, conflicts_with = "filename")]
    pub workload: Option<Workload>,
    /// A label selector, such as 'app=web,tier in (a,b),!canary'
    #[arg(short = 'l', long, group = CHOICE, value_parser = selector::parse, conflicts_with = "filename")]
    pub selector: Option<selector::Typed>,
    /// An EphemeralJob or ClusterEphemeralJob manifest, or - for standard input. Flags override it
    #[arg(short, long, group = CHOICE, value_name = "FILE")]
    pub filename: Option<PathBuf>,
    /// Every pod in the namespace
    #[arg(long, group = CHOICE, conflicts_with_all = ["workload", "selector", "filename"])]
    all_pods: bool,
    /// Only the pods of these names. Across namespaces, a name may be NAMESPACE/NAME
    #[arg(long, group = CHOICE, visible_alias = "pods", value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = pod_name)]
    pub pod_names: Vec<String>,
    /// Only the pods on these nodes
    #[arg(long = "node", group = CHOICE, alias = "node-names", value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = names::subdomain)]
    pub nodes: Vec<String>,
    /// Look in the namespaces that have these labels. A job is then a ClusterEphemeralJob
    #[arg(long, value_name = "SELECTOR", value_parser = namespace_selector)]
    pub namespace_selector: Option<Selector>,
}

impl PodFlags {
    pub fn are_given(&self) -> bool {
        self.workload.is_some() || self.selector.is_some() || self.all_pods || self.has_names()
    }

    /// Whether they list pods or nodes. A name that matches nothing may be a typo, so then nothing runs.
    pub fn has_names(&self) -> bool {
        !self.pod_names.is_empty() || !self.nodes.is_empty()
    }

    pub fn comparisons(&self) -> &[String] {
        self.selector.as_ref().map_or(&[], |typed| &typed.comparisons)
    }
}

fn pod_name(text: &str) -> Result<String, &'static str> {
    let (namespace, name) = namespaces::unqualified(text);
    namespace.map(names::label).transpose().and(names::subdomain(name)).map(|_| text.into())
}

fn namespace_selector(text: &str) -> Result<Selector, String> {
    match selector::parse(text).map_err(|why| why.to_string())? {
        selector::Typed { selector, comparisons } if comparisons.is_empty() => Ok(selector),
        _ => Err("namespaces cannot be chosen with < or >".into()),
    }
}
