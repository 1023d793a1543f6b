//! A stand-in for a container and for `pods/exec`: processes of this machine, each in a session of its own, on pipes.

use std::{
    cell::RefCell,
    fs,
    io::{Read, Write},
    os::unix::{fs::symlink, process::ExitStatusExt},
    path::PathBuf,
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::{
    plugin::{
        exec::{
            scripts::{AGAIN, FINISH, Scripts, Setting, Shells, Task, new_lock_limit},
            signs::Signs,
        },
        flags::invocation::Invocation,
    },
    test_shells::SHELLS,
    transfer::trailer::Trailer,
};

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Container {
    pub variables: Vec<String>,
    /// It changes each text that is sent to the pod: what is replaced, and with what.
    pub fault: Option<(&'static str, &'static str)>,
    root: TempDir,
}

#[derive(Debug, Default, PartialEq)]
pub struct Said {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the test with each of the three shells as `sh`.
pub fn in_each_container(test: impl Fn(&mut Container) + Sync) {
    thread::scope(|scope| {
        for (shell, program) in SHELLS.iter() {
            let root = tempfile::tempdir().unwrap();
            fs::create_dir(root.path().join("bin")).unwrap();
            symlink(program, root.path().join("bin/sh")).unwrap();
            let variables = vec![format!("PATH={}/bin:/usr/bin:/bin", root.path().display())];
            let (mut container, test) = (Container { variables, fault: None, root }, &test);
            container.empty_folder();
            thread::Builder::new().name(shell.to_string()).spawn_scoped(scope, move || test(&mut container)).unwrap();
        }
    });
}

pub fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.to_string()).collect()
}

pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never: {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

impl Container {
    /// Where commands start.
    pub fn folder(&self) -> PathBuf {
        self.root.path().join("work")
    }

    pub fn bin(&self) -> PathBuf {
        self.root.path().join("bin")
    }

    pub fn empty_folder(&self) {
        _ = fs::remove_dir_all(self.folder());
        fs::create_dir_all(self.folder().join("sub")).unwrap();
    }

    /// Waits until a command has written a line to this file, and returns that.
    pub fn await_line(&self, file: &str) -> String {
        let read = || fs::read_to_string(self.folder().join(file)).unwrap_or_default();
        eventually(file, || read().ends_with('\n'));
        read().trim().into()
    }

    fn spawn(&self, words: &[String]) -> Child {
        let mut command = Command::new("setsid");
        command.args(["env", "-i", "--default-signal", "--"]).args(&self.variables).args(words);
        command.current_dir(self.folder()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    /// As `kubectl exec -i` would.
    pub fn run_plainly(&self, words: &[String], input: &str) -> Said {
        let (mut child, input) = (self.spawn(words), input.to_owned());
        let mut stdin = child.stdin.take().unwrap();
        thread::spawn(move || stdin.write_all(input.as_bytes()));
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into());
        Said { code: output.status.code().or(output.status.signal().map(|it| 128 + it)).unwrap(), stdout, stderr }
    }

    /// As `exec -i` would.
    pub fn run(&self, invocation: Invocation, input: &str) -> Said {
        let mut exec = self.start(&Task::Command { invocation, input: input.to_owned().into() });
        let said = exec.answer();
        exec.close();
        said
    }

    pub fn start_script(&self, script: &str, input: &str) -> Exec<'_> {
        self.start(&Task::Command { invocation: Invocation::of_script(script, &[]), input: input.to_owned().into() })
    }

    pub fn start(&self, task: &Task) -> Exec<'_> {
        let scripts = Scripts::new(Setting { lock_limit: new_lock_limit(), ..Setting::default() });
        let mut child = self.spawn(&scripts.arguments(task));
        // As in a real stream, output that is not taken holds the command up.
        let (sender, output) = mpsc::sync_channel(1);
        let streams: [Box<dyn Read + Send>; 2] =
            [Box::new(child.stdout.take().unwrap()), Box::new(child.stderr.take().unwrap())];
        for (channel, mut stream) in streams.into_iter().enumerate() {
            let (sender, mut buffer) = (sender.clone(), [0; 4096]);
            thread::spawn(move || {
                while let Ok(length @ 1..) = stream.read(&mut buffer)
                    && sender.send((channel, buffer[..length].to_vec())).is_ok()
                {}
            });
        }
        let (input, trailers) =
            (Some(feed(child.stdin.take().unwrap())), [(); 2].map(|()| Trailer::new(&scripts.mark)));
        let mut exec = Exec {
            container: self,
            scripts,
            child,
            input,
            output,
            trailers,
            greeting: String::new(),
            lines: RefCell::default(),
        };
        exec.write(&exec.scripts.opening(task));
        let mut said = [String::new(), String::new()];
        while !said[0].ends_with('\n') || said[0].contains("ready") && !said[1].ends_with("ready\n") {
            let (channel, bytes) = exec.output.recv_timeout(PATIENCE).unwrap();
            said[channel] += &String::from_utf8_lossy(&bytes);
        }
        [exec.greeting, _] = said;
        for bytes in exec.scripts.go_ahead(task) {
            exec.write(str::from_utf8(&bytes).unwrap());
        }
        exec
    }
}

