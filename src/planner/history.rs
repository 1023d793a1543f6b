//! Replays a job's pages, one at a time, into what a planner needs to carry on.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::tally::Tally;
use crate::api::{
    Uid,
    page::{ClaimRecord, Page},
};

#[derive(Debug, Default)]
pub struct History {
    pub(super) tally: Tally,
    pub(super) decided: HashSet<Uid>,
    /// Open claims, in the order they were made.
    pub(super) claims: BTreeMap<usize, ClaimRecord>,
    /// The highest page and its version.
    pub(super) tail: Option<(Page, String)>,
    places: HashMap<Uid, usize>,
    claims_seen: usize,
}

impl History {
    /// Pages must come in order.
    pub fn replay(&mut self, page: Page, version: String) {
        for uid in &page.journal.released {
            self.close(uid);
        }
        for claim in &page.journal.claims {
            self.claims_seen += 1;
            let place = *self.places.entry(claim.uid.clone()).or_insert(self.claims_seen);
            self.claims.insert(place, claim.clone());
        }
        for record in &page.results {
            self.close(&record.uid);
            if self.decided.insert(record.uid.clone()) {
                self.tally.add(record);
            }
        }
        self.tail = Some((page, version));
    }

    fn close(&mut self, uid: &str) {
        if let Some(place) = self.places.remove(uid) {
            self.claims.remove(&place);
        }
    }
}
