//! Tells the command the PID of the target container's first process, and warns where PID 1 is a different process.

use crate::{
    api::{
        TARGET_PID, TARGET_ROOT,
        container::{Container, literal, uses_target_variables, variable},
        limits::Inherit,
        notes::{self, warning},
        pod::{Detail, Pod, Processes, bare_id},
        spec::Spec,
    },
    text,
};

const FIND: &str = include_str!("find-target.sh");
/// This script runs before a container's command. It finds the target's PID and fills it in.
const SCRIPT: &str = concat!(include_str!("find-target.sh"), include_str!("fill-target.sh"));
/// The reason in the result of a pod whose target's process cannot be found.
pub const NOT_FOUND: &str = "TargetNotFound";
pub const NEEDS_SHELL: &str = "in this pod, finding the target's process needs sh in the image";

/// Whether the target's process has to be found from inside the pod, by its container's ID.
pub fn must_be_found(spec: &Spec, pod: &Pod) -> bool {
    spec.inherits(Inherit::Process) && !spec.is_volumes_only() && pod.processes != Processes::OfTarget
}

/// Sets `TARGET_PID` and `TARGET_ROOT`. The error is why they cannot be set in this pod.
pub fn give_process(container: &mut Container, pod: &Pod, detail: Option<&Detail>) -> Result<(), &'static str> {
    let pid = if pod.processes == Processes::OfTarget { "1".into() } else { wrap(container, detail)? };
    // These two go first, so that the container's other variables can refer to them.
    container.env.splice(..0, [variable(TARGET_PID, &pid), variable(TARGET_ROOT, &format!("/proc/{pid}/root"))]);
    Ok(())
}

/// Puts the script before the command. Returns the placeholder that the script replaces with the PID.
fn wrap(container: &mut Container, detail: Option<&Detail>) -> Result<String, &'static str> {
    let id = target_id(detail, container.target_container_name.as_deref().unwrap_or_default())?;
    let command = container.command.take().filter(|it| !it.is_empty()).ok_or(
        "in this pod the target's process is found by a script that then runs the command, so the container needs a \
         command: the image's entrypoint is not known",
    )?;
    let is_shell_name = |name: &&str| {
        !name.starts_with(|it: char| it.is_ascii_digit())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let referring = container.env.iter().filter(|it| it.value.as_ref().is_some_and(|value| value.contains("$(")));
    let names: Vec<_> = referring.map(|it| it.name.as_str()).filter(is_shell_name).collect();
    let start = ["sh", "-c", &literal(&text::bare_script(SCRIPT)), "ejob", id, &names.join(" ")].map(String::from);
    container.command = Some(start.into_iter().chain(command).collect());
    Ok(format!("pid-of-{id}"))
}

fn target_id<'a>(pod: Option<&'a Detail>, target: &str) -> Result<&'a str, &'static str> {
    pod.and_then(|pod| bare_id(&pod.container(target)?.id)).ok_or("the target container's ID is not of a known form")
}

/// A script that exports `TARGET_PID` and `TARGET_ROOT`, for a command that `pods/exec` starts. The script overwrites
/// the shell's arguments. `in_target` says whether it runs in the target container itself.
pub fn exec_script(pod: &Pod, detail: Option<&Detail>, target: &str, in_target: bool) -> Result<String, &'static str> {
    let is_pid_1 = match pod.processes {
        Processes::OfTarget => true,
        Processes::Sandboxed => in_target,
        Processes::OfPod | Processes::OfNode => false,
    };
    let find = match is_pid_1 {
        true => "ejob_pid=1".into(),
        false => {
            let (id, in_target) = (text::quote(target_id(detail, target)?), if in_target { "1" } else { "" });
            format!("set -- {id}\nejob_in_target={in_target}\n{}", text::bare_script(FIND))
        }
    };
    Ok(format!("{find}\nexport TARGET_PID=\"$ejob_pid\" TARGET_ROOT=\"/proc/$ejob_pid/root\""))
}

