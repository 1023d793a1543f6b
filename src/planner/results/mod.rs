//! The types for one pod's result as it is decided, and for all the results that are stored.

pub mod decision;
pub mod history;
pub mod tally;
