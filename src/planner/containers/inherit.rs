//! Shapes the job's containers for one pod, with what they take from its target container.

use k8s_openapi::api::core::v1::{AppArmorProfile, Capabilities};

pub use super::unfit::Unfit;
use super::{
    keep_files, oom_score, reach, target,
    volumes::{self, Mounts},
};
use crate::api::{
    JOB_ID_ENV, STOP_ENV, TARGET_ENV, TARGET_PID, TARGET_ROOT,
    container::Container,
    limits::Inherit,
    notes::warning,
    pod::{ContainerDetail, Detail, Pod},
    spec::Spec,
};

const VALUES_OF_ITS_OWN: &str = "variables from Secrets and ConfigMaps are as those were when the ephemeral container started. \
                                 The app has the values from its own start, which exec without --image shows";

/// Whether the pod has to be read before its patch.
pub fn needs_detail(spec: &Spec, pod: &Pod) -> bool {
    spec.inherit.iter().any(|it| *it != Inherit::Process) || may_be_unfit(spec, pod) || spec.files.is_some()
}

/// Whether [`containers`] can fail for this pod.
pub fn may_be_unfit(spec: &Spec, pod: &Pod) -> bool {
    spec.is_volumes_only() || target::must_be_found(spec, pod)
}

/// The job's containers as they go into this pod.
pub fn containers(spec: &Spec, job_uid: &str, pod: &Pod, detail: Option<&Detail>) -> Result<Vec<Container>, Unfit> {
    let mut containers = untimed_containers(spec, job_uid, pod, detail)?;
    for container in &mut containers {
        if spec.files.is_some() {
            keep_files::wrap(container, spec);
        } else if spec.is_volumes_only() {
            volumes::time_out(container, spec);
        }
    }
    Ok(containers)
}

/// The same, for containers that end by themselves, as a toolbox does.
pub fn untimed_containers(
    spec: &Spec,
    job_uid: &str,
    pod: &Pod,
    detail: Option<&Detail>,
) -> Result<Vec<Container>, Unfit> {
    let (mut containers, _) = take_all(spec, job_uid, pod, detail);
    if let Some(detail) = detail.filter(|_| spec.is_volumes_only()) {
        (containers, _) = with_volumes(containers, spec, pod, detail)?;
    } else if spec.inherits(Inherit::Process) {
        for container in &mut containers {
            target::give_process(container, pod, detail)
                .map_err(|why| Unfit { reason: target::NOT_FOUND, message: why.into() })?;
        }
    }
    for container in &mut containers {
        oom_score::raise(container, pod);
        if spec.files.is_some() {
            keep_files::make_room(container, detail);
        }
    }
    Ok(containers)
}

/// Whether a container is to run as its target's user and group, and the pod leaves either of them unknown. Reading the
/// target's files takes both.
pub fn lacks_user(spec: &Spec, pod: &Pod, detail: &Detail) -> bool {
    let lacks_either = |container: &Container| {
        let context = container.security_context.clone().unwrap_or_default();
        let user_is_unknown = context.run_as_user.is_none() && !detail.sets_user;
        let group_is_unknown = context.run_as_group.is_none() && !detail.sets_group;
        user_is_unknown || group_is_unknown
    };
    takes_user(spec) && take_all(spec, "", pod, Some(detail)).0.iter().any(lacks_either)
}

pub fn takes_user(spec: &Spec) -> bool {
    spec.is_volumes_only() || spec.inherit.iter().any(|it| it.gives_user())
}

/// What could not be inherited, or may differ from the target's.
pub fn notes(spec: &Spec, pod: &Pod, detail: Option<&Detail>) -> Vec<String> {
    let Some(detail) = detail else { return Vec::new() };
    let (containers, mut notes) = take_all(spec, "", pod, Some(detail));
    if spec.is_volumes_only() {
        notes.extend(with_volumes(containers, spec, pod, detail).map(|(_, notes)| notes).unwrap_or_default());
    }
    notes
}

