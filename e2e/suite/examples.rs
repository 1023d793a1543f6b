//! Everything in `examples/` is run as it is written, but for the image.

use serde_json::json;

use crate::world::{World, text, time};

#[test]
fn the_examples_for_web_pods_give_each_pods_answer() {
    let world = World::new();
    world.apply_example("web");
    world.running_pods(5);
    let examples = [("read-config", "workers=4\n"), ("list-connections", ":8080"), ("check-dependency", "reachable\n")];
    examples.iter().for_each(|(example, _)| world.apply_example(example));
    for (example, answer) in examples {
        let job = world.job(example);
        job.ends(json!({"succeeded": 5}));
        job.results().iter().for_each(|it| assert!(text(&it["containers"][0]["log"]).contains(answer), "{it}"));
    }
}

#[test]
fn a_stateful_set_is_signalled_in_reverse_as_each_stays_ready() {
    let world = World::new();
    world.apply_example("db");
    world.running_pods(3);
    world.apply_example("reload-in-reverse");
    let job = world.job("reload-in-reverse");
    job.ends(json!({"succeeded": 3}));
    for [earlier, later] in [["db-2", "db-1"], ["db-1", "db-0"]] {
        let [ended, started] = [(earlier, "finishedAt"), (later, "startedAt")]
            .map(|(pod, field)| time(&job.result(pod)["containers"][0][field]));
        // The probe needs 3 s to notice a fault.
        assert!(started.duration_since(ended).as_secs() >= 3);
    }
    assert_eq!(job.seen().most_in_flight, 1);
    for pod in ["db-0", "db-1", "db-2"] {
        assert_eq!(world.kubectl(&["logs", pod, "-c", "db"], "").unwrap(), "reloaded\n");
    }
}
