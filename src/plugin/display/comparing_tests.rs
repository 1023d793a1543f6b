//! Masks, `--expect-same`, `--top`, `-o csv`, and what a heading says of its pods.

use std::sync::Arc;

use clap::{Args, FromArgMatches};
use serde_json::json;

use super::{
    formats::{View, write},
    grouped::Screen,
    reading::Reading,
    report::Report,
    traits::Traits,
};
use crate::api::{
    job::Job,
    page::{Record, Streams},
    raw::RawObject,
};

/// Pods web-0, web-1 and so on, two to a node, that have all succeeded with these answers.
fn report<T: AsRef<str>>(answers: impl IntoIterator<Item = T>) -> Report {
    let record = |(number, log): (usize, T)| {
        let container = json!({"name": "ejob-1", "exitCode": 0, "log": log.as_ref()});
        let record = json!({
            "pod": format!("web-{number}"), "uid": number.to_string(), "node": format!("node-{}", number / 2),
            "outcome": "Succeeded", "reason": "Completed", "containers": [container],
        });
        serde_json::from_value::<Record>(record).unwrap()
    };
    let status = json!({"phase": "Succeeded", "completionTime": "2026-01-01T00:00:00Z"});
    let job = json!({"metadata": {"name": "job", "namespace": "shop"}, "status": status}).to_string();
    let job = Job::from(serde_json::from_str::<RawObject>(&job).unwrap());
    Report::of_job(&job, answers.into_iter().enumerate().map(record).collect())
}

fn shown(report: &mut Report, flags: &str) -> String {
    let command = Reading::augment_args(View::augment_args(clap::Command::new("").no_binary_name(true)));
    let (matches, mut out) = (command.get_matches_from(flags.split_whitespace()), Vec::new());
    report.reading = Reading::from_arg_matches(&matches).unwrap();
    write(&mut out, Screen::default(), report, &View::from_arg_matches(&matches).unwrap()).unwrap();
    String::from_utf8(out).unwrap()
}

/// As if the logs had come through `exec`, with these digests.
fn through_exec(mut report: Report, digests: &[&str]) -> Report {
    for (record, digest) in report.results.iter_mut().zip(digests) {
        let (stdout, sha256) = (record.containers[0].log.take().unwrap(), digest.to_string());
        record.containers[0].streams = Some(Arc::new(Streams { stdout, sha256, ..Streams::default() }));
    }
    report
}

#[test]
fn masks_join_answers_that_differ_only_in_what_they_match() {
    let report = &mut report(["web-0 at 10.0.0.1, pid 7; peer web-01", "web-1 at 10.0.0.12, pid 81; peer web-01"]);
    for (uid, address) in [("0", "10.0.0.1"), ("1", "10.0.0.12")] {
        report.traits.insert(uid.into(), Traits { addresses: vec![address.into()], ..Traits::default() });
    }
    let out = shown(report, r"--mask-pod --mask pid\s\d+ --mask z* --expect-same");
    assert!(out.starts_with("2 pods said: web-0, web-1\n    <pod> at <address>, <masked>; peer web-01\n"), "{out}");
    assert!(report.verdict().is_ok());
    assert!(shown(report, "--mask-pod --expect-same -o json").contains("web-1 at 10.0.0.12"));
    assert!(report.verdict().is_err_and(|it| it.code == 1 && it.message.contains("gave 2 answers")));
}

#[test]
fn a_mask_neither_parts_equal_answers_nor_joins_those_that_differ_unseen() {
    assert!(
        shown(&mut report(["web-0 web-1"; 2]), "--mask-pod").starts_with("2 pods said: web-0, web-1\n    web-0 web-1")
    );
    let report = &mut through_exec(report(["web-0", "web-1"]), &["a", "b"]);
    assert!(shown(report, "--mask-pod").starts_with("2 pods said"));
    report.results.iter_mut().for_each(|record| record.containers[0].log_truncated = true);
    assert!(shown(report, "--mask-pod").starts_with("1 pod said"));
}

#[test]
fn one_answer_is_not_taken_for_granted_where_not_all_of_it_was_seen() {
    let passes = |mut report: Report, change: fn(&mut Report)| {
        change(&mut report);
        shown(&mut report, "--expect-same");
        report.verdict().is_ok()
    };
    let cut = |it: &mut Report| it.results.iter_mut().for_each(|record| record.containers[0].log_truncated = true);
    assert!(passes(report(["a", "a"]), |it| it.results[0].message = "warning: odd; target container: app".into()));
    assert!(passes(through_exec(report(["a", "a"]), &["x", "x"]), cut));
    assert!(!passes(through_exec(report(["a", "a"]), &["x", "y"]), cut));
    assert!(!passes(report(["a", "a"]), cut));
    assert!(!passes(report(["\u{fffd}", "\u{fffd}"]), |_| {}));
    assert!(!passes(report(["a"]), |it| it.results[0].containers[0].log = None));
    assert!(!passes(report(["a"]), |it| it.missing = 1));
    assert!(!passes(report([""; 0]), |_| {}));
}

#[test]
fn pods_whose_targets_differ_in_name_share_a_group_that_names_them_all() {
    let report = &mut report(["a"; 3]);
    (report.results[0].message, report.results[1].message) =
        ("target container: app".into(), "target container: db".into());
    assert!(shown(report, "").contains("web-2\n  target container: app in 1 pod, db in 1 pod\n    a\n"));
}

