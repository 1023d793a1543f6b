//! `put`: the app has the old file or the whole new one, and nothing else of ours.

use std::fs;

use serde_json::json;

use super::{Fleet, locked_down};
use crate::world::{
    World, eventually, image, merge,
    plugin::{Ended, spawn},
    proxy::Link,
    setting,
};

impl Fleet {
    fn put(&self, words: &str) -> Ended {
        spawn(&mut self.command(&format!("put {words}"), &[])).end()
    }

    fn save(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    fn has_temporary_file(&self) -> bool {
        !self.in_pod("find / -name '.ejob-put-*' ! -path '/proc/*' 2>/dev/null; :").is_empty()
    }
}

#[test]
fn pods_are_grouped_by_what_becomes_of_their_file_and_a_dry_run_says_so_first() {
    let capabilities = json!({"drop": ["ALL"], "add": ["CHOWN", "DAC_OVERRIDE"]});
    let can_only_chown = json!({"containers": [{"securityContext": {"capabilities": capabilities}}]});
    let debian = json!({"containers": [{"image": setting("EJOB_E2E_DEBIAN_IMAGE")}]});
    let fleet = Fleet::in_world(World::without_ejob(), &[can_only_chown, json!({}), debian]);
    fleet.save("conf", "new\n");
    fleet.in_pod("echo old >/tmp/conf; chmod 640 /tmp/conf; chown 7:8 /tmp/conf");
    fleet.put("pod/web-1 conf /tmp/").succeeds();
    for (flags, tense) in [("--dry-run", "would be "), ("", "")] {
        let out = fleet.put(&format!("conf -l app=web /tmp/conf {flags}")).succeeds();
        for (pod, fate) in [("web-0", "changed"), ("web-1", "unchanged"), ("web-2", "created")] {
            assert!(out.contains(&format!("{pod}\n  {tense}{fate}\n")), "{out}");
        }
    }
    assert_eq!(fleet.in_pod("cat /tmp/conf; stat -c %u:%g:%a /tmp/conf"), "new\n7:8:640\n");
    let again = fleet.under_shell(r#"echo new | "$@""#, "put -l app=web - /tmp/conf", &[]).succeeds();
    assert!(again.starts_with("3 pods succeeded: web-0, web-1, web-2\n  unchanged\n"), "{again}");

    let contents = [b'a', b'b'].map(|byte| vec![byte; 3 << 20]);
    let users = [0, 1].map(|user| {
        fleet.save(&user.to_string(), &contents[user]);
        spawn(&mut fleet.command(&format!("put pod/web-0 {user} /tmp/conf"), &[]))
    });
    assert!(users.map(|user| user.end().succeeds()).iter().all(|out| out.contains("  changed\n")));
    assert!(contents.contains(&fleet.in_pod("cat /tmp/conf").into_bytes()));
    assert!(!fleet.has_temporary_file());
    fleet.is_as_it_was();
}

#[test]
fn where_a_file_cannot_be_replaced_it_stays_and_the_cause_is_plain() {
    let world = World::without_ejob();
    world.api.create(&world.path("configmaps"), json!({"metadata": {"name": "conf"}, "data": {"f": "old\n"}}));
    let mounts = json!([
        {"name": "conf", "mountPath": "/conf"}, {"name": "conf", "mountPath": "/small/sub", "subPath": "f"},
        {"name": "small", "mountPath": "/small"}, {"name": "small", "mountPath": "/ro", "readOnly": true},
    ]);
    let fill = "echo old | tee /small/roots /small/group >/small/f; chown 1000:1000 /small/f; chown 1000:0 /small/group; chmod 777 /small; mkdir /small/shut";
    let spec = json!({
        "volumes": [
            {"name": "conf", "configMap": {"name": "conf"}},
            {"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}},
        ],
        "initContainers": [{"name": "fill", "image": image(), "command": ["sh", "-c", fill], "volumeMounts": [mounts[2]]}],
        "containers": [{
            "image": setting("EJOB_E2E_NON_ROOT_IMAGE"), "volumeMounts": mounts,
            "securityContext": {"readOnlyRootFilesystem": true},
        }],
    });
    let fleet = Fleet::in_world(world, &[spec]);
    fleet.save("new", "new\n");
    fleet.save("large", vec![b'x'; 2 << 20]);
    for (words, cause) in [
        ("new /conf/f", "(ReadOnly): web-0\n  /conf/f is on the volume of a ConfigMap"),
        ("new /conf/other", "/conf/other is on the volume of a ConfigMap"),
        ("new /small/sub", "/small/sub is a mount of its own"),
        ("new /ro/f", "on the volume at /ro, which is mounted read-only"),
        ("new /etc/passwd", "root file system, which is read-only"),
        ("new /small/roots", "belongs to 0:0"),
        ("new /small/group", "belongs to 1000:0"),
        ("new /small/shut/f", "Permission denied"),
        ("large /small/f", "(DiskFull)"),
    ] {
        // A dry run cannot foresee a full disk, and a toolbox differs only in how it sees the app's mounts.
        let dry_run = words.starts_with("new").then(|| "--dry-run".into());
        let toolbox = ["/conf/f", "/small/sub", "/etc/passwd"].iter().any(|it| words.ends_with(it));
        for flags in
            [Some(String::new()), dry_run, toolbox.then(|| format!("--image {}", image()))].into_iter().flatten()
        {
            let out = fleet.put(&format!("pod/web-0 {words} {flags}")).fails(1, "1 failed");
            assert!(out.contains(cause), "{words} {flags}: {out}");
        }
    }
    assert_eq!(fleet.in_pod("cat /conf/f /small/sub /small/roots /small/f"), "old\n".repeat(4));
    fleet.put("pod/web-0 new /small/f").succeeds();
    assert!(fleet.in_pod("cat /ro/f") == "new\n" && !fleet.has_temporary_file());
}

#[test]
fn an_app_with_no_tools_gets_the_file_through_a_toolbox_as_its_own_user() {
    let volume = json!({
        "volumes": [{"name": "data", "emptyDir": {}}], "securityContext": {"runAsUser": null},
        "containers": [{"securityContext": {"runAsUser": 1234}, "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
    });
    let fleet = Fleet::in_world(World::without_ejob(), &[merge(locked_down(), volume)]);
    fleet.save("conf", "new\n");
    let toolbox = format!("--image {}", image());
    assert!(fleet.put("pod/web-0 conf /data/").fails(1, "1 failed").contains("has no sh: bring it along with --image"));
    fleet.put(&format!("pod/web-0 conf /data/ {toolbox} --dry-run")).fails(0, "adds no toolbox");
    assert!(fleet.world.entered_pods().is_empty());
    fleet.put(&format!("pod/web-0 conf /data/ {toolbox}")).succeeds();
    let script = "cd $TARGET_ROOT/data; ls -A; stat -c %u conf; cat conf";
    let out = fleet.exec(&format!("{toolbox} --inherit SecurityContext"), script).succeeds();
    assert!(out.contains("    conf\n    1234\n    new\n"), "{out}");
}

#[test]
fn a_broken_stream_a_timeout_and_a_killed_plugin_leave_the_old_file_and_no_other() {
    let mut fleet = Fleet::of(1);
    let proxy = fleet.behind_proxy(Link::Slow);
    fleet.in_pod("echo old >/tmp/conf");
    fleet.save("large", vec![b'x'; 60 << 20]);
    let start = || {
        let running = spawn(&mut fleet.command("put pod/web-0 large /tmp/conf", &[]));
        eventually("some of it has arrived", || fleet.has_temporary_file());
        running
    };
    let old_file_is_alone = || {
        eventually("the temporary file has gone", || !fleet.has_temporary_file());
        assert_eq!(fleet.in_pod("cat /tmp/conf"), "old\n");
    };
    let running = start();
    proxy.set(Link::Slow);
    assert!(running.end().fails(1, "1 failed").contains("(Interrupted)"));
    old_file_is_alone();
    assert!(fleet.put("pod/web-0 large /tmp/conf --pod-timeout 1").fails(1, "1 failed").contains("(PodTimeout)"));
    old_file_is_alone();
    start().process.0.kill().unwrap();
    old_file_is_alone();
    fleet.is_as_it_was();
}
