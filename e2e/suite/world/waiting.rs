//! The only two ways in which a test waits.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(200);

/// What a probe found: that the thing holds, with a value, or what it saw instead.
pub trait Finding {
    type Value;
    fn found(self) -> Result<Self::Value, String>;
}

impl Finding for bool {
    type Value = ();
    fn found(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "it does not".into())
    }
}

impl<T> Finding for Result<T, String> {
    type Value = T;
    fn found(self) -> Self {
        self
    }
}

#[track_caller]
pub fn eventually<F: Finding>(what: &str, probe: impl FnMut() -> F) -> F::Value {
    within(90, what, probe)
}

#[track_caller]
pub fn within<F: Finding>(seconds: u64, what: &str, mut probe: impl FnMut() -> F) -> F::Value {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    let mut pause = Duration::from_millis(10);
    loop {
        match probe().found() {
            Ok(value) => return value,
            Err(seen) if Instant::now() > deadline => panic!("expected within {seconds} s that {what}, but: {seen}"),
            Err(_) => sleep(pause),
        }
        pause = POLL.min(pause * 3 / 2);
    }
}

#[track_caller]
pub fn consistently<F: Finding>(seconds: u64, what: &str, mut probe: impl FnMut() -> F) {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    while Instant::now() < deadline {
        if let Err(seen) = probe().found() {
            panic!("expected for {seconds} s that {what}, but: {seen}");
        }
        sleep(POLL);
    }
}
