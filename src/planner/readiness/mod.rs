//! The limits that keep a change from rolling on past the pods that it breaks. A job's planner and `exec` share them.

pub mod availability;
pub mod wait;
