//! Which of each pod's containers a plan is for, and how much of them it needs.

use serde::{Deserialize, Serialize};

use crate::planner::Reach;

/// Each field means what it does in a job's spec.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GivenReach {
    pub all_containers: Option<bool>,
    pub volumes_only: Option<bool>,
}

impl GivenReach {
    pub fn get(self) -> Reach {
        Reach { all_containers: self.all_containers == Some(true), volumes_only: self.volumes_only == Some(true) }
    }

    /// Whether it gives a target to a container that names none.
    pub fn picks_targets(self) -> bool {
        self.get() != Reach::default()
    }
}
