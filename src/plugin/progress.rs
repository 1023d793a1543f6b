//! One line on standard error that says how far a job has come. It is drawn only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::show::text::one_line;
use crate::api::status::{FINISHED, Status};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(job: &str) -> Progress {
        let style = ProgressStyle::with_template("{spinner} {prefix} [{bar:10}] {wide_msg}");
        let bar = ProgressBar::new(1).with_style(style.expect("the template is fixed").progress_chars("=> "));
        let bar = bar.with_prefix(one_line(job, 24)).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Progress(bar)
    }

    pub fn show(&self, status: &Status) {
        self.0.set_length(status.matched.max(1).into());
        let answered = status.succeeded.saturating_add(status.failed);
        self.0.set_position(answered.into());
        let counts = [(status.failed, "failed"), (status.running, "running"), (status.waiting, "starting")];
        let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        let is_routine = |reason: &str| ["Running", "Starting", "ContainerCreating"].contains(&reason);
        let cause = status.condition(FINISHED).filter(|it| !is_routine(&it.reason));
        // The pod's name would fill the line.
        let cause = cause.map(|it| {
            let about_a_pod = it.message.strip_prefix("pod ").and_then(|rest| rest.split_once(": "));
            format!("{}: {}", it.reason, about_a_pod.map_or(&*it.message, |(_, message)| message))
        });
        let parts: Vec<_> = [format!("{answered}/{}", status.matched)].into_iter().chain(counts).chain(cause).collect();
        self.say(&parts.join(", "));
    }

    pub fn say(&self, message: &str) {
        self.0.set_message(one_line(message, 400));
    }

    /// A line that stays.
    pub fn note(&self, line: &str) {
        self.0.println(line);
    }
}
