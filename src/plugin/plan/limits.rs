//! The limits of a plan, which hold alike for a job and for `exec`.

use serde::{Deserialize, Serialize};

use crate::{
    api::limits::{Budget, Ceilings, Count, Order, Seconds},
    planner::Limits,
    plugin::failure::{Result, cannot},
};

/// The plugin's default. A manifest's is 1.
pub const PARALLELISM: Count = Count(10);

/// Each field means what it does in a job's spec. Whatever reads them names every one, with no `..`, so that the compiler
/// finds each place that a new limit must go.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GivenLimits {
    pub order: Option<Order>,
    pub replicas: Option<Count>,
    pub parallelism: Option<Count>,
    pub max_per_node: Option<Count>,
    pub slow_start: Option<bool>,
    pub max_failures: Option<Budget>,
    pub active_deadline_seconds: Option<Seconds>,
    pub pod_timeout_seconds: Option<Seconds>,
    /// Unless it is given, a live pod that is skipped fails `exec`, and does not fail a job.
    #[serde(skip_serializing_if = "is_not_true")]
    pub require_all: Option<bool>,
}

fn is_not_true(value: &Option<bool>) -> bool {
    *value != Some(true)
}

impl GivenLimits {
    /// The ceilings would hold anyway, but somebody who has asked for more should learn that they do not get it.
    pub fn check_against(&self, ceilings: Ceilings) -> Result<()> {
        let Ceilings { parallelism, replicas, pod_timeout_seconds } = ceilings;
        let number = |count: Option<Count>| count.map(|it| u64::from(it.0));
        let pairs = [
            ("--parallelism", number(self.parallelism), number(parallelism)),
            ("--replicas", number(self.replicas), number(replicas)),
            ("--pod-timeout", self.pod_timeout_seconds.map(|it| it.0), pod_timeout_seconds.map(|it| it.0)),
        ];
        for (flag, asked, most) in pairs {
            if let Some((asked, most)) = asked.zip(most).filter(|(asked, most)| asked > most) {
                return Err(cannot(format!("{flag}: the recipe allows {most} at most, and not {asked}")));
            }
        }
        Ok(())
    }

    /// With a recipe's ceiling for each limit that has not been given.
    pub fn or_ceilings(self, ceilings: Ceilings) -> GivenLimits {
        let Ceilings { parallelism, replicas, pod_timeout_seconds } = ceilings;
        GivenLimits {
            parallelism: self.parallelism.or(parallelism),
            replicas: self.replicas.or(replicas),
            pod_timeout_seconds: self.pod_timeout_seconds.or(pod_timeout_seconds),
            ..self
        }
    }

    /// Those that the scheduler keeps.
    pub fn for_scheduler(&self) -> Limits {
        let GivenLimits {
            order,
            replicas,
            parallelism,
            max_per_node,
            slow_start,
            max_failures,
            // exec/sweep.rs keeps these two.
            active_deadline_seconds: _,
            pod_timeout_seconds: _,
            // exec/summary.rs keeps this.
            require_all: _,
        } = *self;
        Limits {
            order: order.unwrap_or_default(),
            replicas: replicas.map(Count::get),
            parallelism: parallelism.unwrap_or(PARALLELISM).get(),
            slow_start: slow_start.unwrap_or_default(),
            max_per_node: max_per_node.map(Count::get),
            max_failures,
        }
    }
}
