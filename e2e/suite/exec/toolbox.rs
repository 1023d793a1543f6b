//! `--image`: one ephemeral container serves many commands.

use serde_json::{Value, json};

use super::{Fleet, locked_down, result};
use crate::world::{
    World, consistently, eventually, image, items, merge, plugin::Ended, setting, text, waiting::within,
};

fn toolboxes(fleet: &Fleet) -> Vec<Value> {
    items(&fleet.world.pod("web-0")["status"]["ephemeralContainerStatuses"]).to_vec()
}

fn all_have_ended(fleet: &Fleet) -> bool {
    toolboxes(fleet).iter().all(|it| it["state"]["terminated"]["exitCode"] == 0)
}

#[test]
fn two_users_at_once_and_later_questions_share_one_toolbox_in_a_locked_down_pod() {
    let fleet = Fleet::in_world(World::without_ejob(), &[locked_down()]);
    fleet.world.enforce("restricted");
    fleet.exec(&format!("--image {}", image()), "true").fails(1, "1 failed");
    fleet.world.enforce("baseline");
    let ask =
        || fleet.start(&format!("--image {} -o json", image()), "id -u; [ -e $TARGET_ROOT/bin/sh ] || echo no shell");
    for running in [ask(), ask()].into_iter().chain(std::iter::repeat_with(ask).take(2)) {
        let ended = running.end();
        assert_eq!(result(&ended)["containers"][0]["stdout"], "1000\nno shell\n", "{ended:#?}");
    }
    assert_eq!(toolboxes(&fleet).len(), 1);
}

#[test]
fn the_target_is_the_app_and_not_its_sidecar_where_they_share_their_processes() {
    let sidecar = json!({"name": "proxy", "image": image(), "command": ["sleep", "3600"]});
    let spec = |sharing: &str| json!({sharing: true, "terminationGracePeriodSeconds": 0, "containers": [{}, sidecar]});
    let fleet = Fleet::in_world(World::without_ejob(), &[spec("shareProcessNamespace"), spec("hostPID")]);
    fleet.exec("", "echo found >/tmp/marker").succeeds();
    for flags in [String::new(), format!("--image {}", image())] {
        let out = fleet.exec(&flags, "cat $TARGET_ROOT/tmp/marker").succeeds();
        assert!(out.contains("web-0, web-1\n  target container: app\n    found\n"), "{out}");
    }
    fleet.exec("-c proxy", "cat /tmp/marker").fails(1, "2 failed");
}

#[test]
fn it_ends_when_it_is_idle_and_never_under_a_command() {
    let fleet = Fleet::of(1);
    let flags = format!("--image {} --idle 2", image());
    assert!(fleet.exec(&flags, "sleep 8; echo survived").succeeds().contains("survived"));
    eventually("it has ended", || all_have_ended(&fleet));
    fleet.exec(&format!("--image {} --profile netadmin", image()), "true").succeeds();
    within(40, "the one with privileges has ended too", || toolboxes(&fleet).len() == 2 && all_have_ended(&fleet));
    fleet.is_as_it_was();
}

#[test]
fn an_image_that_cannot_be_a_toolbox_is_tried_in_three_pods_only() {
    let fleet = Fleet::of(4);
    let ended = fleet.exec(&format!("--image {} --parallelism 1 -o json", setting("EJOB_E2E_NO_SHELL_IMAGE")), "true");
    assert!(text(&result(&ended)["message"]).contains("the toolbox did not start"), "{ended:#?}");
    ended.fails(1, "1 not reached");
    assert_eq!(fleet.world.entered_pods().len(), 3);
}

/// Only the image says who the app runs as.
fn non_root_by_image(restricted: bool) -> Value {
    let context = json!({
        "runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    json!({"containers": [{"image": setting("EJOB_E2E_NON_ROOT_IMAGE"), "securityContext": restricted.then_some(context)}]})
}

fn find_passwd(fleet: &Fleet, how: &str) -> Ended {
    fleet.world.plugin(&format!("{how} -l app=web --image {} --recipe find-file --set NAME=passwd", image()))
}

#[test]
fn a_recipe_runs_as_a_user_whom_only_the_image_names_even_without_a_shell_to_ask() {
    // With this PATH, the runtime finds no sh.
    let no_shell =
        json!({"containers": [{"command": ["/bin/sleep", "3600"], "env": [{"name": "PATH", "value": "/none"}]}]});
    let world = World::without_ejob();
    world.enforce("restricted");
    let fleet = Fleet::in_world(world, &[non_root_by_image(true), merge(non_root_by_image(true), no_shell)]);
    let counts = || Vec::from_iter(fleet.world.pods().iter().map(|it| items(&it["spec"]["ephemeralContainers"]).len()));
    assert!(find_passwd(&fleet, "exec").succeeds().starts_with("2 pods said"));
    let after_the_first = counts();
    assert!(find_passwd(&fleet, "exec").succeeds().contains("    /etc/passwd\n"));
    assert_eq!((counts()[0], counts()), (1, after_the_first));
    assert_eq!(fleet.world.pod("web-0")["spec"]["ephemeralContainers"][0]["securityContext"]["runAsUser"], 1000);

    for how in ["exec --run-as-user 1000 --idle 5", "run --local --run-as-user 1000:1000"] {
        assert!(find_passwd(&fleet, how).succeeds().contains("    /etc/passwd\n"), "{how}");
    }
}

#[test]
fn a_toolbox_that_is_root_by_its_image_ends_with_its_command_beside_an_app_that_is_not() {
    let fleet = Fleet::in_world(World::without_ejob(), &[non_root_by_image(false)]);
    let as_root = |flags| fleet.exec(&format!("--image {} {flags}", image()), "id -u").succeeds();
    assert!(as_root("").contains("    0\n"));
    within(40, "it has ended", || all_have_ended(&fleet));
    as_root("--idle 10m");
    find_passwd(&fleet, "exec").succeeds();
    let running = || toolboxes(&fleet).iter().filter(|it| it["state"]["running"].is_object()).count();
    consistently(6, "the one with --idle and the app's equal both wait", || running() == 2);
}
