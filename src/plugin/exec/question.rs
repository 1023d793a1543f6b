//! One command in one pod, from its start to its result: for `exec`, and for each line of `shell`.

use std::{io, pin::pin, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use tokio::{
    sync::SetOnce,
    time::{sleep, timeout},
};

use super::{
    entry,
    folder::Extent,
    live,
    outcome::{Answer, EXIT_CODE_ERROR, INTERRUPTED, NOT_SAVED},
    output::{Kept, Output, Outputs},
    remote::{Location, Remote},
    scripts::Task,
    underway::Halt,
    visit::Visit,
};
use crate::{
    api::{
        notes::warning,
        page::{ContainerRecord, POD_GONE},
        pod::{Exit, OOM_KILLED},
    },
    executor::exec::Cut,
    planner::runtime_errors::names_a_missing_executable,
};

/// Output of up to this size is in the runtime's hands before the process can end, so it is not at risk.
const SAFE_BYTES: u64 = 32 << 10;
/// Once a command has been stopped, what it had printed gets this long to arrive.
const LAST_OUTPUT: Duration = Duration::from_secs(10);
/// From then on, a write on this machine that takes longer than this is given up.
const LAST_WRITE: Duration = Duration::from_secs(1);

/// Enters the pod, unless the sweep is aborted first.
pub async fn enter(visit: &Visit<'_>, task: &Task) -> Result<Remote, Box<Answer>> {
    tokio::select! {
        biased;
        Halt(reason, why) = visit.aborted() => Err(Answer::failed(&visit.pod, reason, &format!("{why} while the pod was being entered")).into()),
        entered = entry::enter(visit, task) => entered,
    }
}

pub async fn exec(visit: &Visit<'_>, task: &Task, outputs: &Outputs) -> Answer {
    let mut output = match open_output(visit, outputs).await {
        Ok(output) => output,
        Err(error) => return not_saved(visit, &error),
    };
    let mut remote = match enter(visit, task).await {
        Ok(remote) => remote,
        Err(answer) => {
            _ = unless_stuck(visit.aborted(), output.close(Extent::Nothing)).await;
            return *answer;
        }
    };
    let (answer, _) = answer(visit, &mut remote, output).await;
    remote.close().await;
    match task {
        Task::Command { invocation, .. }
            if answer.record.reason == INTERRUPTED && names_a_missing_executable(&answer.record.message) =>
        {
            Answer::missing(&visit.pod, &invocation.words[0], false)
        }
        Task::Command { .. } | Task::Repeated(_) | Task::Shell => answer,
    }
}

pub async fn open_output<'a>(visit: &Visit<'_>, outputs: &'a Outputs) -> io::Result<Output<'a>> {
    unless_stuck(visit.aborted(), outputs.open(&visit.name(), visit.path()?)).await
}

/// Waits for a write on this machine, but not for long once `cut_off` has completed.
pub async fn unless_stuck<T>(cut_off: impl Future, write: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let patience = async {
        cut_off.await;
        sleep(LAST_WRITE).await;
    };
    tokio::select! {
        biased;
        written = write => written,
        () = patience => Err(io::Error::new(io::ErrorKind::TimedOut, "a write on this machine did not end")),
    }
}

pub fn not_saved(visit: &Visit, error: &io::Error) -> Answer {
    visit.cancel_all("the output could not be written");
    Answer::failed(&visit.pod, NOT_SAVED, &error.to_string())
}

/// `location` is where the command ran.
async fn interrupted(
    visit: &Visit<'_>,
    location: &Location,
    why: &str,
    stop: impl Future<Output = Result<(), String>>,
) -> Answer {
    let toolbox_exit = visit.witness.look(location.toolbox()).await;
    if live::has_gone(visit.execution, &visit.pod).await {
        return Answer::failed(&visit.pod, POD_GONE, "the pod was deleted or finished before the command had ended");
    }
    let has_ended = toolbox_exit.is_some() || visit.witness.ends().has(&location.container);
    if has_ended {
        // Whatever ends a toolbox's target ends the toolbox with SIGKILL too.
        let is_oom_kill =
            |exit: &Exit| &*exit.reason == OOM_KILLED || exit.is_by_sigkill() && visit.witness.ends().is_empty();
        let message = match toolbox_exit.as_ref().is_some_and(is_oom_kill) {
            true => "the command's toolbox was killed, most likely for memory",
            false => "the command ended with its container, and was not sent again",
        };
        return Answer::failed(&visit.pod, INTERRUPTED, message).after_stop(Ok(()));
    }
    let message = format!("the stream ended without the command's status, and it was not sent again: {why}");
    Answer::failed(&visit.pod, INTERRUPTED, &message).after_stop(stop.await)
}

/// Waits for the command that has been started. Also returns whether its shell can take another line.
pub async fn answer(visit: &Visit<'_>, remote: &mut Remote, mut output: Output<'_>) -> (Answer, bool) {
    let (pod, started, stop_handle, is_wrapped) =
        (&*visit.pod, Timestamp::now(), remote.stop_handle(), remote.is_wrapped());
    if is_wrapped {
        visit.started();
    }
    let stop_handle = stop_handle.as_ref().ok_or("the container has no sh to do that with");
    let (after_stop, abandon) = (remote.after_stop(), async || stop_handle?.abandon().await);
    let stop = async || {
        let stopped = stop_handle?.stop().await;
        after_stop.inspect(|end_answer| end_answer());
        stopped
    };
    let (location, is_halted, mut shell_ended) = (remote.location.clone(), SetOnce::new(), false);
    let has_large_input = remote.has_large_input;
    let (answer, code) = {
        let sink = async |channel, bytes: bytes::Bytes| {
            visit.count_bytes(bytes.len());
            unless_stuck(is_halted.wait(), output.write(channel, bytes)).await
        };
        let mut receiving = pin!(async {
            let received = remote.receive(sink).await;
            let signs = remote.take_signs();
            shell_ended = signs.shell_ended;
            visit.witness.notice(signs);
            received
        });
        tokio::select! {
            biased;
            Halt(reason, why) = visit.halted() => {
                _ = is_halted.set(());
                // Its output is read meanwhile, or a command that prints as it ends could never do so.
                let mut stopping = pin!(stop());
                let (stopped, code) = tokio::select! {
                    received = &mut receiving => (stopping.await, received.ok()),
                    stopped = &mut stopping => match stopped {
                        Ok(()) => (stopped, timeout(LAST_OUTPUT, receiving).await.ok().and_then(Result::ok)),
                        Err(_) => (stopped, None),
                    },
                };
                if stopped.is_ok() && code.is_none() {
                    _ = abandon().await;
                }
                (Answer::failed(pod, reason, &why).after_stop(stopped), code)
            }
            () = visit.witness.stream_has_outlived(&location.container), if has_large_input => {
                (interrupted(visit, &location, "its container has ended", abandon()).await, None)
            }
            received = &mut receiving => match received {
                Ok(0) => (Answer::succeeded(pod, ""), Some(0)),
                Ok(code) => (Answer::failed(pod, EXIT_CODE_ERROR, &format!("exit code {code}")), Some(code)),
                Err(Cut::Sink(error)) => (not_saved(visit, &error).after_stop(abandon().await), None),
                Err(Cut::Stream(why)) => (interrupted(visit, &location, &why, abandon()).await, None),
            },
        }
    };
    if code.is_some() {
        visit.started();
    }
    let mut answer =
        visit.with_notes(close_output(visit, &mut output, answer, code.is_some(), is_halted.initialized()).await);
    let kept = output.keep(code.is_some() && is_wrapped);
    let warnings = warnings_about(&kept, &location, is_wrapped);
    for note in std::mem::take(&mut remote.notes).into_iter().chain(warnings) {
        answer = answer.noting(&note);
    }
    let container = ContainerRecord {
        name: location.container,
        exit_code: code,
        started_at: Some(Time(started)),
        finished_at: Some(Time(Timestamp::now())),
        log_truncated: kept.is_cut,
        streams: Some(kept.streams),
        ..ContainerRecord::default()
    };
    (answer.with(container), code.is_some() && !shell_ended)
}

/// `has_ended` is whether all the output has come, and `is_halted` whether the command was stopped.
async fn close_output(
    visit: &Visit<'_>,
    output: &mut Output<'_>,
    answer: Answer,
    has_ended: bool,
    is_halted: bool,
) -> Answer {
    let extent = match (has_ended, is_halted) {
        (false, _) => Extent::Cut,
        (true, true) => Extent::Stopped,
        (true, false) => Extent::Whole,
    };
    let cut_off = async {
        if !is_halted {
            visit.aborted().await;
        }
    };
    match unless_stuck(cut_off, output.close(extent)).await {
        Err(error) if error.kind() != io::ErrorKind::TimedOut || !is_halted => {
            let mut unsaved = not_saved(visit, &error);
            unsaved.record.stopped = answer.record.stopped;
            unsaved
        }
        Ok(()) | Err(_) => answer,
    }
}

fn warnings_about(kept: &Kept, location: &Location, is_wrapped: bool) -> Vec<String> {
    let warnings = [
        (
            !is_wrapped && kept.streams.bytes > SAFE_BYTES,
            "the container has no sh to prove the end of the output with, so some may be missing. With --image it is proved",
        ),
        (
            kept.streams.stdout.contains(&location.setting.lock_limit.to_string()),
            "the limit on file locks is not the app's: ejob marks its commands with it",
        ),
        (
            kept.is_altered && !kept.streams.is_delivered,
            "bytes that are not UTF-8 were replaced with U+FFFD, and --output-dir keeps them",
        ),
    ];
    warnings.into_iter().filter(|(holds, _)| *holds).map(|(_, what)| warning(what)).collect()
}
