//! Carries out the planner's actions against the API server. It decides nothing and retries nothing.

mod connection;
mod events;
mod kubeconfig;
pub mod logs;
mod pool;
mod requests;
mod watch;

pub use connection::{Cluster, Verb};
pub use events::{Event, publish_events};
pub use kubeconfig::{Kubeconfig, NoCluster};
pub use pool::Limits;
pub use requests::{execute, list_pages, rehearse};
pub use watch::{Selection, watch};
