//! The job that is to be created, as JSON that the flags can still change.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::stored::StoredJob;
use crate::{
    api::{
        AUTHOR_ANNOTATION, Group, TARGET_PID, TARGET_ROOT,
        container::Container,
        job::{Job, JobId},
        limits::Inherit,
        recipe::Approved,
        spec::{MOST_POD_NAMES, Spec},
        status::Status,
    },
    plugin::{
        choice::matches::Matches,
        failure::{Result, cannot},
        recipes::lookup,
        session::Session,
    },
};

pub struct Request {
    metadata: Value,
    /// If the user gave no name, another will do when this one is taken.
    pub name_is_given: bool,
    pub spec: Value,
    /// The one that the spec names, if it has been read.
    pub recipe: Option<Approved>,
    /// A recipe can be run by somebody who may not list pods.
    pub sees_pods: bool,
}

impl Request {
    pub fn again(stored: &StoredJob, name: Option<&str>) -> Request {
        let mut spec = stored.spec.clone();
        spec["paused"] = Value::Null;
        Request::new(json!({"name": fresh_name(&stored.job.id.name)}), spec, name)
    }

    pub fn new(mut metadata: Value, mut spec: Value, name: Option<&str>) -> Request {
        (spec["uniqueNames"], spec["cancel"]) = (true.into(), Value::Null);
        if let Some(name) = name {
            metadata["name"] = name.into();
        }
        // A manifest that was saved from the cluster names the author of another job.
        if let Some(annotations) = metadata["annotations"].as_object_mut() {
            annotations.remove(AUTHOR_ANNOTATION);
        }
        Request { metadata, name_is_given: name.is_some(), spec, recipe: None, sees_pods: true }
    }

    pub fn has_recipe(&self) -> bool {
        !self.spec["recipe"].is_null()
    }

    fn with_recipe(&self, spec: Spec) -> Spec {
        self.recipe.as_ref().map_or(spec.clone(), |recipe| recipe.apply(&spec))
    }

    /// Lists the pods that match now, and adds to the job's owners the ReplicaSets that they have adopted. It is an
    /// error if no pod matches.
    pub async fn list_matches(&mut self, session: &Session, comparisons: &[String]) -> Result<Matches> {
        let spec = self.with_recipe(parse_without_inherit(&self.spec).map_err(cannot)?);
        if !self.sees_pods {
            return Ok(Matches::unseen(spec));
        }
        let matches = Matches::list(session, spec, comparisons).await?;
        self.spec["owners"] = json!(matches.spec.owners);
        matches.nothing().map_or(Ok(matches), |why| Err(cannot(why)))
    }

    pub fn narrow_to(&mut self, pods: BTreeSet<String>) -> Result<()> {
        if pods.len() > MOST_POD_NAMES {
            return Err(cannot(format!("that is {} pods, and a job can name {MOST_POD_NAMES} at most", pods.len())));
        }
        self.spec["podNames"] = json!(pods);
        Ok(())
    }

    /// Adds `Process` to `inherit` if the command has a use for it. A script is assumed to have one, unless it
    /// has no target or sets the variables itself.
    pub fn inherit_process(&mut self, is_script: bool) -> Result<()> {
        let spec = parse_without_inherit(&self.spec).map_err(cannot)?;
        let is_used = spec.containers().iter().any(Container::uses_target_variables);
        let has_targets = spec.containers().iter().all(|it| spec.has_target(it));
        if is_used && !has_targets {
            return Err(cannot(format!(
                "${TARGET_PID} and ${TARGET_ROOT} need a target container: name one with --target"
            )));
        }
        let is_free = !spec.containers().iter().any(|it| it.sets(TARGET_PID) || it.sets(TARGET_ROOT));
        if (is_used || is_script && has_targets && is_free) && !self.inherits(Inherit::Process) {
            let others = self.spec["inherit"].as_array().into_iter().flatten().cloned();
            self.spec["inherit"] = others.chain([json!(Inherit::Process)]).collect();
        }
        Ok(())
    }

    pub fn inherits(&self, what: Inherit) -> bool {
        self.spec["inherit"].as_array().is_some_and(|all| all.contains(&json!(what)))
    }

    /// It is not part of a dry run's manifest, which somebody else may apply.
    pub fn sign(&mut self, author: String) {
        if let annotations @ (Value::Null | Value::Object(_)) = &mut self.metadata["annotations"] {
            annotations[AUTHOR_ANNOTATION] = author.into();
        }
    }

    fn name(&self) -> &str {
        self.metadata["name"].as_str().unwrap_or_default()
    }

    pub fn another_name(&self) -> String {
        fresh_name(self.name())
    }

    pub fn manifest(&self, group: Group, namespace: Option<&str>) -> Value {
        let jobs = group.jobs_in(namespace);
        let mut manifest =
            json!({"apiVersion": jobs.api_version, "kind": jobs.kind, "metadata": self.metadata, "spec": self.spec});
        manifest["metadata"]["namespace"] = namespace.into();
        without_nulls(manifest)
    }

    /// The job as it would be once created, for a planner that runs in the plugin.
    pub fn unstored(&self, namespace: &str) -> Result<Job> {
        let uid = format!("{:032x}", fastrand::u128(..));
        self.recipe.iter().try_for_each(|recipe| lookup::check_job_limits(recipe, &self.spec))?;
        Ok(Job {
            spec: Ok(Arc::new(self.with_recipe(parse(self.spec.clone()).map_err(cannot)?).for_job(&uid))),
            id: Arc::new(JobId {
                namespace: namespace.into(),
                created: Timestamp::now(),
                name: self.name().into(),
                uid: uid.into(),
            }),
            version: String::new(),
            generation: 1,
            deleted: None,
            finalizers: Vec::new(),
            author: None,
            status: Status::default(),
        })
    }
}

/// The error has no line number, which would be of our JSON and not of the user's file.
fn parse(spec: Value) -> std::result::Result<Spec, String> {
    let problem = |it: String| it.rsplit_once(" at line ").map_or(&*it, |(problem, _)| problem).to_owned();
    Spec::parse(&without_nulls(spec).to_string()).map_err(problem)
}

/// `inherit` is valid only with a target container, which may not be known until the pods have been chosen.
pub fn parse_without_inherit(spec: &Value) -> std::result::Result<Spec, String> {
    let mut spec = spec.clone();
    spec["inherit"] = Value::Null;
    parse(spec)
}

/// The name is short enough to be the value of the label by which results are found.
pub fn fresh_name(stem: &str) -> String {
    let suffix: String = (0..5)
        .filter_map(|_| fastrand::choice("bcdfghjklmnpqrstvwxz2456789".as_bytes()))
        .map(|it| char::from(*it))
        .collect();
    format!("{}-{suffix}", stem[..stem.floor_char_boundary(57)].trim_end_matches(['-', '.']))
}

/// The API server reads a field with no value, such as `replicas:`, as a field that is absent.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
