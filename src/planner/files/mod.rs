//! `files`, as far as it concerns more than one claim. `claim/files.rs` takes one pod through its requests.

pub mod choice;
pub mod protocol;

/// The reason of the stall while files cannot be collected.
pub const CANNOT_COLLECT: &str = "CannotCollectFiles";
/// Each pod in flight has a stream open, so a job that keeps files has no more than this many.
pub const MOST_IN_FLIGHT: usize = 32;
