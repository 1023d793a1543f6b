//! A command, or a held shell, in one container. `wrapper.sh` runs around it and proves where its output ends.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    scripts::{AGAIN, FINISH, Scripts, Setting, Shells, Task},
    signs::Signs,
};
use crate::{
    api::{
        error::ApiError,
        notes::{NO_INTERPRETER, ROOT_IS_SHUT, warning},
        pod::{Pod, SIGKILL_EXIT_CODE},
    },
    executor::{
        Cluster,
        exec::{Channel, Cut, End, Exec, Frame},
    },
    planner::runtime_errors::{names_a_missing_executable, says_the_container_has_ended},
    transfer::trailer::Trailer,
};

/// A runtime on a busy node can take many seconds to start a process.
const READY_WITHIN: Duration = Duration::from_secs(60);
/// This leaves time for an API server to restart.
const STOP_WITHIN: Duration = Duration::from_secs(30);
const LONGEST_GREETING: usize = 4096;
const PIPE_BYTES: usize = 64 << 10;

const SHELLS_ENVIRONMENT: &str = "the command's variables are as sh passes them on, which may leave out names such as a.b: \
                                  the container lacks env, sort or tr, or the program's name has =";

#[derive(Clone)]
pub struct Location {
    pub cluster: Cluster,
    pub pod: Arc<Pod>,
    pub container: String,
    pub setting: Setting,
}

impl Location {
    /// The container's name, if it is a toolbox.
    pub fn toolbox(&self) -> Option<&str> {
        self.setting.is_toolbox.then_some(&self.container)
    }
}

/// In none of these cases has the command started.
pub enum NotStarted {
    Refused(ApiError),
    NoShell {
        can_close_input: bool,
    },
    /// The container has no program of this name.
    Missing(String),
    /// The shell ran, and said this.
    Declined(String),
    /// Another attempt may succeed.
    Passing(String),
}

pub struct Remote {
    exec: Exec,
    /// Where there is no shell, the command runs bare: nothing proves its output whole, and nothing can stop it.
    wrapping: Option<Wrapping>,
    pub location: Location,
    /// What the reader of the answer must know about how the command was started.
    pub notes: Vec<String>,
    /// Whether the command has more input than a pipe holds.
    pub has_large_input: bool,
    signs: Signs,
}

struct Wrapping {
    scripts: Scripts,
    is_shell: bool,
    /// The first is for standard output, and the second for standard error.
    trailers: [Trailer; 2],
}

#[derive(Clone)]
pub struct StopHandle {
    location: Location,
    scripts: Scripts,
}

impl Remote {
    pub async fn start(location: Location, task: &Task) -> Result<Remote, NotStarted> {
        let scripts = Scripts::new(location.setting.clone());
        let mut exec =
            Exec::open(&location.cluster, &location.pod, &location.container, &scripts.arguments(task), true)
                .await
                .map_err(NotStarted::Refused)?;
        exec.write(scripts.opening(task));
        let late = || NotStarted::Passing(format!("no process started in the container within {READY_WITHIN:?}"));
        let notes = timeout(READY_WITHIN, greeting(&mut exec)).await.map_err(|_| late())??;
        for bytes in scripts.go_ahead(task) {
            exec.write(bytes);
        }
        let trailers = [Trailer::new(&scripts.mark), Trailer::new(&scripts.mark)];
        Ok(Remote {
            exec,
            wrapping: Some(Wrapping { scripts, is_shell: matches!(task, Task::Shell), trailers }),
            location,
            notes,
            has_large_input: matches!(task, Task::Command { input, .. } if input.len() > PIPE_BYTES),
            signs: Signs::default(),
        })
    }

    /// The command may have started even if this fails, unless the error is a refusal.
    pub async fn start_bare(location: Location, words: &[String], input: &Bytes) -> Result<Remote, ApiError> {
        let mut exec =
            Exec::open(&location.cluster, &location.pod, &location.container, words, !input.is_empty()).await?;
        if !input.is_empty() {
            exec.write(input.clone());
            exec.close_input();
        }
        Ok(Remote {
            exec,
            wrapping: None,
            location,
            notes: Vec::new(),
            has_large_input: input.len() > PIPE_BYTES,
            signs: Signs::default(),
        })
    }

    pub fn is_wrapped(&self) -> bool {
        self.wrapping.is_some()
    }

    /// What the stream has shown of harm to the app, since the last call.
    pub fn take_signs(&mut self) -> Signs {
        std::mem::take(&mut self.signs)
    }

    /// Whether a held shell has ended, and so will answer no more lines.
    pub fn has_shell_ended(&self) -> bool {
        self.signs.shell_ended
    }

    pub fn stop_handle(&self) -> Option<StopHandle> {
        self.wrapping
            .as_ref()
            .map(|wrapping| StopHandle { location: self.location.clone(), scripts: wrapping.scripts.clone() })
    }

    /// Returns what must be called once a line has been stopped, for a held shell to end its answer.
    pub fn after_stop(&self) -> Option<impl Fn() + use<>> {
        self.wrapping.as_ref().filter(|it| it.is_shell).map(|_| self.exec.write_later(FINISH))
    }

    /// Has a held shell run this after the lines that it was sent before.
    pub fn send(&self, line: &[u8]) {
        if let Some(wrapping) = &self.wrapping {
            self.exec.write(wrapping.scripts.line(line));
        }
    }

    /// Has a repeated command run once more.
    pub fn run_again(&self) {
        self.exec.write(AGAIN);
    }

