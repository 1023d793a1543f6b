//! The flags that say what to run.

use std::{num::ParseIntError, str::FromStr};

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::command_line::CommandLine;
use crate::{
    api::{
        container::{PullPolicy, literal},
        names,
    },
    plugin::failure::{Result, cannot},
};

pub const DEFAULT_IMAGE: &str = "busybox:1.37";

#[derive(Args, Default)]
#[command(next_help_heading = "What to run")]
pub struct ContainerFlags {
    #[command(flatten)]
    command: CommandLine,
    // These two flags of kubectl's are taken only so that the error can say what to use in their place.
    #[arg(short = 'i', long, hide = true)]
    stdin: bool,
    #[arg(short, long, hide = true)]
    tty: bool,
    /// The image to run it in [default: busybox:1.37]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// When to pull the image
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    image_pull_policy: Option<PullPolicy>,
    /// The container whose processes and files it sees [default: the one that kubectl would pick in each pod]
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
    /// The user ID to run as, and perhaps the group's [default: the pod's, or else the image's]
    #[arg(long, value_name = "UID[:GID]")]
    run_as_user: Option<RunAs>,
    /// The start of the container's name [default: ejob]
    #[arg(long, value_name = "NAME", value_parser = names::label)]
    container_name: Option<std::sync::Arc<str>>,
}

/// Each takes the place of the recipe's own.
#[derive(Default, PartialEq)]
pub struct RecipeChanges {
    pub image: Option<String>,
    pub pull_policy: Option<PullPolicy>,
    pub run_as: Option<RunAs>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct RunAs {
    pub user: u32,
    pub group: Option<u32>,
}

impl FromStr for RunAs {
    type Err = ParseIntError;

    fn from_str(text: &str) -> std::result::Result<RunAs, ParseIntError> {
        let (user, group) = text.split_once(':').map_or((text, None), |(user, group)| (user, Some(group)));
        Ok(RunAs { user: user.parse()?, group: group.map(str::parse).transpose()? })
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Profile {
    Restricted,
    Baseline,
    General,
    Netadmin,
    Sysadmin,
}

impl Profile {
    /// Lists what the profile sets, each by its path in the security context.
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
    pub fn of_toolbox(
        image: Option<String>,
        image_pull_policy: Option<PullPolicy>,
        profile: Option<Profile>,
        run_as_user: Option<RunAs>,
    ) -> ContainerFlags {
        ContainerFlags { image, image_pull_policy, profile, run_as_user, ..ContainerFlags::default() }
    }

    pub fn wants_default_target(&self) -> bool {
        self.target.is_none() && !self.no_target
    }

    pub fn wants_no_target(&self) -> bool {
        self.no_target
    }

    pub fn runs_a_script(&self) -> bool {
        self.command.is_a_script()
    }

    /// Finds the mistakes that can be seen without asking the cluster.
    pub fn check(&self) -> Result<()> {
        if self.stdin || self.tty {
            return Err(cannot(
                "run has no standard input or terminal for the command. To send input, use: kubectl ejob exec -i. \
                 To send a script to every pod, use --script FILE, or --script - for a pipe",
            ));
        }
        if self.run_as_user.is_some_and(|it| it.user == 0) && matches!(self.profile, Some(Profile::Restricted)) {
            return Err(cannot("--profile restricted forbids root, so it cannot go with --run-as-user 0"));
        }
        Ok(())
    }

    pub fn needs_a_user(&self, spec: &Value) -> bool {
        let container = &spec["template"]["ephemeralContainers"][0];
        let has_user = !container["securityContext"]["runAsUser"].is_null()
            || spec["inherit"]
                .as_array()
                .is_some_and(|it| it.contains(&json!("User")) || it.contains(&json!("SecurityContext")));
        matches!(self.profile, Some(Profile::Restricted)) && container["image"] == DEFAULT_IMAGE && !has_user
    }

    /// Applies the flags to every container of the template.
    pub fn apply(&self, spec: &mut Value, is_from_file: bool) -> Result<()> {
        // The words are escaped, so that the kubelet expands nothing in them.
        let command: Vec<_> = self.command.invocation()?.for_a_container().iter().map(|word| literal(word)).collect();
        if command.is_empty() && self.image.is_none() && !is_from_file {
            return Err(cannot("no command: put it after --, as in: kubectl ejob run -l app=web -- ps"));
        }
        let containers = spec.pointer_mut("/template/ephemeralContainers").and_then(Value::as_array_mut);
        containers.into_iter().flatten().for_each(|container| self.change(container, &command));
        Ok(())
    }

    /// Beside a recipe, only the target can be chosen. Returns the flags that change its containers, which a user may do
    /// only with their own rights.
    pub fn apply_to_recipe(&self, spec: &mut Value) -> Result<RecipeChanges> {
        let refused = [
            ("a command", self.command.is_given()),
            ("--no-target", self.no_target),
            ("--env", !self.env.is_empty()),
            ("--profile", self.profile.is_some()),
            ("--container-name", self.container_name.is_some()),
        ];
        if let Some((flag, _)) = refused.iter().find(|(_, is_given)| *is_given) {
            return Err(cannot(format!("{flag} cannot go with a recipe, which says what runs")));
        }
        if let Some(target) = &self.target {
            spec["recipe"]["target"] = json!(target);
        }
        Ok(RecipeChanges { image: self.image.clone(), pull_policy: self.image_pull_policy, run_as: self.run_as_user })
    }

    fn change(&self, container: &mut Value, command: &[String]) {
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
        // A profile adds to a manifest's security context. The manifest's user stays, and so do its capabilities unless
        // the profile drops them all.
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
        if let Some(RunAs { user, group }) = self.run_as_user {
            container["securityContext"]["runAsUser"] = user.into();
            if let Some(group) = group {
                container["securityContext"]["runAsGroup"] = group.into();
            }
            if user == 0 {
                container["securityContext"]["runAsNonRoot"] = false.into();
            }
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
            ContainerFlags::from_arg_matches(&matches).unwrap().change(&mut container, &[]);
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
