//! What an unfinished job is doing or waiting for, and what keeps it from going on.

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{
        namespaces::qualified,
        page::EndReason,
        pod::is_starting,
        status::{MATCHED_EMPTY, Phase, Status},
    },
    planner::{
        claim::{Claim, claimed::PATCH_FAILED},
        fault::Fault,
        files::CANNOT_COLLECT,
        overview::Overview,
        results::decision::NODE_NOT_READY,
    },
    text::{self},
};

const NOT_STORED: &str = "ResultsNotStored";
const NOT_LISTED: &str = "PodsNotListed";
const FINALIZER_NOT_WRITTEN: &str = "FinalizerNotWritten";

/// A condition's reason and message.
pub type Cause = (String, String);

fn cause(reason: &str, message: &str) -> Cause {
    (reason.into(), message.into())
}

fn about(claim: &Claim, reason: &str, message: &str) -> Cause {
    let pod = qualified(&claim.record().namespace, &claim.record().pod);
    cause(reason, &format!("pod {pod}: {}", if message.is_empty() { reason } else { message }))
}

/// What the job is doing or waiting for. If several causes apply, the most alarming is returned.
pub fn activity(all: Overview, status: &Status, now: Timestamp) -> Cause {
    let (job, claims) = (all.job, all.fleet.claims());
    if let Some(fault) = all.store.fault() {
        return cause(NOT_STORED, &fault.message());
    }
    if let Some(verdict) = job.progress.verdict.as_ref().filter(|it| it.reason != EndReason::Completed) {
        return cause(verdict.reason.name(), &format!("{}; waiting for the pods in flight", verdict.message));
    }
    if let Some(stall) = stall(all, now) {
        return stall;
    }
    if let Some(fault) = all.watch.fault().filter(|_| !all.watch.is_listed()) {
        return cause(NOT_LISTED, &fault.message());
    }
    if let Some(error) = all.writer.finalizer_error.as_ref().filter(|_| all.awaits_finalizer()) {
        return cause(FINALIZER_NOT_WRITTEN, &text::without_echo(error));
    }
    if job.spec.is_held() {
        return cause("Paused", if job.spec.paused { "spec.paused is true" } else { "spec.parallelism is 0" });
    }
    if let Some((claim, error)) = claims.iter().find_map(|claim| Some((claim, claim.state().patch_error()?))) {
        return about(claim, PATCH_FAILED, error);
    }
    let waiting = claims.iter().filter_map(|claim| Some((claim, claim.pod().containers.waiting()?)));
    match waiting.min_by_key(|(_, (reason, _))| is_starting(reason)) {
        Some((claim, (reason, message))) if !is_starting(reason) || status.phase == Phase::Waiting => {
            about(claim, reason, message)
        }
        _ if status.matched == 0 => why_no_target(all),
        _ if claims.is_empty() && job.progress.await_until.is_some() => {
            cause("AwaitingPods", "only pods that are not running yet are left")
        }
        _ if let Some(claim) = claims.iter().find(|claim| claim.files().are_being_copied()) => {
            about(claim, "CollectingFiles", "the command has ended, and its files are being copied")
        }
        _ if let Some(claim) = claims.iter().find(|claim| claim.state().awaits_ready()) => {
            about(claim, "AwaitingReady", "the command has succeeded, and the pod has yet to stay Ready")
        }
        _ if status.phase == Phase::Running => cause("Running", ""),
        _ => cause("Starting", "waiting for the first container to start"),
    }
}

pub fn stall(all: Overview, now: Timestamp) -> Option<Cause> {
    let lasting =
        |fault: Option<&Fault>, reason| fault.filter(|it| it.is_lasting()).map(|it| cause(reason, &it.message()));
    let unknown = all.job.spec.unknown.as_ref().map(|path| {
        cause("UnknownField", &format!("{path} is unknown to this operator, so the job is held until it is upgraded"))
    });
    let of_a_pod = |claim: &Claim| match claim.fault() {
        Some((reason, fault)) if fault.is_lasting() && fault.is_recent(now) => {
            Some(about(claim, reason, &fault.message()))
        }
        _ if claim.pod().node_is_silent() && claim.state().is_active() => {
            Some(about(claim, NODE_NOT_READY, "its node has stopped reporting since the pod was entered"))
        }
        _ if let Some(fault) = claim.files().fault().filter(|it| it.is_lasting()) => {
            Some(about(claim, CANNOT_COLLECT, &fault.message()))
        }
        _ => None,
    };
    lasting(all.store.fault(), NOT_STORED)
        .or(unknown)
        .or_else(|| lasting(all.job.approval.fault(), "RecipesNotRead"))
        .or_else(|| lasting(all.watch.fault(), if all.watch.is_listed() { "PodsNotWatched" } else { NOT_LISTED }))
        .or_else(|| {
            lasting(all.writer.finalizer_fault.as_ref().filter(|it| it.is_recent(now)), FINALIZER_NOT_WRITTEN)
                .filter(|_| all.awaits_finalizer())
        })
        .or_else(|| all.fleet.claims().iter().find_map(of_a_pod))
        .or_else(|| lasting(all.job.file_gate.fault().filter(|_| all.job.may_inject()), CANNOT_COLLECT))
        .or_else(|| all.why_held_back().map(|why| cause("PodsUnavailable", &why)))
}

pub fn why_no_target(Overview { job, fleet, .. }: Overview) -> Cause {
    const BLOCKED: &str = "pods match the selector, but none can be entered";
    match fleet.candidates().most_hopeful() {
        Some((pod, reason)) => {
            let name = qualified(&job.namespace_to_record(pod), &pod.name);
            cause(MATCHED_EMPTY, &format!("{BLOCKED}; pod {name}: {}", reason.explain(pod)))
        }
        None if fleet.skipped() > 0 => cause(MATCHED_EMPTY, BLOCKED),
        None => cause(MATCHED_EMPTY, "no pod matches the selector"),
    }
}
