//! The ephemeral containers: what goes into a pod, and what the kubelet's reports about them mean.

pub mod inherit;
pub mod states;
pub mod stopper;
pub mod target;
pub mod waiting;
