//! When an object may be deleted.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::core::ApiResource;

use crate::{api::raw::RawObject, planner::timing::after};

/// All that the TTL controller needs to know about a kind.
pub trait Kind: Send + Sync + 'static {
    /// The delete call's `propagationPolicy`.
    const PROPAGATION: &str = "Foreground";

    fn resource(&self) -> ApiResource;

    /// None if the object has not finished, or does not say when.
    fn finish(&self, object: &RawObject) -> Option<Finish>;

    /// None if it has no TTL, or one that cannot be read.
    fn ttl(&self, object: &RawObject, failed: bool) -> Option<Duration>;
}

pub struct Finish {
    pub at: Timestamp,
    pub failed: bool,
}

#[derive(Debug, PartialEq)]
pub enum Expiry {
    /// Unless the object changes.
    Never,
    At(Timestamp),
    Due,
}

pub fn judge(kind: &impl Kind, object: &RawObject, now: Timestamp) -> Expiry {
    let finish = kind.finish(object).filter(|_| object.metadata.deletion_timestamp.is_none());
    match finish.and_then(|finish| Some(after(finish.at, kind.ttl(object, finish.failed)?))) {
        None => Expiry::Never,
        Some(time) if time > now => Expiry::At(time),
        Some(_) => Expiry::Due,
    }
}
