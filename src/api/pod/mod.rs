//! The parts of a pod that matter to a job.

mod detail;
mod slim;
mod wire;

pub use detail::{ContainerDetail, Detail};
pub use slim::{
    AppContainer, AppEnd, Cause, ContainerState, Controller, Ephemeral, Exit, OOM_KILLED, Pod, PodPhase, Processes,
    Readiness, Role, SIGKILL_EXIT_CODE, bare_id, is_starting,
};
pub use wire::WirePod;
