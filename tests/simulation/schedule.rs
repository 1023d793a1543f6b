//! What a run is made of: the operators, the pods, and what happens when.

use serde_json::{Value, json};

use crate::{
    kubelet::{Fate, Stopper},
    network::Faults,
    operators::Deployment,
    outage::Outage,
    probes::Sickness,
    world::millis,
};

/// In milliseconds. Everything happens before this, and only an outage goes on after it.
pub const STORM: u64 = 40_000;
/// The name of the first job.
pub const JOB: &str = "job";

#[derive(Clone, Debug)]
pub struct Schedule {
    /// For the latencies and faults that are drawn during the run.
    pub seed: u64,
    pub deployment: Deployment,
    pub pods: Vec<PodPlan>,
    /// In order of time, which is in milliseconds like every other here.
    pub happenings: Vec<(u64, Happening)>,
    pub faults: Faults,
}

#[derive(Clone, Debug)]
pub struct PodPlan {
    pub namespace: &'static str,
    pub name: String,
    pub matches: bool,
    pub node: String,
    /// In seconds.
    pub age: u64,
    pub fate: Fate,
    /// Of a container with the second image.
    pub second_fate: Fate,
    pub stopper: Stopper,
    /// What a command does to the pod once it has ended.
    pub harm: Option<Sickness>,
}

#[derive(Clone, Debug)]
pub enum Happening {
    /// In place of any pod of that name.
    Create(PodPlan),
    Delete(String),
    Terminate {
        pod: String,
        grace: u64,
    },
    Evict(String),
    Sicken {
        pod: String,
        lasts: u64,
    },
    Relabel {
        pod: String,
        matches: bool,
    },
    /// The other namespace gets or loses the label that cluster jobs select.
    RelabelNamespace {
        matches: bool,
    },
    RestartApp {
        for_memory: bool,
        pod: String,
        down_for: u64,
    },
    /// Somebody's `kubectl debug` takes the container's name.
    TakeName(String),
    CreateJob {
        name: &'static str,
        spec: Value,
    },
    Edit {
        job: &'static str,
        change: Value,
    },
    DeleteJob(&'static str),
    Outage(Outage),
    Crash {
        down_for: u64,
    },
    Terminated {
        down_for: u64,
    },
    /// A new operator starts, and the old one goes on for this long without knowing.
    Depose {
        overlap: u64,
    },
}

/// Every job that has a namespace is in this one, which every cluster job selects.
pub const HOME: &str = "ns";
/// It starts without the label.
pub const OTHER: &str = "other";

/// The pod that nothing happens to, so that every job has a target or a reason to end.
pub const STEADY: &str = "pod-0";

pub fn spec(change: Value) -> Value {
    let mut spec = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "template": {"ephemeralContainers": [{"name": "probe", "image": "i", "targetContainerName": "app"}]},
        "parallelism": 1,
        "startTimeoutSeconds": 30,
        "ttlSecondsAfterFinished": 3,
    });
    json_patch::merge(&mut spec, &change);
    spec
}

impl PodPlan {
    /// A target in which stoppers work.
    pub fn plain(number: usize, fate: Fate) -> PodPlan {
        PodPlan {
            namespace: HOME,
            name: format!("pod-{number}"),
            matches: true,
            node: "node".into(),
            age: 0,
            fate,
            second_fate: fate,
            stopper: Stopper::Works { after: 300, code: 0 },
            harm: None,
        }
    }
}

impl Schedule {
    /// One job over a pod for each fate, with no churn and no faults. Nothing in its run is left to the dice.
    pub fn plain(change: Value, fates: &[Fate]) -> Schedule {
        Schedule {
            seed: 0,
            deployment: Deployment::default(),
            pods: fates.iter().enumerate().map(|(number, fate)| PodPlan::plain(number, *fate)).collect(),
            happenings: vec![(100, Happening::CreateJob { name: JOB, spec: spec(change) })],
            faults: Faults { latency: Some(millis(10)), ..Faults::default() },
        }
    }

    pub fn at(mut self, time: u64, happening: Happening) -> Schedule {
        self.happenings.push((time, happening));
        self.happenings.sort_by_key(|(time, _)| *time);
        self
    }

    /// Their names, in the order of their creation.
    pub fn jobs(&self) -> impl Iterator<Item = &'static str> {
        self.happenings
            .iter()
            .filter_map(|(_, it)| if let Happening::CreateJob { name, .. } = it { Some(*name) } else { None })
    }

    /// Whether the operator and its connections are left in peace.
    pub fn is_calm(&self) -> bool {
        use Happening::{Crash, Depose, Outage, Terminated};
        let Faults { call_percent: 0, watch_percent: 0, planned: None, .. } = self.faults else { return false };
        !self
            .happenings
            .iter()
            .any(|(_, it)| matches!(it, Crash { .. } | Terminated { .. } | Depose { .. } | Outage(_)))
    }
}
