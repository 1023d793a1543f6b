//! The flag that keeps what a command leaves in `$EJOB_FILES`. It means the same for `run` and `exec`.

use clap::Args;

use super::invocation::Invocation;
use crate::{
    api::files::{FOLDER_ENV, Files, Size},
    plugin::display::terminal::complain,
};

#[derive(Args)]
pub struct FilesFlag {
    /// Keep what the command leaves in the folder $EJOB_FILES, up to this size from each pod [default: 1Gi]
    #[arg(long, help_heading = "What to run", hide_short_help = true, value_name = "SIZE", require_equals = true)]
    #[arg(conflicts_with = "recipe", value_parser = size)]
    files: Option<Option<Size>>,
}

impl FilesFlag {
    /// A flag that was not given leaves the field as a manifest has set it.
    pub fn over(&self, earlier: Option<Files>) -> Option<Files> {
        self.files.map(|size| Files { max_bytes: size.or(earlier.and_then(|it| it.max_bytes)) }).or(earlier)
    }
}

/// Without the variable, `>$EJOB_FILES/dump` writes to the root folder, and may well succeed.
pub fn warn_if_unset(invocation: &Invocation, files: Option<Files>) {
    if files.is_none() && invocation.words.iter().any(|word| word.contains(FOLDER_ENV)) {
        complain(&format!("Warning: ${FOLDER_ENV} is set only with --files, so no file will be kept."));
    }
}

fn size(text: &str) -> Result<Size, String> {
    let size = text.parse()?;
    Files { max_bytes: Some(size) }.check().map(|()| size)
}
