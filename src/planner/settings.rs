//! What a planner is told by the program that runs it.

use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Settings {
    /// It names the planner in the pages, and must differ from that of every other planner that the job has had.
    pub writer: String,
    /// An image for stopping a container whose own image has no shell.
    pub stop_image: Option<Arc<str>>,
    pub runner: Runner,
    /// Whether the job runs with rights that its author may lack, and so needs an approval.
    pub lends_rights: bool,
    /// Whether that approval takes the admission policy even in a cluster that has no recipe.
    pub requires_policy: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Runner {
    /// Its results must fit in etcd. A right that it lacks is no pod's fault, and may be given back, so it waits.
    #[default]
    Operator,
    /// It stores nothing, so it can keep this much of each log. Somebody is waiting, so a missing right is final.
    Plugin { tail_bytes: usize },
}
