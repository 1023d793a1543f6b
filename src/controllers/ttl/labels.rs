//! The two labels that give a TTL, on an object or on its namespace.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::api::duration;

pub const AFTER_FINISHED: &str = "ejob.dev/ttl-after-finished";
pub const AFTER_FAILED: &str = "ejob.dev/ttl-after-failed";

#[derive(Clone, Debug, PartialEq)]
pub enum Ttl {
    After(Duration),
    Never,
    /// The label's value cannot be parsed. The string is the message for the user.
    Unreadable(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    finished: Option<Ttl>,
    failed: Option<Ttl>,
}

impl Labels {
    pub fn of(object: &ObjectMeta) -> Labels {
        let read = |label| Some(parse(label, object.labels.as_ref()?.get(label)?));
        Labels { finished: read(AFTER_FINISHED), failed: read(AFTER_FAILED) }
    }

    pub fn ttl(&self, failed: bool) -> Option<&Ttl> {
        self.failed.as_ref().filter(|_| failed).or(self.finished.as_ref())
    }

    pub fn can_delete(&self) -> bool {
        self.all().any(|ttl| matches!(ttl, Ttl::After(_)))
    }

    pub fn complaint(&self) -> Option<&str> {
        self.all().find_map(|ttl| if let Ttl::Unreadable(complaint) = ttl { Some(&**complaint) } else { None })
    }

    fn all(&self) -> impl Iterator<Item = &Ttl> {
        self.finished.iter().chain(&self.failed)
    }
}

fn parse(label: &str, value: &str) -> Ttl {
    match duration::parse(value) {
        Ok(duration) => Ttl::After(duration),
        _ if value.eq_ignore_ascii_case("never") => Ttl::Never,
        _ => Ttl::Unreadable(format!(
            "the label {label}={value} deletes nothing: write a duration such as 90s, 15m, 1h30m or 7d, or never"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_type_them() {
        for (value, seconds) in [
            ("0", 0),
            ("90", 90),
            ("90s", 90),
            ("15m", 900),
            ("15min", 900),
            ("12h", 43_200),
            ("1h30m", 5400),
            ("1H30M", 5400),
            ("2D", 172_800),
            ("1d12h", 129_600),
            ("2days", 172_800),
            ("1d30m", 88_200),
            ("1m30s", 90),
            ("1w", 604_800),
        ] {
            assert_eq!(parse("label", value), Ttl::After(Duration::from_secs(seconds)), "{value}");
        }
        assert_eq!([parse("label", "never"), parse("label", "Never")], [Ttl::Never, Ttl::Never]);
    }

    #[test]
    fn what_is_wrong_or_could_mean_more_is_unreadable() {
        for value in [
            "",
            "soon",
            "h",
            "1x",
            "1.5h",
            "1h-30m",
            "1e3",
            "0x10",
            "1M",
            "1M15D",
            "1Y6M",
            "1y6m",
            "1m15d",
            "2m1w",
            "1h30",
            "true",
            "99999999999999999999d",
        ] {
            assert!(matches!(parse("label", value), Ttl::Unreadable(it) if it.contains(value)), "{value}");
        }
    }
}
