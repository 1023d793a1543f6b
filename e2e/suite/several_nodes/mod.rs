//! Tests that need two workers, and a way to cut the power of one. `make kind` gives them a cluster of their own.

mod headings;
mod limits;
mod lost_worker;
mod power;
mod takeover;

use serde_json::{Value, json};

use crate::world::{HELD, World, merge, name};

/// The names of the cluster's two workers.
fn workers(world: &World) -> [String; 2] {
    let nodes = world.api.list("/api/v1/nodes?labelSelector=!node-role.kubernetes.io%2Fcontrol-plane");
    let names: Vec<String> = nodes.iter().map(|node| name(node).into()).collect();
    names.try_into().unwrap_or_else(|names| panic!("this needs two workers, not {names:?}. Run `make kind`."))
}

/// Starts the pods a-0, a-1 and so on on the first worker, and b-0, b-1 and so on on the second. Returns the workers.
fn pods_on_each_worker(world: &World, count: usize, spec: Value) -> [String; 2] {
    let workers = workers(world);
    for (prefix, worker) in ["a", "b"].iter().zip(&workers) {
        let spec = merge(spec.clone(), json!({"nodeName": worker}));
        for number in 0..count {
            world.create_pod(&format!("{prefix}-{number}"), json!({"spec": spec}));
        }
    }
    world.running_pods(2 * count);
    workers
}

/// `HELD`, after leaving the mark that `has_begun` looks for.
fn marked_and_held() -> String {
    format!("touch /proc/1/root/tmp/begun; {HELD}")
}

fn has_begun(world: &World, pod: &str) -> bool {
    let script = "if [ -e /tmp/begun ]; then echo yes; fi";
    world.kubectl(&["exec", pod, "-c", "app", "--", "sh", "-c", script], "").unwrap() == "yes\n"
}
