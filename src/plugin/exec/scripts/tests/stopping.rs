//! What `stop.sh` ends, and what the wrapper does once the plugin has gone.

use super::local::{eventually, in_each_container, runs, words};
use crate::plugin::exec::scripts::{Shells, Task};

#[test]
fn a_daemon_is_stopped_with_its_command_and_another_commands_is_not() {
    let daemon = |file: &str| format!("(setsid env -i /bin/sh -c 'echo $$ >{file}; exec sleep 300' >/dev/null 2>&1 &)");
    in_each_container(|container| {
        let mut other = container.start_script(&daemon("other"), "");
        other.answer();
        for (file, input) in [("without-input", ""), ("with-input", "input")] {
            let mut exec = container.start_script(&format!("{}; exec sleep 300", daemon(file)), input);
            let (pid, others) = (container.await_line(file), container.await_line("other"));
            assert!(exec.stop(Shells::Keep) && !runs(&pid) && runs(&others));
            let said = exec.answer();
            assert_eq!((said.code, &*said.stderr), (143, ""));
            exec.close();
        }
        assert!(other.stop(Shells::End));
    });
}

#[test]
fn a_line_is_given_up_from_within_functions_and_loops_and_the_shell_stays() {
    in_each_container(|container| {
        let mut shell = container.start(&Task::Shell);
        shell.ask(
            "set -e; trap 'echo caught' INT; f() { sh -c 'echo >begun; exec sleep 300'; echo NEXT; }; g() { f; f; }",
        );
        for line in
            ["f", "while :; do g; done", "(g; g)", "x=$(g)", "eval g", "g | cat", "echo >begun; while :; do :; done"]
        {
            container.empty_folder();
            shell.ask("cd \"$PWD\"");
            shell.send(&format!("{line}; echo NEXT"));
            container.await_line("begun");
            assert!(shell.stop(Shells::Keep), "{line}");
            let said = shell.answer();
            assert_eq!((said.code, &*said.stdout, shell.shell_has_ended()), (130, "", false), "{line}: {said:?}");
        }
        assert!(shell.stop(Shells::Keep));
        assert_eq!(shell.ask("echo $- | tr -cd e").stdout, "e");
        shell.close();
    });
}

#[test]
fn a_command_whose_argument_was_being_worked_out_is_not_run() {
    let danger = "touch ran$(echo >begun; sleep 300; echo -late)";
    in_each_container(|container| {
        for line in [danger.to_owned(), format!("({danger})"), format!("f() {{ {danger}; }}; f")] {
            for is_held in [true, false] {
                container.empty_folder();
                let mut exec = if is_held { container.start(&Task::Shell) } else { container.start_script(&line, "") };
                if is_held {
                    exec.send(&line);
                }
                container.await_line("begun");
                assert!(exec.stop(Shells::Keep) && exec.answer().code > 128 && !exec.shell_has_ended(), "{line}");
                exec.close();
                assert!(!container.folder().join("ran").exists(), "{line}");
            }
        }
    });
}

#[test]
fn bashs_timeout_for_read_ends_no_command_and_no_shell() {
    in_each_container(|container| {
        container.variables.push("TMOUT=1".into());
        let (mut shell, mut exec) = (container.start(&Task::Shell), container.start_script("sleep 3; echo $TMOUT", ""));
        assert_eq!(exec.answer().stdout, "1\n");
        assert_eq!(shell.ask("echo on").stdout, "on\n");
        exec.close();
        shell.close();
    });
}

#[test]
fn once_the_plugin_has_gone_a_command_that_prints_is_stopped() {
    let flood = "sh -c 'echo $$ >pid; exec yes'";
    in_each_container(|container| {
        for input in [Some(""), Some("input"), None] {
            container.empty_folder();
            let exec = input.map_or_else(|| container.start(&Task::Shell), |it| container.start_script(flood, it));
            if input.is_none() {
                exec.send(flood);
            }
            let pid = container.await_line("pid");
            exec.close();
            eventually("the command ends", || !runs(&pid));
        }
    });
}

#[test]
fn a_command_never_sees_the_end_of_an_input_that_was_cut() {
    in_each_container(|container| {
        container.fault = Some(("the rest", ""));
        let exec = container.start_script("echo $$ >pid; cat >new && mv new old", "a part\nthe rest");
        let pid = container.await_line("pid");
        exec.close();
        eventually("the command ends", || !runs(&pid));
        assert!(!container.folder().join("old").exists());
    });
}

#[test]
fn a_stop_leaves_alone_the_programs_that_pass_on_the_input() {
    in_each_container(|container| {
        let mut exec = container.start_script("echo $$ >pid; exec sleep 300", &"x".repeat(1 << 20));
        let (pid, mut stop) = (container.await_line("pid"), exec.scripts.stop(Shells::Keep));
        stop[2] = stop[2].replace("signal STOP", "echo $command; signal STOP");
        assert_eq!(container.run_plainly(&stop, "").stdout.trim(), pid);
        assert_eq!(exec.answer().code, 143);
        exec.close();
    });
}

#[test]
fn what_a_finished_command_has_left_in_the_background_goes_on() {
    let start = "sleep 300 >/dev/null 2>&1 & echo $!";
    in_each_container(|container| {
        for input in [Some(""), Some("input"), None] {
            let mut exec = input.map_or_else(|| container.start(&Task::Shell), |it| container.start_script(start, it));
            let pid = if input.is_none() { exec.ask(start) } else { exec.answer() }.stdout;
            exec.close();
            assert_eq!(container.run_plainly(&words(&["sh", "-c", &format!("kill {pid}")]), "").code, 0);
        }
    });
}