    /// Passes on the output of the command, or of a shell's next line, and returns its exit code. While the sink takes its
    /// time, no more is read, and so the command waits.
    pub async fn receive(&mut self, mut sink: impl AsyncFnMut(Channel, Bytes) -> io::Result<()>) -> Result<i32, Cut> {
        loop {
            if let Some(Wrapping { trailers: [stdout, stderr], .. }) = &mut self.wrapping {
                for (channel, bytes) in [(Channel::Stdout, stdout.take()), (Channel::Stderr, stderr.take())] {
                    if !bytes.is_empty() {
                        sink(channel, bytes.into()).await.map_err(Cut::Sink)?;
                    }
                }
                if let (Some(code), Some(_)) = (stdout.code(), stderr.code()) {
                    self.signs = self.signs.or(Signs::parse(stdout.words()));
                    stdout.reset();
                    stderr.reset();
                    return Ok(code);
                }
            }
            let frame = self.exec.next().await;
            if let Frame::End(end) = &frame {
                self.signs.has_counted = false;
                self.signs.container_ended |= matches!(end, End::Exited(SIGKILL_EXIT_CODE));
            }
            match (frame, &mut self.wrapping) {
                (Frame::Output(channel, bytes), Some(wrapping)) => wrapping.trailers[channel as usize].push(&bytes),
                (Frame::Output(channel, bytes), None) => sink(channel, bytes).await.map_err(Cut::Sink)?,
                (Frame::End(End::Exited(code)), None) => return Ok(code),
                (Frame::End(End::Exited(code)), Some(_)) => {
                    return Err(Cut::Stream(format!("its shell ended with code {code}")));
                }
                (Frame::End(End::Failed(why) | End::Broken(why)), _) => return Err(Cut::Stream(why)),
            }
        }
    }

    /// Lets the shell in the pod end.
    pub async fn close(self) {
        self.exec.close().await;
    }
}

/// Waits for the wrapper's first line. Returns the warnings that it stands for.
async fn greeting(exec: &mut Exec) -> Result<Vec<String>, NotStarted> {
    let mut streams = [Vec::new(), Vec::new()];
    let end = loop {
        match exec.next().await {
            Frame::Output(channel, bytes) => {
                let stream = &mut streams[channel as usize];
                stream.extend(&bytes);
                stream.drain(..stream.len().saturating_sub(LONGEST_GREETING));
            }
            Frame::End(end) => break end,
        }
        let [stdout, stderr] = &streams;
        match String::from_utf8_lossy(stdout).strip_suffix('\n').and_then(|it| Some(it.rsplit_once("ejob: ")?.1)) {
            Some(line)
                if let Some(notes) = line.strip_prefix("ready")
                    && stderr.ends_with(b"ejob: ready\n") =>
            {
                let known =
                    [("interpreter", NO_INTERPRETER), ("environment", SHELLS_ENVIRONMENT), ("shut-out", ROOT_IS_SHUT)];
                return Ok(known.iter().filter(|(word, _)| notes.contains(word)).map(|(_, it)| warning(it)).collect());
            }
            Some("closing") => return Err(NotStarted::Passing("the toolbox was ending".into())),
            Some(line) if let Some(program) = line.strip_prefix("missing ") => {
                return Err(NotStarted::Missing(program.into()));
            }
            _ => {}
        }
    };
    let said = String::from_utf8_lossy(&streams.concat()).into_owned();
    let no_shell = NotStarted::NoShell { can_close_input: exec.can_close_input() };
    Err(match end {
        End::Failed(why) if names_a_missing_executable(&why) => no_shell,
        End::Exited(_) if names_a_missing_executable(&said) => no_shell,
        End::Exited(_) if !said.is_empty() => NotStarted::Declined(said),
        End::Exited(code) => NotStarted::Passing(format!("its shell ended with code {code}")),
        End::Failed(why) | End::Broken(why) => NotStarted::Passing(why),
    })
}

impl StopHandle {
    /// Stops the command and its children through a second exec. The error is why they may still run.
    pub async fn stop(&self) -> Result<(), String> {
        self.run_script(Shells::Keep).await
    }

    /// The same for a stream that is no longer read: the shell around the command goes too.
    pub async fn abandon(&self) -> Result<(), String> {
        self.run_script(Shells::End).await
    }

    async fn run_script(&self, shells: Shells) -> Result<(), String> {
        let (Location { cluster, pod, container, .. }, command) = (&self.location, self.scripts.stop(shells));
        let attempt = async || {
            let mut exec = Exec::open(cluster, pod, container, &command, false).await?;
            loop {
                if let Frame::End(end) = exec.next().await {
                    return Ok::<_, ApiError>(end);
                }
            }
        };
        let limit = Instant::now() + STOP_WITHIN;
        loop {
            let why =
                match timeout_at(limit, attempt()).await.map_err(|_| format!("no answer within {STOP_WITHIN:?}"))? {
                    Ok(End::Exited(0)) => return Ok(()),
                    Ok(End::Failed(why)) | Err(ApiError { message: why, .. }) if says_the_container_has_ended(&why) => {
                        return Ok(());
                    }
                    Ok(End::Exited(_)) => {
                        return Err("some of its processes outlived SIGKILL, or are another user's".into());
                    }
                    Ok(End::Failed(why)) => return Err(why),
                    // An API server that has just started refuses everybody for a moment.
                    Err(error) if error.is_refusal() && !error.is_from_rbac() => return Err(error.message),
                    Ok(End::Broken(why)) | Err(ApiError { message: why, .. }) => why,
                };
            if timeout_at(limit, sleep(Duration::from_secs(1))).await.is_err() {
                return Err(why);
            }
        }
    }
}
