//! The flags that say in which container a command runs, and with what. They mean the same for `run` and `exec`.

use std::{num::ParseIntError, str::FromStr, sync::Arc};

use clap::{Args, ValueEnum, builder::NonEmptyStringValueParser};
use k8s_openapi::api::core::v1::{Capabilities, SeccompProfile, SecurityContext};

use crate::{
    api::{
        container::{Container, PullPolicy},
        limits::Inherit,
        names,
    },
    plugin::{
        display::terminal::complain,
        failure::{Result, cannot},
        plan::{reach::GivenReach, work::Work},
    },
};

#[derive(Args, Default)]
#[command(next_help_heading = "What to run")]
pub struct ContainerFlags {
    /// The app's container [default: the one that kubectl would pick]
    #[arg(short = 'c', long, alias = "container", value_name = "CONTAINER", value_parser = names::label)]
    pub target: Option<Arc<str>>,
    /// Ask each running container of each pod, sidecars too
    #[arg(long, conflicts_with = "target")]
    pub all_containers: bool,
    /// For an app that is down: its volumes alone, under $TARGET_ROOT
    #[arg(long)]
    pub volumes_only: bool,
    /// Work in an ephemeral container of this image, beside the app
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub image: Option<String>,
    /// A variable for the command; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    pub env: Vec<(String, String)>,
    /// When to pull the image
    #[arg(long, hide_short_help = true, value_name = "POLICY", ignore_case = true)]
    image_pull_policy: Option<PullPolicy>,
    /// The ephemeral container's privileges, as for kubectl debug [default: baseline]
    #[arg(long, hide_short_help = true)]
    pub profile: Option<Profile>,
    /// The ephemeral container's user ID, and perhaps its group's [default: the pod's, or else the image's]
    #[arg(long, hide_short_help = true, value_name = "UID[:GID]")]
    run_as_user: Option<RunAs>,
    #[command(flatten)]
    pub inherit: InheritFlag,
}

#[derive(Args, Default)]
pub struct InheritFlag {
    /// What the ephemeral container takes from the app's
    #[arg(long, hide_short_help = true, value_name = "WHAT", value_delimiter = ',', ignore_case = true)]
    pub inherit: Vec<Inherit>,
}

impl InheritFlag {
    /// The flag takes the place of a manifest's list.
    pub fn apply(&self, work: &mut Work) -> Result<()> {
        if let Work::Containers(containers) = work
            && !self.inherit.is_empty()
        {
            containers.inherit.clone_from(&self.inherit);
        }
        work.refuse_beside_recipe([("--inherit", !self.inherit.is_empty())])
    }
}

#[derive(Clone, Copy)]
struct RunAs {
    user: u32,
    group: Option<u32>,
}

impl FromStr for RunAs {
    type Err = ParseIntError;

