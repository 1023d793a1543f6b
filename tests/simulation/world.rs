//! What a simulated run shares: the server, the referee, the dice and the virtual clock.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use fastrand::Rng;
use k8s_openapi::jiff::Timestamp;
use tokio::{sync::Notify, time::Instant};

use crate::{files::Files, network::Faults, referee::Referee, server::Server};

/// When every run starts. It is not on a whole second, so that rounding shows.
pub const START: Timestamp = Timestamp::constant(1_800_000_000, 400_000_000);

pub struct State {
    pub server: Server,
    pub referee: Referee,
    pub faults: Faults,
    pub files: Files,
    pub rng: Rng,
    /// Changes up to here have been shown to the referee and the kubelet.
    judged: usize,
    /// Kept only for a replay.
    pub trace: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct World {
    state: Arc<Mutex<State>>,
    began: Instant,
    pub changed: Arc<Notify>,
}

impl World {
    pub fn new(seed: u64, faults: Faults, trace: bool) -> World {
        let state = State {
            server: Server::default(),
            referee: Referee::default(),
            faults,
            files: Files::default(),
            rng: Rng::with_seed(seed),
            judged: 0,
            trace: trace.then(Vec::new),
        };
        World { state: Arc::new(Mutex::new(state)), began: Instant::now(), changed: Arc::default() }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// By the clock of the API server and the kubelets.
    pub fn now(&self) -> Timestamp {
        START + self.elapsed()
    }

    pub fn look(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// One step. The promises are checked after every change that it makes.
    pub fn step<T>(&self, step: impl FnOnce(&mut State) -> T) -> T {
        let state = &mut *self.look();
        state.server.now = self.now();
        state.referee.set_time(state.server.now);
        let result = step(state);
        for change in &state.server.history[state.judged..] {
            if let Some(trace) = &mut state.trace {
                trace.push(format!("{:>9.3?}   {}", self.elapsed(), String::from_utf8_lossy(&change.line()).trim()));
            }
            state.referee.stored(change);
            crate::kubelet::notice(self, change);
            self.changed.notify_waiters();
        }
        state.judged = state.server.history.len();
        result
    }

    pub fn note(&self, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.look().trace {
            trace.push(format!("{:>9.3?} {}", self.elapsed(), line()));
        }
    }
}

pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}
