//! Takes a request to its answers: as a dry run, from here, or by handing it to the operator.

use std::time::Duration;

use futures::FutureExt;
use serde_json::json;

use super::{
    download::download,
    dry_run, local, older_release,
    request::Request,
    stored::{self, NOT_INSTALLED, StoredJob, TRY_LOCAL},
    watch::{self, Followed},
};
use crate::{
    api::{self, Group, full_name, job::Job, limits::Count, spec::Spec, status::MATCHED_EMPTY},
    planner::Preview,
    plugin::{
        choice::matches::{Matches, named_in_vain, require_targets},
        display::{
            formats,
            report::{Origin, Report},
            terminal::complain,
        },
        failure::{Result, cannot, failed, trying_to},
        flags::run::Launch,
        interrupt::Interrupt,
        plan::job::{JobOptions, without_nulls},
        session::Session,
    },
    text,
    transfer::collect::LocalFolder,
};

/// While we wait for a job, its TTL is at least this, or its results could go before they are read.
const SECONDS_TO_READ: Count = Count(60);
/// This is long enough for a standby to replace a leader that was killed.
const TAKEN_UP_WITHIN: Duration = Duration::from_secs(20);
/// An operator that is running takes a job up within this time.
const ANSWERS_WITHIN: Duration = Duration::from_secs(5);

pub async fn launch(session: &Session, mut request: Request, matches: &Matches, flags: &Launch) -> Result<()> {
    if let Some(missing) = matches.missing() {
        complain(&format!("Note: {missing}."));
    }
    let job = request.unstored(&session.namespace)?;
    let spec = job.spec.clone().map_err(cannot)?;
    let preview = Preview::new(&spec, &matches.pods);
    let groups = if flags.local { Vec::new() } else { stored::groups_to_create_in(session).await? };
    if flags.dry_run.is_given() {
        return dry_run::show(session, &mut request, &job, matches, &preview, groups.first().copied(), flags).await;
    }
    if matches.are_seen {
        require_targets(&preview)?;
    }
    let mut folder = folder_for_files(&spec, flags)?;
    if spec.paused && !flags.detach && !flags.local {
        complain(&format!("Note: the job is paused, and waits for: kubectl ejob resume {}", job.id.as_arguments()));
    }
    if !groups.is_empty()
        && let Some(author) = session.user_name().await
    {
        request.sign(author);
    }
    let has_picked_target = request.has_picked_target || spec.picks_one_target();
    let mut saved = Ok(());
    let mut report = match groups[..] {
        _ if flags.local => {
            local::run(session, job, flags.job.local_tail_bytes(&request.spec.options), folder.take()).await?
        }
        [] => return Err(cannot(format!("{NOT_INSTALLED}. {TRY_LOCAL}"))),
        _ if flags.detach => {
            let created = match groups[..] {
                [group] => leave(session, group, &mut request, matches).await?,
                _ => hand_over(session, &groups, &mut request, matches, watch::is_taken_up).await?,
            };
            let shown = formats::show_detached(&Report::without_results(&created.job), flags.output);
            return shown.map_err(watch::lost_sight_of(&created.job.id));
        }
        _ => {
            let (job, report) = attend(session, &groups, request, matches).await?;
            if let Some(folder) = folder.filter(|_| report.results.iter().any(|it| !it.files.is_empty())) {
                saved = download(session, &job, &Vec::from_iter(&report.results), &folder).await;
            }
            report.noting(&spec, &matches.pods)
        }
    };
    report.files_folder = flags.output_dir.clone().filter(|_| saved.is_ok());
    (report.reading, report.traits) = (flags.reading.clone(), matches.traits.clone());
    report.has_picked_target = has_picked_target;
    let shown = formats::show(&report, &flags.view());
    if let Err(failure) = saved {
        return Err(failed(
            shown.err().map_or(failure.message.clone(), |own| format!("{}; {}", own.message, failure.message)),
        ));
    }
    // The command has run, so a full disk must not read as "could not run".
    shown.map_err(|failure| match &report.origin {
        Origin::Stored(id) => watch::lost_sight_of(id)(failure),
        Origin::Local | Origin::Exec | Origin::Shell => failed(failure.message),
    })?;
    let was_cut_short = spec.replicas.is_some_and(|most| report.results.len() >= most.get());
    let found = report.results.iter().map(|it| [&*it.namespace, &*it.pod, &*it.node]);
    let Some(what) = named_in_vain(&spec, found).filter(|_| !was_cut_short) else { return Ok(()) };
    if !matches.are_seen {
        // Names that could not be looked up beforehand may have been mistyped.
        return Err(failed(text::line(&format!("no pod that the job may enter is {what}"), 500)));
    }
    // A job forgets a pod that goes before its turn, since another may take its place. None can for a pod that was named.
    if matches.missing().is_none() {
        complain(&text::line(
            &format!("Warning: no pod {what} was asked. It went or stopped matching before its turn."),
            500,
        ));
    }
    Ok(())
}

/// Where the job's files are to be saved. A recipe that the user may not read may have files too.
fn folder_for_files(spec: &Spec, flags: &Launch) -> Result<Option<LocalFolder>> {
    match (&flags.output_dir, spec.files) {
        (None, Some(_)) if flags.local => Err(cannot("--local stores nothing, so the files need --output-dir FOLDER")),
        (None, _) => Ok(None),
        (Some(_), None) if spec.recipe.is_none() => Err(cannot(
            "--output-dir is for a job's files, so it needs --files. For the output, use: kubectl ejob logs JOB --output-dir",
        )),
        (Some(folder), _) => Ok(Some(LocalFolder::open(folder)?)),
    }
}

