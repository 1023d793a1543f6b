//! Chooses the pods: from the flags to a selection, and from that to the pods that match it now.

mod kinds;
pub mod listing;
pub mod matches;
pub mod selection;
