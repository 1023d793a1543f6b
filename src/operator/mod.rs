//! The `ejob-operator` program.

mod cli;
mod election;
mod files;
mod http;
mod manifests;
mod options;
mod startup;
mod triggers;
mod work;

pub use cli::main;
pub use election::Election;
pub use files::Files;
pub use options::Options;
pub use triggers::{TriggerFlags, Triggers};
pub use work::run;

pub use crate::{
    api::{error::ApiError, files::FileRecord, job::JobId},
    executor::{Cluster, FileWork, RequestLimits},
    planner::{FileAnswer, FileRequest, Listing, Manifest, PodRef},
};
