//! The flags that have `exec` take several samples from each pod.

use std::time::Duration;

use clap::{Args, value_parser};

use crate::{api::duration, plugin::display::terminal::complain};

const MOST_SAMPLES: i64 = 100_000;
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Args)]
#[command(next_help_heading = "Comparing answers")]
pub struct RepeatFlags {
    /// Take N samples, --every 5s: show what stays the same, or with --top the rates
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_SAMPLES))]
    #[arg(conflicts_with_all = ["stdin", "expect_same"])]
    pub repeat: Option<u32>,
    /// The time from the start of one sample to the start of the next
    #[arg(long, hide_short_help = true, value_name = "DURATION", default_value = "5s", requires = "repeat", value_parser = pause)]
    pub every: Duration,
}

impl RepeatFlags {
    /// A pod keeps its slot for all its samples. `most_at_once` is a recipe's ceiling.
    pub fn note_if_spread_over_time(&self, pods: usize, at_once: usize, most_at_once: Option<usize>) {
        let Some(count) = self.repeat.filter(|count| *count > 1 && pods > at_once) else { return };
        let seconds = (self.every * (count - 1)).as_secs_f64().ceil();
        let way_out = match most_at_once.filter(|most| *most < pods) {
            Some(most) => format!("The recipe allows {most} at once"),
            None => format!("To sample all at the same time, add --parallelism {pods}"),
        };
        complain(&format!(
            "Note: {at_once} of the {pods} pods are sampled at once, each for {seconds}s or more, so the others are sampled \
             later. {way_out}."
        ));
    }
}

fn pause(text: &str) -> Result<Duration, String> {
    match duration::parse(text).map_err(|error| error.to_string())? {
        pause if pause.is_zero() || pause > LONGEST_PAUSE => {
            Err("expected more than 0 and at most 1h, such as 500ms or 10s".into())
        }
        pause => Ok(pause),
    }
}
