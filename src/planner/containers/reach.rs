//! Which of a pod's own containers a command is for, and the injected container that each of them gets.

use crate::api::{
    TARGET_ENV,
    container::{Container, variable},
    page::{ContainerRecord, NOT_RUNNING},
    pod::{AppContainer, Pod},
    spec::Spec,
};

const LONGEST_NAME: usize = 63;
/// A name that is cut keeps this much of its end, where `uniqueNames` has put the job's suffix.
const KEPT_END: usize = 12;

/// `allContainers` and `volumesOnly`, for a job and for `exec`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reach {
    pub all_containers: bool,
    pub volumes_only: bool,
}

impl From<&Spec> for Reach {
    fn from(spec: &Spec) -> Reach {
        Reach { all_containers: spec.asks_all_containers(), volumes_only: spec.is_volumes_only() }
    }
}

impl Reach {
    /// Whether `allContainers` asks this container now.
    pub fn can_ask(self, container: &AppContainer) -> bool {
        container.running || self.volumes_only && !container.has_done_its_work()
    }
}

/// The job's containers for this pod, each with the name of its target in `targetContainerName`.
pub fn aimed(spec: &Spec, pod: &Pod) -> Vec<Container> {
    let reach = Reach::from(spec);
    let aim = |container: &Container, target: Option<&str>| {
        let mut container = container.clone();
        container.target_container_name = target.map(String::from);
        container.env.extend(target.filter(|_| reach.all_containers).map(|name| variable(TARGET_ENV, name)));
        container
    };
    let mut all = Vec::new();
    for container in spec.containers() {
        if !is_repeated(spec, container) {
            all.push(aim(container, spec.target(container, pod)));
            continue;
        }
        for (index, target) in pod.containers.iter().enumerate().filter(|(_, it)| reach.can_ask(it)) {
            let mut copy = aim(container, Some(&target.name));
            copy.name = numbered(&container.name, index);
            all.push(copy);
        }
    }
    all
}

/// Whether the pod has an ephemeral container under a name that the job may want.
pub fn name_is_taken(pod: &Pod, spec: &Spec) -> bool {
    let is_taken = |name: &str| pod.ephemeral(name).is_some();
    spec.containers().iter().any(|container| match is_repeated(spec, container) {
        true => (0..pod.containers.len()).any(|index| is_taken(&numbered(&container.name, index))),
        false => is_taken(&container.name),
    })
}

/// A record for each of the pod's containers that `allContainers` has not asked.
pub fn skipped(spec: &Spec, pod: &Pod, asked: &[ContainerRecord]) -> Vec<ContainerRecord> {
    // With `volumesOnly` it does not matter whether a container runs.
    if !spec.asks_all_containers() || spec.is_volumes_only() || asked.is_empty() {
        return Vec::new();
    }
    // A container that has a target of its own does not ask the question that the others do.
    let is_repeat = |record: &&ContainerRecord| spec.containers().iter().all(|it| it.name != record.name);
    let was_asked = |name: &str| asked.iter().filter(is_repeat).any(|record| record.target == name);
    let unasked = pod.live_containers().filter(|container| !was_asked(&container.name));
    unasked.map(|container| ContainerRecord::skipped(&container.name, NOT_RUNNING)).collect()
}

/// For a dry run with `allContainers`: which of the pod's containers would be asked.
pub fn preview(reach: Reach, pod: &Pod) -> Option<String> {
    let names = |can_ask: bool| {
        Vec::from_iter(pod.live_containers().filter(|it| reach.can_ask(it) == can_ask).map(|it| &*it.name)).join(", ")
    };
    let down = Some(names(false)).filter(|it| !it.is_empty()).map(|names| format!("; not running: {names}"));
    reach.all_containers.then(|| format!("containers: {}{}", names(true), down.unwrap_or_default()))
}

fn is_repeated(spec: &Spec, container: &Container) -> bool {
    spec.asks_all_containers() && container.target_container_name.is_none()
}

/// The number is the target's place in the pod's spec, which never changes.
fn numbered(name: &str, index: usize) -> String {
    let whole = format!("{name}-{index}");
    match whole.len().checked_sub(LONGEST_NAME).filter(|excess| *excess > 0) {
        Some(excess) => {
            let end = name.floor_char_boundary(name.len() - KEPT_END);
            format!("{}{}", &name[..name.floor_char_boundary(end - excess)], &whole[end..])
        }
        None => whole,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_numbered_name_is_valid_and_keeps_the_jobs_suffix() {
        assert_eq!(numbered("probe", 19), "probe-19");
        let name = numbered(&format!("{}-0a1b2c3d", "a".repeat(54)), 19);
        assert!(name.len() == 63 && name.ends_with("a-0a1b2c3d-19"), "{name}");
    }
}
