//! `run` and `rerun`: from a request to its answers.

use std::collections::BTreeSet;

use serde_json::json;

use super::{
    cli::{Launch, Rerun, Run, View},
    dry_run,
    failure::{Result, cannot, trying_to},
    follow,
    interrupt::Interrupt,
    local,
    pods::Matches,
    request::Request,
    session::{NOT_INSTALLED, Session, StoredJob},
    show::{self, Report},
};
use crate::{
    api::{Group, page::Outcome, spec::MOST_POD_NAMES},
    executor::Verb,
    planner::Preview,
};

/// While we wait for a job, its TTL is at least this, or its results could go before they are read.
const SECONDS_TO_READ: u64 = 60;
pub const TRY_LOCAL: &str = "Add --local to run it from here, with your own rights and nothing installed";

pub async fn run(mut session: Session, flags: Run) -> Result<()> {
    let mut request = Request::new(&mut session, &flags.pods, flags.launch.name.as_deref()).await?;
    flags.container.apply(&mut request.spec, flags.pods.filename.is_some())?;
    flags.launch.limits.apply(&mut request.spec);
    let matches = Matches::list(&session, &request.without_inherit().parse()?).await?;
    if flags.container.wants_default_target() && flags.pods.filename.is_none() {
        request.spec["template"]["ephemeralContainers"][0]["targetContainerName"] = json!(matches.default_container()?);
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
        let results = session.report(&stored).await?.results;
        let names: BTreeSet<_> = results.iter().filter(|it| it.outcome == Outcome::Failed).map(|it| &it.pod).collect();
        match names.len() {
            0 => return Err(cannot(format!("no pod failed in job {}", flags.job))),
            1..=MOST_POD_NAMES => request.spec["podNames"] = json!(names),
            count => return Err(cannot(format!("{count} pods failed, and a job can name {MOST_POD_NAMES} at most"))),
        }
    }
    flags.launch.limits.apply(&mut request.spec);
    let matches = Matches::list(&session, &request.parse()?).await?;
    launch(&session, request, &matches, &flags.launch).await
}

async fn launch(session: &Session, request: Request, matches: &Matches, flags: &Launch) -> Result<()> {
    let job = request.unstored(&session.namespace)?;
    let spec = job.spec.clone().map_err(cannot)?;
    let preview = Preview::new(&spec, &matches.pods);
    let groups = if flags.local { Vec::new() } else { session.groups().await? };
    let group = groups.first().copied();
    if flags.dry_run.is_some() {
        return dry_run::show(session, &request, &job, &preview, group, flags).await;
    }
    dry_run::require_targets(&preview)?;
    let report = match group {
        _ if flags.local => local::run(session, job).await?,
        None => return Err(cannot(format!("{NOT_INSTALLED}. {TRY_LOCAL}"))),
        Some(group) if flags.detach => {
            let report = Report::new(&create(session, group, &request).await?.job, Vec::new(), false);
            return show::detached(&report, flags.output);
        }
        Some(group) => attend(session, group, request).await?,
    };
    show::report(&report, &View { failed: false, diff: flags.diff, output: flags.output })
}

async fn attend(session: &Session, group: Group, mut request: Request) -> Result<Report> {
    session.require("list", "ephemeraljobresults.ejob.dev", "to see the answers").await?;
    session.require("watch", &format!("ephemeraljobs.{}", group.name()), "to follow the job").await?;
    let mut short_ttls = serde_json::Map::new();
    for field in ["ttlSecondsAfterFinished", "ttlSecondsAfterFailed"] {
        if request.spec[field].as_u64().is_some_and(|seconds| seconds < SECONDS_TO_READ) {
            short_ttls.insert(field.into(), std::mem::replace(&mut request.spec[field], SECONDS_TO_READ.into()));
        }
    }
    let mut interrupt = Interrupt::catch(false)?;
    let created = create(session, group, &request).await?;
    let finished = follow::own_job(session, created, &mut interrupt).await?;
    let report = session.report(&finished).await?;
    if !short_ttls.is_empty() {
        // If this fails, the job goes within the minute.
        _ = session.edit(&finished, short_ttls.into()).await;
    }
    Ok(report)
}

async fn create(session: &Session, group: Group, request: &Request) -> Result<StoredJob> {
    let path = format!("{}?fieldValidation=Strict", session.jobs_path(group));
    let mut manifest = request.manifest(group, &session.namespace);
    let mut answer = session.cluster.write(Verb::Create, &path, &manifest).await;
    if answer.as_ref().is_err_and(|error| error.is_conflict()) && !request.name_is_given {
        manifest["metadata"]["name"] = request.another_name().into();
        answer = session.cluster.write(Verb::Create, &path, &manifest).await;
    }
    match answer {
        Err(error) if error.is_ambiguous() => {
            let name = manifest["metadata"]["name"].as_str().unwrap_or_default();
            Err(trying_to(&format!("tell whether job {name} was created; look before you run it again"))(error))
        }
        answer => Ok(StoredJob::new(group, answer.map_err(trying_to("create the job"))?)),
    }
}
