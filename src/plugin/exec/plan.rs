//! From the flags to the pods, the container and the limits. They are chosen as for a job, though none is made.

use std::{sync::Arc, time::Instant};

use futures::{StreamExt, stream};
use serde_json::json;

use super::toolbox::Toolbox;
use crate::{
    api::{job::Job, limits::Inherit, notes, pod::Pod, spec::Spec},
    executor::{self, Cluster},
    planner::{Preview, target},
    plugin::{
        choice::{matches::require_targets, selection},
        connection::ConnectionFlags,
        display::terminal,
        failure::{Result, cannot, failed},
        flags::exec::FleetFlags,
        job::{dry_run, request::Request},
        session::Session,
    },
    text,
};

/// What the plugin has open besides its pods: its standard streams, kubectl's pipes, and idle connections.
const OTHER_FILES: u64 = 48;

pub struct Plan {
    pub session: Session,
    /// It is for `pods/exec`, and lets a stream be quiet for any time.
    pub streams: Cluster,
    pub job: Job,
    pub spec: Arc<Spec>,
    pub target: String,
    pub toolbox: Option<Toolbox>,
    /// Whether commands get `TARGET_PID` and `TARGET_ROOT`.
    pub gives_process: bool,
    pub preview: Preview,
    pub listed: Instant,
    pub allow_skipped: bool,
}

impl Plan {
    /// `words` are the command, if there is one. `parallelism` is the default.
    pub async fn new(
        connection: &ConnectionFlags,
        flags: &FleetFlags,
        name: &str,
        words: &[String],
        parallelism: usize,
    ) -> Result<Plan> {
        flags.check()?;
        let session = Session::open(connection).await?;
        let mut spec = selection::by_labels(&session, &flags.pods).await?;
        selection::narrow_by_names(&mut spec, &flags.pods)?;
        spec["template"] = json!({"ephemeralContainers": [{"name": "ejob", "image": "none", "args": words}]});
        spec["parallelism"] = parallelism.into();
        flags.apply(&mut spec)?;
        let mut request = Request::new(json!({"name": name}), spec, None);
        let mut matches = request.list_matches(&session, flags.pods.comparisons()).await?;
        let listed = Instant::now();
        if let Some(missing) = matches.missing.as_ref().filter(|_| !flags.pods.pod_names.is_empty()) {
            return Err(cannot(missing));
        }
        let target = match &flags.container.target {
            Some(name) => Some(&**name),
            None => matches.default_container("")?.or_else(|| Some(&matches.pods.first()?.containers.first()?.name)),
        };
        let target = target.unwrap_or_default().to_owned();
        request.spec["template"]["ephemeralContainers"][0]["targetContainerName"] = json!(target);
        let job = request.unstored(&session.namespace)?;
        let mut spec = Arc::unwrap_or_clone(job.spec.clone().map_err(cannot)?);
        if spec.is_held() {
            return Err(cannot("--parallelism 0 would never enter a pod"));
        }
        let toolbox = flags.container.image.is_some().then(|| Toolbox::new(&spec, flags.container.idle));
        let gives_process = toolbox.is_some() || spec.containers().iter().any(|it| it.uses_target_variables());
        spec.inherit.extend(gives_process.then_some(Inherit::Process));
        // A static pod takes no ephemeral container, but it does take an exec.
        for pod in matches.pods.iter_mut().filter(|pod| pod.is_static && toolbox.is_none()) {
            Arc::make_mut(pod).is_static = false;
        }
        let preview = Preview::new(&spec, &matches.pods);
        if !flags.dry_run {
            require_targets(&preview)?;
        }
        let streams = session.connection.cluster_for_streams(connection).await?;
        let (spec, allow_skipped) = (Arc::new(spec), flags.allow_skipped);
        Ok(Plan { session, streams, job, spec, target, toolbox, gives_process, preview, listed, allow_skipped })
    }

    /// Raises the limit on open files as far as it can be, and fails if that is not enough for `each` in all these pods.
    pub fn allow_open_files(&self, pods: usize, each: u64, way_out: &str) -> Result<()> {
        let needed = pods.min(self.preview.targets.len()) as u64 * each + OTHER_FILES;
        match rlimit::increase_nofile_limit(needed)? {
            limit if limit < needed => Err(cannot(format!(
                "that takes {needed} open files, and the limit is {limit}: raise it with ulimit -n, or {way_out}"
            ))),
            _ => Ok(()),
        }
    }

    /// What the reader of a pod's answer must know about where the command ran.
    pub fn notes(&self, pod: &Pod) -> Vec<String> {
        let mut all = target::notes(&self.spec, pod);
        // The app's own container shows the app's files whatever PID 1 is, and a shell has no command to judge by.
        let has_command = self.spec.containers().iter().any(|it| it.args.as_ref().is_some_and(|it| !it.is_empty()));
        all.retain(|note| self.toolbox.is_some() && has_command || notes::warnings(note).next().is_none());
        all
    }

    pub async fn dry_run(&self) -> Result<()> {
        let Plan { session, preview, .. } = self;
        let rehearse = async |pod: &Arc<Pod>| match &self.toolbox {
            Some(toolbox) => {
                executor::rehearse(session.cluster.clone(), self.job.id.clone(), toolbox.spec(), pod).await
            }
            None => Ok(()),
        };
        let answers: Vec<_> = stream::iter(&preview.targets).map(rehearse).buffered(16).collect().await;
        terminal::print(|out| dry_run::table(out, |pod| self.notes(pod), false, preview, &answers))?;
        require_targets(preview)?;
        session.require("get", "pods/exec", "to exec over WebSocket").await?;
        let skipped = preview.skipped.iter().filter(|(pod, _)| !pod.is_leaving() && !self.allow_skipped).count();
        match answers.iter().filter(|answer| answer.is_err()).count() + skipped {
            0 => Ok(()),
            count => Err(failed(format!("{} could not be asked", text::pods(count as u32)))),
        }
    }
}
