//! `maxUnavailable`: which of the chosen pods are not Ready, and whether one more may be entered.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::{
        Uid,
        limits::Budget,
        namespaces::qualified,
        pod::{Pod, PodPhase},
    },
    planner::timing::Alarm,
    text,
    time::after,
};

/// A StatefulSet makes a pod again only after the old one has gone. So a pod that goes still counts as not Ready for
/// this long, or until a pod of its name is back.
const REPLACED_WITHIN: Duration = Duration::from_secs(10);

/// A run's own limit and its recipe's. Which is lower may depend on the number of pods.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MaxUnavailable {
    pub own: Option<Budget>,
    pub of_recipe: Option<Budget>,
}

impl MaxUnavailable {
    pub fn is_set(self) -> bool {
        self.own.or(self.of_recipe).is_some()
    }

    fn of(self, pods: usize) -> usize {
        self.own.into_iter().chain(self.of_recipe).map(|it| it.of(pods).max(1)).min().unwrap_or(usize::MAX)
    }
}

#[derive(Default)]
pub struct Availability {
    members: HashMap<Uid, Member>,
    /// The members that are not Ready.
    down: BTreeSet<Uid>,
    /// The members that have gone and still count, by name, and in the order in which they stop counting.
    departed: HashMap<Arc<str>, Uid>,
    departures: VecDeque<(Timestamp, Uid)>,
}

struct Member {
    /// With the namespace.
    name: Arc<str>,
    /// As the watch last showed it: whether it is available, and when its Ready condition changed.
    is_available: bool,
    changed: u32,
    /// A read has shown the pod not Ready. That holds until the watch has got as far as this change.
    read_as_down: Option<u32>,
    has_gone: bool,
    /// It is not Ready only because its node has stopped reporting, so it may well be serving.
    node_is_silent: bool,
}

impl Availability {
    /// Takes in one of the chosen pods, as the watch shows it. Returns whether that is news.
    pub fn watched(&mut self, pod: &Pod, now: Timestamp) -> bool {
        // A pod that had finished before we looked, such as one that was evicted last week, is nobody's capacity.
        if pod.phase == PodPhase::Finished {
            return self.gone(&pod.uid, now);
        }
        let (is_available, changed) = (pod.is_available(), pod.readiness.changed);
        let Some(member) = self.members.get_mut(&pod.uid).filter(|it| !it.has_gone) else {
            let name: Arc<str> = qualified(&pod.namespace, &pod.name).into();
            if let Some(predecessor) = self.departed.get(&name).cloned() {
                self.forget(&predecessor);
            }
            let member = Member {
                name,
                is_available,
                changed,
                read_as_down: None,
                has_gone: false,
                node_is_silent: pod.node_is_silent,
            };
            self.members.insert(pod.uid.clone(), member);
            self.recount(&pod.uid);
            return true;
        };
        (member.is_available, member.changed, member.node_is_silent) = (is_available, changed, pod.node_is_silent);
        member.read_as_down.take_if(|read| changed >= *read);
        self.recount(&pod.uid)
    }

    /// Takes in a read of a member, which may be ahead of the watch. `pod` is None if it was not found.
    pub fn read(&mut self, uid: &Uid, pod: Option<&Pod>) {
        let Some(member) = self.members.get_mut(uid) else { return };
        match pod.filter(|pod| !pod.is_leaving()) {
            None => member.read_as_down = Some(u32::MAX),
            Some(pod) if !pod.is_available() && pod.readiness.changed > member.changed => {
                (member.read_as_down, member.node_is_silent) = (Some(pod.readiness.changed), pod.node_is_silent);
            }
            Some(_) => {}
        }
        self.recount(uid);
    }

    /// A new list may have passed over the change that a read has shown.
    pub fn listed(&mut self) {
        for uid in self.down.clone() {
            self.members.entry(uid.clone()).and_modify(|member| member.read_as_down = None);
            self.recount(&uid);
        }
    }

