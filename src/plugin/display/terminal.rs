//! Writes to the terminal. What a pod said stays text: nothing in it is acted on by a terminal.

use std::{
    borrow::Cow,
    io::{self, BufWriter, Write},
    os::fd::AsFd,
};

use textwrap::{Options, WordSplitter};

use crate::plugin::failure::{Result, cannot};

const NARROWEST_COLUMN: usize = 24;

/// Whether it is a control character, or one that reorders the text around it.
pub fn is_active(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Active characters are escaped and not dropped, since they may be just what sets one answer apart.
pub fn visible(text: &str) -> Cow<'_, str> {
    replace_active(text, |character| match character {
        '\r' => r"\r".into(),
        '\0'..='\x7f' => format!(r"\x{:02x}", u32::from(character)),
        _ => format!(r"\u{:04x}", u32::from(character)),
    })
}

pub fn replace_active(text: &str, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    text.chars().for_each(|it| if is_active(it) { escaped.push_str(&escape(it)) } else { escaped.push(it) });
    escaped.into()
}

/// The line has at most `limit` characters, counted before any is escaped.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut characters = text.chars().map(|it| if matches!(it, '\n' | '\t') { ' ' } else { it });
    let mut line: String = characters.by_ref().take(limit).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    visible(&line).into()
}

/// Makes the text fit for a cell of a table.
pub fn cell(text: &str) -> String {
    if text.is_empty() { "-".into() } else { one_line(text, 600) }
}

/// It is None if the stream is not a terminal.
pub fn width_of(stream: impl AsFd) -> Option<usize> {
    terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into())
}

/// Breaks lines between words only, since a pod's name is there to be copied.
pub fn wrap<'a>(text: &'a str, width: Option<usize>, indent: &'a str) -> Vec<Cow<'a, str>> {
    textwrap::wrap(text, between_words(width.unwrap_or(usize::MAX)).initial_indent(indent).subsequent_indent("  "))
}

/// Breaks the lines that are too long, between words.
pub fn fill(text: &str, width: Option<usize>) -> String {
    textwrap::fill(text, between_words(width.unwrap_or(usize::MAX)))
}

fn between_words<'a>(width: usize) -> Options<'a> {
    Options::new(width).break_words(false).word_splitter(WordSplitter::NoHyphenation)
}

/// The last column is wrapped between words. Where it would be too narrow, its text goes below each row.
pub fn table<const N: usize>(out: &mut dyn Write, rows: &[[String; N]], width: Option<usize>) -> io::Result<()> {
    let widths =
        Vec::from_iter((0..N - 1).map(|it| rows.iter().map(|row| row[it].chars().count() + 3).max().unwrap_or(0)));
    let (taken, width) = (widths.iter().sum::<usize>(), width.unwrap_or(usize::MAX));
    let has_room = width.saturating_sub(taken) >= NARROWEST_COLUMN;
    let indent = " ".repeat(if has_room { taken } else { 4 });
    for row in rows {
        let cells = String::from_iter(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")));
        if !has_room {
            writeln!(out, "{}", cells.trim_end())?;
        }
        let options =
            between_words(width).initial_indent(if has_room { &cells } else { &indent }).subsequent_indent(&indent);
        writeln!(out, "{}", textwrap::fill(&row[N - 1], options))?;
    }
    Ok(())
}

/// Prints a message on standard error.
pub fn complain(message: &str) {
    _ = writeln!(io::stderr(), "{}", lay_out(&visible(message), width_of(io::stderr())));
}

/// A line that is indented is there to be copied, and stays whole.
fn lay_out(message: &str, width: Option<usize>) -> String {
    let lines = message.split('\n').enumerate().flat_map(|(place, line)| {
        wrap(line, width.filter(|_| !line.starts_with(' ')), if place == 0 { "" } else { "  " })
    });
    Vec::from_iter(lines).join("\n")
}

/// Prints one line on standard output.
pub fn line(line: &str) -> Result<()> {
    print(|out| writeln!(out, "{}", visible(line)))
}

/// Writes to standard output. A closed pipe is no failure, and leaves the exit code to the job.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(cannot(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_to_be_copied_is_not_wrapped() {
        let laid_out = lay_out("two pods failed\nRetry:\n    --pods web-1,web-2", Some(12));
        assert_eq!(laid_out, "two pods\n  failed\n  Retry:\n      --pods web-1,web-2");
    }
}
