//! Runs the whole operator against an in-memory API server on a virtual clock, with faults. See docs/guarantees.md.

#[path = "../rules/contract.rs"]
mod contract;
mod expiry;
mod kubelet;
mod network;
mod referee;
mod run;
mod schedule;
mod server;
#[path = "../rules/status.rs"]
mod status_rules;
mod world;

use std::{
    collections::BTreeMap,
    env,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use self::{
    kubelet::{Fate, Stopper},
    network::{Fault, Faults},
    run::play,
    schedule::{Happening, PodPlan, Schedule},
    world::{World, millis},
};

/// A run is mostly the allocation of JSON values.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn the_promises_hold_in_every_schedule() {
    if let Some(seed) = setting("EJOB_SEED") {
        let schedule = Schedule::from_seed(seed);
        let played = play(&schedule, true);
        println!("{schedule:?}\n{}", played.trace.join("\n"));
        return println!("{:?}", played.end.unwrap());
    }
    let count = setting("EJOB_SCHEDULES").unwrap_or(2_000);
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
            match play(&Schedule::from_seed(seed), false).end {
                Ok(end) => {
                    let mut seen = seen.lock().unwrap();
                    for kind in end.outcomes.into_iter().map(|(_, outcome)| outcome).chain([end.reason]) {
                        *seen.entry(kind).or_default() += 1;
                    }
                }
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
    println!("{count} schedules kept every promise. Ends and outcomes: {seen:#?}");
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
        "Failed/PatchFailed",
        "Failed/ImagePullBackOff",
        "Skipped/NameTaken",
        "Skipped/Finished",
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

/// Too rare for the first 2,000 seeds.
#[test]
fn the_promises_hold_in_rare_schedules() {
    for (seeds, what) in [
        (&[34801][..], "the log of a successor of the same name is not kept"),
        (&[114988, 149182, 251598], "a pod deleted before the first list does not hold its job open"),
        (&[200907], "a deletion does not wait for a container that starts late"),
        (&[956613], "a planner that starts over keeps the deadline, though the start time is not stored yet"),
        (&[820501], "an inherited claim waits for a failure to be stored once parallelism is lowered"),
        (&[819719], "a job that goes through 72 pods one at a time is not stuck"),
    ] {
        for seed in seeds {
            let end = play(&Schedule::from_seed(*seed), false).end;
            assert!(end.is_ok(), "{what}: {end:?}\n    replay: make simulate SEED={seed}");
        }
    }
}

#[test]
fn a_seed_replays_its_run() {
    for seed in 0..40 {
        let trace = || play(&Schedule::from_seed(seed), true).trace;
        assert!(trace() == trace(), "seed {seed} ran differently the second time");
    }
}

/// No churn and no faults but the one that a test plans.
fn calm(change: Value, fates: &[Fate]) -> Schedule {
    let pod = |(number, fate): (usize, &Fate)| PodPlan {
        name: format!("pod-{number}"),
        matches: true,
        node: "node".into(),
        age: 0,
        fate: *fate,
        stopper: Stopper::Works { after: 300, code: 0 },
    };
    let pods = fates.iter().enumerate().map(pod).collect();
    Schedule { seed: 1, spec: schedule::spec(change), pods, happenings: Vec::new(), faults: Faults::default() }
}

#[test]
fn whichever_call_fails_and_whenever_the_operator_dies_the_end_is_the_same() {
    let exits = |code| Fate::Runs { starts_after: 300, runs_for: 800, code };
    let mixed = [exits(0), exits(1), Fate::RefusesPatch, Fate::NeverStarts, exits(0), exits(0)];
    for schedule in [
        calm(json!({"replicas": 3}), &[exits(0); 4]),
        calm(json!({"parallelism": 3, "replicas": 5}), &mixed),
        calm(json!({}), &[Fate::CannotRun; 5]),
        calm(
            json!({"parallelism": 3, "slowStart": true, "maxFailures": 0, "order": "ReverseOrdinal"}),
            &[exits(0), exits(0), exits(1)],
        ),
        calm(json!({"parallelism": 3, "maxPerNode": 1, "inherit": ["User"], "captureLogs": {}}), &[exits(0); 3]),
        calm(json!({"podTimeoutSeconds": 5, "order": "Ordinal"}), &[Fate::RunsForEver, exits(0)]),
        calm(json!({"parallelism": 2, "activeDeadlineSeconds": 60}), &[Fate::RunsForEver; 3]),
    ] {
        let clean = play(&schedule, false);
        let expected = clean.end.unwrap();
        for (number, is_write) in clean.calls.into_iter().enumerate() {
            let before = [Fault::Reject(500), Fault::Refuse, Fault::Swallow];
            let after = [Fault::LoseAnswer, Fault::HangAfter, Fault::Straggle(millis(5_000)), Fault::CrashAfter];
            for fault in before.into_iter().chain(after.into_iter().filter(|_| is_write)) {
                let faulty = Schedule {
                    faults: Faults { planned: Some((number, fault)), ..Faults::default() },
                    ..schedule.clone()
                };
                if play(&faulty, false).end.as_ref() != Ok(&expected) {
                    let played = play(&faulty, true);
                    panic!(
                        "{}\n{fault:?} at call {number}: {:?}, not {expected:?}",
                        played.trace.join("\n"),
                        played.end
                    );
                }
            }
        }
    }
}

/// Too narrow a window for the seeded schedules to hit often: between a patch's failure and its resend.
#[test]
fn a_patch_that_lands_after_its_job_was_cancelled_is_accounted_for() {
    for cancel_at in (50..500).step_by(50) {
        let mut schedule = calm(json!({}), &[Fate::RunsForEver]);
        schedule.happenings.push((cancel_at, Happening::Edit(json!({"cancel": true}))));
        for number in 0..play(&schedule, false).calls.len() {
            schedule.faults.planned = Some((number, Fault::Straggle(millis(5_000))));
            if let Err(complaint) = play(&schedule, false).end {
                panic!("{complaint}\n    replay: this test, with the cancel at {cancel_at} ms and call {number} late");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_in_memory_server_keeps_the_contract() {
    let world = World::new(0, Faults::default(), false);
    world.look().referee.is_off = true;
    contract::Contract { client: network::client(&world, 0), namespace: "ns".into(), group: "apps.kruise.io" }
        .check()
        .await;
}
