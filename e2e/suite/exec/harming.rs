//! One of the pod's own containers ends while the command runs. `on_cgroup_v2` has the kills for memory.

use serde_json::{Value, json};

use super::{Fleet, result};
use crate::world::{HELD, World, eventually, image, plugin::spawn, run, text};

/// The app ends on TERM, and its sidecar once there is a file `/shared/end`, which it removes.
fn with_a_sidecar(shares_processes: bool) -> Fleet {
    let mounts = json!([{"name": "shared", "mountPath": "/shared"}]);
    let script = "until rm /shared/end 2>/dev/null; do sleep 0.5; done; exit 3";
    let sidecar = json!({"name": "proxy", "image": image(), "command": ["sh", "-c", script], "volumeMounts": mounts});
    let spec = json!({
        "containers": [{"volumeMounts": mounts}, sidecar], "volumes": [{"name": "shared", "emptyDir": {}}],
        "shareProcessNamespace": shares_processes, "terminationGracePeriodSeconds": 0,
    });
    Fleet::in_world(World::without_ejob(), &[spec])
}

fn sidecar(fleet: &Fleet) -> Value {
    fleet.world.pod("web-0")["status"]["containerStatuses"][1].take()
}

fn warnings(result: &Value) -> String {
    result["warnings"].to_string()
}

#[test]
fn slow_a_sidecar_that_ends_meanwhile_is_a_warning_with_or_without_the_right_to_watch() {
    for how in ["exec".into(), "exec --as dev".into(), format!("run --local --image {}", image())] {
        let fleet = with_a_sidecar(false);
        for (verb, resource) in [("list", "pods"), ("get", "pods"), ("create", "pods/exec"), ("get", "pods/exec")] {
            fleet.world.grant("dev", verb, resource);
        }
        let script = format!("touch /proc/1/root/shared/end; {HELD}");
        let running = spawn(&mut fleet.command(&format!("{how} pod/web-0 -o json --sh"), &[&script]));
        eventually("the sidecar has restarted", || sidecar(&fleet)["restartCount"] == 1);
        // Now and then the kubelet never says how a container has ended.
        let expected = match sidecar(&fleet)["lastState"]["terminated"].is_object() {
            true => "the pod's container proxy ended with exit code 3 while the command ran",
            false => "the pod's container proxy ",
        };
        fleet.world.release("web-0");
        let ended = running.end();
        assert!(ended.code == Some(0) && warnings(&result(&ended)).contains(expected), "{how}: {ended:#?}");
        let again = fleet.world.plugin(&format!("{how} pod/web-0 -o json -- true"));
        assert!(again.code == Some(0) && !again.out.contains("proxy"), "{how}: {again:#?}");
    }
}

#[test]
fn a_command_that_ends_with_the_app_counts_as_stopped() {
    for flags in [String::new(), format!("--image {}", image())] {
        let fleet = Fleet::of(1);
        let ended = fleet.exec(&format!("{flags} -o json"), "kill 1; sleep 777");
        let result = result(&ended);
        assert_eq!((text(&result["reason"]), &result["stopped"]), ("Interrupted", &json!(true)), "{ended:#?}");
        assert!(warnings(&result).contains("container app ended with exit code 0 while"), "{ended:#?}");
    }
}

#[test]
fn a_toolbox_that_outlives_the_app_knows_before_the_kubelet_does() {
    let fleet = with_a_sidecar(true);
    let script = "kill $TARGET_PID; while [ -d /proc/$TARGET_PID ]; do sleep 0.05; done";
    let ended = fleet.exec(&format!("--image {} -o json", image()), script);
    assert!(ended.code == Some(0) && warnings(&result(&ended)).contains("container app ended"), "{ended:#?}");
}

#[test]
fn a_shell_in_a_toolbox_runs_no_line_once_its_target_has_gone() {
    let fleet = with_a_sidecar(true);
    let script = "kill $TARGET_PID; while [ -d /proc/$TARGET_PID ]; do sleep 0.05; done\necho it $((1 + 1))\n";
    let output = run(&mut fleet.command(&format!("shell pod/web-0 --image {}", image()), &[]), script);
    let out = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.code() == Some(1) && out.contains("the line was not run") && !out.contains("it 2"),
        "{output:?}"
    );
}

#[test]
fn slow_a_command_with_unread_input_ends_with_its_container_under_a_shared_pid_namespace() {
    let fleet = Fleet::in_world(World::without_ejob(), &vec![json!({"shareProcessNamespace": true}); 4]);
    let script = "sleep 1; kill -9 $TARGET_PID; sleep 300";
    let ended = fleet.under_shell(r#"head -c 20000000 /dev/zero | "$@""#, "exec -l app=web -i --sh", &[script]);
    let out = ended.fails(1, "4 failed");
    assert!(out.contains("(Interrupted)") && out.contains("ended with its container"), "{out}");
}
