//! Tests that do something to the whole cluster, and so run one at a time. By their name they come last.

mod getting_started;
mod installing;
mod openkruise;
mod outage;
mod plugin;
mod recipes;
mod schema;
mod timing;
mod two_clusters;
