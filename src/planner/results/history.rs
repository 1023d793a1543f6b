//! Replays a job's pages, one at a time, into what a planner needs to carry on.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::tally::Tally;
use crate::api::{
    Uid,
    page::{ClaimRecord, Page},
    status::Status,
};

#[derive(Debug, Default)]
pub struct History {
    pub tally: Tally,
    pub decided: HashSet<Uid>,
    /// Open claims, in the order they were made.
    pub claims: BTreeMap<usize, ClaimRecord>,
    /// The highest page and its version.
    pub tail: Option<(Page, String)>,
    places: HashMap<Uid, usize>,
    claims_seen: usize,
    pages: u32,
}

impl History {
    /// Pages must come in order.
    pub fn replay(&mut self, page: Page, version: String) {
        self.pages += 1;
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

    /// Whether any pages have been deleted. `pages` is how many the job is known to have had, and `status` is its
    /// status from before the pages were read.
    pub fn has_holes(&self, pages: u32, status: &Status) -> bool {
        let highest = self.tail.as_ref().map_or(0, |(page, _)| page.page.saturating_add(1));
        let in_flight = self.claims.len() as u64;
        let sum = |counts: &[u32]| counts.iter().copied().map(u64::from).sum::<u64>();
        // A pod is claimed before it is injected, and a result is stored before it is counted.
        let lacks_results = status.succeeded > self.tally.succeeded || status.failed > self.tally.failed;
        let injected = sum(&[status.succeeded, status.failed, status.running, status.waiting]);
        let lacks_claims = injected > sum(&[self.tally.succeeded, self.tally.failed]) + in_flight;
        // A status without `observedGeneration` is OpenKruise's, whose counts never had pages.
        let status_is_ours = status.observed_generation.is_some();
        let lacks_pages = self.pages < highest.max(pages);
        lacks_pages || (status_is_ours && (lacks_results || lacks_claims))
    }

    fn close(&mut self, uid: &str) {
        if let Some(place) = self.places.remove(uid) {
            self.claims.remove(&place);
        }
    }
}
