//! The parts of a pod that matter to a job.

mod detail;
mod slim;
mod wire;

pub use detail::{ContainerDetail, Detail};
pub use slim::{
    AppContainer, ContainerState, Controller, Ephemeral, Exit, Pod, PodPhase, Processes, Role, bare_id, is_starting,
};
pub use wire::WirePod;
