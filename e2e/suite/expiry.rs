//! The TTL controller on other kinds than EphemeralJob.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::world::{World, consistently, eventually, items, kubectl, merge, name, pods::template, shell, text, time};

const FINISHED: &str = "ejob.dev/ttl-after-finished";
const FAILED: &str = "ejob.dev/ttl-after-failed";

/// With the rights that the chart gives for these kinds. It has not been started.
fn expiring(kinds: &[&str]) -> World {
    let mut world = World::without_operator();
    world.operator.flags.extend(kinds.iter().map(|kind| format!("--ttl-kind={kind}")));
    world.operator.values["ttl"] = json!({"kinds": kinds});
    world
}

fn started(kinds: &[&str]) -> World {
    let mut world = expiring(kinds);
    world.operator.start();
    world
}

fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn label_namespace(world: &World, labels: Value) {
    world.api.patch(&format!("/api/v1/namespaces/{}", world.namespace), labelled(labels));
}

fn ago(seconds: i64) -> String {
    (Timestamp::now() - SignedDuration::from_secs(seconds)).strftime("%FT%TZ").to_string()
}

/// No scheduler takes it, so its status is what the test says: that it ended 100 s ago. Returns its path.
fn ended_pod(world: &World, name: &str, phase: &str, change: Value) -> String {
    world.create_pod(name, merge(json!({"spec": {"schedulerName": "none"}}), change));
    let path = world.pod_path(name);
    world.api.patch(&format!("{path}/status"), json!({"status": {"phase": phase, "startTime": ago(100)}}));
    path
}

fn batch_job(world: &World, script: &str, change: Value) -> String {
    let pod = template(json!({"spec": {"restartPolicy": "Never", "containers": [shell(script)]}}));
    let job =
        merge(json!({"metadata": {"generateName": "batch-"}, "spec": {"template": pod, "backoffLimit": 0}}), change);
    format!("{}/{}", world.path("batch/v1/jobs"), name(&world.api.create(&world.path("batch/v1/jobs"), job)))
}

/// In the foreground, which the garbage collector may take a while to complete.
fn is_deleted(world: &World, path: &str) -> bool {
    world.api.find(path).map_or_else(|it| it.starts_with("404"), |it| it["metadata"]["deletionTimestamp"].is_string())
}

#[track_caller]
fn goes(world: &World, path: &str) {
    eventually(&format!("{path} is deleted"), || is_deleted(world, path));
}

#[track_caller]
fn stay(world: &World, paths: &[&str]) {
    consistently(2, "they stay", || {
        paths.iter().find(|it| is_deleted(world, it)).map_or(Ok(()), |it| Err(it.to_string()))
    });
}

fn define_runs(group: &str, version: &str) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("runs.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Run", "plural": "runs"},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    });
    kubectl(&["apply", "-f", "-"], &definition.to_string()).unwrap();
}

fn warnings(world: &World, reason: &str) -> Vec<Value> {
    let events = world.api.list(&world.path("events.k8s.io/v1/events"));
    events.into_iter().filter(|event| event["reason"] == reason && event["type"] == "Warning").collect()
}

/// With a label, so that it is ejob's doing whether or not the cluster's own controller runs; with the field, it may be
/// either's, and neither logs an error.
#[test]
fn a_batch_job_is_deleted_after_its_ttl_and_waits_for_somebodys_finalizer() {
    let world = started(&["jobs.batch"]);
    let held = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    let field = merge(labelled(json!({FINISHED: "0"})), json!({"spec": {"ttlSecondsAfterFinished": 10}}));
    let jobs =
        [labelled(json!({FINISHED: "10s"})), field].map(|ttl| batch_job(&world, "true", merge(held.clone(), ttl)));
    for path in &jobs {
        goes(&world, path);
        let job = world.api.get(path);
        let finish = items(&job["status"]["conditions"]).iter().find(|it| it["type"] == "Complete").unwrap();
        let waited = time(&job["metadata"]["deletionTimestamp"]).duration_since(time(&finish["lastTransitionTime"]));
        assert!(waited.as_secs() >= 10, "{waited}");
    }
    eventually("only that finalizer is left", || {
        jobs.iter().all(|it| world.api.get(it)["metadata"]["finalizers"] == held["metadata"]["finalizers"])
    });
    consistently(2, "the Jobs stay", || jobs.iter().all(|path| world.api.find(path).is_ok()));
    jobs.iter().for_each(|path| _ = world.api.patch(path, json!({"metadata": {"finalizers": null}})));
    eventually("the Jobs and their pods go", || jobs.iter().all(|it| world.api.is_gone(it)) && world.pods().is_empty());
    assert!(world.operator.log().contains("deleted: it succeeded, and the TTL of 10 s in its label ended at"));
}

