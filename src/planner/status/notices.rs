//! Kubernetes Events mark a job's start, each new cause of failure, each stall and the job's end. There is never an
//! event for each pod.
//!
//! The events are derived from changes in the stored status, so a restart repeats none.

use super::report::NOT_STORED_BECAUSE;
use crate::{
    api::{
        event::Notice,
        job::Job,
        status::{FINISHED, Phase, STALLED, Status},
    },
    text::{self, pods},
};

pub fn between(old: &Status, job: &Job) -> Vec<Notice> {
    let (new, mut notices) = (&job.status, Vec::new());
    if old.start_time.is_none() && new.start_time.is_some() {
        let recipe = job.spec.iter().flat_map(|spec| &spec.recipe).map(|it| ("recipe", &it.name));
        let said = recipe.chain(job.author.iter().map(|it| ("author", it)));
        let said: String = said.map(|(what, name)| format!("; {what} {}", text::line(name, 256))).collect();
        let message = format!("{} to run in so far{said}", pods(new.matched));
        notices.push(Notice { warning: false, reason: "Started".into(), message });
    }
    for failure in new.failures.iter().skip(old.failures.len()) {
        let message = format!("pod {} failed with {}; status.failures has the details", failure.pod, failure.reason);
        notices.push(Notice { warning: true, reason: "PodFailed".into(), message });
    }
    if let Some(stall) = new.stall().filter(|new| old.stall().is_none_or(|old| old.reason != new.reason)) {
        let message = format!("the job cannot go on ({}); its Stalled condition has the cause", stall.reason);
        notices.push(Notice { warning: true, reason: STALLED.into(), message });
    }
    if let Some(end) = new.condition(FINISHED).filter(|_| new.is_finished() && !old.is_finished()) {
        notices.push(Notice {
            warning: new.phase == Phase::Failed,
            reason: end.reason.clone(),
            message: end.message.split(NOT_STORED_BECAUSE).next().unwrap_or_default().into(),
        });
    }
    notices
}

/// The one stall that the status cannot show.
pub fn status_not_written() -> Notice {
    let message = "the job's status cannot be written, so it is out of date; the operator's log has the cause";
    Notice { warning: true, reason: STALLED.into(), message: message.into() }
}
