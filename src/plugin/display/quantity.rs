//! A number with its unit, as a pod has printed it.

use std::collections::BTreeMap;

use crate::api::duration;

/// Only quantities of one measure can be ranked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Plain,
    /// As in Kubernetes' 250m of CPU. Beside times, it may as well mean minutes.
    Milli,
    Size,
    Time,
    Share,
    /// So much each second.
    Rate(Box<Measure>),
    /// A word that is not known as a unit, and may be one.
    Other(String),
}

pub struct Quantity {
    pub measure: Measure,
    pub value: f64,
    /// The number and its unit, as the pod wrote them.
    pub text: String,
}

impl Quantity {
    /// The answer must be one line.
    pub fn of_answer(answer: &str) -> Option<Quantity> {
        Quantity::parse(answer).filter(|_| answer.trim().lines().count() == 1)
    }

    /// The line must begin with the number. Words may follow its unit.
    pub fn parse(line: &str) -> Option<Quantity> {
        let line = line.trim();
        let (measure, mut value, mut rest) = first_in(line)?;
        // As in "1 h 30 min".
        while let Some((Measure::Time, more, after)) = first_in(rest.trim_start()).filter(|_| measure == Measure::Time)
        {
            (value, rest) = (value + more, after);
        }
        let text = Vec::from_iter(line[..line.len() - rest.len()].split_whitespace()).join(" ");
        Some(Quantity { measure, value, text: text.trim_end_matches(PUNCTUATION).into() })
    }

    /// Tools print 0 bare, and small sizes and whole CPUs too.
    pub fn is_in(&self, measure: &Measure) -> bool {
        let is_bare = self.measure == Measure::Plain;
        self.measure == *measure || is_bare && (self.value == 0.0 || [Measure::Size, Measure::Milli].contains(measure))
    }
}

/// Bytes cannot be ranked against seconds, so a ranking takes only the commonest measure.
pub fn commonest<'a>(measures: impl Iterator<Item = &'a Measure>) -> Measure {
    let mut counts = BTreeMap::<_, usize>::new();
    for measure in measures {
        *counts.entry(measure).or_default() += 1;
    }
    // Bare numbers count for the measures that they go with.
    let bare = counts.get(&Measure::Plain).copied().unwrap_or_default();
    for measure in [&Measure::Milli, &Measure::Size] {
        counts.entry(measure).and_modify(|count| *count += bare);
    }
    counts.into_iter().max_by_key(|(_, count)| *count).map_or(Measure::Plain, |(measure, _)| measure.clone())
}

const PUNCTUATION: [char; 4] = [',', '.', ':', ';'];

/// The measure and the value of the number that the text begins with, and what follows its unit.
fn first_in(text: &str) -> Option<(Measure, f64, &str)> {
    let (first, mut rest) = first_word(text);
    // Go writes a duration as 1h30m or 1m30s.
    let has_two_numbers = first.split(char::is_alphabetic).filter(|part| !part.is_empty()).count() > 1;
    if let Some(duration) = duration::parse(first).ok().filter(|_| has_two_numbers) {
        return Some((Measure::Time, duration.as_secs_f64(), rest));
    }
    let digits = first.trim_end_matches(|it: char| !it.is_ascii_digit());
    let mut word = &first[digits.len()..];
    let (next, after_next) = first_word(rest.trim_start());
    if word.is_empty() && may_be_a_unit(next, rest.starts_with('\t')) {
        (word, rest) = (next, after_next);
    }
    let (measure, factor) = unit(word.trim_end_matches(PUNCTUATION));
    Some((measure, Some(digits.parse::<f64>().ok()? * factor).filter(|it| it.is_finite())?, rest))
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

/// What `wc` and `du` print after a number is a path, which `du` puts after a tab.
fn may_be_a_unit(word: &str, follows_a_tab: bool) -> bool {
    let word = word.trim_end_matches(PUNCTUATION);
    match unit(word).0 {
        Measure::Other(_) => {
            !follows_a_tab && !word.contains('.') && !word.starts_with(|it: char| it == '/' || it.is_ascii_digit())
        }
        Measure::Plain => false,
        Measure::Milli | Measure::Size | Measure::Time | Measure::Share | Measure::Rate(_) => true,
    }
}

/// Sizes count in 1024s however they are written, as `du`, `df` and `/proc` do.
fn unit(word: &str) -> (Measure, f64) {
    if let Some((amount, period)) = word.rsplit_once('/')
        && let Some(seconds) = seconds_in(period)
    {
        let (measure, factor) = unit(amount);
        return (Measure::Rate(measure.into()), factor / seconds);
    }
    let size = ["Kk", "M", "G", "T", "P"].iter().zip(1..).find_map(|(letters, power)| {
        let rest = word.strip_prefix(|it| letters.contains(it))?;
        ["", "B", "i", "iB"].contains(&rest).then(|| (Measure::Size, 1024f64.powi(power)))
    });
    size.or(seconds_in(word).map(|seconds| (Measure::Time, seconds))).unwrap_or_else(|| match singular(word) {
        "" => (Measure::Plain, 1.0),
        "m" => (Measure::Milli, 1e-3),
        "B" | "byte" => (Measure::Size, 1.0),
        "%" => (Measure::Share, 1.0),
        other => (Measure::Other(other.into()), 1.0),
    })
}

fn seconds_in(word: &str) -> Option<f64> {
    Some(match singular(word) {
        "ns" => 1e-9,
        "us" | "µs" => 1e-6,
        "ms" => 1e-3,
        "s" | "sec" | "second" => 1.0,
        "min" | "minute" => 60.0,
        "h" | "hour" => 3600.0,
        "d" | "day" => 86400.0,
        "week" => 7.0 * 86400.0,
        _ => return None,
    })
}

fn singular(word: &str) -> &str {
    word.strip_suffix('s').filter(|it| it.len() > 2).unwrap_or(word)
}