    fn from_str(text: &str) -> std::result::Result<RunAs, ParseIntError> {
        let (user, group) = text.split_once(':').map_or((text, None), |(user, group)| (user, Some(group)));
        Ok(RunAs { user: user.parse()?, group: group.map(str::parse).transpose()? })
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Profile {
    Restricted,
    Baseline,
    General,
    Netadmin,
    Sysadmin,
}

impl Profile {
    /// A manifest's user stays, and so do its capabilities unless the profile drops them all.
    fn add_to(self, context: &mut Option<SecurityContext>) {
        let mut add = |names: &[&str]| {
            let added =
                context.get_or_insert_default().capabilities.get_or_insert_default().add.get_or_insert_default();
            for name in names.iter().map(|name| name.to_string()) {
                if !added.contains(&name) {
                    added.push(name);
                }
            }
        };
        match self {
            Profile::Baseline => {}
            Profile::General => add(&["SYS_PTRACE"]),
            Profile::Netadmin => add(&["NET_ADMIN", "NET_RAW"]),
            Profile::Sysadmin => context.get_or_insert_default().privileged = Some(true),
            Profile::Restricted => {
                *context = Some(SecurityContext {
                    privileged: None,
                    run_as_non_root: Some(true),
                    allow_privilege_escalation: Some(false),
                    capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".into()]) }),
                    seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
                    ..context.take().unwrap_or_default()
                });
            }
        }
    }
}

impl ContainerFlags {
    /// Finds the mistakes that can be seen without asking the cluster.
    pub fn check(&self) -> Result<()> {
        if self.run_as_user.is_some_and(|it| it.user == 0) && self.profile == Some(Profile::Restricted) {
            return Err(cannot("--profile restricted forbids root, so it cannot go with --run-as-user 0"));
        }
        Ok(())
    }

    /// For a command that runs through a shell.
    pub fn warn_of_names_that_sh_drops(&self) {
        let is_a_name = |name: &str| {
            !name.starts_with(|it: char| it.is_ascii_digit())
                && name.chars().all(|it| it == '_' || it.is_ascii_alphanumeric())
        };
        for (name, _) in self.env.iter().filter(|(name, _)| !is_a_name(name)) {
            complain(&format!(
                "Warning: most shells drop a variable named {name}. For it to arrive, put the command after --."
            ));
        }
    }

    /// The first flag given that is about an ephemeral container, and so changes a recipe's.
    pub fn first_for_an_ephemeral_container(&self) -> Option<&'static str> {
        let flags = [
            ("--image", self.image.is_some()),
            ("--image-pull-policy", self.image_pull_policy.is_some()),
            ("--profile", self.profile.is_some()),
            ("--run-as-user", self.run_as_user.is_some()),
            ("--inherit", !self.inherit.inherit.is_empty()),
        ];
        flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
    }

    /// Makes a toolbox the app's equal, unless a flag has chosen its user or privileges. Only an equal may read its files.
    pub fn default_to_the_apps_user(&mut self) {
        let inherit = &mut self.inherit.inherit;
        if self.image.is_none() || self.run_as_user.is_some() || inherit.iter().any(|it| it.gives_user()) {
            return;
        }
        match self.profile {
            None => inherit.push(Inherit::SecurityContext),
            Some(Profile::Restricted) => inherit.push(Inherit::User),
            Some(Profile::Baseline | Profile::General | Profile::Netadmin | Profile::Sysadmin) => {}
        }
    }

    /// A flag that was not given leaves its field as a manifest has set it. A recipe gets `--volumes-only` by itself.
    pub fn reach(&self, earlier: GivenReach, work: &Work) -> GivenReach {
        GivenReach {
            all_containers: self.all_containers.then_some(true).or(earlier.all_containers),
            volumes_only: (self.volumes_only && work.recipe().is_none()).then_some(true).or(earlier.volumes_only),
        }
    }

    /// With `--volumes-only` the container is the app's equal, which Pod Security admits wherever it admits the app.
    pub fn inherit_for_volumes(&self, inherit: &mut Vec<Inherit>) {
        if self.volumes_only && self.profile.is_none() && !inherit.iter().any(|it| it.gives_user()) {
            inherit.push(Inherit::SecurityContext);
        }
    }

    /// Sets the image and the privileges.
    pub fn change(&self, container: &mut Container) {
        if let Some(image) = &self.image {
            container.image.clone_from(image);
        }
        container.image_pull_policy = self.image_pull_policy.or(container.image_pull_policy);
        if let Some(profile) = self.profile {
            profile.add_to(&mut container.security_context);
        }
        if let Some(RunAs { user, group }) = self.run_as_user {
            let context = container.security_context.get_or_insert_default();
            context.run_as_user = Some(user.into());
            context.run_as_group = group.map(i64::from).or(context.run_as_group);
            if user == 0 {
                context.run_as_non_root = Some(false);
            }
        }
    }

    pub fn target(&self) -> Option<String> {
        self.target.as_deref().map(String::from)
    }
}

fn variable(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_profile_adds_to_a_manifests_security_context() {
        let under = |profile: Profile| {
            let capabilities = json!({"drop": ["ALL"], "add": ["NET_RAW"]});
            let context = json!({"runAsUser": 7, "privileged": true, "capabilities": capabilities});
            let mut context = serde_json::from_value(context).unwrap();
            profile.add_to(&mut context);
            json!(context)
        };
        let capabilities = json!({"drop": ["ALL"], "add": ["NET_RAW", "NET_ADMIN"]});
        assert_eq!(under(Profile::Netadmin), json!({"runAsUser": 7, "privileged": true, "capabilities": capabilities}));
        let restricted = under(Profile::Restricted);
        assert_eq!([&restricted["privileged"], &restricted["capabilities"]], [&Value::Null, &json!({"drop": ["ALL"]})]);
    }
}
