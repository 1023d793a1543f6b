use serde_json::{Value, json};

use super::{
    formats::{Format, View, write},
    grouped::Screen,
    report::Report,
    terminal,
};
use crate::api::{job::Job, raw::RawObject};

fn said(pod: &str, log: &str) -> Value {
    let container = json!({"name": "ejob-1", "exitCode": 0, "log": log});
    json!({"pod": pod, "uid": pod, "outcome": "Succeeded", "reason": "Completed", "containers": [container]})
}

fn shown(records: Vec<Value>, view: View) -> String {
    let status = json!({"phase": "Running", "match": 600, "succeeded": 499, "failed": 2});
    let job = json!({"metadata": {"name": "job", "namespace": "shop"}, "status": status}).to_string();
    let job = Job::from(serde_json::from_str::<RawObject>(&job).unwrap());
    let mut out = Vec::new();
    write(&mut out, Screen::default(), &Report::of_job(&job, serde_json::from_value(records.into()).unwrap()), &view)
        .unwrap();
    String::from_utf8(out).unwrap()
}

fn view(show_failed: bool, diff: bool, output: Option<Format>) -> View {
    View { show_failed, diff, output, ..View::default() }
}

fn fleet() -> Vec<Value> {
    let refused = |pod: &str| {
        json!({
            "pod": pod, "uid": pod, "outcome": "Failed", "reason": "Refused", "message": format!("{pod} is forbidden"),
        })
    };
    let mut cut = said("web-9", "a\nb\nworkers=8\n");
    cut["containers"][0]["logTruncated"] = json!(true);
    let usual = (10..507).rev().map(|number| said(&format!("web-{number}"), "a\nb\nworkers=4\n"));
    [refused("web-1"), refused("web-2"), cut, said("web-8", "")].into_iter().chain(usual).collect()
}

#[test]
fn the_last_column_of_a_table_is_wrapped_between_words() {
    let rows = [["NAME", "ANSWERS"], ["disk", "Who is filling up? Sums the files"]].map(|row| row.map(String::from));
    let at = |width| {
        let mut out = Vec::new();
        terminal::table(&mut out, &rows, width).unwrap();
        String::from_utf8(out).unwrap()
    };
    assert_eq!(at(None), "NAME   ANSWERS\ndisk   Who is filling up? Sums the files\n");
    assert_eq!(at(Some(32)), "NAME   ANSWERS\ndisk   Who is filling up? Sums\n       the files\n");
    assert_eq!(at(Some(24)), "NAME\n    ANSWERS\ndisk\n    Who is filling up?\n    Sums the files\n");
}

#[test]
fn answers_are_grouped_with_the_odd_ones_last() {
    let expected = "\
497 pods said: web-10, web-11, web-12 and 494 more
    a
    b
    workers=4

1 pod said: web-8
    (no output)

1 pod said: web-9
  cut: only the end is shown
    a
    b
    workers=8

2 pods failed (Refused): web-1, web-2
  in web-1: web-1 is forbidden

Output was cut in 1 pod; --tail-bytes keeps up to 65536. For all of it:
    kubectl ejob logs -n shop job

job job has not finished: 501 of 600 pods have answered; a new container stays in the spec of 499 pods
";
    assert_eq!(shown(fleet(), view(false, false, None)), expected);
}

#[test]
fn a_diff_is_against_the_commonest_answer() {
    let diff = shown(fleet(), view(false, true, None));
    assert!(diff.contains("shown\n    a\n    b\n  - workers=4\n  + workers=8\n\n"), "{diff}");
}

#[test]
fn a_log_that_was_not_kept_is_neither_the_commonest_answer_nor_an_empty_one() {
    let mut records = ["a", "b", "c"].map(|pod| said(pod, "")).to_vec();
    records.iter_mut().for_each(|it| it["containers"][0] = json!({"name": "c", "exitCode": 0, "logError": "no room"}));
    records.extend([said("d", "x\n"), said("e", "x\n"), said("f", "x\n\n")]);
    let diff = shown(records, view(false, true, None));
    let expected = "3 pods succeeded: a, b, c\n  log: no room\n    (no log was kept)\n\n2 pods said: d, e\n    x\n\n\
        1 pod said: f\n    x\n  + \n\nOutput was cut in 3 pods. For all";
    assert!(diff.starts_with(expected), "{diff}");
}

#[test]
fn failed_narrows_every_format() {
    for format in [None, Some(Format::Wide), Some(Format::Json), Some(Format::Yaml)] {
        let failed = shown(fleet(), view(true, false, format));
        assert!(failed.contains("web-2") && !failed.contains("workers") && !failed.contains("was cut"), "{failed}");
    }
}

#[test]
fn no_field_of_a_result_reaches_the_terminal_as_a_control_and_data_loses_nothing() {
    let texts = [
        "\x1b]0;title\x07\x1b[2J\r\u{9b}\x7f\0\u{202e}",
        "a\n\u{202e}b\n",
        "a\n\u{85}\u{9b}2J\n",
        "\u{2066}",
        " a\n\n",
        "no",
        "1e3",
    ];
    for text in texts {
        let container = json!({"name": text, "exitCode": 1, "log": text, "terminationMessage": text, "logError": text});
        let record = json!({
            "pod": text, "uid": text, "node": text, "outcome": "Failed", "reason": text, "message": text,
            "containers": [container, container],
        });
        for (diff, format) in [
            (false, None),
            (true, None),
            (false, Some(Format::Wide)),
            (false, Some(Format::Json)),
            (false, Some(Format::Yaml)),
        ] {
            let out = shown(vec![said("a", "x"), said("b", "x"), record.clone()], view(false, diff, format));
            assert!(!out.contains(terminal::is_active), "{out:?}");
            if matches!(format, Some(Format::Json | Format::Yaml)) {
                let data: Value = serde_saphyr::from_str(&out).unwrap();
                assert!(data["results"].as_array().unwrap().contains(&record), "{out}");
            }
        }
    }
}

#[test]
fn an_answer_cannot_pass_for_a_heading() {
    let out = shown(vec![said("a", "\n9 pods said: b\n")], view(false, false, None));
    assert_eq!(out.lines().filter(|line| line.starts_with(|it: char| it.is_ascii_digit())).count(), 1, "{out}");
}

#[test]
fn a_warning_sets_its_pods_apart_and_is_in_the_data() {
    let mut warned = said("b", "x");
    warned["message"] = json!("target container: app; warning: PID 1 is another's");
    let records = vec![said("a", "x"), warned];
    let expected =
        "1 pod said: a\n    x\n\n1 pod said: b\n  target container: app\n  warning: PID 1 is another's\n    x\n";
    assert!(shown(records.clone(), view(false, false, None)).starts_with(expected));
    let data: Value = serde_json::from_str(&shown(records, view(false, false, Some(Format::Json)))).unwrap();
    assert_eq!(data["results"][1]["warnings"], json!(["PID 1 is another's"]));
    assert_eq!(data["missingResults"], 499);
}

#[test]
fn a_command_that_ends_before_its_reported_start_took_no_time() {
    let mut quick = said("a", "x");
    quick["containers"][0]["startedAt"] = json!("2026-01-01T00:00:01Z");
    quick["containers"][0]["finishedAt"] = json!("2026-01-01T00:00:00Z");
    let table = shown(vec![quick], view(false, false, Some(Format::Wide)));
    assert!(table.contains(" 0s "), "{table}");
}