/// What the reader of this pod's answer must know about whose processes and files the command saw.
pub fn notes(spec: &Spec, pod: &Pod) -> Vec<String> {
    let targeting = || spec.containers().iter().filter(|it| spec.has_target(it));
    let mut targets: Vec<_> = targeting().filter_map(|it| spec.target(it, pod)).collect();
    targets.dedup();
    // Each container's record then names its own target.
    if spec.asks_all_containers() {
        targets.clear();
    }
    if spec.is_volumes_only() {
        return notes_for(pod, &targets, false);
    }
    let has_process = spec.inherits(Inherit::Process);
    let may_mislead = targeting().any(|it| !has_process || may_mean_pid_1(&Vec::from_iter(it.texts())));
    let mut notes = notes_for(pod, &targets, may_mislead);
    if !has_process && spec.containers().iter().any(Container::uses_target_variables) {
        notes.push(warning("$TARGET_PID and $TARGET_ROOT were not set, as spec.inherit lacks Process"));
    }
    notes
}

/// The notes on whose processes and files a command saw, given its target containers. `may_mean_pid_1` says whether the
/// command may assume that PID 1 is its target's.
pub fn notes_for(pod: &Pod, targets: &[&str], may_mean_pid_1: bool) -> Vec<String> {
    let mut notes = Vec::new();
    if !targets.is_empty() && pod.has_several_containers() {
        notes.push(notes::target(&targets.join(", ")));
    }
    let why = match pod.processes {
        Processes::OfTarget => None,
        Processes::OfPod => Some("this pod has shareProcessNamespace, so PID 1 and /proc/1/root are not"),
        Processes::OfNode => Some("this pod has hostPID, so PID 1 and /proc/1/root are the node's, not"),
        Processes::Sandboxed => Some("this pod has a runtimeClassName, so PID 1 and /proc/1/root may not be"),
    };
    if let Some(why) = why.filter(|_| may_mean_pid_1) {
        notes.push(warning(&format!("{why} the target container's. Use $TARGET_PID and $TARGET_ROOT")));
    }
    notes
}

