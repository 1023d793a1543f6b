//! Takes the user and the volume mounts from a pod's target container.

use crate::api::{
    container::Container,
    limits::Inherit,
    pod::{ContainerDetail, Detail},
    spec::Spec,
};

/// The job's containers as they go into this pod, and what the result should say about it.
pub fn containers(spec: &Spec, job_uid: &str, pod: Option<&Detail>) -> (Vec<Container>, Vec<String>) {
    let mut notes = Vec::new();
    let mut containers: Vec<_> = spec.containers().iter().map(|container| container.marked(job_uid)).collect();
    for container in &mut containers {
        let Some(target) =
            pod.zip(container.target_container_name.as_deref()).and_then(|(pod, name)| pod.container(name))
        else {
            continue;
        };
        if spec.inherit.contains(&Inherit::User) {
            notes.extend(take_user(container, target, pod.is_some_and(|pod| pod.sets_user)));
        }
        if spec.inherit.contains(&Inherit::VolumeMounts) {
            notes.extend(take_mounts(container, target));
        }
    }
    notes.sort();
    notes.dedup();
    (containers, notes)
}

/// What is set for the whole pod applies to an ephemeral container anyway.
fn take_user(container: &mut Container, target: &ContainerDetail, pod_sets_user: bool) -> Option<String> {
    let theirs = target.security_context.clone().unwrap_or_default();
    let ours = container.security_context.get_or_insert_default();
    let (reported_user, reported_group) = target.reported_user.unzip();
    ours.run_as_group = ours.run_as_group.or(theirs.run_as_group).or(reported_group);
    if ours.run_as_user.is_some() {
        return None;
    }
    ours.run_as_user = theirs.run_as_user.or(reported_user);
    if ours.run_as_user.is_none() && !pod_sets_user {
        return Some(format!("the user was not inherited: the pod does not say which one {} runs as", target.name));
    }
    ours.run_as_non_root = ours.run_as_non_root.or(theirs.run_as_non_root);
    None
}

fn take_mounts(container: &mut Container, target: &ContainerDetail) -> Option<String> {
    let mut left_out = Vec::new();
    for mount in &target.volume_mounts {
        let same_path = |path: &str| path.trim_end_matches('/') == mount.mount_path.trim_end_matches('/');
        if container.volume_mounts.iter().any(|ours| same_path(&ours.mount_path)) {
            continue;
        }
        if [&mount.sub_path, &mount.sub_path_expr].into_iter().flatten().any(|path| !path.is_empty()) {
            left_out.push(mount.mount_path.as_str());
            continue;
        }
        let mut mount = mount.clone();
        // Only a privileged container may have it, and ours has no business mounting things on the node.
        if mount.mount_propagation.as_deref() == Some("Bidirectional") {
            mount.mount_propagation = Some("HostToContainer".into());
        }
        container.volume_mounts.push(mount);
    }
    (!left_out.is_empty()).then(|| format!("subPath mounts were left out: {}", left_out.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn inherited(ours: Value, pod: Value) -> (Value, Vec<String>) {
        let mut container = json!({"name": "probe", "image": "i", "targetContainerName": "app"});
        json_patch::merge(&mut container, &ours);
        let spec = json!({"allPods": true, "inherit": ["User", "VolumeMounts"], "template": {"ephemeralContainers": [container]}});
        let detail = serde_json::from_value(pod).unwrap();
        let (containers, notes) = containers(&Spec::parse(&spec.to_string()).unwrap(), "uid", Some(&detail));
        (json!(containers[0]), notes)
    }

    fn app(mut container: Value) -> Value {
        container["name"] = json!("app");
        json!({"spec": {"containers": [container]}})
    }

    #[test]
    fn the_user_is_taken_and_no_other_privilege() {
        let user = json!({"runAsUser": 7, "runAsGroup": 8, "runAsNonRoot": true});
        let mut privileged = user.clone();
        privileged["privileged"] = json!(true);
        assert_eq!(inherited(json!({}), app(json!({"securityContext": privileged}))).0["securityContext"], user);
    }

    #[test]
    fn a_template_that_asks_for_root_does_not_inherit_non_root() {
        let pod = app(json!({"securityContext": {"runAsUser": 7, "runAsNonRoot": true}}));
        let root = json!({"securityContext": {"runAsUser": 0}});
        assert_eq!(inherited(root.clone(), pod).0["securityContext"], root["securityContext"]);
    }

    #[test]
    fn a_user_that_the_image_sets_is_taken_from_the_status_or_reported_missing() {
        let mut pod = app(json!({"securityContext": {"runAsNonRoot": true}}));
        let (container, notes) = inherited(json!({}), pod.clone());
        assert_eq!((&container["securityContext"], notes.len()), (&json!({}), 1));
        pod["status"] = json!({"containerStatuses": [{"name": "app", "user": {"linux": {"uid": 101, "gid": 102}}}]});
        let user = json!({"runAsUser": 101, "runAsGroup": 102, "runAsNonRoot": true});
        assert_eq!(inherited(json!({}), pod).0["securityContext"], user);
    }

    #[test]
    fn mounts_are_taken_but_for_the_templates_paths_and_sub_paths() {
        let theirs = json!([
            {"name": "a", "mountPath": "/a/"},
            {"name": "b", "mountPath": "/b", "readOnly": true},
            {"name": "c", "mountPath": "/c.conf", "subPath": "c"},
            {"name": "d", "mountPath": "/d", "mountPropagation": "Bidirectional"},
        ]);
        let mut pod = app(json!({"volumeMounts": theirs}));
        pod["spec"]["securityContext"] = json!({"runAsUser": 1});
        let ours = json!({"name": "mine", "mountPath": "/a"});
        let (container, notes) = inherited(json!({"volumeMounts": [ours]}), pod);
        let tamed = json!({"name": "d", "mountPath": "/d", "mountPropagation": "HostToContainer"});
        assert_eq!(container["volumeMounts"], json!([ours, theirs[1], tamed]));
        assert_eq!(notes, ["subPath mounts were left out: /c.conf"]);
    }
}