#[test]
fn the_largest_numbers_come_first_and_the_rest_are_not_dropped() {
    let answers = ["900K\t/tmp\n", "1.5G\t/tmp\n", "0", "2048 kB", "12Mi", "n/a", "250ms", "1,024", "1\n2", "NaN"];
    let out = shown(&mut report(answers), "--top 2");
    let expected = "\
POD     NODE     ANSWER
web-1   node-0   1.5G /tmp
web-4   node-2   12Mi

5 pods: least 0, median 2048 kB, 99th percentile 1.5G, greatest 1.5G
    1.5G        ######## 1
    0 to 12Mi   ############################## 4

1 pod gave no number to compare: web-5
    n/a
";
    assert!(out.starts_with(expected) && out.matches("gave no number").count() == 5, "{out}");
    assert!(shown(&mut report(["250m", "-3", "1"]), "--top 1").contains("least -3, median 250m, 99th percentile 1,"));
}

#[test]
fn numbers_are_ranked_by_their_units_and_never_by_their_digits_alone() {
    let ranked = |answers: [&str; 3]| {
        let out = shown(&mut report(answers), "--top 3");
        let rows = out.lines().filter_map(|line| Some(line.split_once("node-")?.1.split_once("   ")?.1.to_owned()));
        Vec::from_iter(rows).join(" > ")
    };
    for (answers, expected) in [
        (["900 B/s", "20 MiB/s", "1GiB/min"], "20 MiB/s > 1GiB/min > 900 B/s"),
        (["5 min", "2 days", "0"], "2 days > 5 min > 0"),
        (["1 hour, 30 minutes", "70 min", "1 h 5 min"], "1 hour, 30 minutes > 70 min > 1 h 5 min"),
        (["1m30s", "100s", "1h2m"], "1h2m > 100s > 1m30s"),
        (["1 file", "30 files", "4 files"], "30 files > 4 files > 1 file"),
        (["9 a.log", "12 /var/b", "10\tcache"], "12 /var/b > 10 cache > 9 a.log"),
        // The odd one is listed as not comparable.
        (["900 kbit", "20 Mbit", "30 Mbit"], "30 Mbit > 20 Mbit"),
        (["3 MiB", "900 MiB/s", "4 MiB"], "4 MiB > 3 MiB"),
        (["30s", "5m", "40s"], "40s > 30s"),
        (["900", "2 min", "3 min"], "3 min > 2 min"),
        (["900", "2 fortnights", "800"], "900 > 800"),
    ] {
        assert_eq!(ranked(answers), expected);
    }
}

#[test]
fn a_warning_on_standard_error_leaves_a_number_in_the_ranking() {
    let mut report = through_exec(report(["1M", "900M"]), &["a", "b"]);
    Arc::make_mut(report.results[1].containers[0].streams.as_mut().unwrap()).stderr = "a warning\n".into();
    assert!(shown(&mut report, "--top 1").contains("web-1   node-0   900M a warning\n"));
}

#[test]
fn at_80_columns_no_line_of_a_ranking_is_broken() {
    let answers = (1..=12).map(|number| format!("{number}000000 KiB resident, 1234567 KiB anonymous, processes: 12"));
    let (mut report, mut out) = (report(answers), Vec::new());
    report.reading.top = 3.try_into().ok();
    write(&mut out, Screen { has_colour: false, width: Some(80) }, &report, &View::default()).unwrap();
    let out = String::from_utf8(out).unwrap();
    assert!(out.lines().all(|line| line.chars().count() <= 80) && out.contains("\n  greatest 12000000 KiB\n"), "{out}");
}

#[test]
fn a_cell_that_a_spreadsheet_would_run_is_plain_text() {
    let out = shown(&mut report(["=cmd|'/c calc'!A0", " @x", "-1+1", "-1.5", "a;=b\n\"c\"\x1b"]), "-o csv");
    let mut rows = csv::Reader::from_reader(out.as_bytes());
    assert_eq!(Vec::from_iter(rows.headers().unwrap())[1..3], ["namespace", "pod"]);
    let cells: Vec<_> = rows.records().map(|row| row.unwrap()).map(|row| format!("{} {}", &row[1], &row[9])).collect();
    assert_eq!(
        cells,
        ["'=cmd|'/c calc'!A0", "' @x", "'-1+1", "-1.5", "a;=b\n\"c\"\\x1b"].map(|it| format!("shop {it}"))
    );
}

#[test]
fn a_heading_names_what_sets_its_pods_apart() {
    let odd = |pods: usize, odd: &[usize]| report((0..pods).map(|it| if odd.contains(&it) { "odd" } else { "usual" }));
    assert!(shown(&mut odd(30, &[14, 15]), "").contains("2 pods said (all on node-7): web-14, web-15\n"));
    for (pods, these) in [(30, &[14][..]), (30, &[13, 14]), (4, &[0, 1])] {
        assert!(!shown(&mut odd(pods, these), "").contains('('), "{these:?}");
    }
    let report = &mut odd(40, &[0, 2, 4, 6]);
    for number in 0..40 {
        let image = if number < 8 { "app:2" } else { "app:1" }.into();
        report.traits.insert(number.to_string().into(), Traits { image, ..Traits::default() });
    }
    assert!(shown(report, "").contains("4 pods said (all with image app:2, like 4 more): "));
}

#[test]
fn answers_that_are_left_to_chance_seldom_get_a_heading() {
    let mut rng = fastrand::Rng::with_seed(1);
    let has_heading = |_: &u32| {
        let (pods, answers) = (rng.usize(2..60), rng.u32(2..40));
        let report = &mut report((0..pods).map(|_| rng.u32(..answers).min(rng.u32(..answers)).to_string()));
        report.results.iter_mut().for_each(|record| record.namespace = rng.u32(..6).to_string());
        shown(report, "").contains("(all ")
    };
    assert!((0..600).filter(has_heading).count() <= 30);
}
