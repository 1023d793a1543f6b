//! Which pods are a cause, and which are asked. `tests/simulation/triggers` has the limits under faults.

use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Alert, Answer, Approvals, ProbeFailure, Request, TriggerPlanner, TriggerSettings};
use crate::{
    api::{
        Group,
        job::Job,
        pod::WirePod,
        raw::RawObject,
        recipe::Recipe,
        trigger::{Trigger, TriggerLimits},
    },
    planner::Policy,
};

/// The trigger is created at 0.
fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn raw(object: &Value) -> RawObject {
    serde_json::from_str(&object.to_string()).unwrap()
}

fn merged(mut base: Value, change: Value) -> Value {
    json_patch::merge(&mut base, &change);
    base
}

struct Rig {
    planner: TriggerPlanner,
    stored: Value,
    jobs: Vec<Value>,
    writes: usize,
    now: i64,
}

impl Rig {
    fn new(spec: Value) -> Rig {
        let base = json!({"selector": {"matchLabels": {"app": "web"}}, "recipe": {"name": "look"}, "limits": {"cooldownSeconds": 0}});
        let metadata = json!({
            "namespace": "ns", "name": "t", "uid": "t", "resourceVersion": "0", "generation": 1, "creationTimestamp": at(0),
            "annotations": {"ejob.dev/author": "admin"},
        });
        Rig::taking_over(json!({"metadata": metadata, "spec": merged(base, spec)}))
    }

    fn taking_over(stored: Value) -> Rig {
        let caps = TriggerLimits { cooldown_seconds: 0, per_pod: 10, per_hour: 60 };
        let settings =
            TriggerSettings { instance: "a".into(), group: Group::Own, caps, has_store: false, takes_alerts: true };
        let job = json!({"defaultTarget": true, "template": {"ephemeralContainers": [{"name": "look", "image": "i"}]}});
        let recipe = Recipe::parse(&raw(&json!({"metadata": {"name": "look"}, "spec": {"job": job}})));
        let policy = Some(Policy { since: at(-9), checks_recipes: true });
        let approvals = Approvals {
            recipes: [("look".into(), recipe)].into(),
            triggers_policy: policy,
            jobs_policy: policy,
            refusal: None,
        };
        let mut planner = TriggerPlanner::new(raw(&stored).into(), settings);
        planner.check_against(&approvals, at(0));
        planner.pods_listed();
        Rig { planner, stored, jobs: Vec::new(), writes: 0, now: 0 }
    }

    fn show(&mut self, pod: Value) {
        self.planner.pod_changed(&Arc::new(serde_json::from_value::<WirePod>(pod).unwrap().into()), at(self.now));
    }

    fn run_until(&mut self, end: i64) {
        while self.now <= end {
            let (requests, _) = self.planner.next(at(self.now));
            self.now += i64::from(requests.is_empty());
            for request in requests {
                let answer = self.answer(request);
                self.planner.answered(answer, at(self.now));
            }
        }
    }

    fn answer(&mut self, request: Request) -> Answer {
        match request {
            Request::WriteStatus { status, .. } => {
                self.writes += 1;
                (self.stored["status"], self.stored["metadata"]["resourceVersion"]) =
                    (json!(status), self.writes.to_string().into());
                Answer::Written(Ok(Box::new(raw(&self.stored).into())))
            }
            Request::CreateJob { name, job, .. } => {
                let more = json!({"metadata": {"namespace": "ns", "uid": "job", "creationTimestamp": at(self.now)}});
                self.jobs.push(merged(job, more));
                Answer::JobCreated { name, job: Ok(Box::new(Job::from(raw(self.jobs.last().unwrap())))) }
            }
            Request::FindPod { uid, .. } => Answer::PodFound { uid, exists: Ok(false) },
            Request::ReadTrigger | Request::FindJob { .. } => panic!("nothing has failed"),
        }
    }

    fn held(&self) -> String {
        let status = self.planner.trigger().status.as_ref().unwrap();
        Vec::from_iter(status.held_back.iter().map(|it| format!("{} {}", it.count, it.reason))).join(", ")
    }
}

