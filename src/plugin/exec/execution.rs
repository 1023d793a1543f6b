//! A plan that `exec`, `cp`, `put` or `shell` carries out: its clusters, and the pods that match there.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    io,
    path::PathBuf,
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::{
    app_user,
    readiness::Readiness,
    recipe::{self, OutputUse},
    scripts::new_lock_limit,
    site::{self, Choice, Site},
    toolbox::Toolbox,
};
use crate::{
    api::{
        Uid, container::uses_target_variables, files::Files, limits::Count, names, namespaces::qualified, pod::Pod,
        spec::Spec,
    },
    executor,
    planner::{Preview, Reach, SkipReason, reach, target},
    plugin::{
        choice::matches::{Matches, require_targets},
        connection::ConnectionFlags,
        display::{formats::Format, report::Unreachable, terminal, traits::TraitsByPod},
        dry_run::{self, DryRun},
        failure::{Result, cannot, failed},
        flags::{exec::FleetFlags, invocation::Invocation},
        plan::{
            Plan,
            limits::GivenLimits,
            work::{Containers, Work},
        },
        recipes::lookup,
        session::Session,
    },
    transfer::Root,
};

/// What the plugin has open for each cluster besides its pods: its standard streams, kubectl's pipes, and idle connections.
const OTHER_FILES: u64 = 48;
/// A context's name may have any characters. These are escaped in its folder's.
const NOT_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'@');

/// What a command asks for.
pub struct Intent {
    /// That of the plugin's command.
    pub name: &'static str,
    pub plan: Plan,
    /// What runs in each pod, where that is known beforehand. A recipe brings its own.
    pub invocation: Invocation,
    pub output: OutputUse,
    /// What `--files` says. A recipe brings its own.
    pub files: Option<Files>,
    /// Whether only our own scripts run, as for `cp` and `put`.
    pub moves_files: bool,
}

impl Intent {
    pub fn of_shell(flags: &FleetFlags) -> Result<Intent> {
        let (plan, invocation) = (flags.plan(flags.work()?)?, Invocation::default());
        Ok(Intent { name: "shell", plan, invocation, output: OutputUse::Shown, files: None, moves_files: false })
    }

    pub fn of_transfer(name: &'static str, flags: &FleetFlags) -> Result<Intent> {
        Ok(Intent { name, moves_files: true, ..Intent::of_shell(flags)? })
    }
}

pub struct Execution {
    pub name: &'static str,
    /// There is at least one.
    pub sites: Vec<Site>,
    site_of: HashMap<Uid, usize>,
    pub unreachable: Vec<Unreachable>,
    /// Empty if the pods may be in several namespaces or clusters.
    pub namespace: String,
    pub limits: GivenLimits,
    /// The number of pods that a recipe allows, if the user has not chosen to leave any out.
    pub recipes_replicas: Option<Count>,
    /// The app's container, unless it is each pod's default one.
    target: Option<String>,
    pub has_picked_target: bool,
    pub reach: Reach,
    /// There is none unless a limit depends on which pods are Ready.
    pub readiness: Option<Readiness>,
    pub toolbox: Option<Toolbox>,
    pub invocation: Invocation,
    pub files: Option<Files>,
    pub moves_files: bool,
    pub variables: Vec<(String, String)>,
    /// Whether commands get `TARGET_PID` and `TARGET_ROOT`.
    pub gives_process: bool,
    /// Whether the command may take PID 1 for the app, from a container that has other files than the app's.
    may_mean_pid_1: bool,
    pub preview: Preview,
    pub traits: TraitsByPod,
    /// The limit on file locks by which our commands' processes are known.
    pub lock_limit: u64,
    /// The pods that have been given an ephemeral container, until a summary has said so.
    pub injected: RefCell<HashSet<Uid>>,
}

