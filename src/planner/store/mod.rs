//! The result store: reads a job's pages once, then appends claims and results to them, and counts what is stored.

pub mod next_page;
mod page_writer;

use std::collections::{HashSet, VecDeque};

use k8s_openapi::jiff::Timestamp;

use self::{
    next_page::Entry,
    page_writer::{PageWriter, Resolution},
};
use super::{
    fault::Fault,
    protocol::Action,
    results::{history::History, tally::Tally},
    scheduling::slots::Ticket,
    timing::{Alarm, PATCH_LIFETIME, PATCH_WINDOW, WRITE_INTERVAL},
};
use crate::{
    api::{
        Uid,
        error::ApiError,
        page::{ClaimRecord, EndReason, Journal, Outcome, Page, PageState, Progress, Verdict},
        status::Status,
    },
    backoff::Backoff,
    time::{REQUEST_TIMEOUT, after},
};

#[derive(Default)]
pub struct ResultStore {
    /// None once the pages have been read.
    reading: Option<Reading>,
    pages: PageWriter,
    /// The entries that have yet to be stored, each with whether it holds a slot until then.
    pending: VecDeque<(Entry, bool)>,
    held_slots: usize,
    /// How many of the pending entries the write that is under way carries, and whether others did not fit.
    carried: (usize, bool),
    next_routine_write: Timestamp,
    /// The claims up to this one are stored.
    stored_ticket: Ticket,
    tally: Tally,
    lost: Lost,
    /// Why the pages cannot be read or written.
    fault: Option<Fault>,
    /// The outcome and reason of each result that was stored since they were last taken.
    outcomes: Vec<(Outcome, String)>,
}

#[derive(Default)]
struct Reading {
    is_sent: bool,
    backoff: Backoff,
    /// The job's status from before the pages were read, and how many pages the job is known to have had. Pages that
    /// account for less show that some were deleted.
    status: Status,
    pages: u32,
}

/// Results that the status counts, and whose pages have been deleted.
#[derive(Clone, Copy, Default)]
pub struct Lost {
    pub succeeded: u32,
    pub failed: u32,
}

/// What earlier planners have left for this one, besides the counts.
pub struct Inheritance {
    pub progress: Progress,
    pub decided: HashSet<Uid>,
    pub claims: Vec<ClaimRecord>,
    /// Until this time, a patch from the planner that made these claims may still be applied.
    pub patch_may_land_until: Timestamp,
}

#[derive(PartialEq)]
pub enum Written {
    Stored,
    NotYet,
    /// Another planner has written to the pages.
    Superseded,
}

impl ResultStore {
    /// `pages` is how many the job is known to have had. A job that was just created has none to read.
    pub fn new(writer: String, pages: Option<u32>) -> ResultStore {
        let reading = pages.map(|pages| Reading { pages, ..Reading::default() });
        ResultStore { reading, pages: PageWriter::new(writer), ..ResultStore::default() }
    }

    pub fn is_read(&self) -> bool {
        self.reading.is_none()
    }

    pub fn read_request(&mut self, status: &Status, alarm: &mut Alarm) -> Option<Action> {
        let reading = self.reading.as_mut().filter(|it| !it.is_sent && alarm.reached(it.backoff.until))?;
        (reading.is_sent, reading.status) = (true, status.clone());
        Some(Action::ReadPages)
    }

    pub fn read(&mut self, answer: Result<Box<History>, ApiError>, now: Timestamp) -> Option<Inheritance> {
        let mut reading = self.reading.take()?;
        let history = match answer {
            Ok(history) => *history,
            Err(error) => {
                reading.backoff.fail(&error, now);
                self.reading = Some(Reading { is_sent: false, ..reading });
                self.resolve(Resolution::Failed(error), now);
                return None;
            }
        };
        let has_holes = history.has_holes(reading.pages, &reading.status);
        (self.tally, self.fault) = (history.tally, None);
        self.pages.resume(history.tail);
        let Journal { mut progress, written_at, .. } = self.pages.journal().cloned().unwrap_or_default();
        if has_holes {
            self.lost.succeeded = reading.status.succeeded.saturating_sub(self.tally.succeeded);
            self.lost.failed = reading.status.failed.saturating_sub(self.tally.failed);
            // The status lags by a second, so it cannot stand in for the pages in keeping a limit.
            if progress.verdict.as_ref().is_none_or(|verdict| verdict.reason == EndReason::Completed) {
                let message = "some of the job's results were deleted, so it could not have kept its limits".into();
                progress.verdict = Some(Verdict { reason: EndReason::ResultsLost, message });
            }
        }
        // A slow write is dated ahead, but never by more than a request can take.
        let written = written_at.map_or(now, |time| time.0.min(after(now, REQUEST_TIMEOUT)));
        Some(Inheritance {
            progress,
            decided: history.decided,
            claims: history.claims.into_values().collect(),
            patch_may_land_until: after(written, PATCH_WINDOW + PATCH_LIFETIME),
        })
    }

