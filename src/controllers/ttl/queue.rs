//! Tracks when each object of one kind is due for deletion. The queue does no I/O: it is given watch events and the
//! time.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;

use super::{
    expiry::{Expiry, Facts, Owner},
    kinds::Kind,
    labels::Labels,
};
use crate::{
    api::{Uid, error::ApiError, event::Notice},
    backoff::Backoff,
    text,
};

/// A webhook may refuse thousands of objects for days.
const LONGEST_RETRY: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// Empty for a cluster-scoped kind.
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub uid: Uid,
    /// The number of the watch that showed the object. A relabelled object leaves one watch and enters another, in
    /// either order, so each watch has its own entry.
    pub watch: u64,
}

pub enum Attempt {
    /// The object was deleted, or would have been if this were not a dry run.
    Deleted,
    /// The live object is not as the watch showed it.
    NotDue,
    /// The object's owner is of a kind for which the controller cannot tell whether it has finished.
    OwnerUnknown,
    Failed(ApiError),
}

#[derive(Default)]
pub struct DeletionQueue {
    /// The kinds for which the controller can tell that an owner has finished, and so no longer needs its pods.
    pub owner_kinds: Vec<Kind>,
    objects: BTreeMap<Key, Entry>,
    timers: BTreeSet<(Timestamp, Key)>,
    /// The namespaces that have a TTL label.
    namespaces: BTreeMap<Arc<str>, (Uid, Labels)>,
    unfinished_owners: HashSet<Uid>,
    /// The objects that wait for their owner to finish, ordered by the owner's UID.
    parked: BTreeSet<(Uid, Key)>,
    pub warnings: Vec<(Key, Notice)>,
}

#[derive(Default)]
struct Entry {
    facts: Facts,
    state: State,
    backoff: Backoff,
    /// The reasons of the warnings already given about the object, so that none is repeated.
    warned: Vec<&'static str>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Idle,
    Timed(Timestamp),
    Deleting,
    /// The object stays in this state until the watch reports its deletion, or for good in a dry run.
    Deleted,
}

pub const CANNOT_DELETE: &str = "TTLDeletionRefused";

const KEPT_FOR_OWNER: &str = "TTLKeptForOwner";

fn unknown_owner(Owner { kind, name, .. }: &Owner) -> String {
    let message = format!(
        "its TTL label deletes nothing: its controller, {kind} {name}, might run it again. If that kind has an end, \
         name it in --ttl-kind, and the pod goes once its controller has finished"
    );
    text::line(&message, 700)
}

pub fn unreadable(complaint: &str) -> Notice {
    Notice { warning: true, reason: "InvalidTTL".into(), message: complaint.into() }
}

impl DeletionQueue {
    /// `facts` is None if the object has been deleted, or is of no interest.
    pub fn object_seen(&mut self, key: Key, facts: Option<Facts>) {
        if self.objects.get(&key).map(|entry| &entry.facts) == facts.as_ref() {
            return;
        }
        self.unplan(&key);
        let old = self.objects.remove(&key).unwrap_or_default();
        let Some(facts) = facts else { return };
        if let Some(complaint) = facts.labels.complaint().filter(|it| Some(*it) != old.facts.labels.complaint()) {
            self.warnings.push((key.clone(), unreadable(complaint)));
        }
        self.objects.insert(key.clone(), Entry { facts, warned: old.warned, ..Entry::default() });
        self.plan(&key);
    }

    /// Returns whether the namespace's TTL labels have changed.
    pub fn namespace_seen(&mut self, Key { name, uid, .. }: Key, labels: Option<Labels>) -> bool {
        let has_changed = match labels {
            Some(labels) => {
                self.namespaces.insert(name.clone(), (uid, labels.clone())).is_none_or(|(_, old)| old != labels)
            }
            // If a namespace was recreated, a relist reports the new one before the deletion of the old one.
            None if self.namespaces.get(&name).is_some_and(|(known, _)| *known != uid) => false,
            None => self.namespaces.remove(&name).is_some(),
        };
        if !has_changed {
            return false;
        }
        let first = Key { namespace: name.clone(), ..Key::default() };
        let keys: Vec<_> =
            self.objects.range(first..).map(|(key, _)| key.clone()).take_while(|it| it.namespace == name).collect();
        for key in &keys {
            self.plan(key);
        }
        true
    }

