//! `--repeat`, and `-o flamegraph`.

use std::fs;

use serde_json::{Value, json};

use super::{Fleet, locked_down, result};
use crate::world::{World, eventually, image, items, plugin::spawn, text};

/// Sets `n` to the number of the sample, from 1.
const COUNT: &str = "echo >>/tmp/count; n=$(wc -l </tmp/count)";

fn samples(result: &Value, field: &str) -> Value {
    items(&result["containers"][0]["samples"]).iter().map(|sample| sample[field].clone()).collect()
}

#[test]
fn pods_are_grouped_by_what_their_samples_have_in_common() {
    let fleet = Fleet::of(3);
    let script = r#"printf 'busy\n at %s\n\nidle\n at poll\n' "$(cat /proc/sys/kernel/random/uuid)"
        [ $(hostname) != web-1 ] || printf '\nstuck\n at lock\n'"#;
    let out = fleet.exec("--repeat 3 --every 3s", script).succeeds();
    let (usual, odd) = out.split_once("1 pod said: web-1").unwrap();
    assert!(usual.starts_with("2 pods said: web-0, web-2") && usual.contains("that came and went: 3"), "{out}");
    assert!(odd.contains("    stuck\n     at lock\n") && !usual.contains("stuck") && !out.contains("busy"), "{out}");
    let spread = fleet.exec("--repeat 2 --every 1ms --parallelism 2 --diff", script);
    assert!(spread.err.contains("add --parallelism 3") && spread.out.matches("busy").count() == 6, "{spread:#?}");
    fleet.is_as_it_was();
}

#[test]
fn top_ranks_by_the_rate_and_gives_none_for_a_counter_that_was_reset() {
    let fleet = Fleet::of(3);
    let script = format!(
        "{COUNT}; case $(hostname) in web-0) echo 900M ;; web-1) echo $((n + 10))M ;; *) echo $((n == 3 ? 1 : 500 + n))M ;; esac"
    );
    let out = fleet.exec("--repeat 3 --every 3s --top 2", &script).succeeds();
    let rows = Vec::from_iter(out.lines().skip(1).take(2).map(|row| Vec::from_iter(row.split_whitespace())));
    assert_eq!([rows[0][0], rows[0][2], rows[0][3], rows[1][0], rows[1][4]], ["web-1", "11M", "13M", "web-0", "0"]);
    assert!(out.contains("gave no rate to compare: web-2") && out.contains("reset"), "{out}");
}

