//! The flags that say what to run.

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use crate::{
    api::{container::PullPolicy, names},
    plugin::failure::{Result, cannot},
};

pub const DEFAULT_IMAGE: &str = "busybox:1.37";

#[derive(Args)]
#[command(next_help_heading = "What to run")]
pub struct ContainerFlags {
    /// The command and its arguments, after --. No shell is involved unless you name one
    #[arg(last = true)]
    command: Vec<String>,
    /// The image to run it in [default: busybox:1.37]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// When to pull the image
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    image_pull_policy: Option<PullPolicy>,
    /// The container whose processes and files it sees [default: the one that kubectl would pick]
    #[arg(long, value_name = "CONTAINER", value_parser = names::label)]
    target: Option<std::sync::Arc<str>>,
    /// Share no container's processes. Such a command cannot be stopped
    #[arg(long, conflicts_with = "target")]
    no_target: bool,
    /// An environment variable; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<Value>,
    /// Privileges, as for kubectl debug [default: baseline]
    #[arg(long)]
    profile: Option<Profile>,
    /// The user ID to run as [default: the pod's, or else the image's]
    #[arg(long, value_name = "UID")]
    run_as_user: Option<u32>,
    /// The start of the container's name [default: ejob]
    #[arg(long, value_name = "NAME", value_parser = names::label)]
    container_name: Option<std::sync::Arc<str>>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Profile {
    Restricted,
    Baseline,
    General,
    Netadmin,
    Sysadmin,
}

impl Profile {
    /// Paths in the security context, and their values.
    fn security_context(self) -> Vec<(&'static str, Value)> {
        match self {
            Profile::Restricted => vec![
                ("privileged", Value::Null),
                ("runAsNonRoot", json!(true)),
                ("allowPrivilegeEscalation", json!(false)),
                ("capabilities", json!({"drop": ["ALL"]})),
                ("seccompProfile", json!({"type": "RuntimeDefault"})),
            ],
            Profile::Baseline => Vec::new(),
            Profile::General => vec![("capabilities/add", json!(["SYS_PTRACE"]))],
            Profile::Netadmin => vec![("capabilities/add", json!(["NET_ADMIN", "NET_RAW"]))],
            Profile::Sysadmin => vec![("privileged", json!(true))],
        }
    }
}

impl ContainerFlags {
    pub fn wants_default_target(&self) -> bool {
        self.target.is_none() && !self.no_target
    }

    pub fn needs_a_user(&self, spec: &Value) -> bool {
        let container = &spec["template"]["ephemeralContainers"][0];
        let has_user = !container["securityContext"]["runAsUser"].is_null()
            || spec["inherit"].as_array().is_some_and(|it| it.contains(&json!("User")));
        matches!(self.profile, Some(Profile::Restricted)) && container["image"] == DEFAULT_IMAGE && !has_user
    }

    /// To every container of the template.
    pub fn apply(&self, spec: &mut Value, is_from_file: bool) -> Result<()> {
        if self.command.is_empty() && self.image.is_none() && !is_from_file {
            return Err(cannot("no command: put it after --, as in: kubectl ejob run -l app=web -- ps"));
        }
        let containers = spec.pointer_mut("/template/ephemeralContainers").and_then(Value::as_array_mut);
        containers.into_iter().flatten().for_each(|container| self.change(container));
        Ok(())
    }

    fn change(&self, container: &mut Value) {
        let command: Vec<_> = self.command.iter().map(|word| literal(word)).collect();
        let changes = [
            ("name", self.container_name.as_ref().map(|it| json!(it))),
            ("image", self.image.as_ref().map(|it| json!(it))),
            ("imagePullPolicy", self.image_pull_policy.map(|it| json!(it))),
            ("command", (!command.is_empty()).then(|| json!(command))),
            ("args", (!command.is_empty()).then_some(Value::Null)),
            ("targetContainerName", (!self.wants_default_target()).then(|| json!(self.target))),
        ];
        changes
            .into_iter()
            .filter_map(|(field, value)| Some((field, value?)))
            .for_each(|(field, value)| container[field] = value);
        // On top of a manifest's, whose user stays, and whose capabilities do unless the profile drops them all.
        for (pointer, value) in self.profile.map(Profile::security_context).unwrap_or_default() {
            let place = pointer.split('/').fold(&mut container["securityContext"], |object, field| &mut object[field]);
            match (place, value) {
                (Value::Array(old), Value::Array(mut new)) => {
                    new.retain(|it| !old.contains(it));
                    old.append(&mut new);
                }
                (old, new) => *old = new,
            }
        }
        if let Some(user) = self.run_as_user {
            container["securityContext"]["runAsUser"] = user.into();
        }
        if !self.env.is_empty() {
            let is_kept = |old: &&Value| self.env.iter().all(|new| new["name"] != old["name"]);
            container["env"] =
                container["env"].as_array().into_iter().flatten().filter(is_kept).chain(&self.env).cloned().collect();
        }
    }
}

fn variable(text: &str) -> std::result::Result<Value, &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok(json!({"name": name, "value": literal(value)}))
}

/// The kubelet replaces `$(NAME)` with a variable and `$$` with `$`. What was typed is to arrive as it was typed.
fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for (index, character) in text.char_indices() {
        escaped.push(character);
        if character == '$' && text[index + 1..].starts_with(['$', '(']) {
            escaped.push('$');
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use clap::FromArgMatches;

    use super::*;

    #[test]
    fn a_profile_adds_to_a_manifests_security_context() {
        let under = |profile| {
            let matches = ContainerFlags::augment_args(clap::Command::new("")).get_matches_from(["", profile]);
            let capabilities = json!({"drop": ["ALL"], "add": ["NET_RAW"]});
            let mut container =
                json!({"securityContext": {"runAsUser": 7, "privileged": true, "capabilities": capabilities}});
            ContainerFlags::from_arg_matches(&matches).unwrap().change(&mut container);
            container["securityContext"].take()
        };
        let capabilities = json!({"drop": ["ALL"], "add": ["NET_RAW", "NET_ADMIN"]});
        assert_eq!(
            under("--profile=netadmin"),
            json!({"runAsUser": 7, "privileged": true, "capabilities": capabilities})
        );
        let restricted = under("--profile=restricted");
        assert_eq!([&restricted["privileged"], &restricted["capabilities"]], [&Value::Null, &json!({"drop": ["ALL"]})]);
    }
}
