//! Runs `kubectl-ejob`.

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Process, World, image, setting, waiting::within};

pub struct Running {
    pub process: Process,
    files: [NamedTempFile; 2],
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-ejob"));
    command.env("KUBECONFIG", setting("EJOB_E2E_KUBECONFIG")).stdin(Stdio::null());
    command
}

pub fn spawn(command: &mut Command) -> Running {
    let files = [(); 2].map(|()| NamedTempFile::new().unwrap());
    command.stdout(files[0].reopen().unwrap()).stderr(files[1].reopen().unwrap());
    Running { process: Process(command.spawn().unwrap()), files }
}

impl World {
    /// `words` are split at spaces. With a script it is `sh -c` that, in the suite's image.
    pub fn plugin_command(&self, words: &str, script: Option<&str>) -> Command {
        let mut command = command();
        command.args(["-n", &self.namespace, "--api-group", self.group]).args(words.split_whitespace());
        command
            .args(script.iter().flat_map(|script| ["--image", &image(), "--", "sh", "-c", script].map(String::from)));
        command
    }

    pub fn plugin(&self, words: &str) -> Ended {
        spawn(&mut self.plugin_command(words, None)).end()
    }

    pub fn start_asking(&self, words: &str, script: &str) -> Running {
        spawn(&mut self.plugin_command(&format!("run {words}"), Some(script)))
    }

    pub fn ask(&self, words: &str, script: &str) -> Ended {
        self.start_asking(words, script).end()
    }
}

impl Running {
    pub fn out(&self) -> String {
        fs::read_to_string(self.files[0].path()).unwrap()
    }

    pub fn err(&self) -> String {
        fs::read_to_string(self.files[1].path()).unwrap()
    }

    pub fn end(mut self) -> Ended {
        let code = within(120, "the plugin exits", || self.process.exit()).code();
        Ended { code, out: self.out(), err: self.err() }
    }
}

impl Ended {
    /// Exit code 0, and nothing on standard error.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert!(self.code == Some(0) && self.err.is_empty(), "{self:#?}");
        self.out
    }

    #[track_caller]
    pub fn fails(self, code: i32, naming: &str) -> String {
        assert!(self.code == Some(code) && self.err.contains(naming), "expected {code} and {naming:?}: {self:#?}");
        self.out
    }
}

#[track_caller]
pub fn json(out: &str) -> Value {
    serde_json::from_str(out).unwrap_or_else(|error| panic!("{error}: {out}"))
}
