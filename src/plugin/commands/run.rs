//! `run` and `rerun`: make a request from the flags, choose its pods, and launch it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    api::page::{Outcome, Record},
    plugin::{
        choice::selection,
        display::terminal::complain,
        failure::{Result, cannot},
        flags::{
            commands::{Rerun, Run},
            container::DEFAULT_IMAGE,
            pods::PodFlags,
        },
        job::{
            launch::launch,
            manifest,
            request::{Request, fresh_name},
            stored::StoredJob,
        },
        session::Session,
    },
    text,
};

pub async fn run(mut session: Session, flags: Run) -> Result<()> {
    flags.container.check()?;
    let mut request = request(&mut session, &flags.pods, flags.launch.name.as_deref()).await?;
    flags.container.apply(&mut request.spec, flags.pods.filename.is_some())?;
    flags.launch.job.apply(&mut request.spec, flags.launch.local)?;
    let comparisons = flags.pods.comparisons();
    let matches = request.list_matches(&session, comparisons).await?;
    if let Some(missing) = matches.missing().filter(|_| flags.pods.has_names()) {
        return Err(cannot(missing));
    }
    flags.launch.job.pace.apply_share(&mut request.spec, &matches.pods);
    if !comparisons.is_empty() {
        request.narrow_to(matches.names())?;
    }
    if flags.container.needs_a_user(&request.spec) {
        let note = "Note: busybox runs as root, so under --profile restricted it starts only in pods that set \
            runAsUser. For others, add --inherit User or --run-as-user.";
        complain(note);
    }
    let defaults = matches.default_containers();
    if flags.container.wants_default_target() && flags.pods.filename.is_none() {
        // Where one name serves, an operator of the first release can run the job too.
        match defaults.len() > 1 || session.scope().is_none() {
            true => request.spec["defaultTarget"] = true.into(),
            false => {
                request.spec["template"]["ephemeralContainers"][0]["targetContainerName"] = json!(defaults.first())
            }
        }
    } else if flags.container.wants_no_target() {
        request.spec["defaultTarget"] = Value::Null;
    }
    if !defaults.is_empty() {
        request.inherit_process(flags.container.runs_a_script())?;
    }
    launch(&session, request, &matches, &flags.launch).await
}

pub async fn rerun(mut session: Session, flags: Rerun) -> Result<()> {
    let stored = StoredJob::find(&session, &flags.job).await?;
    if !stored.job.status.is_finished() {
        return Err(cannot(format!("job {} has not finished; wait for it or cancel it first", flags.job)));
    }
    session.namespace.clone_from(&stored.job.id.namespace);
    let mut request = Request::again(&stored, flags.launch.name.as_deref());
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
    flags.launch.job.apply(&mut request.spec, flags.launch.local)?;
    request.inherit_process(false)?;
    let matches = request.list_matches(&session, &[]).await?;
    flags.launch.job.pace.apply_share(&mut request.spec, &matches.pods);
    launch(&session, request, &matches, &flags.launch).await
}

/// Starts from the manifest if there is one, and else from the plugin's defaults.
async fn request(session: &mut Session, flags: &PodFlags, name: Option<&str>) -> Result<Request> {
    let (metadata, mut spec) = match &flags.filename {
        Some(path) => manifest::read(path, name, session)?,
        None => {
            let mut spec = selection::by_labels(session, flags).await?;
            spec["template"] = json!({"ephemeralContainers": [{"name": "ejob", "image": DEFAULT_IMAGE}]});
            spec["parallelism"] = 10.into();
            (json!({"name": fresh_name(flags.workload.as_ref().map_or("run", |it| &it.name))}), spec)
        }
    };
    selection::narrow(session, &mut spec, flags)?;
    if spec["captureLogs"].is_null() {
        spec["captureLogs"] = json!({});
    }
    Ok(Request::new(metadata, spec, name))
}
