//! What goes wrong between the end of a command and its record, with a real S3 server as the store.

use serde_json::{Value, json};

use super::{
    await_no_keeper,
    bucket::{Bucket, Gate, SECRET_KEY},
    names, sha256,
};
use crate::world::{HELD, Job, World, consistently, eventually, items, kubectl, merge, shell, text};

/// An upload of this many bytes has several parts, and more of them than the operator holds at once.
const LARGE: usize = 22_000_000;

/// The operator is a process, and has been started.
fn world_with_a_bucket(pods: usize) -> (World, Bucket) {
    let mut world = World::without_operator();
    let bucket = Bucket::new(&world);
    world.operator.keep_files_in(&format!("s3://{}/dumps", bucket.name), &bucket.variables());
    world.operator.may_warn("cannot collect files");
    world.operator.may_warn("cannot remove the files");
    (0..pods).for_each(|number| _ = world.create_pod(&format!("web-{number}"), json!({})));
    world.operator.start();
    world.running_pods(pods);
    (world, bucket)
}

/// The command counts its runs in the app's container, and prints the checksum of its file.
fn dump(world: &World, bytes: usize, spec: Value) -> Job {
    let script =
        format!(r#"echo >>/proc/1/root/tmp/runs; head -c {bytes} /dev/urandom | tee "$EJOB_FILES/dump" | sha256sum"#);
    world.run(merge(json!({"files": {}, "captureLogs": {}, "order": "Ordinal"}), spec), shell(&script))
}

fn assert_whole_and_run_once(world: &World, bucket: &Bucket, job: &Job) {
    for result in job.results() {
        let end = format!("{}/{}/{}", job.uid, text(&result["uid"]), sha256("dump"));
        let sum = sha256(bucket.get(bucket.keys().iter().find(|key| key.ends_with(&end)).unwrap()));
        assert_eq!(
            (&result["files"][0]["sha256"], &result["containers"][0]["log"]),
            (&json!(sum), &json!(format!("{sum}  -\n")))
        );
        assert_eq!(
            world.kubectl(&["exec", text(&result["pod"]), "-c", "app", "--", "cat", "/tmp/runs"], "").unwrap(),
            "\n"
        );
    }
}

#[test]
fn an_operator_that_is_killed_in_mid_upload_is_followed_by_one_that_uploads_again() {
    let (mut world, bucket) = world_with_a_bucket(2);
    bucket.set(Gate::Stuck);
    let job = dump(&world, LARGE, json!({}));
    bucket.await_harm();
    job.reaches(json!({"reason": "CollectingFiles", "running": 1}));
    assert!(job.results().is_empty() && world.entered_pods() == ["web-0"]);
    world.operator.kill();
    bucket.set(Gate::Open);
    world.operator.start();
    job.ends(json!({"succeeded": 2}));
    assert_whole_and_run_once(&world, &bucket, &job);

    // The files of a job that goes while no operator runs go too, and nothing else does.
    let beside = "dumps/another-cluster/another.installation/ejob.dev/shop/uid/file";
    bucket.put(beside, b"theirs".into()).unwrap();
    world.operator.kill();
    world.api.delete(&job.path);
    eventually("the job has gone", || world.api.is_gone(&job.path));
    world.operator.start();
    eventually("only others' keys are left", || bucket.keys() == [beside, "somebody-elses/file"]);
}

#[test]
fn slow_a_store_that_is_down_full_or_forgetful_stalls_the_job_until_it_is_mended() {
    let (world, bucket) = world_with_a_bucket(2);
    bucket.set(Gate::Down);
    let job = dump(&world, 2_000_000, json!({}));
    for (gate, cause, entered) in [
        (Gate::Down, "it answered 503", 0),
        (Gate::Full, "507 Insufficient Storage, XMinioStorageFull", 1),
        (Gate::Forgetful, "does not have it as it was sent", 1),
    ] {
        bucket.set(gate);
        eventually(&format!("the job stalls with {cause:?}"), || {
            let status = job.shows(&json!({"stalled": "CannotCollectFiles"}))?;
            text(&status["message"]).contains(cause).then_some(()).ok_or(status.to_string())
        });
        assert!(job.results().is_empty() && world.entered_pods().len() == entered);
        assert!(!format!("{}{}{:?}", job.get(), world.operator.log(), world.events()).contains(SECRET_KEY));
    }
    bucket.set(Gate::Open);
    job.ends(json!({"succeeded": 2}));
    assert_whole_and_run_once(&world, &bucket, &job);
}

#[test]
fn a_slow_store_does_not_count_against_the_pods_timeout_or_hold_up_another_job() {
    let (world, bucket) = world_with_a_bucket(1);
    bucket.set(Gate::Stuck);
    let job = dump(&world, 2_000_000, json!({"podTimeoutSeconds": 5}));
    bucket.await_harm();
    world.create_job(world.manifest("small", json!({}), json!({"name": "small"}))).ends(json!({"succeeded": 1}));
    consistently(6, "the pod keeps its slot", || job.shows(&json!({"running": 1})));
    bucket.set(Gate::Open);
    job.ends(json!({"succeeded": 1}));
    assert_whole_and_run_once(&world, &bucket, &job);
}

#[test]
fn a_pod_that_is_deleted_or_whose_app_restarts_in_mid_copy_fails_with_no_file() {
    for cause in ["deleted", "target restarts"] {
        let (world, bucket) = world_with_a_bucket(1);
        bucket.set(Gate::Stuck);
        let job = dump(&world, 3 * LARGE, json!({}));
        bucket.await_harm();
        if cause == "deleted" {
            world.kubectl(&["delete", "pod", "web-0", "--now"], "").unwrap();
        } else {
            _ = world.kubectl(&["exec", "web-0", "-c", "app", "--", "kill", "1"], "");
            eventually("its app has restarted", || {
                world.pod("web-0")["status"]["containerStatuses"][0]["restartCount"] == 1
            });
        }
        bucket.set(Gate::Open);
        job.ends(json!({"failed": 1}));
        let result = job.result("web-0");
        assert!(result["reason"] == "FilesNotCollected" && text(&result["message"]).contains(cause), "{result}");
        assert!(names(&result).is_empty(), "{result}");
    }
}

#[test]
fn a_file_that_was_stored_before_the_pod_went_is_kept() {
    let (world, bucket) = world_with_a_bucket(1);
    bucket.set(Gate::Stuck);
    let script = format!("cd $EJOB_FILES; echo small >a; head -c {} /dev/zero >b", 3 * LARGE);
    let job = world.run(json!({"files": {}}), shell(&script));
    bucket.await_harm();
    world.kubectl(&["delete", "pod", "web-0", "--now"], "").unwrap();
    bucket.set(Gate::Open);
    job.ends(json!({"failed": 1}));
    let result = job.result("web-0");
    assert!(names(&result) == ["a"] && text(&result["message"]).contains("b (its container ended first)"), "{result}");
}

#[test]
fn a_deadline_or_a_deletion_in_mid_copy_ends_the_container_and_leaves_nothing() {
    let (world, bucket) = world_with_a_bucket(1);
    bucket.set(Gate::Stuck);
    let job = dump(&world, LARGE, json!({}));
    bucket.await_harm();
    job.edit(json!({"activeDeadlineSeconds": 1}));
    job.ends(json!({"reason": "DeadlineExceeded", "failed": 1}));
    let result = job.result("web-0");
    assert!(
        names(&result).is_empty() && text(&result["message"]).contains("while the files were being copied"),
        "{result}"
    );
    assert_eq!(result["stopped"], true);
    world.api.delete(&job.path);
    eventually("the job has gone", || world.api.is_gone(&job.path));

    bucket.set(Gate::Stuck);
    let job = dump(&world, LARGE, json!({"uniqueNames": true}));
    bucket.await_harm();
    world.api.delete(&job.path);
    eventually("the job has gone", || world.api.is_gone(&job.path));
    await_no_keeper(&world);
    bucket.set(Gate::Open);
    eventually("nothing of ours is stored", || bucket.keys() == ["somebody-elses/file"]);
}

#[test]
fn without_its_policy_the_operator_does_not_exec() {
    let (world, _bucket) = world_with_a_bucket(1);
    let job = world.run(json!({"files": {}}), shell(&format!(r#"{HELD}; echo >"$EJOB_FILES/line""#)));
    job.reaches(json!({"running": 1}));
    kubectl(&["delete", "validatingadmissionpolicybinding", &format!("exec.{}.operator-files", world.namespace)], "")
        .unwrap();
    world.release("web-0");
    let later = world.create_job(world.manifest("later", json!({"files": {}}), json!({"name": "later"})));
    for job in [job, later] {
        let status = job.reaches(json!({"stalled": "CannotCollectFiles"}));
        assert!(text(&status["message"]).contains("never execs without it") && job.results().is_empty(), "{status}");
    }
    assert_eq!(items(&world.pod("web-0")["spec"]["ephemeralContainers"]).len(), 1);
}
