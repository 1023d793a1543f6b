//! Files that change while they are copied, and streams that break.

use super::container::{Container, Moment, in_each_container, summary};

impl Container {
    /// Runs the script before each of the first `times` lines that call this function.
    fn fetch_changing(&self, source: &str, function: &str, mut times: usize, script: &str) -> String {
        let change = |moment: Moment| {
            if matches!(moment, Moment::Before(line) if line.starts_with(function)) && times > 0 {
                times -= 1;
                self.sh(script);
            }
            true
        };
        summary(&self.fetch_while(source, change).unwrap())
    }
}

#[test]
fn a_file_that_was_empty_when_it_was_listed_arrives_whole() {
    in_each_container(|container| {
        container.prepare("mkdir d; : >d/dump; echo a >d/a; echo z >d/z");
        let dump = "head -c 70000000 /dev/zero | tr '\\0' x >d/dump; sleep 0.04";
        assert_eq!(container.fetch_changing("d", "contents", 1, dump), "3");
        container.sh(r#"diff -r d "$OUT/d""#);
    });
}

#[test]
fn a_file_that_a_rename_replaces_is_one_or_the_other() {
    in_each_container(|container| {
        let replace = "echo workers=4096 >new; mv new conf";
        container.prepare("echo workers=4 >conf");
        assert_eq!(container.fetch_changing("conf", "contents", 1, replace), "1; rearranged: conf");
        assert_eq!(container.copy_of("conf"), b"workers=4096\n");

        container.prepare("seq 300000 >conf; cp conf old");
        assert_eq!(container.fetch_changing("conf", "read_blocks", 1, replace), "1");
        container.sh(r#"cmp old "$OUT/conf""#);
    });
}

#[test]
fn a_rotation_during_the_copy_is_said() {
    in_each_container(|container| {
        let rotate = "cd logs; mv log.1 log.2; mv log log.1; echo new >log";
        for (source, said) in [("logs", "2; rearranged: logs"), ("logs/log*", "2; rearranged: log, log.1")] {
            container.prepare("rm -rf logs ../out/web; mkdir logs; echo 1 >logs/log; echo 2 >logs/log.1");
            assert_eq!(container.fetch_changing(source, "contents", 1, rotate), said);
        }
        container.prepare("rm logs/log.*");
        let said = container.fetch_changing("logs/log*", "contents", 1, "cp logs/log logs/log.1; : >logs/log");
        assert!(said.starts_with("1; rearranged: log;"), "{said}");
    });
}

#[test]
fn a_match_that_goes_before_it_is_looked_at_is_said() {
    in_each_container(|container| {
        container.prepare("mkdir d; touch d/a d/b d/c");
        // The shell follows a's link, in a toolbox, after it has read the folder and before it looks at b.
        container.root = crate::transfer::Root::OfTarget;
        if container.can_lose_tools {
            let readlink = container.tool("readlink").display().to_string();
            container.prepare(&format!(
                "ln -sf c d/a; rm {readlink}; printf '#!/bin/sh\\nrm -f d/b; echo c' >{readlink}; chmod +x {readlink}"
            ));
            assert_eq!(summary(&container.fetch("/d/*").unwrap()), "2; problems: b (No such file or directory)");
        }
    });
}

#[test]
fn changes_that_cancel_out_in_length_do_not_shift_the_files_between_them() {
    in_each_container(|container| {
        container.prepare("mkdir d; echo 1 >d/a; echo between >d/b; echo 333 >d/c");
        assert_eq!(container.fetch_changing("d", "contents", 1, "echo 111 >d/a; echo 3 >d/c"), "3");
        container.sh(r#"diff -r d "$OUT/d""#);
    });
}

#[test]
fn a_file_that_grows_is_a_true_beginning_and_one_that_keeps_changing_gets_no_name() {
    in_each_container(|container| {
        for (lines, function) in [(9, "read_bytes"), (300_000, "read_blocks")] {
            container.sh(&format!(r#"seq {lines} >log; rm -rf "$OUT""#));
            let change = |script: &str| {
                let goes_on = |moment: Moment| {
                    if matches!(moment, Moment::Before(line) if ["contents", "stamp_file", function].iter().any(|it| line.starts_with(it)))
                    {
                        container.sh(script);
                    }
                    true
                };
                summary(&container.fetch_while("log", goes_on).unwrap())
            };
            assert_eq!(change("echo more >>log"), "1; grown: log");
            container.sh(r#"cp "$OUT/log" first; head -c "$(stat -c %s first)" log | cmp - first; grep -qx 9 first"#);
            let overwrite = "head -c 8 /dev/urandom | dd of=log conv=notrunc 2>/dev/null";
            assert_eq!(change(overwrite), "0; problems: log (it kept changing while it was copied)");
            container.sh(r#"cmp first "$OUT/log""#);
        }
    });
}

#[test]
fn a_file_that_a_process_may_have_mapped_for_writing_is_checked_by_its_content() {
    in_each_container(|container| {
        for (maps, checksums) in [
            (":", 0),
            ("echo 1-2 r--s 0 0:1 9 /data/pages; echo 1-2 rw-p 0 0:1 9 /data/pages", 0),
            ("echo 1-2 rw-s 0 0:1 9 /data/pages", 1),
            ("echo 1-2 rw-s 0 0:1 $(stat -c %i pages) /other/name", 1),
            ("echo 'grep: /proc/7/maps: Permission denied' >&2", 1),
            // As the first write through a later mapping would.
            ("echo >>pages", 1),
        ] {
            container.prepare("seq 1000 >pages");
            container.maps = maps;
            let mut count = 0;
            let goes_on = |moment: Moment| {
                count += u32::from(matches!(moment, Moment::Before(line) if line.starts_with("checksum")));
                container.prepare("");
                true
            };
            assert_eq!(
                (summary(&container.fetch_while("pages", goes_on).unwrap()), count),
                ("1".into(), checksums),
                "{maps}"
            );
        }
    });
}

#[test]
fn what_the_kernel_makes_up_is_one_snapshot() {
    in_each_container(|container| {
        for (source, name, has) in [
            ("/proc/stat", "stat", "\nctxt "),
            ("/proc/meminfo", "meminfo", "MemFree"),
            ("/proc/sys/kernel/random", "random/uuid", "-"),
            ("/sys/devices/system/cpu/online", "online", "0"),
        ] {
            // The second time, the kernel's inode is old enough to be trusted.
            for _ in 0..2 {
                let findings = container.fetch(source).unwrap();
                assert_eq!(findings.problems.list(), None);
                assert!(String::from_utf8(container.copy_of(name)).unwrap().contains(has), "{source}");
                container.prepare("");
            }
        }
    });
}

#[test]
fn a_broken_stream_does_not_start_a_large_file_again_unless_the_file_has_changed() {
    in_each_container(|container| {
        for (change, reads) in
            [("", vec![0, 2]), ("echo more >>dump", vec![0, 2]), ("seq 2 900001 >dump", vec![0, 2, 0])]
        {
            container.prepare("seq 900000 >dump; cp dump old");
            let (mut arrived, mut starts) = (0, Vec::<u32>::new());
            let goes_on = |moment: Moment| match moment {
                Moment::Before(line) => {
                    starts.extend(line.strip_prefix("read_blocks ").map(|rest| rest[..1].parse::<u32>().unwrap()));
                    true
                }
                Moment::Arriving(bytes) => {
                    arrived += bytes;
                    let breaks = (arrived - bytes..arrived).contains(&2_500_000);
                    if breaks {
                        container.prepare(change);
                    }
                    !breaks
                }
            };
            let findings = container.fetch_while("dump", goes_on).unwrap();
            assert_eq!((starts, findings.files), (reads, 1), "{change}");
            let right = if findings.grown.list().is_some() { "old" } else { "dump" };
            container.sh(&format!(r#"cmp {right} "$OUT/dump"; [ "$(ls -A "$OUT")" = dump ]"#));
        }
    });
}

#[test]
fn an_earlier_copy_stays_until_the_new_one_is_whole() {
    in_each_container(|container| {
        container.prepare("seq 400000 >dump; cp dump old");
        container.fetch("dump").unwrap();
        container.prepare("seq 2 400000 >dump");
        let mut looks = 0;
        let goes_on = |moment: Moment| {
            if matches!(moment, Moment::Before("stamp_file")) {
                looks += 1;
                container.sh(r#"cmp old "$OUT/dump"; cmp dump "$OUT"/dump.*.partial"#);
            }
            true
        };
        assert_eq!(summary(&container.fetch_while("dump", goes_on).unwrap()), "1");
        assert_eq!(looks, 1);
        container.sh(r#"cmp dump "$OUT/dump""#);
    });
}

#[test]
fn a_partial_file_that_another_copy_has_replaced_gets_no_name() {
    in_each_container(|container| {
        container.prepare("seq 400000 >dump");
        let other = r#"partial=$(ls "$OUT"/*.partial); rm "$partial"; echo begun >"$partial""#;
        assert!(container.fetch_changing("dump", "stamp_file", 1, other).contains("another copy is writing"));
        container.sh(r#"[ ! -e "$OUT/dump" ]"#);
    });
}