/// It started at -100, has the containers `app` and `proxy`, and its Ready condition last changed at `changed`.
fn pod(name: &str, is_ready: bool, changed: i64, proxy: Value) -> Value {
    let status = if is_ready { "True" } else { "False" };
    let running = |name| json!({"name": name, "ready": true, "state": {"running": {"startedAt": at(-99)}}});
    let probe = json!({"periodSeconds": 10, "timeoutSeconds": 1, "failureThreshold": 3});
    json!({
        "metadata": {"namespace": "ns", "name": name, "uid": name, "labels": {"app": "web"}, "creationTimestamp": at(-100)},
        "spec": {"nodeName": "node", "containers": [{"name": "app", "livenessProbe": probe}, {"name": "proxy"}]},
        "status": {
            "phase": "Running",
            "startTime": at(-100),
            "conditions": [{"type": "Ready", "status": status, "lastTransitionTime": at(changed)}, {"type": "ContainersReady", "status": status}],
            "containerStatuses": [running("app"), merged(merged(running("proxy"), json!({"ready": is_ready})), proxy)],
        },
    })
}

fn healthy(name: &str) -> Value {
    pod(name, true, -90, json!({}))
}

fn ended(time: i64, code: i32, reason: &str) -> Value {
    json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": at(time)}})
}

fn restarted(count: u32, time: i64, code: i32, reason: &str) -> Value {
    json!({"restartCount": count, "lastState": ended(time, code, reason)})
}

#[test]
fn only_a_pod_that_was_in_service_and_has_gone_bad_fires() {
    let down = json!({"state": merged(json!({"running": null}), ended(1, 0, "Completed"))});
    let with = |pod: Value, change: Value| merged(pod, change);
    let evicted = json!({"status": {"reason": "Evicted"}});
    for (what, pod, fires) in [
        ("healthy", healthy("a"), 0),
        ("already bad", pod("a", false, -50, json!({})), 1),
        ("never Ready", pod("a", false, -100, json!({})), 0),
        ("being deleted", with(pod("a", false, 1, json!({})), json!({"metadata": {"deletionTimestamp": at(1)}})), 0),
        ("being evicted", with(pod("a", false, 1, down.clone()), evicted), 0),
        (
            "a Job's pod that is done",
            with(pod("a", false, 1, down), json!({"spec": {"restartPolicy": "OnFailure"}})),
            0,
        ),
        ("restarted long ago", pod("a", true, -40, restarted(1, -50, 1, "Error")), 0),
        ("crash-looping from the start", pod("a", false, -100, restarted(4, -50, 1, "Error")), 1),
        ("restarted since", pod("a", true, 2, restarted(1, 1, 1, "Error")), 1),
    ] {
        let mut rig = Rig::new(json!({"when": {"notReady": {}, "restarted": {}}}));
        rig.show(pod);
        rig.run_until(60);
        assert_eq!((rig.jobs.len(), rig.held()), (fires, String::new()), "{what}");
    }
}

#[test]
fn a_pod_that_is_ready_again_in_time_fires_nothing_whatever_its_nodes_clock_says() {
    for (clock, back_at, fires) in [(0, 4, 0), (-80, 4, 0), (0, 6, 1), (3600, 6, 1)] {
        let mut rig = Rig::new(json!({"when": {"notReady": {"forSeconds": 5}}}));
        rig.show(healthy("a"));
        rig.show(pod("a", false, clock, json!({})));
        rig.run_until(back_at - 1);
        rig.show(pod("a", true, clock + back_at, json!({})));
        rig.run_until(60);
        assert_eq!(rig.jobs.len(), fires, "{clock} {back_at}");
    }
}

#[test]
fn the_job_pins_the_sick_pod_first_and_targets_the_container_that_failed() {
    let mut rig = Rig::new(json!({"when": {"notReady": {}}, "healthyPods": 1, "limits": {"perPod": 2}}));
    ["a", "b"].into_iter().for_each(|name| rig.show(healthy(name)));
    for time in [-50, -40, -30] {
        rig.show(pod("z", false, time, json!({})));
        rig.run_until(rig.now + 10);
    }
    let asked = Vec::from_iter(rig.jobs.iter().map(|job| &job["spec"]["podUids"]));
    assert_eq!((json!(asked), rig.held()), (json!([["z", "a"], ["z", "b"]]), "1 PerPod".into()));
    assert_eq!(rig.jobs[0]["spec"]["recipe"], json!({"name": "look", "target": "proxy"}));
    assert_eq!(rig.jobs[0]["metadata"]["annotations"]["ejob.dev/author"], "admin");
}

