//! Everything in `examples/` is run as it is written, but for the image.

use serde_json::json;

use crate::world::{World, image, text};

fn apply(world: &World, example: &str) {
    let manifest = std::fs::read_to_string(format!("{}/examples/{example}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    world.kubectl(&["apply", "-f", "-"], &manifest.replace("busybox:1.37", &image())).unwrap();
}

#[test]
fn the_first_job_runs_under_an_operator_started_with_no_flags() {
    let mut world = World::alone();
    world.operator.flags.clear();
    world.operator.start();
    apply(&world, "web");
    let pods = world.running_pods(5);
    apply(&world, "first-job");
    world.kubectl(&["wait", "--for=condition=Finished", "ejob/first-job", "--timeout=90s"], "").unwrap();
    let job = world.job("first-job");
    job.ends(json!({"succeeded": 5}));
    for pod in pods {
        let answer = job.result(text(&pod["metadata"]["name"]))["containers"][0]["terminationMessage"].take();
        assert_eq!(answer, format!("httpd at {}, workers=4\n", text(&pod["status"]["podIP"])));
    }
    let table = world.kubectl(&["get", "ejob"], "").unwrap();
    let words: Vec<_> = table.split_whitespace().collect();
    assert_eq!(words[..9], ["NAME", "STATUS", "MATCH", "SUCCEED", "FAILED", "RUNNING", "WAITING", "SKIPPED", "AGE"]);
    assert_eq!(words[9..17], ["first-job", "Succeeded", "5", "5", "0", "0", "0", "0"]);
}
