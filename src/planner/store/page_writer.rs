//! Writes a job's pages, one at a time.
//!
//! Only the highest page is ever written, conditionally, and the next is created only once that one is stored as full.
//! So whatever number of operators run, there is one history, and a write that succeeds proves that its writer knew
//! all of it.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp};

use crate::{
    api::{
        error::ApiError,
        page::{Journal, Page, PageState},
    },
    backoff::Backoff,
    planner::{
        protocol::Action,
        timing::{Alarm, PATCH_WINDOW, SLOW_WRITE},
    },
    time::{REQUEST_TIMEOUT, after},
};

/// The time that is allowed for a write's answer to travel back from the API server.
const ANSWER_TAKES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct PageWriter {
    name: String,
    /// The highest page as stored, and its version.
    tail: Option<(Arc<Page>, String)>,
    write: Option<Write>,
    backoff: Backoff,
    /// The end of the patch window.
    may_patch_until: Timestamp,
    /// How long the last write took if it was slow, as behind an admission webhook, and otherwise zero. The next page
    /// is dated this much ahead, to about when it will be stored, because the patch window and the next planner's wait
    /// both count from that date.
    lead: Duration,
}

/// A write is sent again unchanged until it is known whether it was stored.
struct Write {
    page: Arc<Page>,
    version: Option<String>,
    began: Timestamp,
    /// When the last attempt was sent.
    sent: Timestamp,
    state: WriteState,
}

#[derive(PartialEq)]
enum WriteState {
    ToSend,
    /// The write met a conflict, perhaps with an earlier attempt of the same write. The page is read to find out.
    ToCheck,
    Sent,
}

pub enum Resolution {
    Stored,
    Retry,
    Failed(ApiError),
    Superseded,
}

impl PageWriter {
    pub fn new(name: String) -> PageWriter {
        PageWriter { name, ..PageWriter::default() }
    }

    pub fn resume(&mut self, tail: Option<(Page, String)>) {
        self.tail = tail.map(|(page, version)| (Arc::new(page), version));
    }

    /// The journal of the highest page that is stored.
    pub fn journal(&self) -> Option<&Journal> {
        self.tail.as_ref().map(|(page, _)| &page.journal)
    }

    pub fn count(&self) -> u32 {
        self.tail.as_ref().map_or(0, |(page, _)| page.page.saturating_add(1))
    }

    /// When the write that is under way was begun.
    pub fn writing_since(&self) -> Option<Timestamp> {
        self.write.as_ref().map(|write| write.began)
    }

    /// Whether the job's last page is stored.
    pub fn is_sealed(&self) -> bool {
        self.journal().is_some_and(|journal| journal.state == PageState::Last)
    }

    pub fn window_is_open(&self, now: Timestamp) -> bool {
        now < self.may_patch_until
    }

    /// Begins a write of the open page, or of a new one, with what `fill` adds to it.
    pub fn begin(&mut self, fill: impl FnOnce(&mut Page), now: Timestamp) {
        let (mut page, version) = match &self.tail {
            None => (Page::default(), None),
            Some((page, version)) if page.journal.state == PageState::Open => ((**page).clone(), Some(version.clone())),
            Some((page, _)) => (Page { page: page.page + 1, ..Page::default() }, None),
        };
        fill(&mut page);
        page.journal.writer.clone_from(&self.name);
        // The writer's name and the time identify a write, so each write gets a later time than the one before.
        let previous =
            self.journal().and_then(|it| it.written_at.as_ref()).map_or(i64::MIN, |it| it.0.as_microsecond());
        let date = after(now, self.lead);
        let time = Timestamp::from_microsecond(date.as_microsecond().max(previous + 1)).unwrap_or(date);
        page.journal.written_at = Some(MicroTime(time));
        self.write = Some(Write { page: Arc::new(page), version, began: now, sent: now, state: WriteState::ToSend });
    }

    pub fn request(&mut self, alarm: &mut Alarm) -> Option<Action> {
        let write = self.write.as_mut().filter(|write| write.state != WriteState::Sent)?;
        write.sent = alarm.now;
        alarm.reached(self.backoff.until).then(|| match std::mem::replace(&mut write.state, WriteState::Sent) {
            WriteState::ToCheck => Action::ReadPage { page: write.page.page },
            WriteState::ToSend | WriteState::Sent => {
                Action::WritePage { page: write.page.clone(), version: write.version.clone() }
            }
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
                self.commit(version, proven)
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
                self.commit(version, began)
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
            Ok(_) | Err(_) => Resolution::Superseded,
        }
    }

    fn conflicted(&mut self, now: Timestamp) -> Resolution {
        let error = ApiError::unanswered("the API server answers with a conflict, though nobody else writes results");
        if let Some(write) = &mut self.write {
            write.state = WriteState::ToSend;
        }
        self.backoff.fail(&error, now);
        Resolution::Failed(error)
    }

    /// The patch window counts from `proven`, which is not after the page's date.
    fn commit(&mut self, version: String, proven: Timestamp) -> Resolution {
        let Some(write) = self.write.take() else { return Resolution::Retry };
        self.may_patch_until = after(proven, PATCH_WINDOW);
        self.backoff = Backoff::default();
        self.tail = Some((write.page, version));
        Resolution::Stored
    }
}
