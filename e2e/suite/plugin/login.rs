//! A user whose kubeconfig a test writes, on a machine with kubectl or without.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::world::{
    World, image, merge,
    plugin::{self, Ended, json, spawn},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kubectl {
    Installed,
    Absent,
}

pub const EITHER_WAY: [Kubectl; 2] = [Kubectl::Installed, Kubectl::Absent];

pub struct Login {
    /// Of a service account that may run with `--local` in the world's namespace.
    pub token: String,
    pub cluster: Value,
    pub user: Value,
    pub namespace: String,
    folder: TempDir,
}

impl Login {
    pub fn new(world: &World) -> Login {
        let account = format!("system:serviceaccount:{}:default", world.namespace);
        let rights = [("watch", "pods"), ("list", "pods"), ("get", "pods"), ("get", "pods/log")];
        for (verb, resource) in rights.into_iter().chain([("patch", "pods/ephemeralcontainers")]) {
            world.grant(&account, verb, resource);
        }
        let token = world.kubectl(&["create", "token", "default"], "").unwrap().trim().to_owned();
        let admin = json(&world.kubectl(&["config", "view", "--minify", "--flatten", "-o", "json"], "").unwrap());
        Login {
            user: json!({"token": token}),
            token,
            cluster: admin["clusters"][0]["cluster"].clone(),
            namespace: world.namespace.clone(),
            folder: tempfile::tempdir().unwrap(),
        }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The user now logs in by this script, run in our folder. In it, `credential TOKEN` prints one.
    pub fn through_plugin(&mut self, script: &str, more: Value) {
        let version = "client.authentication.k8s.io/v1";
        let format = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "%s"}});
        let print = format!(r#"credential() {{ printf '{format}' "$1"; }}"#);
        let preamble =
            format!("PATH='{}'; cd '{}'; TOKEN={}", env::var("PATH").unwrap(), self.file("").display(), self.token);
        fs::write(self.file("login"), format!("{preamble}; {print}; {script}")).unwrap();
        let exec = json!({"apiVersion": version, "command": "/bin/sh", "args": [self.file("login")], "interactiveMode": "Never"});
        self.user = json!({"exec": merge(exec, more)});
    }

    pub fn kubeconfig(&self) -> Value {
        json!({
            "current-context": "here",
            "contexts": [{"name": "here", "context": {"cluster": "lab", "user": "me", "namespace": self.namespace}}],
            "clusters": [{"name": "lab", "cluster": self.cluster}],
            "users": [{"name": "me", "user": self.user}],
        })
    }

    /// Gives a program this kubeconfig, and our folder for its temporary files.
    pub fn equip(&self, mut command: Command, kubectl: Kubectl) -> Command {
        fs::write(self.file("kubeconfig"), self.kubeconfig().to_string()).unwrap();
        command.env("KUBECONFIG", self.file("kubeconfig")).env("TMPDIR", self.file("")).stdin(Stdio::null());
        if kubectl == Kubectl::Absent {
            command.env("PATH", self.file("nothing"));
        }
        command
    }

    pub fn asking(&self, kubectl: Kubectl, flags: &str, script: &str) -> Command {
        let mut command = self.equip(plugin::command(), kubectl);
        command.args(["run", "--local", "-l", "app=web", "--image", &image()]).args(flags.split_whitespace());
        command.args(["--", "sh", "-c", script]);
        command
    }

    /// A dry run. It fails the test if the token is shown or the plugin panics.
    pub fn try_out(&self, kubectl: Kubectl, flags: &str) -> Ended {
        self.checked(&mut self.asking(kubectl, &format!("--dry-run {flags}"), "true"))
    }

    pub fn checked(&self, command: &mut Command) -> Ended {
        let ended = spawn(command).end();
        let said = format!("{}{}", ended.out, ended.err);
        assert!(!said.contains(&self.token[..40]) && !said.contains("panicked"), "{ended:#?}");
        ended
    }

    /// The plugin's private folders.
    pub fn folders(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.file("")).unwrap().map(|entry| entry.unwrap().path());
        entries.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("ejob-")).collect()
    }
}

/// The command lines of all processes that mention this path.
pub fn processes_using(path: &Path) -> Vec<String> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let lines = entries.filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok());
    lines.filter(|line| line.contains(path.to_str().unwrap())).map(|line| line.replace('\0', " ")).collect()
}
