//! `cp`: whole files, and only in the pod's own folder.

use std::{fs, os::unix::fs::MetadataExt};

use serde_json::json;

use super::{Fleet, locked_down};
use crate::world::{
    World, eventually, image,
    plugin::{Ended, Running, spawn},
    proxy::Link,
    setting,
};

impl Fleet {
    fn cp(&self, words: &str) -> Ended {
        spawn(&mut self.command(&format!("cp {words}"), &[])).end()
    }

    /// Returns when the first few MiB of a large file have come, with that file's inode.
    pub fn start_large_copy(&self) -> (Running, u64) {
        self.in_pod("dd if=/dev/urandom of=/tmp/dump bs=1M count=40 2>/dev/null");
        let running = spawn(&mut self.command("cp pod/web-0 /tmp/dump out", &[]));
        let partial = eventually("some of it has come", || {
            let files = fs::read_dir(self.folder.path().join("out/web-0")).into_iter().flatten().flatten();
            let mut partial = files.filter(|it| it.path().extension().is_some_and(|it| it == "partial"));
            partial.find(|it| it.metadata().is_ok_and(|file| file.len() > 2 << 20)).ok_or(String::from("none has"))
        });
        // A second name keeps the inode's number from being used again.
        fs::hard_link(partial.path(), self.folder.path().join("begun")).unwrap();
        (running, partial.metadata().unwrap().ino())
    }

    pub fn large_copy_was_resumed(&self, (running, inode): (Running, u64)) {
        running.end().succeeds();
        assert_eq!(fs::metadata(self.folder.path().join("out/web-0/dump")).unwrap().ino(), inode);
        assert_eq!(self.under_shell("sha256sum <out/web-0/dump", "", &[]).out, self.in_pod("sha256sum </tmp/dump"));
    }
}

#[test]
fn a_folder_arrives_with_any_names_and_without_what_leads_out() {
    let fleet = Fleet::of(2);
    fleet.in_pod(
        r#"mkdir -p /tmp/d/..data/empty; cd /tmp/d; echo a >..data/conf; ln -s ..data/conf conf; printf b >"it's
-odd"; : >zero; ln -s /etc out; ln -s ../.. up; mkfifo pipe; mknod null c 1 3; for n in $(seq 70); do echo $n >f$n; done"#,
    );
    fleet.cp("pod/web-0 /tmp/d/ first --show-failed").fails(0, "web-0: warning: left out");
    let out = fleet.cp("-l app=web /tmp/d/ out").fails(1, "1 pod succeeded, 1 failed");
    assert!(out.contains("73 files") && out.contains("left out") && out.contains("has no /tmp/d/"), "{out}");
    assert_eq!(
        ["conf", "it's\n-odd", "zero", "f70"].map(|name| fleet.file(&format!("out/web-0/d/{name}"))),
        [&b"a\n"[..], b"b", b"", b"70\n"]
    );
    assert_eq!(
        ["..data/empty", "out", "up", "pipe", "null"].map(|name| fleet.has(&format!("out/web-0/d/{name}"))),
        [true, false, false, false, false]
    );
    fleet.is_as_it_was();
}

