//! What has been seen of a claimed pod, by the watch and by reads, which arrive in any order.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{
        container::Container,
        notes::warning,
        page::ContainerRecord,
        pod::{Detail, Ephemeral, Pod},
        spec::Spec,
    },
    planner::{
        containers::{
            app_ends::{AppEnds, Evidence},
            inherit::{self, Unfit},
            keep_files,
            reach::{self, name_is_taken},
            states::{Containers, progress},
            target::{self},
            volumes,
            waiting::{self},
        },
        job_state::JobState,
    },
    time::after,
};

/// A read can find a pod gone before the watch has delivered its last state. The watch gets this long.
const WATCH_LAG: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct PodView {
    /// The pod as last seen. This is None for a claim that was read from the pages, until its pod is seen.
    pub latest: Option<Arc<Pod>>,
    /// Whether the watch shows the pod. A pod leaves the watch when it or its namespace loses a label that the job
    /// selects.
    pub is_watched: bool,
    /// What the last read showed beyond what the watch keeps.
    pub detail: Option<Box<Detail>>,
    pub containers: Containers,
    pub stoppers: Vec<Ephemeral>,
    /// When a container was first seen to have started.
    pub seen_started: Option<Timestamp>,
    pub terminating_since: Option<Timestamp>,
    /// When to give up on what a container is waiting for, if that is before `startTimeoutSeconds`.
    pub give_up_at: Option<Timestamp>,
    pub gone: Option<Gone>,
    /// When the job's containers were first seen to have all ended.
    pub seen_over: Option<Timestamp>,
    /// Whether the pod was last seen not Ready before it was injected.
    pub was_not_ready: bool,
    app_ends: AppEnds,
    /// The ends of the pod's own containers that were seen before the job's containers were injected.
    earlier_app_ends: AppEnds,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gone {
    /// The deletion event showed the pod's last state.
    Observed,
    /// The deletion event has not come, but may still come until this time.
    Unobserved(Timestamp),
}

impl PodView {
    pub fn watched(&mut self, pod: &Arc<Pod>, job: &JobState, now: Timestamp) {
        self.learn(pod, &job.id.uid, now);
        self.is_watched = true;
        // A pod that is closed to the job never opens again. If a read has shown it closed, an event that shows it open
        // is stale.
        let is_closed =
            |pod: &Pod| pod.is_leaving() || !pod.is_injected_by(&job.id.uid) && name_is_taken(pod, &job.spec);
        if is_closed(pod) || !self.latest.as_deref().is_some_and(is_closed) {
            self.latest = Some(pod.clone());
        }
    }

    pub fn read(&mut self, pod: Arc<Pod>, detail: Box<Detail>, job: &JobState, now: Timestamp) {
        self.learn(&pod, &job.id.uid, now);
        if !self.is_watched || pod.is_leaving() || name_is_taken(&pod, &job.spec) {
            self.latest = Some(pod);
        }
        self.detail = Some(detail);
    }

    pub fn not_found(&mut self, now: Timestamp) {
        let until = if self.is_watched { after(now, WATCH_LAG) } else { now };
        self.gone.get_or_insert(Gone::Unobserved(until));
    }

    fn learn(&mut self, pod: &Pod, job_uid: &str, now: Timestamp) {
        self.containers.observe(pod, job_uid);
        if self.containers.any_started() {
            self.seen_started.get_or_insert(now);
        }
        if self.containers.all_over() {
            self.seen_over.get_or_insert(now);
        }
        if pod.is_injected_by(job_uid) {
            self.app_ends.observe(pod);
        } else {
            self.earlier_app_ends.observe(pod);
            self.was_not_ready = !pod.is_available();
        }
        for stopper in pod.ephemeral.iter().filter(|it| it.stop_reason(job_uid).is_some()) {
            match self.stoppers.iter_mut().find(|known| known.name == stopper.name) {
                Some(known) if progress(&stopper.state) >= progress(&known.state) => known.clone_from(stopper),
                Some(_) => {}
                None => self.stoppers.push(stopper.clone()),
            }
        }
        if pod.terminating {
            self.terminating_since.get_or_insert(now);
        }
        let longest_wait = self.containers.waiting().and_then(|(_, message)| waiting::longest_wait(message));
        self.give_up_at = longest_wait.map(|wait| self.give_up_at.unwrap_or(after(now, wait)));
    }

    /// The ends of the pod's own containers while the job's ran.
    pub fn app_ends(&self, spec: &Spec) -> AppEnds {
        let Some((_, finish)) = self.containers.lifetime() else { return AppEnds::default() };
        self.app_ends_until(finish, spec)
    }

    /// The ends of the pod's own containers from the start of the job's until `finish`.
    pub fn app_ends_until(&self, finish: Timestamp, spec: &Spec) -> AppEnds {
        let Some((start, _)) = self.containers.lifetime() else { return AppEnds::default() };
        let mut ends = self.app_ends.clone().without(&self.earlier_app_ends).between(start, finish);
        if spec.is_volumes_only() {
            ends = ends.without_crash_loops(&self.earlier_app_ends, start).without_crash_loops(&self.app_ends, start);
        }
        match ends.is_empty() {
            true => ends,
            false => ends.in_the_light_of(Evidence::in_command(spec.containers().iter().flat_map(Container::texts))),
        }
    }

    /// Whether the pod has been seen, and its latest state passes `test`.
    pub fn is(&self, test: impl FnOnce(&Pod) -> bool) -> bool {
        self.latest.as_deref().is_some_and(test)
    }

    pub fn node_is_silent(&self) -> bool {
        self.is(|pod| pod.node_is_silent)
    }

    /// Whether nothing can start in the pod any more.
    pub fn is_leaving(&self) -> bool {
        self.gone.is_some() || self.is(Pod::is_leaving)
    }

    /// Whether `inherit` needs something that only a read shows.
    pub fn lacks_detail(&self, spec: &Spec) -> bool {
        self.detail.is_none() && self.is(|pod| inherit::needs_detail(spec, pod))
    }

    /// The job's containers as they go into this pod, or None if the pod has not been seen. The error is why they
    /// cannot go into it.
    pub fn containers_to_inject(&self, job: &JobState) -> Option<Result<Vec<Container>, Unfit>> {
        Some(inherit::containers(&job.spec, &job.id.uid, self.latest.as_deref()?, self.detail.as_deref()))
    }

    /// The records of the job's containers, and of the targets that got none.
    pub fn records(&self, spec: &Spec) -> Vec<ContainerRecord> {
        let asked = self.containers.records();
        let skipped = self.latest.as_deref().map(|pod| reach::skipped(spec, pod, &asked)).unwrap_or_default();
        [asked, skipped].concat()
    }

    /// What the result of an injected pod says besides its cause.
    pub fn notes(&self, spec: &Spec) -> Vec<String> {
        let Some(pod) = self.latest.as_deref() else { return Vec::new() };
        let mut notes = inherit::notes(spec, pod, self.detail.as_deref());
        // They would say which volumes were seen.
        if spec.is_volumes_only() && !self.containers.any_started() {
            notes.clear();
        }
        if self.containers.any_started() {
            notes.extend(target::notes(spec, pod));
        } else if self.containers.hopeless().is_some_and(|it| it.message.contains("exec")) {
            let wrappers = [
                (spec.files.is_some(), keep_files::NEEDS_SHELL),
                (spec.is_volumes_only(), volumes::NEEDS_SHELL),
                (target::must_be_found(spec, pod), target::NEEDS_SHELL),
            ];
            notes.extend(wrappers.into_iter().find(|(is_used, _)| *is_used).map(|(_, note)| note.into()));
        }
        if self.containers.any_message_may_be_cut(pod) {
            notes.push(warning("the termination message is at the kubelet's limit, and may have been cut"));
        }
        notes
    }
}
