//! Reads the user's commands: from a terminal with editing and history, or from a pipe.

use std::{
    env, fs,
    io::{self, BufRead, IsTerminal, Read},
    path::PathBuf,
    sync::mpsc,
    thread,
};

use rustyline::{DefaultEditor, error::ReadlineError};
use tokio::sync::oneshot;

use super::syntax::{self, Syntax};

const LONGEST_COMMAND: usize = 1 << 20;

/// One command, which may have taken several lines to type.
#[derive(Default)]
pub struct Line {
    pub text: String,
    /// That of its first line in the input.
    pub number: usize,
    /// This machine's shell finds a syntax error in it.
    pub looks_wrong: bool,
}

/// Reading blocks, and the pods' streams must be kept alive meanwhile, so it has a thread of its own.
pub struct Prompt {
    requests: mpsc::Sender<(String, oneshot::Sender<io::Result<Option<Line>>>)>,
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
            let mut number = 0;
            for (prompt, reply) in received {
                let command = read_command(editor.as_mut(), &prompt, &mut number);
                if let (Some(editor), Ok(Some(command))) = (&mut editor, &command) {
                    _ = editor.add_history_entry(&command.text);
                    _ = history.as_ref().map(|path| editor.append_history(path));
                }
                _ = reply.send(command);
            }
        });
        Ok(Prompt { requests, is_interactive })
    }

    /// There is none at the end of the input.
    pub async fn read(&self, prompt: String) -> io::Result<Option<Line>> {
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

/// Reads as many lines as make one command. `number` counts the lines.
fn read_command(mut editor: Option<&mut DefaultEditor>, prompt: &str, number: &mut usize) -> io::Result<Option<Line>> {
    let (mut text, mut awaited, first) = (String::new(), None::<String>, *number + 1);
    loop {
        *number += 1;
        let line = match editor.as_mut().map(|editor| editor.readline(if text.is_empty() { prompt } else { "> " })) {
            Some(Ok(line)) => Some(line),
            Some(Err(ReadlineError::Interrupted)) => return Ok(Some(Line::default())),
            Some(Err(ReadlineError::Eof)) => None,
            Some(Err(error)) => return Err(io::Error::other(error)),
            None => read_line().map_err(|error| io::Error::other(format!("line {number} of the input: {error}")))?,
        };
        let line = match line {
            Some(line) => line,
            None if text.is_empty() => return Ok(None),
            None => return Err(io::Error::other("the input ended in the middle of a command, which was not run")),
        };
        text += &line;
        if text.len() > LONGEST_COMMAND {
            return Err(io::Error::other(format!(
                "line {number}: a command is over 1 MiB, and was not run; use exec -i"
            )));
        }
        if awaited.as_ref().is_none_or(|word| line.lines().any(|it| it.trim_start_matches('\t') == word)) {
            awaited = match syntax::of(&text)? {
                Syntax::Complete => return Ok(Some(Line { text, number: first, looks_wrong: false })),
                Syntax::Wrong => return Ok(Some(Line { text, number: first, looks_wrong: true })),
                Syntax::Unfinished => None,
                Syntax::InHereDocument(word) => Some(word),
            };
        }
        text.push('\n');
    }
}

fn read_line() -> io::Result<Option<String>> {
    let line = io::stdin().lock().take(LONGEST_COMMAND as u64 + 2).lines().next().transpose()?;
    Ok(line.map(|line| line.trim_start_matches('\u{feff}').into()))
}
