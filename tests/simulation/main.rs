//! Runs the operator's controllers and election against an in-memory API server on a virtual clock, with faults.
//! See docs/guarantees.md.

mod calm;
#[path = "../rules/contract.rs"]
mod contract;
mod expiry;
mod files;
mod generator;
mod kubelet;
mod network;
mod operators;
mod outage;
mod probes;
mod referee;
mod regressions;
mod run;
mod schedule;
mod server;
#[path = "../rules/status.rs"]
mod status_rules;
mod triggers;
mod world;

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use self::{network::Faults, operators::Deployment, outage::Purpose, run::play, schedule::Schedule, world::World};

/// A run is mostly the allocation of JSON values.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Plays a schedule, and names what came about in it: how jobs and pods ended, stalls, and handovers.
fn situations(schedule: &Schedule) -> Result<Vec<String>, String> {
    let played = play(schedule, false);
    let mut reached = Vec::new();
    for end in played.ends? {
        reached.extend(end.outcomes.into_iter().map(|(_, outcome)| outcome));
        reached.extend(end.stalls.into_iter().map(|reason| format!("Stalled/{reason}")));
        reached.push(end.reason);
    }
    let Deployment { elects, skews, .. } = &schedule.deployment;
    let patches = played.calls.iter().filter(|call| call.purpose == Purpose::PatchPod);
    if patches.map(|call| call.operator).collect::<BTreeSet<_>>().len() > 1 {
        let (how, clocks) =
            (if *elects { "Elected" } else { "Unelected" }, if skews.is_empty() { "" } else { "/skewed" });
        reached.push(format!("Handover/{how}{clocks}"));
    }
    Ok(reached)
}

#[test]
fn the_promises_hold_in_every_schedule() {
    if let Some(seed) = setting("EJOB_SEED") {
        let schedule = Schedule::from_seed(seed);
        let played = play(&schedule, true);
        println!("{schedule:?}\n{}", played.trace.join("\n"));
        return println!("{:?}", played.ends.unwrap());
    }
    let count = setting("EJOB_SCHEDULES").unwrap_or(1_200);
    let next = AtomicU64::new(0);
    let (broken, seen) = (Mutex::new(BTreeMap::new()), Mutex::new(BTreeMap::<String, u64>::new()));
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < count
            && broken.lock().unwrap().len() < 10
        {
            if seed > 0 && seed.is_multiple_of(50_000) {
                println!("at seed {seed}; broken so far: {:?}", broken.lock().unwrap().keys());
            }
            match situations(&Schedule::from_seed(seed)) {
                Ok(reached) => reached.into_iter().for_each(|it| *seen.lock().unwrap().entry(it).or_default() += 1),
                Err(complaint) => _ = broken.lock().unwrap().insert(seed, complaint),
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });

    let broken = broken.into_inner().unwrap();
    let replays: Vec<_> =
        broken.iter().map(|(seed, why)| format!("{why}\n    replay: make simulate SEED={seed}")).collect();
    assert!(broken.is_empty(), "{}", replays.join("\n"));
    let seen = seen.into_inner().unwrap();
    println!("{count} schedules kept every promise. They reached: {seen:#?}");
    let expected = [
        "Completed",
        "PodsFailed",
        "DeadlineExceeded",
        "CannotStart",
        "TooManyFailures",
        "Cancelled",
        "Failed/PodTimeout/stopped",
        "Failed/Cancelled/running",
        "Deleted",
        "Failed/Lost",
        "Failed/PodGone",
        "Failed/Refused",
        "Failed/NotReady",
        "Failed/Restarted",
        "Stalled/PodsUnavailable",
        "Failed/PatchFailed",
        "Failed/FilesNotCollected",
        "Stalled/CannotCollectFiles",
        "Failed/ImagePullBackOff",
        "Skipped/NameTaken",
        "Skipped/Finished",
        "NoTargets",
        "Stalled/ResultsNotStored",
        "Stalled/PodsNotListed",
        "Stalled/PodsNotWatched",
        "Stalled/FinalizerNotWritten",
        "Stalled/AccessDenied",
        "Handover/Elected/skewed",
        "Handover/Unelected/skewed",
    ];
    let missed: Vec<_> = expected.iter().filter(|kind| !seen.contains_key(**kind)).collect();
    assert!(missed.is_empty(), "no schedule reached {missed:?}");
}

#[test]
fn the_ttl_deletes_nothing_early_and_leaves_nothing_due() {
    if let Some(seed) = setting("EJOB_SEED") {
        let (end, trace) = expiry::play(seed, true);
        println!("{}", trace.join("\n"));
        return println!("{} deletions", end.unwrap());
    }
    let count = setting("EJOB_SCHEDULES").unwrap_or(500);
    let play = |seed| {
        expiry::play(seed, false)
            .0
            .unwrap_or_else(|why| panic!("{why}\n    replay: make simulate T=the_ttl SEED={seed}"))
    };
    let deletions: usize = (0..count).map(play).sum();
    println!("{count} schedules, {deletions} deletions");
    assert!(deletions as u64 > 2 * count, "the schedules delete too little to show anything");
}

#[test]
fn triggers_fire_each_cause_once_and_within_their_limits() {
    if let Some(seed) = setting("EJOB_SEED") {
        let (end, trace) = triggers::play(seed, true);
        println!("{}", trace.join("\n"));
        return println!("{:?}", end.unwrap());
    }
    let (count, mut seen) = (setting("EJOB_SCHEDULES").unwrap_or(150), BTreeMap::<String, u64>::new());
    for seed in 0..count {
        let reached = triggers::play(seed, false).0;
        let reached = reached.unwrap_or_else(|why| panic!("{why}\n    replay: make simulate T=triggers SEED={seed}"));
        reached.into_iter().for_each(|it| *seen.entry(it).or_default() += 1);
    }
    println!("{count} schedules kept every promise. They reached: {seen:#?}");
    let expected =
        ["Created", "Lost", "Cooldown", "PerPod", "PerHour", "Suspended", "NotReady", "Restarted", "LivenessFailing"];
    let missed: Vec<_> = expected.iter().filter(|kind| !seen.contains_key(**kind)).collect();
    assert!(missed.is_empty(), "no schedule reached {missed:?}");
}

#[test]
fn a_seed_replays_its_run() {
    for seed in 0..40 {
        let trace = || play(&Schedule::from_seed(seed), true).trace;
        assert!(trace() == trace(), "seed {seed} ran differently the second time");
    }
}

#[tokio::test(start_paused = true)]
async fn the_in_memory_server_keeps_the_contract() {
    let world = World::new(0, Faults::default(), false);
    contract::Contract { client: network::client(&world, 0), namespace: "ns".into(), group: "apps.kruise.io" }
        .check()
        .await;
}
