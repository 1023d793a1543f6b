//! Faults that last: for a while, every request of some kinds meets the same fault.

use std::time::Duration;

use http::Method;

use crate::{
    network::Fault,
    server::{Call, Kind},
};

/// What a request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    ReadRecipes,
    ReadPages,
    WritePage,
    ListPods,
    WatchPods,
    ReadPod,
    ReadLog,
    PatchPod,
    WriteStatus,
    WriteFinalizers,
    Lease,
    Other,
    /// The store's, which the API server does not see.
    Files,
}

impl Purpose {
    pub const ALL: &[Purpose] = &[
        Purpose::ReadRecipes,
        Purpose::ReadPages,
        Purpose::WritePage,
        Purpose::ListPods,
        Purpose::WatchPods,
        Purpose::ReadPod,
        Purpose::ReadLog,
        Purpose::PatchPod,
        Purpose::WriteStatus,
        Purpose::WriteFinalizers,
        Purpose::Lease,
        Purpose::Other,
    ];

    pub fn of(call: &Call) -> Purpose {
        match (call.kind, &call.method, call.subresource.as_str()) {
            (Kind::Recipe, ..) => Purpose::ReadRecipes,
            (Kind::Page, &Method::GET, _) => Purpose::ReadPages,
            (Kind::Page, ..) => Purpose::WritePage,
            (Kind::Pod | Kind::Namespace, &Method::GET, _) if call.is_watch() => Purpose::WatchPods,
            (Kind::Pod | Kind::Namespace, &Method::GET, _) if call.name.is_empty() => Purpose::ListPods,
            (Kind::Pod, &Method::GET, "log") => Purpose::ReadLog,
            (Kind::Pod, &Method::GET, _) => Purpose::ReadPod,
            (Kind::Pod, &Method::PATCH, "ephemeralcontainers") => Purpose::PatchPod,
            (Kind::Job, &Method::PATCH, "status") => Purpose::WriteStatus,
            (Kind::Job, &Method::PATCH, _) => Purpose::WriteFinalizers,
            (Kind::Lease, ..) => Purpose::Lease,
            _ => Purpose::Other,
        }
    }
}

/// Whose requests an outage hits.
#[derive(Clone, Debug, PartialEq)]
pub enum Victim {
    Everyone,
    /// The operator that leads when the outage begins.
    Leader,
    /// Those about the pod or job of this name, or about that job's pages.
    Object(String),
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub purposes: &'static [Purpose],
    pub victim: Victim,
    pub fault: Fault,
    /// In milliseconds.
    pub lasts: u64,
}

/// An outage that has begun.
#[derive(Clone, Debug)]
pub struct Begun {
    pub outage: Outage,
    pub leader: usize,
    /// Counted from the start of the run.
    pub ends: Duration,
}

impl Begun {
    pub fn hits(&self, operator: usize, call: &Call) -> bool {
        self.outage.purposes.contains(&Purpose::of(call))
            && match &self.outage.victim {
                Victim::Everyone => true,
                Victim::Leader => operator == self.leader,
                Victim::Object(name) => call.name == *name || call.body["metadata"]["labels"]["ejob.dev/job"] == **name,
            }
    }
}
