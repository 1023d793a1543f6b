//! The `kubectl-ejob` program.

mod cli;
mod completion;
mod connection;
mod dry_run;
mod failure;
mod follow;
mod interrupt;
mod local;
mod logs;
mod older;
mod pods;
mod progress;
mod request;
mod run;
mod session;
mod show;
mod steer;

use std::process::ExitCode;

use clap::Parser;

use self::{
    cli::{Cli, Command},
    failure::Result,
    session::Session,
};

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(execute(cli))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            if failure.code > 0 && !failure.message.is_empty() {
                show::complain(&format!("kubectl ejob: {}", failure.message));
            }
            ExitCode::from(failure.code)
        }
    }
}

async fn execute(Cli { command, connection }: Cli) -> Result<()> {
    let session = Session::open(&connection);
    match command {
        Command::Completion { shell } => completion::script(shell),
        Command::Complete { words } => completion::candidates(&words).await,
        Command::Run(run) => run::run(session.await?, *run).await,
        Command::Rerun(rerun) => run::rerun(session.await?, *rerun).await,
        Command::Results { job, view, require_all } => {
            let session = session.await?;
            let mut report = session.report(&session.find_job(&job).await?).await?;
            report.requires_all |= require_all;
            show::report(&report, &view)
        }
        Command::Logs(flags) => logs::show(&session.await?, &flags).await,
        Command::Wait { job, timeout } => steer::wait(&session.await?, &job, timeout).await,
        Command::Pause { job } => steer::pause(&session.await?, &job, true).await,
        Command::Resume { job } => steer::pause(&session.await?, &job, false).await,
        Command::Cancel { job } => steer::cancel(&session.await?, &job).await,
    }
}
