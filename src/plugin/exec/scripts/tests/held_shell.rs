//! A line of `shell` does what it does in a script of that shell, and an error in it ends only the line.

use fastrand::Rng;
use regex::Regex;

use super::{
    generator,
    local::{Container, Said, in_each_container, words},
};
use crate::plugin::exec::scripts::Task;

/// Describes the first seed for which the two differ. The plain shell is given the lines as one script, so that nothing
/// comes between them. Each line's exit code shows in those that follow, and the last one's is compared.
fn difference(container: &mut Container) -> Option<String> {
    generator::seeds().find_map(|seed| {
        let lines = generator::lines(&mut Rng::with_seed(seed), 12);
        let plain = container.run_plainly(&words(&["sh", "-s"]), &(lines.join("\n") + "\n"));
        let (mut shell, mut ours) = (container.start(&Task::Shell), Said::default());
        for line in &lines {
            let said = shell.ask(line);
            ours = Said { code: said.code, stdout: ours.stdout + &said.stdout, stderr: ours.stderr + &said.stderr };
            if shell.shell_has_ended() {
                break;
            }
        }
        shell.close();
        let [plain, ours] = [plain, ours].map(without_line_numbers);
        (plain != ours).then(|| format!("seed {seed}:\n{}\nplainly: {plain:?}\nours:    {ours:?}", lines.join("\n")))
    })
}

/// A shell's own complaints say where in its input it was.
fn without_line_numbers(said: Said) -> Said {
    let place = Regex::new(r"(sh|/dev/stdin): ((line )?\d+: |eval: )*").unwrap();
    let [stdout, stderr] = [said.stdout, said.stderr].map(|text| place.replace_all(&text, "sh: ").into());
    Said { stdout, stderr, ..said }
}

#[test]
fn generated_lines_do_what_they_do_plainly() {
    in_each_container(|container| {
        if let Some(difference) = difference(container) {
            panic!("{difference}");
        }
    });
}

#[test]
fn the_comparison_catches_planted_faults() {
    let faults = [("</dev/null 7>&- 8>&-;", "</dev/null 7>&- 8>&- && :;"), (r#"return "$ejob_code""#, "return 0")];
    in_each_container(|container| {
        for fault in faults {
            container.fault = Some(fault);
            assert!(difference(container).is_some(), "{fault:?}");
        }
    });
}

#[test]
fn set_e_stops_a_subshell_and_the_next_line_sees_its_code() {
    in_each_container(|container| {
        let mut shell = container.start(&Task::Shell);
        let said = shell.ask("(set -e; cd /nope; echo in $PWD)");
        assert!(said.code > 0 && said.stdout.is_empty(), "{said:?}");
        assert_eq!([shell.ask("false").code, shell.ask("exit $?").code], [1, 1]);
        assert!(shell.shell_has_ended());
        shell.close();
    });
}

#[test]
fn the_shell_and_its_state_outlive_every_kind_of_error() {
    in_each_container(|container| {
        let mut shell = container.start(&Task::Shell);
        shell.ask("kept=yes; readonly fixed=1; cd sub; set -u; f() { echo ${x?}; }");
        for wrong in ["echo $((1/0))", "echo ${x?}", "echo $x", "f", "fi", "echo ${", "fixed=2", "echo $(fi)"] {
            let said = shell.ask(&format!("{wrong}; echo on"));
            assert!(said.code > 0 && said.stdout.is_empty() && !said.stderr.is_empty(), "{wrong}: {said:?}");
            let state = shell.ask("echo $? $kept ${PWD##*/} $(echo $- | tr -cd u)").stdout;
            assert_eq!(state, format!("{} yes sub u\n", said.code), "{wrong}");
        }
        for wrong in [". ./nope", "set -o nope", "export 1=2", ": </nope", "shift 9", "exec 3</nope"] {
            assert!(shell.ask(wrong).code > 0 && !shell.shell_has_ended(), "{wrong}");
        }
        shell.close();
    });
}

#[test]
fn an_error_in_a_subshell_ends_it_and_nothing_runs_twice() {
    in_each_container(|container| {
        let mut shell = container.start(&Task::Shell);
        for subshell in
            ["(: ${x?})", "y=$(: $((1/0)))", "true | { : ${x?}; }", "f() { (fi=${x?}) 2>&1; }; f >/dev/null"]
        {
            assert_eq!(shell.ask(&format!("{subshell} || echo failed")).stdout, "failed\n", "{subshell}");
            assert_eq!(shell.ask("echo once").stdout, "once\n", "{subshell}");
        }
        shell.close();
    });
}

#[test]
fn bashs_own_variables_last_too_and_set_e_ends_every_shell_at_an_error() {
    in_each_container(|container| {
        let mut shell = container.start(&Task::Shell);
        if shell.ask("echo ${BASH_VERSION+bash}").stdout == "bash\n" {
            for (line, kept) in [
                ("false | true", "0, 1 0"),
                ("true | (exit 3)", "3, 0 3"),
                ("false", "1, 1"),
                ("set -eo pipefail; (exit 2) | true && true", "2, 2 0"),
            ] {
                shell.ask(line);
                assert_eq!(shell.ask("echo $?, ${PIPESTATUS[*]}").stdout.trim(), kept, "{line}");
            }
            shell.ask("mkdir -p 'a b'");
            assert_eq!(shell.ask(r#"cd "$_"; echo "${PWD##*/}""#).stdout, "a b\n");
        }
        shell.ask("alias eval=true; set -e");
        assert!(shell.ask("x=$((1/0))").code > 0 && shell.shell_has_ended());
        shell.close();
    });
}

#[test]
fn nothing_of_ours_shows_in_a_trace_or_a_prompt() {
    in_each_container(|container| {
        let mut shell = container.start(&Task::Shell);
        let quiet = "PS1=one PS2=two PROMPT_COMMAND='echo three'; printf() { :; }; alias read=false; sleep 0 & set -x";
        assert_eq!(shell.ask(quiet), Said::default());
        assert_eq!(shell.ask("echo 'a!b\t'").stdout, "a!b\t\n");
        assert_eq!(shell.ask("true").stderr.trim_start_matches('+'), " true\n");
        shell.close();
    });
}

#[test]
fn a_background_job_that_fills_the_pipe_can_be_killed() {
    in_each_container(|container| {
        let mut shell = container.start(&Task::Shell);
        for _ in 0..5 {
            shell.ask("yes &");
            assert_eq!(shell.ask("sleep 0.1; kill $!").code, 0);
        }
        shell.ask("wait");
        assert_eq!(shell.ask("echo still in step").stdout, "still in step\n");
        shell.close();
    });
}
