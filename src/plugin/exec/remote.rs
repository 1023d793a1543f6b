//! A command, or a held shell, in one container. `wrapper.sh` runs around it and proves where its output ends.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{signs::Signs, trailer::Trailer};
use crate::{
    api::{
        error::ApiError,
        pod::{Pod, SIGKILL_EXIT_CODE},
    },
    executor::{
        Cluster,
        exec::{Channel, End, Exec, Frame},
    },
    planner::runtime_errors::{names_a_missing_executable, says_the_container_has_ended},
    text,
};

const WRAPPER: &str = include_str!("wrapper.sh");
/// The wrapper and the command move from the arguments to a variable, where `ps` does not show them and `pkill -f` does
/// not match them. The audit log still has both.
const LAUNCH: &str = r#"EJOB_EXEC=$1 exec sh -c 'eval "$EJOB_EXEC"' "$0""#;
/// It comes before the wrapper, and again before the prelude.
const SIGNS: &str = include_str!("signs.sh");
const PRELUDE: &str = include_str!("prelude.sh");
const STOP: &str = include_str!("stop.sh");
/// A runtime on a busy node can take many seconds to start a process.
const READY_WITHIN: Duration = Duration::from_secs(60);
/// This leaves time for an API server to restart.
const STOP_WITHIN: Duration = Duration::from_secs(30);
const LONGEST_GREETING: usize = 4096;

/// Takes a command's output as it comes.
pub type Sink<'a> = &'a mut dyn FnMut(Channel, &[u8]) -> io::Result<()>;

pub enum Work {
    Command { words: Vec<String>, input: Bytes },
    Shell,
}

#[derive(Clone)]
pub struct Place {
    pub cluster: Cluster,
    pub pod: Arc<Pod>,
    pub container: String,
    pub is_toolbox: bool,
    /// The words that give the command the target's process.
    pub prefix: Vec<String>,
}

impl Place {
    /// The container's name, if it is a toolbox.
    pub fn toolbox(&self) -> Option<&str> {
        self.is_toolbox.then_some(&self.container)
    }
}

/// In none of these cases has the command started.
pub enum NotStarted {
    Refused(ApiError),
    NoShell,
    /// The container has no program of this name.
    Missing(String),
    /// The shell ran, and said this.
    Declined(String),
    /// Another attempt may succeed.
    Passing(String),
}

/// Why not all of the output has been passed on.
pub enum Cut {
    Stream(String),
    Sink(io::Error),
}

pub struct Remote {
    exec: Exec,
    /// Where there is no shell, the command runs bare: nothing proves its output whole, and nothing can stop it.
    wrapping: Option<Wrapping>,
    pub place: Place,
    signs: Signs,
}

struct Wrapping {
    stopper: Stopper,
    mark: String,
    /// The first is for standard output, and the second for standard error.
    trailers: [Trailer; 2],
}

#[derive(Clone)]
pub struct Stopper {
    place: Place,
    /// The name by which the processes are found in the pod.
    run: String,
    is_shell: bool,
}

impl Remote {
    pub async fn start(place: Place, work: &Work) -> Result<Remote, NotStarted> {
        let run = format!("ejob-exec-{:032x}", fastrand::u128(..));
        let (words, input) = match work {
            Work::Command { words, input } => (&words[..], input.len().to_string()),
            Work::Shell => (&[][..], "shell".into()),
        };
        let arguments = [&input].into_iter().chain(words).map(|word| quote(word));
        let kind = if place.is_toolbox { "toolbox" } else { "app" };
        let reach = if place.is_toolbox || place.pod.has_shared_memory_limit { "pod" } else { "container" };
        let signs = format!("ejob_place={kind} ejob_reach={reach}\n{}", text::bare_script(SIGNS));
        let script = format!("set -- {}\n{signs}\n{}", Vec::from_iter(arguments).join(" "), text::bare_script(WRAPPER));
        let command = [&place.prefix[..], &["sh", "-c", LAUNCH, &run, &script].map(String::from)].concat();
        let mut exec = Exec::open(&place.cluster, &place.pod, &place.container, &command, true)
            .await
            .map_err(NotStarted::Refused)?;
        let late = || NotStarted::Passing(format!("no process started in the container within {READY_WITHIN:?}"));
        timeout(READY_WITHIN, greeting(&mut exec)).await.map_err(|_| late())??;
        let mark = format!("{:032x}", fastrand::u128(..));
        exec.write(format!("{mark}\n"));
        match work {
            Work::Command { input, .. } => exec.write(input.clone()),
            Work::Shell => exec.write(format!("{signs}\n{}\n", text::bare_script(PRELUDE))),
        }
        let stopper = Stopper { place: place.clone(), run, is_shell: matches!(work, Work::Shell) };
        let trailers = [Trailer::new(&mark), Trailer::new(&mark)];
        Ok(Remote { exec, wrapping: Some(Wrapping { stopper, mark, trailers }), place, signs: Signs::default() })
    }

