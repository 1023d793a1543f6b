//! The API server goes away.

use std::process::Command;

use serde_json::json;

use crate::{
    exec::{Fleet, result},
    faults::survives,
    world::{World, consistently, eventually, proxy::Link, run, shell},
};

/// Where the cluster gives a way to stop its API server, it really is stopped, and the chart's leader loses its lease.
#[test]
fn slow_a_job_survives_the_api_server_being_away_for_30_seconds() {
    let world = World::alone_with_chart();
    let mut beside = world.beside().under_chart();
    for warning in ["cannot watch", "could not", "patch failed", "lease"] {
        beside.operator.may_warn(warning);
    }
    beside.deployment(3);
    let job = beside.run(json!({}), shell("sleep 12"));
    survives(world, |world, proxy| {
        let switch = |state, link| match std::env::var("EJOB_E2E_API_SERVER") {
            Ok(program) => assert!(run(Command::new(program).args(["api-server", state]), "").status.success()),
            Err(_) => proxy.set(link),
        };
        job.edit(json!({"parallelism": 2}));
        switch("stop", Link::Down);
        eventually("the operator has noticed", || world.operator.log().contains("cannot watch"));
        consistently(30, "the operator goes on", || !world.operator.log().contains("panicked"));
        switch("start", Link::Open);
    });
    job.ends(json!({"phase": "Succeeded", "match": 3, "succeeded": 3}));
    assert!(job.seen().most_in_flight <= 2);
}

#[test]
fn a_restart_of_the_api_server_interrupts_a_command_and_only_delays_a_copy() {
    let mut fleet = Fleet::in_world(World::alone_without_ejob(), &[json!({})]);
    let proxy = fleet.behind_proxy(Link::Slow);
    let command = fleet.start("-o json", "echo once >>/tmp/runs; exec sleep 708");
    eventually("it runs", || fleet.runs("sleep 708"));
    let copy = fleet.start_large_copy();
    for (state, link) in [("stop", Link::Down), ("start", Link::Open)] {
        if let Ok(program) = std::env::var("EJOB_E2E_API_SERVER") {
            assert!(run(Command::new(program).args(["api-server", state]), "").status.success());
        }
        proxy.set(link);
    }
    let ended = command.end();
    assert_eq!((ended.code, &result(&ended)["reason"]), (Some(1), &json!("Interrupted")), "{ended:#?}");
    fleet.large_copy_was_resumed(copy);
    assert_eq!(fleet.in_pod("cat /tmp/runs"), "once\n");
    assert_eq!(result(&ended)["stopped"], !fleet.runs("sleep 708"));
}
