//! `cp` in one pod: gives a [`Fetch`] a shell, and another whenever the stream breaks.

use std::{io, path::Path};

use bytes::Bytes;
use futures::future::join_all;

use super::{
    live,
    outcome::{Answer, INTERRUPTED, NOT_SAVED},
    question::enter,
    remote::{Remote, StopHandle},
    scripts::Task,
    underway::Halt,
    visit::Visit,
};
use crate::{
    api::{notes::warning, page::POD_GONE},
    executor::exec::{Channel, Cut},
    transfer::{
        PodPath,
        fetch::{Fetch, Findings, MOST_NAME_BYTES, Stop},
        shell::Shell,
    },
};

/// The copy is given up after this many broken streams in a row with nothing gained between them.
const MOST_BREAKS: u32 = 3;

struct Copy<'a> {
    visit: &'a Visit<'a>,
    fetch: Fetch,
    /// One for each stream that has not come to its proper end.
    unfinished: Vec<StopHandle>,
}

struct HeldShell<'a> {
    visit: &'a Visit<'a>,
    remote: Remote,
}

pub async fn fetch(visit: &Visit<'_>, source: &PodPath, folder: &Path) -> Answer {
    let pod = &visit.pod;
    let fetch = match visit.path() {
        Ok(below) => Fetch::new(source.clone(), folder.into(), below),
        Err(error) => return Answer::failed(pod, NOT_SAVED, &error.to_string()),
    };
    let mut copy = Copy { visit, fetch, unfinished: Vec::new() };
    let ended = tokio::select! {
        ended = copy.run() => ended,
        Halt(reason, why) = visit.halted() => Err(Answer::failed(pod, reason, &why).into()),
    };
    let answer = describe(visit, &copy.fetch.findings, ended);
    // These only read, so one that cannot be reached changes nothing about the result.
    if answer.record.reason != POD_GONE {
        join_all(copy.unfinished.iter().map(StopHandle::abandon)).await;
    }
    visit.with_notes(answer)
}

impl Copy<'_> {
    /// The error is that the copy has not come to the end of the tree.
    async fn run(&mut self) -> Result<(), Box<Answer>> {
        let (Visit { execution, pod, witness, .. }, mut breaks) = (self.visit, 0);
        let failed = |reason, why: &str| Err(Answer::failed(pod, reason, why).into());
        loop {
            let before = self.fetch.progress();
            let why = match enter(self.visit, &Task::Shell).await {
                Err(answer) if breaks == 0 => return Err(answer),
                Err(answer) => {
                    breaks = MOST_BREAKS;
                    format!("the copy could not be resumed: {}", answer.record.message)
                }
                Ok(remote) => {
                    let Some(why) = self.over(remote).await? else { return Ok(()) };
                    breaks = if self.fetch.progress() == before { breaks + 1 } else { 1 };
                    format!("the stream kept breaking: {why}")
                }
            };
            // To carry on would be to do the same to the app again.
            if witness.ends().has_oom_kill() {
                return failed(INTERRUPTED, "the copy is not complete");
            } else if live::has_gone(execution, pod).await {
                return failed(POD_GONE, "the pod was deleted before the copy was complete");
            } else if breaks == MOST_BREAKS {
                return failed(INTERRUPTED, &why);
            }
        }
    }

    /// Copies over one stream. Returns why that has broken, if it has.
    async fn over(&mut self, remote: Remote) -> Result<Option<String>, Box<Answer>> {
        let (visit, location) = (self.visit, remote.location.clone());
        self.unfinished.extend(remote.stop_handle());
        let mut shell = HeldShell { visit, remote };
        let copied = self.fetch.carry_on(&mut shell, visit.execution.root()).await;
        visit.witness.notice(shell.remote.take_signs());
        if !matches!(copied, Err(Stop::Missing(_) | Stop::ShutOut)) {
            visit.started();
        }
        // In these cases the shell may be in the middle of an answer.
        if !matches!(copied, Err(Stop::Cut(_) | Stop::TooManyFiles)) {
            self.unfinished.pop();
            shell.remote.close().await;
        }
        let answer = match copied {
            Ok(()) => return Ok(None),
            Err(Stop::Cut(Cut::Stream(why))) => {
                visit.witness.look(location.toolbox()).await;
                return Ok(Some(why));
            }
            Err(Stop::Cut(Cut::Sink(error))) => Answer::failed(&visit.pod, NOT_SAVED, &error.to_string()),
            Err(Stop::Missing(program)) => Answer::missing(&visit.pod, &program, location.setting.is_toolbox),
            Err(Stop::ShutOut) => Answer::shut_out(&visit.pod),
            // The app may well have the file, where the toolbox cannot see it.
            Err(Stop::NotFound(why)) if visit.execution.reach.volumes_only => {
                Answer::failed(&visit.pod, "NotFound", &format!("{why}, or that is not on a volume that can be seen"))
            }
            Err(Stop::NotFound(why)) => Answer::failed(&visit.pod, "NotFound", &why),
            Err(Stop::TooManyFiles) => {
                let why = format!("its names take over {} MiB: fetch its folders one by one", MOST_NAME_BYTES >> 20);
                Answer::failed(&visit.pod, "TooManyFiles", &why)
            }
        };
        Err(answer.into())
    }
}

impl Shell for HeldShell<'_> {
    fn send(&mut self, line: &[u8]) {
        self.remote.send(line);
    }

    async fn receive(&mut self, mut sink: impl AsyncFnMut(Channel, Bytes) -> io::Result<()>) -> Result<i32, Cut> {
        let visit = self.visit;
        let counting = async |channel, bytes: Bytes| {
            visit.count_bytes(bytes.len());
            sink(channel, bytes).await
        };
        let code = self.remote.receive(counting).await?;
        if self.remote.has_shell_ended() {
            Err(Cut::Stream(format!("its shell ended with code {code}")))
        } else {
            Ok(code)
        }
    }
}

fn describe(visit: &Visit, findings: &Findings, ended: Result<(), Box<Answer>>) -> Answer {
    let Findings { files, bytes, problems, grown, rearranged, left_out, stale } = findings;
    let copied = format!("{files} {}, {}", if *files == 1 { "file" } else { "files" }, indicatif::BinaryBytes(*bytes));
    // A semicolon and a space would end the note.
    let note = |what: &str, list: String| format!("{what}: {}", list.replace("; ", ";"));
    let not_copied = problems.list().map(|list| note("not copied", list));
    let mut answer = match (ended, &not_copied) {
        (Ok(()), None) => Answer::succeeded(&visit.pod, &copied),
        (Ok(()), Some(_)) => Answer::failed(&visit.pod, "Incomplete", &copied),
        (Err(answer), _) if *files == 0 => *answer,
        (Err(answer), _) => answer.noting(&format!("whole by then: {copied}")),
    };
    let warnings = [
        ("grew meanwhile, and copied only as far as it had come", grown),
        ("files were renamed, added or removed meanwhile, so one may be missing or here twice", rearranged),
        ("left out, as a link that may lead elsewhere or nowhere, a device, a pipe or a socket", left_out),
        ("here from before, and not in the pod at that path", stale),
    ];
    let warnings = warnings.into_iter().filter_map(|(what, examples)| Some(warning(&note(what, examples.list()?))));
    for note in not_copied.into_iter().chain(warnings) {
        answer = answer.noting(&note);
    }
    answer
}
