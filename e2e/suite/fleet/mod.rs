//! One question for many namespaces.

mod choosing;
mod cluster_jobs;

use serde_json::{Value, json};

use crate::world::{
    World, items,
    plugin::{self, Ended, Running, json, spawn},
    text,
};

/// Namespaces that have a label of their own. Their pods have it too.
struct Spaces {
    worlds: Vec<World>,
    label: String,
}

impl Spaces {
    fn new(count: usize) -> Spaces {
        let first = World::new();
        let mut spaces = Spaces { label: first.namespace.clone(), worlds: vec![first] };
        (1..count).for_each(|_| spaces.worlds.push(spaces.worlds[0].beside()));
        spaces.worlds.iter().for_each(|world| spaces.relabel(world, true));
        spaces
    }

    fn relabel(&self, world: &World, is_ours: bool) {
        let labels = json!({"metadata": {"labels": {"fleet": is_ours.then_some(&self.label)}}});
        world.api.patch(&format!("/api/v1/namespaces/{}", world.namespace), labels);
    }

    fn create_pod(&self, world: &World, name: &str, spec: Value) {
        world.create_pod(name, json!({"metadata": {"labels": {"fleet": self.label}}, "spec": spec}));
    }

    /// With no `-n`. In `words`, `OURS` stands for the label.
    fn start(&self, words: &str, last: &[&str]) -> Running {
        let words = words.replace("OURS", &format!("fleet={}", self.label));
        spawn(plugin::command().args(words.split_whitespace()).args(last))
    }

    fn plugin(&self, words: &str) -> Ended {
        self.start(words, &[]).end()
    }

    /// Each result as `INDEX/POD Outcome`, where the index is that of its namespace.
    fn outcomes(&self, out: &str) -> Vec<String> {
        let outcome = |it: &Value| {
            let index = self.worlds.iter().position(|world| it["namespace"] == *world.namespace).unwrap();
            format!("{index}/{} {}", text(&it["pod"]), text(&it["outcome"]))
        };
        let mut all: Vec<_> = items(&json(out)["results"]).iter().map(outcome).collect();
        all.sort();
        all
    }
}
