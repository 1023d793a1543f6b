//! The causes that a trigger has judged. They are stored in its status, so that no operator judges one again.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::cause::{Cause, Digest};
use crate::{
    api::trigger::{Judged, TriggerStatus},
    time::{after, stored},
};

const ALWAYS_KEPT: usize = 200;
/// Beyond those, a cause is kept this long. A cause that is reported late, or takes long to become due, may be this old.
const KEPT_FOR: Duration = Duration::from_secs(2 * 3600);
/// They take 13 bytes each, and an object can have 1.5 MB.
const MOST_KEPT: usize = 10_000;

#[derive(Clone, Default)]
pub struct Memory {
    /// When each began.
    causes: BTreeMap<Digest, Timestamp>,
    /// All that began before this has been judged.
    before: Option<Timestamp>,
}

impl Memory {
    pub fn read(status: &TriggerStatus) -> Memory {
        let causes = status.judged.iter().flat_map(|it| it.causes.split(' ').map(|digest| (digest.into(), it.time.0)));
        Memory { causes: causes.collect(), before: status.judged_before.as_ref().map(|time| time.0) }
    }

    pub fn has(&self, cause: &Cause) -> bool {
        let is_the_same =
            |began: &Timestamp| cause.lasts.is_none_or(|lasts| stored(cause.began).0 <= after(*began, lasts));
        self.causes.get(&cause.digest).is_some_and(is_the_same) || self.before.is_some_and(|time| cause.began < time)
    }

    pub fn add(&mut self, cause: &Cause) {
        self.causes.insert(cause.digest.clone(), stored(cause.began).0);
    }

    /// Forgets the oldest causes, if there are many.
    pub fn write(self, status: &mut TriggerStatus, now: Timestamp) {
        let mut by_time = BTreeMap::<_, Vec<_>>::new();
        let (mut count, mut before) = (self.causes.len(), self.before);
        self.causes.into_iter().for_each(|(digest, began)| by_time.entry(began).or_default().push(digest));
        while let Some(oldest) = by_time.first_entry()
            && (count > MOST_KEPT || count > ALWAYS_KEPT && after(*oldest.key(), KEPT_FOR) < now)
        {
            before = before.max(Some(after(*oldest.key(), Duration::from_secs(1))));
            count -= oldest.remove().len();
        }
        status.judged =
            by_time.into_iter().map(|(time, all)| Judged { time: Time(time), causes: all.join(" ") }).collect();
        status.judged_before = before.map(Time);
    }
}