/// Creates the job, waits until it has finished, and reads its results.
async fn attend(session: &Session, groups: &[Group], mut request: Request, matches: &Matches) -> Result<(Job, Report)> {
    session.require("list", &full_name(&api::pages_in(session.scope())), "to see the answers").await?;
    let lengthen =
        |ttl: &mut Option<Count>| ttl.filter(|it| *it < SECONDS_TO_READ).inspect(|_| *ttl = Some(SECONDS_TO_READ));
    let short_ttls = JobOptions {
        ttl_seconds_after_finished: lengthen(&mut request.spec.options.ttl_seconds_after_finished),
        ttl_seconds_after_failed: lengthen(&mut request.spec.options.ttl_seconds_after_failed),
        ..JobOptions::default()
    };
    let until: fn(&Job) -> bool = match matches.are_seen {
        true => |job| job.status.is_finished(),
        false => |job| job.status.is_finished() || job.status.condition(MATCHED_EMPTY).is_some(),
    };
    let finished = give_up_waiting(session, hand_over(session, groups, &mut request, matches, until).await?).await?;
    let report = finished.report(session).await.map_err(watch::lost_sight_of(&finished.job.id))?;
    let has_short_ttl = short_ttls.ttl_seconds_after_finished.or(short_ttls.ttl_seconds_after_failed).is_some();
    // Files would go with the job before they could be downloaded.
    if has_short_ttl && report.results.iter().all(|it| it.files.is_empty()) {
        // If this fails, the job goes within the minute.
        _ = finished.edit(session, without_nulls(json!(short_ttls))).await;
    }
    Ok((finished.job, report))
}

/// A job that has no pod to enter would wait for one, which is not what somebody at a terminal wants. Its author could
/// not see that beforehand.
async fn give_up_waiting(session: &Session, stored: StoredJob) -> Result<StoredJob> {
    let why = stored.job.status.condition(MATCHED_EMPTY).filter(|_| !stored.job.status.is_finished());
    let (Some(why), id) = (why.map(|it| it.message.clone()), stored.job.id.clone()) else { return Ok(stored) };
    let cancelled = stored.edit(session, json!({"cancel": true})).await.map_err(trying_to("cancel it"));
    cancelled.map_err(watch::lost_sight_of(&id))?;
    let ended = watch::any_job(session, stored).await.map_err(watch::lost_sight_of(&id))?;
    // A pod may have come in the last moment.
    if ended.job.status.matched == 0 { Err(cannot(why)) } else { Ok(ended) }
}

/// Creates the job in each group in turn until an operator takes it up, and follows it until `until` holds. A change of
/// API group leaves the old definition behind, and only trying shows which one has an operator.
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
        match session.require("watch", &full_name(&group.jobs_in(session.scope())), "to follow the job").await {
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
            match watch::own_job(session, created, patience, until, &mut interrupt).await? {
                Followed::Job(stored) if was_too_new(session, &stored, request, matches).await? => {}
                followed @ (Followed::Job(_) | Followed::Withdrawn(_)) => break followed,
            }
        };
        match followed {
            Followed::Job(job) => return Ok(*job),
            Followed::Withdrawn(fate) => {
                let scope = match session.scope() {
                    Some(namespace) => format!("namespace {namespace} and --api-group {}", group.name()),
                    None => "all namespaces, and new enough for ClusterEphemeralJob".into(),
                };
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
        if !older_release::may_be_too_new(request) {
            return Ok(created);
        }
        match watch::taken_up(session, &created, ANSWERS_WITHIN).await {
            Some(stored) if was_too_new(session, &stored, request, matches).await? => {}
            Some(_) => return Ok(created),
            None => {
                complain("no operator has taken the job up yet; one that is older than this plugin will fail it");
                return Ok(created);
            }
        }
    }
}

/// If the operator was too old for the job, this deletes the job and changes the request for another try.
async fn was_too_new(session: &Session, stored: &StoredJob, request: &mut Request, matches: &Matches) -> Result<bool> {
    if !older_release::has_failed_as_too_new(request, &stored.job) {
        return Ok(false);
    }
    // If this fails, the job goes with its TTL.
    _ = session.cluster.write(stored.delete(None)).await;
    older_release::make_do(request, matches).map(|()| true)
}

async fn create(session: &Session, group: Group, request: &mut Request, matches: &Matches) -> Result<StoredJob> {
    let send = async |request: &Request| {
        let manifest = request.manifest(group, session.scope());
        session.cluster.call(stored::jobs(session, group).create(&manifest).strict()).await
    };
    let mut answer = send(request).await;
    if answer.as_ref().is_err_and(|error| older_release::is_too_new(request, error)) {
        older_release::make_do(request, matches)?;
        answer = send(request).await;
    }
    if answer.as_ref().is_err_and(|error| error.is_conflict()) && !request.name_is_given {
        request.take_another_name();
        answer = send(request).await;
    }
    match answer {
        Err(error) if error.is_ambiguous() => Err(failed(format!(
            "job {} may have been created, so look before you run it again: {error}",
            request.name()
        ))),
        answer => Ok(StoredJob::new(group, answer.map_err(trying_to("create the job"))?)),
    }
}
