//! Which pod goes next, how many go at once, and when too many have failed.
//!
//! Nothing here knows what is done in a pod, or how results are kept.

pub mod candidates;
pub mod failure_budget;
pub mod limits;
pub mod scheduler;
pub mod slots;
