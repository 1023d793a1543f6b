//! `exec --files`: a second shell makes the folder before the command, and fetches what is in it afterwards. The folder goes
//! when that shell does, so also when the plugin is killed.

use std::{io, path::Path};

use super::{
    live::EntryError,
    outcome::{Answer, NOT_SAVED},
    remote::Location,
    underway::Halt,
    visit::Visit,
};
use crate::{
    api::{
        error::ApiError,
        files::{FILES_NOT_COLLECTED, FOLDER_ENV, Files},
        notes,
        page::Outcome,
    },
    planner::{Ending, FileRoom, Manifest, choose, problem, runtime_errors::names_a_missing_executable},
    transfer::{
        collect::{
            FileCopy, Keeper, NotCopied,
            home::{self, NoHome, as_error},
        },
        held_shell::HeldShell,
    },
};

/// Makes the folder, and gives its path to the command that is to run at this location.
pub async fn prepare(visit: &Visit<'_>, location: &mut Location) -> Result<(), EntryError> {
    let (pod, is_toolbox) = (&visit.pod, location.setting.is_toolbox);
    let mut shell =
        HeldShell::open(&location.cluster, pod, &location.container).await.map_err(EntryError::Retryable)?;
    match home::prepare(&mut shell).await {
        Err(error) if names_a_missing_executable(&error.message) => {
            return Err(Answer::missing(pod, "sh", is_toolbox).into());
        }
        prepared => prepared.map_err(EntryError::Retryable)?,
    }
    let folder = match home::make(&mut shell).await {
        Ok(folder) => folder,
        Err(NoHome::Cut(error)) => return Err(EntryError::Retryable(error)),
        Err(NoHome::Missing(program)) => return Err(Answer::missing(pod, &program, is_toolbox).into()),
        Err(NoHome::NotWritable) => {
            let way_out = if is_toolbox { "Choose another --image" } else { "With --image, a toolbox has room" };
            let why = format!("files need /var/tmp, /tmp or / to be writable, and not a volume. {way_out}");
            return Err(Answer::not_started(pod, FILES_NOT_COLLECTED, &why).into());
        }
    };
    location.setting.variables.push((FOLDER_ENV.into(), folder));
    visit.files_shell.replace(Some(shell));
    Ok(())
}

/// Fetches the files of a command that has given this answer.
pub async fn collect(visit: &Visit<'_>, files: Files, folder: &Path, mut answer: Answer) -> Answer {
    let Some(mut shell) = visit.files_shell.take() else { return answer };
    if answer.record.containers.iter().all(|it| !it.has_started()) {
        return answer;
    }
    let keeper = match visit.path() {
        Ok(below) => Keeper::Folder(folder.join(below)),
        Err(error) => return Answer::failed(&visit.pod, NOT_SAVED, &error.to_string()),
    };
    let mut manifest = Manifest::default();
    let fetched = tokio::select! {
        biased;
        Halt(_, why) = visit.aborted() => Err(ApiError::unanswered(why)),
        fetched = fetch(&mut shell, files, &keeper, &mut manifest) => fetched,
    };
    match fetched {
        Ok(()) if home::remove(&mut shell).await => {}
        Ok(()) => answer = answer.warning_once("the folder of $EJOB_FILES could not be removed from the container"),
        Err(error) => manifest.problems.insert(0, problem("the rest of the folder", &error.message)),
    }
    shell.close().await;
    if let Some(not_kept) = manifest.what_was_not_kept() {
        let record = &mut answer.record;
        record.message = if record.message.is_empty() { not_kept } else { notes::join(&not_kept, &record.message) };
        // A command that was stopped or cut off keeps that as its reason.
        if record.stopped.is_none() {
            (record.outcome, record.reason, answer.ending) =
                (Outcome::Failed, FILES_NOT_COLLECTED.into(), Ending::Failed);
        }
    }
    answer.record.files = manifest.files;
    answer
}

async fn fetch(shell: &mut HeldShell, files: Files, keeper: &Keeper, manifest: &mut Manifest) -> Result<(), ApiError> {
    let not_saved = |error: io::Error| ApiError::unanswered(error.to_string());
    let listing = home::list(shell, "").await?;
    let choice = choose(vec![listing], FileRoom { of_pod: files, of_job: None }, |_| String::new());
    manifest.problems = choice.problems;
    for file in choice.files {
        let mut copy = FileCopy::new(file.clone(), keeper.begin(&file).await.map_err(not_saved)?);
        match copy.carry_on(shell).await {
            Ok(()) => manifest.files.push(copy.finish().await.map_err(not_saved)?),
            Err(NotCopied::Flawed(why)) => manifest.problems.push(problem(&file.name, &why)),
            Err(NotCopied::Cut(cut)) => return Err(as_error(cut)),
        }
    }
    Ok(())
}
