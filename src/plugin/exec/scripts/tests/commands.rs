//! A command does under `exec` what it does when it is started directly.

use std::os::unix::fs::symlink;

use fastrand::Rng;

use super::{
    generator::{self, PROBES},
    local::{Container, Said, in_each_container, words},
};
use crate::plugin::{exec::scripts::Task, flags::invocation::Invocation};

/// Describes the first seed for which the two differ.
fn difference(container: &mut Container) -> Option<String> {
    generator::seeds().find_map(|seed| {
        let rng = &mut Rng::with_seed(seed);
        container.variables.splice(1.., generator::variables(rng));
        let (script, input) = (generator::script(rng), generator::input(rng));
        let commands = [words(PROBES[seed as usize % PROBES.len()]), words(&["sh", "-c", &script])];
        commands.into_iter().find_map(|command| {
            let answers =
                [container.run_plainly(&command, &input), container.run(Invocation::plain(command.clone()), &input)];
            let [plain, ours] = answers.map(|said| if command[0] == "env" { sorted(said) } else { said });
            (plain != ours).then(|| format!("seed {seed}: {command:#?}\nplainly: {plain:?}\nours:    {ours:?}"))
        })
    })
}

/// The order of the variables is not kept.
fn sorted(said: Said) -> Said {
    let mut variables = Vec::from_iter(said.stdout.split('\0'));
    variables.sort_unstable();
    Said { stdout: variables.join("\0"), ..said }
}

#[test]
fn generated_commands_do_what_they_do_plainly() {
    in_each_container(|container| {
        if let Some(difference) = difference(container) {
            panic!("{difference}");
        }
    });
}

#[test]
fn the_comparison_catches_planted_faults() {
    let faults = [
        ("set -- env -u _ -u OLDPWD -u PWD -u SHLVL --", "set -- env -u _ -u OLDPWD -u SHLVL --"),
        ("2>&8 6<&- 7>&- 8>&-", "2>&8 7>&- 8>&-"),
        ("ejob_watcher=$1", "trap '' PIPE; ejob_watcher=$1"),
    ];
    in_each_container(|container| {
        for fault in faults {
            container.fault = Some(fault);
            assert!(difference(container).is_some(), "{fault:?}");
        }
    });
}

#[test]
fn equal_variables_come_in_one_order_however_the_kubelet_has_shuffled_them() {
    in_each_container(|container| {
        container.variables.extend((0..300).map(|number| format!("SERVICE_{number}_PORT=80")));
        container.variables.extend(words(&["a.b=1", "c-d=2", "UID=5", "LC_ALL=nowhere", "KEY=two\nlines"]));
        let answers = [1, 2, 3].map(|seed| {
            Rng::with_seed(seed).shuffle(&mut container.variables);
            container.run(Invocation::plain(words(&["env", "-0"])), "")
        });
        assert!(answers[0] == answers[1] && answers[1] == answers[2]);
        let [ours, ..] = answers;
        assert_eq!(sorted(ours), sorted(container.run_plainly(&words(&["env", "-0"]), "")));
    });
}

#[test]
fn a_script_runs_under_the_interpreter_of_its_first_line() {
    let as_bash = r#"a=(one two); [[ ${BASH_SOURCE[0]} == "$0" ]] && echo "${a[1]} $1 $(cat)"; cd /nope; echo on"#;
    let long = format!("#!/bin/bash\n# {}\necho end", "$'`\\\"".repeat(12_000));
    in_each_container(|container| {
        for (script, code, stdout) in [
            (format!("#!/bin/bash -eu\n{as_bash}"), 1, "two a b input\n"),
            (format!("#! /usr/bin/env -S bash -e -o pipefail\n{as_bash}"), 1, "two a b input\n"),
            (format!("#!/opt/none/bash\n{as_bash}"), 0, "two a b input\non\n"),
            ("#!/bin/sh -e\necho \"$1\"; false; echo on".into(), 1, "a b\n"),
            ("#!/bin/sh -\necho \"$1\"".into(), 0, "a b\n"),
            ("#!/usr/bin/env perl\nprint \"$ARGV[0] \", <STDIN>;\n__END__\nEND\n".into(), 0, "a b input"),
            ("#!/bin/bash\nfail=1; [ \"$1\" = again ] || exec bash \"$0\" again\necho $fail".into(), 0, "1\n"),
            ("#!/bin/sh\n[ \"$2\" ] || exec /bin/bash \"$0\" \"$1\" again\ntail -c 3 \"$0\" #end".into(), 0, "end"),
            (long.clone(), 0, "end\n"),
        ] {
            let invocation = Invocation::of_script(&script, &words(&["a b"]));
            let in_a_job = container.run_plainly(&invocation.clone().for_a_container(true), "input");
            for said in [container.run(invocation, "input"), in_a_job] {
                assert_eq!((said.code, &*said.stdout), (code, stdout), "{script:.80}: {}", said.stderr);
            }
        }
    });
}

