use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    super::{
        expiry::Expiry,
        labels::{AFTER_FAILED, AFTER_FINISHED},
    },
    *,
};

const EPHEMERAL: Kind = Kind::EphemeralJob(Group::Kruise);

fn at(second: i64) -> String {
    Timestamp::from_second(second).unwrap().to_string()
}

fn custom() -> Kind {
    "runs.example.com:succeeded=Done,failed=Error,failed=Aborted".parse().unwrap()
}

fn raw(mut object: Value) -> RawObject {
    object["metadata"]["name"] = json!("name");
    serde_json::from_str(&object.to_string()).unwrap()
}

fn labelled(labels: Value) -> Labels {
    Labels::of(&raw(json!({"metadata": {"labels": labels}})).metadata)
}

/// The object's expiry in a namespace whose TTL is 10 s, and 20 s for a failure.
fn expiry(kind: &Kind, object: Value) -> Expiry {
    kind.facts(&raw(object)).expiry(Some(&labelled(json!({AFTER_FINISHED: "10", AFTER_FAILED: "20"}))))
}

fn due(kind: &Kind, object: Value) -> Option<i64> {
    if let Expiry::At(due) = expiry(kind, object) { Some(due.time.as_second()) } else { None }
}

fn condition(kind: &str, status: &str, second: i64) -> Value {
    json!({"type": kind, "status": status, "lastTransitionTime": at(second)})
}

fn with(conditions: &[Value]) -> Value {
    json!({"status": {"conditions": conditions}})
}

fn job_finished_at_100(spec: Value) -> Value {
    json!({"spec": spec, "status": {"completionTime": at(100)}})
}

#[test]
fn an_ephemeral_job_is_due_at_its_finish_plus_the_ttl_in_its_spec() {
    assert_eq!(due(&EPHEMERAL, job_finished_at_100(json!({"ttlSecondsAfterFinished": 5}))), Some(105));
    assert_eq!(due(&EPHEMERAL, job_finished_at_100(json!({}))), Some(1900));
    let longest = job_finished_at_100(json!({"ttlSecondsAfterFinished": i32::MAX}));
    assert_eq!(due(&EPHEMERAL, longest), Some(100 + i64::from(i32::MAX)));
}

#[test]
fn a_failed_ephemeral_job_has_its_own_ttl_and_a_kept_one_has_none() {
    let mut job = job_finished_at_100(json!({"ttlSecondsAfterFinished": 5, "ttlSecondsAfterFailed": 50}));
    for (phase, time) in [("Succeeded", 105), ("Failed", 150)] {
        job["status"]["phase"] = json!(phase);
        assert_eq!(due(&EPHEMERAL, job.clone()), Some(time));
    }
    job["spec"]["keep"] = json!(true);
    assert_eq!(due(&EPHEMERAL, job), None);
}

#[test]
fn an_ephemeral_job_without_a_completion_time_or_a_readable_ttl_stays() {
    let status = json!({"phase": "Failed", "conditions": [{"type": "JobFailed", "status": "True"}]});
    assert_eq!(due(&EPHEMERAL, json!({"spec": {"ttlSecondsAfterFinished": 0}, "status": status})), None);
    for ttl in [json!(-1), json!("soon")] {
        assert_eq!(due(&EPHEMERAL, job_finished_at_100(json!({"ttlSecondsAfterFinished": ttl}))), None);
    }
}

#[test]
fn what_is_being_deleted_is_left_to_its_finalizers() {
    let mut job = job_finished_at_100(json!({}));
    job["metadata"] = json!({"deletionTimestamp": at(200)});
    assert_eq!(due(&EPHEMERAL, job), None);
}

#[test]
fn the_objects_labels_come_before_its_namespaces_and_nothing_falls_through() {
    for (labels, succeeded, failed) in [
        (json!({}), Some(110), Some(120)),
        (json!({AFTER_FINISHED: "1"}), Some(101), Some(101)),
        (json!({AFTER_FAILED: "2"}), Some(110), Some(102)),
        (json!({AFTER_FINISHED: "1", AFTER_FAILED: "never"}), Some(101), None),
        (json!({AFTER_FINISHED: "1", AFTER_FAILED: "soon"}), Some(101), None),
        (json!({AFTER_FINISHED: "never"}), None, None),
        (json!({AFTER_FINISHED: ""}), None, None),
    ] {
        let due = |end| {
            due(
                &custom(),
                json!({"metadata": {"labels": labels}, "status": {"conditions": [condition(end, "True", 100)]}}),
            )
        };
        assert_eq!((due("Done"), due("Error")), (succeeded, failed), "{labels}");
    }
    assert_eq!(custom().facts(&raw(with(&[condition("Done", "True", 100)]))).expiry(None), Expiry::Never);
}

#[test]
fn a_batch_job_ends_by_two_conditions_only_and_its_field_wins() {
    for (end, time) in [("Complete", Some(110)), ("Failed", Some(120)), ("FailureTarget", None), ("Suspended", None)] {
        assert_eq!(due(&Kind::BatchJob, with(&[condition(end, "True", 100)])), time, "{end}");
    }
    let mut job = with(&[condition("Failed", "True", 100)]);
    job["metadata"] = json!({"labels": {AFTER_FINISHED: "1"}});
    job["spec"] = json!({"ttlSecondsAfterFinished": 500});
    assert_eq!(due(&Kind::BatchJob, job), Some(600));
}

