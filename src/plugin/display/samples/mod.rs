//! `--repeat`: what is kept of a pod's samples. Unless each is to be printed, that does not grow with their number.

mod common;
mod trend;

use std::{collections::HashMap, sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

pub use self::{
    common::Common,
    trend::{Rate, Trend},
};
use crate::api::{Uid, page::Streams};

/// Names one answer: the pod's UID, and with `--all-containers` the container's name.
pub type AnswerKey = (Uid, String);
pub type SeriesByAnswer = HashMap<AnswerKey, Series>;

pub struct Series {
    /// How many samples were asked for, how many came to their end, and how many of those failed.
    pub wanted: u32,
    pub taken: u32,
    pub failed: u32,
    pub common: Common,
    pub trend: Trend,
    /// Empty unless every sample is to be printed.
    pub samples: Vec<Sample>,
}

pub struct Sample {
    /// When it was started, by this machine's clock.
    pub time: Timestamp,
    pub took: Duration,
    pub exit_code: Option<i32>,
    pub streams: Arc<Streams>,
    pub is_cut: bool,
}

impl Series {
    pub fn new(wanted: u32) -> Series {
        Series {
            wanted,
            taken: 0,
            failed: 0,
            common: Common::default(),
            trend: Trend::new(wanted),
            samples: Vec::new(),
        }
    }
}

/// Says how many samples these answers rest on, and how much came and went in them.
pub fn describe(all: &[&Series]) -> Option<String> {
    let range = |number: &dyn Fn(&Series) -> u64| {
        let (least, most) = (all.iter().map(|it| number(it)).min()?, all.iter().map(|it| number(it)).max()?);
        Some((most, if least == most { most.to_string() } else { format!("{least} to {most}") }))
    };
    let ((most, compared), (most_passing, passing)) =
        (range(&|it| it.common.samples().into())?, range(&|it| it.common.passing())?);
    let of_wanted = if all.iter().all(|it| it.common.samples() == it.wanted) {
        String::new()
    } else {
        format!(" (of {})", all[0].wanted)
    };
    let unit = all[0].common.unit();
    Some(match (most, most_passing) {
        (0, _) => "no sample could be compared".into(),
        (1, _) => format!("one sample alone{of_wanted}, so nothing was compared"),
        (_, 0) => format!("the same in all {compared} samples{of_wanted}"),
        _ => format!("common to all {compared} samples{of_wanted}; {unit}s that came and went: {passing}"),
    })
}
