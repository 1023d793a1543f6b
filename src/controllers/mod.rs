//! The two long-running loops: one runs jobs, one deletes what has finished.

pub mod cluster_kinds;
pub mod files;
pub mod jobs;
pub mod ttl;
