//! All of a job's claims: who is next in line, who holds a slot, and who needs looking at.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;

use super::{Ticket, claim::Claim, timing::Alarm};
use crate::api::Uid;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    InLine,
    InFlight,
    /// Nothing of ours runs or can start in the pod. It holds only its share of `replicas`.
    Aside,
}

struct Entry {
    claim: Claim,
    place: Place,
    timer: Option<Timestamp>,
}

#[derive(Default)]
pub struct Claims {
    entries: BTreeMap<Ticket, Entry>,
    tickets: HashMap<Uid, Ticket>,
    last_ticket: Ticket,
    line: BTreeSet<Ticket>,
    in_flight: usize,
    timers: BTreeSet<(Timestamp, Ticket)>,
    changed: BTreeSet<Ticket>,
    /// Those that want a request sent.
    pub asking: BTreeSet<Ticket>,
    pub asking_for_logs: BTreeSet<Ticket>,
    pub asking_for_first_lines: BTreeSet<Ticket>,
    /// How many are in line or in flight, by node.
    per_node: HashMap<String, usize>,
    freed_nodes: Vec<String>,
}

impl Claims {
    pub fn add(&mut self, claim: Claim) -> Ticket {
        self.last_ticket += 1;
        let ticket = self.last_ticket;
        self.tickets.insert(claim.record.uid.clone(), ticket);
        *self.per_node.entry(claim.record.node.clone()).or_default() += 1;
        self.entries.insert(ticket, Entry { claim, place: Place::InLine, timer: None });
        self.line.insert(ticket);
        self.changed.insert(ticket);
        ticket
    }

    pub fn skip_tickets(&mut self, count: Ticket) {
        self.last_ticket += count;
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<Claim> {
        self.place(ticket, Place::Aside);
        self.set_timer(ticket, None);
        self.stop_asking(ticket);
        let entry = self.entries.remove(&ticket)?;
        self.tickets.remove(&entry.claim.record.uid);
        Some(entry.claim)
    }

    pub fn stop_asking(&mut self, ticket: Ticket) {
        for asking in [&mut self.asking, &mut self.asking_for_logs, &mut self.asking_for_first_lines] {
            asking.remove(&ticket);
        }
    }

    pub fn ticket(&self, uid: &str) -> Option<Ticket> {
        self.tickets.get(uid).copied()
    }

    pub fn get(&self, ticket: Ticket) -> Option<(&Claim, Place)> {
        self.entries.get(&ticket).map(|entry| (&entry.claim, entry.place))
    }

    /// The claim is looked at again afterwards.
    pub fn change(&mut self, ticket: Ticket) -> Option<&mut Claim> {
        let entry = self.entries.get_mut(&ticket)?;
        self.changed.insert(ticket);
        Some(&mut entry.claim)
    }

    /// All of them, in ticket order; all are looked at again afterwards.
    pub fn change_all(&mut self) -> impl Iterator<Item = (&mut Claim, Place)> {
        self.changed.extend(self.entries.keys());
        self.entries.values_mut().map(|entry| (&mut entry.claim, entry.place))
    }

    /// The next claim that has changed or whose timer has run out.
    pub fn take_due(&mut self, now: Timestamp) -> Option<Ticket> {
        let expired = || self.timers.first().filter(|(time, _)| *time <= now).map(|(_, ticket)| *ticket);
        let ticket = self.changed.pop_first().or_else(expired)?;
        self.set_timer(ticket, None);
        Some(ticket)
    }

    pub fn set_timer(&mut self, ticket: Ticket, time: Option<Timestamp>) {
        let Some(entry) = self.entries.get_mut(&ticket) else { return };
        if let Some(old) = std::mem::replace(&mut entry.timer, time) {
            self.timers.remove(&(old, ticket));
        }
        self.timers.extend(time.map(|time| (time, ticket)));
    }

    pub fn set_alarm(&self, alarm: &mut Alarm) {
        if let Some((time, _)) = self.timers.first() {
            alarm.reached(*time);
        }
    }

    /// Nobody gets back in line.
    pub fn place(&mut self, ticket: Ticket, place: Place) {
        let Some(entry) = self.entries.get_mut(&ticket) else { return };
        let old = std::mem::replace(&mut entry.place, place);
        if old == place {
            return;
        }
        self.line.remove(&ticket);
        let node = &entry.claim.record.node;
        match self.per_node.get_mut(node) {
            Some(count) if place == Place::Aside => {
                *count -= 1;
                self.freed_nodes.push(node.clone());
            }
            Some(count) if old == Place::Aside => *count += 1,
            _ => {}
        }
        self.in_flight = self.in_flight + usize::from(place == Place::InFlight) - usize::from(old == Place::InFlight);
    }

    pub fn on_node(&self, node: &str) -> usize {
        self.per_node.get(node).copied().unwrap_or_default()
    }

    /// A node once for each place that has been freed on it.
    pub fn take_freed_nodes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.freed_nodes)
    }

    pub fn line(&self) -> impl ExactSizeIterator<Item = Ticket> {
        self.line.iter().copied()
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Claim> {
        self.entries.values().map(|entry| &entry.claim)
    }
}
