//! The `ejob-operator` program.

mod cli;
mod election;
mod http;
mod manifests;
mod options;
mod startup;
mod work;

pub use cli::main;
pub use election::Election;
pub use options::Options;
pub use work::run;

pub use crate::executor::{Cluster, RequestLimits};
