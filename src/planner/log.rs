//! Appends to a job's pages.
//!
//! Only the highest page is ever written, conditionally, and the next is created only once that one is stored as full.
//! So whatever number of operators run, there is one history, and a write that succeeds proves that its writer knew
//! all of it.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};

use super::{
    Action, Ticket,
    timing::{Alarm, MANDATE, SLOW_WRITE, WRITE_INTERVAL},
};
use crate::{
    api::{
        Uid,
        error::ApiError,
        page::{ClaimRecord, Journal, Page, PageState, Progress, Record},
    },
    backoff::Backoff,
    text::stored_size,
    time::{REQUEST_TIMEOUT, after},
};

/// Each write sends the whole page, so a page takes no further write once it has this many results or bytes.
const FULL_RESULTS: usize = 64;
const FULL_BYTES: usize = 128 << 10;
/// One write adds entries up to here; the last of them may go past the bytes.
const MOST_ENTRIES: usize = 500;
const MOST_BYTES: usize = 256 << 10;

/// For the way back of a write's answer.
const ANSWER_TAKES: Duration = Duration::from_secs(1);

pub enum Entry {
    Claim(Ticket, ClaimRecord),
    Release(Uid),
    Result(Record),
}

pub struct Log {
    writer: String,
    /// The highest page as stored, and its version.
    tail: Option<(Arc<Page>, String)>,
    /// Each with whether it holds a slot until it is stored.
    pending: VecDeque<(Entry, bool)>,
    pub held_slots: usize,
    write: Option<Write>,
    backoff: Backoff,
    mandate: Timestamp,
    /// How long the last write took, if it was slow, as behind an admission webhook. The next is dated that much ahead,
    /// for about when it will be stored, since a mandate and a successor's wait both count from that date.
    lead: Duration,
    next_routine_write: Timestamp,
}

/// Sent again unchanged until it is known whether it was stored.
struct Write {
    page: Arc<Page>,
    version: Option<String>,
    /// How many of the pending entries it carries.
    entries: usize,
    /// Some did not fit.
    overflowed: bool,
    began: Timestamp,
    /// The last attempt.
    sent: Timestamp,
    state: WriteState,
}

#[derive(PartialEq)]
enum WriteState {
    ToSend,
    /// It met a conflict, perhaps with an earlier attempt of its own.
    ToCheck,
    Sent,
}

pub enum Resolution {
    Stored(Vec<Entry>),
    Retry,
    Failed(ApiError),
    Superseded,
}

impl Log {
    pub fn new(writer: String) -> Log {
        Log {
            writer,
            tail: None,
            pending: VecDeque::new(),
            held_slots: 0,
            write: None,
            backoff: Backoff::default(),
            mandate: Timestamp::MIN,
            lead: Duration::ZERO,
            next_routine_write: Timestamp::MIN,
        }
    }

    pub fn resume(&mut self, tail: Option<(Page, String)>) {
        self.tail = tail.map(|(page, version)| (Arc::new(page), version));
    }

    pub fn append(&mut self, entry: Entry, holds_slot: bool) {
        self.held_slots += usize::from(holds_slot);
        self.pending.push_back((entry, holds_slot));
    }

    /// The results whose pods count as in flight until they are stored.
    pub fn holding(&self) -> impl Iterator<Item = &Record> {
        self.pending.iter().filter_map(|entry| match entry {
            (Entry::Result(record), true) => Some(record),
            _ => None,
        })
    }

    pub fn stored(&self) -> Option<&Journal> {
        self.tail.as_ref().map(|(page, _)| &page.journal)
    }

    pub fn pages(&self) -> u32 {
        self.tail.as_ref().map_or(0, |(page, _)| page.page.saturating_add(1))
    }

    /// When the write that is under way was begun.
    pub fn writing_since(&self) -> Option<Timestamp> {
        self.write.as_ref().map(|write| write.began)
    }

    pub fn is_sealed(&self) -> bool {
        self.stored().is_some_and(|journal| journal.state == PageState::Last)
    }

    pub fn is_writing(&self) -> bool {
        self.write.is_some()
    }

    pub fn is_behind(&self, progress: &Progress) -> bool {
        let progress_is_stored = self.stored().map_or(*progress == Progress::default(), |it| it.progress == *progress);
        !self.is_sealed() && (self.is_writing() || !self.pending.is_empty() || !progress_is_stored)
    }

    pub fn has_mandate(&self, now: Timestamp) -> bool {
        now < self.mandate
    }

    pub fn routine_write_is_due(&self, progress: &Progress, alarm: &mut Alarm) -> bool {
        self.is_behind(progress) && alarm.reached(self.next_routine_write)
    }

