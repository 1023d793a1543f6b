//! How the program ends when it does not succeed.

use std::{io, path::Path};

use crate::{api::error::ApiError, text};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    /// The exit code. With 0 there is nothing to say.
    pub code: u8,
    pub message: String,
    /// The user lacks a right.
    pub is_forbidden: bool,
}

/// The job ran, or would, and did not succeed.
pub fn failed(message: impl Into<String>) -> Failure {
    Failure { code: 1, ..cannot(message) }
}

pub fn cannot(message: impl Into<String>) -> Failure {
    Failure { code: 2, message: message.into(), is_forbidden: false }
}

/// It could not run, and kubectl has said why.
pub fn already_said() -> Failure {
    cannot("")
}

/// The code is that of timeout(1).
pub fn timed_out(message: String) -> Failure {
    Failure { code: 124, ..cannot(message) }
}

/// Makes a function for `map_err`, whose message begins with "cannot" and `what`.
pub fn trying_to(what: &str) -> impl Fn(ApiError) -> Failure {
    move |error| Failure {
        is_forbidden: error.is_from_rbac(),
        ..cannot(format!("cannot {what}: {}", text::line(&error.message, 2000)))
    }
}

/// For `map_err`: it puts the path into the error.
pub fn cannot_write(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        // The reader of a pipe has seen enough.
        Failure { code: if error.kind() == io::ErrorKind::BrokenPipe { 0 } else { 2 }, ..cannot(error.to_string()) }
    }
}
