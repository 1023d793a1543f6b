//! From the flags to the pods, the container and the limits. They are chosen as for a job, though none is made.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    io,
    path::PathBuf,
    sync::Arc,
};

use futures::{StreamExt, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{
    scripts::new_lock_limit,
    site::{self, Choice, Site},
    toolbox::Toolbox,
};
use crate::{
    api::{
        Uid, job::Job, limits::Inherit, names, namespaces::qualified, notes, pod::Pod, recipe::Approved, spec::Spec,
    },
    executor,
    planner::{Preview, target},
    plugin::{
        choice::matches::{Matches, require_targets},
        connection::ConnectionFlags,
        display::{report::Unreachable, terminal, traits::TraitsByPod},
        failure::{Result, cannot, failed},
        flags::exec::FleetFlags,
        job::{dry_run, request::Request},
        recipes::lookup,
        session::Session,
    },
    text,
};

/// What the plugin has open for each cluster besides its pods: its standard streams, kubectl's pipes, and idle connections.
const OTHER_FILES: u64 = 48;
/// A context's name may have any characters. These are escaped in its folder's.
const NOT_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'@');

pub struct Plan {
    /// There is at least one.
    pub sites: Vec<Site>,
    site_of: HashMap<Uid, usize>,
    pub unreachable: Vec<Unreachable>,
    pub job: Job,
    pub spec: Arc<Spec>,
    pub toolbox: Option<Toolbox>,
    /// Whether commands get `TARGET_PID` and `TARGET_ROOT`.
    pub gives_process: bool,
    pub preview: Preview,
    pub traits: TraitsByPod,
    pub allow_skipped: bool,
    /// The limit on file locks by which our commands' processes are known.
    pub lock_limit: u64,
    /// The pods that have been given an ephemeral container, until a summary has said so.
    pub injected: RefCell<HashSet<Uid>>,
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
        let container =
            json!({"name": "ejob", "image": "none", "args": words, "targetContainerName": flags.container.target});
        let mut work = json!({
            "allPods": true, "defaultTarget": true, "parallelism": parallelism, "template": {"ephemeralContainers": [container]},
        });
        flags.apply(&mut work)?;
        Plan::of_work(connection, None, flags, name, work, None).await
    }

    /// `work` is a spec without the fields that choose pods. `session` is for a cluster that has been reached already.
    pub async fn of_work(
        connection: &ConnectionFlags,
        session: Option<Session>,
        flags: &FleetFlags,
        name: &str,
        mut work: Value,
        recipe: Option<&Approved>,
    ) -> Result<Plan> {
        let choice = Choice { flags: &flags.pods, work: &work, recipe };
        let (opened, unreachable) = site::open_all(connection, session, choice).await?;
        let (sites, found): (Vec<_>, Vec<_>) = opened.into_iter().unzip();
        let mut site_of = HashMap::new();
        for (number, matches) in found.iter().enumerate() {
            matches.pods.iter().for_each(|pod| _ = site_of.entry(pod.uid.clone()).or_insert(number));
        }
        let mut matches = together(&sites, found, &unreachable, flags)?;
        flags.pace.apply_share(&mut work, &matches.pods);
        let namespace = if connection.contexts.len() > 1 { "" } else { &sites[0].session.namespace };
        recipe.iter().try_for_each(|recipe| lookup::check_limits(recipe, &work))?;
        let job = Request::new(json!({"name": name}), work, None).unstored(namespace)?;
        let spec = Arc::unwrap_or_clone(job.spec.clone().map_err(cannot)?);
        let mut spec = recipe.into_iter().fold(spec, |spec, recipe| recipe.limit(spec));
        spec.is_from_recipe = recipe.is_some();
        if spec.is_held() {
            return Err(cannot("--parallelism 0 would never enter a pod"));
        }
        let toolbox =
            (flags.container.image.is_some() || recipe.is_some()).then(|| Toolbox::new(&spec, flags.container.idle));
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
        let (spec, traits, allow_skipped) = (Arc::new(spec), matches.traits, flags.allow_skipped);
        Ok(Plan {
            sites,
            site_of,
            unreachable,
            job,
            spec,
            toolbox,
            gives_process,
            preview,
            traits,
            allow_skipped,
            lock_limit: new_lock_limit(),
            injected: RefCell::default(),
        })
    }

    pub fn site(&self, pod: &Pod) -> &Site {
        &self.sites[self.site_of[&pod.uid]]
    }

    /// The name of the app's container.
    pub fn target<'a>(&'a self, pod: &'a Pod) -> &'a str {
        self.spec.target(&self.spec.containers()[0], pod).unwrap_or_default()
    }

    /// Whether the pods may be in several namespaces or clusters.
    pub fn is_wide(&self) -> bool {
        self.job.id.scope().is_none()
    }

    /// The pod's context and namespace. Each is empty if it is the same for all.
    pub fn home<'a>(&'a self, pod: &'a Pod) -> (&'a str, &'a str) {
        (&self.site(pod).context, if self.is_wide() { &pod.namespace } else { "" })
    }

    pub fn name(&self, pod: &Pod) -> String {
        let (context, namespace) = self.home(pod);
        qualified(context, &qualified(namespace, &pod.name))
    }

    /// The same as a path, which can only lead down.
    pub fn path(&self, pod: &Pod) -> io::Result<PathBuf> {
        let (context, namespace) = self.home(pod);
        let escaped = if context.starts_with('.') { NON_ALPHANUMERIC } else { NOT_IN_A_NAME };
        let names = [namespace, &pod.name].into_iter().filter(|it| !it.is_empty()).map(names::subdomain);
        let below: PathBuf = names.collect::<std::result::Result<_, _>>().map_err(io::Error::other)?;
        Ok(PathBuf::from(utf8_percent_encode(context, escaped).to_string()).join(below))
    }

    /// Says which clusters could not be asked, if any.
    pub fn why_unreachable(&self) -> Option<String> {
        why_unreachable(&self.unreachable)
    }

    /// Raises the limit on open files as far as it can be, and fails if that is not enough for `each` in all these pods.
    pub fn allow_open_files(&self, pods: usize, each: u64, way_out: &str) -> Result<()> {
        let needed = pods.min(self.preview.targets.len()) as u64 * each + self.sites.len() as u64 * OTHER_FILES;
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
        let preview = &self.preview;
        let rehearse = async |pod: &Arc<Pod>| match &self.toolbox {
            Some(toolbox) => {
                executor::rehearse(self.site(pod).session.cluster.clone(), self.job.id.clone(), toolbox.spec(), pod)
                    .await
            }
            None => Ok(()),
        };
        let answers: Vec<_> = stream::iter(&preview.targets).map(rehearse).buffered(16).collect().await;
        terminal::print(|out| {
            dry_run::table(out, |pod| self.name(pod), |pod| self.notes(pod), false, preview, &answers)
        })?;
        require_targets(preview)?;
        for Site { session, .. } in &self.sites {
            session.require("get", "pods/exec", "to exec over WebSocket").await?;
        }
        let skipped = preview.skipped.iter().filter(|(pod, _)| !pod.is_leaving() && !self.allow_skipped).count();
        match answers.iter().filter(|answer| answer.is_err()).count() + skipped {
            0 => self.why_unreachable().map_or(Ok(()), |why| Err(failed(why))),
            count => Err(failed(format!("{} could not be asked", text::pods(count as u32)))),
        }
    }
}

/// The pods of all the clusters. It is an error if there are none, or if a name that was typed matches none.
fn together(sites: &[Site], found: Vec<Matches>, unreachable: &[Unreachable], flags: &FleetFlags) -> Result<Matches> {
    let empty = sites.iter().zip(&found).filter_map(|(site, matches)| Some((&site.context, matches.nothing()?)));
    let notes: Vec<_> = empty.map(|(context, nothing)| format!("Note: in context {context}, {nothing}.")).collect();
    let all = found.into_iter().reduce(|mut all, more| {
        all.add(more);
        all
    });
    let lacking = all.as_ref().and_then(|all| all.nothing().or(all.missing().filter(|_| flags.pods.has_names())));
    let all = all
        .filter(|_| lacking.is_none())
        .ok_or_else(|| cannot(Vec::from_iter(lacking.into_iter().chain(why_unreachable(unreachable))).join("; ")))?;
    notes.iter().for_each(|note| terminal::complain(note));
    Ok(all)
}

fn why_unreachable(unreachable: &[Unreachable]) -> Option<String> {
    let causes = unreachable.iter().map(|it| format!("context {} was not asked: {}", it.context, it.message));
    causes.reduce(|all, more| format!("{all}; {more}"))
}
