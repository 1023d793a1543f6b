//! The toolbox: an ephemeral container that waits for commands, so that many questions leave one entry in the pod.

use super::app_user;
use crate::{
    api::{
        container::{Container, literal, variable},
        limits::Inherit,
        pod::{ContainerState, Detail, Pod},
        spec::Spec,
    },
    planner::inherit::{self, Unfit},
    plugin::plan::work::Containers,
    text,
};

const SCRIPT: &str = include_str!("toolbox.sh");
/// The second is for a toolbox that turns out to have more power than the app.
const IDLE_VARIABLES: [&str; 2] = ["EJOB_IDLE", "EJOB_IDLE_WITH_POWER"];
const IDLE_SECONDS: u32 = 30 * 60;

pub struct Toolbox {
    /// Its one container is the toolbox, before that inherits anything.
    spec: Spec,
}

pub enum Choice {
    /// The pod has one that will do, by this name.
    Use(String),
    Inject(Box<Container>),
}

impl Toolbox {
    pub fn new(containers: Containers, volumes_only: bool, is_from_recipe: bool, idle: Option<u32>) -> Toolbox {
        let Containers { template, mut inherit, files, .. } = containers;
        // Every command in a toolbox gets the target's process, but not from the container's spec.
        inherit.retain(|it| *it != Inherit::Process);
        let mut spec = Spec {
            template,
            inherit,
            default_target: Some(true),
            volumes_only: Some(volumes_only),
            files,
            is_from_recipe,
            ..Spec::placeholder()
        };
        for container in &mut spec.template.ephemeral_containers {
            let seconds = [idle.unwrap_or(if asks_for_power(container) { 0 } else { IDLE_SECONDS }), idle.unwrap_or(0)];
            container.command =
                Some(["sh", "-c", r#"eval "$EJOB_TOOLBOX""#, "ejob-toolbox-open"].map(String::from).into());
            container.args = None;
            container.env.extend(IDLE_VARIABLES.iter().zip(seconds).map(|(name, it)| variable(name, &it.to_string())));
            // As a variable, the script does not show in `ps`.
            container.env.push(variable("EJOB_TOOLBOX", &literal(&text::bare_script(SCRIPT))));
        }
        Toolbox { spec }
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The toolbox for one of a pod's containers.
    pub fn aimed_at(&self, target: &str) -> Toolbox {
        let mut spec = self.spec.clone();
        spec.template.ephemeral_containers.iter_mut().for_each(|it| it.target_container_name = Some(target.into()));
        Toolbox { spec }
    }

    pub fn choose(&self, pod: &Pod, detail: &Detail, injected: &[Container]) -> Result<Choice, Unfit> {
        let wanted = inherit::untimed_containers(&self.spec, "toolbox", pod, Some(detail))?.swap_remove(0);
        Ok(choose(wanted, "toolbox", pod, injected, |state| !matches!(state, ContainerState::Exited(_))))
    }

    /// The container that finds the user of an app that has no `sh`, or is down.
    pub fn choose_user_lookup(
        &self,
        pod: &Pod,
        detail: &Detail,
        injected: &[Container],
        target: &str,
    ) -> Result<Choice, Unfit> {
        let lookup =
            if self.spec.is_volumes_only() { app_user::lookup_in_own_image } else { app_user::lookup_container };
        let spec = lookup(&self.spec, detail.container(target).map_or("", |it| &it.image));
        let wanted = inherit::untimed_containers(&spec, "toolbox", pod, Some(detail))?.swap_remove(0);
        // Any other end would be the same the next time.
        let was_killed = |state: &ContainerState| matches!(state, ContainerState::Exited(exit) if exit.is_by_sigkill());
        Ok(choose(wanted, "user", pod, injected, |state| !was_killed(state)))
    }
}

/// Whoever may exec in the pod can enter the toolbox, so one with more power than the app does not linger. This is the
/// power that shows in its spec; `enter-toolbox.sh` sees what it has from its image, or what the app has given up.
fn asks_for_power(container: &Container) -> bool {
    let context = container.security_context.clone().unwrap_or_default();
    let is_privileged = context.privileged == Some(true)
        || context.run_as_user == Some(0)
        || context.capabilities.is_some_and(|it| it.add.is_some());
    let is_less_confined = context.app_armor_profile.is_some_and(|it| it.type_ != "RuntimeDefault")
        || context.se_linux_options.is_some()
        || context.proc_mount.is_some_and(|it| it != "Default");
    let may_hold_secrets = !container.volume_mounts.is_empty()
        || container.volume_devices.is_some()
        || container.env_from.is_some()
        || container.env.iter().any(|it| it.value_from.as_ref().is_some_and(|it| it.secret_key_ref.is_some()));
    is_privileged || is_less_confined || may_hold_secrets
}

/// A container is used again for what its spec says, whatever it is named.
fn choose(
    mut wanted: Container,
    purpose: &str,
    pod: &Pod,
    injected: &[Container],
    will_do: impl Fn(&ContainerState) -> bool,
) -> Choice {
    let mut alike = injected.iter().filter(|container| essence(container) == essence(&wanted));
    if let Some(found) = alike.find(|container| pod.ephemeral(&container.name).is_some_and(|it| will_do(&it.state))) {
        return Choice::Use(found.name.clone());
    }
    // Two users who start the same container at once send the same patch, and the second changes nothing.
    wanted.name.clear();
    let digest = ring::digest::digest(&ring::digest::SHA256, serde_json::json!(wanted).to_string().as_bytes());
    let mut names = (1..).map(|number| format!("ejob-{purpose}-{}-{number}", text::hex(&digest.as_ref()[..4])));
    wanted.name = names.find(|name| pod.ephemeral(name).is_none()).unwrap_or_default();
    Choice::Inject(wanted.into())
}

/// The container without its name, its idle time, and the fields that the API server fills in.
fn essence(container: &Container) -> serde_json::Value {
    let mut essence = container.clone();
    essence.name.clear();
    essence.env.retain(|variable| !IDLE_VARIABLES.contains(&&*variable.name));
    (essence.image_pull_policy, essence.termination_message_path, essence.termination_message_policy) =
        (None, None, None);
    serde_json::json!(essence)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::pod::Ephemeral;

    fn toolbox(context: Value, idle: Option<u32>) -> Toolbox {
        let container = json!({"name": "ejob", "image": "i", "targetContainerName": "app", "securityContext": context});
        Toolbox::new(
            serde_json::from_value(json!({"template": {"ephemeralContainers": [container]}})).unwrap(),
            false,
            false,
            idle,
        )
    }

    /// The container to inject beside this one, if that cannot be used.
    fn beside(toolbox: &Toolbox, there: Option<(&Container, ContainerState)>) -> Option<Container> {
        let seen = there.iter().map(|(it, state)| Ephemeral {
            name: it.name.as_str().into(),
            job: None,
            stop: None,
            target: None,
            state: state.clone(),
        });
        let pod = Pod { ephemeral: seen.collect(), ..Pod::default() };
        let as_stored = |container: &Container| {
            let mut json = json!(container);
            // The API server fills these in.
            (json["resources"], json["imagePullPolicy"]) = (json!({}), json!("Always"));
            serde_json::from_value(json).unwrap()
        };
        let injected: Vec<_> = there.iter().map(|(it, _)| as_stored(it)).collect();
        match toolbox.choose(&pod, &Detail::default(), &injected).unwrap() {
            Choice::Use(..) => None,
            Choice::Inject(container) => Some(*container),
        }
    }

    #[test]
    fn a_container_is_used_again_for_its_spec_and_not_for_its_name() {
        let (plain, state) = (toolbox(json!(null), None), ContainerState::Unreported);
        let first = beside(&plain, None).unwrap();
        let (mut renamed, mut impostor) = (first.clone(), first.clone());
        (renamed.name, impostor.image) = ("other".into(), "another".into());
        assert_eq!(beside(&toolbox(json!(null), Some(5)), Some((&renamed, state.clone()))), None);
        for there in [(&impostor, state.clone()), (&first, ContainerState::Exited(Default::default()))] {
            assert_eq!(beside(&plain, Some(there)).unwrap().name, format!("{}2", &first.name[..first.name.len() - 1]));
        }
        assert!(beside(&toolbox(json!({"privileged": true}), None), Some((&first, state))).is_some());
    }

    #[test]
    fn one_with_added_privileges_does_not_wait_unless_it_is_told_to() {
        let idle = |context, given| beside(&toolbox(context, given), None).unwrap().env[0].value.clone().unwrap();
        assert_eq!(idle(json!({"runAsUser": 7}), None), "1800");
        for context in
            [json!({"privileged": true}), json!({"runAsUser": 0}), json!({"capabilities": {"add": ["NET_RAW"]}})]
        {
            assert_eq!([idle(context.clone(), None), idle(context, Some(9))], ["0", "9"]);
        }
    }
}
