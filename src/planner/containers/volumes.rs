//! `volumesOnly`: a container that has its target's volumes and user, and needs nothing of the target to be running.

use std::time::Duration;

use k8s_openapi::api::core::v1::VolumeMount;

use super::inherit::Unfit;
use crate::{
    api::{
        TARGET_PID, TARGET_ROOT,
        container::{Container, literal, variable},
        notes::warning,
        pod::{ContainerDetail, Detail, Exit},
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
/// Nearly every pod has this one, and nobody comes for it.
const TOKEN_MOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub const NEEDS_SHELL: &str = "volumesOnly needs sh in the image";
const NO_VOLUMES: &str = "NoVolumes";
const USER_UNKNOWN: &str = "UserUnknown";

/// Gives the container the target's volumes in place of its processes. Returns the warnings on what it cannot see.
pub fn mount(container: &mut Container, target: &ContainerDetail) -> Vec<String> {
    // The kubelet starts no container whose target is down.
    container.target_container_name = None;
    container.env.splice(..0, [variable(TARGET_PID, NO_PID), variable(TARGET_ROOT, ROOT)]);
    for mount in target.volume_mounts.iter().filter(|it| !has_sub_path(it)) {
        container.volume_mounts.push(VolumeMount {
            name: mount.name.clone(),
            mount_path: format!("{ROOT}/{}", mount.mount_path.trim_start_matches('/')),
            read_only: Some(true),
            ..VolumeMount::default()
        });
    }
    let seen = match paths(target, false) {
        Some(paths) => format!("only what is on its volumes was seen in container {}: {paths}", target.name),
        None => format!("nothing was seen in container {}, which has no volume that can be mounted", target.name),
    };
    let hidden = paths(target, true).map(|paths| format!("subPath mounts cannot be seen: {paths}"));
    [seen].into_iter().chain(hidden).map(|what| warning(&what)).collect()
}

pub fn has_sub_path(mount: &VolumeMount) -> bool {
    [&mount.sub_path, &mount.sub_path_expr].into_iter().flatten().any(|path| !path.is_empty())
}

fn paths(target: &ContainerDetail, with_sub_path: bool) -> Option<String> {
    let is_meant = |it: &&VolumeMount| has_sub_path(it) == with_sub_path && it.mount_path != TOKEN_MOUNT;
    let paths = Vec::from_iter(target.volume_mounts.iter().filter(is_meant).map(|it| it.mount_path.clone()));
    (!paths.is_empty()).then(|| text::some_of(paths.into_iter()))
}

/// Fails if none of the targets has anything to look at. An empty answer would pass for "not found".
pub fn check_volumes(targets: &[&ContainerDetail]) -> Result<(), Unfit> {
    if targets.iter().any(|target| paths(target, false).is_some()) {
        return Ok(());
    }
    let message = match targets.iter().find_map(|target| paths(target, true)) {
        Some(paths) => format!("the target has only subPath mounts, which no other container can be given: {paths}"),
        None => "the target has no volumes, and its other files can be seen only while it runs".into(),
    };
    Err(Unfit { reason: NO_VOLUMES, message })
}

/// Fails unless the container, which has taken what the pod says of the target's user, will run as that user.
pub fn check_user(container: &Container, target: &ContainerDetail, pod: &Detail) -> Result<(), Unfit> {
    let has_user = container.security_context.as_ref().is_some_and(|it| it.run_as_user.is_some());
    if has_user || pod.sets_user || container.image == target.image {
        return Ok(());
    }
    let message = format!(
        "the pod does not say which user its container {} runs as. Give it with --run-as-user, or use that \
         container's own image",
        target.name
    );
    Err(Unfit { reason: USER_UNKNOWN, message })
}

/// Puts the script before the command. With no target, nothing could stop the command from outside.
pub fn time_out(container: &mut Container, spec: &Spec) {
    let limits = spec.pod_timeout().into_iter().chain(spec.active_deadline_seconds.map(|it| it.get()));
    let seconds = limits.min().unwrap_or_default().as_secs().min(i32::MAX as u64).to_string();
    let file = container.termination_message_path.as_deref().unwrap_or("/dev/termination-log");
    let start = ["sh", "-c", &literal(&text::bare_script(SCRIPT)), "ejob", &seconds, &literal(file), TIMED_OUT];
    container.command =
        Some(start.map(String::from).into_iter().chain(container.command.take().into_iter().flatten()).collect());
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
