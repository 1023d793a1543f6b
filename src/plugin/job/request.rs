//! The job that is to be created.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::stored::StoredJob;
use crate::{
    api::{
        AUTHOR_ANNOTATION, Group, TARGET_PID, TARGET_ROOT,
        container::Container,
        job::{Job, JobId},
        limits::Inherit,
        recipe::Approved,
        spec::MOST_POD_NAMES,
        status::Status,
    },
    plugin::{
        choice::matches::Matches,
        failure::{Result, cannot},
        plan::{
            job::{JobSpec, without_nulls},
            work::Work,
        },
        recipes::lookup,
        session::Session,
    },
};

pub struct Request {
    metadata: Metadata,
    /// If the user gave no name, another will do when this one is taken.
    pub name_is_given: bool,
    pub spec: JobSpec,
    /// The one that the spec names, if it has been read.
    pub recipe: Option<Approved>,
    /// A recipe can be run by somebody who may not list pods.
    pub sees_pods: bool,
    /// The target container that the spec names is the plugin's pick, and not the user's.
    pub has_picked_target: bool,
}

/// What a new job takes of a manifest's metadata. What `kubectl get -o yaml` adds is left behind.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
}

impl Metadata {
    pub fn with_fresh_name(stem: &str) -> Metadata {
        Metadata { name: fresh_name(stem), ..Metadata::default() }
    }
}

impl Request {
    pub fn again(stored: &StoredJob, name: Option<&str>) -> Result<Request> {
        let mut spec = JobSpec::read(&stored.spec).map_err(cannot)?;
        spec.options.paused = None;
        // The pods that now have those names are meant.
        spec.plan.pods.pod_uids.take_if(|_| spec.plan.pods.pod_names.is_some());
        Ok(Request::new(Metadata::with_fresh_name(&stored.job.id.name), spec, name))
    }

    pub fn new(mut metadata: Metadata, spec: JobSpec, name: Option<&str>) -> Request {
        if let Some(name) = name {
            metadata.name = name.into();
        }
        // A manifest that was saved from the cluster names the author of another job.
        if let Some(annotations) = &mut metadata.annotations {
            annotations.remove(AUTHOR_ANNOTATION);
        }
        Request {
            metadata,
            name_is_given: name.is_some(),
            spec,
            recipe: None,
            sees_pods: true,
            has_picked_target: false,
        }
    }

    pub fn has_recipe(&self) -> bool {
        self.spec.plan.work.recipe().is_some()
    }

    /// Lists the pods that match now, and adds to the job's owners the ReplicaSets that they have adopted. It is an
    /// error if no pod matches.
    pub async fn list_matches(&mut self, session: &Session, comparisons: &[String]) -> Result<Matches> {
        let pods = &mut self.spec.plan.pods;
        if !self.sees_pods {
            return Ok(Matches::unseen(pods.selection()));
        }
        let matches = Matches::list(session, pods, self.recipe.as_ref(), comparisons).await?;
        pods.owners.clone_from(&matches.spec.owners);
        matches.nothing().map_or(Ok(matches), |why| Err(cannot(why)))
    }

    pub fn narrow_to(&mut self, pods: BTreeSet<String>) -> Result<()> {
        if pods.len() > MOST_POD_NAMES {
            return Err(cannot(format!("that is {} pods, and a job can name {MOST_POD_NAMES} at most", pods.len())));
        }
        self.spec.plan.pods.pod_names = Some(pods);
        Ok(())
    }

    /// Adds `Process` to `inherit` if the command has a use for it. A script is assumed to have one, unless it
    /// has no target or sets the variables itself.
    pub fn inherit_process(&mut self, is_script: bool) -> Result<()> {
        let Work::Containers(containers) = &mut self.spec.plan.work else { return Ok(()) };
        let is_used = containers.all().iter().any(Container::uses_target_variables);
        let have_targets = containers.all_have_targets() || self.spec.plan.reach.picks_targets();
        if is_used && !have_targets {
            return Err(cannot(format!(
                "${TARGET_PID} and ${TARGET_ROOT} need a target container: name one with --target"
            )));
        }
        let sets_them = containers.all().iter().any(|it| it.sets(TARGET_PID) || it.sets(TARGET_ROOT));
        let may_be_used = is_script && have_targets && !sets_them;
        if (is_used || may_be_used) && !containers.inherit.contains(&Inherit::Process) {
            containers.inherit.push(Inherit::Process);
        }
        Ok(())
    }

    /// The author is not part of a dry run's manifest, which somebody else may apply.
    pub fn sign(&mut self, author: String) {
        self.metadata.annotations.get_or_insert_default().insert(AUTHOR_ANNOTATION.into(), author);
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn take_another_name(&mut self) {
        self.metadata.name = fresh_name(self.name());
    }

    pub fn manifest(&self, group: Group, namespace: Option<&str>) -> Value {
        let jobs = group.jobs_in(namespace);
        let Metadata { name, labels, annotations } = &self.metadata;
        let metadata = json!({"name": name, "namespace": namespace, "labels": labels, "annotations": annotations});
        without_nulls(
            json!({"apiVersion": jobs.api_version, "kind": jobs.kind, "metadata": metadata, "spec": self.spec}),
        )
    }

    /// The job as it would be once created, for a planner that runs in the plugin.
    pub fn unstored(&self, namespace: &str) -> Result<Job> {
        let (uid, limits) = (format!("{:032x}", fastrand::u128(..)), &self.spec.plan.limits);
        let mut spec = self.spec.parse().map_err(cannot)?;
        if let Some(recipe) = &self.recipe {
            let lowers_timeout =
                limits.pod_timeout_seconds.is_some_and(|it| Some(it) != recipe.limits.pod_timeout_seconds);
            if lowers_timeout && !recipe.work.can_be_stopped() {
                return Err(cannot(
                    "--pod-timeout: the recipe has no target container, so a job cannot stop its command",
                ));
            }
            limits.check_against(recipe.limits)?;
            lookup::check_reach(recipe, spec.asks_all_containers())?;
            spec = recipe.apply(&spec);
        }
        Ok(Job {
            spec: Ok(Arc::new(spec.for_job(&uid))),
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
            evidence: None,
            author: None,
            status: Status::default(),
        })
    }
}

/// The name is short enough to be the value of the label by which results are found.
pub fn fresh_name(stem: &str) -> String {
    let suffix: String = (0..5)
        .filter_map(|_| fastrand::choice("bcdfghjklmnpqrstvwxz2456789".as_bytes()))
        .map(|it| char::from(*it))
        .collect();
    format!("{}-{suffix}", stem[..stem.floor_char_boundary(57)].trim_end_matches(['-', '.']))
}
