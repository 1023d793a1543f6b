//! The long-running loops: they run jobs, fire triggers, keep files, and delete what has finished.

pub mod files;
pub mod jobs;
pub mod later_kinds;
pub mod triggers;
pub mod ttl;
