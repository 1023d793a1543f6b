//! A claim's state, and the one function that moves it. `docs/architecture.md` draws the machine.

use k8s_openapi::jiff::Timestamp;

use super::{
    claimed::Claimed,
    decided::Decided,
    injected::Injected,
    next::{Next, Request},
    situation::Situation,
    stopping::Stopping,
};
use crate::{
    api::{container::Container, error::ApiError, page::ContainerRecord},
    planner::{
        readiness::wait::ReadyWait,
        results::decision::Decision,
        timing::{Alarm, PATCH_LIFETIME},
    },
    text::{self},
    time::after,
};

pub enum State {
    Claimed(Claimed),
    Injected(Injected),
    Stopping(Stopping),
    Decided(Decided),
}

pub enum Event<'a> {
    Sent(&'a Request),
    /// The patch was accepted, or the pod shows the job's containers.
    Injected,
    StoppersAccepted(Vec<Container>),
    /// A patch that was sent at this time, of the job's containers or of stoppers, did not succeed.
    PatchFailed(&'a ApiError, Timestamp),
    /// The API server refused our login or our rights. The time until they are restored does not count towards the
    /// pod's timeouts.
    AccessDenied,
    StartNoted,
    GivenUp(Decision),
    Decided(Decision, Vec<ContainerRecord>),
    LogAnswered,
}

impl State {
    /// An event that means nothing in the present state leaves it as it is.
    pub fn apply(&mut self, event: Event, now: Timestamp) {
        match (&mut *self, event) {
            (State::Claimed(claimed), Event::Sent(request)) if request.needs_slot() => {
                claimed.since.get_or_insert(now);
                if matches!(request, Request::Patch) {
                    claimed.first_patch.get_or_insert(now);
                }
            }
            (State::Claimed(claimed), Event::PatchFailed(error, sent)) => {
                let text = if error.is_refusal() { &mut claimed.refusal } else { &mut claimed.patch_error };
                *text = Some(text::without_echo(&error.message));
                if error.is_ambiguous() {
                    claimed.patch_may_land_until = claimed.patch_may_land_until.max(Some(after(sent, PATCH_LIFETIME)));
                }
            }
            (State::Claimed(claimed), Event::AccessDenied) if !claimed.since_is_noted => claimed.since = None,
            (&mut State::Claimed(Claimed { since, since_is_noted, first_patch, .. }), Event::Injected) => {
                let since = since.filter(|_| since_is_noted).unwrap_or(now);
                *self = State::Injected(Injected { since, since_is_noted, first_patch });
            }

            (State::Injected(injected), Event::StartNoted) => injected.since_is_noted = true,
            (State::Injected(_), Event::GivenUp(decision)) => {
                *self = State::Stopping(Stopping {
                    since: now,
                    decision,
                    accepted: Vec::new(),
                    patch_error: None,
                    refusal: None,
                });
            }

            (State::Stopping(stopping), Event::StoppersAccepted(stoppers)) => {
                stopping.accepted.extend(stoppers.into_iter().map(|stopper| stopper.name));
            }
            (State::Stopping(stopping), Event::PatchFailed(error, _)) => {
                let text = if error.is_refusal() { &mut stopping.refusal } else { &mut stopping.patch_error };
                *text = Some(text::without_echo(&error.message));
            }
            (State::Stopping(stopping), Event::AccessDenied) => stopping.since = now,

            (State::Claimed(_) | State::Injected(_) | State::Stopping(_), Event::Decided(decision, containers)) => {
                *self = State::Decided(Decided::new(decision, containers, now));
            }
            (State::Decided(decided), Event::LogAnswered) => decided.waiting_since = now,

            (State::Claimed(_) | State::Injected(_) | State::Stopping(_) | State::Decided(_), _) => {}
        }
    }

    pub fn next(&self, now: &Situation, alarm: &mut Alarm) -> Next {
        match self {
            State::Claimed(claimed) => claimed.next(now, alarm),
            State::Injected(injected) => injected.next(now, alarm),
            State::Stopping(stopping) => stopping.next(now, alarm),
            State::Decided(decided) => decided.next(now, alarm),
        }
    }

    pub fn claimed(&self) -> Option<&Claimed> {
        if let State::Claimed(claimed) = self { Some(claimed) } else { None }
    }

    /// Whether the pod has the job's containers, and no result yet.
    pub fn is_active(&self) -> bool {
        matches!(self, State::Injected(_) | State::Stopping(_))
    }

    /// Whether the command has succeeded, and the pod has yet to stay Ready.
    pub fn awaits_ready(&self) -> bool {
        matches!(self, State::Decided(decided) if decided.wait.is_some())
    }

    pub fn ready_wait(&mut self) -> Option<&mut ReadyWait> {
        if let State::Decided(decided) = self { decided.wait.as_mut() } else { None }
    }

    /// The last error of a patch that may be sent again.
    pub fn patch_error(&self) -> Option<&str> {
        match self {
            State::Claimed(Claimed { patch_error, .. }) | State::Stopping(Stopping { patch_error, .. }) => {
                patch_error.as_deref()
            }
            State::Injected(_) | State::Decided(_) => None,
        }
    }
}
