//! How a number changes over a pod's samples, and whether a rate can honestly be given for it.

use std::{ops::Range, time::Duration};

use crate::plugin::display::{
    quantity::{Measure, Quantity},
    terminal::one_line,
};

const MOST_BARS: u32 = 20;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub struct Trend {
    wanted: u32,
    /// Each with its start and end, from the start of the first sample. There is a last only once there are two.
    first: Option<(Range<Duration>, Quantity)>,
    last: Option<(Range<Duration>, Quantity)>,
    measure: Measure,
    /// Why the samples cannot be compared at all.
    flaw: Option<&'static str>,
    /// Whether the first sample, and the last, took longer than `--every`.
    are_late: [bool; 2],
    largest_rise: f64,
    falls: u32,
    /// The lowest value to which it has fallen, and whether any fall took over half of it.
    fell_to: Option<f64>,
    was_halved: bool,
    /// The sum and the number of the values under each bar of the sparkline.
    bars: Vec<(f64, u32)>,
}

pub struct Rate<'a> {
    pub first: &'a Quantity,
    pub last: &'a Quantity,
    pub measure: &'a Measure,
    pub a_minute: f64,
}

impl Trend {
    pub fn new(wanted: u32) -> Trend {
        Trend {
            wanted,
            first: None,
            last: None,
            measure: Measure::Plain,
            flaw: None,
            are_late: [false; 2],
            largest_rise: 0.0,
            falls: 0,
            fell_to: None,
            was_halved: false,
            bars: vec![(0.0, 0); wanted.min(MOST_BARS) as usize],
        }
    }

    /// `number` counts from 1. Nobody knows at which moment a sample that `is_late` took its value, so no rate rests on it.
    pub fn add(&mut self, number: u32, at: Range<Duration>, output: &str, is_late: bool) {
        let Some(quantity) = Quantity::of_answer(output) else {
            self.flaw.get_or_insert("a sample was not a number");
            return;
        };
        self.are_late[usize::from(self.first.is_some())] = is_late;
        if let Some((_, before)) = self.last.as_ref().or(self.first.as_ref()) {
            let fits_a_new_measure = self.measure == Measure::Plain && before.is_in(&quantity.measure);
            if !quantity.is_in(&self.measure) && !fits_a_new_measure {
                self.flaw.get_or_insert("its unit changed");
            }
            self.largest_rise = self.largest_rise.max(quantity.value - before.value);
            if quantity.value < before.value {
                self.falls += 1;
                self.fell_to = Some(self.fell_to.map_or(quantity.value, |lowest| lowest.min(quantity.value)));
                self.was_halved |= before.value > 0.0 && quantity.value < before.value / 2.0;
            }
        }
        if self.measure == Measure::Plain {
            self.measure = quantity.measure.clone();
        }
        let place = (number - 1) as usize * self.bars.len() / self.wanted as usize;
        self.bars[place] = (self.bars[place].0 + quantity.value, self.bars[place].1 + 1);
        *if self.first.is_none() { &mut self.first } else { &mut self.last } = Some((at, quantity));
    }

    pub fn app_has_restarted(&mut self) {
        self.flaw = Some("the app ended or restarted meanwhile");
    }

    /// A counter that starts again drops to no more than it gains between two samples, or by most of its value. A value
    /// that only ever falls, and more than once, is being drained.
    fn may_have_been_reset(&self) -> bool {
        let is_draining = self.largest_rise == 0.0 && self.falls > 1;
        let is_back_at_the_start = self.fell_to.is_some_and(|lowest| (0.0..=self.largest_rise).contains(&lowest));
        !is_draining && (self.was_halved || is_back_at_the_start)
    }