#[test]
fn a_file_that_grows_is_copied_as_it_was_and_one_that_changes_gets_no_name() {
    let fleet = Fleet::of(1);
    fleet
        .exec("", "seq 500000 >/tmp/log; while :; do echo more >>/tmp/log; sleep 0.01; done >/dev/null 2>&1 &")
        .succeeds();
    assert!(fleet.cp("pod/web-0 /tmp/log out").succeeds().contains("grew meanwhile"));
    assert!(
        fleet.file("out/web-0/log").len() > 3_000_000
            && fleet.in_pod("cat /tmp/log").as_bytes().starts_with(&fleet.file("out/web-0/log"))
    );
    fleet.exec("", "while :; do head -c 8 /dev/urandom 1<>/tmp/log; done >/dev/null 2>&1 &").succeeds();
    let earlier = fleet.file("out/web-0/log");
    assert!(fleet.cp("pod/web-0 /tmp/log out").fails(1, "1 failed").contains("kept changing"));
    let full = fleet.under_shell(r#"trap '' XFSZ; ulimit -f 64; "$@""#, "cp pod/web-0 /tmp/log out", &[]);
    assert!(full.fails(1, "1 failed").contains("(NotSaved): web-0\n  cannot write"));
    assert!(
        fleet.file("out/web-0/log") == earlier
            && fs::read_dir(fleet.folder.path().join("out/web-0")).unwrap().count() == 1
    );
    fleet.is_as_it_was();
}

#[test]
fn a_broken_stream_is_carried_on_in_the_middle_of_a_file() {
    let mut fleet = Fleet::of(1);
    let proxy = fleet.behind_proxy(Link::Slow);
    fleet.in_pod("echo earlier >/tmp/dump");
    fleet.cp("pod/web-0 /tmp/dump out").succeeds();
    fleet.in_pod("head -c 40000000 /dev/urandom >/tmp/dump");
    assert!(fleet.cp("pod/web-0 /tmp/dump out --pod-timeout 2").fails(1, "1 failed").contains("(PodTimeout)"));
    assert_eq!(fleet.file("out/web-0/dump"), b"earlier\n");
    fs::remove_dir_all(fleet.folder.path().join("out")).unwrap();
    let copy = fleet.start_large_copy();
    proxy.set(Link::Open);
    fleet.large_copy_was_resumed(copy);
    fleet.is_as_it_was();
}

#[test]
fn the_toolbox_reads_an_app_that_has_no_tools_and_follows_its_links_within_its_own_root() {
    let app =
        json!({"image": setting("EJOB_E2E_NO_SHELL_IMAGE"), "command": null, "securityContext": {"runAsUser": 1234}});
    let own_user = json!({"containers": [app]});
    let fleet = Fleet::in_world(World::without_ejob(), &[json!({}), locked_down(), own_user]);
    fleet.in_pod("echo theirs >/tmp/dump; ln -s /tmp /etc/link");
    assert!(fleet.cp("pod/web-1 /etc/hostname out").fails(1, "1 failed").contains("--image"));
    fleet.cp(&format!("--pods web-1,web-2 /etc/hostname out --image {}", image())).succeeds();
    let other_user = fleet.cp(&format!("pod/web-2 /etc/hostname out --image {} --run-as-user 7", image()));
    assert!(other_user.fails(1, "1 failed").contains("(TargetUnreadable)"));
    fleet.cp(&format!("pod/web-2 /proc/net/dev out --image {}", image())).succeeds();
    // A command of the user's would take every file for absent.
    for command in ["exec", "run --local"] {
        let words = format!("{command} --pods web-0,web-2 --image {} --sh", image());
        let out = spawn(&mut fleet.command(&words, &["[ -e $TARGET_ROOT/etc/hosts ] || echo absent"])).end().succeeds();
        assert!(
            out.matches("warning").count() == 1 && out.contains("web-2\n  warning: the container was not let into"),
            "{out}"
        );
    }
    assert_eq!(fleet.file("out/web-2/hostname"), b"web-2\n");
    fleet.cp(&format!("pod/web-0 /etc/link/dump out --image {}", image())).succeeds();
    assert_eq!([fleet.file("out/web-1/hostname"), fleet.file("out/web-0/dump")], [&b"web-1\n"[..], b"theirs\n"]);
}

#[test]
fn under_each_shell_what_cannot_be_read_is_named_and_one_pod_never_ends_the_run() {
    // Root with no capabilities cannot read these either, although busybox's `test -r` says that it can.
    let app = |image: &str, setup: &str| {
        let script = format!("{setup}; trap 'exit 0' TERM; sleep 3600 & wait");
        let context = json!({"capabilities": {"drop": ["ALL"]}});
        json!({"containers": [{"image": setting(image), "command": ["sh", "-c", script], "securityContext": context}]})
    };
    let specs = [
        app("EJOB_E2E_IMAGE", ":"),
        app("EJOB_E2E_DEBIAN_IMAGE", ":"),
        app("EJOB_E2E_DEBIAN_IMAGE", "ln -sf bash /bin/sh; rm -f /usr/bin/find"),
        app("EJOB_E2E_IMAGE", ":"),
    ];
    let fleet = Fleet::in_world(World::without_ejob(), &specs);
    let fill = r#"mkdir -p /tmp/d/shut /tmp/d/closed; cd /tmp/d; seq 400000 >large; echo 1 >secret; chmod 0 shut closed secret
        for n in $(seq 900); do echo $n >"$(printf 'a-name-long-enough-for-several-requests-%d\377' $n)"; done; echo >$(printf %0255d 0)"#;
    fleet.exec("", fill).succeeds();
    fs::create_dir(fleet.folder.path().join("out")).unwrap();
    fs::write(fleet.folder.path().join("out/web-3"), "mine").unwrap();
    let out = fleet.cp("/tmp/d --order ReverseOrdinal out -l app=web --parallelism 1").fails(1, "4 failed");
    let unread = ["d/secret (Permission denied)", "d/shut (the folder cannot be read)", "d/closed (the folder"];
    assert!(unread.iter().all(|it| out.contains(it)) && out.contains("1 pod failed (NotSaved): web-3"), "{out}");
    assert_eq!(fleet.file("out/web-3"), b"mine");
    let compare = "chmod -R u+rwX out; diff -r out/web-0 out/web-1 && diff -r out/web-0 out/web-2 && find out/web-0 -type f | wc -l";
    assert_eq!(fleet.under_shell(compare, "", &[]).succeeds().trim(), "902");
    fleet.cp("-l app=web /proc/mem*o snapshots").succeeds();
    assert!(fleet.file("snapshots/web-2/meminfo").starts_with(b"MemTotal"));
    fleet.is_as_it_was();
}