/// For `volumesOnly`: gives each container its target's volumes in place of the target itself. Also returns the warnings.
fn with_volumes(
    containers: Vec<Container>,
    spec: &Spec,
    pod: &Pod,
    detail: &Detail,
) -> Result<(Vec<Container>, Vec<String>), Unfit> {
    let target = |container: &Container| detail.container(container.target_container_name.as_deref()?);
    let aimed = Vec::from_iter(containers.into_iter().filter_map(|container| Some((target(&container)?, container))));
    let mounts = Vec::from_iter(aimed.iter().map(|(target, _)| Mounts::of(target, pod)));
    volumes::check_volumes(&mounts)?;
    let (mut given, mut notes, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    for ((target, mut container), mounts) in aimed.into_iter().zip(mounts) {
        if spec.asks_all_containers() && !mounts.has_any_to_see() {
            left_out.push(target.name.as_str());
            continue;
        }
        notes.extend(mounts.warnings().chain(volumes::settle_user(&mut container, target, detail)?));
        mounts.give_to(&mut container, spec.inherits(Inherit::VolumeMounts));
        given.push(container);
    }
    notes.sort();
    notes.dedup();
    notes.extend(volumes::left_out(&left_out));
    Ok((given, notes))
}

fn take_all(spec: &Spec, job_uid: &str, pod: &Pod, detail: Option<&Detail>) -> (Vec<Container>, Vec<String>) {
    let mut notes = Vec::new();
    let mut containers: Vec<_> = reach::aimed(spec, pod).iter().map(|container| container.marked(job_uid)).collect();
    for container in &mut containers {
        // A runAsNonRoot that is set for the whole pod would keep root waiting for ever.
        if let Some(context) = container.security_context.as_mut().filter(|it| it.run_as_user == Some(0)) {
            context.run_as_non_root.get_or_insert(false);
        }
        let Some(target) =
            detail.zip(container.target_container_name.as_deref()).and_then(|(pod, name)| pod.container(name))
        else {
            continue;
        };
        if takes_user(spec) {
            let note = take_user(container, target, detail.is_some_and(|pod| pod.sets_user));
            // A recipe gets no such note. It has to cope with an unknown user, as the built-in recipes do by changing
            // user themselves. With `volumesOnly`, an unknown user fails the pod.
            notes.extend(note.filter(|_| !spec.is_from_recipe && !spec.is_volumes_only()));
        }
        if spec.inherits(Inherit::SecurityContext) {
            take_privileges(container, target);
        }
        if spec.inherits(Inherit::VolumeMounts) && !spec.is_volumes_only() {
            notes.extend(take_mounts(container, target));
        }
        if spec.inherits(Inherit::Env) {
            notes.extend(take_env(container, target));
        }
    }
    notes.sort();
    notes.dedup();
    (containers, notes)
}

/// Copies the target's environment variables in front of the template's. Of two variables with one name the kubelet
/// keeps the last, so the template's wins, and the target's variables still refer to each other as they do in the
/// target.
fn take_env(container: &mut Container, target: &ContainerDetail) -> Option<String> {
    let is_reserved = |name: &str| [JOB_ID_ENV, STOP_ENV, TARGET_ENV, TARGET_PID, TARGET_ROOT].contains(&name);
    let mut theirs: Vec<_> = target.env.iter().filter(|it| !is_reserved(&it.name)).cloned().collect();
    for reference in theirs.iter_mut().filter_map(|it| it.value_from.as_mut()?.resource_field_ref.as_mut()) {
        // A `resourceFieldRef` without a `containerName` would refer to the ephemeral container, which has no
        // resources.
        if reference.container_name.as_ref().is_none_or(String::is_empty) {
            reference.container_name = Some(target.name.clone());
        }
    }
    container.env.splice(..0, theirs);
    if !target.env_from.is_empty() {
        container.env_from.get_or_insert_default().splice(..0, target.env_from.iter().cloned());
    }
    // Only the references are copied, and the kubelet follows them when it starts a container.
    let mut sources = target.env.iter().filter_map(|it| it.value_from.as_ref());
    let has_references = sources.any(|it| it.secret_key_ref.is_some() || it.config_map_key_ref.is_some());
    (has_references || !target.env_from.is_empty()).then(|| warning(VALUES_OF_ITS_OWN))
}

/// Copies the target's user and group. The pod's own `securityContext` applies to an ephemeral container anyway.
/// Returns a note if the user is unknown.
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
        return Some(warning(
            "the user was not inherited: the pod does not say which one its container runs as. Give it with --run-as-user",
        ));
    }
    ours.run_as_non_root = ours.run_as_non_root.or(theirs.run_as_non_root);
    None
}

/// Copies the rest of the target's `securityContext`, so that the container meets whatever Pod Security or a similar
/// policy asks of the target.
fn take_privileges(container: &mut Container, target: &ContainerDetail) {
    let mut theirs = target.security_context.clone().unwrap_or_default();
    let ours = container.security_context.get_or_insert_default();
    // A process can read another's files only if it has all of that process's capabilities, or `SYS_PTRACE`.
    if theirs.privileged == Some(true) {
        theirs.capabilities = Some(Capabilities { add: Some(vec!["SYS_PTRACE".into()]), drop: None });
        // The runtime applies an AppArmor profile to a privileged container only if the profile is `Localhost`. Under
        // the default profile, a process can read only processes that have the same profile.
        if theirs.app_armor_profile.as_ref().is_none_or(|it| it.type_ != "Localhost") {
            theirs.app_armor_profile = Some(AppArmorProfile { type_: "Unconfined".into(), localhost_profile: None });
        }
    }
    ours.capabilities = ours.capabilities.take().or(theirs.capabilities);
    ours.seccomp_profile = ours.seccomp_profile.take().or(theirs.seccomp_profile);
    ours.app_armor_profile = ours.app_armor_profile.take().or(theirs.app_armor_profile);
    ours.se_linux_options = ours.se_linux_options.take().or(theirs.se_linux_options);
    ours.read_only_root_filesystem = ours.read_only_root_filesystem.or(theirs.read_only_root_filesystem);
    ours.run_as_non_root = ours.run_as_non_root.or(theirs.run_as_non_root);
    // The API server refuses a privileged container that may not escalate.
    if ours.privileged != Some(true) {
        ours.allow_privilege_escalation = ours.allow_privilege_escalation.or(theirs.allow_privilege_escalation);
    }
}

