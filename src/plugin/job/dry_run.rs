//! `--dry-run`: which pods would be entered, and whether the server would allow it.

use std::io::Write;

use futures::{StreamExt, stream};
use kube::api::PostParams;

use super::{
    older_release,
    request::Request,
    stored::{self, NOT_INSTALLED, TRY_LOCAL},
};
use crate::{
    api::{Group, error::ApiError, job::Job, namespaces::qualified, pod::Pod},
    executor,
    planner::{Preview, SkipReason, target},
    plugin::{
        choice::matches::{Matches, require_targets},
        display::{
            formats::Format,
            progress::Progress,
            terminal::{self, cell, one_line},
        },
        failure::{Result, cannot, failed, trying_to},
        flags::commands::Launch,
        session::Session,
    },
    text,
};

const AT_ONCE: usize = 16;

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
    let progress = Progress::new(&job.id.name);
    progress.say("asking the server about each pod");
    // The operator would enter the pods for a recipe's user, who may be unable even to ask.
    let may_ask = !request.has_recipe() || flags.local || session.may("patch", "pods/ephemeralcontainers", "").await?;
    let rehearse = async |pod| match may_ask {
        true => executor::rehearse(session.cluster.clone(), job.id.clone(), &spec, pod).await,
        false => Ok(()),
    };
    let answers: Vec<_> = stream::iter(&preview.targets).map(|pod| rehearse(pod)).buffered(AT_ONCE).collect().await;
    drop(progress);
    let name = |pod: &Pod| qualified(if session.scope().is_some() { "" } else { &pod.namespace }, &pod.name);
    terminal::print(|out| match flags.output.and_then(Format::manifest_writer) {
        Some(write) => write(out, &manifest),
        None if !matches.are_seen => Ok(()),
        None => table(out, name, |pod| target::notes(&spec, pod), true, preview, &answers),
    })?;

    if matches.are_seen {
        require_targets(preview)?;
    }
    if !matches.are_seen || !may_ask {
        terminal::complain(
            "Note: with your rights, the server can be asked only about the job, and not about each pod.",
        );
    }
    let mut errors = answers.iter().filter_map(|answer| answer.as_ref().err());
    if let Some(error) = errors.clone().find(|it| !it.is_refusal() || it.is_from_rbac()) {
        return Err(trying_to("ask whether the container would be admitted")(error.clone()));
    }
    match group {
        Some(_) => refusal.map_or(Ok(()), Err).map_err(trying_to("create this job"))?,
        None if flags.local => {}
        None => terminal::complain(&format!("Note: {NOT_INSTALLED}. {TRY_LOCAL}.")),
    }
    let skipped = preview.skipped.iter().filter(|(pod, _)| !pod.is_leaving()).count() as u32;
    match errors.next() {
        Some(first) => {
            Err(failed(format!("{} would refuse the container: {}", text::pods(errors.count() as u32 + 1), why(first))))
        }
        None if spec.requires_all() && skipped > 0 => {
            Err(failed(format!("{} would be skipped, and all are required", text::pods(skipped))))
        }
        None => Ok(()),
    }
}

async fn job_refusal(session: &Session, group: Option<Group>, request: &Request) -> Option<ApiError> {
    let params = PostParams { dry_run: true, ..PostParams::default() };
    let manifest = request.manifest(group?, session.scope());
    let answer = session.cluster.write(stored::jobs(session, group?).create_with(&params, &manifest).strict()).await;
    answer.err().filter(|error| request.name_is_given || !error.is_conflict())
}

fn why(error: &ApiError) -> String {
    one_line(&text::without_echo(&error.message), 1000)
}

pub fn table(
    out: &mut dyn Write,
    name: impl Fn(&Pod) -> String,
    notes: impl Fn(&Pod) -> Vec<String>,
    awaits: bool,
    preview: &Preview,
    answers: &[std::result::Result<(), ApiError>],
) -> std::io::Result<()> {
    let mut table = tabwriter::TabWriter::new(out).padding(3);
    writeln!(table, "ORDER\tPOD\tNODE\tWOULD BE")?;
    let entered = |pod| one_line(&[vec!["entered".into()], notes(pod)].concat().join("; "), 1000);
    let targets = preview.targets.iter().zip(answers).enumerate().map(|(index, (pod, answer))| {
        let fate = answer.as_ref().map_or_else(|error| format!("refused: {}", why(error)), |()| entered(pod));
        ((index + 1).to_string(), pod, fate)
    });
    let beyond = preview.beyond_replicas.iter().map(|pod| ("-".into(), pod, "left out: beyond --replicas".into()));
    let skipped = preview.skipped.iter().map(|(pod, reason)| {
        let verb = if awaits && *reason == SkipReason::NotRunning { "awaited, then skipped" } else { "skipped" };
        ("-".into(), pod, format!("{verb} ({}): {}", reason.name(), one_line(&reason.explain(pod), 1000)))
    });
    for (order, pod, fate) in targets.chain(beyond).chain(skipped) {
        writeln!(table, "{order}\t{}\t{}\t{fate}", one_line(&name(pod), 600), cell(&pod.node))?;
    }
    table.flush()
}
