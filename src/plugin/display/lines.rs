//! A stream of one pod's output as lines, each after the pod's name. Lines of several pods are never mixed.

use std::io::{self, Write};

use super::terminal::{one_line, visible};

/// A longer line is printed in pieces, so that memory is bounded.
const LONGEST_LINE: usize = 1 << 20;

pub struct Lines {
    prefix: String,
    partial: Vec<u8>,
}

impl Lines {
    pub fn new(name: &str) -> Lines {
        Lines { prefix: format!("[{}] ", one_line(name, 320)), partial: Vec::new() }
    }

    pub fn write(&mut self, bytes: &[u8], out: &mut dyn Write) -> io::Result<()> {
        let mut lines = String::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.partial.extend(piece);
            if piece.ends_with(b"\n") || self.partial.len() >= LONGEST_LINE {
                let line = String::from_utf8_lossy(self.partial.strip_suffix(b"\n").unwrap_or(&self.partial));
                lines.extend([self.prefix.as_str(), &visible(&line), "\n"]);
                self.partial.clear();
            }
        }
        out.write_all(lines.as_bytes())
    }

    /// Prints a last line that has no newline.
    pub fn close(mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.partial.is_empty() { Ok(()) } else { self.write(b"\n", out) }
    }
}
