//! What each command does with its flags.

pub mod completion;
pub mod logs;
pub mod results;
pub mod run;
pub mod steering;
