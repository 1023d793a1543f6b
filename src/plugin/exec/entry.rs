//! Gets into one pod: makes sure that it is still the same, finds or injects its toolbox, and starts the work. Whatever
//! surely has not started is tried again.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::{
    outcome::{Answer, FORBIDDEN, INTERRUPTED, TOOLBOX_FAILED},
    plan::Plan,
    remote::{NotStarted, Place, Remote, Work},
    toolbox::{Choice, Injected, Toolbox},
};
use crate::{
    api::{
        error::ApiError,
        pod::{ContainerState, Detail, Pod, Processes, WirePod},
    },
    backoff::Backoff,
    executor::{self, Collection},
    planner::{SkipReason, target, why_it_cannot_run},
    text,
};

/// An exec goes by the pod's name and takes no precondition. So once the list is this old, the pod is read first.
const FRESH: Duration = Duration::from_secs(3);
/// This leaves time for an API server to restart.
const KEEP_TRYING: Duration = Duration::from_secs(45);
const TOOLBOX_POLL: Duration = Duration::from_millis(250);

enum Setback {
    Final(Box<Answer>),
    Passing(ApiError),
}

impl From<Answer> for Setback {
    fn from(answer: Answer) -> Setback {
        Setback::Final(answer.into())
    }
}

/// The pod as it is now.
struct Live {
    pod: Pod,
    detail: Detail,
    injected: Injected,
}

