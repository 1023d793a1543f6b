//! The flags that give the command: its words, or a script.

use std::path::PathBuf;

use clap::Args;
use regex::Regex;

use super::{invocation::Invocation, text_file};
use crate::plugin::{
    display::terminal::complain,
    failure::{Result, cannot},
};

/// A script is one argument, which Linux limits to 128 KiB, and `run` leaves it in each pod's spec.
const MOST_SCRIPT_KIB: usize = 64;

#[derive(Args, Default)]
#[command(next_help_heading = "What to run")]
pub struct CommandLine {
    /// The command, after --. No shell is involved unless you name one
    #[arg(last = true)]
    command: Vec<String>,
    /// A script for sh, with $TARGET_PID and $TARGET_ROOT set
    ///
    /// What follows -- is its arguments.
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    sh: Option<String>,
    /// A script from a file, or - for standard input
    ///
    /// A first line such as #!/bin/bash is honoured.
    #[arg(long, value_name = "FILE", conflicts_with = "sh")]
    script: Option<PathBuf>,
}

impl CommandLine {
    pub fn is_a_script(&self) -> bool {
        self.sh.is_some() || self.script.is_some()
    }

    pub fn is_given(&self) -> bool {
        self.is_a_script() || !self.command.is_empty()
    }

    pub fn reads_stdin(&self) -> bool {
        self.script.as_ref().is_some_and(|path| path == "-")
    }

    pub fn invocation(&self) -> Result<Invocation> {
        let read = |path: &PathBuf| {
            let about = |problem: &dyn std::fmt::Display| cannot(format!("{}: {problem}", path.display()));
            let script = text_file::read(path, MOST_SCRIPT_KIB).map_err(|error| about(&error))?;
            if script.trim().is_empty() { Err(about(&"it is empty")) } else { Ok(script) }
        };
        let script = self.script.as_ref().map(read).transpose()?.or(self.sh.clone());
        let invocation = match script {
            Some(script) => Invocation::of_script(&script, &self.command),
            None => Invocation::plain(self.command.clone()),
        };
        let is_unexpanded = |pair: &[String]| {
            let is_script = pair[0].starts_with('-') && pair[0].ends_with('c');
            !is_script
                && ["$TARGET_", "${TARGET_", "$(TARGET_", "$EJOB_FILES", "${EJOB_FILES"]
                    .iter()
                    .any(|start| pair[1].starts_with(start))
        };
        if let Some(pair) = invocation.words.windows(2).find(|pair| is_unexpanded(pair)) {
            complain(&format!(
                "Note: {} arrives as you typed it. For its value, write the command as --sh '...'.",
                pair[1]
            ));
        }
        let on_the_link =
            Regex::new(r#"\b(find|du)\s[^\n;|&]*\$\{?TARGET_ROOT\}?"?($|[\s;|&)])"#).expect("the pattern is valid");
        if invocation.words.iter().any(|word| on_the_link.is_match(word)) {
            complain(
                "Warning: $TARGET_ROOT is a link, which find and du do not enter by default. Write $TARGET_ROOT/ with a slash.",
            );
        }
        Ok(invocation)
    }
}