    /// The change from the first value to the last, over the time between them. The error says why there is no rate.
    pub fn rate(&self) -> Result<Rate<'_>, &'static str> {
        match (self.flaw, &self.first, &self.last) {
            (Some(flaw), ..) => Err(flaw),
            _ if self.are_late.contains(&true) => Err("its first or last sample took longer than --every"),
            _ if self.may_have_been_reset() => Err("it fell sharply, as a counter does when it is reset"),
            (None, Some((began, first)), Some((ended, last))) => {
                // A value is taken at some moment of its sample. That does not matter if the two took about as long.
                let (between_starts, between_ends) = (ended.start - began.start, ended.end - began.end);
                if between_starts.abs_diff(between_ends) > between_starts / 5 {
                    return Err("the time that its samples took varied too much for so short a run");
                }
                let a_minute = (last.value - first.value) * 60.0 / between_starts.as_secs_f64();
                Ok(Rate { first, last, measure: &self.measure, a_minute })
            }
            _ => Err("that takes two samples that succeed"),
        }
    }

    /// The first and the last value, for a reader who gets no rate.
    pub fn course(&self) -> Option<String> {
        let ((_, first), (_, last)) = (self.first.as_ref()?, self.last.as_ref()?);
        let [first, last] = [first, last].map(|it| one_line(&it.text, 40));
        Some(format!("from {first} to {last} {}", self.sparkline().trim_end()))
    }

    /// It is scaled to this pod's own least and greatest. A space stands for samples that gave no value.
    pub fn sparkline(&self) -> String {
        let means = Vec::from_iter(self.bars.iter().map(|(sum, count)| (*count > 0).then(|| sum / f64::from(*count))));
        let least = means.iter().flatten().copied().fold(f64::INFINITY, f64::min);
        let span = means.iter().flatten().map(|mean| mean - least).fold(f64::MIN_POSITIVE, f64::max);
        let bar = |mean: f64| BARS[((mean - least) / span * (BARS.len() - 1) as f64).round() as usize];
        means.into_iter().map(|mean| mean.map_or(' ', bar)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The samples are 10 s apart, one that ends in ! is late, and one that ends in ? takes 8 s.
    fn trend(samples: &str) -> Trend {
        let mut trend = Trend::new(samples.split(',').count() as u32);
        for (number, sample) in (1..).zip(samples.split(',')) {
            let start = Duration::from_secs(10) * (number - 1);
            let end = start + Duration::from_secs(if sample.ends_with('?') { 8 } else { 0 });
            trend.add(number, start..end, sample.trim_end_matches(['!', '?']), sample.ends_with('!'));
        }
        trend
    }

    #[test]
    fn a_rate_is_the_change_over_the_time_that_was_measured() {
        for (samples, a_minute) in [
            ("100,110,120", 60.0),
            ("100,104,101,106", 12.0),
            ("30,20,10,0", -60.0),
            ("0,512K,1M", 3.0 * 1024.0 * 1024.0),
            ("-5,-20", -90.0),
            ("100,115!,120", 60.0),
            ("7,7", 0.0),
            ("100?,110?", 60.0),
        ] {
            assert_eq!(trend(samples).rate().map(|it| it.a_minute), Ok(a_minute), "{samples}");
        }
    }

    #[test]
    fn no_rate_is_made_up() {
        for (samples, why) in [
            ("100", "two samples"),
            ("100!,110,120", "longer than --every"),
            ("10,11,5000!", "longer than --every"),
            ("1000,1010,3,13", "reset"),
            ("108?,110", "varied too much"),
            ("1000,3", "reset"),
            ("0,100,90,190", "reset"),
            ("5 s,6 MiB", "unit changed"),
            ("5 files,0,6 sockets", "unit changed"),
            ("5,6 s", "unit changed"),
            ("5,oops,7", "not a number"),
        ] {
            assert!(trend(samples).rate().is_err_and(|error| error.contains(why)), "{samples}");
        }
        assert_eq!(trend("100,400,290,700").course().unwrap(), "from 100 to 700 ▁▅▃█");
        let mut restarted = trend("1,2");
        restarted.app_has_restarted();
        assert!(restarted.rate().is_err());
    }

    #[test]
    fn a_sparkline_has_a_gap_for_a_sample_that_is_left_out() {
        assert_eq!([trend("10,11,x,17").sparkline(), trend("5,5").sparkline()], ["▁▂ █", "▁▁"]);
    }
}
