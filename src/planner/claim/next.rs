//! What a claim can call for.

use k8s_openapi::jiff::Timestamp;

use crate::{
    api::container::Container,
    planner::{
        files::protocol::FileRequest,
        readiness::wait::WaitEnd,
        results::decision::{Decision, DecisionSource},
    },
};

pub enum Next {
    Wait,
    Send(Request),
    Make(Change),
}

/// A request to the API server about the claim's pod.
pub enum Request {
    /// This read fetches what `inherit` needs. Like the patch, it waits for a slot.
    ReadForPatch,
    Patch,
    Read,
    Stop(Vec<Container>),
    Log {
        container: String,
        tail_bytes: usize,
        first_line: Option<Timestamp>,
    },
    /// This asks for the time of the first line in a container's log.
    FirstLine(String),
    /// This one does not wait for the pod's other requests, nor they for it.
    Files(FileRequest),
}

/// A step that needs no request.
pub enum Change {
    /// The time of the injection goes into the journal, so that a restart does not reset the start timeout.
    NoteStart,
    /// The pod has not been injected, and will not be under this claim.
    Release(DecisionSource),
    /// Stop the containers. The decision becomes the pod's result afterwards.
    Stop(Decision),
    Decide(Decision),
    GoWithoutLog(&'static str),
    /// The wait for the pod to stay Ready is over.
    EndWait(WaitEnd),
    /// The result is complete, and goes into a page.
    Record,
}

/// Each kind of request waits in a queue of its own, so that a slow log holds no patch up.
#[derive(Clone, Copy, PartialEq)]
pub enum Queue {
    PatchesAndReads,
    Logs,
    FirstLines,
    Files,
}

impl Next {
    pub fn decide(decision: Decision) -> Next {
        Next::Make(Change::Decide(decision))
    }

    pub fn request(self) -> Option<Request> {
        match self {
            Next::Send(request) => Some(request),
            Next::Wait | Next::Make(_) => None,
        }
    }
}

impl Request {
    pub fn needs_slot(&self) -> bool {
        matches!(self, Request::ReadForPatch | Request::Patch)
    }

    pub fn queue(&self) -> Queue {
        match self {
            Request::ReadForPatch | Request::Patch | Request::Read | Request::Stop(_) => Queue::PatchesAndReads,
            Request::Log { .. } => Queue::Logs,
            Request::FirstLine(_) => Queue::FirstLines,
            Request::Files(_) => Queue::Files,
        }
    }
}