    pub fn owner_seen(&mut self, uid: Uid, is_unfinished: bool) {
        if is_unfinished {
            self.unfinished_owners.insert(uid);
        } else if self.unfinished_owners.remove(&uid) {
            let parked = self.parked.range((uid.clone(), Key::default())..).take_while(|(owner, _)| *owner == uid);
            let keys: Vec<_> = parked.map(|(_, key)| key.clone()).collect();
            for key in &keys {
                self.plan(key);
            }
        }
    }

    pub fn watch_ended(&mut self, watch: u64) {
        let keys: Vec<_> = self.objects.keys().filter(|key| key.watch == watch).cloned().collect();
        for key in keys {
            self.object_seen(key, None);
        }
    }

    pub fn namespace(&self, name: &str) -> Option<&Labels> {
        self.namespaces.get(name).map(|(_, labels)| labels)
    }

    /// The namespaces in which an object can expire without a label of its own.
    pub fn labelled_namespaces(&self) -> impl Iterator<Item = &Arc<str>> {
        self.namespaces.iter().filter(|(_, (_, labels))| labels.can_delete()).map(|(name, _)| name)
    }

    pub fn next_timer(&self) -> Option<Timestamp> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// Takes the next object that is due, with the time at which it became due. Report the outcome to
    /// [`DeletionQueue::attempted`].
    pub fn take_due(&mut self, now: Timestamp) -> Option<(Key, Timestamp)> {
        self.next_timer().filter(|time| *time <= now)?;
        let (time, key) = self.timers.pop_first()?;
        self.objects.get_mut(&key)?.state = State::Deleting;
        Some((key, time))
    }

    pub fn attempted(&mut self, key: &Key, attempt: Attempt, now: Timestamp) {
        let Some(entry) = self.objects.get_mut(key).filter(|entry| entry.state == State::Deleting) else { return };
        entry.state = State::Idle;
        match attempt {
            Attempt::Deleted => entry.state = State::Deleted,
            // The watch normally reports what changed. The retry is for an object that changes back before the watch
            // shows it.
            Attempt::NotDue => entry.backoff.grow(LONGEST_RETRY, now),
            Attempt::OwnerUnknown => {
                entry.backoff.grow(LONGEST_RETRY, now);
                if let Some(message) = entry.facts.owner.as_ref().map(unknown_owner) {
                    self.warn_once(key, KEPT_FOR_OWNER, message);
                }
            }
            Attempt::Failed(error) if error.is_not_found() => entry.backoff.grow(LONGEST_RETRY, now),
            Attempt::Failed(error) if error.is_conflict() => entry.backoff.fail(&error, now),
            Attempt::Failed(error) => {
                let reason = if error.is_refusal() { CANNOT_DELETE } else { "TTLDeletionFailed" };
                if error.is_refusal() {
                    entry.backoff.grow(LONGEST_RETRY, now)
                } else {
                    entry.backoff.fail(&error, now)
                }
                let why = text::line(&text::without_echo(&error.message), 500);
                self.warn_once(key, reason, format!("could not delete, and will keep trying: {why}"));
            }
        }
        self.plan(key);
    }

    fn unplan(&mut self, key: &Key) {
        let Some(entry) = self.objects.get_mut(key) else { return };
        if let State::Timed(time) = entry.state {
            self.timers.remove(&(time, key.clone()));
            entry.state = State::Idle;
        }
        if let Some(owner) = &entry.facts.owner {
            self.parked.remove(&(owner.uid.clone(), key.clone()));
        }
    }

    fn plan(&mut self, key: &Key) {
        self.unplan(key);
        let Some(entry) = self.objects.get_mut(key).filter(|entry| entry.state == State::Idle) else { return };
        let owner = entry.facts.owner.as_ref();
        match (entry.facts.expiry(self.namespaces.get(&key.namespace).map(|(_, labels)| labels)), owner) {
            (Expiry::Never, _) => {}
            (Expiry::Undated, _) => {
                self.warn_once(
                    key,
                    "NoFinishTime",
                    "its status does not say when it finished, so its TTL deletes nothing".into(),
                );
            }
            (Expiry::At(_), Some(owner)) if !self.owner_kinds.iter().any(|kind| kind.may_be_of(owner)) => {
                let message = unknown_owner(owner);
                self.warn_once(key, KEPT_FOR_OWNER, message);
            }
            (Expiry::At(_), Some(owner)) if self.unfinished_owners.contains(&owner.uid) => {
                self.parked.insert((owner.uid.clone(), key.clone()));
                // It is normal for a Job's pods to wait for the Job, so only other owners get a warning.
                if !owner.is_batch_job() {
                    let Owner { kind, name, .. } = owner;
                    let message = format!(
                        "it is kept until its controller, {kind} {name}, has finished: that might run it again"
                    );
                    self.warn_once(key, KEPT_FOR_OWNER, text::line(&message, 700));
                }
            }
            (Expiry::At(due), _) => {
                let time = due.time.max(entry.backoff.until);
                entry.state = State::Timed(time);
                self.timers.insert((time, key.clone()));
            }
        }
    }

