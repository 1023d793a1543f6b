//! A recipe with a job's values in it, and the spec that this makes of the job's.

use super::object::{Recipe, Work};
use crate::{
    api::{
        container::{Container, literal, variable},
        limits::Ceilings,
        recipe_call::RecipeCall,
        recipe_version::RecipeVersion,
        selector::Selector,
        spec::{Spec, Template},
    },
    text,
};

#[derive(Clone, Debug, Default)]
pub struct Approved {
    pub work: Work,
    /// Every parameter's name and value.
    pub values: Vec<(String, String)>,
    pub limits: Ceilings,
    pub selector: Selector,
}

impl Approved {
    /// The error names the field of the job.
    pub fn new(recipe: &Recipe, call: &RecipeCall) -> Result<Approved, String> {
        let (name, declared) = (&recipe.name, &recipe.spec.parameters);
        let about = |parameter: &str, problem: &str| {
            text::line(&format!("spec.recipe.parameters.{}: {problem}", text::line(parameter, 80)), 1000)
        };
        if let Some(unknown) = call.parameters.keys().find(|given| declared.iter().all(|it| it.name != **given)) {
            let names = Vec::from_iter(declared.iter().map(|it| &*it.name)).join(", ");
            let has = if names.is_empty() { "none" } else { &names };
            return Err(about(unknown, &format!("recipe {name} has no such parameter; it has {has}")));
        }
        let mut values = Vec::new();
        for parameter in declared {
            let value = call.parameters.get(&parameter.name).or(parameter.default.as_ref());
            let value = value.ok_or_else(|| about(&parameter.name, &format!("recipe {name} needs a value for it")))?;
            parameter.admit(value).map_err(|problem| about(&parameter.name, &problem))?;
            values.push((parameter.name.clone(), value.clone()));
        }
        let mut work = recipe.spec.job.clone();
        if let Some(target) = &call.target {
            if !work.leaves_target_open() {
                return Err(format!("spec.recipe.target: recipe {name} leaves no choice of a container"));
            }
            for container in &mut work.template.ephemeral_containers {
                container.target_container_name.get_or_insert_with(|| target.clone());
            }
        }
        Ok(Approved { work, values, limits: recipe.version.limits, selector: recipe.spec.selector.clone() })
    }

    /// Fails if the job asks for containers that the recipe does not offer. The error names the field of the job.
    pub fn check_reach(&self, job: &Spec) -> Result<(), String> {
        if job.asks_all_containers() && !self.work.leaves_target_open() {
            let why = "needs a recipe that leaves a choice of a container, and no recipe.target";
            return Err(format!("spec.allContainers: {why}"));
        }
        Ok(())
    }

    /// For following the pods that are in flight. Its containers have only their names, and must not be injected.
    pub fn stand_in(version: &RecipeVersion) -> Approved {
        let named = version.containers.iter().map(|name| Container::new(name.clone(), String::new()));
        let template = Template { ephemeral_containers: named.collect() };
        // With a target, the job's own timeout goes on holding.
        let RecipeVersion { capture_logs, files, .. } = *version;
        let work = Work { template, default_target: Some(true), capture_logs, files, ..Work::default() };
        Approved { work, limits: version.limits, ..Approved::default() }
    }

    /// What a job with this spec runs. Its containers have yet to get their names for the job.
    pub fn apply(&self, job: &Spec) -> Spec {
        // Without a suffix, the first job to run a recipe would shut all later ones out of its pods.
        let mut spec = self.limit(self.work.put_into(Spec {
            recipe: None,
            is_from_recipe: true,
            unique_names: true,
            // An earlier timeout would only free the slot, and so let more run at once than the ceiling allows.
            pod_timeout_seconds: job.pod_timeout_seconds.filter(|_| self.work.can_be_stopped()),
            ..job.clone()
        }));
        // They come last, so that no other variable can refer to one or take its place.
        let variables = self.values.iter().map(|(name, value)| variable(name, &literal(value)));
        spec.template.ephemeral_containers.iter_mut().for_each(|container| container.env.extend(variables.clone()));
        spec
    }

    /// Keeps a spec to the recipe's pods and ceilings.
    pub fn limit(&self, mut spec: Spec) -> Spec {
        fn lower<T: Ord>(own: Option<T>, ceiling: Option<T>) -> Option<T> {
            own.into_iter().chain(ceiling).min()
        }
        let Ceilings { parallelism, replicas, pod_timeout_seconds, .. } = self.limits;
        spec.ceilings = self.limits;
        spec.selector.narrow(self.selector.clone());
        spec.parallelism = parallelism.map_or(spec.parallelism, |ceiling| ceiling.min(spec.parallelism));
        spec.has_recipes_replicas = lower(spec.replicas, replicas) != spec.replicas;
        spec.replicas = lower(spec.replicas, replicas);
        spec.pod_timeout_seconds = lower(spec.pod_timeout_seconds, pod_timeout_seconds);
        spec
    }
}
