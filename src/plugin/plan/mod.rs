//! What a command is to do: in which pods, what work, and within which limits.
//!
//! The flags and a manifest make a [`Plan`]. `run` writes it as a job's spec, and `exec` carries it out itself. A field
//! that nobody has set is `None`, and stays out of the spec: an older cluster refuses a field that it does not know.

pub mod job;
pub mod limits;
pub mod pods;
pub mod reach;
pub mod work;

use serde::Serialize;

use self::{limits::GivenLimits, pods::PodChoice, reach::GivenReach, work::Work};

#[derive(Clone, Serialize)]
pub struct Plan {
    #[serde(flatten)]
    pub pods: PodChoice,
    #[serde(flatten)]
    pub work: Work,
    #[serde(flatten)]
    pub reach: GivenReach,
    #[serde(flatten)]
    pub limits: GivenLimits,
}
