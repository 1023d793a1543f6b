//! A trigger's limits, which are counted from its status, and the entries in that status.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::cause::{Cause, SKEW};
use crate::{
    api::{
        Uid,
        pod::Pod,
        trigger::{AskedPod, Firing, HeldBack, JobFate, TriggerLimits, TriggerStatus},
    },
    time::{REQUEST_TIMEOUT, after, stored},
};

/// A firing's job is sent within this long of the firing's time, or never.
pub const CREATE_WINDOW: Duration = Duration::from_secs(20);
/// So by then, the job has been created or never will be.
pub const LATEST_CREATION: Duration = CREATE_WINDOW.saturating_add(REQUEST_TIMEOUT).saturating_add(MARGIN);
/// A stored time is rounded down to a second, and is by another clock.
const MARGIN: Duration = SKEW.saturating_add(Duration::from_secs(1));
const HOUR: Duration = Duration::from_secs(3600);
const FIRINGS_SHOWN: usize = 10;
/// More pods than this would not fit into the status.
const MOST_PODS: usize = 2000;

/// Why a cause does not fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Suspended,
    PodGone,
    CannotEnter,
    NotRunning,
    OwnJob,
    Cooldown,
    PerPod,
    PerHour,
    StatusFull,
}

impl Hold {
    /// This is the word that is stored, so it must never change.
    pub fn name(self) -> &'static str {
        match self {
            Hold::Suspended => "Suspended",
            Hold::PodGone => "PodGone",
            Hold::CannotEnter => "CannotEnter",
            Hold::NotRunning => "NotRunning",
            Hold::OwnJob => "OwnJob",
            Hold::Cooldown => "Cooldown",
            Hold::PerPod => "PerPod",
            Hold::PerHour => "PerHour",
            Hold::StatusFull => "StatusFull",
        }
    }
}

/// What became of a firing's job.
#[derive(Clone, Debug)]
pub enum Settlement {
    Created {
        uid: Uid,
        at: Timestamp,
        pods: Vec<Uid>,
    },
    /// There is surely no job, so its pods get back what it took of their `perPod`.
    Refused {
        why: String,
        pods: Vec<Uid>,
    },
    Lost {
        why: String,
    },
}

pub fn entry<'a>(status: &'a TriggerStatus, pod: &Uid) -> Option<&'a AskedPod> {
    status.pods.iter().find(|entry| entry.uid == *pod)
}

/// The latest that its job can have been created. The limits count from then.
fn counts_from(firing: &Firing) -> Timestamp {
    match firing.outcome {
        JobFate::Pending | JobFate::Lost => after(firing.time.0, LATEST_CREATION),
        JobFate::Created | JobFate::Refused => firing.time.0,
    }
}

fn is_within_the_hour(firing: &Firing, now: Timestamp) -> bool {
    now < after(counts_from(firing), HOUR + MARGIN)
}

/// Why a pod cannot be asked, as the sick one or as a healthy one.
pub fn pod_limit(status: &TriggerStatus, limits: TriggerLimits, pod: &Uid, now: Timestamp) -> Option<Hold> {
    let Some(entry) = entry(status, pod) else { return (status.pods.len() >= MOST_PODS).then_some(Hold::StatusFull) };
    let cooldown = Duration::from_secs(limits.cooldown_seconds.into());
    let is_cooling = |from: &Time| !cooldown.is_zero() && now < after(from.0, cooldown + MARGIN);
    if entry.jobs >= limits.per_pod {
        Some(Hold::PerPod)
    } else {
        entry.cooldown_from.as_ref().is_some_and(is_cooling).then_some(Hold::Cooldown)
    }
}

pub fn hourly_limit(status: &TriggerStatus, limits: TriggerLimits, now: Timestamp) -> Option<Hold> {
    let recent = status.firings.iter().filter(|firing| is_within_the_hour(firing, now)).count();
    (recent >= limits.per_hour as usize).then_some(Hold::PerHour)
}

/// `pods` begins with the sick one.
pub fn enter_firing(status: &mut TriggerStatus, cause: &Cause, job: &str, pods: &[&Pod], now: Timestamp) {
    let firing = Firing {
        time: stored(now),
        cause: cause.kind,
        pod: cause.pod.clone(),
        job: job.into(),
        outcome: JobFate::Pending,
        message: cause.message.clone(),
    };
    for pod in pods {
        if entry(status, &pod.uid).is_none() {
            status.pods.push(AskedPod { name: pod.name.to_string(), uid: pod.uid.clone(), ..AskedPod::default() });
        }
        for entry in status.pods.iter_mut().filter(|entry| entry.uid == pod.uid) {
            entry.jobs += 1;
            entry.last_job_uid.clear();
            if pod.uid == cause.pod_uid {
                entry.cooldown_from = Some(Time(counts_from(&firing)));
            }
        }
    }
    status.fired += 1;
    status.firings.insert(0, firing);
    let mut place = 0;
    status.firings.retain(|firing| {
        place += 1;
        place <= FIRINGS_SHOWN || firing.outcome == JobFate::Pending || is_within_the_hour(firing, now)
    });
}

pub fn enter_hold(status: &mut TriggerStatus, cause: &Cause, hold: Hold, now: Timestamp) {
    let place = status.held_back.iter().position(|it| it.reason == hold.name()).unwrap_or_else(|| {
        status.held_back.push(HeldBack { reason: hold.name().into(), ..HeldBack::default() });
        status.held_back.len() - 1
    });
    let held = &mut status.held_back[place];
    (held.count, held.last_pod, held.last_time) = (held.count + 1, cause.pod.clone(), Some(stored(now)));
    status.held += 1;
}

pub fn settle(status: &mut TriggerStatus, job: &str, settlement: &Settlement) {
    let Some(firing) = status.firings.iter_mut().find(|it| it.job == job && it.outcome == JobFate::Pending) else {
        return;
    };
    let assumed = Some(Time(counts_from(firing)));
    match settlement {
        Settlement::Created { uid, at, pods } => {
            (firing.outcome, firing.time) = (JobFate::Created, stored(*at));
            let asked = status.pods.iter_mut().filter(|entry| pods.contains(&entry.uid));
            asked.for_each(|entry| entry.last_job_uid = uid.to_string());
        }
        Settlement::Refused { why, pods } => {
            (firing.outcome, firing.message) = (JobFate::Refused, why.clone());
            let asked = status.pods.iter_mut().filter(|entry| pods.contains(&entry.uid));
            asked.for_each(|entry| entry.jobs = entry.jobs.saturating_sub(1));
        }
        Settlement::Lost { why } => (firing.outcome, firing.message) = (JobFate::Lost, why.clone()),
    }
    for entry in status.pods.iter_mut().filter(|entry| entry.name == firing.pod && entry.cooldown_from == assumed) {
        entry.cooldown_from = Some(Time(counts_from(firing)));
    }
}
