//! Takes what a command has left in `$EJOB_FILES`.
//!
//! [`home`] is the folder in the container. A [`FileCopy`] reads one file with `cp`'s functions, and hands it to a
//! [`Keeper`]: the store, or a folder on this machine. The [`Collector`] does all that for a job's planner.

mod collector;
mod file_copy;
pub mod home;
mod keeper;
mod local_folder;

pub use collector::Collector;
pub use file_copy::{FileCopy, NotCopied};
pub use keeper::Keeper;
pub use local_folder::{LocalFile, LocalFolder};
