//! Reads the user's commands: from a terminal with editing and history, or from a pipe.

use std::{
    env, fs,
    io::{self, IsTerminal},
    path::PathBuf,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
};

use rustyline::{DefaultEditor, error::ReadlineError};
use tokio::sync::oneshot;

/// Reading blocks, and the pods' streams must be kept alive meanwhile, so it has a thread of its own.
pub struct Prompt {
    requests: mpsc::Sender<(String, oneshot::Sender<io::Result<Option<String>>>)>,
    pub is_interactive: bool,
}

impl Prompt {
    pub fn new() -> io::Result<Prompt> {
        let is_interactive = io::stdin().is_terminal();
        let mut editor = is_interactive.then(DefaultEditor::new).transpose().map_err(io::Error::other)?;
        // History is a convenience, so a home that cannot be read or written is no error.
        let history = history_file();
        _ = editor.as_mut().zip(history.as_ref()).map(|(editor, path)| editor.load_history(path));
        let (requests, received) = mpsc::channel::<(String, oneshot::Sender<_>)>();
        thread::spawn(move || {
            for (prompt, reply) in received {
                let command = read_command(editor.as_mut(), &prompt);
                if let (Some(editor), Ok(Some(command))) = (&mut editor, &command) {
                    _ = editor.add_history_entry(command);
                    _ = history.as_ref().map(|path| editor.append_history(path));
                }
                _ = reply.send(command);
            }
        });
        Ok(Prompt { requests, is_interactive })
    }

    /// There is none at the end of the input.
    pub async fn read(&self, prompt: String) -> io::Result<Option<String>> {
        let (reply, answer) = oneshot::channel();
        _ = self.requests.send((prompt, reply));
        answer.await.map_err(io::Error::other)?
    }
}

fn history_file() -> Option<PathBuf> {
    let state =
        env::var_os("XDG_STATE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local/state")))?;
    fs::create_dir_all(state.join("ejob")).ok().map(|()| state.join("ejob/history"))
}

/// Reads as many lines as make one command.
fn read_command(mut editor: Option<&mut DefaultEditor>, prompt: &str) -> io::Result<Option<String>> {
    let mut lines: Vec<String> = Vec::new();
    loop {
        let line = match editor.as_mut().map(|editor| editor.readline(if lines.is_empty() { prompt } else { "> " })) {
            Some(Ok(line)) => Some(line),
            Some(Err(ReadlineError::Interrupted)) => return Ok(Some(String::new())),
            Some(Err(ReadlineError::Eof)) => None,
            Some(Err(error)) => return Err(io::Error::other(error)),
            None => io::stdin().lines().next().transpose()?.map(|line| line.trim_start_matches('\u{feff}').into()),
        };
        match line {
            Some(line) => lines.push(line),
            None if lines.is_empty() => return Ok(None),
            None => return Err(io::Error::other("the input ended in the middle of a command, which was not run")),
        }
        if !is_unfinished(&lines.join("\n")) {
            return Ok(Some(lines.join("\n")));
        }
    }
}

/// Asks a shell on this machine, which parses the text and runs nothing. A command that is wrong in any other way is for
/// the pods' shells to judge. bash knows the most syntax: dash would take the body of `function f {` for commands to run.
fn is_unfinished(command: &str) -> bool {
    let complaint = |text: &str| {
        let parse =
            |shell| Command::new(shell).args(["-n", "-c", text]).env("LC_ALL", "C").stdin(Stdio::null()).output();
        let output = parse("bash").or_else(|_| parse("/bin/sh")).ok()?;
        (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned())
    };
    // A here-document or a backslash at the end is no error alone, but it swallows the closing brace.
    complaint(&format!("{{ :\n{command}\n}}")).is_some()
        && complaint(&format!(":\n{command}"))
            .is_none_or(|it| ["end of file", "EOF", "nterminated", "Missing"].iter().any(|end| it.contains(end)))
        || command.chars().rev().take_while(|it| *it == '\\').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_goes_on_until_its_last_line() {
        for unfinished in [
            "for a in b; do",
            "echo 'a",
            "cat <<END\nrm -r /tmp/x",
            "ls |",
            "echo a \\",
            "f() {",
            "echo $(ls",
            "function f {",
            "for ((n = 0; n < 2; n++)); do",
        ] {
            assert!(is_unfinished(unfinished), "{unfinished}");
        }
        for finished in [
            "",
            "# it's a comment",
            "-x",
            "cat <<END\na\nEND",
            "for a in b; do\necho\ndone",
            "fi",
            "sleep 9 &",
            ":only 2",
        ] {
            assert!(!is_unfinished(finished), "{finished}");
        }
    }
}
