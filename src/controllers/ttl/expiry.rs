//! When an object may be deleted. The same judgement is made of what the watch shows and of the live object.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::labels::{Labels, Ttl};
use crate::{api::Uid, time::after};

/// All that is kept of an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// None if it has not finished, or is not ours to delete.
    pub finish: Option<Finish>,
    /// From its spec. It wins over any label.
    pub field: Option<Ttl>,
    pub labels: Labels,
    /// A controller that needs it, or would run it again, until that has finished.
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
    /// Unless something changes.
    Never,
    /// It has a TTL, and does not say when it finished.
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
