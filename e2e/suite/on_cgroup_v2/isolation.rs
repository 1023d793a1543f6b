//! Pods that are more, or less, shut in than usual.

use serde_json::{Value, json};

use crate::{
    exec::{Fleet, result},
    world::{World, image, plugin::spawn, text},
};

#[track_caller]
fn answer(fleet: &Fleet, how: &str, script: &str) -> String {
    let ended = spawn(&mut fleet.command(&format!("{how} pod/web-0 -o json --sh"), &[script])).end();
    assert_eq!(ended.code, Some(0), "{ended:#?}");
    let container = &result(&ended)["containers"][0];
    [text(&container["stdout"]), text(&container["log"])].concat()
}

fn with_a_toolbox_and_as_a_job(flags: &str) -> [String; 2] {
    ["exec", "run --local"].map(|how| format!("{how} --image {} {flags}", image()))
}

fn one_pod(spec: Value) -> Fleet {
    let fleet = Fleet::in_world(World::without_ejob(), &[spec]);
    fleet.in_pod("echo found >/tmp/marker");
    fleet
}

#[test]
#[ignore = "needs AppArmor: make cgroup-v2"]
fn a_privileged_apps_files_can_be_read_under_apparmor() {
    let fleet = one_pod(json!({"containers": [{"securityContext": {"privileged": true}}]}));
    let profile = answer(&fleet, &format!("exec --image {}", image()), "cat /proc/self/attr/current");
    assert!(profile.contains("(enforce)"), "the node has no AppArmor: {profile}");
    for how in with_a_toolbox_and_as_a_job("--inherit SecurityContext") {
        assert_eq!(answer(&fleet, &how, "cat $TARGET_ROOT/tmp/marker"), "found\n", "{how}");
    }
}

#[test]
#[ignore = "needs containerd 2: make cgroup-v2"]
fn in_a_user_namespace_the_app_is_found_and_a_command_is_stopped() {
    let fleet = one_pod(json!({"hostUsers": false, "shareProcessNamespace": true}));
    assert_ne!(fleet.in_pod("awk '{print $2}' /proc/self/uid_map"), "0\n");
    for how in with_a_toolbox_and_as_a_job("").into_iter().chain(["exec".into()]) {
        assert_eq!(answer(&fleet, &how, "cat $TARGET_ROOT/tmp/marker"), "found\n", "{how}");
        let ended = fleet.world.plugin(&format!("{how} pod/web-0 --pod-timeout 2 -o json -- sleep 777"));
        assert!(result(&ended)["stopped"] == true && !fleet.runs("sleep 777"), "{ended:#?}");
    }
}
