//! A stand-in for a container: a folder, a shell and a few programs.

use std::{
    collections::VecDeque,
    fs,
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use bytes::Bytes;
use tempfile::TempDir;

use crate::{
    executor::exec::{Channel, Cut},
    test_shells::SHELLS,
    text::quote_bytes,
    transfer::{
        PodPath, Root,
        fetch::{Fetch, Findings, Stop},
        shell::Shell,
    },
};

const TOOLS: [&str; 12] =
    ["cat", "chmod", "chown", "dd", "find", "grep", "head", "mv", "readlink", "rm", "sha256sum", "stat"];

pub struct Container {
    folder: TempDir,
    /// Debian's busybox runs its own applets, whatever is on the PATH.
    pub can_lose_tools: bool,
    /// With `Root::OfTarget`, the app's root is [`Container::files`].
    pub root: Root,
    /// It runs in place of `mapped_files`, so that this machine's own processes do not count.
    pub maps: &'static str,
}

pub fn in_each_container(test: impl Fn(&mut Container) + Sync) {
    thread::scope(|scope| {
        for (shell, program) in SHELLS.iter() {
            let (folder, is_busybox) = (tempfile::tempdir().unwrap(), *shell == "busybox");
            for name in ["bin", "files", "out"] {
                fs::create_dir(folder.path().join(name)).unwrap();
            }
            let gnu = |tool| ["/usr/bin", "/bin"].map(|it| Path::new(it).join(tool)).into_iter().find(|it| it.exists());
            for tool in TOOLS {
                let program = if is_busybox { program.clone() } else { gnu(tool).unwrap() };
                symlink(program, folder.path().join("bin").join(tool)).unwrap();
            }
            symlink(program, folder.path().join("bin/sh")).unwrap();
            let (mut container, test) =
                (Container { folder, can_lose_tools: !is_busybox, root: Root::Own, maps: ":" }, &test);
            thread::Builder::new().name(shell.to_string()).spawn_scoped(scope, move || test(&mut container)).unwrap();
        }
    });
}

/// What a test does to a copy while it runs.
pub enum Moment<'a> {
    /// This line is about to run.
    Before(&'a str),
    /// This many bytes are about to arrive.
    Arriving(usize),
}

impl Container {
    /// Where the shell starts.
    pub fn files(&self) -> PathBuf {
        self.folder.path().join("files")
    }

    /// The user's folder. The pod's is `web` in it.
    pub fn out(&self) -> PathBuf {
        self.folder.path().join("out")
    }

    pub fn copy_of(&self, name: &str) -> Vec<u8> {
        fs::read(self.out().join("web").join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn tool(&self, name: &str) -> PathBuf {
        self.folder.path().join("bin").join(name)
    }

    pub fn keep_only(&self, tools: &[&str]) {
        TOOLS.iter().filter(|it| !tools.contains(it)).for_each(|tool| _ = fs::remove_file(self.tool(tool)));
    }

    /// Runs a script among the files, with all of this machine's programs. `$OUT` is the pod's folder here.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("bash");
        shell.args(["-ec", script]).current_dir(self.files()).env("OUT", self.out().join("web")).env("LC_ALL", "C");
        let ended = shell.output().unwrap();
        assert!(ended.status.success(), "{script}: {ended:?}");
        String::from_utf8_lossy(&ended.stdout).into()
    }

    /// The same, after which the clock ticks, so that the files' stamps can be trusted.
    #[track_caller]
    pub fn prepare(&self, script: &str) {
        self.sh(script);
        thread::sleep(Duration::from_millis(40));
    }

    pub fn command(&self, words: &[String]) -> Command {
        let mut command = Command::new(self.tool(&words[0]));
        command.args(&words[1..]).env_clear().env("PATH", self.tool("")).env("TARGET_ROOT", self.files());
        command.current_dir(self.files()).stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    pub fn fetch(&self, source: &str) -> Result<Findings, Stop> {
        self.fetch_while(source, |_| true)
    }

    /// The stream breaks whenever `goes_on` says no, and the copy is then carried on.
    pub fn fetch_while(&self, source: &str, mut goes_on: impl FnMut(Moment) -> bool) -> Result<Findings, Stop> {
        let mut fetch = Fetch::new(PodPath::new(source), self.out(), "web".into());
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        for _ in 0..2000 {
            let process = self.command(&["sh".into()]).spawn().unwrap();
            let mut shell = LocalShell {
                process,
                folder: self.folder.path(),
                maps: self.maps,
                lines: VecDeque::new(),
                goes_on: &mut goes_on,
            };
            let ended = runtime.block_on(fetch.carry_on(&mut shell, self.root));
            drop(shell.process.stdin.take());
            shell.process.wait().unwrap();
            match ended {
                Ok(()) => return Ok(fetch.findings),
                Err(Stop::Cut(Cut::Stream(_))) => {}
                Err(stop) => return Err(stop),
            }
        }
        panic!("the copy makes no progress")
    }
}

/// It runs a line only when the answer is asked for, so that a test can act between any two lines.
struct LocalShell<'a, F> {
    process: Child,
    folder: &'a Path,
    maps: &'static str,
    lines: VecDeque<Vec<u8>>,
    goes_on: F,
}

impl<F: FnMut(Moment) -> bool> Shell for LocalShell<'_, F> {
    fn send(&mut self, line: &[u8]) {
        self.lines.push_back(if line == b"mapped_files" { self.maps.into() } else { line.into() });
    }

    async fn receive(&mut self, mut sink: impl AsyncFnMut(Channel, Bytes) -> io::Result<()>) -> Result<i32, Cut> {
        let (line, broken) = (self.lines.pop_front().unwrap(), || Err(Cut::Stream("broken".into())));
        if !(self.goes_on)(Moment::Before(&String::from_utf8_lossy(&line))) {
            return broken();
        }
        let redirections = format!(" </dev/null >{0}/1 2>{0}/2; echo $?\n", self.folder.display());
        let input = [b"eval ", &quote_bytes(&line)[..], redirections.as_bytes()].concat();
        self.process.stdin.as_ref().unwrap().write_all(&input).unwrap();
        let mut code = String::new();
        BufReader::new(self.process.stdout.as_mut().unwrap()).read_line(&mut code).unwrap();
        for (channel, file) in [(Channel::Stdout, "1"), (Channel::Stderr, "2")] {
            for piece in fs::read(self.folder.join(file)).unwrap().chunks(30_000) {
                if !(self.goes_on)(Moment::Arriving(piece.len())) {
                    return broken();
                }
                sink(channel, Bytes::copy_from_slice(piece)).await.map_err(Cut::Sink)?;
            }
        }
        Ok(code.trim().parse().unwrap())
    }
}

/// The number of files, and then the problems and the warnings, each list after its name.
pub fn summary(Findings { files, problems, grown, rearranged, left_out, stale, .. }: &Findings) -> String {
    let lists = [
        ("problems", problems),
        ("grown", grown),
        ("rearranged", rearranged),
        ("left out", left_out),
        ("stale", stale),
    ];
    let lists = lists.into_iter().filter_map(|(name, list)| Some(format!("; {name}: {}", list.list()?)));
    format!("{files}{}", String::from_iter(lists))
}
