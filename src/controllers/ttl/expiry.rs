//! When an object may be deleted. The same judgement is made of what the watch shows and of the live object.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::labels::{Labels, Ttl};
use crate::{api::Uid, time::after};

/// The facts about an object that decide its expiry. The controller keeps nothing else of the object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// None if the object has not finished, or is not ours to delete.
    pub finish: Option<Finish>,
    /// The TTL in the object's spec, which overrides any label.
    pub field: Option<Ttl>,
    pub labels: Labels,
    /// The object's controller, if that may need the object or run it again. The object stays until this controller has
    /// finished.
    pub owner: Option<Owner>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Finish {
    pub at: Option<Timestamp>,
    pub failed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Owner {
    pub group: String,
    pub kind: String,
    pub name: String,
    pub uid: Uid,
}

impl Owner {
    pub fn is_batch_job(&self) -> bool {
        (&*self.group, &*self.kind) == ("batch", "Job")
    }
}

#[derive(Debug, PartialEq)]
pub enum Expiry {
    /// The object does not expire, unless it or its namespace changes.
    Never,
    /// The object has a TTL, but its status does not say when it finished.
    Undated,
    At(Due),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Due {
    pub time: Timestamp,
    pub ttl: Duration,
    pub failed: bool,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Spec,
    Label,
    Namespace,
}

impl Facts {
    pub fn leaves_it_to_the_namespace(&self) -> bool {
        self.finish.is_some_and(|finish| self.field.is_none() && self.labels.ttl(finish.failed).is_none())
    }

    pub fn expiry(&self, namespace: Option<&Labels>) -> Expiry {
        let Some(Finish { at, failed }) = self.finish else { return Expiry::Never };
        let candidates = [
            (Source::Spec, self.field.as_ref()),
            (Source::Label, self.labels.ttl(failed)),
            (Source::Namespace, namespace.and_then(|labels| labels.ttl(failed))),
        ];
        let Some((source, &Ttl::After(ttl))) = candidates.into_iter().find_map(|(source, ttl)| Some((source, ttl?)))
        else {
            return Expiry::Never;
        };
        // Go writes a time that was never set as the year 1, and kubebuilder's default is 1970.
        match at.filter(|at| *at > Timestamp::UNIX_EPOCH) {
            Some(at) => Expiry::At(Due { time: after(at, ttl), ttl, failed, source }),
            None => Expiry::Undated,
        }
    }
}
