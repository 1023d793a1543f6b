//! Moves files between a container and this machine. It knows nothing of flags, limits or how a pod is entered.
//!
//! [`fetch`] reads a tree over any [`Shell`](shell::Shell) that is held open in the container. [`put`] is the command that
//! writes one file there. [`collect`] takes what a command has left in `$EJOB_FILES`, to a folder or to the [`store`].

pub mod collect;
pub mod fetch;
pub mod held_shell;
mod pod_path;
pub mod put;
pub mod shell;
pub mod store;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
pub mod trailer;

pub use pod_path::{PodPath, Root};
