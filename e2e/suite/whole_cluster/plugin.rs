//! What the plugin makes of what a cluster has installed.

use serde_json::json;

use crate::world::{
    World, image, install, operator,
    plugin::{self, spawn},
};

#[test]
fn the_plugin_needs_nothing_installed_and_finds_the_group_that_is() {
    let mut world = World::alone_with_nothing();
    world.running_pod("web", json!({}));
    let namespace = world.namespace.clone();
    let ask = |flags: &[&str]| {
        let mut command = plugin::command();
        spawn(
            command
                .args(["run", "-n", &namespace, "pod/web", "--image", &image()])
                .args(flags)
                .args(["--", "hostname"]),
        )
        .end()
    };
    ask(&[]).fails(2, "not installed in this cluster. Add --local");
    assert!(ask(&["--dry-run"]).fails(0, "--local").contains("entered"));
    assert!(ask(&["--local"]).succeeds().starts_with("1 pod said: web\n    web\n"));
    world.plugin("results job").fails(2, "not installed");

    for group in ["apps.kruise.io", "ejob.dev"] {
        install(&operator::manifests(&["--api-group", group]));
        let manifest = plugin::json(&ask(&["--dry-run", "-o", "json"]).succeeds());
        assert_eq!(manifest["apiVersion"], format!("{group}/v1alpha1"));
    }
    world.operator.start();
    assert!(ask(&[]).succeeds().starts_with("1 pod said: web\n    web\n"));
}
