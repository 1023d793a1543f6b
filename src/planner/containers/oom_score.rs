//! Makes an injected container the kernel's first choice when the pod or the node runs out of memory.

use crate::api::{
    container::{Container, literal},
    pod::Pod,
};

/// Any process may raise its own score. Its children inherit that.
const SCRIPT: &str = r#"{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null; exec "$@""#;
const SHELLS: [&str; 4] = ["sh", "ash", "bash", "dash"];

/// Wraps the command so that it raises its own OOM score. Only a Guaranteed pod needs this, because there the kubelet
/// gives every container the app's protection. No field sets the score, so it takes a shell, and the image is known to
/// have a shell only if the command begins with one.
pub fn raise(container: &mut Container, pod: &Pod) {
    let Some(command) = container.command.as_mut().filter(|_| pod.is_guaranteed) else { return };
    let is_shell = |program: &&String| program.rsplit('/').next().is_some_and(|name| SHELLS.contains(&name));
    if let Some(shell) = command.first().filter(is_shell).cloned() {
        command.splice(..0, [shell, "-c".into(), literal(SCRIPT), "ejob".into()]);
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn raised(words: &[&str], is_guaranteed: bool) -> Vec<String> {
        let mut container = Container::new("probe".into(), "image".into());
        container.command = Some(words.iter().map(|it| it.to_string()).collect());
        raise(&mut container, &Pod { is_guaranteed, ..Pod::default() });
        container.command.unwrap()
    }

    #[test]
    fn only_a_shell_in_a_guaranteed_pod_is_changed() {
        assert_eq!(raised(&["sh", "-c", "true"], false), ["sh", "-c", "true"]);
        assert_eq!(raised(&["ssh", "-V"], true), ["ssh", "-V"]);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_command_gets_the_highest_score_and_its_own_arguments() {
        let words = raised(&["/bin/sh", "-c", "cat /proc/self/oom_score_adj; echo \"$0\"; exit 3", "a  b"], true);
        // The kubelet reads $$ as $.
        let output = Command::new(&words[0]).args(words[1..].iter().map(|it| it.replace("$$", "$"))).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(3), &b"1000\na  b\n"[..]));
    }
}
