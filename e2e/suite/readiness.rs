//! `--wait-ready` and `--max-unavailable`, against the kubelet's own probes. Each test runs its ways of asking side by side.
//!
//! The suite can keep the kubelet from reporting for longer than the default stay, so a pod that is to break gets a long one.

use std::{fs, thread};

use serde_json::{Value, json};

use crate::{
    exec::{Fleet, result},
    world::{
        World, eventually, items,
        plugin::{Running, json, spawn},
        text,
    },
};

/// The file that makes a pod not Ready, as a command in any container names it.
const SICK: &str = "$TARGET_ROOT/tmp/sick";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Exec,
    Local,
    Operator,
}

fn probed() -> Value {
    let probe = json!({"exec": {"command": ["test", "!", "-e", "/tmp/sick"]}, "periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 3});
    json!({"containers": [{"readinessProbe": probe}]})
}

fn is_ready(pod: &Value) -> bool {
    items(&pod["status"]["conditions"]).iter().any(|it| it["type"] == "Ready" && it["status"] == "True")
}

fn each_way(ways: &[Way], specs: &[Value], test: impl Fn(Way, &Fleet) + Sync) {
    let one = |way| {
        let fleet = Fleet::in_world(if way == Way::Operator { World::new() } else { World::without_ejob() }, specs);
        eventually("the pods are Ready", || fleet.world.pods().iter().all(is_ready));
        test(way, &fleet);
    };
    thread::scope(|scope| ways.iter().for_each(|way| _ = scope.spawn(|| one(*way))));
}

fn start(way: Way, fleet: &Fleet, flags: &str, script: &str) -> Running {
    let image = crate::world::image();
    let command = match way {
        Way::Exec => "exec".into(),
        Way::Local => format!("run --local --image {image}"),
        Way::Operator => format!("run --image {image}"),
    };
    spawn(&mut fleet.command(&format!("{command} -l app=web --order Ordinal -o json {flags} --sh"), &[script]))
}

fn was_asked(fleet: &Fleet, pod: &str) -> bool {
    fleet.world.kubectl(&["exec", pod, "-c", "app", "--", "test", "-e", "/tmp/asked"], "").is_ok()
}

#[test]
fn a_change_that_breaks_a_pod_goes_no_further() {
    each_way(&[Way::Exec, Way::Operator], &[probed(), probed()], |way, fleet| {
        let script = format!("touch $TARGET_ROOT/tmp/asked {SICK}; echo changed");
        let ended =
            start(way, fleet, "--max-unavailable 1 --wait-ready 9s --min-ready 60s --max-failures 0", &script).end();
        let (report, first) = (json(&ended.out), result(&ended));
        assert_eq!(json!([ended.code, report["notReached"], first["reason"]]), json!([1, 1, "NotReady"]), "{ended:#?}");
        assert!(text(&first["message"]).contains("stopped being Ready") && ended.out.contains("changed\\n"), "{first}");
        assert!(!was_asked(fleet, "web-1"));
    });
}

#[test]
fn a_member_that_is_down_holds_the_others_though_it_is_not_among_the_named() {
    each_way(&[Way::Exec, Way::Local], &[probed(), probed()], |way, fleet| {
        let in_second = |words: &[&str]| fleet.world.kubectl(&[&["exec", "web-1", "--"], words].concat(), "").unwrap();
        in_second(&["touch", "/tmp/sick"]);
        eventually("it is not Ready", || !is_ready(&fleet.world.pod("web-1")));
        let running = start(way, fleet, "--pods web-0 --max-unavailable 1", "touch $TARGET_ROOT/tmp/asked");
        eventually("the pod is named", || {
            running.err().contains("1 pod is not Ready") && running.err().contains("web-1")
        });
        assert!(!was_asked(fleet, "web-0"));
        let timed_out = start(way, fleet, "--pods web-0 --max-unavailable 1 --deadline 2s", "true").end();
        assert_eq!(json!([timed_out.code, json(&timed_out.out)["reason"]]), json!([1, "DeadlineExceeded"]));

        // The member itself may be entered, and so mended.
        let mended = start(
            way,
            fleet,
            "--pods web-1 --max-unavailable 1 --wait-ready 60s --min-ready 1s",
            &format!("rm {SICK}"),
        );
        assert_eq!((mended.end().code, running.end().code, was_asked(fleet, "web-0")), (Some(0), Some(0), true));
    });
}

#[test]
fn a_restart_a_deletion_and_the_lack_of_a_probe_are_each_said() {
    let ends_on_demand = json!({"containers": [{"command": ["sh", "-c", "trap exit TERM; until [ -e /tmp/sick ]; do sleep 0.2; done; sleep 2; exit 3"]}]});
    each_way(&[Way::Exec, Way::Local], &[ends_on_demand, json!({}), json!({})], |way, fleet| {
        let script = format!("touch $TARGET_ROOT/tmp/asked; [ $(hostname) != web-0 ] || touch {SICK}");
        let running = start(way, fleet, "--wait-ready 60s --min-ready 15s --max-failures 2", &script);
        let has_ended = || {
            way == Way::Exec
                || fleet.world.pod("web-1")["status"]["ephemeralContainerStatuses"][0]["state"]["terminated"]
                    .is_object()
        };
        eventually("the command has run", || has_ended() && was_asked(fleet, "web-1") && was_asked(fleet, "web-2"));
        fleet.world.api.delete(&fleet.world.pod_path("web-1"));
        let report = json(&running.end().out);
        let expected =
            [("Restarted", "exit code 3"), ("PodGone", "command succeeded"), ("Completed", "no readiness probe")];
        for (number, (reason, says)) in expected.into_iter().enumerate() {
            let result = &report["results"][number];
            assert!(result["reason"] == reason && text(&result["message"]).contains(says), "{way:?}: {result}");
        }
    });
}

#[test]
fn put_stops_at_the_pod_that_its_file_breaks() {
    each_way(&[Way::Exec], &[probed(), probed()], |_, fleet| {
        fs::write(fleet.folder.path().join("bad"), "bad").unwrap();
        let words = "put -l app=web bad /tmp/sick --order Ordinal --parallelism 1 --wait-ready 9s --min-ready 60s --max-failures 0";
        let shown = spawn(&mut fleet.command(words, &[])).end().fails(1, "1 not reached");
        assert!(shown.contains("failed (NotReady): web-0") && shown.contains("created"), "{shown}");
    });
}

#[test]
fn a_selector_may_not_hide_a_workloads_pods_from_the_count() {
    let world = World::without_ejob();
    world.deployment(1);
    for how in ["exec", "run --local"] {
        let words = format!("{how} deploy/web -l app=web --max-unavailable 1 -- true");
        world.plugin(&words).fails(2, "-l would hide the workload's other pods");
    }
}

#[test]
fn a_pod_is_waited_for_if_the_change_has_succeeded_in_any_of_its_containers() {
    let mut spec = probed();
    let sidecar = json!({"name": "odd", "image": crate::world::image(), "command": ["sh", "-c", "mkdir /tmp/odd; trap exit TERM; sleep 3000 & wait"]});
    spec["containers"].as_array_mut().unwrap().push(sidecar);
    each_way(&[Way::Exec, Way::Local], &[spec.clone(), spec], |way, fleet| {
        let script = format!("[ ! -d $TARGET_ROOT/tmp/odd ] && touch $TARGET_ROOT/tmp/asked {SICK}");
        let running =
            start(way, fleet, "--all-containers --max-unavailable 1 --wait-ready 9s --min-ready 60s", &script);
        eventually("it is held", || {
            if running.err().contains("1 pod is not Ready") { Ok(()) } else { Err(running.out() + &running.err()) }
        });
        running.process.signal("INT");
        let first = result(&running.end());
        assert!(first["reason"] == "Error" && text(&first["message"]).contains("stopped being Ready"), "{first}");
        assert!(!was_asked(fleet, "web-1"));
    });
}
