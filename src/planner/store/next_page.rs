//! What goes into the next write of a page.

use std::collections::HashSet;

use crate::{
    api::{
        Uid,
        page::{ClaimRecord, Journal, Page, PageState, Record},
    },
    planner::scheduling::slots::Ticket,
    text::stored_size,
};

/// Each write sends the whole page, so a page takes no further write once it has this many results or bytes.
const FULL_RESULTS: usize = 64;
const FULL_BYTES: usize = 128 << 10;
/// One write adds entries until the page has this many entries or bytes. The last entry may take the page past the
/// limit in bytes.
const MOST_ENTRIES: usize = 500;
const MOST_BYTES: usize = 256 << 10;

pub enum Entry {
    Claim(Ticket, ClaimRecord),
    Release(Uid),
    Result(Record),
}

/// Adds as many entries to the page as fit, and returns how many those are.
pub fn fill<'a>(page: &mut Page, entries: impl Iterator<Item = &'a Entry>) -> usize {
    let length = |page: &Page| page.results.len() + page.journal.claims.len() + page.journal.released.len();
    let mut bytes = page.results.iter().map(record_size).sum::<usize>();
    let (mut added, mut decided) = (0, HashSet::new());
    for entry in entries {
        if length(page) >= MOST_ENTRIES || bytes >= MOST_BYTES {
            break;
        }
        added += 1;
        let Journal { claims, released, .. } = &mut page.journal;
        match entry {
            Entry::Claim(_, claim) => match claims.iter_mut().find(|other| other.uid == claim.uid) {
                Some(earlier) => *earlier = claim.clone(),
                None => claims.push(claim.clone()),
            },
            Entry::Release(uid) => {
                claims.retain(|claim| claim.uid != *uid);
                if !released.contains(uid) {
                    released.push(uid.clone());
                }
            }
            Entry::Result(record) => {
                bytes += record_size(record);
                decided.insert(&record.uid);
                page.results.push(record.clone());
            }
        }
    }
    let is_full = length(page) >= MOST_ENTRIES || page.results.len() >= FULL_RESULTS || bytes >= FULL_BYTES;
    page.journal.state = if is_full { PageState::Full } else { PageState::Open };
    page.journal.claims.retain(|claim| !decided.contains(&claim.uid));
    added
}

/// A little over what the record takes in etcd.
fn record_size(record: &Record) -> usize {
    let containers = record.containers.iter().map(|it| {
        let texts = [&it.termination_message, &it.log_error].into_iter().chain(&it.log);
        300 + texts.map(|text| stored_size(text)).sum::<usize>()
    });
    let names = record.namespace.len() + record.pod.len() + record.node.len();
    let files = record.files.iter().map(|it| 130 + stored_size(&it.name));
    200 + names + stored_size(&record.message) + containers.chain(files).sum::<usize>()
}
