//! `--files` with `exec` and `--local`, which store nothing.

use serde_json::json;

use super::{await_no_keeper, names, read, saved};
use crate::{
    exec::{Fleet, result},
    world::{World, image, plugin::spawn, setting, text},
};

#[test]
fn exec_and_local_save_the_same_files_under_each_shell_and_leave_none() {
    let pods = [image(), setting("EJOB_E2E_DEBIAN_IMAGE"), setting("EJOB_E2E_NON_ROOT_IMAGE")];
    let fleet = Fleet::in_world(World::without_ejob(), &pods.map(|image| json!({"containers": [{"image": image}]})));
    let script = r#"mkdir "$EJOB_FILES/a b"; echo "$HOSTNAME" >"$EJOB_FILES/a b/'name'"; : >"$EJOB_FILES/empty""#;
    let debian = format!("run --local --image {}", setting("EJOB_E2E_DEBIAN_IMAGE"));
    let ways = ["exec".into(), format!("exec --image {}", image()), format!("run --local --image {}", image()), debian];
    for (number, how) in ways.iter().enumerate() {
        let ended =
            spawn(&mut fleet.command(&format!("{how} -l app=web --files --output-dir {number} --sh"), &[script])).end();
        assert_eq!(ended.code, Some(0), "{how}: {ended:#?}");
        let folder = fleet.folder.path().join(number.to_string());
        for pod in ["web-0", "web-1", "web-2"] {
            assert_eq!(saved(&folder.join(pod)), ["a b/'name'", "empty"], "{how}");
            assert_eq!(read(&folder, &format!("{pod}/a b/'name'")), format!("{pod}\n"), "{how}");
        }
    }
    assert_eq!(fleet.in_pod("find / -xdev -name 'ejob*'"), "");
}

#[test]
fn with_a_read_only_root_exec_refuses_before_the_command_and_a_container_of_ours_has_room() {
    let app = json!({"securityContext": {"readOnlyRootFilesystem": true}, "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}]});
    let spec = json!({"containers": [app], "volumes": [{"name": "tmp", "emptyDir": {"medium": "Memory"}}]});
    let fleet = Fleet::in_world(World::without_ejob(), &[spec]);
    let script = r#"echo >/tmp/ran; stat -f -c %T "$EJOB_FILES" >"$EJOB_FILES/type""#;
    let refused = result(&fleet.exec("--files --output-dir out -o json", script));
    assert!(refused["reason"] == "FilesNotCollected" && text(&refused["message"]).contains("--image"), "{refused}");
    assert_eq!(fleet.in_pod("ls /tmp"), "");

    let words = format!(
        "run --local pod/web-0 --image {} --inherit SecurityContext,VolumeMounts --files --output-dir out -o json --sh",
        image()
    );
    assert_eq!(names(&result(&spawn(&mut fleet.command(&words, &[script])).end())), ["type"]);
    assert_ne!(fleet.file("out/web-0/type"), b"tmpfs\n");
    await_no_keeper(&fleet.world);
}

#[test]
fn crash_files_takes_the_dumps_of_an_app_that_is_down_and_no_secret() {
    let fleet = Fleet::of(0);
    let world = &fleet.world;
    for kind in [&["secret", "generic"][..], &["configmap"]] {
        world.kubectl(&[&["create"], kind, &["settings", "--from-literal=key.hprof=hidden"]].concat(), "").unwrap();
    }
    let volumes = json!([
        {"name": "dumps", "emptyDir": {}}, {"name": "secret", "secret": {"secretName": "settings"}},
        {"name": "config", "configMap": {"name": "settings"}},
    ]);
    let mounts = ["dumps", "secret", "config"].map(|name| json!({"name": name, "mountPath": format!("/{name}")}));
    let crashes = "umask 077; [ -e /dumps/1.hprof ] || echo heap >/dumps/1.hprof; ln -sf /secret/key.hprof /dumps/link.hprof; exit 1";
    let app = json!({"command": ["sh", "-c", crashes], "volumeMounts": mounts, "securityContext": {"runAsUser": 1000}});
    world.create_pod("web", json!({"spec": {"containers": [app], "volumes": volumes}}));
    crate::world::eventually("it has crashed twice", || {
        world.pod("web")["status"]["containerStatuses"][0]["restartCount"].as_u64() > Some(0)
    });
    for (number, how) in ["run --local", "exec"].into_iter().enumerate() {
        let words = format!("{how} pod/web --recipe crash-files --image {} --output-dir {number} -o json", image());
        let ended = spawn(&mut fleet.command(&words, &[])).end();
        assert_eq!((ended.code, names(&result(&ended))), (Some(0), vec!["dumps/1.hprof"]), "{ended:#?}");
        assert_eq!(fleet.file(&format!("{number}/web/dumps/1.hprof")), b"heap\n");
    }
}
