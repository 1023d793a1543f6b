//! Why a copy has not come to its end.

use crate::executor::exec::Cut;

#[derive(Debug)]
pub enum Stop {
    /// After [`Cut::Stream`] it can be carried on.
    Cut(Cut),
    /// The container lacks this program.
    Missing(String),
    /// The shell is in a toolbox that may not look into the app's root.
    ShutOut,
    NotFound(String),
    TooManyFiles,
}

impl From<Cut> for Stop {
    fn from(cut: Cut) -> Stop {
        Stop::Cut(cut)
    }
}
