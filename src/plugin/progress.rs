//! One line on standard error that says how far a job has come. It is drawn only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::show::text::one_line;
use crate::api::status::{FINISHED, Status};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(job: &str) -> Progress {
        let style = ProgressStyle::with_template("{spinner} {prefix} [{bar:16}] {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.expect("the template is fixed").progress_chars("=> "));
        let bar = bar.with_prefix(one_line(job, 24)).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Progress(bar)
    }

    pub fn show(&self, status: &Status) {
        self.0.set_length(status.matched.into());
        self.0.set_position(u64::from(status.succeeded) + u64::from(status.failed));
        let counts = [(status.failed, "failed"), (status.running, "running"), (status.waiting, "starting")];
        let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        let is_routine = |reason: &str| ["Running", "Starting", "ContainerCreating"].contains(&reason);
        let cause = status.condition(FINISHED).filter(|it| !is_routine(&it.reason));
        let cause = cause.map(|it| format!("{}: {}", it.reason, it.message));
        self.say(&counts.chain(cause).collect::<Vec<_>>().join(", "));
    }

    pub fn say(&self, message: &str) {
        self.0.set_message(one_line(message, 400));
    }

    /// A line that stays.
    pub fn note(&self, line: &str) {
        self.0.println(line);
    }
}
