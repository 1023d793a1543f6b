//! One pod's files, from the end of its command until its container may go.
//!
//! ```text
//!            Look                Collect               Release
//! Awaited ---------> Chosen ---------------> Settled ----------> the container ends
//!    |                                          ^
//!    +------------------- Recall ---------------+
//! ```
//!
//! A page says nothing of this until the result is stored. What a later planner needs is in the store: Collect writes a
//! manifest there before Release lets the container go, and Recall reads it.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::pod_view::PodView;
use crate::{
    api::{
        error::ApiError,
        files::{FILES_NOT_COLLECTED, FileRecord},
        spec::Spec,
    },
    backoff::Backoff,
    planner::{
        containers::{
            keep_files::{self, PATIENCE},
            volumes::TIME_TO_END,
        },
        fault::Fault,
        files::{
            choice::{Amount, FileRoom, choose},
            protocol::{Choice, FileAnswer, FileRequest, Listing, Manifest, problem},
        },
        job_state::JobState,
        results::decision::Decision,
        timing::Alarm,
    },
    time::after,
};

/// A container that has been released gets this long to remove its files and end.
const TIME_TO_LEAVE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct PodFiles {
    stage: Stage,
    /// An earlier planner may have collected the files, and the store has not been asked.
    is_inherited: bool,
    /// The store has no manifest, and was asked after the pod's result had become due.
    are_known_to_be_lost: bool,
    /// When the Look that is out was sent.
    looking_since: Option<Timestamp>,
    /// When the last Look was sent that found a command running.
    ran_at: Option<Timestamp>,
    /// Whether a Recall or a Collect is out.
    is_at_the_store: bool,
    release: Release,
    backoff: Backoff,
    fault: Option<Fault>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Awaited,
    Chosen(Choice),
    Settled(Manifest),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Release {
    #[default]
    NotSent,
    Sent,
    Failed,
    Done(Timestamp),
}

/// What the claim is to do about the files before it makes its decision.
pub enum BeforeDecision {
    Nothing,
    Wait,
    Recall,
}

impl PodFiles {
    pub fn inherited() -> PodFiles {
        PodFiles { is_inherited: true, ..PodFiles::default() }
    }

    /// The next request for a pod that has the job's containers.
    pub fn while_injected(&self, job: &JobState, pod: &PodView, alarm: &mut Alarm) -> Option<FileRequest> {
        let is_busy = self.looking_since.is_some() || self.is_at_the_store || self.release == Release::Sent;
        if is_busy || job.abort.is_some() || job.is_shutting_down || !alarm.reached(self.backoff.until) {
            return None;
        }
        if self.is_inherited {
            return Some(FileRequest::Recall);
        }
        let running = running(pod).filter(|_| pod.containers.all_started())?;
        match &self.stage {
            Stage::Chosen(choice) if choice.containers == running => Some(FileRequest::Collect(choice.clone())),
            Stage::Awaited | Stage::Chosen(_) => Some(FileRequest::Look(running)),
            Stage::Settled(_) if matches!(self.release, Release::Done(_)) => None,
            Stage::Settled(_) => Some(FileRequest::Release(running)),
        }
    }

    /// A container that is being stopped is released too, since it may have no target through which to stop it.
    pub fn while_stopping(&self, pod: &PodView) -> Option<FileRequest> {
        running(pod).filter(|_| self.release == Release::NotSent).map(FileRequest::Release)
    }

    /// Another planner may have collected the files, so only the store can say that they are lost. An abort does not wait.
    pub fn before_decision(&self, job: &JobState, pod: &PodView, alarm: &mut Alarm) -> BeforeDecision {
        let may_be_stored = self.is_inherited || pod.containers.any_started() && !self.are_known_to_be_lost;
        if matches!(self.stage, Stage::Settled(_)) || !may_be_stored || job.abort.is_some() {
            BeforeDecision::Nothing
        } else if self.is_at_the_store || !alarm.reached(self.backoff.until) {
            BeforeDecision::Wait
        } else {
            BeforeDecision::Recall
        }
    }

    pub fn sent(&mut self, request: &FileRequest, now: Timestamp) {
        match request {
            FileRequest::Look(_) => self.looking_since = Some(now),
            FileRequest::Recall | FileRequest::Collect(_) => self.is_at_the_store = true,
            FileRequest::Release(_) => self.release = Release::Sent,
        }
    }

    /// `room` is None while it is not known how much the job's other pods keep.
    pub fn answered(&mut self, answer: FileAnswer, pod: &PodView, spec: &Spec, room: Option<FileRoom>, now: Timestamp) {
        match answer {
            FileAnswer::Looked(answer) => {
                let sent = self.looking_since.take();
                match (answer, room) {
                    _ if self.is_at_the_store || matches!(self.stage, Stage::Settled(_)) => {}
                    (Err(error), _) => self.failed(error, now),
                    (Ok(None), _) => (self.ran_at, self.fault, self.backoff) = (sent, None, Backoff::default()),
                    (Ok(Some(_)), None) => self.backoff.fail(&ApiError::default(), now),
                    (Ok(Some(listings)), Some(room)) => {
                        self.fault.take_if(|_| matches!(self.stage, Stage::Awaited));
                        self.stage = Stage::Chosen(choose_in(pod, spec, listings, room));
                    }
                }
            }
            FileAnswer::Recalled(Ok(Some(manifest))) | FileAnswer::Collected(Ok(manifest)) => self.settle(manifest),
            FileAnswer::Recalled(Ok(None)) => {
                self.are_known_to_be_lost = !std::mem::take(&mut self.is_inherited);
                (self.is_at_the_store, self.fault) = (false, None);
            }
            FileAnswer::Recalled(Err(error)) | FileAnswer::Collected(Err(error)) => {
                self.is_at_the_store = false;
                self.failed(error, now);
                if let Some(fault) = self.fault.as_ref().filter(|fault| now >= after(fault.since, PATIENCE)) {
                    let why = format!("given up after {} minutes: {}", PATIENCE.as_secs() / 60, fault.message());
                    self.settle(Manifest { files: Vec::new(), problems: vec![problem("any file", &why)] });
                }
            }
            FileAnswer::Released(Ok(())) => (self.release, self.fault) = (Release::Done(now), None),
            FileAnswer::Released(Err(error)) => {
                self.release = Release::Failed;
                self.failed(error, now);
            }
        }
    }

    fn failed(&mut self, error: ApiError, now: Timestamp) {
        self.backoff.fail(&error, now);
        self.fault = Some(Fault::add(self.fault.take(), error, now));
    }

    fn settle(&mut self, manifest: Manifest) {
        *self = PodFiles { stage: Stage::Settled(manifest), release: self.release, ..PodFiles::default() };
    }

    /// When the planner is to stop a container whose command has until `limit`. The container ends its command by itself, and
    /// the wait for a collector does not count, so this is only for one that does not do as it should.
    pub fn overrun(&self, limit: Timestamp) -> Option<Timestamp> {
        match (&self.stage, self.release) {
            (_, Release::Done(released)) => Some(limit.max(after(released, TIME_TO_LEAVE))),
            (Stage::Awaited, _) => self.ran_at.filter(|time| *time >= after(limit, TIME_TO_END)),
            (Stage::Chosen(_) | Stage::Settled(_), _) => None,
        }
    }

    /// Whether the commands have ended, and the containers have been told to go or are about to be.
    pub fn are_leaving(&self) -> bool {
        let was_stuck = matches!(self.release, Release::Done(_)) && matches!(self.stage, Stage::Settled(_));
        !matches!(self.stage, Stage::Awaited) && self.release != Release::Failed && !was_stuck
    }

    pub fn are_being_copied(&self) -> bool {
        matches!(self.stage, Stage::Chosen(_))
    }

    /// Whether the store may have files of this pod that [`PodFiles::amount`] does not count.
    pub fn may_be_uncounted(&self) -> bool {
        self.is_inherited
    }

    pub fn amount(&self) -> Amount {
        match &self.stage {
            Stage::Awaited => Amount::default(),
            Stage::Chosen(choice) => Amount::of(choice.files.iter().map(|file| file.bytes)),
            Stage::Settled(manifest) => Amount::of_records(&manifest.files),
        }
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    pub fn into_records(self) -> Vec<FileRecord> {
        if let Stage::Settled(manifest) = self.stage { manifest.files } else { Vec::new() }
    }

    /// The pod's result, given what has become of its files.
    pub fn judge(&self, decision: Decision, pod: &PodView) -> Decision {
        let is_by_exit = pod.containers.ended().as_ref() == Some(&decision);
        let was_given_up = decision.stopped.is_some() && !is_by_exit;
        let fail = |message: &str| {
            let failed = Decision::failed(FILES_NOT_COLLECTED, message, decision.source);
            let failed = Decision { stopped: decision.stopped, ..failed };
            if decision.message.is_empty() { failed } else { failed.noting(&decision.message) }
        };
        match &self.stage {
            _ if !pod.containers.any_started() && self.amount().is_nothing() => decision,
            Stage::Settled(manifest) => match manifest.what_was_not_kept() {
                None => decision.after_the_command("after the files had been collected"),
                Some(not_kept) if was_given_up => decision.noting(&not_kept),
                Some(not_kept) => fail(&not_kept),
            },
            Stage::Awaited | Stage::Chosen(_) if is_by_exit => {
                let why = pod.containers.exits().find_map(keep_files::why_it_ended_first);
                why.map_or(decision.clone(), |why| fail(&format!("no files were collected: {why}")))
            }
            Stage::Chosen(_) => {
                let cut_short = decision.after_the_command("while the files were being copied");
                if was_given_up { cut_short } else { Decision { reason: FILES_NOT_COLLECTED.into(), ..cut_short } }
            }
            Stage::Awaited => decision.noting("no files were collected"),
        }
    }
}

/// The job's containers that run, unless there are none or the pod is on its way out.
fn running(pod: &PodView) -> Option<Vec<String>> {
    let names = Vec::from_iter(pod.containers.running().map(|(name, _)| name.to_owned()));
    (!names.is_empty() && !pod.is_leaving()).then_some(names)
}

fn choose_in(pod: &PodView, spec: &Spec, listings: Vec<Listing>, room: FileRoom) -> Choice {
    let folder_of = |container: &str| {
        let folder = if spec.containers().len() > 1 { Some(container) } else { pod.containers.target_of(container) };
        folder.map(|name| format!("{name}/")).unwrap_or_default()
    };
    let mut choice = choose(listings, room, folder_of);
    let gone = pod.containers.names().filter(|name| choice.containers.iter().all(|listed| listed != name));
    let lost =
        Vec::from_iter(gone.map(|name| problem(&format!("{}...", folder_of(name)), "its container ended first")));
    choice.problems.splice(..0, lost);
    choice
}
