//! `kubectl proxy` on a socket that only this user can reach, for exactly as long as the plugin runs.

use std::{
    ffi::OsString,
    fs::Permissions,
    io::{self, IsTerminal, PipeWriter, Write},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tempfile::TempDir;
use tokio::{net::UnixStream, time::sleep};

use super::kubectl_output::Relay;
use crate::plugin::failure::{Result, already_said, cannot};

/// kubectl stays in the terminal's process group, so that a login can prompt. But kubectl must survive Ctrl-C and a
/// closed terminal, so that the plugin can still cancel the job. The shell therefore ignores SIGINT and SIGHUP, and a
/// Go program that starts with those two ignored leaves them so.
const LAUNCH: &str = r#"trap '' INT HUP; echo "$$"; exec kubectl proxy "$@" >&2"#;
const WATCHDOG: &str = include_str!("watchdog.sh");
const POLL: Duration = Duration::from_millis(2);
/// A socket's path has 104 bytes on macOS, and ours takes 20 of them.
const LONGEST_TEMP_DIR: usize = 80;

pub struct Proxy {
    arguments: Vec<OsString>,
    socket: PathBuf,
    kubectl: Mutex<Kubectl>,
    watchdog: Child,
    /// The watchdog's standard input. Closing it makes the watchdog end kubectl.
    lifeline: Option<PipeWriter>,
    _folder: TempDir,
}

struct Kubectl {
    process: Child,
    output: Relay,
}

impl Proxy {
    pub fn start(mut arguments: Vec<OsString>) -> io::Result<Proxy> {
        let folder = private_folder()?;
        let socket = folder.path().join("socket");
        arguments.push(["--unix-socket=".into(), socket.clone().into_os_string()].into_iter().collect());
        // By default, `kubectl proxy` refuses paths that merely look like those of exec, and drops a path in the
        // server's URL.
        arguments.extend(["--reject-paths=^$".into(), "--append-server-path".into()]);

        let (watched, lifeline) = io::pipe()?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "ejob-watchdog"]).arg(folder.path());
        // The watchdog gets a process group of its own, so that it survives a signal to the plugin's group.
        let watchdog = watchdog.stdin(watched).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
        let kubectl = Mutex::new(Kubectl::start(&arguments, &lifeline)?);
        Ok(Proxy { arguments, socket, kubectl, watchdog, lifeline: Some(lifeline), _folder: folder })
    }

    pub async fn listening(&self) -> Result<()> {
        match self.await_socket().await? {
            Some(_) => Ok(()),
            None if self.kubectl().output.has_said_anything() => Err(already_said()),
            None => Err(cannot("kubectl proxy ended, and did not say why")),
        }
    }

    /// A kubectl that is started again must not follow a change of the current context to another cluster.
    pub fn stay_with(&mut self, context: Option<&str>) {
        self.arguments.extend(context.map(|name| format!("--context={name}").into()));
    }

    /// Connects to the socket. kubectl is started again if it has ended, as it does after a SIGTERM to the plugin's
    /// process group.
    pub async fn connect(&self) -> io::Result<UnixStream> {
        if let Some(stream) = self.await_socket().await? {
            return Ok(stream);
        }
        self.restart()?;
        self.await_socket().await?.ok_or_else(|| io::Error::other("kubectl proxy has ended"))
    }

    fn restart(&self) -> io::Result<()> {
        let mut kubectl = self.kubectl();
        if let (Some(_), Some(lifeline)) = (kubectl.process.try_wait()?, &self.lifeline) {
            *kubectl = Kubectl::start(&self.arguments, lifeline)?;
        }
        Ok(())
    }

    /// Waits until the socket accepts a connection. Returns None if kubectl has ended.
    async fn await_socket(&self) -> io::Result<Option<UnixStream>> {
        use io::ErrorKind::{ConnectionRefused, NotFound, WouldBlock};
        self.kubectl().output.open();
        loop {
            match UnixStream::connect(&self.socket).await {
                Err(error) if matches!(error.kind(), NotFound | ConnectionRefused | WouldBlock) => {}
                stream => return stream.map(Some),
            }
            if self.kubectl().process.try_wait()?.is_some() {
                // An empty line makes the watchdog forget kubectl's PID, which another process may soon reuse.
                if let Some(mut lifeline) = self.lifeline.as_ref() {
                    _ = writeln!(lifeline);
                }
                return Ok(None);
            }
            sleep(POLL).await;
        }
    }

    fn kubectl(&self) -> MutexGuard<'_, Kubectl> {
        self.kubectl.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Kubectl {
    fn start(arguments: &[OsString], lifeline: &PipeWriter) -> io::Result<Kubectl> {
        let (output, its_output) = io::pipe()?;
        // Piped input, such as a manifest or a script, is for the plugin. kubectl gets standard input only if that is a
        // terminal.
        let stdin = if io::stdin().is_terminal() { Stdio::inherit() } else { Stdio::null() };
        let mut command = Command::new("/bin/sh");
        command.args(["-c", LAUNCH, "kubectl"]).args(arguments);
        let process = command.stdin(stdin).stdout(lifeline.try_clone()?).stderr(its_output).spawn()?;
        Ok(Kubectl { process, output: Relay::closed(output) })
    }
}

/// Ends kubectl before the plugin exits. Otherwise the watchdog would end it a moment afterwards.
impl Drop for Proxy {
    fn drop(&mut self) {
        self.lifeline = None;
        _ = self.watchdog.wait();
        let mut kubectl = self.kubectl();
        _ = kubectl.process.kill();
        _ = kubectl.process.wait();
        kubectl.output.has_said_anything();
    }
}

fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("ejob-").permissions(Permissions::from_mode(0o700));
    let preferred = Some(std::env::temp_dir()).filter(|it| it.as_os_str().len() <= LONGEST_TEMP_DIR);
    let folder = preferred.and_then(|it| builder.tempdir_in(it).ok()).map_or_else(|| builder.tempdir_in("/tmp"), Ok);
    // A read-only root file system may have nowhere to put the socket. `NotFound` makes the caller carry on as if there
    // were no kubectl.
    folder.map_err(|error| io::Error::new(io::ErrorKind::NotFound, error))
}
