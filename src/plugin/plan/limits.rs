//! The limits of a plan, which hold alike for a job and for `exec`.

use serde::{Deserialize, Serialize};

use crate::{
    api::limits::{Budget, Ceilings, Count, Order, Seconds},
    planner::{Limits, MaxUnavailable, ReadyLimits},
    plugin::{
        display::terminal::complain,
        failure::{Result, cannot},
    },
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
    pub max_unavailable: Option<Budget>,
    pub ready_timeout_seconds: Option<Seconds>,
    pub min_ready_seconds: Option<Count>,
    pub active_deadline_seconds: Option<Seconds>,
    pub pod_timeout_seconds: Option<Seconds>,
    /// Unless it is given, a live pod that is skipped fails `exec`, and does not fail a job.
    #[serde(skip_serializing_if = "is_not_true")]
    pub require_all: Option<bool>,
    /// For `exec`, its recipe's limits.
    #[serde(skip)]
    pub ceilings: Ceilings,
}

fn is_not_true(value: &Option<bool>) -> bool {
    *value != Some(true)
}

impl GivenLimits {
    /// For the limits of the flags and of a manifest together.
    pub fn check(&self) -> Result<()> {
        if self.min_ready_seconds.is_some() && self.ready_timeout_seconds.is_none() {
            return Err(cannot("--min-ready needs --wait-ready, which says how long to wait at most"));
        }
        if self.ready_timeout_seconds.is_some() && self.max_failures.or(self.max_unavailable).is_none() {
            complain(
                "Note: a pod that does not stay Ready fails, and the next is entered all the same. To stop there, add \
                 --max-failures 0.",
            );
        }
        Ok(())
    }

    /// The ceilings would hold anyway, but somebody who has asked for more should learn that they do not get it.
    pub fn check_against(&self, ceilings: Ceilings) -> Result<()> {
        let Ceilings {
            parallelism,
            replicas,
            pod_timeout_seconds,
            ready_timeout_seconds,
            min_ready_seconds,
            max_unavailable,
        } = ceilings;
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
        let floors = [
            ("--wait-ready", self.ready_timeout_seconds.map(|it| it.0), ready_timeout_seconds.map(|it| it.0)),
            ("--min-ready", number(self.min_ready_seconds), number(min_ready_seconds)),
        ];
        for (flag, asked, least) in floors {
            if let Some((asked, least)) = asked.zip(least).filter(|(asked, least)| asked < least) {
                return Err(cannot(format!("{flag}: the recipe needs {least}s at least, and not {asked}s")));
            }
        }
        // A number and a percentage cannot be compared before the pods are counted. Both then hold.
        let is_looser = |(asked, most): &(Budget, Budget)| {
            std::mem::discriminant(asked) == std::mem::discriminant(most) && asked.of(100) > most.of(100)
        };
        match self.max_unavailable.zip(max_unavailable).filter(is_looser) {
            Some((asked, most)) => {
                Err(cannot(format!("--max-unavailable: the recipe allows {most} at most, and not {asked}")))
            }
            None => Ok(()),
        }
    }

    /// With a recipe's ceiling for each limit that has not been given.
    pub fn or_ceilings(self, ceilings: Ceilings) -> GivenLimits {
        // The limits on readiness hold beside the recipe's, and `for_scheduler` joins them.
        let Ceilings {
            parallelism,
            replicas,
            pod_timeout_seconds,
            ready_timeout_seconds: _,
            min_ready_seconds: _,
            max_unavailable: _,
        } = ceilings;
        GivenLimits {
            ceilings,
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
            max_unavailable,
            ready_timeout_seconds,
            min_ready_seconds,
            ceilings,
            // exec/sweep.rs and exec/visit.rs keep these two.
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
            max_unavailable: MaxUnavailable { own: max_unavailable, of_recipe: ceilings.max_unavailable },
            wait_ready: ReadyLimits::new(ready_timeout_seconds, min_ready_seconds, ceilings),
        }
    }
}
