//! Shows the answers, and the progress towards them. Nothing here talks to the cluster.

mod answers;
pub mod caveats;
#[cfg(test)]
mod comparing_tests;
pub mod csv;
mod data;
pub mod files;
pub mod flamegraph;
pub mod formats;
mod grouped;
pub mod lines;
mod parts;
mod patterns;
pub mod progress;
mod quantity;
mod rates;
pub mod reading;
pub mod report;
pub mod samples;
pub mod stacks;
pub mod terminal;
#[cfg(test)]
mod tests;
mod top;
pub mod traits;
mod wide;
