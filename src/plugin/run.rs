//! `run` and `rerun`: from a request to its answers.

use std::{collections::BTreeSet, time::Duration};

use futures::FutureExt;
use serde_json::{Value, json};

use super::{
    cli::{Launch, Rerun, Run, View},
    dry_run,
    failure::{Result, cannot, failed, trying_to},
    follow::{self, Followed},
    interrupt::Interrupt,
    local, older,
    pods::Matches,
    request::Request,
    session::{NOT_INSTALLED, Session, StoredJob},
    show::{self, Report, complain},
};
use crate::{
    api::{Group, job::Job, page::Outcome},
    planner::Preview,
    text,
};

/// While we wait for a job, its TTL is at least this, or its results could go before they are read.
const SECONDS_TO_READ: u64 = 60;
/// Long enough for a standby to replace a leader that was killed.
const TAKEN_UP_WITHIN: Duration = Duration::from_secs(20);
/// For an operator that runs.
const ANSWERS_WITHIN: Duration = Duration::from_secs(5);
pub const TRY_LOCAL: &str = "Add --local to run it from here, with your own rights and nothing installed";

pub async fn run(mut session: Session, flags: Run) -> Result<()> {
    flags.container.check()?;
    let mut request = Request::new(&mut session, &flags.pods, flags.launch.name.as_deref()).await?;
    flags.container.apply(&mut request.spec, flags.pods.filename.is_some())?;
    flags.launch.limits.apply(&mut request.spec, flags.launch.local)?;
    let comparisons = flags.pods.comparisons();
    let matches = Matches::list(&session, &mut request, comparisons).await?;
    if let Some(missing) = matches.missing.as_ref().filter(|_| !flags.pods.pod_names.is_empty()) {
        return Err(cannot(missing));
    }
    if !comparisons.is_empty() {
        request.narrow_to(matches.names())?;
    }
    if flags.container.needs_a_user(&request.spec) {
        let note = "Note: busybox runs as root, so under --profile restricted it starts only in pods that set \
            runAsUser. For others, add --inherit User or --run-as-user.";
        show::complain(note);
    }
    if flags.container.wants_default_target() && flags.pods.filename.is_none() {
        request.spec["template"]["ephemeralContainers"][0]["targetContainerName"] = json!(matches.default_container()?);
    }
    if matches.has_live_pods() {
        request.inherit_process(flags.container.runs_a_script())?;
    }
    launch(&session, request, &matches, &flags.launch).await
}

pub async fn rerun(session: Session, flags: Rerun) -> Result<()> {
    let stored = session.find_job(&flags.job).await?;
    if !stored.job.status.is_finished() {
        return Err(cannot(format!("job {} has not finished; wait for it or cancel it first", flags.job)));
    }
    let mut request = Request::again(&stored, flags.launch.name.as_deref());
    if flags.failed {
        let report = session.report(&stored).await?;
        if let count @ 1.. = report.not_reached() {
            let (job, pods) = (&flags.job, text::pods(count));
            show::complain(&format!("Note: job {job} ended before it reached {pods}, which --failed leaves out."));
        }
        let failures = report.results.iter().filter(|it| it.outcome == Outcome::Failed);
        if let count @ 1.. = stored.job.status.failed.saturating_sub(failures.clone().count() as u32) {
            return Err(cannot(format!(
                "the results of {} that failed are missing, and so are their names",
                text::pods(count)
            )));
        }
        let names: BTreeSet<_> = failures.map(|it| &*it.pod).collect();
        if names.is_empty() {
            return Err(cannot(format!("no pod failed in job {}", flags.job)));
        }
        request.narrow_to(names)?;
    }
    flags.launch.limits.apply(&mut request.spec, flags.launch.local)?;
    request.inherit_process(false)?;
    let matches = Matches::list(&session, &mut request, &[]).await?;
    launch(&session, request, &matches, &flags.launch).await
}

async fn launch(session: &Session, mut request: Request, matches: &Matches, flags: &Launch) -> Result<()> {
    matches.missing.iter().for_each(|missing| show::complain(&format!("Note: {missing}.")));
    let job = request.unstored(&session.namespace)?;
    let spec = job.spec.clone().map_err(cannot)?;
    let preview = Preview::new(&spec, &matches.pods);
    let groups = if flags.local { Vec::new() } else { session.groups().await? };
    if flags.dry_run.is_some() {
        return dry_run::show(session, &mut request, &job, matches, &preview, groups.first().copied(), flags).await;
    }
    dry_run::require_targets(&preview)?;
    let report = match groups[..] {
        _ if flags.local => local::run(session, job, flags.limits.local_tail_bytes(&request.spec)).await?,
        [] => return Err(cannot(format!("{NOT_INSTALLED}. {TRY_LOCAL}"))),
        _ if flags.detach => {
            let created = match groups[..] {
                [group] => leave(session, group, &mut request, matches).await?,
                _ => hand_over(session, &groups, &mut request, matches, follow::is_taken_up).await?,
            };
            let shown = show::detached(&Report::without_results(&created.job), flags.output);
            return shown.map_err(follow::lost_sight_of(&created.job.id.name));
        }
        _ => attend(session, &groups, request, matches).await?.noting(&spec, &matches.pods),
    };
    let shown = show::report(&report, &View { failed: false, diff: flags.diff, output: flags.output });
    // The command has run, so a full disk must not read as "could not run".
    shown.map_err(
        |failure| if flags.local { failed(failure.message) } else { follow::lost_sight_of(&report.name)(failure) },
    )
}

