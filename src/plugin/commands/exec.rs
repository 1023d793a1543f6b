//! `exec`: one command in each pod's own container, or in its toolbox.

use std::{
    cell::RefCell,
    fs::File,
    io::{self, Seek},
    os::fd::AsFd,
    path::Path,
};

use bytes::Bytes;

use crate::{
    api::{
        limits::Count,
        page::{EndReason, Outcome, Record},
    },
    plugin::{
        connection::ConnectionFlags,
        display::{
            formats::{self, Format},
            progress::Progress,
            report::Report,
            terminal::complain,
        },
        exec::{
            execution::{Execution, Intent},
            files, input,
            outcome::NOT_SAVED,
            output::Outputs,
            profiling, question,
            recipe::OutputUse,
            retry,
            sampling::Sampling,
            scripts::Task,
            sweep::Sweep,
            visit::Visit,
        },
        failure::{Result, cannot},
        flags::{exec::Exec, files::warn_if_unset},
        interrupt::Interrupt,
    },
    text::pods,
};

pub async fn exec(connection: &ConnectionFlags, flags: Exec) -> Result<()> {
    if flags.tty {
        return Err(cannot("one terminal cannot serve many pods. For a prompt, use: kubectl ejob shell"));
    }
    if flags.stdin && flags.command.reads_stdin() {
        return Err(cannot("standard input can be the script or the command's input, but not both"));
    }
    let (view, draws) = (&flags.answers.view, flags.answers.view.output == Some(Format::Flamegraph));
    view.check()?;
    view.refuse_graph([("--repeat", flags.repeat.repeat.is_some()), ("--dry-run", flags.fleet.dry_run.is_given())])?;
    let (invocation, fleet) = (flags.command.invocation()?, &flags.fleet);
    let mut work = flags.recipe.work(fleet.container.target()).map_or_else(|| fleet.work(), Ok)?;
    flags.recipe.set_parameters(&mut work)?;
    if invocation.words.is_empty() && work.recipe().is_none() {
        return Err(cannot("no command: put it after --, as in: kubectl ejob exec -l app=web -- ps"));
    }
    work.refuse_beside_recipe([("--env", !fleet.container.env.is_empty())])?;
    flags.answers.view.warn_of_earlier_name();
    if flags.command.is_a_script() {
        fleet.container.warn_of_names_that_sh_drops();
    }
    let input = if flags.stdin { input::from_stdin()? } else { Bytes::new() };
    if !flags.stdin && !flags.command.reads_stdin() && has_unread_file_as_input() {
        complain("Warning: the file on standard input is not sent without -i, so the command gets no input.");
    }
    let output = match (&flags.output_dir, flags.repeat.repeat) {
        (Some(_), _) => OutputUse::File,
        (None, Some(_)) => OutputUse::Samples,
        (None, None) => OutputUse::Shown,
    };
    if flags.recipe.recipe.is_some() && flags.repeat.repeat.is_some() && flags.output_dir.is_some() {
        complain(
            "Warning: with --output-dir, a recipe such as jvm-threads prints its raw form, whose samples cannot be \
             compared. To see what is stuck, leave --output-dir out.",
        );
    }
    let files = flags.files.over(None);
    warn_if_unset(&invocation, files);
    let intent = Intent { name: "exec", plan: fleet.plan(work)?, invocation, output, files, moves_files: false };
    let execution = &Execution::prepare(connection, fleet, intent).await?;
    let files = execution.files.map(|files| folder_for_files(&flags).map(|folder| (files, folder))).transpose()?;
    if fleet.dry_run.is_given() {
        return execution.dry_run(flags.answers.view.output).await;
    }
    let limits = execution.limits.for_scheduler();
    execution.allow_open_files(limits.parallelism, if files.is_some() { 6 } else { 4 }, "lower --parallelism")?;
    // A recipe ends by itself, and may have a ceiling.
    if flags.follow
        && flags.recipe.recipe.is_none()
        && flags.repeat.repeat.is_none()
        && execution.preview.targets.len() > limits.parallelism
    {
        let (at_once, all) = (limits.parallelism, execution.preview.targets.len());
        complain(&format!(
            "Note: {at_once} of the {all} pods run at once. For a command that does not end, add --parallelism {all}."
        ));
    }
    let most_at_once = execution.limits.ceilings.parallelism.map(Count::get);
    flags.repeat.note_if_spread_over_time(execution.preview.targets.len(), limits.parallelism, most_at_once);
    let outputs = &match draws || flags.repeat.repeat.is_some() {
        true => Outputs::for_reading(flags.output_dir.clone(), flags.follow)?,
        false => Outputs::new(flags.answers.tail_bytes, flags.output_dir.clone(), flags.follow)?,
    };
    let (task, mut interrupt) =
        (&Task::Command { invocation: execution.invocation.clone(), input }, Interrupt::catch(true)?);
    let progress = if flags.follow { Progress::without_bar() } else { Progress::new("exec") };
    let (sweep, shown) = (Sweep::new(execution, limits), Outputs::new(flags.answers.tail_bytes, None, false)?);
    let mut report = if let Some(count) = flags.repeat.repeat {
        let sampling = Sampling {
            task: Task::Repeated(execution.invocation.clone()),
            count,
            every: flags.repeat.every,
            whole: outputs,
            shown,
            keeps_samples: view.output.is_some_and(|format| format != Format::Wide),
            series: RefCell::default(),
        };
        let report = sweep.run(progress, interrupt.first(), async |visit| sampling.take(visit).await).await?;
        Report { series: Some(sampling.series.take()), ..report }
    } else if draws {
        let profiles = RefCell::default();
        let ask = async |visit: &Visit| {
            profiling::take_stacks(visit, question::exec(visit, task, outputs).await, &profiles, &shown)
        };
        let report = sweep.run(progress, interrupt.first(), ask).await?;
        Report { profiles: Some(profiles.take()), ..report }
    } else if let Some((files, folder)) = files {
        let ask = async |visit: &Visit| {
            files::collect(visit, files, folder, question::exec(visit, task, outputs).await).await
        };
        Report { files_folder: Some(folder.into()), ..sweep.run(progress, interrupt.first(), ask).await? }
    } else {
        sweep.run(progress, interrupt.first(), async |visit| question::exec(visit, task, outputs).await).await?
    };
    report.reading = flags.answers.reading.clone();
    drop(interrupt);
    if outputs.is_unwanted() && was_only_cut_off(&report) {
        if let count @ 1.. = report.not_reached() {
            complain(&format!("Note: the output was closed before the command had run in {}.", pods(count)));
        }
        return Ok(());
    }
    let closed = outputs.close();
    for note in closed.iter().flatten() {
        complain(note);
    }
    // The lines have been shown, so only what went wrong is left to say.
    let shown = match flags.follow {
        true => formats::show_problems(&report),
        false => formats::show(&report, &flags.answers.view),
    };
    shown.map_err(|failure| retry::with_hint(failure, execution, &fleet.pods, &report))?;
    closed?;
    Ok(())
}

