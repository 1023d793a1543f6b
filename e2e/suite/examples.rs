//! Everything in `examples/` is run as it is written, but for the image.

use serde_json::json;

use crate::world::{World, image, text, time};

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
    let by_name =
        ["get", "ejobresults", "-l", "ejob.dev/job=first-job", "-o", "jsonpath={.items[*].results[*].outcome}"];
    assert_eq!(world.kubectl(&by_name, "").unwrap(), ["Succeeded"; 5].join(" "));
    let table = world.kubectl(&["get", "ejob"], "").unwrap();
    let words: Vec<_> = table.split_whitespace().collect();
    assert_eq!(words[..9], ["NAME", "STATUS", "MATCH", "SUCCEED", "FAILED", "RUNNING", "WAITING", "SKIPPED", "AGE"]);
    assert_eq!(words[9..17], ["first-job", "Succeeded", "5", "5", "0", "0", "0", "0"]);
}

#[test]
fn the_examples_for_web_pods_give_each_pods_answer() {
    let world = World::new();
    apply(&world, "web");
    world.running_pods(5);
    let examples = [("read-config", "workers=4\n"), ("list-connections", ":8080"), ("check-dependency", "reachable\n")];
    examples.iter().for_each(|(example, _)| apply(&world, example));
    for (example, answer) in examples {
        let job = world.job(example);
        job.ends(json!({"succeeded": 5}));
        job.results().iter().for_each(|it| assert!(text(&it["containers"][0]["log"]).contains(answer), "{it}"));
    }
}

#[test]
fn a_stateful_set_is_signalled_in_reverse_behind_a_canary() {
    let world = World::new();
    apply(&world, "db");
    world.running_pods(3);
    apply(&world, "reload-in-reverse");
    let job = world.job("reload-in-reverse");
    job.ends(json!({"succeeded": 3}));
    let canary_ended = time(&job.result("db-2")["containers"][0]["finishedAt"]);
    for pod in ["db-0", "db-1"] {
        assert!(canary_ended <= time(&job.result(pod)["containers"][0]["startedAt"]));
    }
    assert_eq!(job.seen().most_in_flight, 2);
    for pod in ["db-0", "db-1", "db-2"] {
        assert_eq!(world.kubectl(&["logs", pod, "-c", "db"], "").unwrap(), "reloaded\n");
    }
}
