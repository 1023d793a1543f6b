//! Moves files between a container and this machine. It knows nothing of flags, limits or how a pod is entered.
//!
//! [`fetch`] reads a tree over any [`Shell`](shell::Shell) that is held open in the container. [`put`] is the command that
//! writes one file there.

pub mod fetch;
mod pod_path;
pub mod put;
pub mod shell;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

pub use pod_path::{PodPath, Root};