    /// The pod is deleted, has finished, or is no longer among the chosen. Returns whether that is news.
    pub fn gone(&mut self, uid: &str, now: Timestamp) -> bool {
        let Some(uid) = self.members.get_key_value(uid).map(|(uid, _)| uid.clone()) else { return false };
        let Some(member) = self.members.get_mut(&uid).filter(|it| !it.has_gone) else { return false };
        member.has_gone = true;
        self.departed.insert(member.name.clone(), uid.clone());
        self.departures.push_back((after(now, REPLACED_WITHIN), uid.clone()));
        self.recount(&uid);
        true
    }

    /// Stops counting the pods that went a while ago. Returns whether there were any.
    pub fn forget_departed(&mut self, alarm: &mut Alarm) -> bool {
        let mut has_changed = false;
        while let Some((_, uid)) = self.departures.pop_front_if(|(until, _)| alarm.reached(*until)) {
            if self.members.get(&uid).is_some_and(|member| member.has_gone) {
                self.forget(&uid);
                has_changed = true;
            }
        }
        has_changed
    }

    fn forget(&mut self, uid: &Uid) {
        self.down.remove(uid);
        let Some(Member { name, .. }) = self.members.remove(uid) else { return };
        if self.departed.get(&name) == Some(uid) {
            self.departed.remove(&name);
        }
    }

    /// Returns whether the member has changed sides.
    fn recount(&mut self, uid: &Uid) -> bool {
        let is_down = |member: &Member| !member.is_available || member.read_as_down.is_some() || member.has_gone;
        match self.members.get(uid).is_some_and(is_down) {
            true => self.down.insert(uid.clone()),
            false => self.down.remove(uid),
        }
    }

