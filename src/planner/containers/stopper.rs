//! The container that stops another.
//!
//! Kubernetes has no call that stops an ephemeral container, but a second ephemeral container in the same PID namespace
//! can signal its processes.

use crate::api::{
    STOP_ENV,
    container::{Container, PullPolicy, variable},
    pod::{Detail, bare_id},
};

/// The script is the same for every job and pod. The container's ID is its argument.
const SCRIPT: &str = include_str!("stop.sh");

/// The stoppers to try in turn on the container `name`, or why there is no way to stop it. Each stopper carries `mark`,
/// which tells a later planner that the container was stopped, and why.
pub fn stoppers(
    name: &str,
    id: &str,
    pod: Option<&Detail>,
    stop_image: Option<&str>,
    mark: &str,
) -> Result<Vec<Container>, &'static str> {
    let (pod, original) = pod.and_then(|pod| Some((pod, pod.container(name)?))).ok_or("the pod could not be read")?;
    if original.target_container_name.is_none() && !pod.shares_pids {
        return Err("it has no targetContainerName, and the pod has no shared PID namespace");
    }
    let id = bare_id(id).ok_or("its container ID is not of a known form")?;
    let stopper = |(number, image): (usize, &str)| {
        let mut container = Container::new(stopper_name(name, id, number), image.into());
        container.image_pull_policy = Some(PullPolicy::IfNotPresent);
        container.command = Some(["sh", "-c", SCRIPT, "ejob-stop", id].map(String::from).into());
        container.target_container_name.clone_from(&original.target_container_name);
        container.security_context.clone_from(&original.security_context);
        container.env.push(variable(STOP_ENV, mark));
        container
    };
    // The container's own image goes first, since that one is on the node already.
    Ok([original.image.as_str()].into_iter().chain(stop_image).enumerate().map(stopper).collect())
}

fn stopper_name(name: &str, id: &str, number: usize) -> String {
    let suffix = format!("-stop{}-{}", if number == 0 { "" } else { "2" }, &id[..8]);
    format!("{}{suffix}", &name[..name.floor_char_boundary(63 - suffix.len())])
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;

    const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

    #[test]
    fn only_a_whole_id_is_used() {
        for runtime in ["containerd", "cri-o", "docker"] {
            assert_eq!(bare_id(&format!("{runtime}://{ID}")), Some(ID));
        }
        for bad in ["", "containerd://", ID, &format!("x://{}", &ID[1..]), &format!("x://{}*", &ID[1..])] {
            assert_eq!(bare_id(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_stoppers_name_is_valid_at_the_longest_name() {
        assert_eq!(stopper_name("probe", ID, 0), "probe-stop-01234567");
        assert_eq!(stopper_name(&"a".repeat(63), ID, 1).len(), 63);
    }

    #[test]
    fn the_kubelet_expands_nothing_in_the_script() {
        // The kubelet turns `$$` into `$`, and replaces `$(NAME)`. Arithmetic names no variable, and is left alone.
        assert!(!SCRIPT.contains("$$") && !SCRIPT.replace("$((", "").contains("$("));
    }

    /// Runs the script on a made-up /proc whose processes have these cgroups, from PID 1 up. No signal is sent: `kill`
    /// prints, and a process ends on the signal `ends_on`. Each `sleep` takes four seconds of the made-up clock.
    fn signals(id: &str, cgroups: &[String], ends_on: &str) -> String {
        let proc = tempfile::tempdir().unwrap();
        fs::write(proc.path().join("uptime"), "100.50 0.00\n").unwrap();
        for (index, cgroup) in cgroups.iter().enumerate() {
            let process = proc.path().join((index + 1).to_string());
            fs::create_dir(&process).unwrap();
            fs::write(process.join("cgroup"), format!("{cgroup}\n")).unwrap();
        }
        let stand_ins = r#"
            kill() { [ "$1" = -0 ] || printf '%s %s at %s; ' "$1" "$2" "${clock:-100}"; [ "$1" != "$ENDS_ON" ] || : >"$2/cgroup"; }
            sleep() { clock=$((${clock:-100} + 4)); echo "$clock.50 0.00" >uptime; }
        "#;
        assert!(SCRIPT.contains("cd /proc "));
        let script = format!("{stand_ins}\n{}", SCRIPT.replace("cd /proc ", "cd \"$PROC\" "));
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", &script, "stop", id]).env("PROC", proc.path()).env("ENDS_ON", ends_on).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    #[test]
    fn the_script_finds_the_container_under_each_cgroup_layout_and_nothing_else() {
        let slice = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice";
        for layout in [
            "12:pids:/kubepods/burstable/pod1-2/ID\n4:memory:/kubepods/burstable/pod1-2/ID\n0::/".to_owned(),
            format!("5:cpu,cpuacct:{slice}/cri-containerd-ID.scope"),
            "3:pids:/system.slice/containerd.service/kubepods-pod1_2.slice:cri-containerd:ID".to_owned(),
            format!("0::{slice}/cri-containerd-ID.scope"),
            "0::/../cri-containerd-ID.scope".to_owned(),
            "0::/../ID".to_owned(),
            format!("8:pids:{slice}/crio-ID.scope"),
            "0::/../../crio-ID.scope/container".to_owned(),
            "0::/../crio-ID".to_owned(),
        ] {
            let (ours, app) = (layout.replace("ID", ID), layout.replace("ID", &"f".repeat(64)));
            let monitor = format!("0::{slice}/crio-conmon-{ID}.scope");
            let processes = [ours.clone(), app, ours, monitor, "0::/".into()];
            assert_eq!(signals(ID, &processes, "-TERM"), "-STOP 3 at 100; -TERM 3 at 100; ", "{layout}");
        }
    }

    #[test]
    fn the_script_kills_what_outlives_term_by_ten_seconds() {
        assert_eq!(
            signals(ID, &[String::new(), format!("0::/../{ID}")], "-KILL"),
            "-STOP 2 at 100; -TERM 2 at 100; -CONT 2 at 100; -KILL 2 at 112; "
        );
    }

    #[test]
    fn the_script_signals_nothing_without_a_whole_id() {
        for id in ["", "0", &ID[1..], &"?".repeat(64)] {
            assert_eq!(signals(id, &[String::new(), format!("0::/../{ID}")], "-TERM"), "", "{id:?}");
        }
    }
}
