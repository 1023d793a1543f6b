//! Shows the answers, and the progress towards them. Nothing here talks to the cluster.

mod answers;
pub mod caveats;
mod data;
pub mod formats;
mod grouped;
pub mod lines;
pub mod progress;
pub mod report;
pub mod terminal;
#[cfg(test)]
mod tests;
mod wide;
