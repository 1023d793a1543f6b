//! The scripts and their Rust side together, on this machine's files: under dash and bash with GNU's tools, and under busybox.

mod changing;
mod container;
mod like_cp;
mod putting;
mod trees;
