//! What each command does with its flags.

pub mod completion;
pub mod cp;
pub mod exec;
pub mod files;
pub mod logs;
pub mod put;
pub mod recipes;
pub mod results;
pub mod run;
pub mod shell;
pub mod steering;
pub mod triggers;
