//! `kubectl ejob`, with the operator and without.

mod afterwards;
mod connecting;
mod habits;
mod kubectl_proxy;
mod login;
mod right_pod;
mod right_process;
mod running;
mod whole_answer;

use serde_json::json;

use crate::world::{
    World, image,
    plugin::{Ended, spawn},
};

/// The command that prints what `fleet` gave each pod, and fails where that is nothing.
const ASK: &str = r"tr '\0' '\n' </proc/1/environ | grep ^ANSWER=.";

/// Runs it without the operator and with it, side by side. `last` follows the flags as it is.
fn both_ways(world: &World, words: &str, last: &[&str]) -> [Ended; 2] {
    let start = |how| spawn(world.plugin_command(&format!("run --image {} {words} {how}", image()), None).args(last));
    ["--local", ""].map(start).map(|running| running.end())
}

/// web-0, web-1 and so on.
fn fleet(world: &World, answers: &[&str]) {
    for (number, answer) in answers.iter().enumerate() {
        let env = json!([{"name": "ANSWER", "value": answer}]);
        world.create_pod(&format!("web-{number}"), json!({"spec": {"containers": [{"env": env}]}}));
    }
    world.running_pods(answers.len());
}
