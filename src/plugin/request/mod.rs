//! Turns flags, a workload or a file into the job to run.

mod container;
mod file;
mod limits;
mod selector;
mod text_file;
mod values;
mod workload;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use clap::Args;
pub use container::ContainerFlags;
use k8s_openapi::jiff::Timestamp;
pub use limits::LimitFlags;
use serde_json::{Value, json};

use self::workload::Workload;
use super::{
    failure::{Result, cannot},
    session::{Session, StoredJob},
};
use crate::api::{
    Group, TARGET_PID, TARGET_ROOT,
    container::Container,
    job::{Job, JobId},
    limits::Inherit,
    names,
    spec::{MOST_POD_NAMES, Spec},
    status::Status,
};

#[derive(Args)]
#[command(next_help_heading = "Which pods")]
#[group(required = true, multiple = true)]
pub struct PodFlags {
    /// Such as deploy/web, sts/db, ds/agent or pod/web-0
    #[arg(conflicts_with = "filename")]
    workload: Option<Workload>,
    /// A label selector, such as 'app=web,tier in (a,b),!canary'
    #[arg(short = 'l', long, value_parser = selector::parse, conflicts_with = "filename")]
    selector: Option<selector::Typed>,
    /// An EphemeralJob manifest, or - for standard input. Flags override it
    #[arg(short, long, value_name = "FILE")]
    pub filename: Option<PathBuf>,
    /// Every pod in the namespace
    #[arg(long, conflicts_with_all = ["workload", "selector", "filename"])]
    all_pods: bool,
    /// Only the pods of these names
    #[arg(
        long,
        visible_alias = "pods",
        value_name = "NAME,...",
        value_delimiter = ',',
        value_parser = names::subdomain
    )]
    pub pod_names: Vec<String>,
}

impl PodFlags {
    pub fn comparisons(&self) -> &[String] {
        self.selector.as_ref().map_or(&[], |typed| &typed.comparisons)
    }
}

pub struct Request {
    metadata: Value,
    /// If not, another name will do when this one is taken.
    pub name_is_given: bool,
    pub spec: Value,
}

impl Request {
    /// A manifest may move the session to its namespace.
    pub async fn new(session: &mut Session, flags: &PodFlags, name: Option<&str>) -> Result<Request> {
        let (metadata, mut spec) = match &flags.filename {
            Some(path) => file::read(path, name, session)?,
            None => {
                let mut selector = flags.selector.clone().unwrap_or_default().selector;
                if let Some(workload) = &flags.workload {
                    selector.narrow(workload.selector(session).await?);
                }
                let name = fresh_name(flags.workload.as_ref().map_or("run", |it| &it.name));
                let containers = json!({"ephemeralContainers": [{"name": "ejob", "image": container::DEFAULT_IMAGE}]});
                let which = if selector.is_empty() { ("allPods", json!(true)) } else { ("selector", json!(selector)) };
                let owners = flags.workload.as_ref().and_then(Workload::as_owner).map(|owner| [owner]);
                let spec = json!({which.0: which.1, "owners": owners, "template": containers, "parallelism": 10});
                (json!({"name": name}), spec)
            }
        };
        match (flags.workload.as_ref().and_then(Workload::pod), &flags.pod_names[..]) {
            (None, []) => {}
            (None, names) => spec["podNames"] = json!(names),
            (Some(pod), []) => spec["podNames"] = json!([pod]),
            (Some(_), _) => return Err(cannot("give pod/NAME or --pod-names, not both")),
        }
        if spec["captureLogs"].is_null() {
            spec["captureLogs"] = json!({});
        }
        Ok(Request::of(metadata, spec, name))
    }

    pub fn again(stored: &StoredJob, name: Option<&str>) -> Request {
        let mut spec = stored.spec.clone();
        spec["paused"] = Value::Null;
        Request::of(json!({"name": fresh_name(&stored.job.id.name)}), spec, name)
    }

    fn of(mut metadata: Value, mut spec: Value, name: Option<&str>) -> Request {
        (spec["uniqueNames"], spec["cancel"]) = (true.into(), Value::Null);
        if let Some(name) = name {
            metadata["name"] = name.into();
        }
        Request { metadata, name_is_given: name.is_some(), spec }
    }

    pub fn narrow_to(&mut self, pods: BTreeSet<&str>) -> Result<()> {
        if pods.len() > MOST_POD_NAMES {
            return Err(cannot(format!("that is {} pods, and a job can name {MOST_POD_NAMES} at most", pods.len())));
        }
        self.spec["podNames"] = json!(pods);
        Ok(())
    }

    /// Adds `Process` to `inherit` if the command has a use for it. A script is taken to have, if it can be given it.
    pub fn inherit_process(&mut self, is_script: bool) -> Result<()> {
        let spec = self.parse_without_inherit()?;
        let is_used = spec.containers().iter().any(Container::uses_target_variables);
        let has_targets = spec.containers().iter().all(|it| it.target_container_name.is_some());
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

    fn name(&self) -> &str {
        self.metadata["name"].as_str().unwrap_or_default()
    }

    pub fn another_name(&self) -> String {
        fresh_name(self.name())
    }

    pub fn parse(&self) -> Result<Spec> {
        parse(self.spec.clone()).map_err(cannot)
    }

    /// For choosing pods before the target container, which `inherit` needs, is known.
    pub fn parse_without_inherit(&self) -> Result<Spec> {
        parse_without_inherit(&self.spec).map_err(cannot)
    }

    pub fn manifest(&self, group: Group, namespace: &str) -> Value {
        let jobs = group.jobs();
        let mut manifest =
            json!({"apiVersion": jobs.api_version, "kind": jobs.kind, "metadata": self.metadata, "spec": self.spec});
        manifest["metadata"]["namespace"] = namespace.into();
        without_nulls(manifest)
    }

    /// As if it had been created, for a planner here.
    pub fn unstored(&self, namespace: &str) -> Result<Job> {
        let uid = format!("{:032x}", fastrand::u128(..));
        Ok(Job {
            spec: Ok(Arc::new(self.parse()?.for_job(&uid))),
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
            status: Status::default(),
        })
    }
}

/// The error has no line number, which would be of our JSON and not of the user's file.
fn parse(spec: Value) -> std::result::Result<Spec, String> {
    let problem = |it: String| it.rsplit_once(" at line ").map_or(&*it, |(problem, _)| problem).to_owned();
    Spec::parse(&without_nulls(spec).to_string()).map_err(problem)
}

fn parse_without_inherit(spec: &Value) -> std::result::Result<Spec, String> {
    let mut spec = spec.clone();
    spec["inherit"] = Value::Null;
    parse(spec)
}

/// Short enough for the label by which results are found.
fn fresh_name(stem: &str) -> String {
    let suffix: String = (0..5)
        .filter_map(|_| fastrand::choice("bcdfghjklmnpqrstvwxz2456789".as_bytes()))
        .map(|it| char::from(*it))
        .collect();
    format!("{}-{suffix}", stem[..stem.floor_char_boundary(57)].trim_end_matches(['-', '.']))
}

/// As the API server reads it: `replicas:` with no value is no `replicas`.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
