//! Pods' results: one as it is decided, and all that are stored.

pub mod decision;
pub mod history;
pub mod tally;
