//! What a planner is told by the program that runs it.

use std::sync::Arc;

use crate::api::files::Size;

#[derive(Clone, Default)]
pub struct Settings {
    /// The planner's name in the pages. It must differ from the name of every other planner that the job has had.
    pub writer: String,
    /// An image for stopping a container whose own image has no shell.
    pub stop_image: Option<Arc<str>>,
    pub runner: Runner,
    /// Whether the job runs with rights that its author may lack, and so needs an approval.
    pub lends_rights: bool,
    /// Whether the approval requires the admission policy even in a cluster that has no recipe.
    pub requires_policy: bool,
    /// None if there is nowhere to put files.
    pub files: Option<FileSettings>,
}

#[derive(Clone, Default)]
pub struct FileSettings {
    pub most_for_a_job: Option<Size>,
    /// The Service that serves the files, as `NAMESPACE/NAME`.
    pub service: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Runner {
    /// The operator's results must fit in etcd. A right that the operator lacks is no pod's fault and may be restored,
    /// so the job waits for it.
    #[default]
    Operator,
    /// The plugin stores no results, so it can keep `tail_bytes` of each log. A user is waiting, so a missing right is
    /// final.
    Plugin { tail_bytes: usize },
}
