//! `run` and `rerun`: make a request from the flags, choose its pods, and launch it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    api::{
        names,
        page::{Outcome, Record},
    },
    plugin::{
        choice::{matches::Matches, selection},
        display::terminal::complain,
        failure::{Failure, Result, cannot},
        flags::{
            commands::{Launch, Rerun, Run},
            container::DEFAULT_IMAGE,
        },
        job::{
            launch::launch,
            manifest, recipe,
            request::{Request, fresh_name},
            stored::StoredJob,
        },
        session::Session,
    },
    text,
};

pub async fn run(mut session: Session, flags: Run) -> Result<()> {
    flags.container.check()?;
    let (request, matches) = match prepare(&mut session, &flags).await {
        Err(failure) if flags.recipe.recipe.is_none() && flags.pods.filename.is_none() => {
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
    let mut request = request(session, flags).await?;
    if request.has_recipe() {
        let changes = flags.container.apply_to_recipe(&mut request.spec)?;
        recipe::resolve(session, &mut request, flags.launch.local, changes).await?;
    } else {
        flags.container.apply(&mut request.spec, flags.pods.filename.is_some())?;
    }
    flags.launch.job.apply(&mut request.spec, flags.launch.local)?;
    let comparisons = flags.pods.comparisons();
    let matches = request.list_matches(session, comparisons).await?;
    if let Some(missing) = matches.missing().filter(|_| flags.pods.has_names()) {
        return Err(cannot(missing));
    }
    apply_share(&flags.launch, &mut request, &matches)?;
    if !comparisons.is_empty() {
        matches.require_seen("a selector with < or >")?;
        request.narrow_to(matches.names())?;
    }
    if !request.has_recipe() {
        choose_target(session, flags, &mut request, &matches)?;
    }
    Ok((request, matches))
}

fn apply_share(flags: &Launch, request: &mut Request, matches: &Matches) -> Result<()> {
    if flags.job.pace.has_share() {
        matches.require_seen("--replicas with a percentage")?;
    }
    flags.job.pace.apply_share(&mut request.spec, &matches.pods);
    Ok(())
}

fn choose_target(session: &Session, flags: &Run, request: &mut Request, matches: &Matches) -> Result<()> {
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
    Ok(())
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
    if request.has_recipe() {
        recipe::resolve(&session, &mut request, flags.launch.local, Default::default()).await?;
    }
    flags.launch.job.apply(&mut request.spec, flags.launch.local)?;
    request.inherit_process(false)?;
    let matches = request.list_matches(&session, &[]).await?;
    apply_share(&flags.launch, &mut request, &matches)?;
    launch(&session, request, &matches, &flags.launch).await
}

/// Starts from the manifest if there is one, and else from the plugin's defaults.
async fn request(session: &mut Session, flags: &Run) -> Result<Request> {
    let (pods, name, recipe) = (&flags.pods, flags.launch.name.as_deref(), flags.recipe.recipe.as_ref());
    let (metadata, mut spec) = match &pods.filename {
        Some(path) => manifest::read(path, name, session)?,
        None => {
            let mut spec = selection::by_labels(session, pods, recipe.is_some()).await?;
            if recipe.is_none() {
                spec["template"] = json!({"ephemeralContainers": [{"name": "ejob", "image": DEFAULT_IMAGE}]});
                spec["parallelism"] = 10.into();
            }
            let stem = recipe.filter(|it| names::subdomain(it).is_ok()).or(pods.workload.as_ref().map(|it| &it.name));
            (json!({"name": fresh_name(stem.map_or("run", String::as_str))}), spec)
        }
    };
    selection::narrow(session, &mut spec, pods)?;
    flags.recipe.apply(&mut spec)?;
    if spec["captureLogs"].is_null() && spec["recipe"].is_null() {
        spec["captureLogs"] = json!({});
    }
    Ok(Request::new(metadata, spec, name))
}
