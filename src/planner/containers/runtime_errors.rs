//! What a container runtime means by an error. No runtime gives an error code, so its wording is matched.

/// A message matches an entry if it contains all of that entry's pieces.
const MISSING_EXECUTABLE: [&[&str]; 6] = [
    // runc and crun, for a name and for a path.
    &["executable file", "not found"],
    &["exec: \"", "no such file or directory"],
    // gVisor, likewise.
    &["error finding executable"],
    &["failed to load ", "no such file or directory"],
    // Kata.
    &["the file ", " was not found"],
    // Windows.
    &["CreateProcess", "The system cannot find the file specified"],
];

const CONTAINER_HAS_ENDED: [&[&str]; 7] = [
    // containerd, at each stage of cleaning up.
    &["cannot exec in a stopped"],
    &["no running task found"],
    &["task ", " not found"],
    &["is in CONTAINER_EXITED state"],
    &["cannot exec in a deleted state"],
    // CRI-O.
    &["container is not created or running"],
    // The kubelet.
    &["container not found ("],
];

fn is_one_of(wordings: &[&[&str]], message: &str) -> bool {
    wordings.iter().any(|pieces| pieces.iter().all(|piece| message.contains(piece)))
}

pub fn names_a_missing_executable(message: &str) -> bool {
    is_one_of(&MISSING_EXECUTABLE, message)
}

/// Whether an exec has failed because its container runs no more.
pub fn says_the_container_has_ended(message: &str) -> bool {
    is_one_of(&CONTAINER_HAS_ENDED, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MISSING: [&str; 7] = [
        r#"unable to start container process: exec: "sh": executable file not found in $PATH: unknown"#,
        r#"unable to start container process: exec: "/bin/x": stat /bin/x: no such file or directory: unknown"#,
        "crun: executable file `sh` not found in $PATH: No such file or directory",
        r#"executing command "sh" in sandbox: error finding executable "sh" in PATH [/bin]: no such file or directory"#,
        r#"executing command "/bin/x" in sandbox: failed to load /bin/x: no such file or directory"#,
        r#"failed to start exec "e9": rpc status: code: INTERNAL message: \"the file sh was not found\": unknown"#,
        "hcs::System::CreateProcess 40c1: The system cannot find the file specified.: unknown",
    ];
    const ENDED: [&str; 4] = [
        "failed to exec in container: failed to load task: no running task found: task 3f not found: not found",
        r#"failed to exec in container: failed to create exec "9a": task 3f not found: not found"#,
        r#"failed to create exec "9a": cannot exec in a stopped state: unknown"#,
        r#"unable to upgrade connection: container not found ("app")"#,
    ];
    const NEITHER: [&str; 3] = [
        "error dialing backend: dial tcp 10.0.0.1:10250: i/o timeout",
        r#"pods "web-0" not found"#,
        r#"exec: "/bin/x": permission denied"#,
    ];

    #[test]
    fn each_runtimes_wording_has_one_meaning() {
        for (messages, meaning) in [(&MISSING[..], (true, false)), (&ENDED, (false, true)), (&NEITHER, (false, false))]
        {
            for message in messages {
                let found = (names_a_missing_executable(message), says_the_container_has_ended(message));
                assert_eq!(found, meaning, "{message}");
            }
        }
    }
}
