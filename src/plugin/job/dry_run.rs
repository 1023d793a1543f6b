//! `run --dry-run`: whether the server would take the job, and what the job would do.

use kube::api::PostParams;

use super::{
    older_release,
    request::Request,
    stored::{self, NOT_INSTALLED, TRY_LOCAL},
};
use crate::{
    api::{Group, error::ApiError, job::Job, pod::Pod},
    executor,
    planner::{Preview, Reach, reach, target},
    plugin::{
        choice::matches::Matches,
        display::terminal,
        dry_run::{self, DryRun},
        failure::{Result, cannot, trying_to},
        flags::run::Launch,
        session::Session,
    },
};

/// `group` is None if ejob is not installed, or not to be used.
pub async fn show(
    session: &Session,
    request: &mut Request,
    job: &Job,
    matches: &Matches,
    preview: &Preview,
    group: Option<Group>,
    flags: &Launch,
) -> Result<()> {
    let mut refusal = job_refusal(session, group, request).await;
    if refusal.as_ref().is_some_and(|error| older_release::is_too_new(request, error)) {
        older_release::make_do(request, matches)?;
        refusal = job_refusal(session, group, request).await;
    }
    let manifest = request.manifest(group.or(session.api_group).unwrap_or_default(), session.scope());
    let spec = job.spec.clone().map_err(cannot)?;
    // The operator would enter the pods for a recipe's user, who may be unable even to ask.
    let may_ask = !request.has_recipe() || flags.local || session.may("patch", "pods/ephemeralcontainers", "").await?;
    let rehearse = async |pod: &Pod| match may_ask {
        true => executor::rehearse(&session.cluster, &job.id.uid, &spec, pod).await,
        false => Ok(()),
    };
    let dry_run = DryRun::new(preview, rehearse).await;
    let reach = Reach::from(&*spec);
    let notes = |pod: &Pod| [Vec::from_iter(reach::preview(reach, pod)), target::notes(&spec, pod)].concat();
    let rows = dry_run.rows(|pod| ("", if session.scope().is_some() { "" } else { &pod.namespace }), notes);
    dry_run::print(&rows, &manifest, flags.output, true)?;

    if matches.are_seen {
        dry_run.require_answers()?;
    }
    if !matches.are_seen || !may_ask {
        terminal::complain(
            "Note: with your rights, the server can be asked only about the job, and not about each pod.",
        );
    }
    match group {
        Some(_) => refusal.map_or(Ok(()), Err).map_err(trying_to("create this job"))?,
        None if flags.local => {}
        None => terminal::complain(&format!("Note: {NOT_INSTALLED}. {TRY_LOCAL}.")),
    }
    dry_run.verdict(spec.requires_all(), reach)
}

async fn job_refusal(session: &Session, group: Option<Group>, request: &Request) -> Option<ApiError> {
    let params = PostParams { dry_run: true, ..PostParams::default() };
    let manifest = request.manifest(group?, session.scope());
    let answer = session.cluster.write(stored::jobs(session, group?).create_with(&params, &manifest).strict()).await;
    answer.err().filter(|error| request.name_is_given || !error.is_conflict())
}
