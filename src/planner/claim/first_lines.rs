//! When each log began, as seen while its command runs.
//!
//! The log API serves only the newest file of a log that the kubelet has rotated, and does not say that there were
//! others. A first line that has changed since is the only sure sign.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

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
    /// Whether the command ran for a while with nobody reading its first line: under an earlier planner, or while those
    /// reads failed.
    pub has_gap: bool,
}

struct Look {
    container: String,
    first_line: Option<Timestamp>,
    /// When to look again at a log that is still empty.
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

    /// Whether the start of the log may have been rotated away unnoticed, because its first line was read too long
    /// after the container started.
    pub fn may_have_missed(&self, record: &ContainerRecord, now: Timestamp) -> bool {
        let first_known = self.of(&record.name).or(record.finished_at.as_ref().map(|it| it.0)).unwrap_or(now);
        self.has_gap && record.started_at.as_ref().is_some_and(|it| first_known > after(it.0, LONGEST_PAUSE))
    }

    pub fn is_due(&self, container: &str, alarm: &mut Alarm) -> bool {
        self.look(container).is_none_or(|look| look.first_line.is_none() && alarm.reached(look.next))
    }

    pub fn answered(&mut self, container: String, answer: Result<Option<Timestamp>, ApiError>, now: Timestamp) {
        let pause = self.look(&container).map_or(FIRST_PAUSE, |look| look.pause);
        self.has_gap |= answer.is_err() && pause == LONGEST_PAUSE;
        self.looks.retain(|look| look.container != container);
        let first_line = answer.ok().flatten();
        self.looks.push(Look { container, first_line, next: after(now, pause), pause: LONGEST_PAUSE.min(pause * 2) });
    }
}
