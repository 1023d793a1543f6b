//! Runs our scripts under dash, bash and busybox, and compares what happens with what each shell does plainly.

mod commands;
mod generator;
mod held_shell;
mod local;
mod stopping;
