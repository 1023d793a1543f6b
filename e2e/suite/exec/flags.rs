//! The flags that `exec` shares with `run`, and what it says about a retry.

use serde_json::json;

use super::Fleet;
use crate::world::{image, items, plugin::json};

#[test]
fn a_failure_names_the_pods_for_a_retry_and_the_earlier_flag_warns_that_it_is_none() {
    let fleet = Fleet::of(3);
    let script = "echo ran >>/tmp/runs; [ $(hostname) = web-0 ]";
    let ended = fleet.exec("--show-failed", script);
    assert!(!ended.err.contains("Warning") && !ended.out.contains("web-0"), "{ended:#?}");
    let retry = ended.err.lines().last().unwrap().trim().to_owned();
    assert_eq!(retry, "--pods web-1,web-2");
    assert!(!fleet.exec(&retry, script).err.contains("To retry"));
    assert_eq!(fleet.in_pod("cat /tmp/runs"), "ran\n");
    let of_a_share = fleet.exec("--order Ordinal --replicas 60%", "[ $(hostname) = web-0 ]").err;
    assert!(of_a_share.contains("put this in place of your --replicas:"), "{of_a_share}");
    let cut_short = fleet.exec("--order Ordinal --parallelism 1 --max-failures 0", "[ $(hostname) = web-0 ]").err;
    assert!(
        cut_short.ends_with("--:\n      --pods web-1\n  For the 1 pod not reached:\n      --pods web-2\n"),
        "{cut_short}"
    );
    let unseen = fleet.exec("--diff", "printf a; [ $(hostname) = web-0 ] || echo").succeeds();
    assert!(unseen.contains("web-0\n    (it differs where no line shows it"), "{unseen}");
    assert!(!fleet.exec("--failed", script).fails(1, "--failed only filters the display").contains("web-0"));
}

#[test]
fn variables_reach_the_command_alone_and_all_of_the_output_can_be_required() {
    let fleet = Fleet::of(1);
    for flags in [String::new(), format!("--image {}", image())] {
        let out = fleet.world.plugin(&format!("exec pod/web-0 {flags} --env a.b=$(x) --env HOME=/x -- env")).succeeds();
        assert!(out.contains("    a.b=$(x)\n") && out.contains("    HOME=/x\n"), "{out}");
    }
    assert!(!fleet.world.pod("web-0").to_string().contains("a.b"));
    fleet.exec("--tail-bytes 9", "seq 100").succeeds();
    fleet.exec("--tail-bytes 9 --require-all", "seq 100").fails(1, "output is cut");
    fleet.exec("--tail-bytes 9 --require-all --output-dir out", "seq 100").succeeds();
}

#[test]
fn a_dry_run_has_a_record_for_each_pod_and_judges_skipped_ones_as_the_run_would() {
    let fleet = Fleet::of(2);
    fleet.world.create_pod("pending", json!({"spec": {"nodeSelector": {"no": "node"}}}));
    let data =
        json(&fleet.exec("--dry-run=server --replicas 1 --order Ordinal --allow-skipped -o json", "true").succeeds());
    let fates = Vec::from_iter(items(&data["pods"]).iter().map(|it| json!([it["pod"], it["action"], it["reason"]])));
    assert_eq!(json!(fates), json!([["web-0", "Enter", ""], ["web-1", "LeaveOut", ""], ["pending", "Skip", "NoNode"]]));
    let sheet = fleet.exec("--dry-run --allow-skipped -o csv", "true").succeeds();
    assert!(
        sheet.starts_with(r#""context","namespace","pod","#) && sheet.contains(r#""pending","","Skip","NoNode""#),
        "{sheet}"
    );
    let shown = fleet.exec("--show-failed", "true").fails(1, "1 skipped");
    assert!(shown.contains("skipped (NoNode): pending") && !shown.contains("web-0"), "{shown}");
    for (flags, code) in [("", 0), ("--allow-skipped", 0), ("--require-all", 1)] {
        assert_eq!(fleet.world.ask(&format!("-l app=web -c app --local --dry-run {flags}"), "true").code, Some(code));
    }
}
