//! `exec`: one command in each pod's own container, or in its toolbox.

use std::io::{self, IsTerminal, Read};

use bytes::Bytes;
use serde_json::Value;

use crate::{
    planner::Limits,
    plugin::{
        connection::ConnectionFlags,
        display::{formats, progress::Progress, terminal::complain},
        exec::{output::Outputs, plan::Plan, question, recipe, remote::Work, sweep::Sweep},
        failure::{Result, cannot},
        flags::exec::Exec,
        interrupt::Interrupt,
    },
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
    let (words, mut spec) = (flags.command.words()?, Value::Null);
    flags.recipe.apply(&mut spec)?;
    if words.is_empty() && spec.is_null() {
        return Err(cannot("no command: put it after --, as in: kubectl ejob exec -l app=web -- ps"));
    }
    let input = if flags.stdin { read_input()? } else { Bytes::new() };
    let (ref plan, words) = match spec["recipe"].take() {
        Value::Null => (Plan::new(connection, &flags.fleet, "exec", &words, 10).await?, words),
        call => recipe::plan(connection, &flags, call).await?,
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
    let (work, mut interrupt) = (&Work::Command { words, input }, Interrupt::catch(true)?);
    let progress = if flags.follow { Progress::without_bar() } else { Progress::new("exec") };
    let mut report = Sweep::new(plan, limits)
        .run(progress, interrupt.first(), async |turn| question::exec(turn, work, outputs).await)
        .await?;
    report.reading = flags.answers.reading;
    let sums = outputs.write_sums();
    // The lines have been shown, so only what went wrong is left to say.
    match flags.follow {
        true => formats::show_problems(&report),
        false => formats::show(&report, &flags.answers.view),
    }?;
    Ok(sums?)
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