    /// Whether the pod may be entered beside the others that are `in_flight`, and `unnamed` more. A pod that is known
    /// not to be Ready always may, since that costs nothing.
    pub fn admits<'a>(
        &self,
        uid: &str,
        limit: MaxUnavailable,
        in_flight: impl Iterator<Item = &'a Uid>,
        unnamed: usize,
    ) -> bool {
        if !limit.is_set() {
            return true;
        }
        if self.down.contains(uid) {
            return self.members.get(uid).is_some_and(|member| !member.node_is_silent || member.has_gone);
        }
        let at_risk = in_flight.filter(|other| !self.down.contains(*other)).count();
        self.down.len() + at_risk + unnamed < limit.of(self.members.len())
    }

    /// Names the members that are there and not Ready, if any.
    pub fn who_is_down(&self) -> Option<String> {
        let there = self.down.iter().filter_map(|uid| self.members.get(uid)).filter(|member| !member.has_gone);
        let names = BTreeSet::from_iter(there.map(|member| member.name.to_string()));
        (!names.is_empty()).then(|| text::some_of(names.into_iter()))
    }

    /// Names the pods that are not Ready, if they would use up the limit even with nothing in flight.
    pub fn why_none_is_admitted(&self, limit: MaxUnavailable, is_in_flight: impl Fn(&str) -> bool) -> Option<String> {
        let most = limit.of(self.members.len());
        let down = self.down.iter().filter(|uid| !is_in_flight(uid)).filter_map(|uid| self.members.get(uid));
        let mut down = Vec::from_iter(down);
        if down.len() < most {
            return None;
        }
        down.sort_by_key(|member| &member.name);
        let count = text::pods(u32::try_from(down.len()).unwrap_or(u32::MAX));
        let verb = if down.len() == 1 { "is" } else { "are" };
        let name = |member: &Member| format!("{}{}", member.name, if member.has_gone { " (gone)" } else { "" });
        let names = text::some_of(down.into_iter().map(name));
        Some(format!("{count} {verb} not Ready, and maxUnavailable allows {most}: {names}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{limits::Percent, pod::Readiness};

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;
    const ONE: MaxUnavailable = MaxUnavailable { own: Some(Budget::Pods(1)), of_recipe: None };

    fn pod(name: &str, is_ready: bool, changed: u32) -> Pod {
        let (readiness, phase) = (Readiness { is_ready, changed }, PodPhase::Running);
        Pod { name: name.into(), uid: name.into(), readiness, phase, ..Pod::default() }
    }

    fn ready(names: &str) -> Availability {
        let mut pods = Availability::default();
        names.split(' ').for_each(|name| _ = pods.watched(&pod(name, true, 1), NOW));
        pods
    }

    fn admits(pods: &Availability, uid: &str) -> bool {
        pods.admits(uid, ONE, [].iter(), 0)
    }

    #[test]
    fn a_member_that_is_down_keeps_the_others_shut_and_may_itself_be_entered() {
        let terminating = Pod { terminating: true, ..pod("c", true, 1) };
        for down in [pod("c", false, 2), terminating, Pod { phase: PodPhase::Pending, ..pod("c", false, 0) }] {
            let mut pods = ready("a b c");
            pods.watched(&down, NOW);
            assert_eq!((admits(&pods, "a"), admits(&pods, "c")), (false, true));
            let why = pods.why_none_is_admitted(ONE, |_| false);
            assert_eq!(why.unwrap(), "1 pod is not Ready, and maxUnavailable allows 1: c");
        }
    }

    #[test]
    fn a_member_that_only_seems_down_because_its_node_is_silent_is_not_entered() {
        let mut pods = ready("a b");
        pods.watched(&Pod { node_is_silent: true, ..pod("a", false, 2) }, NOW);
        assert!(!admits(&pods, "a") && !admits(&pods, "b"));
    }

    #[test]
    fn a_pod_that_is_both_in_flight_and_down_counts_once() {
        let (mut pods, two) = (ready("a b c"), MaxUnavailable { own: Some(Budget::Pods(2)), of_recipe: None });
        pods.watched(&pod("c", false, 2), NOW);
        assert!(pods.admits("a", two, ["c".into()].iter(), 0));
        assert!(!pods.admits("a", two, ["b".into()].iter(), 0));
        assert!(!pods.admits("a", two, [].iter(), 1));
    }

    #[test]
    fn a_percentage_is_rounded_down_to_at_least_one_and_the_lower_limit_holds() {
        let share = |percent| Some(Budget::Share(Percent(percent)));
        let of = |own, of_recipe, pods| MaxUnavailable { own, of_recipe }.of(pods);
        assert_eq!([of(share(10), None, 3), of(share(50), None, 5), of(None, share(0), 9)], [1, 2, 1]);
        assert_eq!([10, 100].map(|pods| of(Some(Budget::Pods(5)), share(20), pods)), [2, 5]);
    }

    #[test]
    fn a_member_that_goes_counts_until_its_name_is_back_or_a_while_has_passed() {
        let mut pods = ready("a b");
        pods.gone("b", NOW);
        assert!(!pods.forget_departed(&mut Alarm::new(NOW)) && !admits(&pods, "a"));
        pods.watched(&Pod { uid: "new".into(), ..pod("b", true, 2) }, NOW);
        assert!(admits(&pods, "a"));
        pods.gone("new", NOW);
        assert!(pods.forget_departed(&mut Alarm::new(after(NOW, REPLACED_WITHIN))) && admits(&pods, "a"));
    }

    #[test]
    fn a_pod_that_had_finished_beforehand_does_not_count() {
        let mut pods = ready("a");
        pods.watched(&Pod { phase: PodPhase::Finished, ..pod("evicted", false, 1) }, NOW);
        assert!(admits(&pods, "a"));
    }

    #[test]
    fn a_read_that_shows_a_member_down_holds_until_the_watch_has_caught_up() {
        let mut pods = ready("a b");
        pods.read(&"b".into(), Some(&pod("b", false, 5)));
        pods.watched(&pod("b", true, 1), NOW);
        assert!(!admits(&pods, "a"));
        pods.watched(&pod("b", true, 6), NOW);
        pods.read(&"b".into(), Some(&pod("b", false, 5)));
        assert!(admits(&pods, "a"));
    }
}
