//! The pods that a trigger selects, and their causes that have not been stored as judged.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;

use super::{
    cause::{self, Alert, Cause, Digest, ProbeFailure},
    ledger::Hold,
    memory::Memory,
};
use crate::{
    api::{
        Uid,
        pod::Pod,
        trigger::{CauseKind, When},
    },
    planner::timing::Alarm,
    time::after,
};

/// A pod that has had a cause is not taken for a healthy one for this long. A probe's failure is kept as long.
const SUSPECT_FOR: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Noticed {
    pub cause: Cause,
    /// Until then it counts only for as long as the pod shows it.
    pub due: Timestamp,
}

/// What a trigger looks for, and what it has judged.
pub struct Lookout<'a> {
    pub when: &'a When,
    pub trigger_created: Timestamp,
    pub memory: &'a Memory,
    pub now: Timestamp,
}

#[derive(Default)]
pub struct Pods {
    pub all: BTreeMap<Uid, Arc<Pod>>,
    pub is_listed: bool,
    probe_failures: HashMap<Uid, ProbeFailure>,
    last_cause: HashMap<Uid, Timestamp>,
    /// These have not been judged.
    noticed: BTreeMap<(Uid, Digest), Noticed>,
    /// These have been held back, and the status does not say so yet.
    pub held: BTreeMap<Digest, (Cause, Hold)>,
}

impl Pods {
    /// Brings the causes of one pod up to date, also of one that has gone. `is_news` if the pod has only just changed.
    pub fn examine(&mut self, uid: &Uid, is_news: bool, lookout: &Lookout) {
        let Lookout { when, trigger_created, now, .. } = *lookout;
        let mut causes = Vec::new();
        if let Some(pod) = self.all.get(uid).filter(|pod| cause::is_in_service(pod)) {
            causes.extend(Cause::restarts(pod, when, trigger_created));
            causes.extend(self.probe_failures.get(uid).and_then(|failure| Cause::liveness(pod, when, failure, now)));
            causes.extend(Cause::not_ready(pod, when));
        }
        let is_shown = |digest: &Digest| causes.iter().any(|cause| cause.digest == *digest);
        let of_pod = (uid.clone(), Digest::new())..(uid.clone(), "~".into());
        self.noticed.extract_if(of_pod, |(_, digest), it| it.due > now && !is_shown(digest)).for_each(drop);
        for cause in causes {
            let wait = when.not_ready.as_ref().filter(|_| cause.kind == CauseKind::NotReady).map(|it| it.duration());
            // The node's clock is believed only where nothing better is known.
            let since = if is_news { now } else { now.min(after(cause.began, Duration::from_secs(1))) };
            self.notice(cause, after(since, wait.unwrap_or_default()), lookout);
        }
    }

    pub fn examine_all(&mut self, lookout: &Lookout) {
        Vec::from_iter(self.all.keys().cloned()).iter().for_each(|uid| self.examine(uid, false, lookout));
    }

    fn notice(&mut self, cause: Cause, due: Timestamp, lookout: &Lookout) {
        if !lookout.memory.has(&cause) && !self.held.contains_key(&cause.digest) {
            self.last_cause.insert(cause.pod_uid.clone(), lookout.now);
            self.noticed.entry((cause.pod_uid.clone(), cause.digest.clone())).or_insert(Noticed { cause, due });
        }
    }

    pub fn remove(&mut self, uid: &Uid) -> bool {
        self.last_cause.remove(uid);
        self.probe_failures.remove(uid);
        self.all.remove(uid).is_some()
    }

    /// Before the pods are listed, any failure may be of one of them.
    pub fn keep_probe_failure(&mut self, failure: &ProbeFailure, now: Timestamp) -> bool {
        let is_ours = !self.is_listed || self.all.contains_key(&failure.pod_uid);
        let is_latest = self.probe_failures.get(&failure.pod_uid).is_none_or(|kept| kept.time <= failure.time);
        let is_kept = is_ours && is_latest && failure.time.duration_since(now).unsigned_abs() <= SUSPECT_FOR;
        self.probe_failures.extend(is_kept.then(|| (failure.pod_uid.clone(), failure.clone())));
        is_kept
    }

    /// Returns how many of the alerts are causes, new or not.
    pub fn alerted(&mut self, alerts: &[&Alert], lookout: &Lookout) -> usize {
        let by_name = HashMap::<_, _>::from_iter(self.all.values().map(|pod| (&*pod.name, pod)));
        let causes =
            alerts.iter().filter_map(|alert| Cause::alert(by_name.get(&*alert.pod)?, lookout.when, alert, lookout.now));
        let causes = Vec::from_iter(causes);
        let count = causes.len();
        causes.into_iter().for_each(|cause| self.notice(cause, lookout.now, lookout));
        count
    }

    pub fn has_unstored_alert(&self) -> bool {
        let causes = self.noticed.values().map(|it| &it.cause).chain(self.held.values().map(|(cause, _)| cause));
        causes.into_iter().any(|cause| cause.kind == CauseKind::Alert)
    }

    /// The oldest first.
    pub fn due(&self, alarm: &mut Alarm) -> Vec<Noticed> {
        let due = self.noticed.values().filter(|it| alarm.reached(it.due));
        let mut due = Vec::from_iter(due.cloned());
        due.sort_by_key(|it| (it.cause.began, it.cause.kind));
        due
    }

    pub fn hold(&mut self, cause: Cause, hold: Hold) {
        self.noticed.remove(&(cause.pod_uid.clone(), cause.digest.clone()));
        self.held.insert(cause.digest.clone(), (cause, hold));
    }

    pub fn forget_judged(&mut self, memory: &Memory) {
        self.noticed.retain(|_, it| !memory.has(&it.cause));
        self.held.retain(|_, (cause, _)| !memory.has(cause));
    }

    /// Keeps the causes that the trigger still looks for.
    pub fn keep_only(&mut self, is_wanted: impl Fn(CauseKind) -> bool) {
        self.noticed.retain(|_, it| is_wanted(it.cause.kind));
    }

    pub fn is_healthy(&self, pod: &Pod, now: Timestamp) -> bool {
        let latest = self.last_cause.get(&pod.uid).copied().max(self.probe_failures.get(&pod.uid).map(|it| it.time));
        pod.is_available() && latest.is_none_or(|time| now > after(time, SUSPECT_FOR))
    }
}
