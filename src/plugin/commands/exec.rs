//! `exec`: one command in each pod's own container, or in its toolbox.

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Seek},
    os::fd::AsFd,
};

use bytes::Bytes;
use serde_json::Value;

use crate::{
    api::page::{EndReason, Outcome, Record},
    planner::Limits,
    plugin::{
        connection::ConnectionFlags,
        display::{formats, progress::Progress, report::Report, terminal::complain},
        exec::{outcome::NOT_SAVED, output::Outputs, plan::Plan, question, recipe, scripts::Work, sweep::Sweep},
        failure::{Result, cannot},
        flags::{exec::Exec, invocation::Invocation},
        interrupt::Interrupt,
    },
    text::pods,
};

/// Every pod gets the same input, some of them much later, so it is all held in memory.
const MOST_INPUT_MIB: u64 = 64;

pub async fn exec(connection: &ConnectionFlags, flags: Exec) -> Result<()> {
    if flags.tty {
        return Err(cannot("one terminal cannot serve many pods. For a prompt, use: kubectl ejob shell"));
    }
    if flags.stdin && flags.command.reads_stdin() {
        return Err(cannot("standard input can be the script or the command's input, but not both"));
    }
    let (invocation, mut spec) = (flags.command.invocation()?, Value::Null);
    flags.recipe.apply(&mut spec)?;
    if invocation.words.is_empty() && spec.is_null() {
        return Err(cannot("no command: put it after --, as in: kubectl ejob exec -l app=web -- ps"));
    }
    let input = if flags.stdin { read_input()? } else { Bytes::new() };
    if !flags.stdin && !flags.command.reads_stdin() && has_unread_file_as_input() {
        complain("Warning: the file on standard input is not sent without -i, so the command gets no input.");
    }
    let (ref plan, invocation) = match spec["recipe"].take() {
        Value::Null => (Plan::new(connection, &flags.fleet, "exec", &invocation.words, 10).await?, invocation),
        call => recipe::plan(connection, &flags, call).await.map(|(plan, words)| (plan, Invocation::plain(words)))?,
    };
    if flags.fleet.dry_run {
        return plan.dry_run().await;
    }
    let limits = Limits::from(&*plan.spec);
    plan.allow_open_files(limits.parallelism, 4, "lower --parallelism")?;
    // A recipe ends by itself, and may have a ceiling.
    if flags.follow && !plan.spec.is_from_recipe && plan.preview.targets.len() > limits.parallelism {
        let (at_once, all) = (limits.parallelism, plan.preview.targets.len());
        complain(&format!(
            "Note: {at_once} of the {all} pods run at once. For a command that does not end, add --parallelism {all}."
        ));
    }
    let outputs = &Outputs::new(flags.answers.tail_bytes, flags.output_dir, flags.follow)?;
    let (work, mut interrupt) = (&Work::Command { invocation, input }, Interrupt::catch(true)?);
    let progress = if flags.follow { Progress::without_bar() } else { Progress::new("exec") };
    let mut report = Sweep::new(plan, limits)
        .run(progress, interrupt.first(), async |turn| question::exec(turn, work, outputs).await)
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
    match flags.follow {
        true => formats::show_problems(&report),
        false => formats::show(&report, &flags.answers.view),
    }?;
    closed?;
    Ok(())
}

/// Whether nothing has gone wrong but that the commands were stopped, for lack of a reader.
fn was_only_cut_off(report: &Report) -> bool {
    let is_cut_off = |record: &Record| [NOT_SAVED, EndReason::Cancelled.name()].contains(&&*record.reason);
    let is_fine = |record: &Record| record.outcome != Outcome::Failed || is_cut_off(record);
    report.results.iter().all(|record| is_fine(record) && record.stopped != Some(false))
}

/// In a `while read` loop, the shell has read some of the file, which is then not meant for the command.
fn has_unread_file_as_input() -> bool {
    let Ok(mut input) = io::stdin().as_fd().try_clone_to_owned().map(File::from) else { return false };
    input.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) && input.stream_position().is_ok_and(|it| it == 0)
}

fn read_input() -> Result<Bytes> {
    if io::stdin().is_terminal() {
        complain("Type the input for the pods, and end it with Ctrl-D.");
    }
    let (mut input, most) = (Vec::new(), MOST_INPUT_MIB << 20);
    match io::stdin().take(most + 1).read_to_end(&mut input)? as u64 > most {
        true => Err(cannot(format!("standard input is larger than {MOST_INPUT_MIB} MiB; nothing was run"))),
        false => Ok(input.into()),
    }
}