    /// Builds the next write. With `seal`, it is the last one if everything fits.
    pub fn begin(&mut self, progress: &Progress, seal: bool, now: Timestamp) {
        let (mut page, version) = match &self.tail {
            None => (Page::default(), None),
            Some((page, version)) if page.journal.state == PageState::Open => ((**page).clone(), Some(version.clone())),
            Some((page, _)) => (Page { page: page.page + 1, ..Page::default() }, None),
        };
        let length = |page: &Page| page.results.len() + page.journal.claims.len() + page.journal.released.len();
        let mut bytes = page.results.iter().map(record_size).sum::<usize>();
        let mut entries = 0;
        let mut decided = HashSet::new();
        for (entry, _) in &self.pending {
            if length(&page) >= MOST_ENTRIES || bytes >= MOST_BYTES {
                break;
            }
            entries += 1;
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
        let overflowed = entries < self.pending.len();
        let full = length(&page) >= MOST_ENTRIES || page.results.len() >= FULL_RESULTS || bytes >= FULL_BYTES;
        let journal = &mut page.journal;
        journal.claims.retain(|claim| !decided.contains(&claim.uid));
        journal.state = match (seal && !overflowed, full) {
            (true, _) => PageState::Last,
            (false, true) => PageState::Full,
            (false, false) => PageState::Open,
        };
        journal.progress = progress.clone();
        journal.writer.clone_from(&self.writer);
        // Writer and time tell this write from every other, so no two have the same time.
        let previous = self.stored().and_then(|it| it.written_at.as_ref()).map_or(i64::MIN, |it| it.0.as_microsecond());
        let date = after(now, self.lead);
        let time = Timestamp::from_microsecond(date.as_microsecond().max(previous + 1)).unwrap_or(date);
        journal.written_at = Some(MicroTime(time));
        self.write = Some(Write {
            page: Arc::new(page),
            version,
            entries,
            overflowed,
            began: now,
            sent: now,
            state: WriteState::ToSend,
        });
    }

    pub fn request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        let write = self.write.as_mut().filter(|write| write.state != WriteState::Sent)?;
        write.sent = alarm.now;
        alarm.reached(self.backoff.until).then(|| match std::mem::replace(&mut write.state, WriteState::Sent) {
            WriteState::ToCheck => Action::ReadPage { page: write.page.page },
            _ => Action::WritePage { page: write.page.clone(), version: write.version.clone() },
        })
    }

    pub fn written(&mut self, answer: Result<String, ApiError>, now: Timestamp) -> Resolution {
        let Some(write) = &mut self.write else { return Resolution::Retry };
        match answer {
            Ok(version) => {
                let took = Duration::try_from(now.duration_since(write.sent)).unwrap_or_default();
                let stored = after(write.sent, took.saturating_sub(ANSWER_TAKES));
                let proven = after(write.began, self.lead).min(stored).max(write.began);
                self.lead = if took > SLOW_WRITE { took.min(REQUEST_TIMEOUT) } else { Duration::ZERO };
                self.commit(version, proven, now)
            }
            Err(error) if error.is_conflict() || error.is_not_found() && write.version.is_some() => {
                write.state = WriteState::ToCheck;
                Resolution::Retry
            }
            Err(error) => {
                write.state = WriteState::ToSend;
                self.backoff.fail(&error, now);
                Resolution::Failed(error)
            }
        }
    }

    pub fn checked(&mut self, answer: Result<(String, Journal), ApiError>, now: Timestamp) -> Resolution {
        let Some(write) = &mut self.write else { return Resolution::Retry };
        let same_write = |a: &Journal, b: &Journal| a.writer == b.writer && a.written_at == b.written_at;
        match answer {
            Ok((version, live)) if same_write(&live, &write.page.journal) => {
                let began = write.began;
                self.commit(version, began, now)
            }
            // Only the page's metadata was edited.
            Ok((version, live)) if self.tail.as_ref().is_some_and(|(page, _)| same_write(&live, &page.journal)) => {
                write.version = Some(version);
                self.conflicted(now)
            }
            // The conflict was not with another page. A quota or a webhook can give one too.
            Err(error) if error.is_not_found() && write.version.is_none() => self.conflicted(now),
            Err(error) if !error.is_not_found() => {
                write.state = WriteState::ToCheck;
                self.backoff.fail(&error, now);
                Resolution::Failed(error)
            }
            _ => Resolution::Superseded,
        }
    }

    fn conflicted(&mut self, now: Timestamp) -> Resolution {
        let error = ApiError::unanswered("the API server answers with a conflict, though nobody else writes results");
        self.write.iter_mut().for_each(|write| write.state = WriteState::ToSend);
        self.backoff.fail(&error, now);
        Resolution::Failed(error)
    }

    /// The mandate counts from `proven`, which is not after the page's date.
    fn commit(&mut self, version: String, proven: Timestamp, now: Timestamp) -> Resolution {
        let Some(write) = self.write.take() else { return Resolution::Retry };
        self.mandate = after(proven, MANDATE);
        self.next_routine_write = if write.overflowed { now } else { after(now, WRITE_INTERVAL) };
        self.backoff = Backoff::default();
        self.tail = Some((write.page, version));
        let stored = self.pending.drain(..write.entries).map(|(entry, held_slot)| {
            self.held_slots -= usize::from(held_slot);
            entry
        });
        Resolution::Stored(stored.collect())
    }
}

/// A little over what the record takes in etcd.
fn record_size(record: &Record) -> usize {
    let containers = record.containers.iter().map(|it| {
        let texts = [&it.termination_message, &it.log_error].into_iter().chain(&it.log);
        300 + texts.map(|text| stored_size(text)).sum::<usize>()
    });
    200 + record.pod.len() + record.node.len() + stored_size(&record.message) + containers.sum::<usize>()
}
