//! The folder of `$EJOB_FILES`, through a shell in its container. `home.sh` has the functions.

use crate::{
    api::error::ApiError,
    executor::exec::Cut,
    planner::{Listing, keep_files::HOME_SCRIPT},
    text,
    transfer::{
        Root, fetch,
        shell::{Said, Shell},
    },
};

const SCRIPT: &str = include_str!("home.sh");
/// A listing has 1,000 entries at most, and a path under 700 bytes.
const LONGEST_LISTING: usize = 1 << 20;
const TOO_MANY: i32 = 3;
const STILL_RUNS: i32 = 4;

/// What the script that waits in a job's container is told.
#[derive(Clone, Copy)]
pub enum Signal {
    KeepWaiting,
    Release,
}

/// Why `exec` has no folder in a container.
pub enum NoHome {
    Missing(String),
    NotWritable,
    Cut(ApiError),
}

pub fn as_error(cut: Cut) -> ApiError {
    ApiError::unanswered(match cut {
        Cut::Stream(why) => format!("the stream from the pod broke: {}", text::line(&why, 600)),
        Cut::Sink(error) => error.to_string(),
    })
}

/// Gives the shell its functions. Call this first.
pub async fn prepare(shell: &mut impl Shell) -> Result<(), ApiError> {
    ask(shell, &Root::Own.script(&[fetch::SCRIPT, HOME_SCRIPT, SCRIPT].concat())).await.map(drop)
}

/// `home` is the folder's name. Afterwards the shell knows where that is.
pub async fn signal(shell: &mut impl Shell, home: &str, signal: Signal) -> Result<(), ApiError> {
    let name = match signal {
        Signal::KeepWaiting => "USR2",
        Signal::Release => "USR1",
    };
    match ask(shell, &format!("signal_keeper {home} {name}")).await?.code {
        0 => Ok(()),
        _ => Err(ApiError::unanswered("the container is not waiting with its files")),
    }
}

/// None if the command still runs after this many seconds.
pub async fn await_files(
    shell: &mut impl Shell,
    home: &str,
    container: &str,
    seconds: u32,
) -> Result<Option<Listing>, ApiError> {
    let said = ask(shell, &format!("await_files {home} {}", seconds * 5)).await?;
    if said.code == STILL_RUNS { Ok(None) } else { listing(&said, container).map(Some) }
}

/// Makes a folder that lasts for as long as this shell, and returns its path.
pub async fn make(shell: &mut impl Shell) -> Result<String, NoHome> {
    let said = ask(shell, &format!("own_home ejob-{:016x}", fastrand::u64(..))).await.map_err(NoHome::Cut)?;
    match said.missing_program() {
        Some(program) => Err(NoHome::Missing(program)),
        None if said.code != 0 => Err(NoHome::NotWritable),
        None => Ok(String::from_utf8_lossy(&said.stdout).into()),
    }
}

pub async fn list(shell: &mut impl Shell, container: &str) -> Result<Listing, ApiError> {
    listing(&ask(shell, "list_files").await?, container)
}

/// Returns whether the folder that [`make`] made has gone.
pub async fn remove(shell: &mut impl Shell) -> bool {
    ask(shell, "remove_home").await.is_ok_and(|said| said.code == 0)
}

async fn ask(shell: &mut impl Shell, line: &str) -> Result<Said, ApiError> {
    shell.send(line.as_bytes());
    Said::receive(shell, LONGEST_LISTING).await.map_err(as_error)
}

fn listing(said: &Said, container: &str) -> Result<Listing, ApiError> {
    if ![0, TOO_MANY].contains(&said.code) || said.stdout.len() > LONGEST_LISTING {
        return Err(ApiError::unanswered(format!("the files could not be listed: {}", text::line(&said.cause(), 200))));
    }
    let fields = Vec::from_iter(said.stdout.split(|byte| *byte == 0).take(2000));
    let entries = fields.chunks_exact(2).map(|pair| (pair[0].to_vec(), String::from_utf8_lossy(pair[1]).parse().ok()));
    Ok(Listing { container: container.into(), entries: entries.collect(), has_more: said.code == TOO_MANY })
}