#[test]
fn a_pod_that_the_kubelet_rejects_is_skipped_by_a_job_and_deleted_on_time() {
    let world = started(&["pods"]);
    let healthy = world.running_pod("healthy", labelled(json!({FINISHED: "0"})));
    let greedy =
        json!({"nodeName": healthy["spec"]["nodeName"], "containers": [{"resources": {"requests": {"cpu": "10000"}}}]});
    world.create_pod("rejected", json!({"spec": greedy}));
    eventually("the kubelet has rejected it", || world.pod("rejected")["status"]["reason"] == "OutOfcpu");
    world.run(json!({}), json!({})).ends(json!({"phase": "Succeeded", "succeeded": 1, "skipped": 1}));

    let rejected_at = time(&world.pod("rejected")["status"]["startTime"]);
    let ttl = Timestamp::now().duration_since(rejected_at).as_secs() + 5;
    world.api.patch(&world.pod_path("rejected"), labelled(json!({FAILED: ttl.to_string()})));
    goes(&world, &world.pod_path("rejected"));
    assert!(Timestamp::now().duration_since(rejected_at).as_secs() >= ttl);
    stay(&world, &[&world.pod_path("healthy")]);
}

#[test]
fn labels_take_effect_as_they_are_added_changed_and_removed() {
    let world = started(&["pods"]);
    let pod = |name, phase, labels| ended_pod(&world, name, phase, labelled(labels));
    let (plain, failed) = (pod("plain", "Succeeded", json!({})), pod("failed", "Failed", json!({})));
    let (kept, long) =
        (pod("kept", "Failed", json!({FINISHED: "never"})), pod("long", "Succeeded", json!({FINISHED: "2D"})));
    let pending = pod("pending", "Pending", json!({}));
    stay(&world, &[&plain, &failed, &kept, &long]);
    label_namespace(&world, json!({FINISHED: "1m", FAILED: "1h30m"}));
    goes(&world, &plain);
    stay(&world, &[&failed, &kept, &long]);
    world.api.patch(&long, labelled(json!({FINISHED: "90"})));
    goes(&world, &long);
    label_namespace(&world, json!({FAILED: null}));
    goes(&world, &failed);
    stay(&world, &[&kept]);
    world.api.patch(&kept, labelled(json!({FINISHED: null})));
    goes(&world, &kept);
    label_namespace(&world, json!({FINISHED: null}));
    stay(&world, &[&pod("later", "Failed", json!({})), &pending]);
}

#[test]
fn an_unreadable_ttl_or_no_finish_time_deletes_nothing_and_says_so() {
    let mut world = started(&["pods"]);
    world.operator.may_warn("deletes nothing");
    label_namespace(&world, json!({FINISHED: "0", FAILED: "1M"}));
    let typo = ended_pod(&world, "typo", "Succeeded", labelled(json!({FINISHED: "soon"})));
    let failed = ended_pod(&world, "failed", "Failed", json!({}));
    let undated = ended_pod(&world, "undated", "Pending", json!({}));
    world.api.patch(&format!("{undated}/status"), json!({"status": {"phase": "Succeeded", "startTime": null}}));
    goes(&world, &ended_pod(&world, "sound", "Succeeded", json!({})));
    stay(&world, &[&typo, &failed, &undated]);
    let about = |reason| {
        let mut names: Vec<_> =
            warnings(&world, reason).iter().map(|it| text(&it["regarding"]["name"]).to_owned()).collect();
        names.sort();
        names
    };
    eventually("each has one event", || {
        about("InvalidTTL") == [&world.namespace, "typo"] && about("NoFinishTime") == ["undated"]
    });
}

#[test]
fn a_pod_stays_while_its_controller_needs_it() {
    let world = started(&["pods"]);
    label_namespace(&world, json!({FINISHED: "0"}));
    let owner = world.api.create(&world.path("configmaps"), json!({"metadata": {"name": "owner"}}));
    let owner = json!({
        "apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"], "controller": true,
    });
    let owned = ended_pod(&world, "owned", "Succeeded", json!({"metadata": {"ownerReferences": [owner]}}));
    let indexed = json!({"spec": {"completions": 2, "parallelism": 2, "completionMode": "Indexed"}});
    let job = batch_job(&world, "until [ $JOB_COMPLETION_INDEX = 0 -o -e /tmp/go ]; do sleep 0.5; done", indexed);
    eventually("one of the Job's pods has ended and one runs", || {
        let status = world.api.get(&job)["status"].take();
        status["succeeded"] == 1 && status["ready"] == 1
    });
    let in_phase = |phase: &str| {
        let pods = world.pods();
        name(pods.iter().find(|it| it["status"]["phase"] == phase && name(it) != "owned").unwrap()).to_owned()
    };
    stay(&world, &[&owned, &world.pod_path(&in_phase("Succeeded"))]);
    // The exec may end with its container.
    _ = world.kubectl(&["exec", &in_phase("Running"), "--", "touch", "/tmp/go"], "");
    eventually("the Job's pods go", || world.pods().len() == 1);
    stay(&world, &[&owned, &job]);
}

