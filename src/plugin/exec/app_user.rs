//! Finds out who an app runs as, where only its image says so and the runtime does not report it.

use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;

use crate::{
    api::{
        container::{Container, PullPolicy, literal, variable},
        limits::Inherit,
        pod::Pod,
        spec::Spec,
    },
    executor::{
        Cluster,
        exec::{Channel, End, Exec, Frame},
    },
    text,
};

const SCRIPT: &str = include_str!("app-user.sh");
const NOBODY: i64 = 65534;
const ANSWER_WITHIN: Duration = Duration::from_secs(30);
const LONGEST_ANSWER: usize = 64;

/// A user ID and a group ID.
pub type User = (i64, i64);

/// An exec runs as its container's user. This leaves nothing in the pod, but needs `sh` in the app's image.
pub async fn ask_the_app(cluster: &Cluster, pod: &Pod, container: &str) -> Option<User> {
    let command = ["sh", "-c", &text::bare_script(SCRIPT), "ejob-user", "self"].map(String::from);
    let ask = async {
        let (mut exec, mut said) = (Exec::open(cluster, pod, container, &command, false).await.ok()?, Vec::new());
        while said.len() < LONGEST_ANSWER {
            match exec.next().await {
                Frame::Output(Channel::Stdout, bytes) => said.extend(bytes),
                Frame::Output(Channel::Stderr, _) => {}
                Frame::End(End::Exited(0)) => return parse(&String::from_utf8_lossy(&said)),
                Frame::End(End::Exited(_) | End::Failed(_) | End::Broken(_)) => break,
            }
        }
        None
    };
    timeout(ANSWER_WITHIN, ask).await.ok()?
}

/// For an app with no `sh`: a container of the toolbox's image that any Pod Security level admits. It leaves the answer as
/// its termination message, which serves for as long as the app has this image.
pub fn lookup_container(toolbox: &Spec, app_image: &str) -> Spec {
    let mut spec = Spec { inherit: [Inherit::Process].into(), ..toolbox.clone() };
    let script = format!("exec >/dev/termination-log\nset -- \"$TARGET_PID\"\n{}", text::bare_script(SCRIPT));
    for container in &mut spec.template.ephemeral_containers {
        let lookup = json!({
            "name": container.name, "image": container.image, "imagePullPolicy": container.image_pull_policy,
            "targetContainerName": container.target_container_name,
            "command": ["sh", "-c", literal(&script)], "env": [variable("EJOB_APP_IMAGE", app_image)],
            "securityContext": {
                "runAsUser": NOBODY, "runAsGroup": NOBODY, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
            },
        });
        *container = serde_json::from_value(lookup).expect("these are a container's fields");
    }
    spec
}

/// For an app that may be down: a container of the app's own image and `securityContext`, which so runs as the app does.
/// The image needs `sh`, and its entrypoint does not run.
pub fn lookup_in_own_image(toolbox: &Spec, app_image: &str) -> Spec {
    let mut spec = Spec { inherit: [Inherit::SecurityContext].into(), ..toolbox.clone() };
    let script = format!("exec >/dev/termination-log\nset -- self\n{}", text::bare_script(SCRIPT));
    for container in &mut spec.template.ephemeral_containers {
        let mut lookup = Container::new(container.name.clone(), app_image.into());
        lookup.image_pull_policy = Some(PullPolicy::IfNotPresent);
        lookup.target_container_name = container.target_container_name.take();
        lookup.command = Some(["sh", "-c", &literal(&script)].map(String::from).into());
        *container = lookup;
    }
    spec
}

/// For a dry run, which looks no user up.
pub fn with_a_stand_in(mut toolbox: Spec) -> Spec {
    for container in &mut toolbox.template.ephemeral_containers {
        container.security_context.get_or_insert_default().run_as_user.get_or_insert(NOBODY);
    }
    toolbox
}

pub fn parse(answer: &str) -> Option<User> {
    let (user, group) = answer.trim().split_once(' ')?;
    Some((user.parse::<u32>().ok()?.into(), group.parse::<u32>().ok()?.into()))
}
