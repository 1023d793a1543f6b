//! Chooses the pods: from the flags to a selection, and from that to the pods that match it now.

pub mod matches;
pub mod selection;
