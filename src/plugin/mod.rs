//! The `kubectl-ejob` program.
//!
//! A command parses its [`flags`] into a [`plan`], makes a [`choice`] of pods, runs a [`job`] or an [`exec`] in them, and hands
//! the answers to the [`display`]. Each of the [`commands`] calls those steps in that order.

mod blocking;
mod choice;
mod commands;
mod connection;
mod display;
mod dry_run;
mod exec;
mod failure;
mod flags;
mod interrupt;
mod job;
mod plan;
mod recipes;
mod session;

use std::process::ExitCode;

use self::{
    commands::{completion, cp, logs, put, results, run, shell, steering},
    display::terminal::{self, complain},
    failure::{Result, cannot},
    flags::commands::{Cli, Command},
    session::Session,
};

pub fn main() -> ExitCode {
    let cli = Cli::from_arguments();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let ended = runtime.map_err(Into::into).and_then(|runtime| {
        let ended = runtime.block_on(execute(cli));
        // A write that was given up may still be waiting for a pager.
        runtime.shutdown_background();
        ended
    });
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            if failure.code > 0 && !failure.message.is_empty() {
                complain(&format!("kubectl ejob: {}", failure.message));
            }
            ExitCode::from(failure.code)
        }
    }
}

async fn execute(Cli { command, connection }: Cli) -> Result<()> {
    // clap would keep only those after the command, and the others' clusters would go unasked.
    let typed = std::env::args_os().take_while(|word| word != "--").map(|word| word.to_string_lossy().into_owned());
    if typed.filter(|word| word == "--context" || word.starts_with("--context=")).count() > connection.contexts.len() {
        return Err(cannot("give every --context after the command's name"));
    }
    let session = Session::open(&connection);
    match command {
        Command::Options => terminal::print(|out| write!(out, "{}", flags::commands::connection_help())),
        Command::Completion { shell } => completion::script(shell),
        Command::Complete { words } => completion::candidates(&words).await,
        Command::Exec(flags) => commands::exec::exec(&connection, *flags).await,
        Command::Cp(flags) => cp::cp(&connection, *flags).await,
        Command::Put(flags) => put::put(&connection, *flags).await,
        Command::Shell(flags) => shell::shell(&connection, *flags).await,
        Command::Run(run) => run::run(&connection, *run).await,
        Command::Rerun(rerun) => run::rerun(session.await?, *rerun).await,
        Command::Recipes(flags) => commands::recipes::show(session.await, &flags).await,
        Command::Triggers(flags) => commands::triggers::show(&session.await?, &flags).await,
        Command::Results(flags) => results::show(&session.await?, *flags).await,
        Command::Files(flags) => commands::files::show(&session.await?, &flags).await,
        Command::Logs(flags) => logs::show(&session.await?, &flags).await,
        Command::Wait { job, timeout } => results::wait(&session.await?, &job, timeout).await,
        Command::Pause { job } => steering::pause(&session.await?, &job, true).await,
        Command::Resume { job } => steering::pause(&session.await?, &job, false).await,
        Command::Cancel { job } => steering::cancel(&session.await?, &job).await,
    }
}
