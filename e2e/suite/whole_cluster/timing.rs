//! A scenario whose time limit leaves no room for a kubelet that other tests keep busy.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::world::{World, eventually, shell, time, waiting::within};

#[test]
fn a_finished_job_and_its_results_are_deleted_after_the_ttl() {
    let world = World::alone_with_chart().under_chart();
    world.deployment(1);
    let job = world.run(json!({"activeDeadlineSeconds": 5, "ttlSecondsAfterFinished": 5}), shell("sleep 3"));
    within(20, "the job is gone", || world.api.is_gone(&job.path));
    let gone = Timestamp::now();
    let finish = time(&job.seen().statuses.last().unwrap()["completionTime"]);
    assert!(gone.duration_since(finish) >= SignedDuration::from_secs(5));
    eventually("its results are gone", || job.pages().is_empty());
}