#[test]
fn a_sidecar_that_is_stopped_because_the_work_is_done_fires_nothing() {
    let stopped = |name, code| json!({"name": name, "state": ended(1, code, "")});
    let spec = json!({"restartPolicy": "Never", "containers": [{"name": "app"}], "initContainers": [{"name": "proxy", "restartPolicy": "Always"}]});
    let status = json!({"containerStatuses": [stopped("app", 0)], "initContainerStatuses": [stopped("proxy", 137)]});
    let mut rig = Rig::new(json!({"when": {"notReady": {}, "restarted": {}}}));
    rig.show(merged(pod("a", false, 1, json!({})), json!({"spec": spec, "status": status})));
    rig.run_until(1000);
    assert_eq!((rig.jobs.len(), rig.held()), (0, String::new()));
}

#[test]
fn a_crash_loop_fires_once_its_target_runs_or_is_held_back_if_it_never_does() {
    let down = |count: u32| {
        let mut pod = pod("a", false, 1, restarted(count, 1, 1, "Error"));
        pod["status"]["containerStatuses"][1]["state"] = json!({"waiting": {}});
        pod
    };
    for (comes_back, jobs, held) in [(true, 1, "2 Cooldown"), (false, 0, "3 NotRunning")] {
        let mut rig = Rig::new(json!({"when": {"restarted": {}}}));
        for count in 0..3 {
            rig.show(down(count));
            rig.run_until(rig.now + 30);
        }
        assert!(rig.jobs.is_empty());
        if comes_back {
            rig.show(pod(
                "a",
                true,
                99,
                merged(restarted(3, 1, 1, "Error"), json!({"state": {"running": {"startedAt": at(90)}}})),
            ));
        }
        rig.run_until(1000);
        assert_eq!((rig.jobs.len(), &*rig.held()), (jobs, held));
        assert!(rig.jobs.iter().all(|job| job.to_string().contains("the job asks the process that has started since")));
    }
}

#[test]
fn reasons_pick_among_restarts() {
    for (reason, code, said, fires) in [
        ("OOMKilled", 137, "OOMKilled", 1),
        ("OOMKilled", 137, "Error", 0),
        ("Error", 137, "OOMKilled", 0),
        ("Error", 1, "Error", 1),
        ("Completed", 1, "Error", 0),
        ("Completed", 0, "Completed", 1),
    ] {
        let mut rig = Rig::new(json!({"when": {"restarted": {"reasons": [reason]}}}));
        rig.show(pod("a", true, 2, restarted(1, 1, code, said)));
        rig.run_until(10);
        assert_eq!(rig.jobs.len(), fires, "{reason} {code} {said}");
    }
}

#[test]
fn a_restart_during_its_own_job_does_not_fire_and_a_later_one_does() {
    let mut rig = Rig::new(json!({"when": {"restarted": {}}}));
    let state = json!({"terminated": {"startedAt": at(3), "finishedAt": at(5)}});
    let ours = json!({
        "spec": {"ephemeralContainers": [{"name": "look", "env": [{"name": "KRUISE_EJOB_ID", "value": "job"}]}]},
        "status": {"ephemeralContainerStatuses": [{"name": "look", "state": state}]},
    });
    for (count, time, jobs) in [(1, 1, 1), (2, 6, 1), (3, 70, 2)] {
        rig.show(merged(
            pod("a", true, time, restarted(count, time, 1, "Error")),
            if count > 1 { ours.clone() } else { json!({}) },
        ));
        rig.run_until(rig.now + 10);
        assert_eq!(rig.jobs.len(), jobs, "{time}");
    }
    assert_eq!(rig.held(), "1 OwnJob");
}

#[test]
fn a_healthy_pod_that_suffers_from_being_asked_sets_off_no_chain_and_keeps_its_last_job() {
    let mut rig = Rig::new(json!({"when": {"notReady": {}}, "healthyPods": 1, "limits": {"perPod": 2}}));
    let ours = json!({
        "spec": {"ephemeralContainers": [{"name": "look", "env": [{"name": "KRUISE_EJOB_ID", "value": "job"}]}]},
        "status": {"ephemeralContainerStatuses": [{"name": "look", "state": {"running": {"startedAt": at(1)}}}]},
    });
    for pod in
        [healthy("b"), pod("a", false, -50, json!({})), merged(pod("b", false, 12, json!({})), ours), healthy("b")]
    {
        rig.show(pod);
        rig.run_until(rig.now + 400);
    }
    for pod in [pod("a", false, 1500, json!({})), pod("b", false, 1600, json!({}))] {
        rig.show(pod);
        rig.run_until(rig.now + 10);
    }
    let asked = Vec::from_iter(rig.jobs.iter().map(|job| &job["spec"]["podUids"]));
    assert_eq!((json!(asked), rig.held()), (json!([["a", "b"], ["a"], ["b"]]), "1 OwnJob".into()));
}

