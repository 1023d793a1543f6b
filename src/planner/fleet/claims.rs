//! A job's claims by ticket, and which of them need looking at or want a request sent.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::Uid,
    planner::{
        claim::{Claim, next::Queue},
        scheduling::slots::Ticket,
        timing::Alarm,
    },
};

#[derive(Default)]
pub struct Claims {
    /// Each claim, and when to look at it again if nothing happens.
    entries: BTreeMap<Ticket, (Claim, Option<Timestamp>)>,
    tickets: HashMap<Uid, Ticket>,
    timers: BTreeSet<(Timestamp, Ticket)>,
    changed: BTreeSet<Ticket>,
    /// For each [`Queue`], the claims that wait in it.
    queues: [BTreeSet<Ticket>; 4],
}

impl Claims {
    pub fn add(&mut self, ticket: Ticket, claim: Claim) {
        self.tickets.insert(claim.record().uid.clone(), ticket);
        self.entries.insert(ticket, (claim, None));
        self.changed.insert(ticket);
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<Claim> {
        self.set_timer(ticket, None);
        self.set_queue(ticket, None);
        let (claim, _) = self.entries.remove(&ticket)?;
        self.tickets.remove(&claim.record().uid);
        Some(claim)
    }

    pub fn ticket(&self, uid: &str) -> Option<Ticket> {
        self.tickets.get(uid).copied()
    }

    pub fn get(&self, ticket: Ticket) -> Option<&Claim> {
        self.entries.get(&ticket).map(|(claim, _)| claim)
    }

    /// Returns the claim for changing, and marks it for review.
    pub fn change(&mut self, ticket: Ticket) -> Option<&mut Claim> {
        let (claim, _) = self.entries.get_mut(&ticket)?;
        self.changed.insert(ticket);
        Some(claim)
    }

    /// Returns every claim for changing, and marks them all for review.
    pub fn change_all(&mut self) -> impl Iterator<Item = (Ticket, &mut Claim)> {
        self.changed.extend(self.entries.keys());
        self.entries.iter_mut().map(|(ticket, (claim, _))| (*ticket, claim))
    }

    /// The next claim that has changed or whose timer has run out.
    pub fn take_due(&mut self, now: Timestamp) -> Option<Ticket> {
        let expired = || self.timers.first().filter(|(time, _)| *time <= now).map(|(_, ticket)| *ticket);
        let ticket = self.changed.pop_first().or_else(expired)?;
        self.set_timer(ticket, None);
        Some(ticket)
    }

    pub fn set_timer(&mut self, ticket: Ticket, time: Option<Timestamp>) {
        let Some((_, timer)) = self.entries.get_mut(&ticket) else { return };
        if let Some(old) = std::mem::replace(timer, time) {
            self.timers.remove(&(old, ticket));
        }
        self.timers.extend(time.map(|time| (time, ticket)));
    }

    pub fn set_alarm(&self, alarm: &mut Alarm) {
        if let Some((time, _)) = self.timers.first() {
            alarm.reached(*time);
        }
    }

    pub fn set_queue(&mut self, ticket: Ticket, queue: Option<Queue>) {
        for waiting in &mut self.queues {
            waiting.remove(&ticket);
        }
        if let Some(queue) = queue {
            self.queues[queue as usize].insert(ticket);
        }
    }

    pub fn queued(&self, queue: Queue) -> impl Iterator<Item = Ticket> {
        self.queues[queue as usize].iter().copied()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn with_tickets(&self) -> impl Iterator<Item = (Ticket, &Claim)> {
        self.entries.iter().map(|(ticket, (claim, _))| (*ticket, claim))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Claim> {
        self.entries.values().map(|(claim, _)| claim)
    }
}
