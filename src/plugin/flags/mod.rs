//! Parses the command line. Nothing here talks to the cluster.

mod command_line;
pub mod commands;
pub mod container;
pub mod exec;
pub mod files;
pub mod invocation;
mod job;
mod limits;
pub mod pods;
pub mod recipe;
pub mod repeat;
pub mod run;
mod selector;
pub mod text_file;
pub mod transfer;
mod values;
pub mod workload;
pub mod yaml_file;
