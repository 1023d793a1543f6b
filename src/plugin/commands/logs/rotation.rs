//! Whether the start of a log may be gone, judged from what is left of it.
//!
//! The log API does not say whether a log was rotated. Only a result whose command was watched as it ran can say so for
//! certain.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

/// A kubelet's default `containerLogMaxSize`, and the smallest value that a kubelet is likely to have.
const USUAL_LIMIT: u64 = 10 << 20;
const LEAST_LIMIT: u64 = 1 << 20;
/// In the node's log file, each line is prefixed with a time and two tags, which take about this many bytes.
const LINE_PREFIX: u64 = 40;
/// A container's start is reported in whole seconds.
const LATE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug, PartialEq)]
pub enum Start {
    Kept,
    MayBeGone,
    SeemsGone,
}

#[derive(Default)]
pub struct Size(u64);

impl Size {
    pub fn add(&mut self, bytes: &[u8]) {
        self.0 += bytes.len() as u64 + LINE_PREFIX * bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
    }

    pub fn is_small(&self) -> bool {
        self.0 < LEAST_LIMIT
    }

    /// A log that is followed loses nothing more, however large it grows.
    pub fn judge(&self, started: Option<Timestamp>, first_line: Option<Timestamp>, was_followed: bool) -> Start {
        let is_late = started.zip(first_line).is_some_and(|(started, first)| first.duration_since(started) > LATE);
        match (is_late, self.0) {
            (true, USUAL_LIMIT..) => Start::SeemsGone,
            (true, LEAST_LIMIT..) => Start::MayBeGone,
            (false, USUAL_LIMIT..) if !was_followed => Start::MayBeGone,
            _ => Start::Kept,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_log_may_have_lost_its_start_and_more_likely_so_if_it_begins_late() {
        let at = |second| Timestamp::from_second(second).ok();
        for (lines, first_line, start) in [
            (10, 60, Start::Kept),
            (100_000, 1, Start::Kept),
            (100_000, 60, Start::MayBeGone),
            (300_000, 1, Start::MayBeGone),
            (300_000, 60, Start::SeemsGone),
        ] {
            let mut size = Size::default();
            size.add(&b"1\n".repeat(lines));
            assert_eq!(size.judge(at(0), at(first_line), false), start, "{lines} lines from {first_line} s");
        }
    }
}
