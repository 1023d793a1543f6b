//! The toolbox: an ephemeral container that waits for commands, so that many questions leave one entry in the pod.

use serde::Deserialize;

use crate::{
    api::{
        container::{Container, literal, variable},
        pod::{ContainerState, Detail, Pod},
        spec::Spec,
    },
    planner::inherit,
    text,
};

const SCRIPT: &str = include_str!("toolbox.sh");
const IDLE_VARIABLE: &str = "EJOB_IDLE";
const IDLE_SECONDS: i32 = 30 * 60;

pub struct Toolbox {
    /// Its one container is the toolbox, before that inherits anything.
    spec: Spec,
}

/// The ephemeral containers that a pod has.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Injected {
    ephemeral_containers: Vec<serde_json::Value>,
}

pub enum Choice<'a> {
    /// The pod has one that runs or is starting, by this name.
    Use(String, &'a ContainerState),
    Inject(Box<Container>),
}

impl Toolbox {
    pub fn new(spec: &Spec, idle: Option<i32>) -> Toolbox {
        let mut spec = spec.clone();
        for container in &mut spec.template.ephemeral_containers {
            // Whoever may exec in the pod can enter the toolbox, so one with more rights than the app does not linger.
            let is_privileged = container.security_context.as_ref().is_some_and(|it| {
                it.privileged == Some(true)
                    || it.run_as_user == Some(0)
                    || it.capabilities.iter().any(|it| it.add.is_some())
            });
            let idle = idle.unwrap_or(if is_privileged { 0 } else { IDLE_SECONDS });
            container.command =
                Some(["sh", "-c", r#"eval "$EJOB_TOOLBOX""#, "ejob-toolbox-open"].map(String::from).into());
            container.args = None;
            container.env.push(variable(IDLE_VARIABLE, &idle.to_string()));
            // As a variable, the script does not show in `ps`.
            container.env.push(variable("EJOB_TOOLBOX", &literal(&text::bare_script(SCRIPT))));
        }
        Toolbox { spec }
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// A container is used again for what its spec says, whatever it is named.
    pub fn choose<'a>(&self, pod: &'a Pod, detail: &Detail, injected: &Injected) -> Result<Choice<'a>, &'static str> {
        let mut wanted = inherit::containers(&self.spec, "toolbox", pod, Some(detail))?.swap_remove(0);
        let alike = injected.ephemeral_containers.iter().filter_map(|json| Container::deserialize(json).ok());
        for container in alike.filter(|container| essence(container) == essence(&wanted)) {
            if let Some(found) =
                pod.ephemeral(&container.name).filter(|it| !matches!(it.state, ContainerState::Exited(_)))
            {
                return Ok(Choice::Use(container.name, &found.state));
            }
        }
        // Two users who start the same toolbox at once send the same patch, and the second changes nothing.
        wanted.name.clear();
        let digest = ring::digest::digest(&ring::digest::SHA256, serde_json::json!(wanted).to_string().as_bytes());
        let mut names = (1..).map(|number| format!("ejob-toolbox-{}-{number}", text::hex(&digest.as_ref()[..4])));
        wanted.name = names.find(|name| pod.ephemeral(name).is_none()).unwrap_or_default();
        Ok(Choice::Inject(wanted.into()))
    }
}

/// The container without its name, its idle time, and the fields that the API server fills in.
fn essence(container: &Container) -> serde_json::Value {
    let mut essence = container.clone();
    essence.name.clear();
    essence.env.retain(|variable| variable.name != IDLE_VARIABLE);
    (essence.image_pull_policy, essence.termination_message_path, essence.termination_message_policy) =
        (None, None, None);
    serde_json::json!(essence)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::pod::Ephemeral;

    fn toolbox(context: Value, idle: Option<i32>) -> Toolbox {
        let container = json!({"name": "ejob", "image": "i", "targetContainerName": "app", "securityContext": context});
        let spec = json!({"allPods": true, "template": {"ephemeralContainers": [container]}});
        Toolbox::new(&Spec::parse(&spec.to_string()).unwrap(), idle)
    }

    /// The container to inject beside this one, if that cannot be used.
    fn beside(toolbox: &Toolbox, there: Option<(&Container, ContainerState)>) -> Option<Container> {
        let seen = there.iter().map(|(it, state)| Ephemeral {
            name: it.name.as_str().into(),
            job: None,
            stop: None,
            state: state.clone(),
        });
        let pod = Pod { ephemeral: seen.collect(), ..Pod::default() };
        let mut injected = Injected { ephemeral_containers: there.iter().map(|(it, _)| json!(it)).collect() };
        // The API server fills these in.
        for container in &mut injected.ephemeral_containers {
            (container["resources"], container["imagePullPolicy"]) = (json!({}), json!("Always"));
        }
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
