//! Schedules with no churn, in which each call in turn meets the only fault.

use serde_json::json;

use crate::{
    kubelet::Fate,
    network::Fault,
    referee::End,
    run::{Played, play},
    schedule::{Happening, JOB, Schedule},
    world::millis,
};

/// A fault may stall a job for a moment, and must change nothing else.
fn ends(played: Played) -> Result<Vec<End>, String> {
    Ok(played.ends?.into_iter().map(|end| End { stalls: Default::default(), ..end }).collect())
}

#[test]
fn whichever_call_fails_and_whenever_the_operator_dies_the_end_is_the_same() {
    let exits = |code| Fate::Runs { starts_after: 300, runs_for: 800, code };
    let mixed = [exits(0), exits(1), Fate::RefusesPatch, Fate::NeverStarts, exits(0), exits(0)];
    for schedule in [
        Schedule::plain(json!({"replicas": 3}), &[exits(0); 4]),
        Schedule::plain(json!({"parallelism": 3, "replicas": 5}), &mixed),
        Schedule::plain(json!({}), &[Fate::CannotRun; 5]),
        Schedule::plain(
            json!({"parallelism": 3, "slowStart": true, "maxFailures": 0, "order": "ReverseOrdinal"}),
            &[exits(0), exits(0), exits(1)],
        ),
        Schedule::plain(
            json!({"parallelism": 3, "maxPerNode": 1, "inherit": ["User"], "captureLogs": {}}),
            &[exits(0); 3],
        ),
        Schedule::plain(json!({"parallelism": 3, "maxUnavailable": 1, "readyTimeoutSeconds": 20}), &[exits(0); 2]),
        Schedule::plain(
            json!({"files": {}, "template": {"ephemeralContainers": [{"name": "dump", "image": "i", "command": ["true"]}]}}),
            &[exits(0), exits(1)],
        ),
        Schedule::plain(json!({"podTimeoutSeconds": 5, "order": "Ordinal"}), &[Fate::RunsForEver, exits(0)]),
        Schedule::plain(json!({"parallelism": 2, "activeDeadlineSeconds": 60}), &[Fate::RunsForEver; 3]),
    ] {
        let clean = play(&schedule, false);
        let (calls, expected) = (clean.calls.clone(), ends(clean).unwrap());
        for (number, call) in calls.into_iter().enumerate() {
            let before = [Fault::Reject(500), Fault::Refuse, Fault::Swallow];
            let after = [Fault::LoseAnswer, Fault::HangAfter, Fault::Straggle(millis(5_000)), Fault::CrashAfter];
            for fault in before.into_iter().chain(after.into_iter().filter(|_| call.is_write)) {
                let mut faulty = schedule.clone();
                faulty.faults.planned = Some((number, fault));
                if ends(play(&faulty, false)).as_ref() != Ok(&expected) {
                    let played = play(&faulty, true);
                    panic!(
                        "{}\n{fault:?} at call {number}: {:?}, not {expected:?}",
                        played.trace.join("\n"),
                        played.ends
                    );
                }
            }
        }
    }
}

/// Too narrow a window for the seeded schedules to hit often: between a patch's failure and its resend.
#[test]
fn a_patch_that_lands_after_its_job_was_cancelled_is_accounted_for() {
    for cancel_at in (150..600).step_by(50) {
        let cancel = Happening::Edit { job: JOB, change: json!({"cancel": true}) };
        let mut schedule = Schedule::plain(json!({}), &[Fate::RunsForEver]).at(cancel_at, cancel);
        for number in 0..play(&schedule, false).calls.len() {
            schedule.faults.planned = Some((number, Fault::Straggle(millis(5_000))));
            if let Err(complaint) = play(&schedule, false).ends {
                panic!("{complaint}\n    replay: this test, with the cancel at {cancel_at} ms and call {number} late");
            }
        }
    }
}
