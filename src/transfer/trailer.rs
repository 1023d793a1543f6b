//! Finds the end of a command's output in one stream: a mark that the command cannot know, its exit code, and any
//! further words.

use memchr::memmem::Finder;

pub struct Trailer {
    mark: Finder<'static>,
    /// What has arrived, and has not been passed on.
    pending: Vec<u8>,
    code: Option<i32>,
    words: String,
}

impl Trailer {
    pub fn new(mark: &str) -> Trailer {
        Trailer {
            mark: Finder::new(&format!("\x1f{mark} ")).into_owned(),
            pending: Vec::new(),
            code: None,
            words: String::new(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }

    /// Takes all the output that surely comes before the trailer.
    pub fn take(&mut self) -> Vec<u8> {
        if self.code.is_some() {
            return Vec::new();
        }
        let (mark, length) = (self.mark.needle(), self.pending.len());
        let found = self.mark.find(&self.pending);
        let may_begin = |start: &usize| mark.starts_with(&self.pending[*start..]);
        let end = found.or_else(|| (length.saturating_sub(mark.len())..length).find(may_begin)).unwrap_or(length);
        let mut used = end;
        if let Some(rest) = found.map(|start| &self.pending[start + mark.len()..])
            && let Some(length) = memchr::memchr(b'\n', rest)
        {
            let line = String::from_utf8_lossy(&rest[..length]);
            let (code, words) = line.split_once(' ').unwrap_or((&line, ""));
            (self.code, self.words) = (Some(code.parse().unwrap_or(-1)), words.into());
            used += mark.len() + length + 1;
        }
        let later = self.pending.split_off(used);
        self.pending.truncate(end);
        std::mem::replace(&mut self.pending, later)
    }

    /// How many bytes have arrived and have not been taken.
    pub fn held_back(&self) -> usize {
        self.pending.len()
    }

    /// The exit code, once the output has been taken up to the trailer.
    pub fn code(&self) -> Option<i32> {
        self.code
    }

    /// What follows the exit code in the trailer that has come last.
    pub fn words(&self) -> &str {
        &self.words
    }

    /// Goes on to the output of the next command.
    pub fn reset(&mut self) {
        self.code = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_of_each_command_is_the_same_however_the_stream_is_split() {
        let outputs: [&[u8]; 3] = [b"no newline \x1fmar", b"", b"\x1f\x1fmarks 0\n\xff\x1f"];
        let stream: Vec<u8> =
            (0..3).flat_map(|code| [outputs[code], format!("\x1fmark {code}\n").as_bytes()].concat()).collect();
        for size in 1..=stream.len() {
            let (mut trailer, mut output, mut answers) = (Trailer::new("mark"), Vec::new(), Vec::new());
            for piece in stream.chunks(size) {
                trailer.push(piece);
                output.extend(trailer.take());
                while let Some(code) = trailer.code() {
                    trailer.reset();
                    answers.push((code, std::mem::replace(&mut output, trailer.take())));
                }
            }
            assert_eq!(answers, Vec::from_iter((0..).zip(outputs.map(Vec::from))), "in pieces of {size}");
        }
    }
}
