//! A plain `sh` that is held open in a container, for lines of our own.

use std::{io, time::Duration};

use bytes::Bytes;
use tokio::time::timeout;

use super::{shell::Shell, trailer::Trailer};
use crate::{
    api::{error::ApiError, pod::Pod},
    executor::{
        Cluster,
        exec::{Channel, Cut, End, Exec, Frame},
    },
    text::quote_bytes,
};

/// A toolbox does not end under a process that has `ejob-exec-` in its arguments.
const COMMAND: [&str; 3] = ["sh", "-s", "ejob-exec-files"];
/// None of our lines is quiet for this long, unless its node has hung.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
const MOST_HELD_BACK: usize = 4 << 20;

pub struct HeldShell {
    exec: Exec,
    /// It ends each answer, and no file can have it.
    mark: String,
    /// The first is for standard output, and the second for standard error.
    trailers: [Trailer; 2],
}

impl HeldShell {
    pub async fn open(cluster: &Cluster, pod: &Pod, container: &str) -> Result<HeldShell, ApiError> {
        let exec = Exec::open(cluster, pod, container, &COMMAND.map(String::from), true).await?;
        let mark = format!("{:032x}", fastrand::u128(..));
        Ok(HeldShell { exec, trailers: [Trailer::new(&mark), Trailer::new(&mark)], mark })
    }

    pub async fn close(self) {
        self.exec.close().await;
    }
}

impl Shell for HeldShell {
    fn send(&mut self, line: &[u8]) {
        let trailer = format!(r#"printf '\037%s %s\n' {} "$?""#, self.mark);
        let end = format!(" </dev/null; {trailer}; {trailer} >&2\n");
        self.exec.write([b"eval ", &quote_bytes(line)[..], end.as_bytes()].concat());
    }

    async fn receive(&mut self, mut sink: impl AsyncFnMut(Channel, Bytes) -> io::Result<()>) -> Result<i32, Cut> {
        loop {
            let [stdout, stderr] = &mut self.trailers;
            for (channel, bytes) in [(Channel::Stdout, stdout.take()), (Channel::Stderr, stderr.take())] {
                if !bytes.is_empty() {
                    sink(channel, bytes.into()).await.map_err(Cut::Sink)?;
                }
            }
            if let (Some(code), Some(_)) = (stdout.code(), stderr.code()) {
                stdout.reset();
                stderr.reset();
                return Ok(code);
            }
            let why = match timeout(LONGEST_SILENCE, self.exec.next()).await {
                Ok(Frame::Output(channel, bytes)) => {
                    self.trailers[channel as usize].push(&bytes);
                    // One stream is read while the other is waited for, so a pod could fill the memory.
                    if self.trailers.iter().all(|it| it.held_back() < MOST_HELD_BACK) {
                        continue;
                    }
                    "the shell said more than it was asked".into()
                }
                Ok(Frame::End(End::Exited(code))) => format!("the shell ended with code {code}"),
                Ok(Frame::End(End::Failed(why) | End::Broken(why))) => why,
                Err(_) => format!("the container said nothing for {LONGEST_SILENCE:?}"),
            };
            return Err(Cut::Stream(why));
        }
    }
}
