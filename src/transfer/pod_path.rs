//! A path in a container, as a user has typed it.

use std::fmt;

use crate::text::bare_script;

const PATHS: &str = include_str!("paths.sh");

/// Where the app's files are for the shell that works on them.
#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    /// The shell is in the app's container.
    Own,
    /// The shell is in a toolbox, and has `TARGET_ROOT`.
    OfTarget,
}

impl Root {
    /// `script`, after what it takes for granted.
    pub(super) fn script(self, script: &str) -> String {
        let root = match self {
            Root::Own => "",
            Root::OfTarget => "$TARGET_ROOT",
        };
        format!("root={root}\n{}\n{}", bare_script(PATHS), bare_script(script))
    }
}

#[derive(Clone)]
pub struct PodPath {
    typed: String,
    /// None of these is empty or `.`.
    parts: Vec<String>,
}

impl PodPath {
    pub fn new(typed: &str) -> PodPath {
        let parts = typed.split('/').filter(|part| !["", "."].contains(part)).map(String::from).collect();
        PodPath { typed: typed.into(), parts }
    }

    pub fn is_absolute(&self) -> bool {
        self.typed.starts_with('/')
    }

    /// There is none for `/`, `.` and a path that ends in `..`.
    pub fn name(&self) -> Option<&str> {
        self.parts.last().map(String::as_str).filter(|name| *name != "..")
    }

    /// The path for a shell. It never has two slashes in a row, and never looks like an option.
    pub(super) fn whole(&self) -> String {
        self.first(self.parts.len())
    }

    pub(super) fn folder(&self) -> String {
        self.first(self.parts.len().saturating_sub(1))
    }

    /// Splits it before the first part that has a wildcard, if one has.
    pub(super) fn as_pattern(&self) -> Option<(String, String)> {
        let fixed = self.parts.iter().position(|part| part.contains(['*', '?', '[']))?;
        Some((self.first(fixed), self.parts[fixed..].join("/")))
    }

    fn first(&self, count: usize) -> String {
        let parts = String::from_iter(self.parts[..count].iter().flat_map(|part| ["/", part]));
        match self.is_absolute() {
            true if parts.is_empty() => "/.".into(),
            true => parts,
            false => format!(".{parts}"),
        }
    }
}

impl fmt::Display for PodPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.typed)
    }
}
