//! What a plan runs in each pod.

use serde::{Deserialize, Serialize};

use crate::{
    api::{container::Container, files::Files, limits::Inherit, recipe_call::RecipeCall, spec::Template},
    plugin::failure::{Result, cannot},
};

pub const DEFAULT_IMAGE: &str = "busybox:1.37";

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Work {
    /// For `exec`, the only one is the toolbox.
    Containers(Containers),
    Recipe {
        recipe: RecipeCall,
    },
    /// Only `exec` can work in the app's own container. Without a name, that is the one that kubectl would pick.
    #[serde(skip)]
    InApp {
        container: Option<String>,
    },
}

/// Ephemeral containers. Each field means what it does in a job's spec.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Containers {
    pub template: Template,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inherit: Vec<Inherit>,
    pub default_target: Option<bool>,
    pub files: Option<Files>,
}

impl Containers {
    pub fn one(image: &str) -> Containers {
        let template = Template { ephemeral_containers: vec![Container::new("ejob".into(), image.into())] };
        Containers { template, ..Containers::default() }
    }

    pub fn all(&self) -> &[Container] {
        &self.template.ephemeral_containers
    }

    pub fn all_mut(&mut self) -> &mut [Container] {
        &mut self.template.ephemeral_containers
    }

    /// That of the first container.
    pub fn target(&self) -> Option<String> {
        self.all().first()?.target_container_name.clone()
    }

    pub fn all_have_targets(&self) -> bool {
        self.default_target == Some(true) || self.all().iter().all(|it| it.target_container_name.is_some())
    }
}

impl Work {
    pub fn containers(&self) -> Option<&Containers> {
        if let Work::Containers(containers) = self { Some(containers) } else { None }
    }

    pub fn recipe(&self) -> Option<&RecipeCall> {
        if let Work::Recipe { recipe } = self { Some(recipe) } else { None }
    }

    /// Each of these is a flag, and whether it has been given.
    pub fn refuse_beside_recipe<const N: usize>(&self, flags: [(&str, bool); N]) -> Result<()> {
        match flags.iter().find(|(_, is_given)| *is_given && self.recipe().is_some()) {
            Some((flag, _)) => Err(cannot(format!("{flag} cannot go with a recipe, which says what runs"))),
            None => Ok(()),
        }
    }

    pub fn inherits(&self, what: Inherit) -> bool {
        self.containers().is_some_and(|it| it.inherit.contains(&what))
    }
}
