//! `kubectl ejob exec`, `cp`, `put` and `shell`.

mod answers;
mod copying;
mod flags;
mod gateway;
mod harming;
mod like_kubectl;
mod over_time;
mod putting;
mod shell;
mod stopping;
mod this_machine;
mod toolbox;

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::world::{
    World, eventually, items,
    plugin::{Ended, Running, json, spawn},
    proxy::{Link, Proxy},
    setting,
};

/// Pods named web-0, web-1 and so on, and a folder for the plugin to work in.
pub struct Fleet {
    pub world: World,
    pub folder: TempDir,
    kubeconfig: Option<String>,
}

impl Fleet {
    pub fn of(count: usize) -> Fleet {
        Fleet::in_world(World::without_ejob(), &vec![json!({}); count])
    }

    pub fn in_world(world: World, specs: &[Value]) -> Fleet {
        specs
            .iter()
            .enumerate()
            .for_each(|(number, spec)| _ = world.create_pod(&format!("web-{number}"), json!({"spec": spec})));
        world.running_pods(specs.len());
        Fleet { world, folder: tempfile::tempdir().unwrap(), kubeconfig: None }
    }

    /// From here on the plugin's connections go through this.
    pub fn behind_proxy(&mut self, link: Link) -> Proxy {
        let (proxy, path) = (Proxy::insert(&mut self.world), self.folder.path().join("kubeconfig"));
        fs::write(&path, json!(self.world.operator.kubeconfig).to_string()).unwrap();
        self.kubeconfig = Some(path.display().to_string());
        proxy.set(link);
        proxy
    }

    /// `words` are split at spaces, and `last` follow as they are.
    pub fn command(&self, words: &str, last: &[&str]) -> Command {
        let mut command = self.world.plugin_command(words, None);
        command.args(last).current_dir(&self.folder).envs(self.kubeconfig.iter().map(|path| ("KUBECONFIG", path)));
        command
    }

    pub fn start(&self, flags: &str, script: &str) -> Running {
        spawn(&mut self.command(&format!("exec -l app=web {flags} --sh"), &[script]))
    }

    pub fn exec(&self, flags: &str, script: &str) -> Ended {
        self.start(flags, script).end()
    }

    /// Runs the plugin through `sh`, where it is `"$@"`.
    fn under_shell(&self, script: &str, words: &str, last: &[&str]) -> Ended {
        let (plugin, mut shell) = (self.command(words, last), Command::new("bash"));
        shell.stdin(Stdio::null());
        shell.args(["-c", script, "-"]).arg(plugin.get_program()).args(plugin.get_args()).current_dir(&self.folder);
        spawn(shell.envs(plugin.get_envs().filter_map(|(name, value)| Some((name, value?))))).end()
    }

    pub fn in_pod(&self, script: &str) -> String {
        self.world.kubectl(&["exec", "web-0", "-c", "app", "--", "sh", "-c", script], "").unwrap()
    }

    pub fn file(&self, name: &str) -> Vec<u8> {
        fs::read(self.folder.path().join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.path().join(name).symlink_metadata().is_ok()
    }

    /// Whether a process in the first pod has this in its command line.
    pub fn runs(&self, text: &str) -> bool {
        self.world.kubectl(&["exec", "web-0", "-c", "app", "--", "ps"], "").unwrap().contains(text)
    }

    /// Nothing of ours is left in the first pod, and no app has been restarted.
    pub fn is_as_it_was(&self) {
        eventually("no shell of ours is left", || !self.runs("ejob-exec"));
        let pods = self.world.pods();
        assert!(
            pods.iter().flat_map(|pod| items(&pod["status"]["containerStatuses"])).all(|it| it["restartCount"] == 0)
        );
    }
}

/// A pod with no shell, a read-only root, and a user other than root.
fn locked_down() -> Value {
    let app = json!({"image": setting("EJOB_E2E_NO_SHELL_IMAGE"), "command": null, "securityContext": {"readOnlyRootFilesystem": true}});
    json!({"securityContext": {"runAsUser": 1000, "runAsNonRoot": true}, "containers": [app]})
}

/// The first pod's result.
pub fn result(ended: &Ended) -> Value {
    json(&ended.out)["results"][0].take()
}
