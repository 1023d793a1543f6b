//! Finds where one command of the user's ends. A shell on this machine parses the text, and runs nothing.

use std::{
    io::{self, Write},
    process::{Command, Stdio},
    thread,
};

#[derive(Debug, PartialEq)]
pub enum Syntax {
    Complete,
    /// The pods' shells may still take it, as they may differ from this machine's.
    Wrong,
    Unfinished,
    /// It goes on at least to a line that has only this word.
    InHereDocument(String),
}

pub fn of(command: &str) -> io::Result<Syntax> {
    if command.chars().rev().take_while(|it| *it == '\\').count() % 2 == 1 {
        return Ok(Syntax::Unfinished);
    }
    // A here-document that has no end is no error alone, but it swallows the closing brace.
    let (parses, in_braces) = parse(&format!("{{ :\n{command}\n}}"))?;
    if parses {
        return Ok(Syntax::Complete);
    }
    if let Some((word, _)) = in_braces.split_once("(wanted `").and_then(|(_, rest)| rest.split_once("')\n")) {
        return Ok(Syntax::InHereDocument(word.into()));
    }
    let (parses, complaint) = parse(command)?;
    let wants_more = ["end of file", "EOF", "nterminated", "Missing"].iter().any(|words| complaint.contains(words));
    Ok(if parses || wants_more { Syntax::Unfinished } else { Syntax::Wrong })
}

/// Returns whether the text parses, and what the shell has said. bash knows the most syntax: dash would take the body of
/// `function f {` for commands to run.
fn parse(text: &str) -> io::Result<(bool, String)> {
    let start = |shell: &str, options: &[&str]| {
        let mut command = Command::new(shell);
        command.args(options).env("LC_ALL", "C").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()
    };
    let mut shell = start("bash", &["--posix", "-n"]).or_else(|_| start("/bin/sh", &["-n"]))?;
    // The shell stops reading at its first error.
    let input = shell.stdin.take();
    let output = thread::scope(|scope| {
        scope.spawn(|| input.map(|mut input| writeln!(input, "{text}")));
        shell.wait_with_output()
    })?;
    Ok((output.status.success(), String::from_utf8_lossy(&output.stderr).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_goes_on_until_its_last_line() {
        let unfinished =
            ["for a in b; do", "echo 'a", "ls |", "echo a \\", "f() {", "echo $(ls", "function f {", "for ((;;)); do"];
        let complete = [
            "",
            "# it's a comment",
            "-x",
            "cat <<END\na\nEND",
            "for a in b; do\necho\ndone",
            "sleep 9 &",
            ":only 2",
            r#": "${x:?isn't set}""#,
        ];
        for (commands, syntax) in
            [(&unfinished[..], Syntax::Unfinished), (&complete, Syntax::Complete), (&["fi"], Syntax::Wrong)]
        {
            for command in commands {
                assert_eq!(of(command).unwrap(), syntax, "{command}");
            }
        }
        let long = format!("cat <<'THE END'\n{}rm -r /tmp/x", "# text\n".repeat(30_000));
        assert_eq!(of(&long).unwrap(), Syntax::InHereDocument("THE END".into()));
    }
}
