//! `put.sh` on ordinary files. Mounts, users and streams are the e2e suite's.

use std::{io::Write, process::Stdio};

use super::container::{Container, in_each_container};
use crate::transfer::{
    PodPath, Root,
    put::{Outcome, Upload},
    shell::Said,
};

impl Container {
    fn run(&self, words: &[String], input: &[u8]) -> Outcome {
        let mut process = self.command(words).stderr(Stdio::piped()).spawn().unwrap();
        _ = process.stdin.take().unwrap().write_all(input);
        let ended = process.wait_with_output().unwrap();
        let said =
            Said { code: ended.status.code().unwrap(), stdout: ended.stdout.clone(), stderr: ended.stderr.clone() };
        Outcome::of(&said).unwrap_or_else(|| panic!("{ended:?}"))
    }

    /// A rehearsal must change nothing, and say the same.
    fn put(&self, path: &str, content: &'static str) -> Outcome {
        let upload = Upload::new(&PodPath::new(path), content.into(), 0o104_640).unwrap();
        let before = self.all_files();
        let rehearsed = self.run(&upload.rehearsal(self.root), b"");
        assert_eq!(self.all_files(), before);
        assert_eq!(self.run(&upload.command(self.root), content.as_bytes()), rehearsed);
        rehearsed
    }

    fn all_files(&self) -> String {
        self.sh("find . ! -type d -printf '%P %i %s %C@\n' | sort")
    }
}

#[test]
fn a_file_is_created_with_our_mode_replaced_with_its_own_and_left_alone_if_equal() {
    in_each_container(|container| {
        for name in ["conf", "-it's $(a)\n[x]", &"x".repeat(255)] {
            let facts = || container.sh("stat -c %a ./*; cat ./*; ls -A | grep -c ejob || :");
            assert_eq!((container.put(name, "one\n"), facts()), (Outcome::Done("created"), "640\none\n0\n".into()));
            container.sh("chmod 4511 ./*");
            let before = container.all_files();
            assert_eq!((container.put(name, "one\n"), container.all_files()), (Outcome::Done("unchanged"), before));
            assert_eq!((container.put(name, "two\n"), facts()), (Outcome::Done("changed"), "4511\ntwo\n0\n".into()));
            assert_eq!((container.put(name, ""), facts()), (Outcome::Done("changed"), "4511\n0\n".into()));
            container.sh("rm -f ./*");
        }
    });
}

#[test]
fn what_is_no_file_is_refused_and_stays() {
    in_each_container(|container| {
        container.sh("mkdir d; echo old >f; ln -s f link; ln -s absent dangling; mkfifo pipe");
        let before = container.all_files();
        for (path, expected, says) in [
            ("link", "NotAFile", "./link is a link to f"),
            ("dangling", "NotAFile", "a link to absent"),
            ("d", "NotAFile", "end the path with /"),
            ("pipe", "NotAFile", "a pipe"),
            ("*", "NotFound", "takes no pattern"),
            ("absent/f", "NotFound", "no folder ./absent"),
        ] {
            let outcome = container.put(path, "new");
            assert!(
                matches!(&outcome, Outcome::Refused { reason, message } if *reason == expected && message.contains(says)),
                "{outcome:?}"
            );
        }
        assert_eq!(container.all_files(), before);
    });
}

#[test]
fn input_that_ends_early_leaves_the_old_file_and_no_other() {
    in_each_container(|container| {
        container.sh("echo old >f");
        let (upload, before) = (Upload::new(&PodPath::new("f"), "whole".into(), 0o644).unwrap(), container.all_files());
        let message = "only 2 of the file's 5 bytes arrived".into();
        assert_eq!(
            container.run(&upload.command(Root::Own), b"wh"),
            Outcome::Refused { reason: "NotWritten", message }
        );
        assert_eq!(container.all_files(), before);
    });
}
