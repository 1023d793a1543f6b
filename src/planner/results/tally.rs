//! Counts of the stored results, and the distinct causes of failure.

use super::decision::NODE_NOT_READY;
use crate::{
    api::{
        notes::{self},
        page::{APP_KILLED, Outcome, Record},
        status::Failure,
    },
    planner::files::choice::Amount,
    text::{self},
};

const MOST_CAUSES: usize = 10;
/// Ten causes and the conditions must fit in 16 KiB.
pub const STATUS_MESSAGE_LIMIT: usize = 700;

#[derive(Debug, Default)]
pub struct Tally {
    pub succeeded: u32,
    pub failed: u32,
    pub skipped: u32,
    /// Of the skipped, those that had not finished and were not being deleted.
    pub skipped_live: u32,
    /// The containers that `allContainers` could not ask, in pods that were entered.
    pub skipped_containers: u32,
    /// Of the failed, those that count towards no limit.
    pub excused: u32,
    pub not_stopped: u32,
    pub any_started: bool,
    pub any_app_killed: bool,
    pub log_bytes: usize,
    pub files: Amount,
    /// The distinct causes of failure, each with the detail that sets it apart from other causes of the same reason.
    causes: Vec<(String, Failure)>,
}

impl Tally {
    pub fn add(&mut self, record: &Record) {
        self.any_started |= record.containers.iter().any(|it| it.has_started());
        self.log_bytes += record.containers.iter().filter_map(|it| it.log.as_ref()).map(String::len).sum::<usize>();
        self.files = self.files.and(Amount::of_records(&record.files));
        self.not_stopped += u32::from(record.stopped == Some(false));
        self.skipped_live += u32::from(record.is_of_a_live_pod_that_was_skipped());
        self.skipped_containers += record.skipped_containers().count() as u32;
        match record.outcome {
            Outcome::Succeeded => self.succeeded += 1,
            Outcome::Skipped => self.skipped += 1,
            Outcome::Failed => {
                self.failed += 1;
                self.excused += u32::from(record.reason == NODE_NOT_READY);
                self.any_app_killed |= record.reason == APP_KILLED;
                self.add_cause(record);
            }
        }
    }

    fn add_cause(&mut self, record: &Record) {
        let detail = record.cause_detail();
        let known = self.causes.iter().position(|(other, failure)| failure.reason == record.reason && *other == detail);
        if let Some(index) = known {
            self.causes[index].1.count += 1;
        } else if self.causes.len() < MOST_CAUSES {
            let message = text::line(&notes::without_warnings(&record.message), STATUS_MESSAGE_LIMIT);
            let failure = Failure { reason: record.reason.clone(), count: 1, pod: record.name(), message };
            self.causes.push((detail, failure));
        }
    }

    pub fn failures(&self) -> Vec<Failure> {
        self.causes.iter().map(|(_, failure)| failure.clone()).collect()
    }
}
