//! Parses the command line. Nothing here talks to the cluster.

pub mod commands;
pub mod container;
mod job;
mod limits;
pub mod pods;
mod selector;
pub mod text_file;
mod values;
pub mod workload;
