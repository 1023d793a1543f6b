//! `run` and `rerun`: make a request from the flags, choose its pods, and launch it.

use std::collections::BTreeSet;

use crate::{
    api::{
        limits::MOST_TAIL_BYTES,
        names,
        page::{Outcome, Record},
    },
    plugin::{
        choice::{matches::Matches, selection},
        connection::ConnectionFlags,
        display::{formats::Format, terminal::complain},
        failure::{Failure, Result, cannot},
        flags::{
            container::{ContainerFlags, Profile},
            run::{Launch, Rerun, Run},
        },
        job::{
            launch::launch,
            manifest, recipe,
            request::{Metadata, Request},
            stored::StoredJob,
        },
        plan::{
            Plan,
            job::{JobOptions, JobSpec},
            limits::{GivenLimits, PARALLELISM},
            pods::PodChoice,
            reach::GivenReach,
            work::{Containers, DEFAULT_IMAGE, Work},
        },
        session::Session,
    },
    text,
};

pub async fn run(connection: &ConnectionFlags, flags: Run) -> Result<()> {
    flags.check()?;
    if flags.command.is_a_script() {
        flags.container.warn_of_names_that_sh_drops();
    }
    let mut session = Session::open(connection).await?;
    let (request, matches) = match prepare(&mut session, &flags).await {
        Err(failure) if flags.recipe.recipe.is_none() && flags.filename.is_none() => {
            return Err(point_to_recipes(&session, failure).await);
        }
        prepared => prepared?,
    };
    launch(&session, request, &matches, &flags.launch).await
}

/// Somebody who may only use recipes is first refused a workload or a list of pods, and would ask for the wrong right.
async fn point_to_recipes(session: &Session, failure: Failure) -> Failure {
    if !failure.is_forbidden || session.may("patch", "pods/ephemeralcontainers", "").await.unwrap_or(true) {
        return failure;
    }
    cannot(format!(
        "you may not run a command of your own in {}, which takes the right to patch pods/ephemeralcontainers; \
         kubectl ejob recipes lists what you may run ({})",
        session.place(),
        failure.message
    ))
}

async fn prepare(session: &mut Session, flags: &Run) -> Result<(Request, Matches)> {
    let mut request = request(session, flags)?;
    let plan = &mut request.spec.plan;
    flags.pods.apply(&mut plan.pods)?;
    flags.apply(&mut plan.work)?;
    plan.reach = flags.container.reach(plan.reach, &plan.work);
    let (given, workload) = (plan.pods.clone(), flags.pods.workload.as_ref());
    plan.pods = selection::complete(session, plan, workload).await?;
    let comparisons = flags.pods.comparisons();
    let matches = match_within_limits(session, &mut request, &flags.launch, &flags.container, comparisons).await?;
    selection::refuse_a_narrowed_count(&given, workload, &request.spec.plan.limits)?;
    if let Some(missing) = matches.missing().filter(|_| flags.pods.has_names()) {
        return Err(cannot(missing));
    }
    if !comparisons.is_empty() {
        matches.require_seen("a selector with < or >")?;
        request.narrow_to(matches.names())?;
    }
    choose_target(session, flags, &mut request, &matches)?;
    Ok((request, matches))
}

/// Starts from the manifest if there is one, and else from the plugin's defaults.
fn request(session: &mut Session, flags: &Run) -> Result<Request> {
    let name = flags.launch.name.as_deref();
    let (metadata, mut spec) = match &flags.filename {
        Some(path) => manifest::read(path, name, session)?,
        None => {
            let work = flags.recipe.work(None).unwrap_or(Work::Containers(Containers::one(DEFAULT_IMAGE)));
            // A recipe's default is its ceiling.
            let limits = GivenLimits { parallelism: work.containers().map(|_| PARALLELISM), ..GivenLimits::default() };
            let recipe = flags.recipe.recipe.as_ref().filter(|it| names::subdomain(it).is_ok());
            let stem = recipe.or(flags.pods.workload.as_ref().map(|it| &it.name)).map_or("run", String::as_str);
            let plan = Plan { pods: PodChoice::default(), work, reach: GivenReach::default(), limits };
            (Metadata::with_fresh_name(stem), JobSpec { plan, options: JobOptions::default() })
        }
    };
    if spec.plan.work.recipe().is_none() {
        spec.options.capture_logs.get_or_insert_default();
    }
    Ok(Request::new(metadata, spec, name))
}

