//! One line on standard error that says how far a job has come. It is drawn only on a terminal, but a stall
//! is said anywhere.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use indicatif::{BinaryBytes, ProgressBar, ProgressStyle};

use super::terminal::{complain, one_line};
use crate::{
    api::{
        error::ApiError,
        pod::is_starting,
        status::{FINISHED, Status},
    },
    plugin::blocking::Writer,
};

/// With their backoff, this many failures of a watch in a row take a few seconds.
const LASTING_FAILURES: u32 = 5;

/// What has come from all the pods so far.
#[derive(Clone, Copy, Default)]
pub struct Received {
    pub bytes: u64,
    pub samples: u64,
}

pub struct Progress {
    bar: ProgressBar,
    /// It is None if the bar is hidden. A terminal that is held, as by Ctrl-S, blocks whoever touches the bar.
    drawing: Option<Writer>,
    /// The reason of the stall that was last reported, so that each is reported once.
    stall: RefCell<Option<String>>,
    watch_failures: Cell<u32>,
}

impl Progress {
    pub fn new(job: &str) -> Progress {
        let style = ProgressStyle::with_template("{spinner} {prefix} [{bar:10}] {wide_msg}");
        let bar = ProgressBar::new(1).with_style(style.expect("the template is fixed").progress_chars("=> "));
        let bar = bar.with_prefix(one_line(job, 24));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Progress::with(bar)
    }

    /// This one draws nothing, and only reports stalls.
    pub fn without_bar() -> Progress {
        Progress::with(ProgressBar::hidden())
    }

    fn with(bar: ProgressBar) -> Progress {
        Progress {
            drawing: (!bar.is_hidden()).then(Writer::default),
            bar,
            stall: RefCell::default(),
            watch_failures: Cell::default(),
        }
    }

    pub fn cannot_watch(&self, error: &ApiError) {
        self.say(&format!("trying again: {error}"));
        if self.watch_failures.replace(self.watch_failures.get() + 1) == LASTING_FAILURES {
            self.warn(&format!("The job cannot be watched; still trying: {error}"));
        }
    }

    /// Prints a line on standard error, whether or not there is a bar.
    pub fn warn(&self, message: &str) {
        self.bar.suspend(|| complain(&one_line(message, 1000)));
    }

    pub fn show(&self, status: &Status) {
        self.watch_failures.set(0);
        let said = self.stall.replace(status.stall().map(|it| it.reason.clone()));
        if let Some(stall) = status.stall().filter(|it| said.as_ref() != Some(&it.reason)) {
            self.warn(&format!("The job is stalled ({}): {}", stall.reason, stall.message));
        }
        let answered = status.succeeded.saturating_add(status.failed);
        let counts = [(status.failed, "failed"), (status.running, "running"), (status.waiting, "starting")];
        let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
        let is_routine = |reason: &str| ["Running", "Starting"].contains(&reason) || is_starting(reason);
        let cause = status.condition(FINISHED).filter(|it| !is_routine(&it.reason));
        // The pod's name would fill the line.
        let cause = cause.map(|it| {
            let about_a_pod = it.message.strip_prefix("pod ").and_then(|rest| rest.split_once(": "));
            format!("{}: {}", it.reason, about_a_pod.map_or(&*it.message, |(_, message)| message))
        });
        let parts: Vec<_> = [format!("{answered}/{}", status.matched)].into_iter().chain(counts).chain(cause).collect();
        self.draw(answered.into(), status.matched.into(), &parts.join(", "));
    }

    /// Shows how far work is that has no job, and so no status.
    pub fn count(&self, answered: usize, failed: usize, running: usize, all: usize, received: Received) {
        let Received { bytes, samples } = received;
        let counts = [(failed, "failed"), (running, "running"), (samples as usize, "samples")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let counts: String = counts.map(|(count, what)| format!(", {count} {what}")).collect();
        let bytes = if bytes >= 1 << 20 { format!(", {}", BinaryBytes(bytes)) } else { String::new() };
        self.draw(answered as u64, all as u64, &format!("{answered}/{all}{counts}{bytes}"));
    }

    fn draw(&self, done: u64, all: u64, message: &str) {
        let Some(drawing) = &self.drawing else { return };
        let (bar, message) = (self.bar.downgrade(), one_line(message, 400));
        drawing.run_if_idle(move || {
            if let Some(bar) = bar.upgrade() {
                bar.set_length(all.max(1));
                bar.set_position(done);
                bar.set_message(message);
            }
        });
    }

    pub fn say(&self, message: &str) {
        self.bar.set_message(one_line(message, 400));
    }

    /// Prints a line above the bar, where it stays.
    pub fn note(&self, line: &str) {
        let (bar, line) = (self.bar.downgrade(), line.to_owned());
        tokio::task::spawn_blocking(move || bar.upgrade().map(|bar| bar.println(line)));
    }
}

impl Drop for Progress {
    /// Another thread may still hold the bar, which must be gone before the results are printed.
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