#[test]
fn the_last_failure_before_a_restart_is_not_the_new_process() {
    let mut rig = Rig::new(json!({"when": {"livenessFailing": {}}}));
    let mut pod = healthy("a");
    pod["status"]["containerStatuses"][0]["state"]["running"]["startedAt"] = json!(at(0));
    rig.show(pod);
    rig.planner.probe_failed(&ProbeFailure { pod_uid: "a".into(), container: "app".into(), time: at(0) }, at(0));
    rig.run_until(10);
    assert!(rig.jobs.is_empty());
}

#[test]
fn the_failures_that_lead_to_one_restart_fire_once() {
    let mut rig = Rig::new(json!({"when": {"livenessFailing": {}}}));
    rig.show(healthy("a"));
    for (now, time, jobs) in [(0, -200, 0), (10, 10, 1), (20, 20, 1), (30, 30, 1), (500, 500, 2)] {
        rig.run_until(now - 1);
        rig.planner
            .probe_failed(&ProbeFailure { pod_uid: "a".into(), container: "app".into(), time: at(time) }, at(now));
        rig.run_until(now);
        assert_eq!(rig.jobs.len(), jobs, "{time}");
    }
}

#[test]
fn an_alert_fires_once_and_only_for_the_pod_that_it_was_about() {
    let mut rig = Rig::new(json!({"when": {"alert": {"name": "Slow"}}}));
    rig.show(healthy("a"));
    let alert = Alert {
        name: "Slow".into(),
        namespace: "ns".into(),
        pod: "a".into(),
        container: Some("$(x)".into()),
        started: at(0),
    };
    for (alert, jobs) in [
        (Alert { name: "Other".into(), ..alert.clone() }, 0),
        (Alert { namespace: "other".into(), ..alert.clone() }, 0),
        (Alert { started: at(-200), ..alert.clone() }, 0),
        (Alert { started: at(9000), ..alert.clone() }, 0),
        (alert.clone(), 1),
        (alert.clone(), 1),
        (Alert { started: at(5), ..alert }, 2),
    ] {
        assert!(rig.planner.alerted(&[alert], at(rig.now)).is_some());
        rig.run_until(rig.now);
        assert_eq!(rig.jobs.len(), jobs);
    }
    assert_eq!(rig.jobs[0]["spec"]["recipe"], json!({"name": "look"}));
}

#[test]
fn a_storm_fires_the_budget_fits_into_the_status_and_does_not_fire_later() {
    let sick = |number: i64| pod(&format!("p{number}"), true, 2, restarted(1, 1 + number / 1000, 1, "Error"));
    let mut rig = Rig::new(json!({"when": {"restarted": {}}}));
    (0..12_000).for_each(|number| rig.show(sick(number)));
    rig.run_until(60);
    assert_eq!((rig.jobs.len(), rig.held(), rig.writes), (10, "11990 PerHour".into(), 2));
    assert!(rig.stored.to_string().len() < 150_000);

    let mut next = Rig::taking_over(rig.stored);
    (next.now, next.writes) = (SignedDuration::from_hours(2).as_secs(), rig.writes);
    (0..12_000).for_each(|number| next.show(sick(number)));
    next.run_until(next.now + 10);
    assert_eq!((next.jobs.len(), next.held()), (0, "11990 PerHour".into()));
}

#[test]
fn a_trigger_of_format_7_opens_whole() {
    let stored: Value = serde_json::from_str(include_str!("../../../tests/stored/trigger-7.json")).unwrap();
    let trigger = Trigger::from(raw(&stored["trigger"]));
    assert_eq!(trigger.spec.unwrap().limits().per_pod, 2);
    assert_eq!(json!(trigger.status.unwrap()), stored["trigger"]["status"]);
    let job = Job::from(raw(&stored["job"]));
    assert_eq!((job.spec.unwrap().first_pod().as_deref(), &*job.evidence.unwrap().pod), (Some("uid-1"), "api-1"));
}