impl Execution {
    pub async fn prepare(connection: &ConnectionFlags, flags: &FleetFlags, intent: Intent) -> Result<Execution> {
        let Intent { name, plan, mut invocation, output, mut files, moves_files } = intent;
        if plan.limits.parallelism == Some(Count(0)) {
            return Err(cannot("--parallelism 0 would never enter a pod"));
        }
        plan.limits.check()?;
        let mut reach = plan.reach.get();
        let session = if connection.contexts.len() < 2 { Some(Session::open(connection).await?) } else { None };
        let (target, containers, recipe) = match plan.work.clone() {
            Work::InApp { container } => (container, None, None),
            Work::Containers(containers) => (containers.target(), Some(Containers { files, ..containers }), None),
            Work::Recipe { recipe: call } => {
                let recipe = lookup::approve_for_own_use(session.as_ref(), &call, &flags.container).await?;
                lookup::check_reach(&recipe, reach.all_containers)?;
                reach.volumes_only = recipe.work.volumes_only == Some(true);
                files = recipe.work.files;
                let containers;
                (containers, invocation) = recipe::toolbox_and_command(&recipe, output)?;
                (containers.target(), Some(containers), Some(recipe))
            }
        };
        let choice = Choice { plan: &plan, flags: &flags.pods, recipe: recipe.as_ref() };
        let (opened, unreachable) = site::open_all(connection, session, choice).await?;
        let (sites, found): (Vec<_>, Vec<_>) = opened.into_iter().unzip();
        let site_of = sites_by_pod(&found);
        let matches = together(&sites, found, &unreachable, flags)?;
        let limits =
            GivenLimits { replicas: flags.limits.share_of(&matches.pods).or(plan.limits.replicas), ..plan.limits };
        let ceilings = recipe.as_ref().map(|it| it.limits).unwrap_or_default();
        limits.check_against(ceilings)?;

        let values = flags.container.env.iter().map(|(_, value)| value);
        let texts = Vec::from_iter(invocation.words.iter().chain(values).map(String::as_str));
        // A recipe that names no target does not look at the app's processes.
        let looks_at_target = containers.as_ref().is_some_and(|it| recipe.is_none() || it.all_have_targets());
        let has_picked_target = target.is_none() && !reach.all_containers && (containers.is_none() || looks_at_target);
        let toolbox =
            containers.map(|containers| Toolbox::new(containers, reach.volumes_only, recipe.is_some(), flags.idle));
        let (recipes_replicas, limits) =
            (ceilings.replicas.filter(|_| limits.replicas.is_none()), limits.or_ceilings(ceilings));
        let skip = |pod: &Pod| SkipReason::for_exec(pod, target.as_deref(), reach, toolbox.is_some());
        let preview = Preview::of(&matches.pods, limits.for_scheduler(), skip);
        let mut readiness = None;
        if !flags.dry_run.is_given() {
            require_targets(&preview)?;
            readiness = Readiness::start(&sites, limits.for_scheduler()).await?;
        }
        let sees_processes = looks_at_target && !reach.volumes_only;
        Ok(Execution {
            name,
            namespace: if connection.contexts.len() > 1 { String::new() } else { sites[0].session.namespace.clone() },
            sites,
            site_of,
            unreachable,
            limits,
            recipes_replicas,
            target,
            has_picked_target,
            reach,
            readiness,
            gives_process: toolbox.is_some() || uses_target_variables(&texts, |_| false),
            may_mean_pid_1: sees_processes && !invocation.words.is_empty() && target::may_mean_pid_1(&texts),
            toolbox,
            invocation,
            files,
            moves_files,
            variables: flags.container.env.clone(),
            preview,
            traits: matches.traits,
            lock_limit: new_lock_limit(),
            injected: RefCell::default(),
        })
    }

    pub fn site(&self, pod: &Pod) -> &Site {
        &self.sites[self.site_of[&pod.uid]]
    }

    /// The name of the app's container, unless all are asked.
    pub fn target<'a>(&'a self, pod: &'a Pod) -> &'a str {
        self.target.as_deref().or(pod.default_container()).unwrap_or_default()
    }

    /// Where the app's files are for our commands.
    pub fn root(&self) -> Root {
        if self.toolbox.is_some() { Root::OfTarget } else { Root::Own }
    }

    pub fn why_skip(&self, pod: &Pod, target: &str) -> Option<SkipReason> {
        SkipReason::for_exec(pod, Some(target), self.reach, self.toolbox.is_some())
    }

    /// Whether a live pod that is skipped fails the run.
    pub fn requires_all_pods(&self) -> bool {
        self.limits.require_all != Some(false)
    }

    /// Whether the pods may be in several namespaces or clusters.
    pub fn is_wide(&self) -> bool {
        self.namespace.is_empty()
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
        // With `--all-containers`, each answer stands under its container's name.
        let named = Vec::from_iter((!self.reach.all_containers).then(|| self.target(pod)));
        target::notes_for(pod, &named, self.may_mean_pid_1)
    }

    pub async fn dry_run(&self, output: Option<Format>) -> Result<()> {
        let rehearse = async |pod: &Pod| {
            let Some(toolbox) = &self.toolbox else { return Ok(()) };
            let cluster = &self.site(pod).session.cluster;
            let spec = Spec { all_containers: Some(self.reach.all_containers), ..toolbox.spec().clone() };
            match executor::rehearse(cluster, "toolbox", &spec, pod).await {
                // The pod may not say who its app runs as. The real run would look that up.
                Err(_) if self.reach.volumes_only => {
                    executor::rehearse(cluster, "toolbox", &app_user::with_a_stand_in(spec), pod).await
                }
                answer => answer,
            }
        };
        let dry_run = DryRun::new(&self.preview, rehearse).await;
        let rows = dry_run.rows(
            |pod| self.home(pod),
            |pod| [Vec::from_iter(reach::preview(self.reach, pod)), self.notes(pod)].concat(),
        );
        dry_run::print(&rows, &json!({"pods": rows}), output, false)?;
        require_targets(&self.preview)?;
        for Site { session, .. } in &self.sites {
            session.require("get", "pods/exec", "to exec over WebSocket").await?;
        }
        // Whatever keeps a toolbox out of a pod fails that pod, and so the run.
        dry_run.verdict(self.requires_all_pods(), self.reach)?;
        self.why_unreachable().map_or(Ok(()), |why| Err(failed(why)))
    }
}

/// Two contexts may lead to one cluster. Its pods then belong to the first.
fn sites_by_pod(found: &[Matches]) -> HashMap<Uid, usize> {
    let sites = found.iter().enumerate().rev();
    sites.flat_map(|(number, matches)| matches.pods.iter().map(move |pod| (pod.uid.clone(), number))).collect()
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
