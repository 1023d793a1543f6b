//! `volumesOnly`: a container that has its target's volumes and user, and needs nothing of the target to be running.

use std::{path::Path, time::Duration};

use k8s_openapi::api::core::v1::VolumeMount;

use super::unfit::Unfit;
use crate::{
    api::{
        TARGET_PID, TARGET_ROOT,
        container::{Container, literal, variable},
        notes::{self, warning},
        pod::{ContainerDetail, Detail, Exit, Pod},
        spec::Spec,
    },
    text,
};

/// The value of `TARGET_ROOT`.
const ROOT: &str = "/ejob-volumes";
/// The value of `TARGET_PID`. If it were empty, `/proc/$TARGET_PID/stat` would be the node's.
const NO_PID: &str = "none";
const SCRIPT: &str = include_str!("time-out.sh");
const TIMED_OUT: &str = "ejob: the command was stopped at its timeout";
const TIMED_OUT_CODE: i32 = 124;
/// The script gives a command 10 s between TERM and KILL, and the kubelet reports a little late.
pub const TIME_TO_END: Duration = Duration::from_secs(15);
/// Nearly every pod has this one, and nobody comes for it. A copy of `/var` is not to take it along.
const TOKEN_MOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

const NO_GROUP: i64 = 65534;

pub const NEEDS_SHELL: &str = "volumesOnly needs sh in the image";
pub const NO_VOLUMES: &str = "NoVolumes";
const USER_UNKNOWN: &str = "UserUnknown";

/// A target's mounts, as another container can or cannot be given them.
pub struct Mounts<'a> {
    target: &'a str,
    visible: Vec<&'a VolumeMount>,
    /// The path of each, and why.
    hidden: Vec<String>,
}

impl<'a> Mounts<'a> {
    pub fn of(target: &'a ContainerDetail, pod: &Pod) -> Mounts<'a> {
        let has_run = pod.containers.iter().any(|it| *it.name == target.name && (it.running || it.last_end.is_some()));
        let is_inside = |inner: &VolumeMount, outer: &VolumeMount| {
            inner != outer && Path::new(&inner.mount_path).starts_with(&outer.mount_path)
        };
        let (all, mut mounts) =
            (&target.volume_mounts, Mounts { target: &target.name, visible: Vec::new(), hidden: Vec::new() });
        for mount in all {
            let why = if has_sub_path(mount) {
                "a subPath mount"
            } else if all.iter().any(|other| has_sub_path(other) && is_inside(other, mount)) {
                // What that mount covers would pass for the app's file.
                "it has a subPath mount inside"
            } else if !has_run && all.iter().any(|other| is_inside(mount, other)) {
                // The runtime could not make the mount point in a volume that is read-only.
                "inside another volume, and the container has never run"
            } else {
                mounts.visible.push(mount);
                continue;
            };
            mounts.hidden.push(format!("{} ({why})", mount.mount_path));
        }
        mounts
    }

    fn visible_paths(&self) -> Option<String> {
        list(self.visible.iter().map(|it| it.mount_path.clone()).filter(|path| path != TOKEN_MOUNT).collect())
    }

    pub fn has_any_to_see(&self) -> bool {
        self.visible_paths().is_some()
    }

    /// Gives the container these volumes in place of the target's processes, and with `at_own_paths` a second time.
    pub fn give_to(&self, container: &mut Container, at_own_paths: bool) {
        // The kubelet starts no container whose target is down.
        container.target_container_name = None;
        container.env.splice(..0, [variable(TARGET_PID, NO_PID), variable(TARGET_ROOT, ROOT)]);
        for root in [Some(ROOT), at_own_paths.then_some("")].into_iter().flatten() {
            let given = self.visible.iter().filter(|mount| root != ROOT || mount.mount_path != TOKEN_MOUNT);
            container.volume_mounts.extend(given.map(|mount| VolumeMount {
                name: mount.name.clone(),
                mount_path: format!("{root}/{}", mount.mount_path.trim_start_matches('/')),
                read_only: Some(true),
                ..VolumeMount::default()
            }));
        }
    }

    /// The warnings on what can be seen, and what cannot.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let seen =
            self.visible_paths().map(|paths| format!("only these volumes were seen, under $TARGET_ROOT: {paths}"));
        let hidden = list(self.hidden.clone()).map(|paths| format!("{}: {paths}", notes::HIDDEN_VOLUMES));
        seen.into_iter().chain(hidden).map(|what| notes::warning_about(self.target, &what))
    }
}

