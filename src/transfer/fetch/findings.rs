//! What has been copied, and what the user must know about it.

use std::io;

use crate::text;

#[derive(Clone, Default)]
pub struct Findings {
    pub files: u64,
    pub bytes: u64,
    /// Each names something that was not copied, and says why.
    pub problems: Examples,
    /// Files that were still being appended to. Each copy is a true beginning of its file.
    pub grown: Examples,
    /// Folders whose names have changed meanwhile, and sources that were replaced or cut short. After a rotation of logs, each
    /// copy is true, but one log may be there twice and another not at all.
    pub rearranged: Examples,
    /// Devices, pipes, sockets, and links that may lead out of the copy or that a pattern matched in vain.
    pub left_out: Examples,
    /// What was in the folder here beforehand, and is not in the pod.
    pub stale: Examples,
}

/// A count of any size, and its first few items.
#[derive(Clone, Default)]
pub struct Examples {
    first: Vec<String>,
    count: usize,
}

impl Findings {
    pub(super) fn copied(&mut self, bytes: u64) {
        (self.files, self.bytes) = (self.files + 1, self.bytes + bytes);
    }

    pub(super) fn not_copied(&mut self, name: &str, why: &str) {
        self.problems.add(format!("{} ({why})", short(name)));
    }

    /// Takes note of a failed write of one entry. A full disk is passed on, since it would fail all the rest too.
    pub(super) fn written<T>(&mut self, name: impl FnOnce() -> String, result: io::Result<T>) -> io::Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
                Err(io::Error::new(error.kind(), format!("cannot write {}: {error}", short(&name()))))
            }
            Err(error) => {
                self.not_copied(&name(), &format!("cannot write it here: {error}"));
                Ok(None)
            }
        }
    }
}

impl Examples {
    pub(super) fn add(&mut self, item: String) {
        self.count += 1;
        if self.first.len() < text::MOST_NAMED {
            self.first.push(item);
        }
    }

    pub(super) fn add_name(&mut self, name: &str) {
        self.add(short(name));
    }

    /// None if there are none.
    pub fn list(&self) -> Option<String> {
        let all = (0..self.count).map(|place| self.first.get(place).cloned().unwrap_or_default());
        (self.count > 0).then(|| text::some_of(all))
    }
}

/// The end of a long path, so that several fit in a message.
fn short(name: &str) -> String {
    const LONGEST: usize = 100;
    match name.ceil_char_boundary(name.len().saturating_sub(LONGEST)) {
        0 => name.into(),
        start => format!("…{}", &name[start..]),
    }
}
