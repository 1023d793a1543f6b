//! `--image`: one ephemeral container serves many commands.

use serde_json::{Value, json};

use super::{Fleet, locked_down, result};
use crate::world::{World, eventually, image, items, setting, text, waiting::within};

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
    let spec = json!({"shareProcessNamespace": true, "terminationGracePeriodSeconds": 0, "containers": [{}, sidecar]});
    let fleet = Fleet::in_world(World::without_ejob(), &[spec]);
    fleet.in_pod("echo found >/tmp/marker");
    for flags in [String::new(), format!("--image {}", image())] {
        let out = fleet.exec(&flags, "cat $TARGET_ROOT/tmp/marker").succeeds();
        assert!(out.contains("  target container: app\n    found\n"), "{out}");
    }
    fleet.exec("-c proxy", "cat /tmp/marker").fails(1, "1 failed");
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
