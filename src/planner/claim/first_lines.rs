//! When each log began, as seen while its command runs.
//!
//! The log API serves only the newest file of a log that the kubelet has rotated, and does not say that there were
//! others. A first line that has changed since is the only sure sign.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{Claim, Context, Need};
use crate::{
    api::{error::ApiError, page::ContainerRecord},
    planner::timing::Alarm,
    time::after,
};

/// How often the kubelet looks for logs to rotate.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct FirstLines {
    looks: Vec<Look>,
    /// An index into those.
    asked: usize,
    /// The command ran for a while without being looked at: under another planner, or as the looks failed.
    pub has_gap: bool,
}

struct Look {
    container: String,
    first_line: Option<Timestamp>,
    /// For a log that is still empty.
    next: Timestamp,
    pause: Duration,
}

impl FirstLines {
    fn look(&self, container: &str) -> Option<&Look> {
        self.looks.iter().find(|look| look.container == container)
    }

    pub fn of(&self, container: &str) -> Option<Timestamp> {
        self.look(container)?.first_line
    }

    /// Whether more could have been rotated away unseen than between any two looks.
    pub fn may_have_missed(&self, record: &ContainerRecord, now: Timestamp) -> bool {
        let first_known = self.of(&record.name).or(record.finished_at.as_ref().map(|it| it.0)).unwrap_or(now);
        self.has_gap && record.started_at.as_ref().is_some_and(|it| first_known > after(it.0, LONGEST_PAUSE))
    }

    pub fn asked_about(&mut self, container: &str) {
        self.asked = self.looks.iter().position(|look| look.container == container).unwrap_or_else(|| {
            self.looks.push(Look {
                container: container.into(),
                first_line: None,
                next: Timestamp::MIN,
                pause: FIRST_PAUSE,
            });
            self.looks.len() - 1
        });
    }
}

impl Claim {
    pub(super) fn need_while_running(&self, job: &Context, alarm: &mut Alarm) -> Need {
        if job.log_room.is_none() || self.request.is_some() || self.node_is_silent() {
            return Need::Wait;
        }
        let mut is_due =
            |name| self.first_lines.look(name).is_none_or(|it| it.first_line.is_none() && alarm.reached(it.next));
        self.containers
            .running()
            .find(|(name, _)| is_due(name))
            .map_or(Need::Wait, |(name, _)| Need::FirstLine(name.into()))
    }

    pub fn first_line_answered(&mut self, answer: Result<Option<Timestamp>, ApiError>, now: Timestamp) {
        self.request = None;
        if let Some(look) = self.first_lines.looks.get_mut(self.first_lines.asked) {
            self.first_lines.has_gap |= answer.is_err() && look.pause == LONGEST_PAUSE;
            (look.first_line, look.next, look.pause) =
                (answer.ok().flatten(), after(now, look.pause), LONGEST_PAUSE.min(look.pause * 2));
        }
    }
}