/// Where the files go, for a command that leaves some.
fn folder_for_files(flags: &Exec) -> Result<&Path> {
    flags.answers.view.refuse_graph([("files", true)])?;
    if flags.repeat.repeat.is_some() {
        return Err(cannot("--repeat cannot be used with files, since each sample would write the same ones"));
    }
    flags.output_dir.as_deref().ok_or_else(|| cannot("exec stores nothing, so the files need --output-dir FOLDER"))
}

/// Whether nothing has gone wrong but that the commands were stopped, for lack of a reader. A pod or a cluster that could
/// not be asked would have failed the run anyway.
fn was_only_cut_off(report: &Report) -> bool {
    let is_cut_off = |record: &Record| [NOT_SAVED, EndReason::Cancelled.name()].contains(&&*record.reason);
    let is_fine = |record: &Record| match record.outcome {
        Outcome::Succeeded => true,
        Outcome::Failed => is_cut_off(record) && record.stopped != Some(false),
        Outcome::Skipped => report.allows_skipped || !record.is_of_a_live_pod_that_was_skipped(),
    };
    let needs_every_answer = report.requires_all || report.reading.expect_same;
    !needs_every_answer && report.unreachable.is_empty() && report.results.iter().all(is_fine)
}

/// In a `while read` loop, the shell has read some of the file, which is then not meant for the command.
fn has_unread_file_as_input() -> bool {
    let Ok(mut input) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else { return false };
    input.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) && input.stream_position().is_ok_and(|it| it == 0)
}