#[test]
fn every_sample_is_kept_with_its_time_and_all_go_through_one_stream_and_one_toolbox() {
    let fleet = Fleet::in_world(World::without_ejob(), &[locked_down()]);
    let flags = format!("--image {} --repeat 3 --every 200ms", image());
    let script = format!("{COUNT}; echo $n; echo $PPID >&2; [ $n != 2 ]");
    let ended = fleet.exec(&format!("{flags} -o json --output-dir out"), &script);
    let result = result(&ended);
    assert!(ended.code == Some(1) && text(&result["message"]).contains("1 of 3 samples failed"), "{ended:#?}");
    assert_eq!(
        json!([samples(&result, "stdout"), samples(&result, "exitCode")]),
        json!([["1\n", "2\n", "3\n"], [0, 1, 0]])
    );
    let (times, parents) = (samples(&result, "time"), samples(&result, "stderr"));
    assert!(items(&times).is_sorted_by(|a, b| text(a) < text(b)) && parents[0] == parents[2], "{result}");

    let mut files =
        Vec::from_iter(fs::read_dir(fleet.folder.path().join("out/web-0")).unwrap().map(|it| it.unwrap().path()));
    files.retain(|path| path.extension().is_some_and(|it| it == "out"));
    files.sort();
    assert_eq!(Vec::from_iter(files.iter().map(|path| fs::read_to_string(path).unwrap())), ["1\n", "2\n", "3\n"]);
    let sheet = fleet.exec(&format!("{flags} -o csv"), "echo =1").out;
    assert_eq!(
        Vec::from_iter((1..=3).map(|n| sheet.matches(&format!(r#""'=1","{n}","20"#)).count())),
        [1, 1, 1],
        "{sheet}"
    );
    assert_eq!(items(&fleet.world.pod("web-0")["spec"]["ephemeralContainers"]).len(), 1);
}

#[test]
fn ctrl_c_shows_the_samples_so_far_and_a_sample_that_hangs_is_stopped() {
    let fleet = Fleet::of(1);
    let script = format!("{COUNT}; echo $n; [ $n -lt 3 ] || sleep 711");
    let running = fleet.start("--repeat 100 --every 100ms -o json", &script);
    eventually("the third sample runs", || fleet.in_pod("ps -o args").lines().any(|line| line == "sleep 711"));
    running.process.signal("INT");
    let cancelled = result(&running.end());
    assert_eq!(json!([cancelled["reason"], samples(&cancelled, "stdout")]), json!(["Cancelled", ["1\n", "2\n"]]));
    let timed_out = result(&fleet.exec("--repeat 2 --pod-timeout 2 -o json", &script));
    assert_eq!(json!([timed_out["reason"], timed_out["stopped"]]), json!(["PodTimeout", true]));
    assert!(!fleet.runs("sleep 711"));
    assert_eq!(result(&fleet.exec("--repeat 2 -o json", "kill -9 $PPID"))["reason"], "Interrupted");
    fleet.is_as_it_was();
}

#[test]
fn samples_from_before_and_after_a_restart_give_no_rate() {
    let app = json!({"command": ["sh", "-c", "until [ -e /tmp/end ]; do sleep 0.1; done"]});
    let fleet = Fleet::in_world(World::without_ejob(), &[json!({"shareProcessNamespace": true, "containers": [app]})]);
    // In a shared PID namespace the toolbox outlives the app, and could go on taking samples.
    let script = format!("{COUNT}; echo $n; [ $n != 3 ] || touch $TARGET_ROOT/tmp/end");
    let ended = fleet.exec(&format!("--image {} --repeat 100 --every 500ms --top 1", image()), &script);
    assert!(ended.code == Some(1) && !ended.out.contains("A MINUTE") && ended.out.contains("restarted"), "{ended:#?}");
}

#[test]
fn one_graph_has_all_pods_names_the_one_that_failed_and_finds_the_odd_one() {
    let fleet = Fleet::in_world(World::new(), &vec![json!({}); 4]);
    let script = "echo 'main;<b>serve 10'; echo noise
        case $(hostname) in web-2) echo 'main;compress 30' ;; web-3) echo broken; exit 3 ;; esac";
    let job = fleet.world.ask("-l app=web --name stacks -o flamegraph", script);
    for ended in [job, fleet.world.plugin("results stacks -o flamegraph"), fleet.exec("-o flamegraph", script)] {
        assert!(ended.err.contains("left out: 3, such as \"noise\"") && ended.err.contains("broken"), "{ended:#?}");
        let svg = ended.fails(1, "1 failed");
        for expected in ["3 pods, 60 samples", "failed: web-3", "&lt;b&gt;serve (30 samples, 50.00%)"] {
            assert!(svg.starts_with("<?xml") && svg.contains(expected) && !svg.contains("<b>"), "{expected}: {svg}");
        }
    }
    let compared = fleet.exec("--pods web-0,web-1,web-2 -o flamegraph --diff", script);
    assert!(compared.code == Some(0) && compared.out.contains("web-2 against 2 pods"), "{compared:#?}");
    assert!(
        compared
            .err
            .contains("web-2 is least like the others, most of all in compress, called by main: 30 samples more")
    );
    assert!(fleet.exec("-o flamegraph", "echo hello").fails(1, "no answer has a folded stack").is_empty());
}

#[test]
fn a_graph_has_all_of_a_long_answer_or_says_that_it_is_cut() {
    let fleet = Fleet::of(1);
    let script = "seq 20000 | sed 's/.*/main;part&x 1/'";
    let whole = fleet.exec("-o flamegraph", script);
    assert!(whole.code == Some(0) && whole.out.contains(">1 pod, 20000 samples<"), "{whole:#?}");
    let words = format!("run --local pod/web-0 --tail-bytes 1000 -o flamegraph --image {} --sh", image());
    let cut = spawn(&mut fleet.command(&words, &[script])).end();
    assert!(cut.out.contains("[cut: only the end of the answer]") && cut.err.contains("cut: web-0"), "{cut:#?}");
}
