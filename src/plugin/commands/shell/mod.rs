//! `shell`: one shell held open in each pod. Each line goes to all of them.

mod prompt;
mod syntax;

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use futures::{StreamExt, future::join_all, stream::BoxStream};
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::prompt::{Line, Prompt};
use crate::{
    api::{Uid, limits::Count, page::EndReason, pod::Pod},
    planner::Limits,
    plugin::{
        connection::ConnectionFlags,
        display::{
            formats,
            progress::Progress,
            report::{Origin, Report},
            terminal::{complain, one_line},
        },
        exec::{
            execution::{Execution, Intent},
            outcome::Answer,
            output::Outputs,
            question,
            remote::Remote,
            scripts::Task,
            sweep::Sweep,
            visit::Visit,
        },
        failure::{Failure, Result, cannot, failed},
        flags::exec::{AnswerFlags, Shell},
        interrupt,
    },
    text::{pods, some_of},
};

/// Each is a connection to the API server, and from there to a kubelet, for as long as the shell is open.
const MOST_PODS: usize = 500;
/// Starting a process costs a node far more than a line does.
const OPENED_AT_ONCE: usize = 16;
const HELP: &str =
    "Each line runs in every pod. :only N narrows to the pods of group N, and :all widens again. Ctrl-D leaves.";

struct Shells<'a> {
    execution: &'a Execution,
    flags: &'a AnswerFlags,
    /// A shell is taken out while it runs a line, and comes back only if it has answered.
    open: RefCell<HashMap<Uid, Remote>>,
    /// The pods that `:only` has narrowed to.
    only: Option<Vec<Uid>>,
    /// The pods in each group of the last answer.
    groups: Vec<Vec<Uid>>,
    /// Whether every shell came to the end of the last line, so that any that is gone has ended by itself.
    have_all_exited: bool,
    signals: Signals,
}

/// What has become of a line, or of opening the shells.
enum Done {
    Succeeded,
    /// A script goes on to its next line.
    Failed(Failure),
    /// It has not run in all the pods that it was meant for, or not to its end. A script ends here.
    CutShort(Failure),
}

struct Signals {
    interrupt: Signal,
    others: BoxStream<'static, ()>,
    /// The terminal has closed, or `kill` was used.
    must_leave: bool,
}

impl Signals {
    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.others.next() => self.must_leave = true,
        }
    }
}

pub async fn shell(connection: &ConnectionFlags, flags: Shell) -> Result<()> {
    flags.answers.view.refuse_graph([("shell", true)])?;
    flags.answers.view.check()?;
    flags.answers.view.warn_of_earlier_name();
    flags.fleet.container.warn_of_names_that_sh_drops();
    let mut intent = Intent::of_shell(&flags.fleet)?;
    let limits = intent.plan.limits;
    if intent.plan.reach.get().all_containers {
        return Err(cannot("a shell is in one container of each pod; for --all-containers, use exec"));
    } else if limits.max_unavailable.is_some()
        || limits.ready_timeout_seconds.is_some()
        || limits.min_ready_seconds.is_some()
    {
        return Err(cannot("a shell does not heed readiness; for --wait-ready and --max-unavailable, use exec"));
    }
    intent.plan.limits.parallelism.get_or_insert(Count(MOST_PODS as u32));
    let execution = &Execution::prepare(connection, &flags.fleet, intent).await?;
    if flags.fleet.dry_run.is_given() {
        return execution.dry_run(flags.answers.view.output).await;
    }
    if let count @ 1.. = execution.preview.targets.len().saturating_sub(MOST_PODS) {
        return Err(cannot(format!(
            "a shell takes {MOST_PODS} pods at most, and that is {count} more: add --replicas, or use exec"
        )));
    }
    execution.allow_open_files(MOST_PODS, 2, "take fewer pods with --replicas")?;
    let prompt = Prompt::new()?;
    let signals =
        Signals { interrupt: signal(SignalKind::interrupt())?, others: interrupt::ends()?, must_leave: false };
    let mut shells = Shells {
        execution,
        flags: &flags.answers,
        open: RefCell::default(),
        only: None,
        groups: Vec::new(),
        have_all_exited: false,
        signals,
    };
    let ended = shells.serve(&prompt).await;
    join_all(shells.open.take().into_values().map(Remote::close)).await;
    ended
}

