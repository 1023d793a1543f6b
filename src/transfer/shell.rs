//! A shell that is held open in a container, as a copy needs it.

use std::io;

use bytes::Bytes;

use crate::executor::exec::{Channel, Cut};

/// The exit code by which `need` in `paths.sh` says that a program is missing.
const MISSING: i32 = 127;

/// It runs its lines in order, and keeps its variables, functions and descriptor 3 from one to the next.
pub trait Shell {
    /// Returns at once, so that several lines can be on their way.
    fn send(&mut self, line: &[u8]);

    /// Passes on all the output of the oldest line that has not been answered, and returns its exit code.
    async fn receive(&mut self, sink: impl AsyncFnMut(Channel, Bytes) -> io::Result<()>) -> Result<i32, Cut>;
}

/// What a line printed, and its exit code.
#[derive(Default)]
pub struct Said {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Said {
    /// The pod may say anything, so a stream is kept only until it has passed `most` bytes.
    pub(super) async fn receive(shell: &mut impl Shell, most: usize) -> Result<Said, Cut> {
        let mut said = Said::default();
        let keep = async |channel, bytes: Bytes| {
            said.keep(channel, &bytes, most);
            Ok(())
        };
        let code = shell.receive(keep).await?;
        Ok(Said { code, ..said })
    }

    pub(super) fn keep(&mut self, channel: Channel, bytes: &[u8], most: usize) {
        let kept = match channel {
            Channel::Stdout => &mut self.stdout,
            Channel::Stderr => &mut self.stderr,
        };
        if kept.len() <= most {
            kept.extend(bytes);
        }
    }

    pub(super) fn missing_program(&self) -> Option<String> {
        (self.code == MISSING).then(|| self.cause())
    }

    /// The system's words for what went wrong, such as "Permission denied". Programs put those last in their message.
    pub(super) fn cause(&self) -> String {
        let stderr = String::from_utf8_lossy(&self.stderr);
        // dd goes on to count its records.
        let message = stderr.lines().rfind(|line| line.contains(": ")).or(stderr.lines().next());
        message.and_then(|line| line.rsplit(": ").next()).map_or(format!("exit code {}", self.code), String::from)
    }
}
