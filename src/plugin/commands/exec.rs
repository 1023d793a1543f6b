//! `exec`: one command in each pod's own container, or in its toolbox.

use std::{
    fs::File,
    io::{self, Seek},
    os::fd::AsFd,
};

use bytes::Bytes;

use crate::{
    api::page::{EndReason, Outcome, Record},
    plugin::{
        connection::ConnectionFlags,
        display::{formats, progress::Progress, report::Report, terminal::complain},
        exec::{
            execution::{Execution, Intent},
            input,
            outcome::NOT_SAVED,
            output::Outputs,
            question, retry,
            scripts::Task,
            sweep::Sweep,
        },
        failure::{Result, cannot},
        flags::exec::Exec,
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
    let (plan, writes_files) = (fleet.plan(work)?, flags.output_dir.is_some());
    let intent = Intent { name: "exec", plan, invocation, writes_files, moves_files: false };
    let execution = &Execution::prepare(connection, fleet, intent).await?;
    if fleet.dry_run.is_given() {
        return execution.dry_run(flags.answers.view.output).await;
    }
    let limits = execution.limits.for_scheduler();
    execution.allow_open_files(limits.parallelism, 4, "lower --parallelism")?;
    // A recipe ends by itself, and may have a ceiling.
    if flags.follow && flags.recipe.recipe.is_none() && execution.preview.targets.len() > limits.parallelism {
        let (at_once, all) = (limits.parallelism, execution.preview.targets.len());
        complain(&format!(
            "Note: {at_once} of the {all} pods run at once. For a command that does not end, add --parallelism {all}."
        ));
    }
    let outputs = &Outputs::new(flags.answers.tail_bytes, flags.output_dir, flags.follow)?;
    let (task, mut interrupt) =
        (&Task::Command { invocation: execution.invocation.clone(), input }, Interrupt::catch(true)?);
    let progress = if flags.follow { Progress::without_bar() } else { Progress::new("exec") };
    let mut report = Sweep::new(execution, limits)
        .run(progress, interrupt.first(), async |visit| question::exec(visit, task, outputs).await)
        .await?;
    report.reading = flags.answers.reading;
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