    pub fn append(&mut self, entry: Entry, holds_slot: bool) {
        self.held_slots += usize::from(holds_slot);
        self.pending.push_back((entry, holds_slot));
    }

    /// Begins the next page write. The page is marked as the job's last if `has_said_all` is true and every pending
    /// entry fits.
    pub fn begin_write(&mut self, progress: &Progress, has_said_all: bool, now: Timestamp) {
        let fill = |page: &mut Page| {
            let carried = next_page::fill(page, self.pending.iter().map(|(entry, _)| entry));
            self.carried = (carried, carried < self.pending.len());
            page.journal.progress = progress.clone();
            if has_said_all && carried == self.pending.len() {
                page.journal.state = PageState::Last;
            }
        };
        self.pages.begin(fill, now);
    }

    pub fn write_request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        self.pages.request(alarm)
    }

    pub fn written(&mut self, answer: Result<String, ApiError>, now: Timestamp) -> Written {
        let resolution = self.pages.written(answer, now);
        self.resolve(resolution, now)
    }

    /// Takes the answer to the read that follows a conflict.
    pub fn checked(&mut self, answer: Result<(String, Journal), ApiError>, now: Timestamp) -> Written {
        let resolution = self.pages.checked(answer, now);
        self.resolve(resolution, now)
    }

    fn resolve(&mut self, resolution: Resolution, now: Timestamp) -> Written {
        match resolution {
            Resolution::Stored => {
                self.count_carried(now);
                return Written::Stored;
            }
            Resolution::Superseded => return Written::Superseded,
            Resolution::Failed(error) => self.fault = Some(Fault::add(self.fault.take(), error, now)),
            Resolution::Retry => {}
        }
        Written::NotYet
    }

    fn count_carried(&mut self, now: Timestamp) {
        let (carried, has_overflowed) = self.carried;
        self.fault = None;
        self.next_routine_write = if has_overflowed { now } else { after(now, WRITE_INTERVAL) };
        for (entry, held_slot) in self.pending.drain(..carried) {
            self.held_slots -= usize::from(held_slot);
            match entry {
                Entry::Claim(ticket, _) => self.stored_ticket = self.stored_ticket.max(ticket),
                Entry::Result(record) => {
                    self.tally.add(&record);
                    self.outcomes.push((record.outcome, record.reason));
                }
                Entry::Release(_) => {}
            }
        }
    }

    /// Notes that the claim with this ticket is already stored, because it was read from the pages.
    pub fn had_claim(&mut self, ticket: Ticket) {
        self.stored_ticket = ticket;
    }

    pub fn has_claim(&self, ticket: Ticket) -> bool {
        ticket <= self.stored_ticket
    }

    pub fn has_verdict(&self) -> bool {
        self.pages.journal().is_some_and(|journal| journal.progress.verdict.is_some())
    }

    /// Whether anything has yet to be stored.
    pub fn is_behind(&self, progress: &Progress) -> bool {
        let has_progress = self.pages.journal().map_or(*progress == Progress::default(), |it| it.progress == *progress);
        !self.pages.is_sealed() && (self.pages.writing_since().is_some() || !self.pending.is_empty() || !has_progress)
    }

    pub fn routine_write_is_due(&self, progress: &Progress, alarm: &mut Alarm) -> bool {
        self.is_behind(progress) && alarm.reached(self.next_routine_write)
    }

    /// How many pods still hold a slot, because the decision about them has yet to be stored.
    pub fn held_slots(&self) -> usize {
        self.held_slots
    }

    /// The node of each pod that holds a slot until its result is stored.
    pub fn held_nodes(&self) -> impl Iterator<Item = &str> {
        let held = self.pending.iter().filter(|(_, holds_slot)| *holds_slot);
        held.filter_map(|(entry, _)| if let Entry::Result(record) = entry { Some(&*record.node) } else { None })
    }

    pub fn pages(&self) -> &PageWriter {
        &self.pages
    }

    /// How many pages the job is known to have had.
    pub fn known_pages(&self) -> u32 {
        self.reading.as_ref().map_or(self.pages.count(), |reading| reading.pages)
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    pub fn lost(&self) -> Lost {
        self.lost
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    pub fn take_outcomes(&mut self) -> Vec<(Outcome, String)> {
        std::mem::take(&mut self.outcomes)
    }
}
