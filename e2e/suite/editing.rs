//! Changing a job while it runs, and after.

use serde_json::json;

use crate::world::{HELD, World, consistently, eventually, shell};

#[test]
fn a_paused_job_collects_results_and_starts_nothing() {
    let world = World::new();
    world.deployment(3);
    let job = world.run(json!({}), shell(HELD));
    job.reaches(json!({"running": 1}));
    job.edit(json!({"paused": true}));
    job.reaches(json!({"phase": "Paused", "running": 1}));
    world.release(&world.entered_pods()[0]);
    job.reaches(json!({"phase": "Paused", "succeeded": 1, "running": 0, "observedGeneration": 2}));
    consistently(3, "no other pod is entered", || world.entered_pods().len() == 1);
    job.edit(json!({"paused": false, "parallelism": 2}));
    job.reaches(json!({"running": 2}));
    world.release_all();
    job.ends(json!({"succeeded": 3}));
    assert_eq!(job.seen().most_in_flight, 2);
}

#[test]
fn parallelism_zero_holds_a_job_and_replicas_can_be_lowered() {
    let world = World::new();
    world.deployment(3);
    let job = world.run(json!({"parallelism": 0}), json!({}));
    job.reaches(json!({"phase": "Paused", "match": 3}));
    job.edit(json!({"parallelism": 3, "replicas": 2}));
    job.ends(json!({"match": 2, "succeeded": 2}));
    assert_eq!(world.entered_pods().len(), 2);
}

#[test]
fn the_deadline_counts_while_a_job_is_paused() {
    let world = World::new();
    let job = world.run(json!({"paused": true, "activeDeadlineSeconds": 2}), json!({}));
    job.ends(json!({"phase": "Failed", "reason": "DeadlineExceeded"}));
}

#[test]
fn a_ttl_can_be_edited_until_the_deletion() {
    let world = World::new();
    let job = world.run(json!({"replicas": 0, "ttlSecondsAfterFinished": 5}), json!({}));
    job.ends(json!({"phase": "Succeeded", "match": 0}));
    job.edit(json!({"ttlSecondsAfterFinished": 3600}));
    consistently(7, "the job is kept", || world.api.find(&job.path));
    job.edit(json!({"ttlSecondsAfterFinished": 0}));
    eventually("the job is gone", || world.api.is_gone(&job.path));
}

#[test]
fn a_deleted_job_starts_nothing_more() {
    let world = World::new();
    world.deployment(2);
    let job = world.run(json!({}), shell(HELD));
    job.reaches(json!({"running": 1}));
    world.api.delete(&job.path);
    world.release_all();
    consistently(7, "the other pod is left alone", || world.entered_pods().len() == 1);
}
