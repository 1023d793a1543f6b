//! What `stat` says of a file in the container, and whether that can prove a copy true.

use std::time::SystemTime;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use memchr::memmem;

/// The kernel's clock for files ticks every 10 ms at the slowest.
const TICK: SignedDuration = SignedDuration::from_millis(20);

/// Every `write`, and every change of a name, gives a file another stamp, unless the clock has not ticked since the last.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    mode: u32,
    pub size: u64,
    /// How many blocks it takes on the disk.
    pub blocks: u64,
    pub inode: u64,
    modified: Timestamp,
    /// When its content or anything else about it was last changed.
    pub changed: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A device, a pipe or a socket.
    Special,
}

impl Stamp {
    /// Reads the output of `stamps` in `fetch.sh`: each stamp with its path. What is not a stamp is left out.
    pub fn parse_all(mut output: &[u8]) -> impl Iterator<Item = (Stamp, &[u8])> {
        let lines = std::iter::from_fn(move || {
            let (line, rest) = output.split_at(memmem::find(output, b"//\n")?);
            output = &rest[3..];
            Some(line)
        });
        lines.filter_map(Stamp::parse)
    }

    fn parse(line: &[u8]) -> Option<(Stamp, &[u8])> {
        let fields: [&[u8]; 13] = Vec::from_iter(line.splitn(13, |byte| *byte == b' ')).try_into().ok()?;
        let text = |place: usize| str::from_utf8(fields[place]).ok();
        // Only the time of day that is meant for people has the fraction of a second.
        let time = |seconds, time_of_day| {
            let fraction = text(time_of_day)?.split_once('.').map_or("0", |(_, digits)| digits);
            Some(Timestamp::new(text(seconds)?.parse().ok()?, fraction.parse().ok()?).unwrap_or_default())
        };
        let stamp = Stamp {
            mode: u32::from_str_radix(text(0)?, 16).ok()?,
            size: text(1)?.parse().ok()?,
            blocks: text(2)?.parse().ok()?,
            inode: text(3)?.parse().ok()?,
            modified: time(4, 7)?,
            changed: time(5, 10)?,
        };
        Some((stamp, fields[12]))
    }

    pub fn kind(&self) -> Kind {
        match self.mode & 0o170_000 {
            0o100_000 => Kind::File,
            0o040_000 => Kind::Folder,
            0o120_000 => Kind::Link,
            _ => Kind::Special,
        }
    }

    /// A pod does not get to make a file setuid, setgid or sticky.
    pub fn permissions(&self) -> u32 {
        self.mode & 0o777
    }

    pub fn modified(&self) -> SystemTime {
        self.modified.into()
    }

    /// The blocks are left out, since they change when the kernel writes a file to the disk.
    pub fn is_same_as(&self, other: &Stamp) -> bool {
        let facts = |it: &Stamp| (it.size, it.inode, it.modified, it.changed);
        facts(self) == facts(other)
    }

    /// Whether a write after this stamp was taken must give another. `now` is the stamp that stands for that time.
    pub fn is_settled(&self, now: &Stamp) -> bool {
        // Some file systems, and older versions of busybox, have whole seconds only.
        let step =
            if self.changed.subsec_nanosecond() == 0 { SignedDuration::from_secs(1) } else { SignedDuration::ZERO };
        now.changed.duration_since(self.changed) > step + TICK
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed_at(second: u32, fraction: &str) -> Stamp {
        let time = format!("1970-01-01 00:00:00.{fraction} +0000");
        let line = format!("81a4 3 8 7 1 {second} {time} {time} /a b\n//\n");
        let (stamp, path) = Stamp::parse_all(line.as_bytes()).next().unwrap();
        assert_eq!(path, b"/a b\n");
        stamp
    }

    #[test]
    fn a_stamp_proves_nothing_until_the_clock_has_ticked() {
        for (file, now, is_settled) in [
            ((9, "500000000"), (9, "504000000"), false),
            ((9, "500000000"), (9, "600000000"), true),
            ((9, "000000000"), (9, "900000000"), false),
            ((9, "000000000"), (10, "000000000"), false),
            ((9, "000000000"), (11, "000000000"), true),
            ((99, "500000000"), (9, "600000000"), false),
        ] {
            assert_eq!(
                changed_at(file.0, file.1).is_settled(&changed_at(now.0, now.1)),
                is_settled,
                "{file:?} {now:?}"
            );
        }
    }
}
