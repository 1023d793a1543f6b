//! A command as it is to run in a pod. For a script, that takes the interpreter that its first line names.

use crate::{api::notes::NO_INTERPRETER, text::quote};

/// A script for one of these may also run under `sh`.
const SHELLS: [&str; 6] = ["ash", "bash", "dash", "ksh", "mksh", "zsh"];

#[derive(Clone, Default)]
pub struct Invocation {
    /// A script is one of them, where its file's name would be.
    pub words: Vec<String>,
    /// Which word is the script, if its interpreter must read it as a file.
    script_at: Option<usize>,
}

impl Invocation {
    pub fn plain(words: Vec<String>) -> Invocation {
        Invocation { words, script_at: None }
    }

    pub fn of_script(script: &str, arguments: &[String]) -> Invocation {
        let mut words = interpreter_of(script);
        let is_for_sh = words.first().is_none_or(|program| name_of(program) == "sh");
        if is_for_sh {
            let options = words.iter().skip(1).filter(|option| is_for_any_shell(option));
            // The word after a script is its $0.
            let name = (!arguments.is_empty()).then_some("sh");
            words = ["sh"].into_iter().chain(options.copied()).chain(["-c", script]).chain(name).collect();
        } else {
            // Node would otherwise look for the file that the pipe's name links to.
            words.extend(name_of(words[0]).starts_with("node").then_some("--preserve-symlinks-main"));
            words.push(script);
        }
        let script_at = (!is_for_sh).then_some(words.len() - 1);
        Invocation { words: words.into_iter().map(String::from).chain(arguments.iter().cloned()).collect(), script_at }
    }

    /// Whether the words cannot run as they are.
    pub fn needs_sh(&self) -> bool {
        self.script_at.is_some()
    }

    /// A script for `sh` that turns its arguments, which are the words, into the command to run. It runs `on_fallback` if
    /// the interpreter is a shell that the container lacks. There is none if the words can run as they are.
    pub fn choose_interpreter(&self, on_fallback: &str) -> Option<String> {
        let interpreter = &self.words[..self.script_at?];
        let run = |program: &str, keeps: fn(&str) -> bool| {
            let options = interpreter[1..].iter().filter(|option| keeps(option)).map(|option| quote(option) + " ");
            format!("set -- {} {}/dev/fd/5 \"$@\"", quote(program), String::from_iter(options))
        };
        // The container may have nowhere to write a file.
        let open = format!("shift {}\nexec 5<<END\n$1\nEND\nshift", interpreter.len());
        let (program, name) = (&interpreter[0], name_of(&interpreter[0]));
        if !SHELLS.contains(&name) {
            return Some(format!("{open}\n{}", run(program, |_| true)));
        }
        let if_there = |program| format!("command -v {} >/dev/null; then {}", quote(program), run(program, |_| true));
        let otherwise = run("sh", is_for_any_shell);
        Some(format!("{open}\nif {}\nelif {}\nelse {on_fallback}; {otherwise}\nfi", if_there(program), if_there(name)))
    }

    /// The words as a container's command.
    pub fn for_a_container(self) -> Vec<String> {
        // The log stays the script's own.
        let say = format!("{{ echo {} >/dev/termination-log; }} 2>/dev/null", quote(NO_INTERPRETER));
        match self.choose_interpreter(&say) {
            Some(choose) => {
                let start = ["sh", "-c", &format!("{choose}\nexec \"$@\""), "sh"].map(String::from);
                start.into_iter().chain(self.words).collect()
            }
            None => self.words,
        }
    }
}

/// The program and the options of the script's first line, less an `env` or `busybox` that only finds the program.
fn interpreter_of(script: &str) -> Vec<&str> {
    let line = script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    let words = Vec::from_iter(line.split_whitespace());
    match words[..] {
        [finder, "-S", ref rest @ ..] | [finder, ref rest @ ..]
            if ["env", "busybox"].contains(&name_of(finder))
                && rest.first().is_some_and(|program| !program.starts_with('-') && !program.contains('=')) =>
        {
            rest.into()
        }
        _ => words,
    }
}

fn name_of(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Long options are bash's own, and a lone `-` would make `-c` a file's name.
fn is_for_any_shell(option: &str) -> bool {
    option != "-" && !option.starts_with("--")
}
