//! Gets into one pod: makes sure that it is still the same, finds or injects its toolbox, and starts the work. Whatever
//! surely has not started is tried again.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{
    files,
    live::{self, EntryError, read_enterable},
    outcome::{Answer, FORBIDDEN, INTERRUPTED},
    remote::{Location, NotStarted, Remote},
    scripts::{MemoryLimit, Setting, Task},
    toolbox_start::Start,
    visit::Visit,
};
use crate::{
    api::{
        error::ApiError,
        notes,
        pod::{Pod, Processes},
    },
    backoff::Backoff,
    planner::{inherit, target},
    text,
};

/// An exec goes by the pod's name and takes no precondition. So without a watch, the pod is read first once the list is
/// this old.
const FRESH: Duration = Duration::from_secs(3);
/// This leaves time for an API server to restart.
const KEEP_TRYING: Duration = Duration::from_secs(45);
const INPUT_CANNOT_END: &str = "the command would wait for ever for its input to end: the container has no sh, and the API \
                                server lacks version 5 of the stream protocol. With --image, -i works";

pub async fn enter(visit: &Visit<'_>, task: &Task) -> Result<Remote, Box<Answer>> {
    let Visit { execution, pod, .. } = visit;
    let (site, mut backoff, mut failing_since) = (execution.site(pod), Backoff::default(), None);
    let not_started = |reason, why: &str| Err(Answer::not_started(pod, reason, &text::without_echo(why)).into());
    loop {
        if let Some(why) = &*site.lost.borrow() {
            return not_started("ExecFailed", why);
        }
        let error = match attempt(visit, task, failing_since.is_some()).await {
            Ok(remote) => {
                visit.count_stream();
                site.admitted.borrow_mut().insert(pod.namespace.clone());
                return Ok(remote);
            }
            Err(EntryError::Final(answer)) => return Err(answer),
            Err(EntryError::Retryable(error)) => error,
        };
        let is_denied = error.is_from_rbac() || error.code == Some(401);
        let has_been_a_while = failing_since.get_or_insert(Instant::now()).elapsed() > KEEP_TRYING;
        // An API server that has just started refuses everybody for a moment, so a right that we have had is waited for.
        let may_pass = backoff.failures > 0 || site.admitted.borrow().contains(&pod.namespace);
        if is_denied && (has_been_a_while || !may_pass) {
            return not_started(FORBIDDEN, &what_is_forbidden(&error));
        }
        if !is_denied && error.is_refusal() && (!error.is_not_found() || backoff.failures > 0) {
            return not_started("Refused", &error.message);
        }
        if has_been_a_while {
            // Each of a dead cluster's pods would otherwise keep a slot for as long again.
            if let Err(error) = live::read(execution, pod).await {
                site.lost.replace(Some(format!("its cluster has stopped answering: {error}")));
            }
            return not_started("ExecFailed", &error.message);
        }
        backoff.fail(&error, site.streams.now());
        sleep(site.streams.time_until(backoff.until)).await;
    }
}

fn what_is_forbidden(error: &ApiError) -> String {
    match error.message.contains("\"pods/exec\"") {
        true => {
            "forbidden: you need the rights to get and to create pods/exec. A role with create alone is enough for \
                 kubectl exec, but not for WebSocket, which this uses"
                .into()
        }
        false => error.message.clone(),
    }
}

fn memory_limit(pod: &Pod, target: &str, is_toolbox: bool) -> MemoryLimit {
    if is_toolbox || pod.has_shared_memory_limit {
        MemoryLimit::OfPod
    } else if pod.containers.iter().any(|it| &*it.name == target && it.has_memory_limit) {
        MemoryLimit::OfContainer
    } else {
        MemoryLimit::None
    }
}

