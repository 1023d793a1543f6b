//! The flags that say what the controllers are to do.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    api::{Group, names},
    controllers::ttl,
};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// The API group that serves EphemeralJob
    #[arg(long, global = true, value_enum, default_value_t, value_name = "GROUP")]
    pub(super) api_group: Group,
    /// Serve only this namespace; can be repeated [default: all]
    #[arg(short, long = "namespace", value_name = "NAME", value_parser = names::label)]
    namespaces: Vec<Arc<str>>,
    /// An image with sh, for stopping containers whose own image has none
    #[arg(long, value_name = "IMAGE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) stop_image: Option<String>,
    /// Run no job that the admission policy has not checked, even while the cluster has no recipe
    #[arg(long)]
    pub(super) require_policy: bool,
    /// Also delete finished objects of this kind, by their TTL labels; can be repeated
    ///
    /// pods, jobs.batch, or PLURAL.GROUP:succeeded=CONDITION,failed=CONDITION, where a condition is TYPE or TYPE=False
    #[arg(long = "ttl-kind", value_name = "KIND")]
    pub(super) ttl_kinds: Vec<ttl::Kind>,
    /// Only log what --ttl-kind would delete
    #[arg(long)]
    pub(super) ttl_dry_run: bool,
}

impl Options {
    /// Finds a kind that is given twice, which is an error: each of its two sets of conditions would delete objects.
    pub(super) fn repeated_kind(&self) -> Option<String> {
        let mut names = BTreeSet::new();
        self.ttl_kinds.iter().map(ttl::Kind::name).find(|name| !names.insert(name.clone()))
    }

    /// Lists each namespace to serve once. None stands for all of them.
    pub(super) fn scopes(&self) -> Vec<Option<Arc<str>>> {
        let named: BTreeSet<_> = self.namespaces.iter().cloned().map(Some).collect();
        if named.is_empty() { vec![None] } else { named.into_iter().collect() }
    }
}