    /// The command may have started even if this fails, unless the error is a refusal.
    pub async fn start_bare(place: Place, words: &[String], input: &Bytes) -> Result<Remote, ApiError> {
        let mut exec = Exec::open(&place.cluster, &place.pod, &place.container, words, !input.is_empty()).await?;
        if !input.is_empty() {
            exec.write(input.clone());
            exec.close_input();
        }
        Ok(Remote { exec, wrapping: None, place, signs: Signs::default() })
    }

    pub fn is_wrapped(&self) -> bool {
        self.wrapping.is_some()
    }

    /// What the stream has shown of harm to the app, since the last call.
    pub fn take_signs(&mut self) -> Signs {
        std::mem::take(&mut self.signs)
    }

    pub fn stopper(&self) -> Option<Stopper> {
        self.wrapping.as_ref().map(|wrapping| wrapping.stopper.clone())
    }

    /// Has a held shell run this after the lines that it was sent before.
    pub fn send(&self, line: &str) {
        if let Some((first, second)) = self.wrapping.as_ref().map(|it| it.mark.split_at(it.mark.len() / 2)) {
            self.exec.write(format!("ejob_line {first} {second} {}\n", quote(line)));
        }
    }

    /// Passes on the output of the command, or of a shell's next line, and returns its exit code. If the future is
    /// dropped, another call carries on where it was.
    pub async fn receive(&mut self, sink: Sink<'_>) -> Result<i32, Cut> {
        loop {
            if let Some(Wrapping { trailers: [stdout, stderr], .. }) = &mut self.wrapping {
                let code = stdout.drain(|bytes| sink(Channel::Stdout, bytes)).map_err(Cut::Sink)?;
                if let Some((code, _)) =
                    code.zip(stderr.drain(|bytes| sink(Channel::Stderr, bytes)).map_err(Cut::Sink)?)
                {
                    self.signs = self.signs.or(stdout.signs());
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
                (Frame::Output(channel, bytes), None) => sink(channel, &bytes).map_err(Cut::Sink)?,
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

/// Waits for the wrapper's first line.
async fn greeting(exec: &mut Exec) -> Result<(), NotStarted> {
    let (mut stdout, mut said) = (Vec::new(), Vec::new());
    let end = loop {
        match exec.next().await {
            Frame::Output(_, _) if said.len() > LONGEST_GREETING => {}
            Frame::Output(channel, bytes) => {
                said.extend(&bytes);
                stdout.extend(bytes.iter().filter(|_| channel == Channel::Stdout));
            }
            Frame::End(end) => break end,
        }
        match String::from_utf8_lossy(&stdout).strip_suffix('\n').and_then(|it| Some(it.rsplit_once("ejob: ")?.1)) {
            Some("ready") => return Ok(()),
            Some("closing") => return Err(NotStarted::Passing("the toolbox was ending".into())),
            Some(line) if let Some(program) = line.strip_prefix("missing ") => {
                return Err(NotStarted::Missing(program.into()));
            }
            _ => {}
        }
    };
    let said = String::from_utf8_lossy(&said).into_owned();
    Err(match end {
        End::Failed(why) if names_a_missing_executable(&why) => NotStarted::NoShell,
        End::Exited(_) if names_a_missing_executable(&said) => NotStarted::NoShell,
        End::Exited(_) if !said.is_empty() => NotStarted::Declined(said),
        End::Exited(code) => NotStarted::Passing(format!("its shell ended with code {code}")),
        End::Failed(why) | End::Broken(why) => NotStarted::Passing(why),
    })
}

/// Makes one word of the text, for `sh`.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

impl Stopper {
    /// Stops the command and its children through a second exec. The error is why they may still run.
    pub async fn stop(&self) -> Result<(), String> {
        self.run_script("keep").await
    }

    /// The same for a stream that is no longer read: the shell around the command goes too.
    pub async fn abandon(&self) -> Result<(), String> {
        self.run_script("end").await
    }

    async fn run_script(&self, fate: &str) -> Result<(), String> {
        let (Place { cluster, pod, container, .. }, (first, second)) =
            (&self.place, self.run.split_at(self.run.len() / 2));
        let nudge = if self.is_shell { "USR1" } else { "0" };
        let command = ["sh", "-c", &text::bare_script(STOP), "ejob-stop", second, first, nudge, fate].map(String::from);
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
