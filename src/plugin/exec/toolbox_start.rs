//! Gets a toolbox running in one pod: finds the user that it is to run as, injects it if need be, and waits for it.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{
    app_user::{self, User},
    execution::Execution,
    live::{EntryError, Live, read_enterable},
    outcome::Answer,
    signs::Signs,
    toolbox::{Choice, Toolbox},
    witness::Witness,
};
use crate::{
    api::pod::{ContainerState, Detail, Exit, Pod},
    executor,
    planner::{
        advice, began,
        inherit::{self, Unfit},
        may_be_with_the_app, why_wait_no_longer,
    },
};

const POLL: Duration = Duration::from_millis(250);

pub struct Start<'a> {
    pub execution: &'a Execution,
    pub toolbox: &'a Toolbox,
    pub pod: &'a Pod,
    pub target: &'a str,
    pub witness: &'a Witness<'a>,
}

impl Start<'_> {
    /// Returns the toolbox's name once it runs.
    pub async fn running_toolbox(&self) -> Result<(String, Detail), EntryError> {
        let mut live = read_enterable(self.execution, self.pod, self.target).await?;
        self.witness.begin();
        let lacks_user = inherit::lacks_user(self.toolbox.spec(), &live.pod, &live.detail);
        let user = if lacks_user { self.app_user(&mut live).await? } else { None };
        loop {
            let choice = self.toolbox.choose(&live.pod, &self.with_user(&live.detail, user), &live.injected);
            let is_ready = |state: &ContainerState| matches!(state, ContainerState::Running { .. });
            match self.wait_for(choice, &mut live, is_ready).await? {
                (name, None) => return Ok((name, self.with_user(&live.detail, user))),
                // It has been idle for long enough, and another takes its place.
                (_, Some(exit)) if exit.code == 0 => {}
                (_, Some(exit)) => {
                    let why = format!("it exited with code {}. {}", exit.code, exit.message);
                    return Err(self.failed("RunContainerError", &why));
                }
            }
        }
    }

    fn with_user(&self, detail: &Detail, user: Option<User>) -> Detail {
        let mut detail = detail.clone();
        if let Some(app) = detail.containers.iter_mut().find(|it| it.name == self.target) {
            app.reported_user = app.reported_user.or(user);
        }
        detail
    }

    /// Where the user cannot be found, the toolbox is tried as its image's, except with `--volumes-only`.
    async fn app_user(&self, live: &mut Live) -> Result<Option<User>, EntryError> {
        let target = self.target;
        // Even the question takes some of the app's memory.
        self.witness.ignore_before(Timestamp::MIN);
        if let Some(user) = app_user::ask_the_app(&self.execution.site(self.pod).streams, self.pod, target).await {
            return Ok(Some(user));
        }
        let choice = self.toolbox.choose_user_lookup(&live.pod, &live.detail, &live.injected, target);
        match self.wait_for(choice, live, |_| false).await {
            Ok((_, exit)) => Ok(exit.and_then(|exit| app_user::parse(&exit.message))),
            Err(EntryError::Retryable(error)) if error.is_refusal() => Ok(None),
            // The app's image may have no `sh`.
            Err(EntryError::Final(_)) if self.execution.reach.volumes_only => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Injects the container if it is new, and follows it until it is ready or has exited. `live` is kept up to date.
    async fn wait_for(
        &self,
        choice: Result<Choice, Unfit>,
        live: &mut Live,
        is_ready: impl Fn(&ContainerState) -> bool,
    ) -> Result<(String, Option<Exit>), EntryError> {
        let name = match choice.map_err(|unfit| self.unfit(&unfit))? {
            Choice::Use(name) => name,
            Choice::Inject(container) => {
                let (cluster, name) = (&self.execution.site(self.pod).session.cluster, container.name.clone());
                executor::inject(cluster, self.pod, &[*container]).await.map_err(EntryError::Retryable)?;
                self.execution.injected.borrow_mut().insert(self.pod.uid.clone());
                name
            }
        };
        let was_over = live.pod.ephemeral(&name).is_some_and(|it| matches!(it.state, ContainerState::Exited(_)));
        let (began_waiting, timeout) = (Instant::now(), self.toolbox.spec().start_timeout_seconds.get());
        loop {
            let state = live.pod.ephemeral(&name).map_or(&ContainerState::Unreported, |it| &it.state);
            let is_pulling = matches!(state, ContainerState::Waiting { reason, .. } if reason.contains("Image"));
            if let Some(time) = began(state).or(is_pulling.then_some(Timestamp::MAX)) {
                self.witness.ignore_before(time);
            }
            if matches!(state, ContainerState::Exited(exit) if may_be_with_the_app(exit)) && !was_over {
                self.witness.notice(Signs { container_ended: true, ..Signs::default() });
            }
            if is_ready(state) {
                return Ok((name, None));
            } else if let Some(why) = why_wait_no_longer(state, began_waiting.elapsed(), timeout) {
                return Err(self.failed(&why.reason, &why.message));
            } else if let ContainerState::Exited(exit) = state {
                return Ok((name, Some(exit.clone())));
            }
            sleep(POLL).await;
            *live = read_enterable(self.execution, self.pod, self.target).await?;
        }
    }

    fn unfit(&self, Unfit { reason, message }: &Unfit) -> EntryError {
        match self.execution.reach.volumes_only {
            // That is about this pod alone, and says nothing about whether the next can start.
            true => Answer::failed(self.pod, reason, message).into(),
            false => self.failed(reason, message),
        }
    }

    fn failed(&self, reason: &str, why: &str) -> EntryError {
        let answer = Answer::not_started(self.pod, reason, &format!("the toolbox did not start: {why}"));
        let answer = Answer { has_left_a_container: true, ..answer };
        match advice(why, self.toolbox.spec()) {
            Some(advice) => answer.noting(advice).into(),
            None => answer.into(),
        }
    }
}
