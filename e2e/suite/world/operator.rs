//! The operator under test: the real binary, as a child process.

use std::{
    fs::{self, File},
    process::{Command, ExitStatus},
};

use tempfile::NamedTempFile;

use super::{Process, eventually, run, setting, waiting::within};

pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ejob-operator"));
    command.env("KUBECONFIG", setting("EJOB_E2E_KUBECONFIG"));
    command
}

pub fn manifests(flags: &[&str]) -> String {
    String::from_utf8(run(command().arg("manifests").args(flags), "").stdout).unwrap()
}

pub struct Operator {
    pub flags: Vec<String>,
    process: Option<Process>,
    log: NamedTempFile,
    provoked: Vec<&'static str>,
}

impl Operator {
    pub fn new(namespace: &str) -> Operator {
        let flags = ["--namespace", namespace, "--log-level", "debug"].map(String::from).into();
        Operator { flags, process: None, log: NamedTempFile::new().unwrap(), provoked: Vec::new() }
    }

    pub fn start(&mut self) {
        assert!(self.process.is_none(), "the operator is running already");
        let starts = |log: String| log.matches("watching EphemeralJobs").count();
        let before = starts(self.log());
        let log = File::options().append(true).open(self.log.path()).unwrap();
        self.process = Some(Process(command().args(&self.flags).stderr(log).spawn().unwrap()));
        eventually("the operator has started", || starts(self.log()) > before);
    }

    pub fn kill(&mut self) {
        let mut process = self.process.take().expect("the operator is running");
        assert!(process.exit().is_err(), "the operator had exited by itself");
    }

    pub fn terminate(&mut self) -> ExitStatus {
        let mut process = self.process.take().expect("the operator is running");
        process.signal("TERM");
        within(20, "the operator exits", || process.exit())
    }

    /// Warnings with this in them are the test's doing.
    pub fn may_warn(&mut self, about: &'static str) {
        self.provoked.push(about);
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    pub(super) fn stop_and_check(&mut self) -> Vec<String> {
        let log = self.log();
        let alarming = log.lines().filter(|line| [" WARN ", " ERROR ", "panicked"].iter().any(|it| line.contains(it)));
        let unprovoked = alarming.filter(|line| !self.provoked.iter().any(|about| line.contains(about)));
        let mut problems: Vec<_> = unprovoked.map(|line| format!("the operator logged: {line}")).collect();
        let exit = self.process.take().and_then(|mut process| process.exit().ok());
        problems.extend(exit.map(|status| format!("the operator crashed: {status}")));
        problems
    }
}
