//! Makes a whole schedule from a seed. A change here gives every seed another meaning, so nothing else names a seed.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    kubelet::{Fate, SECOND_IMAGE, Stopper},
    network::{Fault, Faults},
    operators::Deployment,
    outage::{Outage, Purpose, Victim},
    probes::{NOTICES_WITHIN, Sickness},
    schedule::{HOME, Happening, JOB, OTHER, PodPlan, STEADY, STORM, Schedule, spec},
    world::millis,
};

const JOBS: [&str; 3] = [JOB, "job-b", "job-c"];
/// For each job, the names of its first and second container, unless it takes one of the first job's.
const CONTAINERS: [[&str; 2]; 3] = [["probe", "second"], ["trace", "dump"], ["scan", "list"]];
/// An outage of this many milliseconds outlasts the referee's patience, so a job has to finish or say why not.
const LONG: u64 = 220_000;

impl Schedule {
    pub fn from_seed(seed: u64) -> Schedule {
        let mut dice = Dice::new(seed);
        let pods = (0..dice.pods)
            .map(|number| PodPlan { matches: number == 0 || !dice.one_in(8), ..dice.pod(number) })
            .collect();
        let mut happenings: Vec<_> = (0..dice.jobs).map(|number| dice.creation(number)).collect();
        happenings.extend((0..dice.rng.u32(..9)).map(|_| (dice.moment(), dice.happening())));
        if dice.selects_namespaces {
            happenings.push((dice.pick([0, 0, 1_500, STORM - 1]), Happening::RelabelNamespace { matches: true }));
            for _ in 0..dice.rng.u32(..3) {
                happenings.push((dice.moment(), Happening::RelabelNamespace { matches: dice.one_in(2) }));
            }
        }
        for _ in 0..if dice.heeds_readiness { dice.rng.u32(..4) } else { 0 } {
            happenings.push((dice.moment(), dice.sickness()));
        }
        if dice.elects {
            happenings.push((dice.moment(), dice.handover()));
        }
        for _ in 0..dice.pick([0, 0, 0, 0, 0, 1, 1, 2]) {
            happenings.push((dice.moment() / 4, Happening::Outage(dice.outage())));
        }
        if dice.keeps_files && dice.one_in(2) {
            let (purposes, lasts) = (&[Purpose::Files], dice.pick([3_000, 20_000, LONG]));
            let outage = Outage { purposes, victim: Victim::Everyone, fault: Fault::Refuse, lasts };
            happenings.push((dice.moment(), Happening::Outage(outage)));
        }
        happenings.sort_by_key(|(time, _)| *time);
        let faults = Faults {
            call_percent: dice.pick([0, 0, 3, 10, 25]),
            watch_percent: dice.pick([0, 0, 5, 20]),
            ..Faults::default()
        };
        let mut schedule = Schedule { seed, deployment: Deployment::default(), pods, happenings, faults };
        // The rules that hold only in a calm schedule allow for no skew.
        if !schedule.is_calm() {
            schedule.deployment = Deployment { only_triggers: false, elects: dice.elects, skews: dice.skews() };
        }
        schedule
    }
}

#[derive(Default)]
struct Dice {
    rng: Rng,
    /// These two hold for every job, so that a command may run for ever.
    has_deadline: bool,
    has_timeout: bool,
    pods: usize,
    jobs: usize,
    /// Most containers fail to start.
    sickly: bool,
    elects: bool,
    /// Pods fall sick, and jobs have limits on readiness.
    heeds_readiness: bool,
    keeps_files: bool,
    /// Some pods are in another namespace, and some jobs are cluster jobs. Those may choose namespaces by label.
    spans_namespaces: bool,
    selects_namespaces: bool,
}

impl Dice {
    fn new(seed: u64) -> Dice {
        let mut dice = Dice { rng: Rng::with_seed(seed), ..Dice::default() };
        dice.has_deadline = dice.one_in(4);
        dice.has_timeout = dice.one_in(5);
        dice.sickly = dice.one_in(6);
        dice.elects = dice.one_in(6);
        dice.heeds_readiness = dice.one_in(3);
        dice.keeps_files = dice.one_in(5);
        dice.spans_namespaces = dice.one_in(3);
        dice.selects_namespaces = dice.spans_namespaces && !dice.one_in(3);
        // Now and then there are enough pods for a second page.
        (dice.pods, dice.jobs) =
            if dice.one_in(200) { (80, 1) } else { (dice.rng.usize(2..7), dice.pick([1, 1, 1, 1, 1, 2, 2, 3])) };
        dice
    }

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

