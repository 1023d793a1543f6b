//! Passes on what kubectl and its credential plugin print, except kubectl's log of failed requests. Those failures also
//! come back as responses, and the code that gives up on the request reports them once.

use std::{
    io::{self, PipeReader, Read, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

const NOISE: [&str; 4] =
    ["Starting to serve on ", " proxy_server.go:", " upgradeaware.go:", " httputil: ReverseProxy "];
/// A daemon that a login has started may hold the pipe open for good.
const LAST_WORDS: Duration = Duration::from_millis(200);

pub struct Relay {
    /// kubectl's output, which is held here until the relay is opened.
    output: Option<PipeReader>,
    has_spoken: Arc<AtomicBool>,
    ended: Option<mpsc::Receiver<()>>,
}

impl Relay {
    /// Makes a relay that passes nothing on until it is opened, because this kubectl may turn out not to be needed.
    pub fn closed(output: PipeReader) -> Relay {
        Relay { output: Some(output), has_spoken: Arc::default(), ended: None }
    }

    pub fn open(&mut self) {
        let Some(mut output) = self.output.take() else { return };
        let (speaks, (running, ended)) = (self.has_spoken.clone(), mpsc::channel());
        self.ended = Some(ended);
        thread::spawn(move || {
            let (_running, mut buffer) = (running, vec![0; 1 << 16]);
            // The output is not read by lines, because a prompt does not end in a newline. kubectl writes each of its
            // own lines in one piece.
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                for piece in buffer[..length].split_inclusive(|byte| *byte == b'\n').filter(|it| !is_noise(it)) {
                    speaks.store(true, Ordering::Relaxed);
                    _ = io::stderr().write_all(piece);
                }
            }
        });
    }

    /// Whether kubectl printed anything but noise. Call this after kubectl has ended: it first waits for the remaining
    /// output to be passed on.
    pub fn has_said_anything(&self) -> bool {
        if let Some(ended) = &self.ended {
            _ = ended.recv_timeout(LAST_WORDS);
        }
        self.has_spoken.load(Ordering::Relaxed)
    }
}

fn is_noise(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    NOISE.iter().any(|noise| line.contains(noise))
}