/// Whether a command may assume that PID 1 is its target's. Any command that uses neither `TARGET_PID` nor
/// `TARGET_ROOT` may, as `jstack 1` does.
pub fn may_mean_pid_1(texts: &[&str]) -> bool {
    !uses_target_variables(texts, |_| false)
        || texts.join(" ").split([';', '\n', '&', '|']).any(|statement| {
            let has = |word| statement.split_whitespace().any(|it| it == word);
            has("/proc/1") || statement.contains("/proc/1/") || has("kill") && has("1")
        })
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use serde_json::json;

    use super::*;

    const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

    /// Runs the script on a made-up /proc. Each process is its PID, parent, start time and cgroup.
    fn run(processes: &[(u32, u32, u32, &str)], command: &[&str]) -> (Option<i32>, String) {
        run_in(None, processes, command)
    }

    /// `own` is the script's cgroup, if it runs in the target container. A cgroup that is a name is another container's.
    fn run_in(own: Option<&str>, processes: &[(u32, u32, u32, &str)], command: &[&str]) -> (Option<i32>, String) {
        let proc = tempfile::tempdir().unwrap();
        let line = |cgroup: &str| {
            format!("{}{}\n", if cgroup.contains(':') { "" } else { "0::/../" }, cgroup.replace("ID", ID))
        };
        fs::create_dir(proc.path().join("self")).unwrap();
        fs::write(proc.path().join("self/cgroup"), line(own.unwrap_or("0::/"))).unwrap();
        for (pid, parent, start, cgroup) in processes {
            let folder = proc.path().join(pid.to_string());
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("cgroup"), line(cgroup)).unwrap();
            fs::write(folder.join("stat"), format!("{pid} (a) S\n1 (b)) S {parent} {}{start} 9 9\n", "0 ".repeat(17)))
                .unwrap();
        }
        let script = SCRIPT.replace("/proc/", &format!("{}/", proc.path().display())).replace("/dev/termination", "");
        let placeholder = format!("pid-of-{ID}");
        let output = Command::new("sh")
            .args(["-c", &script, "ejob", ID, "FILE"])
            .args(command.iter().map(|word| word.replace("PLACEHOLDER", &placeholder)))
            .envs([(TARGET_PID, placeholder.clone()), (TARGET_ROOT, format!("/proc/{placeholder}/root"))])
            .envs(own.map(|_| ("ejob_in_target", "1")))
            .env("FILE", format!("/proc/{placeholder}/root/a b"))
            .output()
            .unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    }

    #[test]
    fn the_first_process_is_found_though_pids_have_wrapped_and_others_have_joined_it() {
        let (exec, child, monitor) = ((12, 0, 900, "ID"), (11, 32000, 500, "ID"), (10, 1, 400, "crio-conmon-ID.scope"));
        let processes = [(1, 0, 100, "pause"), (7, 0, 200, "sidecar"), monitor, child, exec, (32000, 0, 500, "ID")];
        let found = run(&processes, &["sh", "-c", "echo $TARGET_PID $TARGET_ROOT \"$FILE\""]);
        assert_eq!(found, (Some(0), "32000 /proc/32000/root /proc/32000/root/a b\n".into()));
    }

    #[test]
    fn in_the_target_itself_its_processes_are_known_with_or_without_its_id() {
        let find = |own, first, sidecar, app| {
            let processes = [(1, 0, 100, first), (7, 0, 200, sidecar), (9, 0, 300, app), (12, 0, 900, own)];
            run_in(Some(own), &processes, &["sh", "-c", "echo $TARGET_PID"])
        };
        let (found, not_found) = ((Some(0), "9\n".to_owned()), (Some(125), String::new()));
        assert_eq!(find("0::/", "pause", "sidecar", "0::/"), found);
        assert_eq!(find("0::/", "0::/../../../init.scope", "0::/../../..", "0::/worker"), found);
        assert_eq!(find("0::/pods/ID", "0::/pods/pause", "0::/pods/sidecar", "0::/pods/ID"), found);
        assert_eq!(find("3:pids:/ID\n0::/", "3:pids:/a\n0::/", "3:pids:/b\n0::/", "3:pids:/ID\n0::/"), found);
        assert_eq!(find("3:pids:/c\n0::/", "3:pids:/a\n0::/", "3:pids:/b\n0::/", "3:pids:/c\n0::/"), not_found);
        assert_eq!(find("0::/", "0::/", "0::/", "0::/"), not_found);
    }

    #[test]
    fn a_toolbox_does_not_take_itself_for_the_target() {
        assert_eq!(run(&[(1, 0, 1, "pause"), (5, 0, 2, "0::/")], &["true"]), (Some(125), String::new()));
    }

    #[test]
    fn arguments_arrive_as_they_are_but_for_the_placeholder() {
        let words = ["printf", "[%s]", "", "a  *\n", "$HOME", "PLACEHOLDER:PLACEHOLDER"];
        assert_eq!(run(&[(7, 0, 1, "ID")], &words).1, "[][a  *\n][$HOME][7:7]");
    }

    #[test]
    fn without_a_process_of_the_target_the_command_is_not_run() {
        assert_eq!(run(&[(1, 0, 100, "pause")], &["echo", "ran"]), (Some(125), String::new()));
    }

    #[test]
    fn pid_1_gets_a_warning_where_it_is_not_the_targets_unless_the_command_uses_the_variables_alone() {
        let warnings = |processes, inherit: &[&str], script: &str| {
            let container = json!({"name": "a", "image": "i", "targetContainerName": "app", "args": [script]});
            let spec = json!({"allPods": true, "inherit": inherit, "template": {"ephemeralContainers": [container]}});
            notes(&Spec::parse(&spec.to_string()).unwrap(), &Pod { processes, ..Pod::default() }).join("\n")
        };
        for processes in [Processes::OfPod, Processes::OfNode, Processes::Sandboxed] {
            assert!(warnings(processes, &[], "ps").contains("$TARGET_ROOT"));
            assert_eq!(warnings(processes, &["Process"], "ls $TARGET_ROOT /proc/12; kill $TARGET_PID; sleep 1"), "");
            for script in
                ["cat /proc/1/root/a $TARGET_ROOT/a", "cd /proc/1 && ls", "ls $TARGET_ROOT; kill 1", "jstack 1"]
            {
                assert!(warnings(processes, &["Process"], script).contains("$TARGET_ROOT"), "{script}");
            }
        }
        assert_eq!(warnings(Processes::OfTarget, &[], "cat /proc/1/root/a"), "");
        assert!(warnings(Processes::OfTarget, &[], "cat $TARGET_ROOT/a").contains("lacks Process"));
    }
}
