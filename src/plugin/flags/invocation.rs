//! A command as it is to run in a pod. For a script, that takes the interpreter that its first line names.

use crate::{
    api::{
        TARGET_ROOT,
        container::uses_target_variables,
        notes::{NO_INTERPRETER, ROOT_IS_SHUT},
    },
    text::{bare_script, quote},
};

/// A script for one of these may also run under `sh`.
const SHELLS: [&str; 7] = ["ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"];
const OPEN_SCRIPT: &str = include_str!("open-script.sh");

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
        let script_at = match words.first() {
            None => {
                // The word after a script is its $0.
                words.extend(["sh", "-c", script].into_iter().chain((!arguments.is_empty()).then_some("sh")));
                None
            }
            Some(program) => {
                // Node would otherwise look for the file by the name that it had.
                words.extend(name_of(program).starts_with("node").then_some("--preserve-symlinks-main"));
                words.push(script);
                Some(words.len() - 1)
            }
        };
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
        let open = format!("shift {}\n{}\nshift", interpreter.len(), bare_script(OPEN_SCRIPT));
        let (program, name) = (&interpreter[0], name_of(&interpreter[0]));
        if !SHELLS.contains(&name) {
            return Some(format!("{open}\n{}", run(program, |_| true)));
        }
        let if_there = |program| format!("command -v {} >/dev/null; then {}", quote(program), run(program, |_| true));
        let otherwise = run("sh", is_for_any_shell);
        Some(format!("{open}\nif {}\nelif {}\nelse {on_fallback}; {otherwise}\nfi", if_there(program), if_there(name)))
    }

    /// Defines `ejob_open_script_again`, for a command that is repeated: a script that has been read from a pipe is gone.
    pub fn keep_script(&self) -> String {
        let open = match self.script_at {
            Some(index) => format!("set -- {}\n{}", quote(&self.words[index]), bare_script(OPEN_SCRIPT)),
            None => ":".into(),
        };
        format!("ejob_open_script_again() {{\n{open}\n}}")
    }

    pub fn mentions_target_root(&self) -> bool {
        uses_target_variables(&Vec::from_iter(self.words.iter().map(String::as_str)), |name| name != TARGET_ROOT)
    }

    /// The words as a container's command. `has_sh` is whether its image can be counted on to have one.
    pub fn for_a_container(self, has_sh: bool) -> Vec<String> {
        // The log stays the script's own.
        let say = |warning| format!("{{ echo {} >>/dev/termination-log; }} 2>/dev/null", quote(warning));
        let check_root = format!("[ -d \"${TARGET_ROOT}/.\" ] || {}", say(ROOT_IS_SHUT));
        let steps = [
            self.choose_interpreter(&say(NO_INTERPRETER)),
            (has_sh && self.mentions_target_root()).then_some(check_root),
        ];
        let steps = String::from_iter(steps.into_iter().flatten().map(|step| step + "\n"));
        if steps.is_empty() {
            return self.words;
        }
        ["sh", "-c", &format!("{steps}exec \"$@\""), "sh"].map(String::from).into_iter().chain(self.words).collect()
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

/// Long options are bash's own.
fn is_for_any_shell(option: &str) -> bool {
    !option.starts_with("--")
}
