//! Makes a whole schedule from a seed. A change here gives every seed another meaning, so nothing else names a seed.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    kubelet::{Fate, Stopper},
    network::Faults,
    operators::Deployment,
    schedule::{Happening, JOB, PodPlan, STEADY, STORM, Schedule, spec},
};

impl Schedule {
    pub fn from_seed(seed: u64) -> Schedule {
        let mut dice =
            Dice { rng: Rng::with_seed(seed), has_deadline: false, has_timeout: false, pods: 0, sickly: false };
        dice.has_deadline = dice.one_in(4);
        dice.has_timeout = dice.one_in(5);
        dice.sickly = dice.one_in(6);
        // Now and then enough pods for a second page.
        dice.pods = if dice.one_in(200) { 80 } else { dice.rng.usize(2..7) };
        let spec = dice.spec();
        let pods = (0..dice.pods)
            .map(|number| PodPlan { matches: number == 0 || !dice.one_in(8), ..dice.pod(number) })
            .collect();
        let mut happenings: Vec<_> = (0..dice.rng.u32(..9)).map(|_| (dice.moment(), dice.happening())).collect();
        let created = seed % 2 * 100;
        happenings.iter_mut().for_each(|(time, _)| *time += created);
        happenings.insert(0, (created, Happening::CreateJob { name: JOB, spec }));
        happenings.sort_by_key(|(time, _)| *time);
        let faults = Faults {
            call_percent: dice.pick([0, 3, 10, 25]),
            watch_percent: dice.pick([0, 5, 20]),
            ..Faults::default()
        };
        Schedule { seed, deployment: Deployment::default(), pods, happenings, faults }
    }
}

struct Dice {
    rng: Rng,
    has_deadline: bool,
    has_timeout: bool,
    pods: usize,
    /// Most containers fail to start.
    sickly: bool,
}

impl Dice {
    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T, const N: usize>(&mut self, options: [T; N]) -> T {
        self.rng.choice(options).unwrap()
    }

    /// Mostly early, while the job is busy, and often within the flight of a request.
    fn moment(&mut self) -> u64 {
        let within = self.pick([300, 3_000, 10_000, 10_000, STORM - 1]);
        self.rng.u64(..within)
    }

    fn spec(&mut self) -> Value {
        spec(json!({
            "parallelism": if self.pods > 10 { 20 } else { self.pick([1, 1, 2, 3, 10]) },
            "replicas": self.one_in(2).then(|| self.rng.usize(1..=self.pods)),
            "activeDeadlineSeconds": self.has_deadline.then(|| self.rng.u32(2..40)),
            "startTimeoutSeconds": self.pick([8, 30]),
            "ttlSecondsAfterFinished": self.pick([0, 3, 10]),
            "ttlSecondsAfterFailed": self.one_in(5).then(|| self.pick([0, 20])),
            "keep": self.one_in(10),
            "podTimeoutSeconds": self.has_timeout.then(|| self.pick([2, 8])),
            "maxFailures": self.one_in(4).then(|| self.pick([json!(0), json!(1), json!("40%")])),
            "slowStart": self.one_in(5),
            "maxPerNode": self.one_in(5).then(|| self.rng.u32(1..3)).filter(|_| self.pods < 10),
            "order": self.order(),
            "stopPolicy": if self.one_in(6) { "Leave" } else { "Stop" },
            "captureLogs": self.one_in(4).then(|| json!({})),
            "inherit": self.one_in(6).then_some(["User"]),
            "uniqueNames": self.one_in(6),
            "podNames": self.one_in(10).then_some([STEADY, "pod-2", "pod-3"]),
        }))
    }

    fn order(&mut self) -> &'static str {
        self.pick(["Oldest", "Newest", "Ordinal", "ReverseOrdinal"])
    }

    fn pod(&mut self, number: usize) -> PodPlan {
        let fate = match self.rng.u32(..if self.sickly { 4 } else { 24 }) {
            0 | 1 => Fate::CannotRun,
            2 => Fate::NeverStarts,
            4 => Fate::RefusesPatch,
            5..8 if self.has_deadline || self.has_timeout => Fate::RunsForEver,
            _ => Fate::Runs {
                starts_after: self.pick([300, 300, 1_000, 4_000, 9_000]),
                runs_for: self.pick([50, 800, 2_500, 12_000]),
                code: self.pick([0, 0, 0, 0, 1]),
            },
        };
        let works = Stopper::Works { after: self.pick([300, 10_000]), code: self.pick([0, 143]) };
        PodPlan {
            name: format!("pod-{number}"),
            matches: !self.one_in(3),
            node: format!("node-{}", self.rng.u32(..2)),
            age: self.rng.u64(..3),
            fate,
            second_fate: fate,
            stopper: self.pick([works, works, works, works, Stopper::NoShell, Stopper::HasNoEffect]),
        }
    }

    fn happening(&mut self) -> Happening {
        let number = self.rng.usize(1..=self.pods);
        let pod = format!("pod-{number}");
        let awhile = self.pick([0, 100, 2_000, 8_000, 30_000]);
        match self.rng.u32(..22) {
            0..4 => Happening::Create(self.pod(number)),
            4 | 5 => Happening::Delete(pod),
            6 => Happening::Terminate { pod, grace: awhile },
            7 => Happening::Evict(pod),
            8 | 9 => Happening::Relabel { pod, matches: self.one_in(2) },
            10 => Happening::RestartApp { pod, down_for: awhile },
            11 => Happening::TakeName(pod),
            12..16 => Happening::Edit { job: JOB, change: self.edit() },
            16 if self.one_in(2) => Happening::DeleteJob(JOB),
            16..19 => Happening::Crash { down_for: awhile },
            19 => Happening::Terminated { down_for: awhile },
            _ => Happening::Depose { overlap: awhile },
        }
    }

    fn edit(&mut self) -> Value {
        match self.rng.u32(..9) {
            6 => json!({"cancel": true}),
            7 => json!({"order": self.order()}),
            8 if self.pods < 10 => json!({"maxPerNode": self.one_in(2).then_some(1)}),
            0 | 1 => json!({"parallelism": self.rng.u32(..5)}),
            2 => json!({"replicas": self.rng.usize(..=self.pods + 1)}),
            3 => json!({"ttlSecondsAfterFinished": self.rng.u32(..30)}),
            _ => json!({"paused": !self.one_in(3)}),
        }
    }
}
