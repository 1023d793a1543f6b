//! The flags that choose pods.

use clap::{ArgGroup, Args};

use super::{selector, workload::Workload};
use crate::{
    api::{names, namespaces, selector::Selector},
    plugin::{
        failure::{self, cannot},
        plan::pods::PodChoice,
    },
};

/// The group of the flags of which one must be given.
pub const CHOICE: &str = "choice";

#[derive(Args)]
#[command(next_help_heading = "Which pods")]
#[command(group(ArgGroup::new(CHOICE).required(true).multiple(true)))]
pub struct PodFlags {
    /// Such as deploy/web, sts/db, svc/web or pod/web-0
    ///
    /// Any other kind that has a selector will do.
    #[arg(group = CHOICE)]
    pub workload: Option<Workload>,
    /// A label selector, such as 'app=web,tier in (a,b),!canary'
    #[arg(short = 'l', long, group = CHOICE, value_parser = selector::parse)]
    pub selector: Option<selector::Typed>,
    /// Every pod in the namespace
    #[arg(long, hide_short_help = true, group = CHOICE, conflicts_with_all = ["workload", "selector"])]
    all_pods: bool,
    /// Only the pods of these names
    ///
    /// Across namespaces, a name may be NAMESPACE/NAME.
    #[arg(long = "pods", group = CHOICE, alias = "pod-names", value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = pod_name)]
    pub pod_names: Vec<String>,
    /// Only the pods on these nodes
    #[arg(long = "node", group = CHOICE, alias = "node-names", value_name = "NAME,...", value_delimiter = ',')]
    #[arg(value_parser = names::subdomain)]
    pub nodes: Vec<String>,
    /// Look in the namespaces that have these labels. A job is then a ClusterEphemeralJob
    #[arg(long, hide_short_help = true, value_name = "SELECTOR", value_parser = namespace_selector)]
    pub namespace_selector: Option<Selector>,
}

impl PodFlags {
    /// Sets all but what a workload other than a pod means, which takes the cluster to know.
    pub fn apply(&self, pods: &mut PodChoice) -> failure::Result<()> {
        let given = |names: &[String]| (!names.is_empty()).then(|| names.iter().cloned().collect());
        let pod_names = match self.workload.as_ref().and_then(Workload::pod) {
            Some(_) if !self.pod_names.is_empty() => return Err(cannot("give pod/NAME or --pods, not both")),
            Some(pod) => given(&[pod.into()]),
            None => given(&self.pod_names),
        };
        pods.pod_names = pod_names.or(pods.pod_names.take());
        pods.node_names = given(&self.nodes).or(pods.node_names.take());
        pods.selector = self.selector.as_ref().map(|typed| typed.selector.clone()).or(pods.selector.take());
        pods.namespace_selector = self.namespace_selector.clone().or(pods.namespace_selector.take());
        Ok(())
    }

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
