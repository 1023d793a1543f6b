//! A command that takes more memory than the pod has left.

use serde_json::{Value, json};

use crate::{
    exec::{Fleet, result},
    world::{World, eventually, image, items, merge, name, plugin::json, run, text},
};

/// It holds 45 of its 64 MiB, in a buffer that `dd` cannot get rid of.
const APP: &str = "dd if=/dev/zero bs=45M count=1 | { head -c 1 >/dev/null; touch /tmp/full; sleep 3600; }";
const HUNGRY: &str = "dd if=/dev/zero of=/dev/null bs=30M count=1";
/// The rest depends on whether the runtime has caught the cause.
const KILLED: &str = "the pod's container app was killed";

fn nearly_full(world: World, count: usize, change: Value) -> Fleet {
    let app = json!({"command": ["sh", "-c", APP], "resources": {"limits": {"memory": "64Mi"}}});
    let spec = merge(json!({"containers": [app], "terminationGracePeriodSeconds": 0}), change);
    let fleet = Fleet::in_world(world, &vec![spec; count]);
    for pod in fleet.world.pods() {
        let is_full = || fleet.world.kubectl(&["exec", name(&pod), "-c", "app", "--", "ls", "/tmp/full"], "");
        eventually("the app has its memory", is_full);
    }
    fleet
}

fn restarts(fleet: &Fleet, pod: &str) -> Value {
    fleet.world.pod(pod)["status"]["containerStatuses"][0]["restartCount"].take()
}

/// Of two pods, one is entered and its app is killed. Returns its result.
#[track_caller]
fn kills_one_app(world: World, change: Value, how: &str) -> Value {
    let fleet = nearly_full(world, 2, change);
    let flags = format!("{how} -l app=web --parallelism 1 --order Ordinal -o json");
    let ended = fleet.world.plugin(&format!("{flags} -- {HUNGRY}"));
    let result = result(&ended);
    assert!(result["reason"] == "AppKilled" && text(&result["message"]).starts_with(KILLED), "{ended:#?}");
    assert_eq!(items(&json(&ended.fails(1, "an app was killed for memory"))["results"]).len(), 1);
    assert_eq!(restarts(&fleet, "web-1"), 0);
    result
}

#[test]
#[ignore = "needs memory limits: make cgroup-v2"]
fn a_job_whose_command_succeeds_at_the_apps_cost_fails_and_goes_no_further() {
    let how = format!("run --local --no-target --image {}", image());
    assert_eq!(kills_one_app(World::without_ejob(), json!({}), &how)["containers"][0]["exitCode"], 0);
}

#[test]
#[ignore = "needs memory limits: make cgroup-v2"]
fn so_does_the_operators_job_whose_command_dies_with_the_app() {
    kills_one_app(World::new(), json!({}), &format!("run --image {}", image()));
}

#[test]
#[ignore = "needs memory limits: make cgroup-v2"]
fn exec_says_that_the_app_was_killed_and_that_the_command_has_stopped() {
    for how in ["exec".into(), format!("exec --image {}", image())] {
        assert_eq!(kills_one_app(World::without_ejob(), json!({}), &how)["stopped"], true, "{how}");
    }
}

#[test]
#[ignore = "needs memory limits: make cgroup-v2"]
fn a_toolbox_that_outlives_the_app_does_not_report_success() {
    let how = format!("exec --image {}", image());
    let result = kills_one_app(World::without_ejob(), json!({"shareProcessNamespace": true}), &how);
    assert_eq!(result["containers"][0]["exitCode"], 0);
}

#[test]
#[ignore = "needs memory limits: make cgroup-v2"]
fn with_max_failures_exec_goes_on() {
    let fleet = nearly_full(World::without_ejob(), 2, json!({}));
    let out = fleet.exec("--parallelism 1 --max-failures 5 -o json", HUNGRY).fails(1, "2 failed");
    assert!(items(&json(&out)["results"]).iter().all(|it| it["reason"] == "AppKilled"), "{out}");
}

#[test]
#[ignore = "needs memory limits: make cgroup-v2"]
fn a_script_for_shell_ends_at_the_line_that_kills_an_app() {
    let fleet = nearly_full(World::without_ejob(), 2, json!({}));
    let script = format!("[ $(hostname) = web-1 ] || {HUNGRY}\ntouch /tmp/went-on\n");
    let output = run(&mut fleet.command("shell -l app=web", &[]), &script);
    assert!(output.status.code() == Some(1) && String::from_utf8_lossy(&output.stdout).contains(KILLED), "{output:?}");
    assert_eq!(fleet.world.kubectl(&["exec", "web-1", "--", "ls", "/tmp"], "").unwrap(), "full\n");
}

#[test]
#[ignore = "needs memory limits: make cgroup-v2"]
fn in_a_guaranteed_pod_the_kernel_kills_the_command_and_not_the_app() {
    let guaranteed = json!({"containers": [{"resources": {"limits": {"cpu": "1"}}}]});
    let fleet = nearly_full(World::without_ejob(), 1, guaranteed);
    let out = fleet.exec(&format!("--image {}", image()), HUNGRY).fails(1, "1 failed");
    assert!(!out.contains("AppKilled") && !out.contains("not stopped") && out.contains("for memory"), "{out}");
    let ended = fleet.world.ask("pod/web-0 --local -o json", HUNGRY);
    assert!(result(&ended)["containers"][0]["exitCode"] == 137 && !ended.out.contains("AppKilled"), "{ended:#?}");
    assert_eq!(restarts(&fleet, "web-0"), 0);
    // In the app's own container a higher score would only put the app at risk, as they are killed together.
    assert!(fleet.exec("", "cat /proc/self/oom_score_adj").succeeds().contains("    -997\n"));
}

#[test]
#[ignore = "needs memory limits: make cgroup-v2"]
fn an_app_that_gets_sigkill_while_the_kernel_kills_nothing_is_only_a_warning() {
    let fleet = nearly_full(World::without_ejob(), 1, json!({"shareProcessNamespace": true}));
    // Written so, the signal does not show in the command.
    let script = "kill -$((4 + 5)) $TARGET_PID; while [ -d /proc/$TARGET_PID ]; do sleep 0.2; done";
    let out = fleet.exec(&format!("--image {}", image()), script).succeeds();
    assert!(out.contains("warning: the pod's container app ended with exit code 137"), "{out}");
}