fn take_mounts(container: &mut Container, target: &ContainerDetail) -> Option<String> {
    let mut left_out = Vec::new();
    for mount in &target.volume_mounts {
        let same_path = |path: &str| path.trim_end_matches('/') == mount.mount_path.trim_end_matches('/');
        if container.volume_mounts.iter().any(|ours| same_path(&ours.mount_path)) {
            continue;
        }
        if volumes::has_sub_path(mount) {
            left_out.push(mount.mount_path.as_str());
            continue;
        }
        let mut mount = mount.clone();
        // Only a privileged container may have `Bidirectional` propagation, and the job's container has no business
        // mounting things on the node.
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
        taking(&["User", "VolumeMounts", "Env"], ours, pod)
    }

    fn taking(inherit: &[&str], ours: Value, pod: Value) -> (Value, Vec<String>) {
        let mut container = json!({"name": "probe", "image": "i", "targetContainerName": "app"});
        json_patch::merge(&mut container, &ours);
        let spec = json!({"allPods": true, "inherit": inherit, "template": {"ephemeralContainers": [container]}});
        let detail = serde_json::from_value(pod).unwrap();
        let (containers, notes) =
            take_all(&Spec::parse(&spec.to_string()).unwrap(), "uid", &Pod::default(), Some(&detail));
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
    fn a_security_context_is_taken_whole_but_never_privileged() {
        let taken = |ours: Value, theirs: &Value| {
            let (ours, pod) = (json!({"securityContext": ours}), app(json!({"securityContext": theirs})));
            taking(&["SecurityContext"], ours, pod).0["securityContext"].take()
        };
        let mut restricted = json!({
            "runAsUser": 7, "runAsNonRoot": true, "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}, "seLinuxOptions": {"level": "s0:c1"},
            "seccompProfile": {"type": "RuntimeDefault"}, "appArmorProfile": {"type": "RuntimeDefault"},
        });
        assert_eq!(taken(json!({}), &restricted), restricted);
        let as_root = taken(json!({"runAsUser": 0}), &restricted);
        json_patch::merge(&mut restricted, &json!({"runAsUser": 0, "runAsNonRoot": false}));
        assert_eq!(as_root, restricted);
        let reader = json!({"capabilities": {"add": ["SYS_PTRACE"]}, "appArmorProfile": {"type": "Unconfined"}});
        assert_eq!(taken(json!({}), &json!({"privileged": true})), reader);
    }

    #[test]
    fn a_template_that_asks_for_root_does_not_inherit_non_root() {
        let pod = app(json!({"securityContext": {"runAsUser": 7, "runAsNonRoot": true}}));
        let root = json!({"securityContext": {"runAsUser": 0}});
        assert_eq!(inherited(root, pod).0["securityContext"], json!({"runAsUser": 0, "runAsNonRoot": false}));
    }

    #[test]
    fn the_environment_is_taken_as_references_before_the_templates_own() {
        let secret = json!({"name": "DSN", "valueFrom": {"secretKeyRef": {"name": "db", "key": "dsn"}}});
        let mut limit = json!({"name": "MOST", "valueFrom": {"resourceFieldRef": {"resource": "limits.memory"}}});
        let sources = ["theirs", "ours"].map(|name| json!({"configMapRef": {"name": name}}));
        let forged = json!({"name": JOB_ID_ENV, "value": "another"});
        let pod = app(json!({"env": [secret, forged, limit], "envFrom": [sources[0]]}));
        let ours = json!({"name": "DSN", "value": "mine"});
        let (container, _) = inherited(json!({"env": [ours], "envFrom": [sources[1]]}), pod);
        limit["valueFrom"]["resourceFieldRef"]["containerName"] = json!("app");
        assert_eq!(container["env"], json!([secret, limit, ours, {"name": JOB_ID_ENV, "value": "uid"}]));
        assert_eq!(container["envFrom"], json!(sources));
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