fn feed(mut stdin: ChildStdin) -> mpsc::Sender<String> {
    let (sender, texts) = mpsc::channel::<String>();
    thread::spawn(move || texts.iter().try_for_each(|text| stdin.write_all(text.as_bytes())));
    sender
}

pub struct Exec<'a> {
    container: &'a Container,
    pub scripts: Scripts,
    child: Child,
    input: Option<mpsc::Sender<String>>,
    output: mpsc::Receiver<(usize, Vec<u8>)>,
    trailers: [Trailer; 2],
    pub greeting: String,
    lines: RefCell<Vec<String>>,
}

impl Exec<'_> {
    fn write(&self, text: &str) {
        let text = self.container.fault.map_or(text.into(), |(right, wrong)| text.replace(right, wrong));
        _ = self.input.as_ref().unwrap().send(text);
    }

    pub fn send(&self, line: &str) {
        self.lines.borrow_mut().push(line.into());
        self.write(str::from_utf8(&self.scripts.line(line.as_bytes())).unwrap());
    }

    pub fn answer_again(&mut self) -> Said {
        self.write(AGAIN);
        self.answer()
    }

    pub fn ask(&mut self, line: &str) -> Said {
        self.send(line);
        self.answer()
    }

    pub fn answer(&mut self) -> Said {
        let (mut said, start) = ([Vec::new(), Vec::new()], Instant::now());
        self.trailers.iter_mut().for_each(Trailer::reset);
        loop {
            said.iter_mut().zip(&mut self.trailers).for_each(|(said, trailer)| said.extend(trailer.take()));
            let text = || said.each_ref().map(|it| String::from_utf8_lossy(it).into_owned());
            if let [Some(code), Some(_)] = self.trailers.each_ref().map(Trailer::code) {
                let [stdout, stderr] = text();
                return Said { code, stdout, stderr };
            }
            match self.output.recv_timeout(PATIENCE) {
                Ok((channel, bytes)) if start.elapsed() < PATIENCE => self.trailers[channel].push(&bytes),
                Ok(_) | Err(_) => panic!("no trailer after {:.2000}", format!("{:?}, to {:?}", text(), self.lines)),
            }
        }
    }

    pub fn shell_has_ended(&self) -> bool {
        Signs::parse(self.trailers[0].words()).shell_ended
    }

    /// Returns whether the command is known to have ended.
    pub fn stop(&self, shells: Shells) -> bool {
        let has_stopped = self.container.run_plainly(&self.scripts.stop(shells), "").code == 0;
        if !self.lines.borrow().is_empty() && self.input.is_some() {
            self.write(FINISH);
        }
        has_stopped
    }

    /// Ends the input, reads no more, and waits for the wrapper to end.
    pub fn close(mut self) {
        self.input = None;
        let child = RefCell::new(&mut self.child);
        eventually("the wrapper ends", || child.borrow_mut().try_wait().unwrap().is_some());
    }
}

impl Drop for Exec<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.stop(Shells::End);
        }
    }
}

/// Whether the process is there, and no zombie.
pub fn runs(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
