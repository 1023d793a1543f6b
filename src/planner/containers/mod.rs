//! The ephemeral containers: what goes into a pod, and what the kubelet's reports about them mean.

pub mod app_ends;
pub mod inherit;
pub mod keep_files;
mod oom_score;
pub mod reach;
pub mod runtime_errors;
pub mod states;
pub mod stopper;
pub mod target;
mod unfit;
pub mod volumes;
pub mod waiting;