    fn warn_once(&mut self, key: &Key, reason: &'static str, message: String) {
        if let Some(entry) = self.objects.get_mut(key).filter(|entry| !entry.warned.contains(&reason)) {
            entry.warned.push(reason);
            self.warnings.push((key.clone(), Notice { warning: true, reason: reason.into(), message }));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{
        super::{expiry::Finish, labels::Ttl},
        *,
    };

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn due_at_110(owner: Option<Owner>) -> DeletionQueue {
        let finish = Some(Finish { at: Some(at(100)), failed: false });
        let facts = Facts { finish, field: Some(Ttl::After(Duration::from_secs(10))), owner, ..Facts::default() };
        let owner_kinds = vec![Kind::BatchJob, "runs.example.com:succeeded=Done".parse().unwrap()];
        let mut queue = DeletionQueue { owner_kinds, ..DeletionQueue::default() };
        queue.owner_seen("job".into(), true);
        queue.object_seen(Key::default(), Some(facts));
        queue
    }

    fn owner(group: &str, kind: &str) -> Option<Owner> {
        Some(Owner { group: group.into(), kind: kind.into(), name: "job".into(), uid: "job".into() })
    }

    #[test]
    fn a_pod_of_a_custom_kind_says_why_it_is_kept_and_goes_if_that_kind_has_an_end() {
        for (group, why, timer) in [("example.com", "has finished", Some(at(110))), ("other.com", "--ttl-kind", None)] {
            let mut queue = due_at_110(owner(group, "Run"));
            assert_eq!(queue.next_timer(), None);
            queue.owner_seen("job".into(), false);
            let [(_, warning)] = &queue.warnings[..] else { panic!("not one warning") };
            assert!(warning.message.contains(why) && queue.next_timer() == timer, "{warning:?}");
        }
    }

    #[test]
    fn an_object_is_taken_once_and_not_before_its_time() {
        let mut queue = due_at_110(None);
        assert!(queue.take_due(at(109)).is_none() && queue.take_due(at(110)).is_some());
        queue.namespace_seen(Key::default(), Some(Labels::default()));
        assert_eq!(queue.next_timer(), None);
        queue.attempted(&Key::default(), Attempt::Deleted, at(110));
        queue.namespace_seen(Key::default(), None);
        assert_eq!(queue.next_timer(), None);
    }

    #[test]
    fn a_namespace_keeps_its_labels_when_its_predecessor_is_reported_gone() {
        let (mut queue, key) = (DeletionQueue::default(), |uid: &str| Key { uid: uid.into(), ..Key::default() });
        for uid in ["old", "new"] {
            queue.namespace_seen(key(uid), Some(Labels::default()));
        }
        for (uid, is_known) in [("old", true), ("new", false)] {
            queue.namespace_seen(key(uid), None);
            assert_eq!(queue.namespace("").is_some(), is_known);
        }
    }

    #[test]
    fn a_refusal_is_reported_once_and_retried_ever_more_slowly() {
        let mut queue = due_at_110(None);
        let mut tries = 0;
        while let Some(now) = queue.next_timer().filter(|time| *time < at(3710)) {
            let (key, _) = queue.take_due(now).unwrap();
            queue.attempted(&key, Attempt::Failed(ApiError { code: Some(403), ..ApiError::unanswered("no") }), now);
            tries += 1;
        }
        assert!((22..=36).contains(&tries) && queue.warnings.len() == 1, "{tries}");
    }

    #[test]
    fn a_jobs_pod_has_no_timer_until_the_job_has_finished_and_leaves_nothing_behind() {
        let owner = || owner("batch", "Job");
        let mut queue = due_at_110(owner());
        assert_eq!(queue.next_timer(), None);
        queue.owner_seen("job".into(), false);
        assert_eq!(queue.next_timer(), Some(at(110)));
        for mut queue in [queue, due_at_110(owner())] {
            queue.watch_ended(0);
            assert!(queue.objects.is_empty() && queue.timers.is_empty() && queue.parked.is_empty());
        }
    }
}