#[test]
fn a_custom_kind_may_come_and_go_without_disturbing_the_others() {
    let group = format!("g{:08x}.example.com", fastrand::u32(..));
    let mut world = expiring(&["pods", &format!("runs.{group}:succeeded=Done,failed=Error")]);
    world.operator.may_warn("waiting for this kind");
    world.operator.may_warn("cannot watch runs");
    world.operator.start();
    label_namespace(&world, json!({FINISHED: "90", FAILED: "1h"}));
    for version in ["v1alpha1", "v1"] {
        goes(&world, &ended_pod(&world, &format!("before-{version}"), "Succeeded", json!({})));
        define_runs(&group, version);
        let runs = world.path(&format!("{group}/{version}/runs"));
        let states = [("done", "Done", "True"), ("error", "Error", "True"), ("running", "Done", "False")];
        let [done, error, running] = states.map(|(name, kind, status)| {
            let conditions = json!([{"type": kind, "status": status, "lastTransitionTime": ago(100)}]);
            let run = json!({
                "apiVersion": format!("{group}/{version}"), "kind": "Run", "metadata": {"name": name},
                "status": {"conditions": conditions},
            });
            eventually("the kind is served", || world.api.try_call("POST", &runs, &run));
            format!("{runs}/{name}")
        });
        goes(&world, &done);
        stay(&world, &[&error, &running]);
        _ = world.api.try_call("PATCH", &done, &json!({"metadata": {"finalizers": null}}));
        kubectl(&["delete", "crd", &format!("runs.{group}")], "").unwrap();
    }
}

#[test]
fn a_labelled_pod_of_a_custom_kind_goes_once_that_has_ended_by_a_false_condition_and_until_then_says_why_not() {
    let group = format!("g{:08x}.example.com", fastrand::u32(..));
    define_runs(&group, "v1");
    let mut world = expiring(&["pods", &format!("runs.{group}:succeeded=Succeeded,failed=Succeeded=False")]);
    world.operator.may_warn("its controller");
    let status =
        |status: &str| json!({"conditions": [{"type": "Succeeded", "status": status, "lastTransitionTime": ago(100)}]});
    let (runs, version) = (world.path(&format!("{group}/v1/runs")), format!("{group}/v1"));
    let run = json!({"apiVersion": version, "kind": "Run", "metadata": {"name": "run"}, "status": status("Unknown")});
    let run = eventually("the kind is served", || world.api.try_call("POST", &runs, &run));
    let endless = world.api.create(&world.path("configmaps"), json!({"metadata": {"name": "endless"}}));
    world.operator.start();
    let [of_run, of_endless] = [run, endless].map(|owner| {
        let reference = json!({
            "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(&owner), "uid": owner["metadata"]["uid"], "controller": true,
        });
        ended_pod(&world, name(&owner), "Failed", json!({"metadata": {"ownerReferences": [reference], "labels": {FINISHED: "1"}}}))
    });
    for why in ["until its controller, Run run, has finished", "ConfigMap endless, might run it again"] {
        eventually(why, || warnings(&world, "TTLKeptForOwner").iter().any(|it| text(&it["note"]).contains(why)));
    }
    stay(&world, &[&of_run, &of_endless]);
    let run = format!("{runs}/run");
    world.api.patch(&run, json!({"status": status("False")}));
    goes(&world, &of_run);
    stay(&world, &[&run, &of_endless]);
    world.api.patch(&run, labelled(json!({FAILED: "1"})));
    goes(&world, &run);
    assert!(world.operator.terminate().success());
    kubectl(&["delete", "--wait=false", "crd", &format!("runs.{group}")], "").unwrap();
}

#[test]
fn a_dry_run_only_reports_and_leaves_ephemeral_jobs_to_expire() {
    let mut world = expiring(&["pods"]);
    world.operator.flags.push("--ttl-dry-run".into());
    world.operator.start();
    let pod = ended_pod(&world, "old", "Failed", labelled(json!({FINISHED: "1m"})));
    let job = world.run(json!({"replicas": 0, "ttlSecondsAfterFinished": 0}), json!({}));
    goes(&world, &job.path);
    eventually("it is reported", || world.operator.log().contains("would delete: it failed"));
    stay(&world, &[&pod]);
    assert_eq!(world.operator.log().matches("would delete").count(), 1);
}

#[test]
fn a_refusal_is_reported_once_and_retried_until_it_ends() {
    let mut world = expiring(&["pods"]);
    world.operator.values["ttl"]["dryRun"] = json!(true);
    world.operator.may_warn("could not delete");
    world.operator.start();
    let pod = ended_pod(&world, "old", "Failed", labelled(json!({FINISHED: "1m"})));
    eventually("it is reported", || !warnings(&world, "TTLDeletionRefused").is_empty());
    stay(&world, &[&pod]);
    world.grant(&format!("system:serviceaccount:{}:operator", world.namespace), "delete", "pods");
    goes(&world, &pod);
    let [event] = &warnings(&world, "TTLDeletionRefused")[..] else { panic!("more than one event") };
    assert!(text(&event["note"]).contains("cannot delete resource \"pods\""), "{event}");
    assert_eq!(world.operator.log().matches("could not delete").count(), 1);
}