#[test]
fn a_script_leaves_no_file_and_runs_where_none_can_be_written() {
    in_each_container(|container| {
        container.variables.push(format!("TMPDIR={}/sub", container.folder().display()));
        let run = || container.run(Invocation::of_script("#!/bin/bash\nls -A sub; [ -f $0 ] && echo file", &[]), "");
        assert_eq!(run().stdout, "file\n");
        // Debian's busybox would run its own mktemp, whatever PATH has.
        container.fault = Some(("mktemp", "false"));
        let said = container.run(Invocation::of_script("#!/bin/bash\n[ -p $0 ] && echo pipe", &[]), "");
        assert_eq!(said.stdout, "pipe\n");
    });
}

#[test]
fn without_its_interpreter_only_a_shell_script_runs_and_that_is_said() {
    in_each_container(|container| {
        let mut exec = container.start_script("#!/opt/none/mksh -e\necho one; false; echo two", "");
        assert_eq!(exec.greeting, "ejob: ready interpreter\n");
        assert_eq!(exec.answer(), Said { code: 1, stdout: "one\n".into(), stderr: String::new() });
        exec.close();
        let exec = container.start_script("#!/opt/none/python3\nimport os", "");
        assert_eq!(exec.greeting, "ejob: missing /opt/none/python3\n");
        exec.close();
    });
}

#[test]
fn where_the_variables_cannot_be_restored_the_command_runs_and_that_is_said() {
    in_each_container(|container| {
        symlink("/usr/bin/env", container.bin().join("a=b")).unwrap();
        container.variables.push("PWD=/".into());
        let invocation = Invocation::plain(words(&["a=b"]));
        let mut exec = container.start(&Task::Command { invocation, input: Default::default() });
        assert_eq!(exec.greeting, "ejob: ready environment\n");
        let said = exec.answer();
        assert!(said.stdout.contains("PATH=") && !said.stdout.contains("ejob"), "{said:?}");
        exec.close();
    });
}

#[test]
fn what_a_child_passes_on_just_after_the_command_has_ended_is_part_of_the_answer() {
    in_each_container(|container| {
        let script = "exec 2> >(exec >&2; sleep 0.2; cat); exec > >(sleep 0.1; cat); echo out; echo err >&2";
        for input in ["", "some"] {
            let said = container.run(Invocation::plain(words(&["bash", "-c", script])), input);
            assert_eq!((&*said.stdout, &*said.stderr), ("out\n", "err\n"));
        }
    });
}

#[test]
fn each_sample_of_a_repeated_command_does_what_the_command_does_once() {
    in_each_container(|container| {
        container.variables.push("cluster.name=a".into());
        let probes = PROBES.iter().map(|probe| Invocation::plain(words(probe)));
        let scripts = ["echo out; echo err >&2; exit 3", "#!/bin/sh\necho from a file", "kill 0"];
        for invocation in probes.chain(scripts.map(|script| Invocation::of_script(script, &[]))) {
            let (once, mut exec) =
                (container.run(invocation.clone(), ""), container.start(&Task::Repeated(invocation)));
            assert_eq!(exec.answer(), once);
            (0..20).for_each(|_| assert_eq!(exec.answer_again(), once));
            exec.close();
        }
    });
}

#[test]
fn a_repeated_script_that_is_read_from_a_pipe_is_there_each_time() {
    in_each_container(|container| {
        symlink("/bin/false", container.bin().join("mktemp")).unwrap();
        let mut exec = container.start(&Task::Repeated(Invocation::of_script("#!/bin/sh\necho ran", &[])));
        assert_eq!([exec.answer().stdout, exec.answer_again().stdout], ["ran\n", "ran\n"]);
        exec.close();
    });
}