async fn attempt(visit: &Visit<'_>, task: &Task, is_retry: bool) -> Result<Remote, EntryError> {
    let Visit { execution, pod, witness, .. } = visit;
    let (site, target) = (execution.site(pod), visit.target.as_str());
    let toolbox = execution.toolbox.as_ref().map(|toolbox| toolbox.aimed_at(target));
    let needs_detail = execution.gives_process && pod.processes != Processes::OfTarget;
    let may_be_another = site.apps.has_left(pod) || !site.apps.shows(pod) && site.listed.elapsed() > FRESH;
    let (container, detail) = match &toolbox {
        Some(toolbox) => Start { execution, toolbox, pod, target, witness }
            .running_toolbox()
            .await
            .map(|(name, detail)| (name, Some(detail)))?,
        None if is_retry || needs_detail || may_be_another => {
            (target.into(), Some(read_enterable(execution, pod, target).await?.detail))
        }
        None => {
            live::require_enterable(execution, site.apps.latest(pod).as_ref().unwrap_or(pod), target)?;
            (target.into(), None)
        }
    };
    witness.begin();
    // Starting a process takes memory too, so another attempt would do the same to the app again.
    if is_retry && witness.ends().has_oom_kill() {
        return Err(Answer::not_started(pod, "ExecFailed", "").into());
    }
    if !visit.may_begin() {
        return Err(Answer::put_back(pod).into());
    }
    let is_toolbox = execution.toolbox.is_some();
    // With `--volumes-only`, the toolbox has the two variables in its spec.
    let find_target = (execution.gives_process && !execution.reach.volumes_only)
        .then(|| target::exec_script(pod, detail.as_ref(), target, !is_toolbox));
    let find_target = find_target.transpose().map_err(|why| Answer::not_started(pod, target::NOT_FOUND, why))?;
    let setting = Setting {
        is_toolbox,
        memory: memory_limit(pod, target, is_toolbox),
        // A recipe may change its user by itself.
        checks_root: execution.toolbox.as_ref().is_some_and(|it| !it.spec().is_from_recipe)
            && execution.invocation.mentions_target_root(),
        is_ours: execution.moves_files,
        find_target: find_target.unwrap_or_default(),
        variables: execution.variables.clone(),
        lock_limit: visit.lock_limit(),
    };
    let mut location = Location { cluster: site.streams.clone(), pod: pod.clone(), container, setting };
    if execution.files.is_some() {
        files::prepare(visit, &mut location).await?;
    }
    match (Remote::start(location.clone(), task).await, task) {
        (Ok(remote), _) => {
            let inherited = toolbox.iter().flat_map(|it| inherit::notes(it.spec(), pod, detail.as_ref()));
            visit.toolbox_notes.replace(inherited.filter(|note| notes::warnings(note).next().is_some()).collect());
            Ok(remote)
        }
        (Err(NotStarted::NoShell { can_close_input }), Task::Command { invocation, input })
            if !execution.gives_process && !invocation.needs_sh() && execution.variables.is_empty() =>
        {
            if !input.is_empty() && !can_close_input {
                return Err(Answer::not_started(pod, "ExecFailed", INPUT_CANNOT_END).into());
            }
            Remote::start_bare(location, &invocation.words, input).await.map_err(|error| match error.is_ambiguous() {
                true => {
                    Answer::failed(pod, INTERRUPTED, &format!("the command may or may not have run: {error}")).into()
                }
                false => EntryError::Retryable(error),
            })
        }
        (Err(NotStarted::NoShell { .. }), _) => Err(Answer::missing(pod, "sh", is_toolbox).into()),
        (Err(NotStarted::Missing(program)), _) => Err(Answer::missing(pod, &program, is_toolbox).into()),
        (Err(NotStarted::Declined(said)), _) => Err(Answer::not_started(pod, "ExecFailed", &said).into()),
        (Err(NotStarted::Refused(error)), _) => Err(EntryError::Retryable(error)),
        (Err(NotStarted::Passing(why)), _) => Err(EntryError::Retryable(ApiError::unanswered(why))),
    }
}
