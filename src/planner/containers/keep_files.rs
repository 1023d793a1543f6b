//! `files`: a container that has a folder for its command's files, and waits until they have been collected.

use std::time::Duration;

use super::volumes;
use crate::{
    api::{
        container::{Container, literal, variable},
        files::STORAGE_LIMIT_ENV,
        limits::StopPolicy,
        pod::{Detail, Exit},
        spec::Spec,
    },
    text,
};

/// Shell functions that make the folder, and find it again.
pub const HOME_SCRIPT: &str = include_str!("files-home.sh");
pub const SCRIPT: &str = concat!(include_str!("files-home.sh"), include_str!("keep-files.sh"));
/// The name of the folder in a job's container.
pub const HOME: &str = "ejob";
/// A container waits this long for a collector, and a planner tries for this long to store the files.
pub const PATIENCE: Duration = Duration::from_secs(15 * 60);
pub const NEEDS_SHELL: &str = "files needs sh in the image";

const SIGTERM_EXIT_CODE: i32 = 128 + 15;

/// The script leaves these in the termination message.
const NOT_RUN: &str = "ejob: the command was not run: ";
const UNCOLLECTED: &str = "ejob: nobody collected the files, so they were removed";

/// Puts the script before the command. It also ends the command in time, since the container is to outlive that.
pub fn wrap(container: &mut Container, spec: &Spec) {
    let timeout = spec.pod_timeout().filter(|_| spec.stop_policy == StopPolicy::Stop);
    let limit = if spec.is_volumes_only() { Some(volumes::time_limit(spec)) } else { timeout };
    let [seconds, patience] = [limit.unwrap_or(Duration::MAX), PATIENCE].map(volumes::for_sleep);
    let (script, file) = (literal(&text::bare_script(SCRIPT)), literal(container.termination_message_file()));
    container.run_under(&["sh", "-c", &script, "ejob", HOME, &seconds, &patience, &file]);
}

/// Lets a container write its files, and tells it how much would get the pod evicted.
pub fn make_room(container: &mut Container, pod: Option<&Detail>) {
    container.security_context.get_or_insert_default().read_only_root_filesystem = Some(false);
    let limit = pod.and_then(|pod| pod.storage_limit);
    container.env.extend(limit.map(|limit| variable(STORAGE_LIMIT_ENV, &limit.0.to_string())));
}

/// Why a container has ended before its files were collected. None if it never ran its command, and so had none.
pub fn why_it_ended_first(exit: &Exit) -> Option<String> {
    if exit.message.starts_with(NOT_RUN) {
        None
    } else if exit.message.ends_with(UNCOLLECTED) {
        Some(format!(
            "they could not be collected within {} minutes, so the container removed them",
            PATIENCE.as_secs() / 60
        ))
    } else if exit.is_by_sigkill() {
        Some("the container was killed first, as it is when its target restarts".into())
    } else if exit.code == SIGTERM_EXIT_CODE {
        Some("the container got TERM first, as it does from kill 0 in the command".into())
    } else {
        Some("the container ended first".into())
    }
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::{fs, os::unix::process::CommandExt, process::Command};

    use super::*;
    use crate::{api::notes::LEFT_RUNNING, test_shells::SHELLS};

    #[test]
    fn no_file_takes_more_than_half_of_the_pods_storage() {
        let script = r#"head -c 9000 /dev/zero >"$EJOB_FILES/a"; wc -c <"$EJOB_FILES/a""#;
        for (name, shell) in &*SHELLS {
            let (mut command, home) = (Command::new(shell), format!("ejob-test-{}", fastrand::u64(..)));
            command.arg0("sh").args(["-c", SCRIPT, "ejob", &home, "60", "0", "/dev/null", "sh", "-c", script]);
            let output = command.env(STORAGE_LIMIT_ENV, "8192").current_dir("/").process_group(0).output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stdout), "4096\n", "{name}");
        }
    }

    #[test]
    fn a_process_that_is_left_may_finish_its_file_and_files_that_nobody_collects_are_removed() {
        let script = r#"sh -c 'trap "sleep 1.5; ls $EJOB_FILES/..; exit" TERM; : >$EJOB_FILES/a; sleep 60 & wait' &
            until [ -e "$EJOB_FILES/a" ]; do sleep 0.1; done; echo "$EJOB_FILES"; exit 3"#;
        for (name, shell) in &*SHELLS {
            let (file, home) = (tempfile::NamedTempFile::new().unwrap(), format!("ejob-test-{}", fastrand::u64(..)));
            let mut command = Command::new(shell);
            command
                .arg0("sh")
                .args(["-c", SCRIPT, "ejob", &home, "60", "1"])
                .arg(file.path())
                .args(["sh", "-c", script]);
            let output = command.process_group(0).output().unwrap();
            let printed = String::from_utf8(output.stdout).unwrap();
            let (folder, seen_at_the_end) = printed.split_once('\n').unwrap();
            // The file "ended" would let a collector in.
            assert_eq!((output.status.code(), seen_at_the_end), (Some(3), "command\nfiles\npid\n"), "{name}");
            assert_eq!(fs::read_to_string(&file).unwrap(), format!("{LEFT_RUNNING}\n\n{UNCOLLECTED}"), "{name}");
            assert!(!fs::exists(folder).unwrap(), "{name}");
        }
    }
}
