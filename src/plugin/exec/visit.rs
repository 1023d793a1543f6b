//! The work in one container of one pod, and what may cut it short.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    io,
    path::PathBuf,
    sync::Arc,
};

use tokio::time::sleep;

use super::{
    execution::Execution,
    outcome::{Answer, INTERRUPTED},
    underway::{Halt, Underway},
    witness::Witness,
};
use crate::{
    api::{
        Uid,
        limits::Seconds,
        names,
        page::{EndReason, POD_TIMEOUT},
        pod::Pod,
    },
    planner::Ticket,
    transfer::held_shell::HeldShell,
};

pub struct Visit<'a> {
    sweep: &'a Underway<'a>,
    ticket: Ticket,
    pub execution: &'a Execution,
    pub pod: Arc<Pod>,
    /// The name of the app's container.
    pub target: String,
    pub witness: Witness<'a>,
    /// Warnings about what the toolbox has, or lacks, of the app's.
    pub toolbox_notes: RefCell<Vec<String>>,
    /// How many streams have been let run their task in the pod.
    pub streams: Cell<u64>,
    /// With `--files`, the shell that has made the folder.
    pub files_shell: RefCell<Option<HeldShell>>,
}

impl<'a> Visit<'a> {
    pub fn new(sweep: &'a Underway<'a>, ticket: Ticket, pod: &Arc<Pod>, target: &str) -> Visit<'a> {
        let (execution, (toolbox_notes, streams, files_shell)) = (sweep.execution, Default::default());
        let witness = Witness::new(execution, pod.clone(), target);
        Visit {
            sweep,
            ticket,
            execution,
            pod: pod.clone(),
            target: target.into(),
            witness,
            toolbox_notes,
            streams,
            files_shell,
        }
    }

    /// Tells this answer from all others: the pod's UID, and the target's name where each container gives an answer.
    pub fn answer_key(&self) -> (Uid, String) {
        let part = if self.execution.reach.all_containers { &self.target } else { "" };
        (self.pod.uid.clone(), part.into())
    }

    /// The name under which the answer is shown.
    pub fn name(&self) -> String {
        let pod = self.execution.name(&self.pod);
        if self.execution.reach.all_containers { format!("{pod}/{}", self.target) } else { pod }
    }

    /// The same as a path, which can only lead down.
    pub fn path(&self) -> io::Result<PathBuf> {
        let pod = self.execution.path(&self.pod)?;
        match self.execution.reach.all_containers {
            true => Ok(pod.join(&*names::label(&self.target).map_err(io::Error::other)?)),
            false => Ok(pod),
        }
    }

    /// Adds what the reader of the answer must know about where the command ran.
    pub fn with_notes(&self, answer: Answer) -> Answer {
        let notes = self.execution.notes(&self.pod).into_iter().chain(self.toolbox_notes.borrow().clone());
        notes.fold(answer, |answer, note| answer.noting(&note))
    }

    /// Whether the limits still let the work begin. Once something has run in the pod, it goes on.
    pub fn may_begin(&self) -> bool {
        self.streams.get() > 0 || self.sweep.may_still_enter(&self.pod)
    }

    pub fn started(&self) {
        self.sweep.started(self.ticket);
    }

    /// The first stream's is the same in all pods. A later stream, as after a break, has another: the shell of the broken one
    /// stops whatever has its limit.
    pub fn lock_limit(&self) -> u64 {
        self.execution.lock_limit + self.streams.get()
    }

    pub fn count_stream(&self) {
        self.streams.update(|count| count + 1);
    }

    pub fn count_bytes(&self, bytes: usize) {
        self.witness.hear_output();
        self.sweep.count_bytes(bytes);
    }

    pub fn count_sample(&self) {
        self.sweep.count_sample();
    }

    /// Ends the whole sweep, as when the disk is full.
    pub fn cancel_all(&self, why: &str) {
        self.sweep.abort(EndReason::Cancelled, why);
    }

    pub async fn aborted(&self) -> Halt {
        self.sweep.aborted().await
    }

    /// Completes at an abort, when the node has stopped, or when the pod's own time is up, which counts from this call.
    pub async fn halted(&self) -> Halt {
        tokio::select! {
            halt = self.aborted() => halt,
            () = self.witness.node_has_stopped() => Halt(INTERRUPTED, "the pod's node stopped reporting, and the command may have run".into()),
            seconds = elapse(self.execution.limits.pod_timeout_seconds) => Halt(POD_TIMEOUT, format!("it ran for longer than {seconds}s")),
        }
    }
}

pub async fn elapse(seconds: Option<Seconds>) -> u64 {
    let Some(seconds) = seconds else { return pending().await };
    sleep(seconds.get()).await;
    seconds.0
}