#[test]
fn of_several_true_conditions_the_latest_and_the_failure_count() {
    let conditions =
        [condition("Aborted", "True", 100), condition("Done", "True", 200), condition("Error", "False", 900)];
    assert_eq!(due(&custom(), with(&conditions)), Some(220));
    assert_eq!(due(&custom(), with(&[condition("Done", "Unknown", 100), condition("Ready", "True", 100)])), None);
}

#[test]
fn an_end_may_be_a_condition_that_is_false() {
    let runs = "taskruns.tekton.dev:succeeded=Succeeded,failed=Succeeded=False".parse().unwrap();
    for (status, time) in [("True", Some(110)), ("False", Some(120)), ("Unknown", None)] {
        assert_eq!(due(&runs, with(&[condition("Succeeded", status, 100)])), time, "{status}");
    }
}

#[test]
fn a_condition_about_an_older_spec_is_no_finish() {
    for place in ["/status/conditions/0", "/status"] {
        let mut run = with(&[condition("Done", "True", 100)]);
        run.pointer_mut(place).unwrap()["observedGeneration"] = json!(2);
        for (generation, time) in [(2, Some(110)), (3, None)] {
            run["metadata"] = json!({"generation": generation});
            assert_eq!(due(&custom(), run.clone()), time, "{place}");
        }
    }
}

#[test]
fn a_pod_that_is_rejected_long_after_its_start_finishes_when_the_kubelet_says_so() {
    let writes = [("k3s", Some("status"), 900), ("kubectl-label", None, 5000)]
        .map(|(by, part, time)| json!({"manager": by, "subresource": part, "time": at(time)}));
    let status = json!({"phase": "Failed", "reason": "NodeAffinity", "startTime": at(100)});
    assert_eq!(due(&Kind::Pod, json!({"metadata": {"managedFields": writes}, "status": status})), Some(920));
}

#[test]
fn a_finish_without_a_real_time_is_undated() {
    for time in [Value::Null, json!("yesterday"), json!("0001-01-01T00:00:00Z"), json!("1970-01-01T00:00:00Z")] {
        let run = with(&[json!({"type": "Done", "status": "True", "lastTransitionTime": time})]);
        assert_eq!(expiry(&custom(), run), Expiry::Undated, "{time}");
    }
    assert_eq!(expiry(&Kind::Pod, json!({"status": {"phase": "Failed"}})), Expiry::Undated);
}

#[test]
fn a_pod_finishes_at_the_latest_time_that_its_status_shows() {
    let ended = |state: &str| json!([{"name": "a", state: {"terminated": {"exitCode": 1, "finishedAt": at(300)}}}]);
    let pod = |phase: &str, field: &str, value: Value| {
        json!({
            "status": {"phase": phase, "startTime": at(100), field: value},
        })
    };
    for (pod, time) in [
        (pod("Failed", "reason", json!("OutOfcpu")), Some(120)),
        (pod("Failed", "conditions", json!([condition("DisruptionTarget", "True", 200)])), Some(220)),
        (pod("Succeeded", "containerStatuses", ended("state")), Some(310)),
        (pod("Failed", "containerStatuses", ended("lastState")), Some(320)),
        (pod("Failed", "initContainerStatuses", ended("state")), Some(320)),
        (pod("Failed", "ephemeralContainerStatuses", ended("state")), Some(320)),
        (pod("Running", "containerStatuses", ended("state")), None),
        (pod("Unknown", "containerStatuses", ended("state")), None),
    ] {
        assert_eq!(due(&Kind::Pod, pod.clone()), time, "{pod}");
    }
}

#[test]
fn a_namespaces_label_deletes_no_pod_under_any_controller_but_four() {
    for (version, kind, controller, goes) in [
        ("apps/v1", "ReplicaSet", true, true),
        ("apps/v1", "StatefulSet", true, true),
        ("apps/v1", "DaemonSet", true, true),
        ("batch/v1", "Job", true, true),
        ("argoproj.io/v1alpha1", "Workflow", false, true),
        ("argoproj.io/v1alpha1", "Workflow", true, false),
        ("apps.kruise.io/v1beta1", "StatefulSet", true, false),
        ("batch.volcano.sh/v1alpha1", "Job", true, false),
        ("v1", "Node", true, false),
    ] {
        let owner = json!({"apiVersion": version, "kind": kind, "name": "owner", "uid": "1", "controller": controller});
        let pod =
            json!({"metadata": {"ownerReferences": [owner]}, "status": {"phase": "Failed", "startTime": at(100)}});
        assert_eq!(due(&Kind::Pod, pod.clone()).is_some(), goes, "{owner}");
        assert_eq!(Kind::Pod.facts(&raw(pod)).owner.is_some(), version == "batch/v1");
    }
}

#[test]
fn a_kind_that_is_misspelt_or_would_delete_the_living_is_refused() {
    for kind in [
        "",
        "pod",
        "jobs",
        "pods:succeeded=Ready",
        "jobs.batch:failed=Suspended",
        "runs.example.com",
        "runs.example.com:",
        "runs.example.com:done=Done",
        "runs.example.com:succeeded=",
        "runs.example.com:succeeded=Done=false",
        "runs.example.com:failed=Done=Unknown",
        "runs.example.com:failed==False",
        "runs.example.com/v1:succeeded=Done",
        "runs..:succeeded=Done",
        "ephemeraljobs.apps.kruise.io:succeeded=Initialized",
    ] {
        assert!(kind.parse::<Kind>().is_err(), "{kind}");
    }
}
