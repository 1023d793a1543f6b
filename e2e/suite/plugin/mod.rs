//! `kubectl ejob`, with the operator and without.

mod afterwards;
mod habits;
mod running;

use serde_json::json;

use crate::world::World;

/// The command that prints what `fleet` gave each pod, and fails where that is nothing.
const ASK: &str = r"tr '\0' '\n' </proc/1/environ | grep ^ANSWER=.";

/// web-0, web-1 and so on.
fn fleet(world: &World, answers: &[&str]) {
    for (number, answer) in answers.iter().enumerate() {
        let env = json!([{"name": "ANSWER", "value": answer}]);
        world.create_pod(&format!("web-{number}"), json!({"spec": {"containers": [{"env": env}]}}));
    }
    world.running_pods(answers.len());
}
