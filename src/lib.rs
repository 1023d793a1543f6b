//! The code behind `ejob-operator` and `kubectl-ejob`, which run a container inside many running pods.
//!
//! ejob's interfaces are its Kubernetes API and its command lines. This library has no Rust API: what is hidden from
//! these docs is there for the package's own binaries, tests and benchmark, and may change in any release.

mod api;
mod backoff;
mod controllers;
mod executor;
mod index;
mod metrics;
#[doc(hidden)]
pub mod operator;
mod planner;
#[doc(hidden)]
pub mod plugin;
mod shared_flags;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod test_shells;
mod text;
mod time;
mod transfer;
mod watch_cache;

/// What the benchmark needs to drive a planner with no cluster.
#[doc(hidden)]
pub mod benchmark {
    pub use crate::{
        api::{
            job::Job,
            pod::{AppContainer, ContainerState, Ephemeral, Exit, Pod, PodPhase},
            raw::RawObject,
        },
        planner::{Action, Answer, Planner, Settings, Step},
    };
}