impl Shells<'_> {
    /// At a terminal every failure has been seen as it happened. A script's exit code must tell of any of them.
    async fn serve(&mut self, prompt: &Prompt) -> Result<()> {
        let mut has_failed = self.open_all().await?.tell(prompt, None)?;
        let mut has_run_a_line = false;
        if prompt.is_interactive {
            complain(HELP);
        }
        while !self.signals.must_leave {
            let (chosen, open) = (self.chosen().len() as u32, self.open.borrow().len() as u32);
            if open == 0 && self.have_all_exited {
                break;
            } else if open == 0 {
                return Err(failed("no shell is open in any pod"));
            }
            let count = if self.only.is_some() { format!("{chosen} of {}", pods(open)) } else { pods(open) };
            let contexts =
                Vec::from_iter(self.execution.sites.iter().map(|it| &*it.session.connection.context)).join(",");
            let place = format!(
                "{}/{}",
                one_line(&contexts, 50),
                if self.execution.is_wide() { "*" } else { &self.execution.namespace }
            );
            let line = tokio::select! {
                line = prompt.read(format!("{place} ({count})$ ")) => match line {
                    // The exit code 2 would say that nothing has run.
                    Err(error) if has_run_a_line => return Err(failed(error.to_string())),
                    line => line?,
                },
                () = self.signals.next() => return Err(failed("it was cancelled")),
            };
            let Some(Line { text: line, number, looks_wrong }) =
                line.filter(|it| !["exit", ":quit"].contains(&it.text.trim()))
            else {
                break;
            };
            let words: Vec<_> = line.split_whitespace().collect();
            let done = match words[..] {
                [] => Done::Succeeded,
                [first, ..] if first.starts_with('#') && !line.contains('\n') => Done::Succeeded,
                [first, ..] if first.strip_prefix(':').is_some_and(|it| it.starts_with(char::is_alphabetic)) => {
                    self.steer(&words).map_or_else(Done::CutShort, |()| Done::Succeeded)
                }
                _ => {
                    has_run_a_line = true;
                    self.ask(&line, prompt.is_interactive).await?
                }
            };
            has_failed |= match done {
                // What follows a syntax error may be the inside of a block, which must not run by itself.
                Done::Failed(failure) | Done::CutShort(failure) if looks_wrong && !prompt.is_interactive => {
                    return Err(failed(format!(
                        "the script ends at a syntax error in line {number}; {}",
                        failure.message
                    )));
                }
                Done::Succeeded | Done::Failed(_) | Done::CutShort(_) => done.tell(prompt, Some(number))?,
            };
        }
        if self.signals.must_leave {
            Err(failed("it was cancelled"))
        } else if has_failed && !prompt.is_interactive {
            Err(failed("not every line succeeded in every pod"))
        } else {
            Ok(())
        }
    }

    fn chosen(&self) -> Vec<Arc<Pod>> {
        let open = self.open.borrow();
        let is_chosen = |uid: &Uid| self.only.as_ref().is_none_or(|only| only.contains(uid));
        open.iter().filter(|(uid, _)| is_chosen(uid)).map(|(_, remote)| remote.location.pod.clone()).collect()
    }

    fn steer(&mut self, words: &[&str]) -> Result<()> {
        self.only = match words {
            [":all"] => None,
            [":only", number] => {
                let group = number.parse::<usize>().ok().and_then(|number| self.groups.get(number.checked_sub(1)?));
                Some(
                    group
                        .ok_or_else(|| cannot(format!("the last answer has no group {}", one_line(number, 20))))?
                        .clone(),
                )
            }
            _ => return Err(cannot(HELP)),
        };
        Ok(())
    }

    async fn open_all(&mut self) -> Result<Done> {
        let (limits, open) = (self.execution.limits.for_scheduler(), &self.open);
        let limits = Limits { parallelism: limits.parallelism.min(OPENED_AT_ONCE), ..limits };
        let task = async |visit: &Visit| match question::enter(visit, &Task::Shell).await {
            Ok(remote) => {
                visit.started();
                open.borrow_mut().insert(visit.pod.uid.clone(), remote);
                visit.with_notes(Answer::succeeded(&visit.pod, ""))
            }
            Err(answer) => *answer,
        };
        let mut report =
            Sweep::new(self.execution, limits).run(Progress::new("shell"), self.signals.next(), task).await?;
        report.origin = Origin::Shell;
        self.signals.must_leave |= report.has_ended_as(EndReason::Cancelled);
        let shown = formats::show_problems(&report);
        if let (Ok(()), Some(left)) = (&shown, report.what_is_left()) {
            complain(&format!("Note: {left}."));
        }
        Ok(Done::of(&report, shown))
    }

    async fn ask(&mut self, line: &str, is_interactive: bool) -> Result<Done> {
        let chosen = self.chosen();
        if chosen.is_empty() {
            return Ok(Done::CutShort(cannot("those pods have all gone; :all goes back to the others")));
        }
        let (outputs, open) = (&Outputs::new(self.flags.tail_bytes, None, false)?, &self.open);
        let task = async |visit: &Visit| {
            let remote = open.borrow_mut().remove(&visit.pod.uid);
            let (Some(mut remote), Ok(output)) = (remote, question::open_output(visit, outputs).await) else {
                return Answer::failed(&visit.pod, "Interrupted", "its shell has gone");
            };
            visit.witness.begin_line(line).await;
            remote.send(line.as_bytes());
            match question::answer(visit, &mut remote, output).await {
                (answer, false) => answer.noting("the pod is left out from here on"),
                (answer, true) => {
                    open.borrow_mut().insert(visit.pod.uid.clone(), remote);
                    answer
                }
            }
        };
        let sweep = Sweep::over(self.execution, self.execution.limits.for_scheduler(), chosen.clone());
        let mut report = sweep.run(Progress::new("shell"), self.signals.next(), task).await?;
        (report.origin, report.reading) = (Origin::Shell, self.flags.reading.clone());
        self.groups = report
            .groups()
            .iter()
            .map(|group| group.records.iter().map(|record| record.uid.clone()).collect())
            .collect();
        let shown = formats::show(&report, &self.flags.view);
        self.have_all_exited = report.results.iter().all(|it| it.containers.iter().any(|it| it.exit_code.is_some()));
        if is_interactive {
            self.leave_out_those_that_missed(&chosen, &report);
        }
        Ok(Done::of(&report, shown))
    }

    /// The next line may count on this one, as on a `cd`.
    fn leave_out_those_that_missed(&mut self, chosen: &[Arc<Pod>], report: &Report) {
        let reached = Vec::from_iter(report.results.iter().map(|record| record.uid.clone()));
        let mut missed =
            Vec::from_iter(chosen.iter().filter(|it| !reached.contains(&it.uid)).map(|it| self.execution.name(it)));
        missed.sort();
        if !missed.is_empty() {
            let (count, names) = (pods(missed.len() as u32), some_of(missed.into_iter()));
            complain(&format!(
                "That line did not run in {count}: {names}. They get no more lines until you type :all."
            ));
            self.only = Some(reached);
        }
    }
}

impl Done {
    /// `shown` is the report's verdict.
    fn of(report: &Report, shown: Result<()>) -> Done {
        let ends = [EndReason::Cancelled, EndReason::DeadlineExceeded, EndReason::TooManyFailures];
        let is_cut_short = report.not_reached() > 0 || ends.into_iter().any(|reason| report.has_ended_as(reason));
        match shown {
            Ok(()) => Done::Succeeded,
            // With the code 2, the answers could not be written.
            Err(failure) if is_cut_short || failure.code == 2 => Done::CutShort(failure),
            Err(failure) => Done::Failed(failure),
        }
    }

    /// Says what went wrong, and returns whether anything did. The error ends a script.
    fn tell(self, prompt: &Prompt, line: Option<usize>) -> Result<bool> {
        let place =
            line.filter(|_| !prompt.is_interactive).map(|number| format!("line {number}: ")).unwrap_or_default();
        match self {
            Done::Succeeded => Ok(false),
            Done::CutShort(failure) if !prompt.is_interactive => Err(failed(place + &failure.message)),
            Done::Failed(failure) | Done::CutShort(failure) => {
                complain(&(place + &failure.message));
                Ok(true)
            }
        }
    }
}