async fn attend(session: &Session, groups: &[Group], mut request: Request, matches: &Matches) -> Result<Report> {
    session.require("list", "ephemeraljobresults.ejob.dev", "to see the answers").await?;
    let mut short_ttls = serde_json::Map::new();
    for field in ["ttlSecondsAfterFinished", "ttlSecondsAfterFailed"] {
        if request.spec[field].as_u64().is_some_and(|seconds| seconds < SECONDS_TO_READ) {
            short_ttls.insert(field.into(), std::mem::replace(&mut request.spec[field], SECONDS_TO_READ.into()));
        }
    }
    let finished = hand_over(session, groups, &mut request, matches, |job| job.status.is_finished()).await?;
    let report = session.report(&finished).await.map_err(follow::lost_sight_of(&finished.job.id.name))?;
    if !short_ttls.is_empty() {
        // If this fails, the job goes within the minute.
        _ = session.edit(&finished, short_ttls.into()).await;
    }
    Ok(report)
}

/// A change of API group leaves the old definition behind, and only trying shows which one has an operator.
async fn hand_over(
    session: &Session,
    groups: &[Group],
    request: &mut Request,
    matches: &Matches,
    until: fn(&Job) -> bool,
) -> Result<StoredJob> {
    let mut interrupt = Interrupt::catch(false)?;
    let (mut usable, mut failure) = (Vec::new(), cannot(NOT_INSTALLED));
    for group in groups {
        match session.require("watch", &format!("ephemeraljobs.{}", group.name()), "to follow the job").await {
            Ok(()) => usable.push(*group),
            Err(refusal) => failure = refusal,
        }
    }
    for &group in &usable {
        let patience = if usable.last() == Some(&group) { TAKEN_UP_WITHIN } else { ANSWERS_WITHIN };
        let followed = loop {
            if interrupt.first().now_or_never().is_some() {
                return Err(cannot("interrupted before the job was created"));
            }
            let created = create(session, group, request, matches).await?;
            match follow::own_job(session, created, patience, until, &mut interrupt).await? {
                Followed::Job(stored) if was_too_new(session, &stored, request, matches).await? => {}
                followed => break followed,
            }
        };
        match followed {
            Followed::Job(job) => return Ok(*job),
            Followed::Withdrawn(fate) => {
                let scope = format!("namespace {} and --api-group {}", session.namespace, group.name());
                failure = cannot(format!("{fate}. Is one running, for {scope}? {TRY_LOCAL}"));
            }
        }
    }
    Err(failure)
}

/// Creates a job that need not be taken up now. Only an operator's first answer shows whether it is too old for it.
async fn leave(session: &Session, group: Group, request: &mut Request, matches: &Matches) -> Result<StoredJob> {
    loop {
        let created = create(session, group, request, matches).await?;
        if !older::may_be_too_new(request) {
            return Ok(created);
        }
        match follow::taken_up(session, &created, ANSWERS_WITHIN).await {
            Some(stored) if was_too_new(session, &stored, request, matches).await? => {}
            Some(_) => return Ok(created),
            None => {
                complain("no operator has taken the job up yet; one that is older than this plugin will fail it");
                return Ok(created);
            }
        }
    }
}

/// If so, the job is deleted, and the request is one to try again.
async fn was_too_new(session: &Session, stored: &StoredJob, request: &mut Request, matches: &Matches) -> Result<bool> {
    if !older::has_failed_as_too_new(request, &stored.job) {
        return Ok(false);
    }
    // If this fails, the job goes with its TTL.
    _ = session.cluster.write(stored.delete(None)).await;
    older::make_do(request, matches).map(|()| true)
}

async fn create(session: &Session, group: Group, request: &mut Request, matches: &Matches) -> Result<StoredJob> {
    let send = |manifest: &Value| session.cluster.call(session.jobs(group).create(manifest).strict());
    let mut manifest = request.manifest(group, &session.namespace);
    let mut answer = send(&manifest).await;
    if answer.as_ref().is_err_and(|error| older::is_too_new(request, error)) {
        older::make_do(request, matches)?;
        manifest = request.manifest(group, &session.namespace);
        answer = send(&manifest).await;
    }
    if answer.as_ref().is_err_and(|error| error.is_conflict()) && !request.name_is_given {
        manifest["metadata"]["name"] = request.another_name().into();
        answer = send(&manifest).await;
    }
    match answer {
        Err(error) if error.is_ambiguous() => {
            let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
            Err(failed(format!("job {name} may have been created, so look before you run it again: {error}")))
        }
        answer => Ok(StoredJob::new(group, answer.map_err(trying_to("create the job"))?)),
    }
}