pub async fn enter(plan: &Plan, pod: &Arc<Pod>, work: &Work) -> Result<Remote, Box<Answer>> {
    let (site, mut backoff, mut failing_since) = (plan.site(pod), Backoff::default(), None);
    let not_started = |reason, why: &str| Err(Answer::not_started(pod, reason, &text::without_echo(why)).into());
    loop {
        if let Some(why) = &*site.lost.borrow() {
            return not_started("ExecFailed", why);
        }
        let error = match attempt(plan, pod, work, failing_since.is_some()).await {
            Ok(remote) => {
                site.admitted.borrow_mut().insert(pod.namespace.clone());
                return Ok(remote);
            }
            Err(Setback::Final(answer)) => return Err(answer),
            Err(Setback::Passing(error)) => error,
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
            if let Err(Setback::Passing(error)) = read(plan, pod).await {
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

async fn attempt(plan: &Plan, pod: &Arc<Pod>, work: &Work, is_retry: bool) -> Result<Remote, Setback> {
    let (site, target) = (plan.site(pod), plan.target(pod));
    let needs_detail = plan.gives_process && pod.processes != Processes::OfTarget;
    let (container, detail) = match &plan.toolbox {
        Some(toolbox) => running_toolbox(plan, toolbox, pod).await.map(|(name, detail)| (name, Some(detail)))?,
        None if is_retry || needs_detail || site.listed.elapsed() > FRESH => {
            (target.into(), Some(read(plan, pod).await?.detail))
        }
        None => (target.into(), None),
    };
    let prefix = plan.gives_process.then(|| target::exec_prefix(pod, detail.as_ref(), target)).transpose();
    let prefix = prefix.map_err(|why| Answer::not_started(pod, "TargetNotFound", why))?.unwrap_or_default();
    let place = Place {
        cluster: site.streams.clone(),
        pod: pod.clone(),
        container,
        is_toolbox: plan.toolbox.is_some(),
        prefix,
    };
    match (Remote::start(place.clone(), work).await, work) {
        (Ok(remote), _) => Ok(remote),
        (Err(NotStarted::NoShell), Work::Command { words, input }) if !plan.gives_process => {
            Remote::start_bare(place, words, input).await.map_err(|error| match error.is_ambiguous() {
                true => {
                    Answer::failed(pod, INTERRUPTED, &format!("the command may or may not have run: {error}")).into()
                }
                false => Setback::Passing(error),
            })
        }
        (Err(NotStarted::NoShell), _) => Err(Answer::missing(pod, "sh", place.is_toolbox).into()),
        (Err(NotStarted::Missing(program)), _) => Err(Answer::missing(pod, &program, place.is_toolbox).into()),
        (Err(NotStarted::Declined(said)), _) => Err(Answer::not_started(pod, "ExecFailed", &said).into()),
        (Err(NotStarted::Refused(error)), _) => Err(Setback::Passing(error)),
        (Err(NotStarted::Passing(why)), _) => Err(Setback::Passing(ApiError::unanswered(why))),
    }
}

/// Reads the pod, unless it can no longer be entered.
async fn read(plan: &Plan, listed: &Pod) -> Result<Live, Setback> {
    #[derive(Deserialize)]
    struct WithSpec {
        spec: Injected,
    }
    let json: Box<RawValue> =
        match plan.site(listed).session.cluster.call(Collection::pods(&listed.namespace).get(&listed.name)).await {
            Err(error) if error.is_not_found() => return Err(Answer::skipped(listed, SkipReason::Terminating).into()),
            answer => answer.map_err(Setback::Passing)?,
        };
    let json = json.get().as_bytes();
    let decoded = executor::decode::<WirePod>(json).and_then(|pod| {
        let pod = Pod { is_static: listed.is_static, ..pod.into() };
        Ok(Live { pod, detail: executor::decode(json)?, injected: executor::decode::<WithSpec>(json)?.spec })
    });
    let live = decoded.map_err(Setback::Passing)?;
    // The exec itself finds out whether a node is back that has only just gone silent.
    let reason = SkipReason::of(&live.pod, &plan.spec).filter(|reason| *reason != SkipReason::NodeNotReady);
    match if live.pod.uid == listed.uid { reason } else { Some(SkipReason::Terminating) } {
        Some(reason) => Err(Answer::skipped(listed, reason).into()),
        None => Ok(live),
    }
}

/// Whether the pod has been deleted, or is being.
pub async fn has_gone(plan: &Plan, pod: &Pod) -> bool {
    matches!(read(plan, pod).await, Err(Setback::Final(answer)) if !answer.record.is_of_a_live_pod_that_was_skipped())
}

/// Returns its name once it runs.
async fn running_toolbox(plan: &Plan, toolbox: &Toolbox, pod: &Pod) -> Result<(String, Detail), Setback> {
    let (start_timeout, began) = (plan.spec.start_timeout_seconds.get(), Instant::now());
    let mut awaited: Option<String> = None;
    loop {
        let Live { pod: live, detail, injected } = read(plan, pod).await?;
        let is_late = began.elapsed() > start_timeout;
        let fail = |reason: &str, why: &str| Answer::not_started(pod, reason, &format!("{TOOLBOX_FAILED}: {why}"));
        // One that we have waited for is followed to its end, or an image without sh would get one after another.
        let followed = awaited.as_ref().and_then(|name| Some(Choice::Use(name.clone(), &live.ephemeral(name)?.state)));
        let choice = followed.map_or_else(|| toolbox.choose(&live, &detail, &injected), Ok);
        match choice.map_err(|why| fail("TargetNotFound", why))? {
            Choice::Inject(container) => {
                awaited = Some(container.name.clone());
                executor::inject(&plan.site(pod).session.cluster, pod, &[*container])
                    .await
                    .map_err(Setback::Passing)?;
            }
            Choice::Use(name, ContainerState::Running { .. }) => return Ok((name, detail)),
            Choice::Use(_, state) if let Some(why) = why_it_cannot_run(state) => {
                return Err(fail(&why.reason, &why.message).into());
            }
            Choice::Use(_, ContainerState::Exited(exit)) if exit.code == 0 => awaited = None,
            Choice::Use(_, ContainerState::Exited(exit)) => {
                return Err(
                    fail("RunContainerError", &format!("it exited with code {}. {}", exit.code, exit.message)).into()
                );
            }
            // The kubelet would go on trying for minutes, and somebody is waiting.
            Choice::Use(_, ContainerState::Waiting { reason, message })
                if is_late || &**reason == "ImagePullBackOff" =>
            {
                return Err(fail(reason, message).into());
            }
            Choice::Use(_, ContainerState::Unreported) if is_late => {
                return Err(fail("StartTimeout", "the kubelet did not report on it").into());
            }
            Choice::Use(name, ContainerState::Unreported | ContainerState::Waiting { .. }) => awaited = Some(name),
        }
        sleep(TOOLBOX_POLL).await;
    }
}
