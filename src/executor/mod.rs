//! Carries out the planner's actions against the API server. It decides nothing and retries nothing.

mod causes;
mod collection;
mod connection;
mod events;
pub mod exec;
mod files;
mod kubeconfig;
pub mod logs;
mod pool;
mod recipe_and_policy;
mod requests;
mod shared_read;
mod watch;

pub use causes::unanswered;
pub use collection::{Collection, Request};
pub use connection::{Cluster, READ_TIMEOUT, USER_AGENT, decode};
pub use events::{Event, publish_events};
pub use files::FileWork;
pub use kubeconfig::{NoCluster, made_safe, without_password};
pub use pool::RequestLimits;
pub use recipe_and_policy::{in_force, policy_in_force, recipes};
pub use requests::{execute, inject, list_pages, read_pod, rehearse};
pub use watch::{Selection, watch, watch_pods, watch_pods_from};