/// Gives the request its recipe and its limits, and lists its pods.
async fn match_within_limits(
    session: &Session,
    request: &mut Request,
    flags: &Launch,
    container: &ContainerFlags,
    comparisons: &[String],
) -> Result<Matches> {
    request.spec.plan.limits = flags.limits.over(request.spec.plan.limits);
    request.spec.plan.limits.check()?;
    flags.job.apply(&mut request.spec, flags.local)?;
    // A cut answer cannot be drawn with the others, so a graph keeps as much as a job can store.
    if let Some(capture) = &mut request.spec.options.capture_logs
        && flags.output == Some(Format::Flamegraph)
        && !flags.local
    {
        capture.tail_bytes.get_or_insert(MOST_TAIL_BYTES);
    }
    recipe::resolve(session, request, flags.local, container).await?;
    let matches = request.list_matches(session, comparisons).await?;
    if let Some(share) = flags.limits.share_of(&matches.pods) {
        matches.require_seen("--replicas with a percentage")?;
        request.spec.plan.limits.replicas = Some(share);
    }
    Ok(matches)
}

fn choose_target(session: &Session, flags: &Run, request: &mut Request, matches: &Matches) -> Result<()> {
    let Work::Containers(containers) = &mut request.spec.plan.work else { return Ok(()) };
    if flags.container.profile == Some(Profile::Restricted)
        && !flags.container.volumes_only
        && runs_as_busybox_root(containers)
    {
        let note = "Note: busybox runs as root, so under --profile restricted it starts only in pods that set \
            runAsUser. For others, add --inherit User or --run-as-user.";
        complain(note);
    }
    let defaults = matches.default_containers();
    let is_chosen = flags.container.target.is_some() || flags.container.all_containers || flags.no_target;
    if !is_chosen && flags.filename.is_none() {
        request.has_picked_target = true;
        // Where one name serves, an operator of the first release can run the job too.
        match defaults.len() > 1 || session.scope().is_none() {
            true => containers.default_target = Some(true),
            false => containers.all_mut()[0].target_container_name = defaults.first().map(|name| name.to_string()),
        }
    }
    if !defaults.is_empty() {
        request.inherit_process(flags.command.is_a_script())?;
    }
    Ok(())
}

fn runs_as_busybox_root(containers: &Containers) -> bool {
    let inherits_user = containers.inherit.iter().any(|it| it.gives_user());
    let first = containers.all().first().filter(|it| it.image == DEFAULT_IMAGE && !inherits_user);
    first.is_some_and(|it| it.security_context.as_ref().is_none_or(|context| context.run_as_user.is_none()))
}

pub async fn rerun(mut session: Session, flags: Rerun) -> Result<()> {
    flags.launch.check()?;
    let stored = StoredJob::find(&session, &flags.job).await?;
    if !stored.job.status.is_finished() {
        return Err(cannot(format!("job {} has not finished; wait for it or cancel it first", flags.job)));
    }
    session.namespace.clone_from(&stored.job.id.namespace);
    let mut request = Request::again(&stored, flags.launch.name.as_deref())?;
    if flags.failed {
        let report = stored.report(&session).await?;
        if let count @ 1.. = report.not_reached() {
            let (job, pods) = (&flags.job, text::pods(count));
            complain(&format!("Note: job {job} ended before it reached {pods}, which --failed leaves out."));
        }
        let failures = report.results.iter().filter(|it| it.outcome == Outcome::Failed);
        if let count @ 1.. = stored.job.status.failed.saturating_sub(failures.clone().count() as u32) {
            return Err(cannot(format!(
                "the results of {} that failed are missing, and so are their names",
                text::pods(count)
            )));
        }
        let names: BTreeSet<_> = failures.map(Record::name).collect();
        if names.is_empty() {
            return Err(cannot(format!("no pod failed in job {}", flags.job)));
        }
        request.narrow_to(names)?;
    }
    flags.inherit.apply(&mut request.spec.plan.work)?;
    request.inherit_process(false)?;
    let matches = match_within_limits(&session, &mut request, &flags.launch, &ContainerFlags::default(), &[]).await?;
    launch(&session, request, &matches, &flags.launch).await
}
