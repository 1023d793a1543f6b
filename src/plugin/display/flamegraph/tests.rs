use serde_json::{Value, json};

use super::Graph;
use crate::{
    api::{job::Job, raw::RawObject},
    plugin::display::report::Report,
};

fn said(pod: &str, log: &str) -> Value {
    json!({"pod": pod, "uid": pod, "outcome": "Succeeded", "reason": "Completed", "containers": [{"name": "ejob", "exitCode": 0, "log": log}]})
}

/// The picture, and the notes beside it.
fn draw(records: &[Value], diff: bool) -> Result<(String, String), String> {
    let job = Job::from(serde_json::from_str::<RawObject>(r#"{"metadata": {"name": "job"}}"#).unwrap());
    let (graph, mut svg) =
        (Graph::new(&Report::of_job(&job, serde_json::from_value(json!(records)).unwrap()), diff)?, Vec::new());
    graph.write(&mut svg).unwrap();
    Ok((String::from_utf8(svg).unwrap(), graph.notes.join("\n")))
}

/// What the pointer shows over each frame.
fn frames(svg: &str) -> Vec<&str> {
    let mut titles =
        Vec::from_iter(svg.split("<title>").skip(1).filter_map(|rest| Some(rest.split_once("</title>")?.0)));
    titles.sort_unstable();
    titles
}

#[test]
fn the_pods_stacks_are_added_up_and_each_function_is_one_frame() {
    let (svg, notes) =
        draw(&[said("a", "run 1\nrun2 2\nrun;step 3\n"), said("b", "run;step 4\r\n\nsampling...\n")], false).unwrap();
    assert_eq!(
        frames(&svg),
        ["all (10 samples, 100%)", "run (8 samples, 80.00%)", "run2 (2 samples, 20.00%)", "step (7 samples, 70.00%)"]
    );
    assert!(
        svg.contains(">2 pods, 10 samples<") && notes.contains("left out: 1, such as \"sampling...\" from b"),
        "{notes}"
    );
}

#[test]
fn a_name_stays_text() {
    let names = [
        "</script><script>alert(1)</script>",
        "]]>&\"'",
        "\u{1b}[2J\0\u{ffff}",
        "worker 7",
        "v 1.5",
        "# one",
        "#",
        ";;",
    ];
    let (svg, _) = draw(&[said("a", &names.map(|name| format!("{name} 1\n")).concat())], false).unwrap();
    assert_eq!((svg.matches("<script").count(), svg.matches("]]>").count()), (1, 2));
    assert!(!svg.contains(|it: char| it.is_control() && !"\n\t".contains(it) || it == '\u{ffff}'));
    assert!(
        frames(&svg).contains(&"all (8 samples, 100%)") && frames(&svg).contains(&"worker\u{a0}7 (1 samples, 12.50%)")
    );
}

#[test]
fn what_failed_or_was_cut_is_named_and_never_drawn_as_whole() {
    let (mut cut, mut failed) = (said("cut", "main;b 2\n"), said("failed", "main;c 50\n"));
    (cut["containers"][0]["logTruncated"], failed["outcome"]) = (json!(true), json!("Failed"));
    let (svg, _) = draw(&[said("a", "main;a 2\n"), cut.clone(), failed], false).unwrap();
    assert!(svg.contains(">2 pods, 4 samples (not every pod") && svg.contains(">failed: failed; cut: cut<"));
    assert!(frames(&svg).contains(&"[cut: only the end of the answer] (2 samples, 50.00%)"));
    assert!(draw(&[said("a", "main;a 2\n"), cut], true).unwrap_err().contains("two pods or more"));
}

#[test]
fn nothing_is_drawn_without_a_stack() {
    for log in ["", "no stacks here\n", "main 0\n", "main -1\nmain 99999999999999999999\n42\n"] {
        assert!(draw(&[said("a", log)], false).unwrap_err().contains("nothing was drawn"), "{log}");
    }
}

#[test]
fn a_diff_names_the_odd_pod_and_its_function() {
    let usual = ["a", "b", "c", "d"].map(|pod| said(pod, "main;serve 90\nmain;serve;parse 10\n"));
    let (svg, notes) =
        draw(&[&usual[..], &[said("slow", "main;serve 80\nmain;serve;parse 120\n")]].concat(), true).unwrap();
    assert_eq!(notes, "slow is least like the others, most of all in parse, called by serve: 110 samples more");
    assert!(svg.contains(">slow against 4 pods: 200 samples, against a mean of 100<"));
    assert!(frames(&svg).contains(&"parse (120 samples, 60.00%; +55.00%)"), "{:?}", frames(&svg));
}

#[test]
fn a_diff_sees_another_caller_and_is_not_stopped_by_an_idle_pod() {
    let logs =
        [("a", "m;a;copy 100"), ("b", "m;a;copy 103"), ("odd", "m;b;copy 100"), ("d", "m;a;copy 100"), ("idle", "")];
    let (_, notes) = draw(&logs.map(|(pod, log)| said(pod, log)), true).unwrap();
    assert_eq!(
        notes,
        "odd is least like the others, most of all in copy, called by b: 100 samples more\nno samples from idle"
    );
    assert!(draw(&[said("a", "m 5"), said("b", "m 5")], true).unwrap().1.starts_with("all pods are alike"));
}

#[test]
fn a_diff_compares_each_container_with_its_like() {
    let pod = |name, app: &str| {
        let container = |target, log| json!({"name": target, "target": target, "exitCode": 0, "log": log});
        let mut record = said(name, "");
        record["containers"] = json!([container("app", app), container("proxy", "proxy 300")]);
        record
    };
    let (_, notes) = draw(&[pod("a", "work 100"), pod("b", "work 100\nslow 40"), pod("c", "work 100")], true).unwrap();
    assert_eq!(notes, "b/app is least like the others, most of all in slow: 40 samples more");
}

#[test]
fn a_picture_of_very_many_frames_stays_small_and_says_what_it_leaves_out() {
    let log = String::from_iter(
        (0..4000).map(|number| format!("main;{number}{} 1\n", ";a_function_with_a_long_name".repeat(10))),
    );
    let (svg, _) = draw(&[said("a", &log)], false).unwrap();
    assert!(svg.len() < 5_000_000 && svg.contains("frames under 0.1% are left out"));
}