fn list(items: Vec<String>) -> Option<String> {
    (!items.is_empty()).then(|| text::some_of(items.into_iter()))
}

pub fn has_sub_path(mount: &VolumeMount) -> bool {
    [&mount.sub_path, &mount.sub_path_expr].into_iter().flatten().any(|path| !path.is_empty())
}

/// The warning on the containers that `allContainers` has left out, because they have no volumes to see.
pub fn left_out(targets: &[&str]) -> Option<String> {
    let names = list(targets.iter().map(|name| name.to_string()).collect())?;
    Some(warning(&format!("containers with no volume that can be seen were not asked: {names}")))
}

/// Fails if none of the targets has anything to look at. An empty answer would pass for "not found".
pub fn check_volumes(targets: &[Mounts]) -> Result<(), Unfit> {
    if targets.iter().any(Mounts::has_any_to_see) {
        return Ok(());
    }
    let message = match list(targets.iter().flat_map(|it| it.hidden.clone()).collect()) {
        Some(paths) => format!("none of the target's volumes can be given to another container: {paths}"),
        None => "the target has no volumes, and its other files can be seen only while it runs".into(),
    };
    Err(Unfit { reason: NO_VOLUMES, message })
}

/// For a container that has taken what the pod says of the target's user. Fails if that is not enough to know the user.
/// Returns a warning if only the group is unknown.
pub fn settle_user(container: &mut Container, target: &ContainerDetail, pod: &Detail) -> Result<Option<String>, Unfit> {
    // The same image has the same user and group.
    if container.image == target.image {
        return Ok(None);
    }
    let context = container.security_context.get_or_insert_default();
    if context.run_as_user.is_none() && !pod.sets_user {
        let message = format!(
            "the pod does not say which user its container {} runs as. Give --run-as-user, or use exec, which finds that out. \
             For an approved recipe, the pod needs runAsUser",
            target.name
        );
        return Err(Unfit { reason: USER_UNKNOWN, message });
    }
    if context.run_as_group.is_some() || pod.sets_group || context.run_as_user == Some(0) {
        return Ok(None);
    }
    // The runtime would give it root's group.
    context.run_as_group = Some(NO_GROUP);
    Ok(Some(notes::warning_about(
        &target.name,
        &format!("the pod does not name the app's group, so the command's was {NO_GROUP}"),
    )))
}

/// Puts the script before the command. With no target, nothing could stop the command from outside.
pub fn time_out(container: &mut Container, spec: &Spec) {
    let (script, file) = (literal(&text::bare_script(SCRIPT)), literal(container.termination_message_file()));
    container.run_under(&["sh", "-c", &script, "ejob", &for_sleep(time_limit(spec)), &file, TIMED_OUT]);
}

pub fn time_limit(spec: &Spec) -> Duration {
    spec.pod_timeout().into_iter().chain(spec.active_deadline_seconds.map(|it| it.get())).min().unwrap_or_default()
}

/// Seconds, in a number that every `sleep` takes.
pub fn for_sleep(time: Duration) -> String {
    time.as_secs().min(i32::MAX as u64).to_string()
}

pub fn has_timed_out(exit: &Exit) -> bool {
    exit.code == TIMED_OUT_CODE && &*exit.message == TIMED_OUT
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        io::Write,
        os::unix::process::CommandExt,
        process::{Command, Stdio},
    };

    use super::*;

    /// Returns the exit code, the output and the termination message.
    fn run(shell: &str, seconds: &str, script: &str) -> (Option<i32>, String, String) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut command = Command::new(shell);
        command.args(["-c", SCRIPT, "ejob", seconds, file.path().to_str().unwrap(), TIMED_OUT, "sh", "-c", script]);
        let mut child = command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(b"input\n").unwrap();
        let output = child.wait_with_output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), fs::read_to_string(file.path()).unwrap())
    }

    #[test]
    fn a_command_that_ends_in_time_keeps_its_input_output_and_exit_code() {
        for shell in ["dash", "bash"] {
            assert_eq!(run(shell, "20", "cat; exit 124"), (Some(124), "input\n".into(), String::new()));
        }
    }

    #[test]
    fn a_command_that_is_late_is_ended_with_its_children() {
        for shell in ["dash", "bash"] {
            let ran = run(shell, "1", "cat; (sleep 20; echo child) & sleep 20; echo late");
            assert_eq!(ran, (Some(124), "input\n".into(), TIMED_OUT.into()));
        }
    }
}
