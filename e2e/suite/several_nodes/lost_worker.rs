//! A worker stops while a command runs on it.

use serde_json::{Value, json};

use super::{
    has_begun, marked_and_held, pods_on_each_worker,
    power::{NOTICED_WITHIN, PowerCut},
};
use crate::world::{
    HELD, Job, World, eventually, items,
    plugin::{Running, json, spawn},
    shell, text,
    waiting::within,
};

/// Its operator is a process, which no power cut reaches.
fn world() -> World {
    let mut world = World::alone_with_chart();
    world.operator.may_warn("stopped reporting");
    world.operator.start();
    world
}

/// Cuts the second worker's power while the job runs in a-0 and b-0, and waits until only that worker's pods are left.
fn stall_a_job(world: &World, spec: Value, pod: Value) -> (Job, PowerCut<'_>) {
    let [_, second] = pods_on_each_worker(world, 2, pod);
    let job = world.run(spec, shell(HELD));
    job.reaches(json!({"running": 2}));
    assert_eq!(world.entered_pods(), ["a-0", "b-0"]);
    let cut = PowerCut::at(world, &second);
    world.release("a-0");
    world.release("a-1");
    let stalled = json!({"succeeded": 2, "failed": 0, "stalled": "NodeNotReady", "finished": false});
    within(NOTICED_WITHIN, "the job says what it waits for", || job.shows(&stalled));
    (job, cut)
}

#[test]
#[ignore = "needs two workers: make kind"]
fn a_job_says_that_a_node_has_stopped_and_ends_when_its_pods_are_evicted() {
    let world = world();
    let evicted_soon = json!({
        "key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 20,
    });
    let spec = json!({"parallelism": 2, "maxPerNode": 1, "maxFailures": 0, "order": "Ordinal"});
    let (job, _cut) = stall_a_job(&world, spec, json!({"tolerations": [evicted_soon]}));

    let status = job.ends(json!({"phase": "Failed", "succeeded": 2, "failed": 1}));
    assert_ne!(status["reason"], "TooManyFailures");
    assert_eq!(job.outcome("b-0"), "Failed/NodeNotReady");
    assert_eq!(world.entered_pods(), ["a-0", "a-1", "b-0"]);
}

#[test]
#[ignore = "needs two workers: make kind"]
fn when_the_node_comes_back_its_command_has_failed_and_the_job_carries_on() {
    let world = world();
    let (job, cut) = stall_a_job(&world, json!({"parallelism": 2, "maxPerNode": 1, "order": "Ordinal"}), json!({}));

    drop(cut);
    job.reaches(json!({"failed": 1, "running": 1}));
    world.release("b-1");
    job.ends(json!({"phase": "Failed", "succeeded": 3, "failed": 1}));
    // This is how the kubelet reports a container that it finds dead after a boot.
    assert_eq!(job.outcome("b-0"), "Failed/Unknown");
}

/// Cuts the second worker's power while `exec` runs in a-0 and b-0. Returns b-0's result, once `end` has seen to the rest.
fn exec_through_a_power_cut(end: impl FnOnce(&mut Running)) -> Value {
    let world = World::alone_without_ejob();
    let [_, second] = pods_on_each_worker(&world, 1, json!({}));
    let mut command = world.plugin_command("exec -l app=web --parallelism 2 -o json --sh", None);
    let mut running = spawn(command.arg(format!("echo begun; {}", marked_and_held())));
    eventually("both have begun", || has_begun(&world, "a-0") && has_begun(&world, "b-0"));

    let _cut = PowerCut::at(&world, &second);
    world.release("a-0");
    let processes = || world.kubectl(&["exec", "a-0", "--", "ps"], "").unwrap();
    eventually("the plugin has a-0's answer, and lets its shell go", || !processes().contains("ejob-exec"));
    end(&mut running);

    let ended = running.end();
    let results = &json(&ended.out)["results"];
    let [kept, lost] = ["a-0", "b-0"].map(|pod| items(results).iter().find(|it| it["pod"] == pod).unwrap());
    assert_eq!((ended.code, text(&kept["outcome"])), (Some(1), "Succeeded"), "{ended:#?}");
    assert_eq!((text(&lost["outcome"]), text(&lost["containers"][0]["stdout"])), ("Failed", "begun\n"), "{lost}");
    lost.clone()
}

#[test]
#[ignore = "needs two workers: make kind"]
fn after_ctrl_c_exec_keeps_the_other_answers_and_does_not_claim_to_have_stopped_the_command() {
    let lost = exec_through_a_power_cut(|running| running.process.signal("INT"));
    assert_eq!((text(&lost["reason"]), &lost["stopped"]), ("Cancelled", &json!(false)), "{lost}");
    assert!(text(&lost["message"]).contains("not stopped"), "{lost}");
}

#[test]
#[ignore = "needs two workers: make kind"]
fn exec_gives_up_on_a_node_that_has_stopped_reporting() {
    // Once the silence is noticed, it waits 45 s for the node, and tries for 30 s to stop the command.
    let seconds = NOTICED_WITHIN + 75;
    let lost = exec_through_a_power_cut(|running| _ = within(seconds, "exec ends", || running.process.exit()));
    assert_eq!((text(&lost["reason"]), &lost["stopped"]), ("Interrupted", &json!(false)), "{lost}");
}
