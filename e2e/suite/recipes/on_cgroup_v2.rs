//! The built-in recipes on a node that has cgroup v2 and enforces memory limits.

use serde_json::{Value, json};

use super::answers;
use crate::world::{World, image, merge, plugin::Ended};

/// It takes 48 MiB that the kernel cannot reclaim.
const FILL_TMPFS: &str = "dd if=/dev/zero of=/dev/shm/held bs=1M count=48";

fn create_app(world: &World, name: &str, first: &str, spec: Value) {
    let command = ["sh", "-c", &format!("{first} && echo ready && exec sleep 3000")];
    let base = json!({"containers": [{"command": command}], "terminationGracePeriodSeconds": 0});
    world.create_pod(name, json!({"spec": merge(base, spec)}));
}

fn limited_to(memory: &str) -> Value {
    json!({"containers": [{"resources": {"limits": {"memory": memory}}}]})
}

fn ask(world: &World, how: &str, recipe: &str) -> Ended {
    world.plugin(&format!("{how} --image {} --recipe {recipe}", image()))
}

/// The percentage that `memory-limit` gives for the pod, and its whole answer.
fn share_in(world: &World, pod: &str) -> (f64, String) {
    let answer = answers(ask(world, &format!("exec pod/{pod} -o json"), "memory-limit")).remove(0);
    let share = answer.split_once('%').and_then(|(share, _)| share.parse().ok());
    (share.unwrap_or_else(|| panic!("{answer}")), answer)
}

#[test]
#[ignore = "needs cgroup v2 and memory limits: make cgroup-v2"]
fn memory_limit_ranks_a_full_pod_above_one_with_only_cache() {
    let world = World::without_ejob();
    create_app(&world, "full", FILL_TMPFS, limited_to("96Mi"));
    // A file that is read twice is active cache, which the kubelet's working set would count.
    let fill_cache = "dd if=/dev/zero of=/tmp/read bs=1M count=64 conv=fsync && cat /tmp/read /tmp/read >/dev/null";
    create_app(&world, "cached", fill_cache, limited_to("96Mi"));
    create_app(&world, "unlimited", FILL_TMPFS, json!({}));
    world.wait_until_logged_ready(&["full", "cached", "unlimited"]);

    let (share, answer) = share_in(&world, "full");
    assert!((50.0..54.0).contains(&share) && answer.contains(" of 96 MiB") && !answer.contains("The pod"), "{answer}");
    let (share, answer) = share_in(&world, "cached");
    assert!(share < 4.0 && answer.contains("without 6"), "{answer}");
    let ranked = ask(&world, "exec -l app=web --top 1", "memory-limit");
    assert!(ranked.out.lines().nth(1).is_some_and(|row| row.starts_with("full ")), "{ranked:#?}");
    assert!(ranked.out.contains("2 pods: least") && ranked.out.contains("no memory limit is set"), "{ranked:#?}");
}

#[test]
#[ignore = "needs cgroup v2 and memory limits: make cgroup-v2"]
fn memory_limit_reads_a_privileged_app_and_says_when_the_limit_is_the_pods() {
    let world = World::without_ejob();
    let privileged = json!({"containers": [{"securityContext": {"privileged": true}}]});
    create_app(&world, "privileged", FILL_TMPFS, merge(limited_to("96Mi"), privileged));
    create_app(&world, "whole", FILL_TMPFS, json!({"resources": {"limits": {"memory": "96Mi"}}}));
    world.wait_until_logged_ready(&["privileged", "whole"]);
    for (pod, is_the_pods) in [("privileged", false), ("whole", true)] {
        let (share, answer) = share_in(&world, pod);
        assert!((50.0..54.0).contains(&share), "{pod}: {answer}");
        assert_eq!(answer.contains("The pod has 96 MiB for all its containers"), is_the_pods, "{pod}: {answer}");
    }
}

#[test]
#[ignore = "needs cgroup v2 and memory limits: make cgroup-v2"]
fn memory_limit_says_what_an_init_container_has_left_in_tmpfs() {
    let world = World::without_ejob();
    let init = json!({"name": "fill", "image": image(), "command": ["sh", "-c", FILL_TMPFS]});
    create_app(&world, "web", "true", merge(limited_to("96Mi"), json!({"initContainers": [init]})));
    world.wait_until_logged_ready(&["web"]);
    let (_, answer) = share_in(&world, "web");
    assert!(answer.contains("% or more of the limit") && answer.contains("have left 48 MiB in its tmpfs"), "{answer}");
}

#[test]
#[ignore = "needs cgroup v2 and memory limits: make cgroup-v2"]
fn the_recipes_read_an_app_in_a_user_namespace() {
    let world = World::without_ejob();
    create_app(&world, "web", FILL_TMPFS, merge(limited_to("96Mi"), json!({"hostUsers": false})));
    world.wait_until_logged_ready(&["web"]);
    assert_eq!(answers(ask(&world, "run --local pod/web -o json", "processes")), ["1 as user 0: sleep 3000\n"]);
    assert_eq!(answers(ask(&world, "exec pod/web -o json", "open-files")), ["3 open: 0 sockets, 2 pipes, 1 other\n"]);
    let (share, answer) = share_in(&world, "web");
    assert!((50.0..54.0).contains(&share), "{answer}");
}

#[test]
#[ignore = "needs cgroup v2 and memory limits: make cgroup-v2"]
fn a_hungry_recipe_refuses_a_pod_that_lacks_the_room() {
    let world = World::without_ejob();
    create_app(&world, "tight", FILL_TMPFS, limited_to("56Mi"));
    create_app(&world, "roomy", FILL_TMPFS, limited_to("96Mi"));
    world.wait_until_logged_ready(&["tight", "roomy"]);
    for (recipe, with_room) in [("jvm-threads", "no JVM runs"), ("python-stacks", "no Python process runs")] {
        for (pod, expected) in [("tight", "the app has less than that left under its limit"), ("roomy", with_room)] {
            let said = ask(&world, &format!("run --local pod/{pod}"), recipe).fails(1, "1 failed");
            assert!(said.contains(expected), "{recipe} in {pod}: {said}");
        }
    }
    let said = ask(&world, "exec pod/roomy", "jvm-profile").fails(1, "1 failed");
    assert!(said.contains("the app has less than that left under its limit"), "{said}");
    assert_eq!(world.pod("tight")["status"]["containerStatuses"][0]["restartCount"], 0);
}
