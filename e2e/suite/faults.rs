//! The promises on a real cluster while things break.

use serde_json::json;

use crate::{
    contract::Contract,
    world::{
        World, consistently, eventually, name,
        proxy::{Link, Proxy},
        shell, text,
        waiting::within,
    },
};

#[test]
fn the_real_api_server_keeps_the_contract_of_the_simulated_one() {
    let world = World::without_operator();
    world.api.runtime.block_on(
        Contract { client: world.api.client.clone(), namespace: world.namespace.clone(), group: world.group }.check(),
    );
}

#[test]
fn limits_and_counts_hold_while_the_operator_is_killed_in_a_loop_and_pods_are_deleted() {
    let mut world = World::with_process();
    world.deployment(10);
    let job = world.run(json!({"replicas": 9, "parallelism": 2}), shell("sleep 2"));
    let (mut dice, mut kills) = (fastrand::Rng::with_seed(1), 0);
    within(360, "the job finishes", || {
        world.operator.kill();
        kills += 1;
        if kills % 8 == 0 && kills < 50 {
            let pods = world.pods();
            _ = world.api.try_call("DELETE", &world.pod_path(name(dice.choice(&pods).unwrap())), &json!({}));
        }
        world.operator.start();
        // Later lives last for more round trips. On a busy server, a fixed time is too short to get anything done.
        (16..kills).filter(|_| dice.bool()).for_each(|_| _ = job.get());
        job.shows(&json!({"finished": true}))
    });
    job.ends(json!({"match": 9}));
    let (seen, results) = (job.seen(), job.results());
    assert!(
        kills >= 16 && seen.most_in_flight <= 2 && seen.injected.len() <= 9,
        "{kills} kills, {}",
        seen.most_in_flight
    );
    for uid in &seen.injected {
        assert_eq!(
            results.iter().filter(|it| it["uid"] == **uid && it["outcome"] != "Skipped").count(),
            1,
            "results for {uid}"
        );
    }
    for failure in results.iter().filter(|it| it["outcome"] == "Failed") {
        assert!(["PodGone", "Lost"].contains(&text(&failure["reason"])), "{failure}");
        eventually("a pod that failed is one that was deleted", || {
            world.api.is_gone(&world.pod_path(text(&failure["pod"])))
        });
    }
}

pub fn survives(mut world: World, outage: impl FnOnce(&World, &Proxy)) {
    let proxy = Proxy::insert(&mut world);
    for warning in ["cannot watch", "could not", "patch failed"] {
        world.operator.may_warn(warning);
    }
    world.operator.start();
    world.deployment(6);
    let job = world.run(json!({"replicas": 5, "parallelism": 2, "startTimeoutSeconds": 120}), shell("sleep 3"));
    eventually("the job is under way", || world.entered_pods().len() >= 2);
    outage(&world, &proxy);
    within(180, "the job finishes", || job.shows(&json!({"finished": true})));
    job.ends(json!({"phase": "Succeeded", "match": 5, "succeeded": 5}));
    assert_eq!((world.entered_pods().len(), job.seen().most_in_flight), (5, 2));
}

#[test]
fn slow_a_job_survives_its_connections_going_silent() {
    survives(World::without_operator(), |_, proxy| proxy.set(Link::Silenced));
}

#[test]
fn a_namespace_can_be_deleted_in_the_middle_of_a_job() {
    let mut world = World::new();
    // The results may go before the job does.
    world.operator.may_warn("written or deleted by somebody else");
    world.deployment(4);
    let job = world.run(json!({"parallelism": 2}), shell("sleep 600"));
    job.reaches(json!({"running": 2}));
    let namespace = format!("/api/v1/namespaces/{}", world.namespace);
    world.api.delete(&namespace);
    eventually("the namespace is gone", || world.api.is_gone(&namespace));
    assert!(job.seen().most_in_flight <= 2);
}

#[test]
fn a_rate_limit_slows_the_operator_down_and_nothing_else() {
    let mut world = World::without_operator();
    world.operator.flags.extend(["--qps", "1"].map(String::from));
    world.operator.start();
    world.deployment(4);
    let job = world.run(json!({"parallelism": 4}), json!({}));
    // A list, a watch, a claim and four patches cannot all be sent in three seconds.
    consistently(3, "not every pod is entered yet", || world.entered_pods().len() < 4);
    job.ends(json!({"succeeded": 4}));
}