    /// Any two clocks are within the 2 s that the operator assumes, and mostly at that limit.
    fn skews(&mut self) -> Vec<i64> {
        match self.rng.u32(..5) {
            0 => vec![1_000, -1_000],
            1 => vec![-1_000, 1_000],
            2 => (0..3).map(|_| self.rng.i64(-1_000..=1_000)).collect(),
            _ => Vec::new(),
        }
    }

    /// A job is there before the operator has listed, or comes as an event, perhaps while the others are busy.
    fn creation(&mut self, number: usize) -> (u64, Happening) {
        let time = if number > 0 && self.one_in(2) { self.moment() } else { self.pick([0, 100]) };
        (time, Happening::CreateJob { name: JOBS[number], spec: self.spec(number) })
    }

    fn job(&mut self) -> &'static str {
        JOBS[self.rng.usize(..self.jobs)]
    }

    fn containers(&mut self, job: usize) -> Vec<Value> {
        let count = self.pick([1, 1, 1, 2]);
        let container = |(index, image): (usize, &str)| {
            let name = CONTAINERS[self.pick([0, job, job])][index];
            json!({"name": name, "image": image, "targetContainerName": "app", "command": ["true"]})
        };
        ["i", SECOND_IMAGE].into_iter().enumerate().take(count).map(container).collect()
    }

    fn spec(&mut self, job: usize) -> Value {
        let is_cluster_job = self.spans_namespaces && !self.one_in(4);
        let waits = self.heeds_readiness && !self.one_in(4);
        spec(json!({
            "readyTimeoutSeconds": waits.then(|| self.pick([3, 12, 20])),
            "minReadySeconds": (waits && self.one_in(4)).then(|| self.pick([0, 8])),
            "maxUnavailable": self.max_unavailable(),
            "allNamespaces": (is_cluster_job && !self.selects_namespaces).then_some(true),
            "namespaceSelector": (is_cluster_job && self.selects_namespaces).then(|| json!({"matchLabels": {"app": "web"}})),
            "template": {"ephemeralContainers": self.containers(job)},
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
            "files": self.keeps_files.then(|| json!({})),
            "inherit": self.one_in(6).then_some(["User"]),
            "uniqueNames": self.one_in(6),
            "podNames": self.one_in(10).then_some([STEADY, "pod-2", "pod-3"]),
        }))
    }

    fn max_unavailable(&mut self) -> Option<Value> {
        (self.heeds_readiness && !self.one_in(4)).then(|| self.pick([json!(1), json!(1), json!(2), json!("50%")]))
    }

    /// It may last for longer than a job waits.
    fn sick_time(&mut self) -> u64 {
        self.pick([1_000, 4_000, 30_000])
    }

    fn sickness(&mut self) -> Happening {
        let pod = format!("pod-{}", self.rng.usize(1..=self.pods));
        match self.one_in(4) {
            true => Happening::RestartApp { pod, down_for: self.sick_time(), for_memory: false },
            false => Happening::Sicken { pod, lasts: self.sick_time() },
        }
    }

    fn order(&mut self) -> &'static str {
        self.pick(["Oldest", "Newest", "Ordinal", "ReverseOrdinal"])
    }

    fn fate(&mut self) -> Fate {
        match self.rng.u32(..if self.sickly { 4 } else { 24 }) {
            0 | 1 => Fate::CannotRun,
            2 => Fate::NeverStarts,
            4 => Fate::RefusesPatch,
            5..8 if self.has_deadline || self.has_timeout => Fate::RunsForEver,
            _ => Fate::Runs {
                starts_after: self.pick([300, 300, 1_000, 4_000, 9_000]),
                runs_for: self.pick([50, 800, 2_500, 12_000]),
                code: self.pick([0, 0, 0, 0, 1]),
            },
        }
    }

    fn pod(&mut self, number: usize) -> PodPlan {
        let works = Stopper::Works { after: self.pick([300, 10_000]), code: self.pick([0, 143]) };
        PodPlan {
            namespace: if number > 0 && self.spans_namespaces && self.one_in(2) { OTHER } else { HOME },
            name: format!("pod-{number}"),
            matches: !self.one_in(3),
            node: format!("node-{}", self.rng.u32(..2)),
            age: self.rng.u64(..3),
            fate: self.fate(),
            second_fate: self.fate(),
            stopper: self.pick([works, works, works, works, Stopper::NoShell, Stopper::HasNoEffect]),
            harm: (self.heeds_readiness && self.one_in(3))
                .then(|| Sickness { after: self.rng.u64(..=NOTICES_WITHIN), lasts: self.sick_time() }),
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
            10 => Happening::RestartApp { pod, down_for: awhile, for_memory: number % 2 == 1 },
            11 => Happening::TakeName(pod),
            12..16 => Happening::Edit { job: self.job(), change: self.edit() },
            16 if self.one_in(2) => Happening::DeleteJob(self.job()),
            _ => self.handover(),
        }
    }

    fn handover(&mut self) -> Happening {
        let awhile = self.pick([0, 100, 2_000, 8_000, 30_000]);
        match self.rng.u32(..11) {
            0..5 => Happening::Crash { down_for: awhile },
            5 | 6 => Happening::Terminated { down_for: awhile },
            // The leader can do everything but renew its Lease.
            _ if self.elects => Happening::Outage(Outage {
                purposes: &[Purpose::Lease],
                victim: Victim::Leader,
                fault: self.pick([Fault::Swallow, Fault::Refuse, Fault::LoseAnswer]),
                lasts: self.pick([8_000, 12_000, 30_000]),
            }),
            _ => Happening::Depose { overlap: awhile },
        }
    }

    fn outage(&mut self) -> Outage {
        use Purpose::{
            ListPods, PatchPod, ReadLog, ReadPages, ReadPod, WatchPods, WriteFinalizers, WritePage, WriteStatus,
        };
        let slow = Fault::Delay(millis(self.pick([3_000, 6_000, 11_000, 13_500])));
        let dead = self.pick([Fault::Reject(500), Fault::Reject(429), Fault::Refuse, Fault::Swallow, Fault::Forbid]);
        let (purposes, fault): (&[Purpose], _) = match self.rng.u32(..16) {
            0..3 => (&[WritePage], slow),
            3 => (&[WritePage, PatchPod, WriteStatus, WriteFinalizers], slow),
            4..7 => (&[WatchPods], dead),
            7 => (&[ListPods, WatchPods], dead),
            8 | 9 => (&[WritePage], dead),
            10 => (&[ReadPages, WritePage], Fault::Forbid),
            11 => (&[PatchPod], Fault::Forbid),
            12 => (&[ReadPod, ReadLog], Fault::Forbid),
            13 => (self.pick([&[WriteFinalizers], &[WriteStatus]]), Fault::Forbid),
            _ => (Purpose::ALL, Fault::Forbid),
        };
        // What keeps one job from storing its results must not hold up the others.
        let is_one_jobs = purposes == [WritePage] && self.one_in(2);
        let victim = if is_one_jobs { Victim::Object(self.job().into()) } else { Victim::Everyone };
        Outage { purposes, victim, fault, lasts: self.pick([20_000, 45_000, LONG, LONG]) }
    }

    fn edit(&mut self) -> Value {
        match self.rng.u32(..9) {
            6 => json!({"cancel": true}),
            7 => json!({"order": self.order()}),
            8 if self.pods < 10 => json!({"maxPerNode": self.one_in(2).then_some(1)}),
            5 if self.heeds_readiness => json!({"maxUnavailable": self.max_unavailable()}),
            0 | 1 => json!({"parallelism": self.rng.u32(..5)}),
            2 => json!({"replicas": self.rng.usize(..=self.pods + 1)}),
            3 => json!({"ttlSecondsAfterFinished": self.rng.u32(..30)}),
            _ => json!({"paused": !self.one_in(3)}),
        }
    }
}
