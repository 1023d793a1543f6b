//! Runs a command as an EphemeralJob, through the operator or from here, and finds the jobs that are stored.

pub mod download;
pub mod dry_run;
pub mod launch;
mod local;
pub mod manifest;
mod older_release;
pub mod recipe;
pub mod request;
pub mod stored;
pub mod watch;
