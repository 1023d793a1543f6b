//! `cp`: whole files, and only in the pod's own folder.

use std::{fs, os::unix::fs::MetadataExt};

use super::{Fleet, locked_down};
use crate::world::{
    World, eventually, image,
    plugin::{Ended, Running, spawn},
    proxy::Link,
};

impl Fleet {
    fn cp(&self, words: &str) -> Ended {
        spawn(&mut self.command(&format!("cp {words}"), &[])).end()
    }

    /// Returns when the first few MiB of a large file have come, with that file's inode.
    pub fn start_large_copy(&self) -> (Running, u64) {
        self.in_pod("dd if=/dev/urandom of=/tmp/dump bs=1M count=40 2>/dev/null");
        let running = spawn(&mut self.command("cp pod/web-0 /tmp/dump out", &[]));
        let partial =
            || fs::metadata(self.folder.path().join("out/web-0/dump.partial")).map_err(|error| error.to_string());
        eventually("some of it has come", || partial().is_ok_and(|file| file.len() > 2 << 20));
        // A second name keeps the inode's number from being used again.
        fs::hard_link(self.folder.path().join("out/web-0/dump.partial"), self.folder.path().join("begun")).unwrap();
        (running, partial().unwrap().ino())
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
    assert!(fleet.cp("pod/web-0 /proc/sys/kernel/random/uuid out").fails(1, "1 failed").contains("kept changing"));
    assert!(fleet.has("out/web-0/uuid.partial") && !fleet.has("out/web-0/uuid"));
    let full = fleet.under_shell(r#"trap '' XFSZ; ulimit -f 64; "$@""#, "cp pod/web-0 /tmp/log out", &[]);
    assert!(full.fails(1, "could not be written").contains("cannot write") && !fleet.has("out/web-0/log"));
    fleet.is_as_it_was();
}

#[test]
fn a_broken_stream_is_carried_on_in_the_middle_of_a_file() {
    let mut fleet = Fleet::of(1);
    let proxy = fleet.behind_proxy(Link::Slow);
    let copy = fleet.start_large_copy();
    proxy.set(Link::Open);
    fleet.large_copy_was_resumed(copy);
    fleet.is_as_it_was();
}

#[test]
fn the_toolbox_reads_an_app_that_has_no_tools_and_follows_its_links_within_its_own_root() {
    let fleet = Fleet::in_world(World::without_ejob(), &[serde_json::json!({}), locked_down()]);
    fleet.in_pod("echo theirs >/tmp/dump; ln -s /tmp /etc/link");
    assert!(fleet.cp("pod/web-1 /etc/hostname out").fails(1, "1 failed").contains("--image"));
    fleet.cp(&format!("pod/web-1 /etc/hostname out --image {}", image())).succeeds();
    fleet.cp(&format!("pod/web-0 /etc/link/dump out --image {}", image())).succeeds();
    assert_eq!([fleet.file("out/web-1/hostname"), fleet.file("out/web-0/dump")], [&b"web-1\n"[..], b"theirs\n"]);
}
