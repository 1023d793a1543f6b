//! What is copied of a tree, where it goes, and what is said of the rest.

use std::fs;

use super::container::{Container, in_each_container, summary};
use crate::{
    executor::exec::Cut,
    transfer::{Root, fetch::Stop},
};

impl Container {
    fn summary_of(&self, source: &str) -> String {
        match self.fetch(source) {
            Ok(findings) => summary(&findings),
            Err(Stop::NotFound(why)) => why,
            Err(Stop::Cut(Cut::Sink(error))) => error.to_string(),
            Err(stop) => format!("{stop:?}"),
        }
    }

    fn copied_names(&self) -> String {
        self.sh(r#"cd "$OUT"; find . -mindepth 1 -printf '%P\n' | sort | xargs -d '\n'; cd ..; rm -r web"#)
            .trim()
            .into()
    }
}

#[test]
fn what_may_lead_out_is_left_out_and_no_file_is_setuid() {
    in_each_container(|container| {
        container.prepare(
            "mkdir -p d/e; cd d; ln -s /etc absolute; ln -s ../.. e/up; mkfifo pipe; echo >suid; chmod 6755 suid",
        );
        let left_out = container.fetch("d").unwrap().left_out.list().unwrap();
        assert!(["d/absolute", "d/e/up", "d/pipe"].iter().all(|name| left_out.contains(name)), "{left_out}");
        container.sh(r#"[ -x "$OUT/d/suid" ] && [ -z "$(find "$OUT" -perm /7000)" ]"#);
        assert_eq!(container.copied_names(), "d d/e d/suid");
        assert_eq!(container.summary_of("d/pipe"), "0; problems: pipe (it is a device, a pipe or a socket)");
    });
}

#[test]
fn what_the_user_has_in_the_way_stays_and_nothing_is_written_through_a_link() {
    in_each_container(|container| {
        container.prepare("mkdir -p d/sub d/folder outside; echo new | tee d/sub/f d/f d/file d/folder/f");
        for obstacle in [r#"echo mine >"$OUT""#, r#"ln -s "$PWD/outside" "$OUT""#] {
            container.sh(obstacle);
            assert!(container.summary_of("d").ends_with("/web: it is to be a folder, and a file or link has its name"));
            container.sh(r#"rm "$OUT""#);
        }
        container.sh(
            r#"mkdir -p "$OUT/d/file"; ln -s "$PWD/outside" "$OUT/d/sub"; ln -s "$PWD/outside/f" "$OUT/d/f"; echo mine >"$OUT/d/folder""#,
        );
        let said = container.summary_of("d");
        assert!(
            said.starts_with("2; problems: d/folder (cannot write") && said.contains("d/file (cannot write"),
            "{said}"
        );
        assert_eq!(
            ["d/f", "d/sub/f", "d/folder"].map(|name| container.copy_of(name)),
            [&b"new\n"[..], b"new\n", b"mine\n"]
        );
        assert_eq!(container.sh(r#"ls -A outside; find "$OUT" -name '*.partial'"#), "");
    });
}

#[test]
fn a_second_copy_names_what_the_pod_no_longer_has_and_fills_a_read_only_folder() {
    in_each_container(|container| {
        container.prepare("mkdir -p d/e; echo 1 | tee d/a.xml d/b.xml d/e/c; chmod 500 d/e");
        assert_eq!([container.summary_of("d"), container.summary_of("d/*.xml")], ["3", "2"]);
        container.prepare("rm d/a.xml; echo 2 >d/e/c; chmod 700 d");
        assert_eq!(
            [container.summary_of("d"), container.summary_of("d/*.xml")],
            ["2; stale: d/a.xml", "1; stale: a.xml"]
        );
        assert_eq!(
            container.sh(r#"cd "$OUT"; cat d/a.xml d/e/c; stat -c %a d d/e; chmod -R u+w ."#),
            "1\n2\n700\n500\n"
        );
    });
}

#[test]
fn a_pattern_takes_its_matches_unless_a_name_is_just_that() {
    in_each_container(|container| {
        container.prepare("mkdir -p d/{x,y,z}; cd d; touch a.xml 'b c.xml' .hidden.xml c.txt {x,y}/log 'x/[1]' x/1; ln -s c.txt link.xml");
        for (source, names) in [
            ("d/*.xml", "a.xml b c.xml link.xml"),
            ("d/.*", ".hidden.xml"),
            ("d/?/log", "x x/log y y/log"),
            ("d/[yz]", "y y/log z"),
            ("d/x/[1]", "[1]"),
            ("d//x/./[0-9]", "1"),
        ] {
            assert!(!container.summary_of(source).contains(';'), "{source}: {}", container.summary_of(source));
            assert_eq!(container.copied_names(), names, "{source}");
        }
        assert_eq!(container.summary_of("d/*.jar"), "the container has no d/*.jar, and nothing that matches it");
        assert_eq!(container.summary_of("d/absent"), "the container has no d/absent");
        assert_eq!(container.summary_of("d/c.txt/f"), "d/c.txt/f cannot be reached: Not a directory");
        assert!(!container.out().join("web").exists());
        container.prepare("cd d; echo >a.log; ln -s absent b.log; ln -s /dev/null c.log");
        assert_eq!(container.summary_of("d/*.log"), "1; left out: b.log, c.log");
        assert_eq!(container.summary_of("d/b.*/f"), "nothing matches d/b.*/f, but the link b.log cannot be followed");
        assert_eq!(container.summary_of("d/b.log"), "d/b.log cannot be reached: It is a link that leads nowhere");
    });
}

#[test]
fn a_toolbox_follows_links_within_the_apps_root() {
    in_each_container(|container| {
        container.root = Root::OfTarget;
        container.prepare("mkdir -p etc var/x; echo theirs >etc/passwd; ln -s /etc var/x/link; ln -s /loop loop");
        for (source, name) in [
            ("/var/x/link/passwd", "passwd"),
            ("/var/*/link/pass*", "x/link/passwd"),
            ("/../var/x/link", "link/passwd"),
        ] {
            assert_eq!((container.summary_of(source), container.copy_of(name)), ("1".into(), b"theirs\n".into()));
        }
        assert_eq!(container.summary_of("/loop"), "/loop cannot be reached: Too many levels of symbolic links");
    });
}

#[test]
fn a_tree_that_is_too_deep_is_copied_as_far_as_the_limit() {
    in_each_container(|container| {
        container.prepare("deep=d$(printf '/a%.0s' {1..2500}); mkdir -p $deep; echo >d/a/f");
        let said = container.summary_of("d");
        assert!(
            said.starts_with("1; problems: …") && said.ends_with("/a (it is more than 100 folders deep)"),
            "{said}"
        );
        container.sh("rm -r d");
    });
}

#[test]
fn a_sparse_file_keeps_its_holes() {
    in_each_container(|container| {
        container.prepare("truncate -s 9M sparse; echo data >>sparse; truncate -s 20M sparse");
        assert_eq!(container.summary_of("sparse"), "1");
        container.sh(r#"cmp sparse "$OUT/sparse"; [ "$(du -k "$OUT/sparse" | cut -f1)" -lt 100 ]"#);
    });
}

#[test]
fn three_programs_copy_a_folder_of_any_size_and_the_rest_are_named_where_they_are_needed() {
    in_each_container(|container| {
        container.prepare("mkdir d; cd d; seq -f %0120g 2500 | xargs touch; seq 300000 >large; ln -s large link");
        let blocks = fs::metadata(container.files().join("d")).unwrap().len();
        assert_eq!(container.summary_of("d"), "2501", "a folder of {blocks} bytes");
        if container.can_lose_tools {
            container.keep_only(&["stat", "cat", "head"]);
            let said = container.summary_of("d");
            assert!(
                said.starts_with("2500; problems: ") && said.contains("d/large (the container has no dd"),
                "{said}"
            );
            assert!(said.contains("d/link (the container has no readlink"), "{said}");
            container.keep_only(&["cat", "head"]);
            assert_eq!(container.summary_of("d"), r#"Missing("stat")"#);
        }
    });
}
