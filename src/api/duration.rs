//! Durations as people type them, in flags and labels.

use std::time::Duration;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadDuration {
    #[error("expected a duration such as 90s, 5m, 1h30m or 7d")]
    Malformed,
    #[error("that is ambiguous: give every number a unit, and write minutes as in 5m or 1h30m, and months in days")]
    Ambiguous,
}

pub fn parse(text: &str) -> Result<Duration, BadDuration> {
    let duration = duration_str::parse(text).map_err(|_| BadDuration::Malformed)?;
    if is_ambiguous(text) { Err(BadDuration::Ambiguous) } else { Ok(duration) }
}

/// In 1M, 1y6m and 1m15d it may be months, and 1h30 may be ninety minutes. Each would be read as less.
fn is_ambiguous(text: &str) -> bool {
    let units: Vec<_> = text.split(|it: char| !it.is_alphabetic()).filter(|unit| !unit.is_empty()).collect();
    let begins = |index: Option<usize>, letters: &[char]| {
        index.and_then(|index| units.get(index)).is_some_and(|unit| unit.to_ascii_lowercase().starts_with(letters))
    };
    let may_be_months = |(index, unit): (usize, &&str)| {
        let (before, after) = (index.checked_sub(1), Some(index + 1));
        *unit == "M" && !begins(before, &['h'])
            || unit.eq_ignore_ascii_case("m") && (begins(before, &['y']) || begins(after, &['w', 'd']))
    };
    units.iter().enumerate().any(may_be_months)
        || !units.is_empty() && text.trim_end().ends_with(|it: char| it.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spaces_do_not_hide_what_is_ambiguous() {
        for text in ["1M", "1 M", "1h30", "1h 30", "1y 6m"] {
            assert_eq!(parse(text), Err(BadDuration::Ambiguous), "{text}");
        }
        assert_eq!(parse("1h 30m"), Ok(Duration::from_secs(5400)));
    }
}
